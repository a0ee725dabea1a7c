/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "stats/wait_rows.h"

#include "model/sample.h"

#define NR_SUMS (sizeof(struct wait_sums) / sizeof(uint64_t))

/* An example of a forgetful row counts for half as much after each such time. */
#define HALF_LIFE_NS (500 * NS_PER_MS)

void call_release(struct call *call)
{
	file_drop(call->file);
	file_drop(call->ahead_file);
	call->file = call->ahead_file = NULL;
}

static struct call call_copy(const struct call *call)
{
	file_hold(call->file);
	file_hold(call->ahead_file);
	return *call;
}

static void drop_example(struct call **example)
{
	if (*example)
		call_release(*example);
	free(*example);
	*example = NULL;
}

static void row_free(struct wait_row *row)
{
	for (size_t i = 0; i < ARRAY_SIZE(row->examples); i++)
		drop_example(&row->examples[i]);
	free(row->cgroup);
}

static uint64_t mix(uint64_t hash, uint64_t number)
{
	hash = (hash ^ number) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 32;
}

/* A program's row is for one device. The kernel's workers count as one program. */
static uint64_t key_of(const struct call *call, bool of_program)
{
	const struct owner *task = &call->task;
	const char *name = of_program && owner_is_kworker(task) ? "kworker/" : task->comm;
	uint64_t place = of_program ? call->dev : task->pid;
	uint64_t key = mix(mix(1, task->cgroup), place << 8 | call->call);

	for (size_t i = 0; i < sizeof(task->comm) && name[i]; i++)
		key = mix(key, (uint8_t)name[i]);
	return key;
}

static uint64_t rank_ns(const struct wait_row *row)
{
	return row->sums.ns + row->inherited_ns;
}

/* A new row inherits the rank of the one that it replaces, or the next would replace it at once. */
static struct wait_row *make_room(struct wait_rows *rows, size_t max_rows)
{
	if (rows->count < max_rows) {
		rows->row = xreallocarray(rows->row, rows->count + 1, sizeof(*rows->row));
		rows->row[rows->count] = (struct wait_row){ 0 };
		return &rows->row[rows->count++];
	}

	struct wait_row *least = rows->row;

	for (struct wait_row *row = rows->row; row < rows->row + rows->count; row++)
		least = rank_ns(row) < rank_ns(least) ? row : least;
	row_free(least);
	*least = (struct wait_row){ .serial = least->serial + 1, .inherited_ns = rank_ns(least) };
	return least;
}

static struct wait_row *find_row(const struct wait_rows *rows, uint64_t key, size_t hint)
{
	if (hint < rows->count && rows->row[hint].key == key)
		return &rows->row[hint];
	for (size_t i = 0; i < rows->count; i++)
		if (rows->row[i].key == key)
			return &rows->row[i];
	return NULL;
}

static void add_to_bin(struct wait_sums *sums, uint64_t count, uint64_t ns)
{
	int bin = MIN(top_bit(ns / count / NS_PER_US | 1), NR_CALL_BINS - 1);

	sums->bin_count[bin] += count;
	sums->bin_ns[bin] += ns;
}

static void add_to_sums(struct wait_sums *sums, const struct counted_call *counted)
{
	const struct call *call = &counted->call;

	sums->count += 1 + counted->nr_brief;
	sums->ns += call->slept_ns + counted->brief_ns;
	sums->causes[counted->brief_cause] += counted->brief_ns;
	sums->sleeps[counted->brief_cause] += counted->nr_brief;
	for (int cause = 0; cause < NR_CAUSES; cause++) {
		sums->causes[cause] += call->causes[cause];
		sums->sleeps[cause] += counted->sleeps[cause];
		sums->journal_causes[cause] += counted->journal_causes[cause];
	}
	if (counted->nr_brief)
		add_to_bin(sums, counted->nr_brief, counted->brief_ns);
	if (call_is_delayed(call)) {
		sums->delayed_count++;
		sums->delayed_ns += call->slept_ns;
	} else {
		add_to_bin(sums, 1, call->slept_ns);
	}
}

