/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "model/breakdown.h"

/* The part of each view that a segment counts towards. */
static const struct segment_def {
	enum share share;
	enum budget_part budget;
	enum waterfall_bar bar;
} segment_defs[NR_SEGMENTS] = {
	[SEGMENT_SUBMIT] = { SHARE_UNEXPLAINED, BUDGET_BEFORE_Q, BAR_SUBMIT },
	[SEGMENT_THROTTLED] = { SHARE_THROTTLED, BUDGET_BEFORE_Q, BAR_THROTTLED },
	[SEGMENT_GET_REQUEST] = { SHARE_GET_REQUEST, BUDGET_GET_REQUEST, BAR_GET_REQUEST },
	[SEGMENT_WITHOUT_GETRQ] = { SHARE_UNEXPLAINED, BUDGET_QUEUED, BAR_QUEUED },
	[SEGMENT_PREFLUSH] = { SHARE_FLUSH, BUDGET_QUEUED, BAR_PREFLUSH },
	[SEGMENT_QUEUED] = { SHARE_QUEUED, BUDGET_QUEUED, BAR_QUEUED },
	[SEGMENT_REQUEUED] = { SHARE_REQUEUED, BUDGET_QUEUED, BAR_REQUEUED },
	[SEGMENT_DEVICE] = { SHARE_DEVICE, BUDGET_DEVICE, BAR_DEVICE },
	[SEGMENT_NOT_ISSUED] = { SHARE_UNEXPLAINED, BUDGET_DEVICE, BAR_QUEUED },
	[SEGMENT_PREFLUSH_NOT_ISSUED] = { SHARE_UNEXPLAINED, BUDGET_DEVICE, BAR_PREFLUSH },
	[SEGMENT_NO_REQUEST] = { SHARE_UNEXPLAINED, BUDGET_DEVICE, BAR_DEVICE },
	[SEGMENT_UNLINKED] = { SHARE_UNEXPLAINED, BUDGET_DEVICE, BAR_STACKED },
	[SEGMENT_STACKED] = { SHARE_STACKED, BUDGET_DEVICE, BAR_STACKED },
	[SEGMENT_BELOW] = { SHARE_BELOW, BUDGET_DEVICE, BAR_STACKED },
	[SEGMENT_FLUSH] = { SHARE_FLUSH, BUDGET_DEVICE, BAR_FLUSH },
	[SEGMENT_CONTROLLER] = { SHARE_THROTTLED, BUDGET_GET_REQUEST, BAR_THROTTLED },
	[SEGMENT_JOURNAL] = { SHARE_JOURNAL, BUDGET_FILE_SYSTEM, BAR_FILE_SYSTEM },
	[SEGMENT_WRITEBACK] = { SHARE_WRITEBACK, BUDGET_FILE_SYSTEM, BAR_FILE_SYSTEM },
	[SEGMENT_DIRTY_THROTTLE] = { SHARE_DIRTY_THROTTLE, BUDGET_FILE_SYSTEM, BAR_FILE_SYSTEM },
	[SEGMENT_FROZEN] = { SHARE_FROZEN, BUDGET_FILE_SYSTEM, BAR_FILE_SYSTEM },
	[SEGMENT_LOCK] = { SHARE_LOCK, BUDGET_FILE_SYSTEM, BAR_FILE_SYSTEM },
	[SEGMENT_REAP] = { SHARE_REAP, BUDGET_REAP, BAR_REAP },
};

_Static_assert((int)NR_BUDGET_PARTS <= NR_SUMMED_PARTS,
	       "a bucket also holds the parts of a budget");

const char *const bar_names[NR_BARS] = {
	[BAR_SUBMIT] = "submit",
	[BAR_THROTTLED] = "throttled",
	[BAR_GET_REQUEST] = "get_request",
	[BAR_PREFLUSH] = "flush",
	[BAR_QUEUED] = "queued",
	[BAR_REQUEUED] = "requeued",
	[BAR_DEVICE] = "device",
	[BAR_STACKED] = "stacked",
	[BAR_FLUSH] = "flush",
	[BAR_FILE_SYSTEM] = "file_system",
	[BAR_REAP] = "reap",
};

