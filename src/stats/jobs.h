/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The generator's own figures, from its events. docs/generator.md defines them. */
#pragma once

#include "model/counts.h"
#include "stats/replay.h"

/* The sums of the periods. It starts zeroed. */
struct competition_stats {
	struct job_period all;
	struct job_period saturated; /* those in which the CPUs were hardly idle */
};

struct rate_samples {
	uint64_t pending; /* in the window that is open */
	double min, max, sum, sum_of_squares;
	double busy_min; /* of the windows that had I/O */
	uint64_t nr_busy;
};

/* A clone's events come in the order of their times; those of different clones need not. */
struct rate_sampler {
	uint64_t window_end_ns, nr_windows;
	struct rate_samples ios[NR_JOB_DIRECTIONS], bytes[NR_JOB_DIRECTIONS];
};

struct direction_stats {
	uint64_t bytes, short_ios;
	uint64_t own_ns; /* under verify, the longest time that a clone spent on this direction */
	struct hist times[NR_JOB_TIMES];
	struct hist blocking; /* calls that wait for their I/O: clat and lat at once */

	/* budget.c counts these, if the jobs are traced. */
	struct budget sums; /* the counts, and in_slat_ns as a sum */
	struct hist parts[NR_BUDGET_PARTS];
	struct breakdown_hist by_latency;
};

struct job_totals {
	struct job_info info;
	uint64_t first_ns, last_ns;
	uint64_t errors;
	int error;
	struct direction_stats directions[NR_JOB_DIRECTIONS];
	uint64_t depths[NR_JOB_DEPTHS];
	uint64_t submits[NR_BATCH_LEVELS], reaps[NR_BATCH_LEVELS];
	struct job_steady *steady; /* or NULL */
	struct job_cpu cpu;
	struct job_pauses pauses;
	struct replay_stats *replay; /* NULL unless the job is a replay */
	struct rate_sampler *samplers;
	size_t nr_samplers;
};

struct job_stats {
	struct job_totals *jobs[MAX_JOBS];
	size_t count, nr_samplers;
	struct competition_stats competition;
	uint64_t ios;
	struct cpu_idle *idle_cpus;
	size_t nr_idle_cpus;
};

struct job_stats *job_stats_new(void);
void job_stats_free(struct job_stats *stats);
void job_stats_feed(struct job_stats *stats, const struct event *ev);

void job_cpu_add(struct job_cpu *sum, const struct job_cpu *cpu);
void job_pauses_add(struct job_pauses *sum, const struct job_pauses *pauses);
void competition_add(struct competition_stats *stats, const struct job_period *period);
