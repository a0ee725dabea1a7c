/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The source that generates I/O from a job's options: directions, sizes, offsets, rates, syncs. */
#include <math.h>
#include <string.h>

#include "gen/run/skew.h"
#include "gen/run/source.h"
#include "util/random.h"

#define PROBE_WORDS 64

/*
 * The order in which the blocks of one extent are visited. A random walk follows a keyed
 * permutation, which needs no memory. Only I/Os of varying size also need a bitmap of the blocks
 * that have been covered.
 */
struct walk {
	uint64_t nr_blocks;
	struct permutation order;
	uint64_t next; /* sequential: bytes from the start; random: the permutation's next input */
	uint64_t *covered;
};

struct file_state {
	uint64_t start, length;
	/* The bytes that remain to be done in this lap. */
	uint64_t left;
	/* Writes use the second walk, unless they share the first with reads. */
	struct walk walks[2];
};

/* What a file needs besides its walks if the job is skewed or follows on, for each direction. */
struct shape {
	struct skew skew;
	uint64_t last_start, last_end;
};

/* The state of the rate limits and of the periodic syncs. It starts anew with each run. */
struct schedule {
	uint64_t start_ns;
	/* When the next I/O of each direction is due, counted from start_ns. */
	double due_ns[NR_DIRECTIONS];
	/* For rate_process=poisson. It has its own state, since verify repeats no waits. */
	uint64_t random;
	uint64_t nr_writes;
	/* The sync that the last write made due, and the file that it wrote to. */
	enum sync_kind sync;
	size_t sync_file;
};

struct pattern {
	const struct job_options *job;
	const struct clone *clone;
	uint64_t random;
	bool mixed, shared_walk, endless;
	/* The direction of every I/O, unless the job is mixed. */
	enum direction only;
	/*
	 * These are copied from the job's options, so that choosing an I/O touches few pages. After
	 * a thread has slept in the kernel, each page is likely to cost cache and TLB misses.
	 */
	/* The three plain ways to pick an offset. Otherwise pick_uncommon_offset() does it. */
	bool sequential, may_repeat, permuted;
	struct {
		uint32_t min, max;
	} sizes[NR_DIRECTIONS];
	uint64_t amount_bytes;
	uint64_t done_bytes;
	struct file_state *files;
	/* The files that get I/O in turn. Those from next_file on wait until one is done. */
	uint32_t *serving;
	size_t nr_serving, turn, next_file;

	/* Whether this pass has rate limits, and whether it has periodic syncs. */
	bool paced, syncs;
	/* After STEP_WAIT, the direction that was waited for is used instead of a new one. */
	bool waited;
	enum direction waited_for;
	struct schedule schedule;

	struct shape (*shapes)[NR_DIRECTIONS]; /* one for each file, or NULL */
	uint64_t ios_before_seek;
};

static void restart_walk(struct pattern *p, struct walk *walk)
{
	if (walk->covered && walk->next)
		memset(walk->covered, 0, howmany(walk->nr_blocks, 64) * sizeof(uint64_t));
	walk->next = 0;
	walk->order.key = random_next(&p->random);
}

HOT static uint64_t next_block(struct pattern *p, struct walk *walk)
{
	for (;;) {
		if (walk->next > walk->order.mask)
			restart_walk(p, walk);

		uint64_t block = permute(&walk->order, walk->next++);

		if (block < walk->nr_blocks)
			return block;
	}
}

/* The first block that is not covered, at or shortly after the given one; or nr_blocks. */
static uint64_t uncovered_from(const struct walk *walk, uint64_t block)
{
	for (int i = 0; i < PROBE_WORDS && block < walk->nr_blocks; i++) {
		uint64_t free_bits = ~walk->covered[block / 64] >> block % 64;

		if (free_bits)
			return MIN(block + __builtin_ctzll(free_bits), walk->nr_blocks);
		block += 64 - block % 64;
	}
	return walk->nr_blocks;
}

/*
 * Picks an offset that is not covered yet, and marks the I/O's blocks as covered. As in fio, the
 * I/O is shortened where it would overlap an earlier one.
 */
__attribute__((always_inline)) static inline uint64_t cover(struct pattern *p, struct walk *walk,
							    uint32_t min_bytes, uint32_t *bytes)
{
	uint64_t first, block;

	do
		first = uncovered_from(walk, next_block(p, walk));
	while (first == walk->nr_blocks);

	uint64_t end = MIN(first + howmany(*bytes, min_bytes), walk->nr_blocks);

	for (block = first; block < end && !(walk->covered[block / 64] >> block % 64 & 1); block++)
		walk->covered[block / 64] |= 1ULL << block % 64;
	*bytes = MIN(*bytes, (block - first) * min_bytes);
	return first * min_bytes;
}