const struct part_def budget_defs[NR_BUDGET_PARTS] = {
	[BUDGET_BEFORE_Q] = { "before_q", "before Q" },
	[BUDGET_GET_REQUEST] = { "get_request", "getting a request" },
	[BUDGET_QUEUED] = { "queued", "queued" },
	[BUDGET_DEVICE] = { "device", "in the device" },
	[BUDGET_FILE_SYSTEM] = { "file_system", "in the file system" },
	[BUDGET_REAP] = { "reap", "from completion to reap" },
};

const struct share_def share_defs[NR_SHARES] = {
	[SHARE_THROTTLED] = { "throttled", "throttling", "to cgroup throttling" },
	[SHARE_GET_REQUEST] = { "get_request", "getting a request", "to getting a request" },
	[SHARE_QUEUED] = { "queued", "queued", "to waiting for dispatch" },
	[SHARE_REQUEUED] = { "requeued", "requeued", "to retries" },
	[SHARE_FLUSH] = { "flush", "flush", "to cache flushes" },
	[SHARE_DEVICE] = { "device", "device", "to the device" },
	[SHARE_STACKED] = { "stacked", "stacked layers", "to stacked layers" },
	[SHARE_JOURNAL] = { "journal", "journal", "to waiting for the journal" },
	[SHARE_WRITEBACK] = { "writeback", "writeback", "to waiting for writeback" },
	[SHARE_DIRTY_THROTTLE] = { "dirty_throttle", "dirty limit", "to the limit on dirty pages" },
	[SHARE_FROZEN] = { "frozen", "frozen", "to a frozen file system" },
	[SHARE_LOCK] = { "lock", "lock", "to waiting for locks" },
	[SHARE_REAP] = { "reap", "reap", "to waiting to be reaped" },
	[SHARE_UNEXPLAINED] = { "unexplained", "unexplained", "outside the traced stages" },
};

/*
 * Walks through a bio's life. Its functions are always inlined, so by_share and the look-ups in
 * segment_defs are resolved by the compiler.
 */
struct cutter {
	uint64_t at_ns, end_ns;
	uint64_t *sums_ns;
	bool by_share; /* sums_ns is indexed by share, and not by segment */
};

#define INLINED static inline __attribute__((always_inline))

INLINED void add_length(struct cutter *c, enum segment segment, uint64_t ns)
{
	c->sums_ns[c->by_share ? segment_defs[segment].share : segment] += ns;
}

/* Ends a segment at a stage. If that stage did not happen, the segment has no length. */
INLINED void cut_at(struct cutter *c, enum segment segment, uint64_t stage_ns)
{
	uint64_t until_ns = MIN(MAX(stage_ns, c->at_ns), c->end_ns);

	add_length(c, segment, until_ns - c->at_ns);
	c->at_ns = until_ns;
}

INLINED void cut_rest(struct cutter *c, enum segment segment)
{
	add_length(c, segment, c->end_ns - c->at_ns);
}

INLINED void cut_without_request(struct cutter *c, const struct io_bio *bio,
				 const struct device_info *device)
{
	if (bio->link) {
		add_length(c, SEGMENT_STACKED, c->end_ns - c->at_ns - bio->lower_ns);
		add_length(c, SEGMENT_BELOW, bio->lower_ns);
	} else if (op_is_empty_flush(bio->op, bio->flags, bio->bytes)) {
		cut_rest(c, SEGMENT_FLUSH);
	} else if (device->nr_lower) {
		cut_rest(c, SEGMENT_UNLINKED);
	} else {
		cut_rest(c, device->bio_based ? SEGMENT_DEVICE : SEGMENT_NO_REQUEST);
	}
}

