/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "model/breakdown.h"

const struct share_def share_defs[NR_SHARES] = {
	[SHARE_THROTTLED] = { "throttled", "throttling", "to cgroup throttling" },
	[SHARE_GET_REQUEST] = { "get_request", "getting a request", "to getting a request" },
	[SHARE_QUEUED] = { "queued", "queued", "to waiting for dispatch" },
	[SHARE_REQUEUED] = { "requeued", "requeued", "to retries" },
	[SHARE_FLUSH] = { "flush", "flush", "to cache flushes" },
	[SHARE_DEVICE] = { "device", "device", "to the device" },
	[SHARE_STACKED] = { "stacked", "stacked layers", "to stacked layers" },
	[SHARE_REAP] = { "reap", "reap", "to waiting to be reaped" },
	[SHARE_UNEXPLAINED] = { "unexplained", "unexplained", "outside the traced stages" },
};

static void cut_without_request(const struct io_bio *bio, const struct device_info *device,
				uint64_t *ns)
{
	uint64_t q2c_ns = bio->end_ns - bio->queue_ns;

	if (bio->link) {
		ns[SHARE_STACKED] += q2c_ns - bio->lower_ns;
		ns[SHARE_BELOW] += bio->lower_ns;
	} else if (op_is_empty_flush(bio->op, bio->flags, bio->bytes)) {
		ns[SHARE_FLUSH] += q2c_ns;
	} else {
		ns[device->bio_based && !device->nr_lower ? SHARE_DEVICE : SHARE_UNEXPLAINED] +=
			q2c_ns;
	}
}

/* Gives a share the time from *at until a stage, if that happened, and moves *at on. */
static inline void advance(uint64_t *at, uint64_t stage_ns, uint64_t end_ns, uint64_t *share_ns)
{
	uint64_t until = MIN(MAX(stage_ns, *at), end_ns);

	*share_ns += until - *at;
	*at = until;
}

HOT void shares_cut(const struct io_bio *bio, const struct io_request *last,
		    const struct device_info *device, uint64_t ns[NR_CUTS])
{
	ns[SHARE_THROTTLED] += bio->held_ns;
	if (unlikely(!last)) {
		cut_without_request(bio, device, ns);
		return;
	}

	const uint64_t *stage = last->at;
	uint64_t at = bio->queue_ns, end = bio->end_ns;
	uint64_t placed = MAX(stage[STAGE_GETRQ], bio->merge_ns);
	bool preflush = last->flags & IO_PREFLUSH;
	enum share waiting = preflush ? SHARE_FLUSH : SHARE_QUEUED;

	/* A capture may lack G, and then only an I shows where the wait for dispatch began. */
	advance(&at, placed, end, &ns[SHARE_GET_REQUEST]);
	if (unlikely(!placed && !preflush))
		advance(&at, stage[STAGE_INSERT] ?: stage[STAGE_ISSUE], end,
			&ns[SHARE_UNEXPLAINED]);
	if (unlikely(!stage[STAGE_ISSUE])) {
		advance(&at, end, end, &ns[preflush && !bio->bytes ? waiting : SHARE_UNEXPLAINED]);
		return;
	}
	advance(&at, stage[STAGE_FIRST_TRY] ?: stage[STAGE_ISSUE], end, &ns[waiting]);
	advance(&at, stage[STAGE_ISSUE], end, &ns[SHARE_REQUEUED]);
	advance(&at, stage[STAGE_ANSWER] ?: end, end, &ns[SHARE_DEVICE]);
	ns[SHARE_FLUSH] += end - at;
}

static struct share_means divide(const struct band_means *cuts, const struct share_means *below)
{
	struct share_means means = { .count = cuts->count };
	double below_ns = cuts->part_ns[SHARE_BELOW];

	for (int share = 0; share < NR_SHARES; share++) {
		double fraction = below->total_ns > 0 ? share_fraction(below, share) :
							share == SHARE_UNEXPLAINED;

		means.ns[share] = cuts->part_ns[share] + below_ns * fraction;
		means.total_ns += means.ns[share];
	}
	return means;
}

struct shares shares_of(const struct bands *bands, const struct shares *below)
{
	struct band_means all = bands_all(bands), tail = bands_slowest_percent(bands);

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
	/* What rounding down has left over goes to those that lost most by it. */
	for (; left > 0; left--) {
		int most = 0;

		for (int share = 1; share < NR_SHARES; share++)
			most = rest[share] > rest[most] ? share : most;
		thousandths[most]++;
		rest[most]--;
	}
}