static struct wait_row *add_to_row(struct wait_rows *rows, struct counted_call *counted,
				   const struct cgroup_names *cgroups, bool of_program)
{
	const struct call *call = &counted->call;
	uint16_t *hint = of_program ? &counted->program_row : &counted->process_row;
	uint64_t key = key_of(call, of_program);
	struct wait_row *row = find_row(rows, key, *hint);

	if (!row) {
		row = make_room(rows, of_program ? MAX_PROGRAM_ROWS : MAX_PROCESS_ROWS);
		row->key = key;
		row->cgroup = xstrdup(cgroup_name_of(cgroups, call->task.cgroup));
		row->call = call->call;
		row->role = call->role;
		row->first_ns = call->from_ns;
	}
	*hint = row - rows->row;
	if (call->slept_ns >= row->max_ns) {
		row->max_ns = call->slept_ns;
		row->task = call->task;
		row->dev = call->dev;
	}
	row->first_ns = MIN(row->first_ns, call->from_ns);
	row->last_ns = MAX(row->last_ns, call->until_ns);
	if (call_is_delayed(call)) {
		row->first_delayed_ns = MIN(row->first_delayed_ns ?: UINT64_MAX, call->from_ns);
		row->last_delayed_ns = MAX(row->last_delayed_ns, call->until_ns);
	}
	rows->totals = rows->totals ?: xcalloc(NR_CALLS, sizeof(*rows->totals));
	add_to_sums(&rows->totals[call->call], counted);
	add_to_sums(&row->sums, counted);
	return row;
}

static void offer_example(struct wait_row *row, const struct call *call, bool forgetful)
{
	struct call **example =
		&row->examples[call_is_delayed(call) ? EXAMPLE_DELAYED : main_cause(call->causes)];

	if (*example) {
		uint64_t age_ns = call->until_ns - MIN((*example)->until_ns, call->until_ns);
		uint64_t halvings = forgetful ? MIN(age_ns / HALF_LIFE_NS, 63U) : 0;

		if (call->slept_ns <= (*example)->slept_ns >> halvings)
			return;
	}
	drop_example(example);
	*example = xcalloc(1, sizeof(**example));
	**example = call_copy(call);
}

static void offer_slowest(struct waits *waits, const struct call *call)
{
	size_t at = waits->nr_slowest;

	if (at < NR_SLOW_CALLS)
		waits->nr_slowest++;
	else if (call->slept_ns > waits->slowest[--at].slept_ns)
		call_release(&waits->slowest[at]);
	else
		return;
	for (; at && waits->slowest[at - 1].slept_ns < call->slept_ns; at--)
		waits->slowest[at] = waits->slowest[at - 1];
	waits->slowest[at] = call_copy(call);
}

void waits_add_call(struct waits *waits, struct counted_call *counted,
		    const struct cgroup_names *cgroups, bool forgetful)
{
	add_to_row(&waits->processes, counted, cgroups, false);
	offer_example(add_to_row(&waits->programs, counted, cgroups, true), &counted->call,
		      forgetful);
	if (counted->call.role == TASK_PROCESS)
		offer_slowest(waits, &counted->call);
}

void waits_set_tunable(struct waits *waits, const struct tunable *tunable)
{
	struct known_tunable *known = waits->tunables;
	size_t at = 0;

	while (at < waits->nr_tunables &&
	       (known[at].dev != tunable->dev || strcmp(known[at].name, tunable->name) != 0 ||
		strcmp(known[at].cgroup, tunable->cgroup) != 0))
		at++;
	if (at == MAX_TUNABLES)
		return;
	if (at == waits->nr_tunables) {
		known = waits->tunables =
			xreallocarray(known, ++waits->nr_tunables, sizeof(*known));
		known[at] = (struct known_tunable){ .dev = tunable->dev,
						    .cgroup = xstrdup(tunable->cgroup) };
		memcpy(known[at].name, tunable->name, sizeof(known->name));
	}
	memcpy(known[at].value, tunable->value, sizeof(known->value));
}

static struct wait_rows rows_copy(const struct wait_rows *rows)
{
	if (!rows->totals)
		return (struct wait_rows){ 0 };

	struct wait_rows copy = { xmemdup(rows->row, rows->count * sizeof(*rows->row)), rows->count,
				  xmemdup(rows->totals, NR_CALLS * sizeof(*rows->totals)) };

	for (struct wait_row *row = copy.row; row < copy.row + copy.count; row++) {
		row->cgroup = xstrdup(row->cgroup);
		for (size_t i = 0; i < ARRAY_SIZE(row->examples); i++) {
			if (!row->examples[i])
				continue;

			struct call example = call_copy(row->examples[i]);

			row->examples[i] = xmemdup(&example, sizeof(example));
		}
	}
	return copy;
}

struct waits waits_copy(const struct waits *waits)
{
	struct waits copy = *waits;