INLINED void cut_bio(struct cutter *c, const struct io_bio *bio, const struct io_request *last,
		     const struct device_info *device)
{
	add_length(c, SEGMENT_THROTTLED, bio->held_ns);
	if (unlikely(!last)) {
		cut_without_request(c, bio, device);
		return;
	}

	const uint64_t *stage = last->at;
	uint64_t placed_ns = MAX(stage[STAGE_GETRQ], bio->merge_ns);
	uint64_t first_try_ns = stage[STAGE_FIRST_TRY] ?: stage[STAGE_ISSUE];
	bool preflush = last->flags & IO_PREFLUSH;

	cut_at(c, SEGMENT_GET_REQUEST, placed_ns);
	if (unlikely(!stage[STAGE_ISSUE])) {
		if (preflush)
			cut_rest(c, bio->bytes ? SEGMENT_PREFLUSH_NOT_ISSUED : SEGMENT_FLUSH);
		else
			cut_rest(c, SEGMENT_NOT_ISSUED);
		return;
	}
	if (unlikely(preflush)) {
		cut_at(c, SEGMENT_PREFLUSH, first_try_ns);
	} else {
		if (unlikely(!placed_ns))
			cut_at(c, SEGMENT_WITHOUT_GETRQ, stage[STAGE_INSERT] ?: first_try_ns);
		cut_at(c, SEGMENT_QUEUED, first_try_ns);
	}
	cut_at(c, SEGMENT_REQUEUED, stage[STAGE_ISSUE]);
	cut_at(c, SEGMENT_DEVICE, stage[STAGE_ANSWER] ?: c->end_ns);
	cut_rest(c, SEGMENT_FLUSH);
}

void breakdown_of_bio(struct breakdown *out, const struct io_bio *bio,
		      const struct io_request *last, const struct device_info *device)
{
	*out = (struct breakdown){ 0 };
	cut_bio(&(struct cutter){ bio->queue_ns, bio->end_ns, out->ns, false }, bio, last, device);
}

HOT void shares_add_bio(const struct io_bio *bio, const struct io_request *last,
			const struct device_info *device, uint64_t ns[NR_SUMMED_PARTS])
{
	cut_bio(&(struct cutter){ bio->queue_ns, bio->end_ns, ns, true }, bio, last, device);
}

void breakdown_add_operation(struct breakdown *breakdown, uint64_t before_queue_ns,
			     uint64_t after_end_ns)
{
	uint64_t *ns = breakdown->ns;

	ns[SEGMENT_THROTTLED] = MIN(ns[SEGMENT_THROTTLED], before_queue_ns);
	ns[SEGMENT_SUBMIT] = before_queue_ns - ns[SEGMENT_THROTTLED];
	ns[SEGMENT_REAP] = after_end_ns;
}

void breakdown_to_shares(const struct breakdown *breakdown, uint64_t ns[NR_SUMMED_PARTS])
{
#pragma GCC unroll 32
	for (int segment = 0; segment < NR_SEGMENTS; segment++)
		ns[segment_defs[segment].share] += breakdown->ns[segment];
}

void breakdown_to_budget(const struct breakdown *breakdown, uint64_t ns[NR_BUDGET_PARTS])
{
#pragma GCC unroll 32
	for (int segment = 0; segment < NR_SEGMENTS; segment++)
		ns[segment_defs[segment].budget] += breakdown->ns[segment];
}

void breakdown_to_waterfall(const struct breakdown *breakdown, uint64_t ns[NR_BARS])
{
#pragma GCC unroll 32
	for (int segment = 0; segment < NR_SEGMENTS; segment++)
		ns[segment_defs[segment].bar] += breakdown->ns[segment];
}

void breakdown_hist_free(struct breakdown_hist *hist)
{
	for (size_t row = 0; row < HIST_ROWS; row++) {
		for (size_t column = 0; hist->rows[row] && column < HIST_ROW_BUCKETS; column++)
			free(hist->rows[row][column]);
		free(hist->rows[row]);
	}
}

