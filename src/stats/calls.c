/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "stats/calls.h"

#include "model/sample.h"

#define NR_STEPS 12

/* The disk's activity is known only to about this. */
#define MIN_EXAMINED_NS NS_PER_MS

/* Consecutive sleeps of a thread for one cause. */
struct step {
	uint64_t since_ns, until_ns, slept_ns;
	uint32_t waker; /* the thread that ended the last of them, or 0 */
	uint8_t cause;
};

struct sleeper {
	struct table_entry entry; /* its key is the thread's id */
	uint64_t call_id;
	struct counted_call open;
	uint64_t longest_ns; /* of the open call's sleeps */
	struct step steps[NR_STEPS];
	uint64_t nr_steps;
};

void call_stats_start(struct call_stats *stats)
{
	if (stats->activity)
		return;
	stats->activity = activity_new();
	table_init(&stats->sleepers, sizeof(struct sleeper));
}

static void count_call(const struct call_stats *stats, struct waits *waits,
		       struct counted_call *counted)
{
	if (!stats->takes || stats->takes(stats->takes_ctx, &counted->call))
		waits_add_call(waits, counted, stats->cgroups, stats->forgetful);
}

static int by_last_sleep(const void *a, const void *b)
{
	const struct sleeper *x = *(struct sleeper *const *)a, *y = *(struct sleeper *const *)b;
	uint64_t x_ns = x->open.call.until_ns, y_ns = y->open.call.until_ns;

	return (x_ns > y_ns) - (x_ns < y_ns) ?:
		       (x->entry.key > y->entry.key) - (x->entry.key < y->entry.key);
}

/* Those that slept longest ago come first. The caller frees the array. */
static struct sleeper **list_sleepers(const struct call_stats *stats, size_t *count)
{
	AUTO_FREE uint64_t *tids = table_keys(&stats->sleepers, count);
	struct sleeper **all = xcalloc(*count + 1, sizeof(struct sleeper *));

	for (size_t i = 0; i < *count; i++)
		all[i] = table_find(&stats->sleepers, tids[i]);
	qsort(all, *count, sizeof(struct sleeper *), by_last_sleep);
	return all;
}

static void retire_sleepers(struct call_stats *stats, size_t nr_kept)
{
	size_t count;
	AUTO_FREE struct sleeper **all = list_sleepers(stats, &count);

	for (size_t i = 0; i + nr_kept < count; i++) {
		count_call(stats, &stats->waits, &all[i]->open);
		call_release(&all[i]->open.call);
		table_delete(&stats->sleepers, &all[i]->entry);
	}
}

void call_stats_free(struct call_stats *stats)
{
	if (stats->activity) {
		stats->takes = NULL;
		retire_sleepers(stats, 0);
		table_destroy(&stats->sleepers);
	}
	activity_free(stats->activity);
	waits_free(&stats->waits);
}

struct waits call_stats_copy(const struct call_stats *stats)
{
	struct waits copy = waits_copy(&stats->waits);
	size_t count = 0;
	AUTO_FREE struct sleeper **all = stats->activity ? list_sleepers(stats, &count) : NULL;

	for (size_t i = 0; i < count; i++) {
		struct counted_call open = all[i]->open;

		count_call(stats, &copy, &open);
	}
	return copy;
}

/* Of the brief sleeps, only as many as fit between its start and this sleep can be the call's. */
static void begin_call(struct call_stats *stats, struct sleeper *sleeper, const struct sleep *sleep,
		       uint16_t dev)
{
	struct counted_call *open = &sleeper->open;
	uint64_t from_ns = MIN(sleep->call_since_ns ?: sleep->since_ns, sleep->since_ns);
	uint64_t earlier_ns = sleep->brief_ns - MIN(sleep->brief_ns, sleep->since_ns - from_ns);
	uint64_t nr_earlier =
		earlier_ns ? (double)earlier_ns / sleep->brief_ns * sleep->nr_brief : 0;

	call_release(&open->call);
	*open = (struct counted_call){
		.call = { .task = sleep->task,
			  .dev = dev,
			  .call = sleep->call,
			  .role = sleep->role,
			  .began_earlier = sleep->began_earlier,
			  .from_ns = from_ns },
		.brief_ns = nr_earlier ? earlier_ns : 0,
		.nr_brief = nr_earlier,
		.brief_cause = sleep->cause,
		.process_row = open->process_row,
		.program_row = open->program_row,
	};
	open->call.file = file_hold(file_names_find(stats->files, sleep->task.file));
	sleeper->call_id = sleep->call_id;
	sleeper->longest_ns = 0;
}