	copy.processes = rows_copy(&waits->processes);
	copy.programs = rows_copy(&waits->programs);
	for (size_t i = 0; i < copy.nr_slowest; i++)
		copy.slowest[i] = call_copy(&waits->slowest[i]);
	copy.tunables = xmemdup(waits->tunables, copy.nr_tunables * sizeof(*copy.tunables));
	for (size_t i = 0; i < copy.nr_tunables; i++)
		copy.tunables[i].cgroup = xstrdup(copy.tunables[i].cgroup);
	return copy;
}

static void subtract_sums(struct wait_sums *sums, const struct wait_sums *less)
{
	uint64_t *left = (uint64_t *)sums;

	for (size_t i = 0; i < NR_SUMS; i++)
		left[i] -= MIN(left[i], ((const uint64_t *)less)[i]);
}

/* A call that was open in the earlier copy has been counted there, but it goes on here. */
static void subtract_row(struct wait_row *row, const struct wait_row *before, uint64_t since_ns)
{
	if (before && before->serial == row->serial)
		subtract_sums(&row->sums, &before->sums);
	row->sums.count = MAX(row->sums.count, 1U);
	row->max_ns = MIN(row->max_ns, row->sums.ns);
	row->first_ns = MAX(row->first_ns, since_ns);
	row->first_delayed_ns = MAX(row->first_delayed_ns, since_ns);
	for (size_t i = 0; i < ARRAY_SIZE(row->examples); i++)
		if (row->examples[i] && row->examples[i]->until_ns <= since_ns)
			drop_example(&row->examples[i]);
}

static void subtract_rows(struct wait_rows *rows, const struct wait_rows *before, uint64_t since_ns)
{
	size_t kept = 0;

	for (size_t i = 0; i < rows->count; i++) {
		subtract_row(&rows->row[i], find_row(before, rows->row[i].key, i), since_ns);
		if (rows->row[i].sums.ns && rows->row[i].last_ns > since_ns)
			rows->row[kept++] = rows->row[i];
		else
			row_free(&rows->row[i]);
	}
	rows->count = kept;
	for (int call = 0; rows->totals && before->totals && call < NR_CALLS; call++)
		subtract_sums(&rows->totals[call], &before->totals[call]);
}

void waits_subtract(struct waits *waits, const struct waits *before, uint64_t since_ns)
{
	size_t kept = 0;

	subtract_rows(&waits->processes, &before->processes, since_ns);
	subtract_rows(&waits->programs, &before->programs, since_ns);
	for (size_t i = 0; i < waits->nr_slowest; i++)
		if (waits->slowest[i].until_ns > since_ns)
			waits->slowest[kept++] = waits->slowest[i];
		else
			call_release(&waits->slowest[i]);
	waits->nr_slowest = kept;
	waits->lost_sleeps -= before->lost_sleeps;
}

static int by_time(const void *a, const void *b)
{
	const struct wait_row *x = a, *y = b;

	return (x->sums.ns < y->sums.ns) - (x->sums.ns > y->sums.ns) ?:
		       (x->key > y->key) - (x->key < y->key);
}

static void add_others(struct wait_rows *rows, enum wait_call call)
{
	struct wait_sums rest = rows->totals[call];

	for (size_t i = 0; i < rows->count; i++)
		if (rows->row[i].call == call)
			subtract_sums(&rest, &rows->row[i].sums);
	rest.count = MAX(rest.count, 1U);
	if (rest.ns)
		*make_room(rows, SIZE_MAX) = (struct wait_row){
			.cgroup = xstrdup(""),
			.call = call,
			.role = call == CALL_KERNEL ? TASK_KERNEL : TASK_PROCESS,
			.dev = NO_DEVICE,
			.sums = rest,
			.key = call,
		};
}

static void finish_rows(struct wait_rows *rows)
{
	if (!rows->totals)
		return;
	for (int call = 0; call < NR_CALLS; call++)
		add_others(rows, call);
	qsort(rows->row, rows->count, sizeof(*rows->row), by_time);
}

void waits_finish(struct waits *waits)
{
	finish_rows(&waits->processes);
	finish_rows(&waits->programs);
}

static void rows_free(struct wait_rows *rows)
{
	for (size_t i = 0; i < rows->count; i++)
		row_free(&rows->row[i]);
	free(rows->row);
	free(rows->totals);
}

void waits_free(struct waits *waits)
{
	rows_free(&waits->processes);
	rows_free(&waits->programs);
	for (size_t i = 0; i < waits->nr_slowest; i++)
		call_release(&waits->slowest[i]);
	for (size_t i = 0; i < waits->nr_tunables; i++)
		free(waits->tunables[i].cgroup);
	free(waits->tunables);
}
