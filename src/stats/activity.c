/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "stats/activity.h"

#include "model/sample.h"

#define NR_RUNS 16384
#define RUN_NS NS_PER_MS
#define MAX_LOOK_BACK 8
#define MAX_LOADS 8 /* programs that are told apart during one sleep */

#define STEPS_PER_BIO 4
#define MAX_SAVED_STEPS (64 * NR_RUNS)

/* No working disk is slower than this, so a longer silence is a stall and not the I/O's doing. */
#define SLOWEST_NS_PER_BYTE 200
#define SLOWEST_IO_NS (20 * NS_PER_MS)

#define MIN_FLUSHED_BYTES (256U << 10)

enum run_kind {
	RUN_READS,
	RUN_WRITES,
	RUN_JOURNAL,
};

/* The bios of one process and kind that ended within RUN_NS. */
struct run {
	struct owner owner;
	uint64_t first_ns, last_ns; /* the ends of the first and of the last */
	uint64_t busy_ns, longest_ns;
	uint64_t bytes, file_bytes, flushed_bytes;
	uint32_t bios;
	uint16_t disk;
	uint8_t kind;
};

struct disk_state {
	uint64_t last_end_ns;
	/* The main writer since the last flush, by Boyer and Moore's majority vote. */
	struct owner writer;
	uint64_t written_bytes, file_bytes, votes;
};

struct activity {
	struct run runs[NR_RUNS];
	uint64_t nr_runs;
	uint64_t nr_bios, nr_steps;
	struct disk_state disks[MAX_DEVICES];
};

struct activity *activity_new(void)
{
	struct activity *activity = xcalloc(1, sizeof(*activity));

	/* Takes the pages now, so that memory does not grow for as long as the runs take to wrap.
	 */
	explicit_bzero(activity->runs, sizeof(activity->runs));
	return activity;
}

void activity_free(struct activity *activity)
{
	free(activity);
}

static struct run *run_at(struct activity *activity, uint64_t age)
{
	return &activity->runs[(activity->nr_runs - 1 - age) % NR_RUNS];
}

static inline bool run_is_for(const struct run *run, uint16_t disk, const struct owner *owner,
			      enum run_kind kind)
{
	return run->owner.pid == owner->pid && run->kind == kind && run->disk == disk &&
	       !memcmp(run->owner.comm, owner->comm, sizeof(owner->comm));
}

static struct run *run_for(struct activity *activity, uint16_t disk, const struct owner *owner,
			   enum run_kind kind, uint64_t end_ns)
{
	for (uint64_t age = 0; age < MIN(activity->nr_runs, (uint64_t)MAX_LOOK_BACK); age++) {
		struct run *run = run_at(activity, age);

		if (run->first_ns + RUN_NS < end_ns)
			break;
		if (run_is_for(run, disk, owner, kind))
			return run;
	}
	activity->nr_runs++;
	*run_at(activity, 0) =
		(struct run){ .owner = *owner, .first_ns = end_ns, .disk = disk, .kind = kind };
	return run_at(activity, 0);
}

/* Keeps the owner whose file has most bytes, and at least how many that file has. */
static inline void count_file(struct owner *kept, uint64_t *kept_bytes, const struct owner *owner,
			      uint64_t bytes)
{
	if (kept->file == owner->file) {
		*kept_bytes += bytes;
	} else if (bytes > *kept_bytes) {
		*kept = *owner;
		*kept_bytes = bytes;
	}
}

static void vote_for_writer(struct disk_state *state, const struct io_bio *bio)
{
	if (state->writer.pid != bio->owner.pid && state->votes > bio->bytes) {
		state->votes -= bio->bytes;
		return;
	}
	if (state->writer.pid != bio->owner.pid) {
		state->writer = bio->owner;
		state->written_bytes = state->file_bytes = state->votes = 0;
	}
	state->written_bytes += bio->bytes;
	state->votes += bio->bytes;
	count_file(&state->writer, &state->file_bytes, &bio->owner, bio->bytes);
}

