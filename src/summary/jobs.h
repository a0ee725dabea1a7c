/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The generator's own figures. docs/generator.md defines them. */
#pragma once

#include "model/counts.h"
#include "summary/replay.h"

enum shortage {
	SHORT_OF_NOTHING,
	SHORT_OF_CPUS,	  /* the CPUs were hardly idle */
	SHORT_OF_THREADS, /* some were, but the threads ran or waited for a CPU all the time */
};

/* What tracing cost the generator's load in CPU time. docs/generator.md gives the method. */
struct competition {
	struct job_period all;
	enum shortage shortage;
	struct job_period during; /* the periods of the shortage */
	double loss;		  /* the estimated share of the load's speed, in those periods */
	bool noticeable;
};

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
	struct budget budget; /* zeroed if nothing was traced, and in a group of several jobs */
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
	/* The engine's calls by job_batch_level(). All are 0 if each I/O was one blocking call. */
	uint64_t submits[NR_BATCH_LEVELS], reaps[NR_BATCH_LEVELS];
	struct job_steady *steady;     /* or NULL */
	struct replay_summary *replay; /* NULL for a group, and for a job that is no replay */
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
	/* There are none without idle-prof. */
	struct cpu_idle *idle_cpus;
	size_t nr_idle_cpus;
	double idle_percent; /* their mean */
};

static inline double cpu_idle_percent(const struct cpu_idle *cpu)
{
	return 100.0 * cpu->idle_ns / cpu->period_ns;
}

/* One of the scaled figures of a steady state, with the slope's sign. */
static inline double steady_figure(const struct job_steady *steady, uint64_t scaled)
{
	return (steady->falling ? -1.0 : 1.0) * scaled / STEADY_SCALE;
}

/* As the option names it. */
static inline const char *steady_criterion_name(const struct job_steady *steady)
{
	if (steady->of_slope)
		return steady->of_bytes ? "bw_slope" : "iops_slope";
	return steady->of_bytes ? "bw" : "iops";
}

/* Whether the window was full and had I/O, so that the criterion has a value. */
static inline bool steady_was_judged(const struct job_steady *steady)
{
	return steady->nr_seconds == steady->duration_s && steady->mean_bytes_per_s;
}

/* The first replay that stopped early or fell behind, or NULL. */
static inline const struct replay_summary *jobs_unfaithful_replay(const struct jobs_summary *jobs)
{
	for (const struct job_summary *job = jobs->jobs; job < jobs->jobs + jobs->count; job++)
		if (job->replay && (job->replay->delay || !replay_is_complete(job->replay)))
			return job->replay;
	return NULL;
}

struct competition_stats;
struct job_stats;

/* The times of the generator's threads, added up: in all, on a CPU, and waiting for one. */
struct competition competition_judge(const struct competition_stats *stats, uint64_t thread_ns,
				     uint64_t running_ns, uint64_t waiting_ns);

struct jobs_summary job_stats_summarize(const struct job_stats *stats);
void jobs_summary_free(struct jobs_summary *summary);
