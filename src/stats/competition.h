/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What tracing cost the generator's load in CPU time. docs/generator.md gives the method. */
#pragma once

#include "model/job.h"

/* The sums of the periods. It starts zeroed. */
struct competition_stats {
	struct job_period all;
	struct job_period saturated; /* those in which the CPUs were hardly idle */
};

void competition_add(struct competition_stats *stats, const struct job_period *period);

enum shortage {
	SHORT_OF_NOTHING,
	SHORT_OF_CPUS,	  /* the CPUs were hardly idle */
	SHORT_OF_THREADS, /* some were, but the threads ran or waited for a CPU all the time */
};

struct competition {
	struct job_period all;
	enum shortage shortage;
	struct job_period during; /* the periods of the shortage */
	double loss;		  /* the estimated share of the load's speed, in those periods */
	bool noticeable;
};

/* The times of the generator's threads, added up: in all, on a CPU, and waiting for one. */
struct competition competition_judge(const struct competition_stats *stats, uint64_t thread_ns,
				     uint64_t running_ns, uint64_t waiting_ns);
