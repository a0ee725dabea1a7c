/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Each table is exact until it is full. After that, a newcomer's bios count for "the others", and
 * its weight is added to one of a fixed number of sums, chosen by its hash. That sum is therefore
 * an upper bound of all that the newcomer has done. Once the sum exceeds 1/512 of the total, the
 * lightest quarter of the entries join the others, and the newcomer gets an entry that remembers
 * the bound. Entries are ranked with their bounds included, so a heavy one is never evicted.
 */
#include "stats/owners.h"

#include "stats/owners_table.h"

#define ADMISSION_SHARE 512
#define RECENT_FILES 256
#define BULK_BYTES (128 << 10)
#define KEPT_ENTRIES (OWNERS_MAX_ENTRIES - OWNERS_MAX_ENTRIES / 4)

void owners_free(struct owners *owners)
{
	for (size_t view = 0; view < ARRAY_SIZE(owners->tables); view++)
		owners_table_free(&owners->tables[view]);
	if (owners->neighbours)
		owners_free(owners->neighbours);
	free(owners->neighbours);
	file_drop(owners->only_name);
}

static inline void add_weight(struct owners_weight *into, struct owners_weight more)
{
	into->bios += more.bios;
	into->bytes += more.bytes;
	into->wait_ns += more.wait_ns;
}

static struct owners_weight upper_bound(const struct owners_entry *entry)
{
	struct owners_weight bound = weight_of(entry);

	add_weight(&bound, entry->missed);
	return bound;
}

static double largest_share(const struct owners_entry *entry, const struct owners_weight *total)
{
	struct owners_weight bound = upper_bound(entry);

	return MAX(bound.bios / (total->bios + 1.0),
		   MAX(bound.bytes / (total->bytes + 1.0), bound.wait_ns / (total->wait_ns + 1.0)));
}

static int heaviest_first(const void *left, const void *right, void *total)
{
	double a = largest_share(*(struct owners_entry *const *)left, total);
	double b = largest_share(*(struct owners_entry *const *)right, total);

	return (a < b) - (a > b);
}

static struct owners_entry *entry_for(struct owners *owners, enum owners_view view,
				      const struct owner *owner, struct owners_weight weight,
				      const struct cgroup_names *cgroups);

/* Copies the figures of a process into the table of names or of cgroups. */
static void roll_up(struct owners *owners, enum owners_view view,
		    const struct owners_entry *process, const struct cgroup_names *cgroups)
{
	struct owners_entry *into =
		entry_for(owners, view, &process->owner, weight_of(process), cgroups);

	owners_entry_merge(into, process);
	/* The stream may have forgotten the cgroup by now. */
	if (into->owner.cgroup && !into->cgroup && process->cgroup)
		into->cgroup = xstrdup(process->cgroup);
}

static void evict_lightest(struct owners *owners, enum owners_view view,
			   const struct cgroup_names *cgroups)
{
	struct owners_table *table = &owners->tables[view];

	if (view == OWNERS_BY_FILE)
		owners_join_namesakes(table);
	qsort_r(table->entries, table->count, sizeof(struct owners_entry *), heaviest_first,
		&owners->total);
	while (table->count > KEPT_ENTRIES) {
		struct owners_entry *entry = table->entries[--table->count];
		struct owners_weight *sum = unlisted_sum(table, entry->entry.key);
		struct owners_weight bound = upper_bound(entry);

		*sum = (struct owners_weight){ MAX(sum->bios, bound.bios),
					       MAX(sum->bytes, bound.bytes),
					       MAX(sum->wait_ns, bound.wait_ns) };
		owners_entry_merge(&table->others, entry);
		if (view == OWNERS_BY_PROCESS)
			roll_up(owners, OWNERS_BY_NAME, entry, cgroups);
		if (view == OWNERS_BY_PROCESS && !entry->many_cgroups)
			roll_up(owners, OWNERS_BY_CGROUP, entry, cgroups);
		owners_table_delete(table, entry);
	}
}

