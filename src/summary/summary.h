/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A snapshot of everything that was counted, with the figures derived from it. It is the only thing
 * that renderers, rules and comparisons read. It shares no memory with the stream, so another
 * thread may use it while the stream goes on. docs/metrics.md defines the figures.
 */
#pragma once

#include "model/breakdown.h"
#include "model/btt.h"
#include "model/calls.h"
#include "model/detectors.h"
#include "model/files.h"
#include "model/sample.h"
#include "model/spans.h"
#include "model/titles.h"
#include "summary/chart.h"
#include "summary/iostat.h"
#include "summary/jobs.h"
#include "util/log2_hist.h"

struct stats;

struct op_summary {
	uint64_t requests, bytes;
	uint64_t ios; /* the requests, or the bios if there are none */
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

extern const struct layer_def {
	const char *name, *phrase;
} layer_defs[NR_LAYER_METHODS];

struct device_summary {
	struct device_info info;
	uint16_t index; /* in the stream */
	bool idle;	/* nothing at all was seen, or is known to be stuck */
	bool loaded;	/* some I/O finished, or spent time queued or in flight */
	const struct device_summary *disk; /* that of a partition; otherwise the device itself */
	uint64_t removed_ns;		   /* 0 while it exists */
	const struct noted_change *changes;
	size_t nr_changes, nr_changes_left_out;

	/* As they were counted. The pointers lead into memory that the summary owns. */
	const uint64_t *counters; /* by enum counter */
	const uint64_t *errors;	  /* by errno */
	const struct device_counters *raw;
	struct diskstats diskstats;
	struct depth_hist queued, in_flight;
	struct log2_hist bio_sizes, request_sizes, seeks;
	uint64_t next_sector, region_sectors;
	struct detectors detectors;
	struct rewrites rewrites;
	struct series series;
	const struct positions *positions; /* NULL unless spans were kept for the device */
	const struct io_limit *limits;
	size_t nr_limits;
	bool limits_left_out;
	const struct slow_io *slowest; /* slowest first */
	size_t nr_slowest;

	struct {
		uint64_t bios, requests, merges, splits, requeues, flushes, errors, unfinished;
	} counts;
	uint64_t passthrough, zeroed_bytes;
	const struct command_sender *senders; /* NR_COMMAND_SENDERS, some with a count of 0 */
	struct dist phases[NR_PHASES];
	struct op_summary ops[NR_CLASSES];
	struct kind_summary *kinds; /* most requests first */
	size_t nr_kinds;

	struct shares shares, synchronous_shares;
	const struct sample *samples; /* in the order of completion */
	size_t nr_samples;
	struct owners_rows owners[NR_OWNERS_VIEWS];
	double in_flight_ns, queued_ns; /* depth times time */
	double mean_in_flight, mean_queued;
	struct chart latencies; /* D2C, and I2C or else Q2C */
	enum phase second_latency;
	enum layer_method layer_method; /* how layer_ns is known */
	struct chart depths;		/* in flight, and queued */

	double total_ns; /* the mean from arrival to completion; 0 with no I/O */
	double layer_ns;
	struct iostat iostat;
	const struct open_io *listed[NR_OLDEST]; /* the unfinished I/Os to show */
	size_t nr_listed;
	const struct open_io *oldest_open; /* that cannot be the leftover of a loss; or NULL */
	uint64_t ended_unseen; /* open in the trace, but finished by the kernel's counts */

	const struct device_stats *stats; /* private: the copy of the accumulators */
};

struct loss_summary {
	struct loss_stats by_cause;
	uint64_t dropped_events, missed_programs, incomplete_ios;
	uint64_t contradictions, truncated, evictions;
	bool serious; /* more than 0.1% of the I/Os */
};

struct summary {
	struct trace_info trace;
	struct input_info input; /* zeroed for a live trace or a whole recording */
	char *selection;	 /* the options that chose the I/O, or NULL for all of it */
	bool only_slow; /* --slower-than is among them, so the I/O is not typical of the device */
	uint64_t unnamed_bios; /* that --cgroup left out because their cgroup had no path */
	uint64_t start_ns, end_ns, duration_ns; /* the time that this summary covers */
	uint64_t trace_start_ns;		/* earlier than start_ns in an interval */
	bool exact;
	struct loss_summary loss;
	struct device_summary *devices; /* targets first, then those below */
	size_t nr_devices;
	/* By the index in the stream. It includes the unreported disks of ROLE_CARRIER. */
	struct device_summary **by_index;
	size_t nr_indexes;
	struct titles titles;		     /* among SUMMARY_DETAILS */
	struct file_names files, slow_files; /* likewise; see summary_file() */
	struct waits waits;		     /* likewise */
	struct flight_cause trigger;
	struct jobs_summary jobs;
	struct budget_summary budgets;
	struct slow_spans *slow_spans; /* NULL unless spans were kept */
	struct btt_tables *btt;	       /* NULL unless they were counted */

