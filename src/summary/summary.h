/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The finished figures of a run: all that a renderer needs. docs/metrics.md defines them. */
#pragma once

#include "stats/stats.h"
#include "summary/chart.h"

struct op_summary {
	uint64_t requests, bytes;
	double iops, bytes_per_s;
	double mean_in_flight; /* of those that finished */
	struct dist phases[NR_PHASES];
};

struct kind_summary {
	const char *name;
	struct op_label label;
	uint8_t flags;
	uint64_t requests, bytes;
	struct dist d2c, q2c;
};

/* How the time in a layer itself is known. */
enum layer_method {
	LAYER_UNKNOWN,
	LAYER_BOTTOM, /* nothing lies below */
	LAYER_EXACT,
	LAYER_INFERRED,
	LAYER_MEANS, /* no I/O could be linked: its mean less the mean below */
	NR_LAYER_METHODS
};

struct device_summary {
	const struct device_stats *stats; /* for what is reported as it was counted */
	bool idle;			  /* nothing at all was seen, or is known to be stuck */
	struct {
		uint64_t bios, requests, merges, splits, requeues, flushes, errors, unfinished;
	} counts;
	uint64_t passthrough, zeroed_bytes;
	struct dist phases[NR_PHASES];
	struct op_summary ops[NR_CLASSES];
	struct kind_summary *kinds; /* most requests first */
	size_t nr_kinds;

	struct shares shares;
	struct owners_rows owners[NR_OWNERS_VIEWS];
	double mean_in_flight, mean_queued;
	struct chart latencies; /* D2C, and I2C or else Q2C */
	enum phase second_latency;
	struct chart depths; /* in flight, and queued */

	double total_ns; /* the mean from arrival to completion; 0 with no I/O */
	double layer_ns;
	enum layer_method layer_method;
	struct iostat iostat;
	const struct open_io *listed[NR_OLDEST]; /* the unfinished I/Os to show */
	size_t nr_listed;
	const struct open_io *oldest_open; /* that cannot be the leftover of a loss; or NULL */
	uint64_t ended_unseen; /* open in the trace, but finished by the kernel's counts */
};

struct loss_summary {
	uint64_t dropped_events, missed_programs, incomplete_ios;
	uint64_t contradictions, truncated, evictions;
	bool serious; /* more than 0.1% of the I/Os */
};

struct summary {
	const struct stats *stats;
	uint64_t duration_ns;
	bool exact;
	struct loss_summary loss;
	struct device_summary *devices; /* targets first, then those below */
	size_t nr_devices;
	struct jobs_summary jobs;
	struct budget_summary budgets;

	/* The run's budget: that of the generator's joined I/O, or else of the busiest target. */
	struct shares shares;
	bool shares_of_jobs;
	const struct device_summary *busiest; /* by time waited; NULL if all are idle */
};

/* The stream must have ended, or see summary/snapshot.h. stats must outlive the summary. */
struct summary *summary_new(const struct stats *stats);
void summary_free(struct summary *summary); /* accepts NULL */

/* The summary of the device with this index in the stream, or NULL if it is not reported. */
const struct device_summary *summary_device(const struct summary *summary, uint16_t dev);