static bool is_heavy(struct owners_weight weight, const struct owners_weight *total)
{
	return weight.bios > total->bios / ADMISSION_SHARE ||
	       weight.bytes > total->bytes / ADMISSION_SHARE ||
	       weight.wait_ns > total->wait_ns / ADMISSION_SHARE;
}

/*
 * Among a million small files, one of a few MiB is far from heavy. So that its bytes are right all
 * the same, a file also gets an entry for one large bio, or for two bios close together.
 */
static bool is_busy_file(struct owners_table *table, const struct file *file, uint64_t id,
			 struct owners_weight weight)
{
	table->recent = table->recent ?: xcalloc(RECENT_FILES, sizeof(*table->recent));

	uint32_t hash = (file && file->path_id ? file->path_id : id) >> 4,
		 *slot = &table->recent[hash % RECENT_FILES], before = *slot;

	*slot = hash;
	return weight.bytes >= BULK_BYTES || before == hash || !(id & FILE_HAS_INODE);
}

/* The entry that is to count `weight` more for this owner: its own, or that of the others. */
static struct owners_entry *entry_for(struct owners *owners, enum owners_view view,
				      const struct owner *owner, struct owners_weight weight,
				      const struct cgroup_names *cgroups)
{
	struct owners_table *table = &owners->tables[view];
	struct owners_entry *entry = owners_find(table, owner, view);

	if (entry)
		return entry;
	if (table->count == OWNERS_MAX_ENTRIES) {
		if (!table->unlisted)
			table->unlisted = xcalloc(BIT(UNLISTED_BITS), sizeof(*table->unlisted));

		struct owners_weight *sum = unlisted_sum(table, owner_key(owner, view));
		bool busy = view == OWNERS_BY_FILE &&
			    is_busy_file(table, file_names_find(owners->file_names, owner->file),
					 owner->file, weight);

		add_weight(&weight, *sum);
		if (!busy && !is_heavy(weight, &owners->total)) {
			*sum = weight;
			return &table->others;
		}
		evict_lightest(owners, view, cgroups);
	}
	return owners_table_add(table, owner, view, cgroup_name_of(cgroups, owner->cgroup));
}

static inline bool has_q2c(const struct io_bio *bio)
{
	return bio->completeness == IO_WHOLE && bio->end_ns;
}

static inline void count_queued(struct owners_totals *totals, const struct io_bio *bio,
				enum op_class op_class)
{
	totals->bios[op_class]++;
	totals->bytes[op_class] += bio->bytes;
	totals->first_ns = totals->first_ns ?: bio->queue_ns;
	totals->last_ns = MAX(totals->last_ns, bio->queue_ns);
}

static inline void count_bio(struct owners_entry *entry, const struct io_bio *bio)
{
	struct owners_totals *totals = &entry->totals;

	count_queued(totals, bio, op_classify(bio->op, bio->flags, bio->bytes));
	if (unlikely(bio->held_ns)) {
		totals->held_bios++;
		totals->held_ns += bio->held_ns;
	}
	if (likely(has_q2c(bio)))
		hist_add(&entry->q2c, bio->end_ns - bio->queue_ns);
}

static inline struct owners_weight bio_weight(const struct io_bio *bio)
{
	uint64_t q2c_ns = has_q2c(bio) ? bio->end_ns - bio->queue_ns : 0;

	return (struct owners_weight){ 1, bio->bytes, bio->held_ns + q2c_ns };
}

