/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The load generator. Its jobs run in threads of their own; every function here is called from one
 * thread, and so is the sink.
 */
#pragma once

#include "model/event.h"
#include "util/error.h"

/* An option that applies to every job and overrides the job's own value. */
struct gen_override {
	const char *key, *value;
};

struct replay_inputs;

struct gen_options {
	const char *const *specs;
	size_t nr_specs;
	const char *const *job_files;
	size_t nr_job_files;
	const char *target;   /* replaces the filename and directory of every job; may be NULL */
	uint64_t duration_ns; /* from -d, or 0; it replaces the 10 s that a SPEC runs by default */
	/*
	 * An earlier generator that is still open, or NULL. This one shares its device claims and
	 * the consent given to it, and does not print the notes again.
	 */
	const struct gen *earlier;
	const struct gen_override *overrides;
	size_t nr_overrides;
	/* For jobs with read_iolog. If it has a trace of its own, replaying that is the only job.
	 */
	const struct replay_inputs *replay;
	bool destroy_data;
	bool dry_run; /* only gen_describe() will follow: ask nothing, and claim nothing */
};

struct gen;

/*
 * Parses and checks the jobs and passes the write guard, asking at a terminal if need be. Creates
 * and changes nothing. A device that will be written is held exclusively until gen_free().
 */
int gen_open(const struct gen_options *options, struct gen **out, struct error *err);

/* Prints the resolved jobs, for --dry-run. */
void gen_describe(const struct gen *gen, FILE *out);

/* Existing paths whose devices the load will reach: devices, files, or the folders of new files. */
const char *const *gen_trace_paths(const struct gen *gen, size_t *nr_paths);

/*
 * Creates and fills files, before tracing begins. It gives up with -EINTR when cancelled(), which
 * it asks between writes, returns true.
 */
int gen_prepare(struct gen *gen, bool (*cancelled)(void), struct error *err);

/*
 * Sends an EV_JOB for each job and an EV_JOB_TARGET for each device, and starts the jobs. While
 * they run, the calling thread has a raised priority.
 */
int gen_start(struct gen *gen, const struct event_sink *sink, struct error *err);

/*
 * Becomes readable when gen_drain() should be called early: a job has ended, or its ring of timings
 * is filling up.
 */
int gen_wake_fd(const struct gen *gen);

/*
 * Sends an EV_JOB_IO for each operation reaped before until_ns; none is ever dropped. A
 * clone whose timings are not taken in time pauses instead, and an EV_JOB_PAUSE says so.
 * An EV_JOB_END follows the last of each clone. Returns false once all jobs have ended and
 * everything has been sent.
 */
bool gen_drain(struct gen *gen, const struct event_sink *sink, uint64_t until_ns);

/* Asks the jobs to submit no more and to reap what is in flight. Does not wait. */
void gen_stop(struct gen *gen);

/* The first failure of any job, or 0. */
int gen_result(const struct gen *gen, struct error *err);

/* Accepts NULL. Does not wait for a job that is stuck in the kernel. */
void gen_free(struct gen *gen);
