/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Where an I/O's time went. The time is cut once, into consecutive segments. Each of the three
 * published views groups those segments in its own way, by a column of segment_defs.
 */
#pragma once

#include "model/io.h"
#include "util/hist.h"

/* In the order in which they happen. Most I/Os have only a few; the others have no length. */
enum segment {
	/* From the start of an application's operation until its bio reaches the block layer. */
	SEGMENT_SUBMIT,
	/* A cgroup's limit holds the bio back, before its Q. */
	SEGMENT_THROTTLED,
	/* From Q until G, or until the bio merges into a request. */
	SEGMENT_GET_REQUEST,
	/* From Q until I or D, in a capture that shows neither a G nor a merge. */
	SEGMENT_WITHOUT_GETRQ,
	/* Until the first D, for a request that must wait for a cache flush. */
	SEGMENT_PREFLUSH,
	/* Until the first D, for any other request. */
	SEGMENT_QUEUED,
	/* From the first attempt until the last D. */
	SEGMENT_REQUEUED,
	/* From the last D until its C. On a bio-based device such as zram, all of Q2C. */
	SEGMENT_DEVICE,
	/* Until the end of a request with no D: it failed early, or D was not captured. */
	SEGMENT_NOT_ISSUED,
	/* The same, for a request with data that asked for a cache flush first. */
	SEGMENT_PREFLUSH_NOT_ISSUED,
	/* All of Q2C, for a bio whose request was not seen. */
	SEGMENT_NO_REQUEST,
	/* All of Q2C on a dm or md device, if no bio on a lower device could be linked to it. */
	SEGMENT_UNLINKED,
	/* For a linked bio, the time in dm or md and that on lower devices, which interleave. */
	SEGMENT_STACKED,
	SEGMENT_BELOW,
	/* The cache flush that follows a write with FUA, or that an empty flush asks for. */
	SEGMENT_FLUSH,
	/* The part of SEGMENT_GET_REQUEST in which wbt, io.cost or io.latency held the thread. */
	SEGMENT_CONTROLLER,
	/* A blocking operation's sleeps in the file system, before its last bio or after it. */
	SEGMENT_JOURNAL,
	SEGMENT_WRITEBACK,
	SEGMENT_DIRTY_THROTTLE,
	SEGMENT_FROZEN,
	SEGMENT_LOCK,
	/* From the bio's end until the application collects the result. */
	SEGMENT_REAP,
	NR_SEGMENTS
};

struct breakdown {
	uint64_t ns[NR_SEGMENTS];
};

/*
 * Cuts the held_ns and Q2C of a bio that is whole and has ended. `last` is the request that ended
 * it, or NULL.
 */
void breakdown_of_bio(struct breakdown *out, const struct io_bio *bio,
		      const struct io_request *last, const struct device_info *device);

/*
 * Extends a bio's breakdown to an operation that began before its Q and was reaped after its end.
 */
void breakdown_add_operation(struct breakdown *breakdown, uint64_t before_queue_ns,
			     uint64_t after_end_ns);

/* The jobs' budget: consecutive parts of an operation's lat, along the bio that ended last. */
enum budget_part {
	BUDGET_BEFORE_Q,
	BUDGET_GET_REQUEST,
	BUDGET_QUEUED,
	BUDGET_DEVICE,
	BUDGET_FILE_SYSTEM, /* asleep there, before that bio or after it */
	BUDGET_REAP,
	NR_BUDGET_PARTS
};

extern const struct part_def {
	const char *name, *phrase;
} budget_defs[NR_BUDGET_PARTS];

/* The HTML report's waterfall: the bars of one I/O, from left to right. */
enum waterfall_bar {
	BAR_SUBMIT,
	BAR_THROTTLED,
	BAR_GET_REQUEST,
	BAR_PREFLUSH,
	BAR_QUEUED,
	BAR_REQUEUED,
	BAR_DEVICE,
	BAR_STACKED, /* all the time in a dm or md device and below it */
	BAR_FLUSH,
	BAR_FILE_SYSTEM, /* the rest of an fsync, after its last bio */
	BAR_REAP,
	NR_BARS
};

extern const char *const bar_names[NR_BARS];

