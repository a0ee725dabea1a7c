/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The generator's own figures, from its events. docs/generator.md defines them. */
#pragma once

#include "model/event.h"
#include "stats/competition.h"
#include "util/hist.h"

enum job_time {
	JOB_SLAT,
	JOB_CLAT,
	JOB_LAT,
	NR_JOB_TIMES
};

#define NR_JOB_DIRECTIONS (CLASS_FLUSH + 1) /* reads, writes, trims and syncs */
#define NR_JOB_DEPTHS 7			    /* 1, 2-3, 4-7, ..., 64 and more */

/* A rate, sampled twice a second in each clone; the clones' figures are added up, as in fio. */
struct job_rate {
	double min, mean, max, stddev;
	uint64_t samples;
};

struct job_direction {
	uint64_t ios, bytes, short_ios;
	uint64_t runtime_ns; /* that the rates are over: the job's, or under verify a part of it */
	double iops, bytes_per_s;
	struct job_rate sampled_iops, sampled_bytes_per_s;
	struct dist times[NR_JOB_TIMES];
	uint64_t percentiles_ns[MAX_JOB_PERCENTILES]; /* of clat, at info.percentiles */
};

struct job_cpu {
	uint64_t thread_ns; /* the run times of the clones, added up */
	uint64_t user_ns, system_ns;
	uint64_t wait_ns;		     /* for a CPU */
	double user_percent, system_percent; /* of thread_ns */
	uint64_t context_switches, major_faults, minor_faults;
};

/* The times that a clone submitted nothing because iolat had fallen behind. */
struct job_pauses {
	uint64_t count, longest_ns;
	uint64_t total_ns; /* added up over the clones */
	double share;	   /* of the clones' run times */
};

/* Of one job, or of a group, whose info is that of its first job. */
struct job_summary {
	struct job_info info;
	size_t nr_jobs;
	uint64_t runtime_ns;
	uint64_t errors; /* operations that failed */
	int error;	 /* the first errno that ended a clone, or 0 */
	struct job_direction directions[NR_JOB_DIRECTIONS]; /* by enum op_class */
	size_t nr_percentiles;
	uint64_t depths[NR_JOB_DEPTHS]; /* I/Os submitted at each depth; syncs are not counted */
	double depth_percents[NR_JOB_DEPTHS];
	struct job_cpu cpu;
	struct job_pauses pauses;
};

struct jobs_summary {
	struct job_summary *jobs, *groups; /* a group's jobs follow one another */
	size_t count, nr_groups;
	/* Each job, or in place of its jobs a group that asks for group_reporting. */
	const struct job_summary **results;
	size_t nr_results;
	struct job_pauses pauses; /* of all jobs */
	struct competition competition;
};

struct job_stats;

struct job_stats *job_stats_new(void);
void job_stats_free(struct job_stats *stats);
void job_stats_feed(struct job_stats *stats, const struct event *ev);
uint64_t job_stats_ios(const struct job_stats *stats); /* so far */

struct jobs_summary job_stats_summarize(const struct job_stats *stats);
void jobs_summary_free(struct jobs_summary *summary);