static uint32_t pick_size(struct pattern *p, enum direction dir)
{
	const struct block_sizes *bs = &p->job->bs[dir];

	if (p->sizes[dir].min == p->sizes[dir].max)
		return p->sizes[dir].min;
	if (!bs->nr_splits)
		return (1 + random_below(&p->random, bs->max / bs->min)) * bs->min;

	double point = (random_next(&p->random) >> 11) * 0x1p-53 * 100;
	uint32_t i = 0;

	while (i + 1 < bs->nr_splits && (point -= bs->splits[i].percent) >= 0)
		i++;
	return bs->splits[i].bytes;
}

static uint32_t fit(uint32_t bytes, uint64_t room, uint32_t min_bytes)
{
	return bytes <= room ? bytes : room - room % min_bytes;
}

static inline uint64_t next_in_sequence(const struct file_state *file, struct walk *walk,
					uint32_t min_bytes, uint32_t *bytes)
{
	uint64_t offset = file->length - walk->next < min_bytes ? 0 : walk->next;

	*bytes = fit(*bytes, file->length - offset, min_bytes);
	walk->next = offset + *bytes;
	return offset;
}

static inline uint64_t anywhere(struct pattern *p, const struct file_state *file,
				enum direction dir, uint32_t bytes)
{
	uint64_t align = p->job->align[dir];

	return random_below(&p->random, (file->length - bytes) / align + 1) * align;
}

static inline uint64_t once_each(struct pattern *p, struct walk *walk, uint32_t min_bytes,
				 uint32_t *bytes)
{
	return walk->covered ? cover(p, walk, min_bytes, bytes) : next_block(p, walk) * min_bytes;
}

/* The gap after an I/O counts towards the lap. In a mix, the first walk to reach the end ends it.
 */
static void skip_gap(struct pattern *p, struct file_state *file, struct walk *walk, uint32_t bytes)
{
	uint64_t gap = MIN(p->job->skip_bytes, file->length - walk->next);

	walk->next += gap;
	if (p->mixed)
		file->left = MIN(file->left, bytes + file->length - walk->next);
	else
		file->left -= MIN(gap, file->left - bytes);
}

static uint64_t seek(struct pattern *p, struct file_state *file, struct walk *walk,
		     enum direction dir, uint32_t *bytes)
{
	uint32_t min_bytes = p->sizes[dir].min;

	if (p->job->distribution.kind)
		return skew_draw(&p->shapes[file - p->files][dir].skew, &p->random) *
		       p->job->align[dir];
	if (p->job->norandommap)
		return anywhere(p, file, dir, *bytes);
	return once_each(p, walk, min_bytes, bytes);
}

/* For a random job, in which an I/O may follow on from the last one of its direction. */
static uint64_t seek_or_follow(struct pattern *p, struct file_state *file, struct walk *walk,
			       enum direction dir, uint32_t *bytes)
{
	const struct job_options *job = p->job;
	struct shape *shape = &p->shapes[file - p->files][dir];
	uint32_t min_bytes = p->sizes[dir].min;
	uint64_t offset = file->length - shape->last_end < min_bytes ? 0 : shape->last_end;

	if (p->ios_before_seek) {
		p->ios_before_seek--;
		offset = job->repeats_offset ? shape->last_start : offset;
	} else {
		p->ios_before_seek = MAX(job->ios_per_seek, 1) - 1;
		if (random_below(&p->random, 100) < job->random_percent[dir])
			offset = seek(p, file, walk, dir, bytes);
	}
	*bytes = fit(*bytes, file->length - offset, min_bytes);
	shape->last_start = offset;
	shape->last_end = offset + *bytes;
	return offset;
}

__attribute__((noinline)) static uint64_t pick_uncommon_offset(struct pattern *p,
							       struct file_state *file,
							       struct walk *walk,
							       enum direction dir, uint32_t *bytes)
{
	if (p->shapes)
		return seek_or_follow(p, file, walk, dir, bytes);

	uint64_t offset = next_in_sequence(file, walk, p->sizes[dir].min, bytes);

	skip_gap(p, file, walk, *bytes);
	return offset;
}

/* Returns the offset within the extent, and may shorten *bytes. */
static uint64_t pick_offset(struct pattern *p, struct file_state *file, enum direction dir,
			    uint32_t *bytes)
{
	struct walk *walk = &file->walks[dir == DIR_WRITE && !p->shared_walk];

	if (p->sequential)
		return next_in_sequence(file, walk, p->sizes[dir].min, bytes);
	if (p->may_repeat)
		return anywhere(p, file, dir, *bytes);
	if (p->permuted)
		return once_each(p, walk, p->sizes[dir].min, bytes);
	return pick_uncommon_offset(p, file, walk, dir, bytes);
}

