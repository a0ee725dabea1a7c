/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Everything that is counted for one device. docs/metrics.md defines each figure. */
#pragma once

#include "model/breakdown.h"
#include "model/io.h"
#include "stats/detectors.h"
#include "stats/diskstats.h"
#include "stats/owners.h"
#include "stats/series.h"
#include "util/depth_hist.h"
#include "util/hist.h"
#include "util/log2_hist.h"

#define NR_SLOWEST 10
#define NR_OLDEST 32
#define NR_REGIONS 64

/* One operation with one set of flags. The report's rows are sums of these. */
struct kind_stats {
	uint64_t requests, bytes;
	struct hist phases[NR_PHASES];
};

/* An empty flush has a slot of its own, apart from writes with a preflush. */
#define KIND_EMPTY_FLUSH NR_OPS
#define NR_KIND_OPS (NR_OPS + 1)

static inline enum op_class kind_class(size_t slot)
{
	return slot == KIND_EMPTY_FLUSH ? CLASS_FLUSH : op_defs[slot].op_class;
}

struct slow_io {
	struct io_bio bio;
	struct io_request last; /* zeroed if it had no request */
	char cgroup[256];
};

struct open_io {
	struct io_open io;
	char cgroup[256];
};

struct device_stats {
	struct device_info info;
	uint64_t removed_ns;
	struct kind_stats *kinds[NR_KIND_OPS][NAMED_FLAGS + 1];
	struct diskstats diskstats;
	struct depth_hist queued, in_flight;
	uint64_t counters[NR_COUNTERS];

	uint64_t bios, early_bios, incomplete_bios, unmeasured_bios, failed_early;
	uint64_t split_bios, late_pieces, links[LINK_INFERRED + 1];
	uint64_t inserted, requeued;
	uint64_t errors[NR_ERRNOS];
	struct log2_hist bio_sizes, request_sizes;

	struct bands shares; /* by enum share */
	struct series series;
	struct detectors detectors;
	struct owners owners;
	struct io_limit *limits; /* the first MAX_LIMITS */
	size_t nr_limits;
	bool limits_left_out;

	uint64_t next_sector; /* where the last read or write ended, plus 1; 0 before the first */
	uint64_t sequential;
	struct log2_hist seeks; /* in bytes, without the sequential */
	uint64_t region_sectors;
	uint64_t regions[CLASS_WRITE + 1][NR_REGIONS];

	struct slow_io slowest[NR_SLOWEST]; /* slowest first */
	size_t nr_slowest;
	struct open_io oldest[NR_OLDEST]; /* oldest first */
	size_t nr_oldest;
	uint64_t unfinished, uncertain;
};

struct device_stats *device_stats_new(const struct device_info *info);
void device_stats_free(struct device_stats *dev);

/* Makes it if it is new. */
struct kind_stats *device_kind(struct device_stats *dev, enum io_op op, unsigned int flags,
			       uint32_t bytes);

void device_add_issue(struct device_stats *dev, const struct io_request *rq);
void device_add_request(struct device_stats *dev, const struct io_request *rq);
void device_add_bio(struct device_stats *dev, const struct io_bio *bio,
		    const struct io_request *last, const struct cgroup_names *cgroups);
void device_add_limit(struct device_stats *dev, const struct io_limit *limit);
void device_add_counter(struct device_stats *dev, enum counter what, enum io_op op,
			unsigned int flags);
void device_add_unfinished(struct device_stats *dev, const struct io_open *io,
			   const struct cgroup_names *cgroups);