struct breakdown_bucket *breakdown_hist_use(struct breakdown_hist *hist, struct hist_place place)
{
	if (!hist->rows[place.row])
		hist->rows[place.row] =
			xcalloc(HIST_ROW_BUCKETS, sizeof(struct breakdown_bucket *));

	struct breakdown_bucket **bucket = &hist->rows[place.row][place.column];

	if (!*bucket)
		*bucket = xcalloc(1, sizeof(**bucket));
	return *bucket;
}

/* Averages the `limit` slowest. The bucket in which the boundary falls counts in proportion. */
static struct breakdown_means slowest(const struct breakdown_hist *hist, uint64_t limit)
{
	struct breakdown_means means = { 0 };

	for (size_t row = HIST_ROWS; row-- > 0;) {
		for (size_t column = HIST_ROW_BUCKETS; hist->rows[row] && column-- > 0;) {
			const struct breakdown_bucket *bucket = hist->rows[row][column];
			uint64_t taken = bucket ? MIN(limit - means.count, bucket->count) : 0;

			for (int part = 0; taken && part < NR_SUMMED_PARTS; part++)
				means.part_ns[part] +=
					(double)bucket->part_ns[part] * taken / bucket->count;
			means.count += taken;
		}
	}
	for (int part = 0; means.count && part < NR_SUMMED_PARTS; part++)
		means.part_ns[part] /= means.count;
	return means;
}

struct breakdown_means slowest_percent_means(const struct breakdown_hist *hist)
{
	return slowest(hist, (slowest(hist, UINT64_MAX).count + 99) / 100);
}

static struct share_means divide(const struct breakdown_means *parts,
				 const struct share_means *below)
{
	struct share_means means = { .count = parts->count };
	double below_ns = parts->part_ns[SHARE_BELOW];

	for (int share = 0; share < NR_SHARES; share++) {
		double fraction = below->total_ns > 0 ? share_fraction(below, share) :
							share == SHARE_UNEXPLAINED;

		means.ns[share] = parts->part_ns[share] + below_ns * fraction;
		means.total_ns += means.ns[share];
	}
	return means;
}

struct shares shares_of(const struct breakdown_hist *hist, const struct shares *below)
{
	struct breakdown_means all = slowest(hist, UINT64_MAX), tail = slowest_percent_means(hist);

	return (struct shares){ divide(&all, &below->all), divide(&tail, &below->tail) };
}

static void merge_means(struct share_means *into, const struct share_means *from)
{
	if (!from->count)
		return;

	double weight = (double)from->count / (into->count += from->count);

	for (int share = 0; share < NR_SHARES; share++)
		into->ns[share] += (from->ns[share] - into->ns[share]) * weight;
	into->total_ns += (from->total_ns - into->total_ns) * weight;
}

void shares_merge(struct shares *into, const struct shares *from)
{
	merge_means(&into->all, &from->all);
	merge_means(&into->tail, &from->tail);
}

enum share share_largest(const struct share_means *means)
{
	enum share largest = SHARE_UNEXPLAINED;

	for (int share = 0; share < NR_SHARES; share++)
		if (means->ns[share] > means->ns[largest])
			largest = share;
	return largest;
}

void share_thousandths(const struct share_means *means, unsigned int thousandths[NR_SHARES])
{
	double rest[NR_SHARES];
	int left = means->total_ns > 0 ? 1000 : 0;

	for (int share = 0; share < NR_SHARES; share++) {
		rest[share] = share_fraction(means, share) * 1000;
		thousandths[share] = rest[share];
		rest[share] -= thousandths[share];
		left -= (int)thousandths[share];
	}
	/* Give the remaining thousandths to the shares that lost most by rounding down. */
	for (; left > 0; left--) {
		int most = 0;

		for (int share = 1; share < NR_SHARES; share++)
			most = rest[share] > rest[most] ? share : most;
		thousandths[most]++;
		rest[most]--;
	}
}