static void begin_lap(struct pattern *p)
{
	size_t count = p->clone->nr_extents;

	p->next_file = p->nr_serving = MIN(p->job->openfiles ?: count, count);
	p->turn = 0;
	for (size_t i = 0; i < count; i++) {
		p->files[i].left = p->files[i].length;
		p->serving[i] = i;
	}
}

/* Whether the pass has no I/O left. It may still have files to report as done. */
static bool is_exhausted(const struct pattern *p)
{
	if (p->endless)
		return false;
	if (p->amount_bytes)
		return p->done_bytes >= p->amount_bytes;
	for (size_t i = 0; i < p->nr_serving; i++)
		if (p->files[p->serving[i]].left >= p->job->min_bs)
			return false;
	return p->next_file == p->clone->nr_extents;
}

/* Chooses the file, the size and the offset of an I/O in the given direction. */
static enum step place_io(struct pattern *p, enum direction dir, struct source_io *out)
{
	uint64_t amount = p->amount_bytes;

	if (!p->endless && (amount ? p->done_bytes >= amount : !p->nr_serving))
		return STEP_PASS_DONE;
	if (!p->nr_serving) {
		begin_lap(p);
		return STEP_LAP_DONE;
	}
	if (p->turn >= p->nr_serving)
		p->turn = 0;
	out->file = p->serving[p->turn];

	struct file_state *file = &p->files[out->file];
	uint32_t min_bytes = p->sizes[dir].min;

	if (file->left < min_bytes) {
		p->serving[p->turn] = p->next_file < p->clone->nr_extents ?
					      p->next_file++ :
					      p->serving[--p->nr_serving];
		return STEP_FILE_DONE;
	}
	out->bytes = fit(pick_size(p, dir), file->left, min_bytes);
	out->offset = file->start + pick_offset(p, file, dir, &out->bytes);
	file->left -= out->bytes;
	p->done_bytes += out->bytes;
	p->turn++;
	return STEP_IO;
}

static enum direction pick_direction(struct pattern *p)
{
	if (!p->mixed)
		return p->only;
	return random_below(&p->random, 100) < p->job->read_percent ? DIR_READ : DIR_WRITE;
}

static uint64_t due_at(const struct pattern *p, enum direction dir)
{
	return p->schedule.start_ns + (uint64_t)MIN(p->schedule.due_ns[dir], 0x1p62);
}

/*
 * Chooses a direction under rate limits. As in fio, a mixed job that would have to wait takes the
 * other direction if that is due sooner. It does not with verify, which must be able to repeat the
 * sequence. Returns false if the I/O is not due yet.
 */
static bool pick_paced_direction(struct pattern *p, uint64_t now_ns, struct source_io *out)
{
	out->dir = p->waited ? p->waited_for : pick_direction(p);
	p->waited = false;
	if (due_at(p, out->dir) <= now_ns || is_exhausted(p))
		return true;

	enum direction other = out->dir == DIR_READ ? DIR_WRITE : DIR_READ;

	if (p->mixed && !p->job->verify && due_at(p, other) < due_at(p, out->dir))
		out->dir = other;
	out->due_ns = due_at(p, out->dir);
	p->waited_for = out->dir;
	p->waited = out->due_ns > now_ns;
	return !p->waited;
}

static void advance_due_time(struct pattern *p, const struct source_io *io)
{
	uint64_t rate = p->job->rate[io->dir], iops = p->job->rate_iops[io->dir];
	double for_bytes = rate ? (double)io->bytes / rate : 0, for_count = iops ? 1.0 / iops : 0;
	double interval_ns = MAX(for_bytes, for_count) * NS_PER_S;

	if (unlikely(p->job->poisson))
		interval_ns *= -log(skew_fraction(&p->schedule.random));
	p->schedule.due_ns[io->dir] += interval_ns;
}

/* As in fio, a periodic sync comes before the next I/O, so none follows the job's last write. */
static void schedule_sync(struct pattern *p, struct source_io *io)
{
	struct schedule *s = &p->schedule;

	io->sync_first = s->sync;
	io->sync_file = s->sync_file;
	s->sync = SYNC_NONE;
	if (io->dir != DIR_WRITE)
		return;
	s->nr_writes++;
	s->sync_file = io->file;
	if (p->job->fsync && s->nr_writes % p->job->fsync == 0)
		s->sync = SYNC_FULL;
	else if (p->job->fdatasync && s->nr_writes % p->job->fdatasync == 0)
		s->sync = SYNC_DATA;
}