static uint64_t plausible_ns(uint64_t busy_ns, uint64_t bytes)
{
	if (likely(busy_ns <= SLOWEST_IO_NS))
		return busy_ns;
	return MIN(busy_ns, SLOWEST_IO_NS + bytes * SLOWEST_NS_PER_BYTE);
}

static void note_end(struct run *run, const struct io_bio *bio, uint64_t busy_ns)
{
	run->last_ns = bio->end_ns;
	run->busy_ns += busy_ns;
	run->longest_ns = MAX(run->longest_ns, bio->end_ns - bio->queue_ns);
}

/* Returns the part of the flush's time that is left for its own owner. */
static uint64_t charge_flush(struct activity *activity, uint16_t disk, const struct io_bio *bio,
			     uint64_t busy_ns)
{
	struct disk_state *state = &activity->disks[disk];

	if (state->written_bytes >= MIN_FLUSHED_BYTES) {
		struct run *run = run_for(activity, disk, &state->writer, RUN_WRITES, bio->end_ns);

		note_end(run, bio, plausible_ns(busy_ns, state->written_bytes));
		run->flushed_bytes += state->written_bytes;
		count_file(&run->owner, &run->file_bytes, &state->writer, state->file_bytes);
		busy_ns = 0;
	}
	state->written_bytes = state->file_bytes = state->votes = 0;
	return busy_ns;
}

static inline enum run_kind run_kind_of(const struct io_bio *bio)
{
	if (unlikely(file_kind_of(bio->owner.file) == FILE_JOURNAL))
		return RUN_JOURNAL;
	return bio->op == OP_READ ? RUN_READS : RUN_WRITES;
}

/* Returns the time since the disk's last completion, as far as the bio was there. */
static __always_inline uint64_t add_to_disk(struct activity *activity, uint16_t disk,
					    const struct io_bio *bio, enum run_kind kind)
{
	struct disk_state *state = &activity->disks[disk];
	uint64_t busy_ns = bio->end_ns - MIN(MAX(state->last_end_ns, bio->queue_ns), bio->end_ns);

	activity->nr_bios++;
	state->last_end_ns = bio->end_ns;
	if (kind == RUN_WRITES && bio->op == OP_WRITE && !(bio->flags & IO_PREFLUSH))
		vote_for_writer(state, bio);
	return busy_ns;
}

static __always_inline void add_to_run(struct run *run, const struct io_bio *bio, uint64_t busy_ns)
{
	note_end(run, bio, busy_ns);
	run->bios++;
	run->bytes += bio->bytes;
	count_file(&run->owner, &run->file_bytes, &bio->owner, bio->bytes);
}

HOT __attribute_noinline__ void activity_add(struct activity *activity, uint16_t disk,
					     const struct io_bio *bio,
					     const struct io_request *last)
{
	if (unlikely(bio->completeness != IO_WHOLE || !bio->queue_ns || !bio->end_ns))
		return;

	enum run_kind kind = run_kind_of(bio);
	uint64_t busy_ns = add_to_disk(activity, disk, bio, kind);

	if (unlikely(bio->flags & IO_PREFLUSH))
		busy_ns = charge_flush(activity, disk, bio, busy_ns);
	add_to_run(run_for(activity, disk, &bio->owner, kind, bio->end_ns), bio,
		   plausible_ns(busy_ns, MAX(last ? last->bytes : 0, bio->bytes)));
}

HOT void activity_add_plain(struct activity *activity, uint16_t disk, const struct io_bio *bio)
{
	enum run_kind kind = run_kind_of(bio);
	struct run *run = run_at(activity, 0);

	/* Most I/O continues the latest run. One that is not in use has a first_ns of 0. */
	if (likely(run->first_ns && run->first_ns + RUN_NS >= bio->end_ns &&
		   run_is_for(run, disk, &bio->owner, kind)))
		add_to_run(run, bio,
			   plausible_ns(add_to_disk(activity, disk, bio, kind), bio->bytes));
	else
		activity_add(activity, disk, bio, NULL);
}