/* For a process that is new, is not listed, or has bios of several cgroups, as a kworker does. */
static __attribute_noinline__ void add_unusual_bio(struct owners *owners, const struct io_bio *bio,
						   const struct cgroup_names *cgroups)
{
	const struct owner *owner = &bio->owner;
	struct owners_weight weight = bio_weight(bio);
	struct owners_entry *process =
		owners->last ?: entry_for(owners, OWNERS_BY_PROCESS, owner, weight, cgroups);
	bool listed = process != &owners->tables[OWNERS_BY_PROCESS].others;

	if (!listed) {
		count_bio(entry_for(owners, OWNERS_BY_NAME, owner, weight, cgroups), bio);
	} else if (!process->many_cgroups && process->owner.cgroup != owner->cgroup) {
		roll_up(owners, OWNERS_BY_CGROUP, process, cgroups);
		process->many_cgroups = true;
	}
	if (!listed || process->many_cgroups)
		count_bio(entry_for(owners, OWNERS_BY_CGROUP, owner, weight, cgroups), bio);
	count_bio(process, bio);
}

static void add_to_file(struct owners *owners, const struct io_bio *bio, uint64_t id)
{
	struct owners_table *files = &owners->tables[OWNERS_BY_FILE];
	struct owners_entry *entry = owners->last_file;

	if (unlikely(!files->count)) {
		if (!owners->only_file) {
			owners->only_file = id;
			owners->only_name = file_hold(file_names_find(owners->file_names, id));
			return;
		}
		owners_add_only_file(files, owners);
		owners->only_file = 0;
	}
	if (!entry || entry->owner.file != id)
		entry = owners->last_file =
			entry_for(owners, OWNERS_BY_FILE, &(struct owner){ .file = id },
				  bio_weight(bio), &(struct cgroup_names){ 0 });
	update_file(entry, owners->file_names);
	count_bio(entry, bio);
}

HOT __attribute_noinline__ void owners_add_bio(struct owners *owners, const struct io_bio *bio,
					       const struct cgroup_names *cgroups)
{
	uint64_t file = bio->owner.file ?: FILE_NOT_FOUND;

	add_weight(&owners->total, bio_weight(bio));
	if (file != owners->only_file && owners->file_names)
		add_to_file(owners, bio, file);
	if (!owners->last || !owner_is_same(&owners->last->owner, &bio->owner, OWNERS_BY_PROCESS))
		owners->last = owners_find(&owners->tables[OWNERS_BY_PROCESS], &bio->owner,
					   OWNERS_BY_PROCESS);
	if (likely(owners->last && owners->last->owner.cgroup == bio->owner.cgroup &&
		   !owners->last->many_cgroups))
		count_bio(owners->last, bio);
	else
		add_unusual_bio(owners, bio, cgroups);
}

HOT void owners_add_plain(struct owners *owners, const struct io_bio *bio,
			  const struct cgroup_names *cgroups)
{
	struct owners_entry *last = owners->last;

	/* Most I/O is by the owner of the last one, and to the only file so far. */
	if (unlikely(!last || !owner_is_same(&last->owner, &bio->owner, OWNERS_BY_PROCESS) ||
		     last->owner.cgroup != bio->owner.cgroup || last->many_cgroups ||
		     (owners->file_names &&
		      (bio->owner.file ?: FILE_NOT_FOUND) != owners->only_file))) {
		owners_add_bio(owners, bio, cgroups);
		return;
	}

	uint64_t q2c_ns = bio->end_ns - bio->queue_ns;

	add_weight(&owners->total, (struct owners_weight){ 1, bio->bytes, q2c_ns });
	count_queued(&last->totals, bio, bio->op == OP_READ ? CLASS_READ : CLASS_WRITE);
	hist_add(&last->q2c, q2c_ns);
}

void owners_add_neighbour(struct owners *owners, const struct io_bio *bio,
			  const struct cgroup_names *cgroups)
{
	owners->neighbours = owners->neighbours ?: xcalloc(1, sizeof(*owners));
	owners_add_bio(owners->neighbours, bio, cgroups);
}

bool owners_have_process(const struct owners *owners, const struct owner *process)
{
	return owners &&
	       (owners_find(&owners->tables[OWNERS_BY_PROCESS], process, OWNERS_BY_PROCESS) ||
		owners_have_process(owners->neighbours, process));
}
