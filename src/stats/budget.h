/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where the latency of each job's operations went, by the join. */
#pragma once

#include "correlate/join.h"
#include "stats/jobs.h"

/* Of one direction of one job. */
struct budget {
	uint64_t outcomes[NR_JOIN_OUTCOMES];
	struct claimed claimed;
	struct dist parts[NR_BUDGET_PARTS];
	double lat_ns;			    /* the mean over the joined operations */
	double in_slat_ns[NR_BUDGET_PARTS]; /* the mean of each part's overlap with slat */
	double slat_ns;
	uint64_t slat_ends_in[NR_BUDGET_PARTS]; /* operations, by the part in which slat ended */
	uint64_t tail_count;			/* the slowest 1%, rounded up */
	double tail_ns[NR_BUDGET_PARTS], tail_lat_ns;
};

struct budget_summary {
	struct budget (*jobs)[NR_JOB_DIRECTIONS]; /* by job id */
	size_t count;				  /* 0 if nothing was traced */
	uint64_t cached;			  /* reads and writes that waited for no bio */
	uint64_t other_bios, other_bytes;	  /* on the targets, and not claimed by any job */
};

struct budget_stats;

struct budget_stats *budget_stats_new(void);
void budget_stats_free(struct budget_stats *stats);

/* Takes the generator's events and EV_END, and the bios of every target. */
void budget_stats_feed(struct budget_stats *stats, const struct event *ev);
void budget_stats_add_bio(struct budget_stats *stats, const struct io_bio *bio,
			  const struct io_request *last, const struct device_info *device);

/* Of the joined operations of all jobs, by enum share. */
const struct bands *budget_stats_shares(const struct budget_stats *stats);

struct budget_summary budget_stats_summarize(const struct budget_stats *stats);
void budget_summary_free(struct budget_summary *summary);