static void add_step(struct sleeper *sleeper, const struct sleep *sleep)
{
	struct step *step = &sleeper->steps[(sleeper->nr_steps + NR_STEPS - 1) % NR_STEPS];

	/* A long pause between sleeps would blur when they were. */
	if (!sleeper->nr_steps || step->cause != sleep->cause ||
	    sleep->since_ns > step->until_ns + step->slept_ns / 8) {
		step = &sleeper->steps[sleeper->nr_steps++ % NR_STEPS];
		*step = (struct step){ .since_ns = sleep->since_ns, .cause = sleep->cause };
	}
	step->until_ns = sleep->until_ns;
	step->slept_ns += sleep->until_ns - sleep->since_ns;
	step->waker = sleep->waker.tid;
}

/* Adds the thread's sleeps between two times to `causes`. Returns the longest, cut to them. */
static struct step sleeps_between(const struct sleeper *sleeper, uint64_t from_ns,
				  uint64_t until_ns, uint64_t causes[NR_CAUSES])
{
	struct step longest = { 0 };

	for (size_t i = 0; sleeper && i < MIN(sleeper->nr_steps, (uint64_t)NR_STEPS); i++) {
		struct step step = sleeper->steps[i];
		uint64_t length_ns = step.until_ns - step.since_ns;

		step.since_ns = MAX(step.since_ns, from_ns);
		step.until_ns = MIN(step.until_ns, until_ns);
		if (step.since_ns >= step.until_ns)
			continue;
		step.slept_ns *= (double)(step.until_ns - step.since_ns) / length_ns;
		causes[step.cause] += step.slept_ns;
		longest = step.slept_ns > longest.slept_ns ? step : longest;
	}
	return longest;
}

/* For other causes the waker merely delivers a completion. */
static bool waker_is_cause(enum wait_cause cause)
{
	return cause == CAUSE_JOURNAL || cause == CAUSE_LOCK || cause == CAUSE_FROZEN ||
	       cause == CAUSE_OTHER;
}

static struct chain_link second_link(const struct call_stats *stats, const struct step *step)
{
	const struct sleeper *waker = step->waker && waker_is_cause(step->cause) ?
					      table_find(&stats->sleepers, step->waker) :
					      NULL;
	struct chain_link link = { .ended = step->cause, .ended_ns = step->slept_ns };

	if (!waker || !sleeps_between(waker, step->since_ns, step->until_ns, link.causes).slept_ns)
		return (struct chain_link){ 0 };
	link.task = waker->open.call.task;
	return link;
}

/* Any other waker that has not slept may only be passing on the end of an I/O. */
static bool acts_itself(const struct sleep *sleep)
{
	if (sleep->cause == CAUSE_JOURNAL)
		return owner_works_for_all(&sleep->waker);
	return sleep->cause != CAUSE_OTHER && !owner_is_kworker(&sleep->waker) &&
	       strncmp(sleep->waker.comm, "ksoftirqd/", strlen("ksoftirqd/")) != 0;
}

