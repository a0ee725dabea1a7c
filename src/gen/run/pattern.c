/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "gen/run/pattern.h"

#include <string.h>

#include "util/random.h"

#define PROBE_WORDS 64

/*
 * A way through one extent. A random one visits its blocks in the order of a keyed permutation,
 * which takes no memory. Only I/Os of varying size need a bitmap too, of the blocks they covered.
 */
struct walk {
	uint64_t nr_blocks, mask, key;
	unsigned int shift;
	uint64_t next; /* sequential: bytes from the start; random: the permutation's next input */
	uint64_t *covered;
};

struct file_state {
	uint64_t start, length;
	uint64_t left;	      /* bytes of this lap */
	struct walk walks[2]; /* the second is for writes that do not share the first */
};

struct pattern {
	const struct job_options *job;
	const struct clone *clone;
	uint64_t random;
	bool mixed, shared_walk, endless;
	enum direction only; /* unless mixed */
	/* Copies: a thread that slept in the kernel pays dearly for each further page it touches.
	 */
	bool sequential, may_repeat;
	struct {
		uint32_t min, max;
	} sizes[NR_DIRECTIONS];
	uint64_t amount_bytes;
	uint64_t done_bytes;
	struct file_state *files;
	/* The files being served, in turn; those from next_file on are yet to join them. */
	uint32_t *serving;
	size_t nr_serving, turn, next_file;
};

/* Each step can be undone within the mask, so no two inputs give the same block. */
static uint64_t permute(const struct walk *walk, uint64_t x)
{
	x = (x + walk->key) * 0x9e3779b97f4a7c15ULL & walk->mask;
	x ^= x >> walk->shift;
	x = (x + (walk->key >> 21)) * 0xbf58476d1ce4e5b9ULL & walk->mask;
	x ^= x >> walk->shift;
	x = (x + (walk->key >> 42)) * 0x94d049bb133111ebULL & walk->mask;
	x ^= x >> walk->shift;
	x = x * 0xd6e8feb86659fd93ULL & walk->mask;
	return x ^ x >> walk->shift;
}

static void restart_walk(struct pattern *p, struct walk *walk)
{
	if (walk->covered && walk->next)
		memset(walk->covered, 0, howmany(walk->nr_blocks, 64) * sizeof(uint64_t));
	walk->next = 0;
	walk->key = random_next(&p->random);
}

HOT static uint64_t next_block(struct pattern *p, struct walk *walk)
{
	for (;;) {
		if (walk->next > walk->mask)
			restart_walk(p, walk);

		uint64_t block = permute(walk, walk->next++);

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

/* As in fio, an I/O is cut short where it would run into one that went before. */
static uint64_t cover(struct pattern *p, struct walk *walk, uint32_t grain, uint32_t *bytes)
{
	uint64_t first, block;

	do
		first = uncovered_from(walk, next_block(p, walk));
	while (first == walk->nr_blocks);

	uint64_t end = MIN(first + howmany(*bytes, grain), walk->nr_blocks);

	for (block = first; block < end && !(walk->covered[block / 64] >> block % 64 & 1); block++)
		walk->covered[block / 64] |= 1ULL << block % 64;
	*bytes = MIN(*bytes, (block - first) * grain);
	return first * grain;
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

static uint32_t fit(uint32_t bytes, uint64_t room, uint32_t grain)
{
	return bytes <= room ? bytes : room - room % grain;
}

/* Returns the offset within the extent, and may shorten *bytes. */
static uint64_t pick_offset(struct pattern *p, struct file_state *file, enum direction dir,
			    uint32_t *bytes)
{
	struct walk *walk = &file->walks[dir == DIR_WRITE && !p->shared_walk];
	uint32_t grain = p->sizes[dir].min;

	if (p->sequential) {
		uint64_t offset = file->length - walk->next < grain ? 0 : walk->next;

		*bytes = fit(*bytes, file->length - offset, grain);
		walk->next = offset + *bytes;
		return offset;
	}
	if (p->may_repeat) {
		uint64_t align = p->job->align[dir];

		return random_below(&p->random, (file->length - *bytes) / align + 1) * align;
	}
	return walk->covered ? cover(p, walk, grain, bytes) : next_block(p, walk) * grain;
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

bool pattern_exhausted(const struct pattern *p)
{
	if (p->endless)
		return false;
	if (p->amount_bytes)
		return p->done_bytes >= p->amount_bytes;
	for (size_t i = 0; i < p->nr_serving; i++)
		if (p->files[p->serving[i]].left >= job_min_bs(p->job))
			return false;
	return p->next_file == p->clone->nr_extents;
}

HOT enum step pattern_next(struct pattern *p, enum direction dir, struct placement *out)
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
	uint32_t grain = p->sizes[dir].min;

	if (file->left < grain) {
		p->serving[p->turn] = p->next_file < p->clone->nr_extents ?
					      p->next_file++ :
					      p->serving[--p->nr_serving];
		return STEP_FILE_DONE;
	}
	out->bytes = fit(pick_size(p, dir), file->left, grain);
	out->offset = file->start + pick_offset(p, file, dir, &out->bytes);
	file->left -= out->bytes;
	p->done_bytes += out->bytes;
	p->turn++;
	return STEP_IO;
}

HOT enum direction pattern_direction(struct pattern *p)
{
	if (!p->mixed)
		return p->only;
	return random_below(&p->random, 100) < p->job->read_percent ? DIR_READ : DIR_WRITE;
}

void pattern_begin(struct pattern *p, bool endless)
{
	p->endless = endless;
	p->done_bytes = 0;
	begin_lap(p);
}

void pattern_rewind(struct pattern *p, uint64_t seed)
{
	p->random = seed;
	for (size_t i = 0; i < p->clone->nr_extents; i++) {
		restart_walk(p, &p->files[i].walks[0]);
		restart_walk(p, &p->files[i].walks[1]);
	}
}

static void init_walk(const struct pattern *p, struct file_state *file, enum direction dir)
{
	struct walk *walk = &file->walks[dir == DIR_WRITE && !p->shared_walk];
	const struct block_sizes *bs = &p->job->bs[dir];
	unsigned int bits = 1;

	walk->nr_blocks = file->length / bs->min;
	while (1ULL << bits < walk->nr_blocks)
		bits++;
	walk->mask = (1ULL << bits) - 1;
	walk->shift = (bits + 1) / 2;
	if (!p->sequential && !p->may_repeat && bs->min != bs->max && !walk->covered)
		walk->covered = xcalloc(howmany(walk->nr_blocks, 64), sizeof(uint64_t));
}

struct pattern *pattern_new(const struct clone *clone)
{
	const struct job_options *job = &clone->job->options;
	struct pattern *p = xcalloc(1, sizeof(*p));

	p->job = job;
	p->clone = clone;
	p->mixed = job_does(job, DIR_READ) && job_does(job, DIR_WRITE);
	p->shared_walk = job->pattern->random && job->bs[DIR_READ].min == job->bs[DIR_WRITE].min;
	p->sequential = !job->pattern->random;
	p->may_repeat = job->norandommap;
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

void pattern_free(struct pattern *p)
{
	if (!p)
		return;
	for (size_t i = 0; i < p->clone->nr_extents; i++) {
		free(p->files[i].walks[0].covered);
		free(p->files[i].walks[1].covered);
	}
	free(p->files);
	free(p->serving);
	free(p);
}