void load_ahead_add(struct load_ahead *into, const struct load_ahead *from)
{
	count_file(&into->owner, &into->file_bytes, &from->owner, from->file_bytes);
	if (load_bytes(from) > load_bytes(into))
		into->reads = from->reads;
	into->busy_ns += from->busy_ns;
	into->longest_ns = MAX(into->longest_ns, from->longest_ns);
	into->bios += from->bios;
	into->bytes += from->bytes;
	into->flushed_bytes += from->flushed_bytes;
}

/* Writeback with no known dirtier and no known file may well be the task's own. */
static bool is_own(const struct run *run, const struct owner *task)
{
	if (run->owner.file & FILE_HAS_INODE && run->owner.file == task->file)
		return true;
	if (owner_is_kworker(&run->owner) || owner_works_for_all(&run->owner))
		return !(run->owner.file & FILE_HAS_INODE);
	return !run->owner.pid ||
	       (run->owner.pid == task->pid && !strcmp(run->owner.comm, task->comm));
}

struct tally {
	struct load_ahead loads[MAX_LOADS];
	size_t count;
};

/* The processes of the task's own program count apart, since each has its turn at the device. */
static void tally_run(struct tally *tally, const struct run *run, const struct owner *task,
		      uint64_t busy_ns)
{
	bool is_sibling = !strcmp(run->owner.comm, task->comm);
	size_t at = 0;

	while (at < tally->count &&
	       !(is_sibling ? owner_same_process(&tally->loads[at].owner, &run->owner) :
			      owner_same_program(&tally->loads[at].owner, &run->owner)))
		at++;
	if (at == MAX_LOADS)
		return;
	if (at == tally->count)
		tally->loads[tally->count++].owner = run->owner;
	load_ahead_add(&tally->loads[at], &(struct load_ahead){
						  .owner = run->owner,
						  .busy_ns = busy_ns,
						  .longest_ns = run->longest_ns,
						  .bios = run->bios,
						  .bytes = run->bytes,
						  .file_bytes = run->file_bytes,
						  .flushed_bytes = run->flushed_bytes,
						  .reads = run->kind == RUN_READS,
					  });
}

struct meanwhile activity_between(struct activity *activity, uint16_t disk,
				  const struct sleep *sleep)
{
	const struct owner *task = &sleep->task;
	uint64_t from_ns = sleep->since_ns, until_ns = sleep->until_ns;
	uint64_t earned = activity->nr_bios * STEPS_PER_BIO + MAX_SAVED_STEPS;
	struct meanwhile found = { 0 };
	struct tally tally = { 0 };

	activity->nr_steps = MAX(activity->nr_steps, earned - MAX_SAVED_STEPS);
	if (activity->nr_steps >= earned)
		return found;
	for (uint64_t age = 0; age < MIN(activity->nr_runs, (uint64_t)NR_RUNS); age++) {
		const struct run *run = run_at(activity, age);

		activity->nr_steps++;
		if (run->first_ns + RUN_NS < from_ns)
			break;
		if (run->disk != disk || run->last_ns <= from_ns || run->first_ns > until_ns)
			continue;

		/* An I/O is seen only when it ends, which may be several pieces into the sleep. */
		uint64_t within_ns = run->last_ns - sleep->began_ns;
		uint64_t waited_ns = MIN(run->longest_ns, within_ns);

		if (run->kind != RUN_JOURNAL && !is_own(run, task)) {
			tally_run(&tally, run, task, MIN(run->busy_ns, within_ns));
			continue;
		}
		found.awaited_ns = MAX(found.awaited_ns, waited_ns);
		if (run->kind == RUN_JOURNAL) {
			found.journal_ns += waited_ns;
		} else if (file_kind_of(run->owner.file) != FILE_METADATA) {
			found.own_bytes += run->bytes;
			found.own_flushed_bytes += run->flushed_bytes;
		}
	}
	found.journal_ns = MIN(found.journal_ns, until_ns - sleep->began_ns);
	for (size_t i = 0; i < tally.count; i++)
		if (tally.loads[i].busy_ns > found.ahead.busy_ns)
			found.ahead = tally.loads[i];
	return found;
}