/* A call keeps the chain of the thread that it waited for longest. */
static void follow_waker(const struct call_stats *stats, struct counted_call *open,
			 const struct sleep *sleep)
{
	struct chain_link *kept = open->call.links;
	struct chain_link link = { .task = sleep->waker,
				   .ended = sleep->cause,
				   .ended_ns = sleep->until_ns -
					       MIN(sleep->began_ns, sleep->since_ns) };
	struct step longest =
		sleeps_between(table_find(&stats->sleepers, sleep->waker.tid),
			       sleep->until_ns - link.ended_ns, sleep->until_ns, link.causes);

	for (int cause = 0; sleep->cause == CAUSE_JOURNAL && cause < NR_CAUSES; cause++)
		open->journal_causes[cause] += link.causes[cause];
	if (!longest.slept_ns && !acts_itself(sleep))
		return;
	if (kept->task.tid == link.task.tid && kept->ended == link.ended) {
		kept->ended_ns += link.ended_ns;
		for (int cause = 0; cause < NR_CAUSES; cause++)
			kept->causes[cause] += link.causes[cause];
	} else if (link.ended_ns > kept->ended_ns) {
		kept[0] = link;
		kept[1] = (struct chain_link){ 0 };
	} else {
		return;
	}
	if (longest.slept_ns > kept[1].ended_ns)
		kept[1] = second_link(stats, &longest);
}

/* A limit or a freeze holds a task whatever the disk is doing. */
static bool waits_for_disk(enum wait_cause cause)
{
	return cause != CAUSE_FROZEN && cause != CAUSE_IOCOST && cause != CAUSE_IOLATENCY &&
	       cause != CAUSE_OTHER;
}

static void follow_to_disk(struct call_stats *stats, struct call *call, const struct sleep *sleep,
			   uint16_t disk)
{
	struct meanwhile found = activity_between(stats->activity, disk, sleep);

	call->own_bytes = MAX(call->own_bytes + found.own_bytes, found.own_flushed_bytes);
	call->awaited_ns = MAX(call->awaited_ns, found.awaited_ns);
	if (sleep->cause == CAUSE_JOURNAL)
		call->journal_write_ns =
			MIN(call->journal_write_ns + found.journal_ns, call->causes[CAUSE_JOURNAL]);
	if (!found.ahead.busy_ns)
		return;
	if (call->ahead.busy_ns && owner_same_program(&call->ahead.owner, &found.ahead.owner))
		load_ahead_add(&call->ahead, &found.ahead);
	else if (found.ahead.busy_ns > call->ahead.busy_ns)
		call->ahead = found.ahead;
	if (!call->ahead_file || call->ahead_file->name.id != call->ahead.owner.file) {
		file_drop(call->ahead_file);
		call->ahead_file = file_hold(file_names_find(stats->files, call->ahead.owner.file));
	}
}

void call_stats_add_sleep(struct call_stats *stats, const struct sleep *sleep, uint16_t dev,
			  uint16_t disk)
{
	call_stats_start(stats);

	struct sleeper *sleeper = table_find(&stats->sleepers, sleep->task.tid);
	uint64_t length_ns = sleep->until_ns - sleep->since_ns, ns = sleep_total_ns(sleep);
	bool goes_on = sleeper && sleeper->call_id == sleep->call_id &&
		       sleeper->open.call.call == sleep->call;

	if (!sleeper) {
		if (stats->sleepers.nr_allocated == MAX_SLEEPERS)
			retire_sleepers(stats, MAX_SLEEPERS / 2);
		sleeper = table_add(&stats->sleepers, sleep->task.tid, sizeof(*sleeper));
	} else if (!goes_on) {
		count_call(stats, &stats->waits, &sleeper->open);
	}

	struct counted_call *open = &sleeper->open;
	struct call *call = &open->call;

	if (!goes_on) {
		begin_call(stats, sleeper, sleep, dev);
		ns -= open->brief_ns;
	}
	call->until_ns = MAX(call->until_ns, sleep->until_ns);
	call->unfinished = sleep->unfinished;
	call->slept_ns += ns;
	call->causes[sleep->cause] += ns;
	open->sleeps[sleep->cause] += !goes_on || sleep->since_ns == sleep->began_ns;
	if (length_ns > sleeper->longest_ns) {
		sleeper->longest_ns = length_ns;
		memcpy(call->frame, sleep->frame, sizeof(call->frame));
	}
	add_step(sleeper, sleep);
	if (sleep->waker.tid && waker_is_cause(sleep->cause))
		follow_waker(stats, open, sleep);
	if (length_ns >= MIN_EXAMINED_NS && sleep->role == TASK_PROCESS &&
	    waits_for_disk(sleep->cause))
		follow_to_disk(stats, call, sleep, disk);
}