/* The verdict's budget: what the I/O waited for. docs/findings.md describes each share. */
enum share {
	SHARE_THROTTLED,
	SHARE_GET_REQUEST,
	SHARE_QUEUED,
	SHARE_REQUEUED,
	SHARE_FLUSH,
	SHARE_DEVICE,
	SHARE_STACKED,
	SHARE_JOURNAL,
	SHARE_WRITEBACK,
	SHARE_DIRTY_THROTTLE,
	SHARE_FROZEN,
	SHARE_LOCK,
	SHARE_REAP,
	SHARE_UNEXPLAINED,
	NR_SHARES,
	SHARE_BELOW = NR_SHARES, /* on lower devices: shares_of() divides it among the others */
	NR_SUMMED_PARTS		 /* the shares, and SHARE_BELOW */
};

extern const struct share_def {
	const char *name;   /* in JSON */
	const char *label;  /* in a table */
	const char *phrase; /* after "the time goes" */
} share_defs[NR_SHARES];

/* Only the generator's operations can have these. */
static inline bool share_is_from_sleeps(enum share share)
{
	return share >= SHARE_JOURNAL && share <= SHARE_LOCK;
}

/* Each adds the segments to the parts of one view. */
void breakdown_to_shares(const struct breakdown *breakdown, uint64_t ns[NR_SUMMED_PARTS]);
void breakdown_to_budget(const struct breakdown *breakdown, uint64_t ns[NR_BUDGET_PARTS]);
void breakdown_to_waterfall(const struct breakdown *breakdown, uint64_t ns[NR_BARS]);

/* Does breakdown_of_bio() and breakdown_to_shares() in one pass, since it runs for every bio. */
void shares_add_bio(const struct io_bio *bio, const struct io_request *last,
		    const struct device_info *device, uint64_t ns[NR_SUMMED_PARTS]);

/* The same for the request of a plain I/O, which has only three segments. */
static inline void shares_add_plain(const struct io_request *rq, uint64_t ns[NR_SUMMED_PARTS])
{
	ns[SHARE_GET_REQUEST] += rq->at[STAGE_GETRQ] - rq->at[STAGE_QUEUE];
	ns[SHARE_QUEUED] += rq->at[STAGE_ISSUE] - rq->at[STAGE_GETRQ];
	ns[SHARE_DEVICE] += rq->at[STAGE_COMPLETE] - rq->at[STAGE_ISSUE];
}

/* The sums of the parts of all latencies that fall in one bucket of a histogram. */
struct breakdown_bucket {
	uint64_t count;
	uint64_t part_ns[NR_SUMMED_PARTS];
};

/*
 * A histogram of latencies that also sums their parts, by share or by budget part. Zeroed is empty.
 */
struct breakdown_hist {
	struct breakdown_bucket **rows[HIST_ROWS]; /* rows and buckets are allocated on first use */
};

void breakdown_hist_free(struct breakdown_hist *hist);

/* Finds a bucket, and allocates it if it is not in use. */
struct breakdown_bucket *breakdown_hist_use(struct breakdown_hist *hist, struct hist_place place);

/* Counts one latency. The caller adds its parts to the bucket. */
static inline struct breakdown_bucket *breakdown_hist_add(struct breakdown_hist *hist,
							  uint64_t total_ns)
{
	struct hist_place place = hist_place(total_ns);
	struct breakdown_bucket **row = hist->rows[place.row];
	struct breakdown_bucket *bucket = likely(row) ? row[place.column] : NULL;

	if (unlikely(!bucket))
		bucket = breakdown_hist_use(hist, place);
	bucket->count++;
	return bucket;
}

struct breakdown_means {
	uint64_t count;
	double part_ns[NR_SUMMED_PARTS];
};

struct breakdown_means slowest_percent_means(const struct breakdown_hist *hist); /* rounded up */

/* Means over some I/Os. The parts add up to total_ns. */
struct share_means {
	uint64_t count;
	double total_ns;
	double ns[NR_SHARES];
};

struct shares {
	struct share_means all, tail; /* the slowest 1% */
};

/* Time on lower devices is divided as it is in `below`, which may be empty. */
struct shares shares_of(const struct breakdown_hist *hist, const struct shares *below);

/* Adds more I/Os. The resulting tail is the weighted mean of the two tails. */
void shares_merge(struct shares *into, const struct shares *from);

/* From 0 to 1. */
static inline double share_fraction(const struct share_means *means, enum share share)
{
	return means->total_ns > 0 ? means->ns[share] / means->total_ns : 0;
}

enum share share_largest(const struct share_means *means);

/* Rounded so that they add up to 1000. */
void share_thousandths(const struct share_means *means, unsigned int thousandths[NR_SHARES]);
