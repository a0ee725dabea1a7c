/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Everything that is counted for one device. docs/metrics.md defines each figure. */
#pragma once

#include "model/counts.h"
#include "stats/detectors.h"
#include "stats/owners.h"
#include "stats/sampler.h"
#include "stats/series.h"
#include "util/depth_hist.h"
#include "util/log2_hist.h"

/* One operation with one set of flags. The report's rows are sums of these. */
struct kind_stats {
	uint64_t requests, bytes;
	struct hist phases[NR_PHASES];
};

#define NR_KIND_FLAGS (NAMED_FLAGS + 1)

/* An empty flush has a slot of its own, apart from writes with a preflush. */
#define KIND_EMPTY_FLUSH NR_OPS
#define NR_KIND_OPS (NR_OPS + 1)

static inline enum op_class kind_class(size_t slot)
{
	return slot == KIND_EMPTY_FLUSH ? CLASS_FLUSH : op_defs[slot].op_class;
}

/* The kernel's own flush commands are counted as flushes, not as requests. */
static inline uint64_t kind_requests(const struct kind_stats *kind, size_t slot)
{
	return slot == OP_FLUSH ? 0 : kind->requests;
}

struct device_stats {
	struct log2_hist bio_sizes, request_sizes;
	/* Plain I/Os belong to both of those, and are added to them when a summary is taken. */
	struct log2_hist plain_sizes;
	struct log2_hist seeks; /* in bytes, without sequential I/O */
	struct owners owners;

	struct device_info info;
	uint64_t removed_ns;
	struct noted_change *changes;		/* the first MAX_NOTED_CHANGES */
	size_t nr_changes;			/* all of them */
	struct kind_stats **kinds[NR_KIND_OPS]; /* then by flags; each NULL until it is used */
	struct diskstats diskstats;
	struct depth_hist queued, in_flight;
	uint64_t counters[NR_COUNTERS];
	struct device_counters raw;
	uint64_t *errors; /* by errno; NULL until the first */

	/* Where the time of synchronous bios went, and that of the others, by enum share. */
	struct breakdown_hist synchronous_shares, background_shares;
	struct sampler *sampler; /* NULL in a copy, which has the samples in its place */
	struct sample *samples;
	size_t nr_samples;
	struct series_stats series;
	struct detectors detectors;
	struct command_sender senders[NR_COMMAND_SENDERS];
	struct file_names *slow_files; /* keeps the names of the slowest I/Os' files; may be NULL */
	struct io_limit *limits;       /* the first MAX_LIMITS */
	size_t nr_limits;
	bool limits_left_out;

	uint64_t next_sector; /* where the last read or write ended, plus 1; 0 before the first */
	uint64_t region_sectors;

	struct slow_io *slowest; /* at most NR_SLOWEST, slowest first */
	size_t nr_slowest;
	struct open_io *oldest; /* room for NR_OLDEST, oldest first */
	size_t nr_oldest;
	uint64_t unfinished, uncertain;
};

/* Visits the indexes of each kind that the device has seen. */
#define FOR_EACH_KIND(slot, flags, dev)                                                            \
	for (size_t(slot) = 0; (slot) < NR_KIND_OPS; (slot)++)                                     \
		for (size_t(flags) = 0; (dev)->kinds[slot] && (flags) < NR_KIND_FLAGS; (flags)++)  \
			if ((dev)->kinds[slot][flags])

struct device_stats *device_stats_new(const struct device_info *info);
void device_stats_free(struct device_stats *dev);

/* Finds the kind of an I/O, and allocates it on first use. */
struct kind_stats *device_kind(struct device_stats *dev, enum io_op op, unsigned int flags,
			       uint32_t bytes);

/* The same, by its indexes in `kinds`. */
struct kind_stats *device_kind_at(struct device_stats *dev, size_t slot, unsigned int flags);

/* NULL if the device has seen no such I/O. */
static inline struct kind_stats *device_find_kind(const struct device_stats *dev, size_t slot,
						  unsigned int flags)
{
	return dev->kinds[slot] ? dev->kinds[slot][flags] : NULL;
}

void kind_stats_free(struct kind_stats *kind);

/* The sum of the kinds in one class, or of all for NR_CLASSES. The caller frees it. */
struct kind_stats device_class_totals(const struct device_stats *dev, enum op_class op_class);

void device_add_issue(struct device_stats *dev, const struct io_request *rq);
void device_add_request(struct device_stats *dev, const struct io_request *rq);
void device_add_bio(struct device_stats *dev, const struct io_bio *bio,
		    const struct io_request *last, const struct cgroup_names *cgroups);
/* These two count an I/O of a struct plain_observer, just as the three above would. */
void device_add_plain_issue(struct device_stats *dev, const struct io_request *rq);
void device_add_plain(struct device_stats *dev, const struct io_bio *bio,
		      const struct io_request *rq, const struct cgroup_names *cgroups);
/* A bio that a filter left out because it is someone else's. */
void device_add_neighbour(struct device_stats *dev, const struct io_bio *bio,
			  const struct cgroup_names *cgroups);
void device_add_limit(struct device_stats *dev, const struct io_limit *limit);
void device_add_counter(struct device_stats *dev, enum counter what, enum io_op op,
			unsigned int flags);
void device_add_unfinished(struct device_stats *dev, const struct io_open *io,
			   const struct cgroup_names *cgroups);

/*
 * These add the sums of a light trace. after_loss means that events have been lost, so a request
 * without a D may have lost it, rather than have begun before the trace.
 */
void device_add_totals(struct device_stats *dev, const struct totals *totals, bool after_loss);
void device_add_slow_request(struct device_stats *dev, const struct slow_request *slow,
			     const struct cgroup_names *cgroups);
void device_add_levels(struct device_stats *dev, const struct levels *levels, uint64_t time_ns);

/* Marks the end of a window: the next reading of the kernel's counters belongs to that moment. */
void diskstats_close(struct diskstats *diskstats);

/* Returns whether the reading is at an edge of the window: the first, or the next after a close. */
bool diskstats_add_reading(struct diskstats *diskstats, const struct diskstat *stat);

/* What a copy of a device holds, besides its counters and latencies. */
struct device_copy_parts {
	bool details; /* the limits, the breakdowns, the samples, and the slowest and oldest I/Os */
	bool series;
	const struct cgroup_names *cgroups; /* for the owners' paths; NULL leaves the owners out */
};

/* copy.c: a copy that shares nothing, with its depths brought up to now_ns. It is for reading. */
struct device_stats *device_stats_copy(const struct device_stats *dev, uint64_t now_ns,
				       struct device_copy_parts parts);

/* After the end of the stream: makes the device itself into what a copy of all its parts would be.
 */
void device_stats_finish(struct device_stats *dev, const struct cgroup_names *cgroups);

/* Leaves in a copy what was counted after `before`, a copy from since_ns. Skips the owners. */
void device_stats_subtract(struct device_stats *dev, const struct device_stats *before,
			   uint64_t since_ns);

struct breakdown_hist breakdown_hist_copy(const struct breakdown_hist *hist);
void breakdown_hist_merge(struct breakdown_hist *into, const struct breakdown_hist *from);
void breakdown_hist_subtract(struct breakdown_hist *hist, const struct breakdown_hist *before);
