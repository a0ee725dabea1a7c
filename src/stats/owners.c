/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Each table is exact until it is full. After that, a newcomer's bios count for "the others", and
 * its weight is added to one of a fixed number of sums, chosen by its hash. That sum is therefore
 * an upper bound of all that the newcomer has done. Once the sum exceeds 1/512 of the total, the
 * lightest quarter of the entries join the others, and the newcomer gets an entry that remembers
 * the bound. Entries are ranked with their bounds included, so a heavy one is never evicted.
 */
#include "stats/owners.h"

#define UNLISTED_BITS 12
#define ADMISSION_SHARE 512
#define RECENT_FILES 256
#define BULK_BYTES (128 << 10)
#define KEPT_ENTRIES (OWNERS_MAX_ENTRIES - OWNERS_MAX_ENTRIES / 4)

static const struct owner nobody;

static void entry_free(struct owners_entry *entry)
{
	free(entry->cgroup);
	file_drop(entry->file);
	hist_free(&entry->q2c);
}

static void owners_table_free(struct owners_table *table)
{
	for (size_t i = 0; i < table->count; i++)
		entry_free(table->entries[i]);
	entry_free(&table->others);
	table_destroy(&table->index);
	free(table->entries);
	free(table->copies);
	free(table->unlisted);
	free(table->recent);
}

void owners_free(struct owners *owners)
{
	for (size_t view = 0; view < ARRAY_SIZE(owners->tables); view++)
		owners_table_free(&owners->tables[view]);
	if (owners->neighbours)
		owners_free(owners->neighbours);
	free(owners->neighbours);
	file_drop(owners->only_name);
}

/* The members of an owner that identify it in this view. The others are zeroed. */
static inline struct owner identity(const struct owner *owner, enum owners_view view)
{
	struct owner id = { .pid = view == OWNERS_BY_PROCESS ? owner->pid : 0 };

	if (view == OWNERS_BY_CGROUP)
		id.cgroup = owner->cgroup;
	else if (view == OWNERS_BY_FILE)
		id.file = owner->file;
	else
		memcpy(id.comm, owner->comm, sizeof(id.comm));
	return id;
}

static inline bool is_same(const struct owner *a, const struct owner *b, enum owners_view view)
{
	if (view == OWNERS_BY_CGROUP)
		return a->cgroup == b->cgroup;
	if (view == OWNERS_BY_FILE)
		return a->file == b->file;
	return (view == OWNERS_BY_NAME || a->pid == b->pid) &&
	       !memcmp(a->comm, b->comm, sizeof(a->comm));
}

static inline uint64_t key_of(const struct owner *owner, enum owners_view view)
{
	struct owner id = identity(owner, view);
	uint64_t comm[2];

	memcpy(comm, id.comm, sizeof(comm));
	return (comm[0] * 31 + comm[1]) * UINT32_MAX + id.cgroup + id.pid + id.file;
}

/* Two owners may have one key, so this goes through the bucket itself. */
static inline struct owners_entry *find(const struct owners_table *table, const struct owner *owner,
					enum owners_view view)
{
	if (unlikely(!table->count))
		return NULL;

	struct table_entry *at = *table_bucket(&table->index, key_of(owner, view));

	while (at && !is_same(&((struct owners_entry *)at)->owner, owner, view))
		at = at->next;
	return (struct owners_entry *)at;
}

static struct owners_weight *unlisted_sum(const struct owners_table *table, uint64_t key)
{
	return &table->unlisted[key * 0x9e3779b97f4a7c15ULL >> (64 - UNLISTED_BITS)];
}

static struct owners_entry *add_entry(struct owners_table *table, const struct owner *owner,
				      enum owners_view view, const char *cgroup)
{
	uint64_t key = key_of(owner, view);

	if (!table->index.buckets)
		table_init_small(&table->index, sizeof(struct owners_entry));

	struct owners_entry *entry = table_add(&table->index, key, sizeof(*entry));

	entry->owner = identity(owner, view);
	if (view != OWNERS_BY_NAME && view != OWNERS_BY_FILE) {
		entry->owner.cgroup = owner->cgroup;
		entry->cgroup = *cgroup ? xstrdup(cgroup) : NULL;
	}
	if (table->unlisted)
		entry->missed = *unlisted_sum(table, key);
	table->entries =
		xreallocarray(table->entries, table->count + 1, sizeof(struct owners_entry *));
	return table->entries[table->count++] = entry;
}

static void merge_entry(struct owners_entry *into, const struct owners_entry *from)
{
	owners_totals_add(&into->totals, &from->totals);
	hist_merge(&into->q2c, &from->q2c);
}

static inline void add_weight(struct owners_weight *into, struct owners_weight more)
{
	into->bios += more.bios;
	into->bytes += more.bytes;
	into->wait_ns += more.wait_ns;
}

static struct owners_weight weight_of(const struct owners_entry *entry)
{
	struct owners_weight weight = { .wait_ns = entry->q2c.sum + entry->totals.held_ns };

	for (int i = 0; i < NR_CLASSES; i++) {
		weight.bios += entry->totals.bios[i];
		weight.bytes += entry->totals.bytes[i];
	}
	return weight;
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

	merge_entry(into, process);
	/* The stream may have forgotten the cgroup by now. */
	if (into->owner.cgroup && !into->cgroup && process->cgroup)
		into->cgroup = xstrdup(process->cgroup);
}

static void delete_entry(struct owners_table *table, struct owners_entry *entry)
{
	entry_free(entry);
	table_delete(&table->index, &entry->entry);
}

static inline uint64_t path_id_of(const struct owners_entry *entry)
{
	return entry->file ? entry->file->path_id : 0;
}

