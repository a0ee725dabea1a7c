/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Copies the tables of owners, and makes a report's rows from one copy or from two. */
#include "stats/owners_table.h"

static const struct owner nobody;

static struct owners_entry entry_copy(const struct owners_entry *entry,
				      const struct cgroup_names *cgroups,
				      const struct file_names *files)
{
	const char *path = entry->cgroup ?: cgroup_name_of(cgroups, entry->owner.cgroup);
	struct owners_entry copy = *entry;

	copy.cgroup = *path ? xstrdup(path) : NULL;
	file_hold(copy.file);
	if (files)
		update_file(&copy, files);
	copy.q2c = (struct hist){ 0 };
	hist_merge(&copy.q2c, &entry->q2c);
	return copy;
}

struct owners owners_copy(const struct owners *owners, const struct cgroup_names *cgroups)
{
	struct owners copy = { .total = owners->total, .only_file = owners->only_file };

	if (copy.only_file)
		copy.only_name = file_hold(file_names_find(owners->file_names, copy.only_file) ?:
						   owners->only_name);

	for (size_t view = 0; view < ARRAY_SIZE(owners->tables); view++) {
		const struct owners_table *from = &owners->tables[view];
		struct owners_table *to = &copy.tables[view];

		to->count = from->count;
		to->entries = xcalloc(to->count, sizeof(struct owners_entry *));
		to->copies = xcalloc(to->count, sizeof(*to->copies));
		for (size_t i = 0; i < to->count; i++) {
			to->copies[i] = entry_copy(from->entries[i], cgroups, owners->file_names);
			to->entries[i] = &to->copies[i];
		}
		to->others = entry_copy(&from->others, cgroups, NULL);
		if (from->unlisted)
			to->unlisted =
				xmemdup(from->unlisted, BIT(UNLISTED_BITS) * sizeof(*to->unlisted));
	}
	if (owners->neighbours) {
		copy.neighbours = xcalloc(1, sizeof(copy));
		*copy.neighbours = owners_copy(owners->neighbours, cgroups);
	}
	return copy;
}

const struct file *owners_file(const struct owners *owners, uint64_t id)
{
	const struct owners_table *files = &owners->tables[OWNERS_BY_FILE];

	for (size_t i = 0; i < files->count; i++)
		if (files->entries[i]->owner.file == id)
			return files->entries[i]->file;
	return id == owners->only_file ? owners->only_name : NULL;
}

/* Adds an entry to the sum of its row. `missed` counts if it is the first of that row. */
static void gather(struct owners_table *sums, enum owners_view view,
		   const struct owners_entry *entry, struct owners_weight missed)
{
	struct owners_entry *sum = owners_find(sums, &entry->owner, view);

	if (!sum) {
		sum = owners_table_add(sums, &entry->owner, view, "");
		if (!owner_is_same(&entry->owner, &nobody, view))
			sum->missed = missed;
	}
	if (sum->owner.cgroup == entry->owner.cgroup && !sum->cgroup && entry->cgroup)
		sum->cgroup = xstrdup(entry->cgroup);
	sum->file = sum->file ?: file_hold(entry->file);
	owners_entry_merge(sum, entry);
}

/* One entry for each row of the view: the view's own table, and the processes that belong in it. */
static struct owners_table sums_of(const struct owners *owners, enum owners_view view)
{
	const struct owners_table *own = &owners->tables[view],
				  *processes = &owners->tables[OWNERS_BY_PROCESS];
	const struct owners_weight none = { 0 };
	struct owners_table sums = { 0 };

	if (weight_of(&own->others).bios)
		gather(&sums, view, &own->others, none);
	for (size_t i = 0; i < own->count; i++)
		gather(&sums, view, own->entries[i], own->entries[i]->missed);
	if (view == OWNERS_BY_FILE && owners->only_file)
		owners_add_only_file(&sums, owners);
	for (size_t i = 0; own != processes && view != OWNERS_BY_FILE && i < processes->count;
	     i++) {
		const struct owners_entry *process = processes->entries[i];
		uint64_t key = owner_key(&process->owner, view);

		if (view == OWNERS_BY_NAME || !process->many_cgroups)
			gather(&sums, view, process,
			       own->unlisted ? *unlisted_sum(own, key) : none);
	}
	return sums;
}

/* Returns false, and changes nothing, unless the sum can have grown out of the earlier one. */
static bool subtract_sum(struct owners_entry *sum, const struct owners_entry *before)
{
	if (!sum || sum->totals.first_ns > before->totals.first_ns ||
	    !hist_contains(&sum->q2c, &before->q2c) || weight_of(sum).bios < weight_of(before).bios)
		return false;

	struct owners_totals *totals = &sum->totals;
	struct hist added = hist_difference(&sum->q2c, &before->q2c);

	hist_free(&sum->q2c);
	sum->q2c = added;
	for (int i = 0; i < NR_CLASSES; i++) {
		totals->bios[i] -= MIN(totals->bios[i], before->totals.bios[i]);
		totals->bytes[i] -= MIN(totals->bytes[i], before->totals.bytes[i]);
	}
	totals->held_bios -= MIN(totals->held_bios, before->totals.held_bios);
	totals->held_ns -= MIN(totals->held_ns, before->totals.held_ns);
	sum->missed = (struct owners_weight){ 0 };
	return true;
}