HOT static enum step pattern_next(void *state, uint64_t now_ns, struct source_io *out)
{
	struct pattern *p = state;

	if (!p->paced)
		out->dir = pick_direction(p);
	else if (!pick_paced_direction(p, now_ns, out))
		return STEP_WAIT;

	enum step step = place_io(p, out->dir, out);

	if (unlikely(step != STEP_IO))
		return step;
	if (p->paced)
		advance_due_time(p, out);
	out->sync_first = SYNC_NONE;
	if (p->syncs)
		schedule_sync(p, out);
	return STEP_IO;
}

static void pattern_begin_run(void *state, uint64_t now_ns)
{
	struct pattern *p = state;

	p->schedule = (struct schedule){ .start_ns = now_ns, .random = ~p->clone->seed };
}

static void pattern_begin_pass(void *state, enum pass_kind kind)
{
	struct pattern *p = state;
	const struct job_options *job = p->job;
	bool limited = false;

	for (enum direction dir = 0; dir < NR_DIRECTIONS; dir++)
		limited |= job_does(job, dir) && (job->rate[dir] || job->rate_iops[dir]);
	p->paced = kind != PASS_READ_BACK && limited;
	p->syncs = kind != PASS_READ_BACK && (job->fsync || job->fdatasync);
	p->endless = kind == PASS_ENDLESS;
	p->waited = false;
	p->done_bytes = 0;
	begin_lap(p);
}

static void pattern_rewind(void *state, uint64_t seed)
{
	struct pattern *p = state;

	p->random = seed;
	p->ios_before_seek = 0;
	for (size_t i = 0; i < p->clone->nr_extents; i++) {
		for (enum direction dir = 0; p->shapes && dir < NR_DIRECTIONS; dir++)
			p->shapes[i][dir].last_start = p->shapes[i][dir].last_end = 0;
		restart_walk(p, &p->files[i].walks[0]);
		restart_walk(p, &p->files[i].walks[1]);
	}
}

static void init_walk(struct pattern *p, struct file_state *file, enum direction dir)
{
	const struct job_options *job = p->job;
	struct walk *walk = &file->walks[dir == DIR_WRITE && !p->shared_walk];
	const struct block_sizes *bs = &job->bs[dir];
	size_t index = file - p->files;

	walk->nr_blocks = file->length / bs->min;
	walk->order = permutation_of(walk->nr_blocks);
	if (job->pattern->random && !job->norandommap && bs->min != bs->max && !walk->covered)
		walk->covered = xcalloc(howmany(walk->nr_blocks, 64), sizeof(uint64_t));
	if (p->shapes)
		p->shapes[index][dir].skew =
			skew_of(&job->distribution, (file->length - bs->min) / job->align[dir] + 1,
				job->align[dir], random_derive(p->clone->seed, index));
}

static void *pattern_open(const struct clone *clone)
{
	const struct job_options *job = &clone->job->options;
	struct pattern *p = xcalloc(1, sizeof(*p));

	p->job = job;
	p->clone = clone;
	p->mixed = job_does(job, DIR_READ) && job_does(job, DIR_WRITE);
	p->shared_walk = job->pattern->random && job->bs[DIR_READ].min == job->bs[DIR_WRITE].min;
	if (job->distribution.kind || job_follows_on(job))
		p->shapes = xcalloc(clone->nr_extents, sizeof(*p->shapes));
	p->sequential = !job->pattern->random && !job->skip_bytes;
	p->permuted = job->pattern->random && !p->shapes;
	p->may_repeat = p->permuted && job->norandommap;
	p->amount_bytes = clone->amount_bytes;
	for (enum direction dir = 0; dir < NR_DIRECTIONS; dir++) {
		p->sizes[dir].min = job->bs[dir].min;
		p->sizes[dir].max = job->bs[dir].max;
	}
	p->files = xcalloc(clone->nr_extents, sizeof(*p->files));
	p->serving = xcalloc(clone->nr_extents, sizeof(*p->serving));

	for (size_t i = 0; i < clone->nr_extents; i++) {
		p->files[i].start = clone->extents[i].start;
		p->files[i].length = clone->extents[i].end - clone->extents[i].start;
		for (enum direction dir = 0; dir < NR_DIRECTIONS; dir++) {
			if (!job_does(job, dir))
				continue;
			p->only = dir;
			init_walk(p, &p->files[i], dir);
		}
	}
	return p;
}

static void pattern_close(void *state)
{
	struct pattern *p = state;

	for (size_t i = 0; i < p->clone->nr_extents; i++) {
		free(p->files[i].walks[0].covered);
		free(p->files[i].walks[1].covered);
	}
	free(p->files);
	free(p->serving);
	free(p->shapes);
	free(p);
}

const struct source pattern_source = {
	.open = pattern_open,
	.close = pattern_close,
	.rewind = pattern_rewind,
	.begin_run = pattern_begin_run,
	.begin_pass = pattern_begin_pass,
	.next = pattern_next,
};
