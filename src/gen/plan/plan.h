/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Jobs matched with their targets: which clone does I/O where, and how much of it. */
#pragma once

#include "gen/plan/target.h"

/* The region of a target in which a clone does its I/O. */
struct extent {
	struct target *target;
	uint64_t start, end;
};

/* One of a job's numjobs threads. */
struct clone {
	const struct job *job;
	uint16_t index;	       /* within the job */
	uint16_t number;       /* among all clones */
	uint64_t amount_bytes; /* of one loop; 0 means once over its extents */
	uint64_t seed;
	struct extent *extents;
	size_t nr_extents;
};

struct job {
	struct job_options options;
	struct job_info info;
	struct clone *clones;
	struct replay *replay; /* NULL unless the job has read_iolog */
	/* The number of clones that must end before it begins: all those before its stonewall. */
	uint16_t waits_for;
};

/* Starts zeroed. */
struct plan {
	struct job *jobs;
	size_t nr_jobs, nr_clones, nr_extents;
	struct targets targets;
	const struct replay_inputs *replay_inputs; /* the caller may set this */
	uint64_t nonce;				   /* differs from run to run */
};

/*
 * Changes nothing on disk. Unless target is NULL, it replaces every filename and directory. The
 * config must outlive the plan.
 */
int plan_build(struct plan *plan, const struct job_config *config, const char *target,
	       uint64_t default_ns, struct notes *notes, struct error *err);
void plan_free(struct plan *plan);

/* Fills in the descriptions in job->info. */
void plan_summarize(struct job *job, const struct job_config *config,
		    const struct section *section);
void plan_describe(const struct plan *plan, FILE *out);