/* Joins the files that have had one path, such as the journal that SQLite makes for each commit. */
static void join_namesakes(struct owners_table *files)
{
	struct path_uses {
		struct table_entry entry;
		size_t count;
	};
	struct path_uses *uses;
	CLEANUP(table_destroy) struct table paths;
	size_t kept = 0;

	table_init(&paths, sizeof(*uses));
	for (size_t i = 0; i < files->count; i++) {
		uint64_t id = path_id_of(files->entries[i]);

		uses = table_find(&paths, id) ?: table_add(&paths, id, sizeof(*uses));
		uses->count++;
	}
	/* The joint entries are added at the end, and are kept when the loop reaches them. */
	for (size_t i = 0; i < files->count; i++) {
		struct owners_entry *entry = files->entries[i];
		struct owner all = { .file = path_id_of(entry) };

		uses = table_find(&paths, all.file);
		if (!all.file || uses->count == 1 || entry->owner.file == all.file) {
			files->entries[kept++] = entry;
			continue;
		}

		struct owners_entry *joint = find(files, &all, OWNERS_BY_FILE) ?:
						     add_entry(files, &all, OWNERS_BY_FILE, "");

		joint->file = joint->file ?: file_for_path(entry->file);
		joint->missed.bios = MAX(joint->missed.bios, entry->missed.bios);
		merge_entry(joint, entry);
		delete_entry(files, entry);
	}
	files->count = kept;
}

static void evict_lightest(struct owners *owners, enum owners_view view,
			   const struct cgroup_names *cgroups)
{
	struct owners_table *table = &owners->tables[view];

	if (view == OWNERS_BY_FILE)
		join_namesakes(table);
	qsort_r(table->entries, table->count, sizeof(struct owners_entry *), heaviest_first,
		&owners->total);
	while (table->count > KEPT_ENTRIES) {
		struct owners_entry *entry = table->entries[--table->count];
		struct owners_weight *sum = unlisted_sum(table, entry->entry.key);
		struct owners_weight bound = upper_bound(entry);

		*sum = (struct owners_weight){ MAX(sum->bios, bound.bios),
					       MAX(sum->bytes, bound.bytes),
					       MAX(sum->wait_ns, bound.wait_ns) };
		merge_entry(&table->others, entry);
		if (view == OWNERS_BY_PROCESS)
			roll_up(owners, OWNERS_BY_NAME, entry, cgroups);
		if (view == OWNERS_BY_PROCESS && !entry->many_cgroups)
			roll_up(owners, OWNERS_BY_CGROUP, entry, cgroups);
		delete_entry(table, entry);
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
	struct owners_entry *entry = find(table, owner, view);

	if (entry)
		return entry;
	if (table->count == OWNERS_MAX_ENTRIES) {
		if (!table->unlisted)
			table->unlisted = xcalloc(BIT(UNLISTED_BITS), sizeof(*table->unlisted));

		struct owners_weight *sum = unlisted_sum(table, key_of(owner, view));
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
	return add_entry(table, owner, view, cgroup_name_of(cgroups, owner->cgroup));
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

static void update_file(struct owners_entry *entry, const struct file_names *names)
{
	const struct file *file = file_names_find(names, entry->owner.file);

	if (likely(file == entry->file) || !file ||
	    (entry->file && *entry->file->path && !*file->path))
		return;
	file_drop(entry->file);
	entry->file = file_hold(file);
}

/* Adds the row of the only file so far, which is the sum of the processes. */
static void add_only_file(struct owners_table *files, const struct owners *owners)
{
	const struct owners_table *processes = &owners->tables[OWNERS_BY_PROCESS];
	struct owners_entry *entry =
		add_entry(files, &(struct owner){ .file = owners->only_file }, OWNERS_BY_FILE, "");

	merge_entry(entry, &processes->others);
	for (size_t i = 0; i < processes->count; i++)
		merge_entry(entry, processes->entries[i]);
	entry->file = file_hold(owners->only_name);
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
		add_only_file(files, owners);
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
	if (!owners->last || !is_same(&owners->last->owner, &bio->owner, OWNERS_BY_PROCESS))
		owners->last =
			find(&owners->tables[OWNERS_BY_PROCESS], &bio->owner, OWNERS_BY_PROCESS);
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
	if (unlikely(!last || !is_same(&last->owner, &bio->owner, OWNERS_BY_PROCESS) ||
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
	return owners && (find(&owners->tables[OWNERS_BY_PROCESS], process, OWNERS_BY_PROCESS) ||
			  owners_have_process(owners->neighbours, process));
}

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
	struct owners_entry *sum = find(sums, &entry->owner, view);

	if (!sum) {
		sum = add_entry(sums, &entry->owner, view, "");
		if (!is_same(&entry->owner, &nobody, view))
			sum->missed = missed;
	}
	if (sum->owner.cgroup == entry->owner.cgroup && !sum->cgroup && entry->cgroup)
		sum->cgroup = xstrdup(entry->cgroup);
	sum->file = sum->file ?: file_hold(entry->file);
	merge_entry(sum, entry);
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
		add_only_file(&sums, owners);
	for (size_t i = 0; own != processes && view != OWNERS_BY_FILE && i < processes->count;
	     i++) {
		const struct owners_entry *process = processes->entries[i];
		uint64_t key = key_of(&process->owner, view);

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

		if (!subtract_sum(find(sums, &entry->owner, view), entry) &&
		    !(namesakes.file && subtract_sum(find(sums, &namesakes, view), entry)))
			subtract_sum(find(sums, &nobody, view), entry);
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
		join_namesakes(&sums);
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