	/* The run's budget: that of the generator's joined I/O, or else of the busiest target. */
	struct shares shares;
	struct shares synchronous_shares; /* of the busiest target; empty with the generator's */
	bool shares_of_jobs;
	const struct device_summary *busiest; /* by time waited; NULL if all are idle */

	struct summary_state *state; /* private */
};

/* What summary_take() copies, besides the counters and latencies that -i and --prom need. */
enum summary_part {
	SUMMARY_DETAILS = BIT(0), /* owners, limits, breakdowns, the slowest and the oldest I/Os */
	SUMMARY_JOBS = BIT(1),	  /* the generator's figures and budgets */
	SUMMARY_HISTORY = BIT(2), /* the series, the spans and btt's tables */
	SUMMARY_DIAGNOSIS = SUMMARY_DETAILS | SUMMARY_JOBS, /* what diagnose() reads */
	SUMMARY_ALL = SUMMARY_DIAGNOSIS | SUMMARY_HISTORY,
};

/*
 * Copies the statistics as they are at now_ns, which is no earlier than the last event. Call it on
 * the thread that feeds them. The result cannot be read until summary_finish().
 */
struct summary *summary_take(const struct stats *stats, uint64_t now_ns, unsigned int parts);

/* Derives the figures, on any one thread. Nothing changes afterwards, even if called again. */
void summary_finish(struct summary *summary);

/* Takes and finishes all parts, once the stream has ended. */
struct summary *summary_new(const struct stats *stats);

/* The same in half the memory, because it takes the devices away from the statistics. */
struct summary *summary_take_over(struct stats *stats);

/*
 * The finished summary of the interval between two that were taken from one stream with the same
 * parts. Neither needs to be finished, and `before` is NULL for the start of the trace. The least
 * and greatest values are only as precise as the histograms' buckets. The jobs and their budgets
 * cover the whole run, the unfinished I/Os are those of `after`, and SUMMARY_HISTORY is left out.
 */
struct summary *summary_between(const struct summary *before, const struct summary *after);

/* Adds an owner, who must call summary_free() too. Both are safe on any thread. */
struct summary *summary_ref(const struct summary *summary);
void summary_free(struct summary *summary); /* accepts NULL */

/* The file with this id, or NULL if it has no inode or its name is no longer known. */
const struct file *summary_file(const struct summary *summary, uint64_t id);

static inline void summary_cleanup(struct summary **summary)
{
	summary_free(*summary);
}

/* The device with this index in the stream, or NULL if it is not reported. */
static inline const struct device_summary *summary_device(const struct summary *summary,
							  uint16_t dev)
{
	return dev < summary->nr_indexes && summary->by_index[dev]->info.role != ROLE_CARRIER ?
		       summary->by_index[dev] :
		       NULL;
}

/* Whether the device is reported, and existed during some of the summary's time. */
static inline bool summary_covers(const struct summary *summary, const struct device_summary *dev)
{
	return dev->info.role != ROLE_CARRIER &&
	       (!dev->removed_ns || dev->removed_ns >= summary->start_ns);
}

/* Whether background I/O is so much of the budget that it hides the synchronous I/O's. */
static inline bool summary_is_mixed(const struct summary *summary)
{
	const struct share_means *all = &summary->shares.all;
	const struct share_means *waited = &summary->synchronous_shares.all;

	return waited->count >= 20 &&
	       (waited->count < 0.95 * all->count ||
		waited->count * waited->total_ns < 0.95 * all->count * all->total_ns);
}

static inline bool summary_is_light(const struct summary *summary)
{
	return summary->trace.features & FEATURE_LIGHT;
}

/* A time of the stream, in nanoseconds since 1970; 0 if the input has no wall clock. */
static inline uint64_t summary_unix_ns(const struct summary *summary, uint64_t time_ns)
{
	return summary->trace.unix_offset_ns ? time_ns + summary->trace.unix_offset_ns : 0;
}

/* A time of the stream, in the seconds that `ios` prints and --since takes. */
static inline double summary_trace_s(const struct summary *summary, uint64_t time_ns)
{
	return (double)(int64_t)(time_ns - summary->trace_start_ns + summary->trace.clock_ns) /
	       NS_PER_S;
}

static inline uint64_t summary_lost_events(const struct summary *summary)
{
	return summary->loss.dropped_events + summary->loss.missed_programs;
}

/* `amount` for each second of the summary's time. */
static inline double summary_rate(const struct summary *summary, double amount)
{
	return summary->duration_ns ? amount * NS_PER_S / summary->duration_ns : 0;
}