/* The earlier bios of an owner that has lost its entry since are in the row of the others. */
static void subtract_sums(struct owners_table *sums, const struct owners *before,
			  enum owners_view view)
{
	CLEANUP(owners_table_free) struct owners_table earlier = sums_of(before, view);

	for (size_t i = 0; i < earlier.count; i++) {
		const struct owners_entry *entry = earlier.entries[i];
		struct owner namesakes = { .file = path_id_of(entry) };

		if (!subtract_sum(owners_find(sums, &entry->owner, view), entry) &&
		    !(namesakes.file && subtract_sum(owners_find(sums, &namesakes, view), entry)))
			subtract_sum(owners_find(sums, &nobody, view), entry);
	}
}

static int most_bios_first(const void *left, const void *right)
{
	const struct owners_row *a = left, *b = right;

	if (a->bios != b->bios)
		return a->bios < b->bios ? 1 : -1;
	return (a->totals.first_ns > b->totals.first_ns) -
	       (a->totals.first_ns < b->totals.first_ns);
}

static double data_bytes(const struct owners_row *row)
{
	return row->totals.bytes[CLASS_READ] + row->totals.bytes[CLASS_WRITE];
}

static int greatest_share_first(const void *left, const void *right, void *total_bytes)
{
	const struct owners_row *a = left, *b = right;
	double bytes = *(double *)total_bytes;
	double x = MAX(a->wait_share, data_bytes(a) / bytes),
	       y = MAX(b->wait_share, data_bytes(b) / bytes);

	return (x < y) - (x > y) ?: most_bios_first(left, right);
}

static void sort_rows(struct owners_rows *rows, enum owners_view view)
{
	double total_bytes = 1;

	for (size_t i = 0; i < rows->count; i++)
		total_bytes += data_bytes(&rows->row[i]);
	if (view == OWNERS_BY_FILE)
		qsort_r(rows->row, rows->count, sizeof(*rows->row), greatest_share_first,
			&total_bytes);
	else
		qsort(rows->row, rows->count, sizeof(*rows->row), most_bios_first);
}

/* The sum of the Q2C of all bios, the neighbours' included. */
static unsigned __int128 time_waited(const struct owners *owners)
{
	if (!owners)
		return 0;

	const struct owners_table *processes = &owners->tables[OWNERS_BY_PROCESS];
	unsigned __int128 ns = processes->others.q2c.sum + time_waited(owners->neighbours);

	for (size_t i = 0; i < processes->count; i++)
		ns += processes->entries[i]->q2c.sum;
	return ns;
}

struct owners_rows owners_summarize(const struct owners *owners, enum owners_view view,
				    const struct owners *before, uint64_t since_ns)
{
	double waited_ns = time_waited(owners) - time_waited(before);

	if (view == OWNERS_NEIGHBOURS) {
		view = OWNERS_BY_PROCESS;
		owners = owners->neighbours;
		before = before ? before->neighbours : NULL;
	}
	if (!owners)
		return (struct owners_rows){ 0 };

	CLEANUP(owners_table_free) struct owners_table sums = sums_of(owners, view);
	struct owners_rows rows = { xcalloc(sums.count, sizeof(*rows.row)), 0 };

	if (before)
		subtract_sums(&sums, before, view);
	if (view == OWNERS_BY_FILE && sums.count)
		owners_join_namesakes(&sums);
	for (size_t i = 0; i < sums.count; i++) {
		struct owners_entry *sum = sums.entries[i];
		struct owners_weight weight = weight_of(sum);

		if (!weight.bios)
			continue;
		if (before)
			sum->totals.first_ns = MAX(sum->totals.first_ns, since_ns);
		rows.row[rows.count++] = (struct owners_row){
			.owner = sum->owner,
			.cgroup = xstrdup(sum->cgroup ?: ""),
			.file = file_hold(sum->file),
			.totals = sum->totals,
			.bios = weight.bios,
			.bytes = weight.bytes,
			.missed_bios = sum->missed.bios,
			.wait_share = waited_ns ? MIN((double)sum->q2c.sum / waited_ns, 1) : 0,
			.q2c = hist_dist(&sum->q2c),
		};
	}
	sort_rows(&rows, view);
	return rows;
}

void owners_rows_free(struct owners_rows *rows)
{
	for (size_t i = 0; i < rows->count; i++) {
		dist_free(&rows->row[i].q2c);
		free((char *)rows->row[i].cgroup);
		file_drop(rows->row[i].file);
	}
	free(rows->row);
}
