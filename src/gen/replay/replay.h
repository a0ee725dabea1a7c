/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A job that replays a trace. It is planned and guarded like any other, and has one clone for each
 * stream of the trace. plan.c fits the trace to the target, and player.c issues the I/O.
 */
#pragma once

#include <stdatomic.h>

#include "gen/plan/plan.h"
#include "gen/replay/trace.h"

struct replay_settings {
	uint64_t speed; /* in SPEED_SCALE; 0 for as fast as the depths allow */
	enum replay_fit fit;
	uint32_t depth; /* the most I/Os that a stream keeps in flight; 0 to follow the original */
};

/* The traces that jobs can replay. The generator cannot read one itself. */
struct replay_inputs {
	/* That of `iolat replay`, or NULL. It must outlive the generator. */
	const struct replay_trace *trace;
	struct replay_settings settings;
	/* Reads the file of a job's read_iolog. The result is freed even after a failure. */
	int (*load)(const char *path, struct replay_trace **out, struct error *err);
};

struct replay {
	const struct replay_trace *trace;
	struct replay_trace *own_trace; /* the same, if the job loaded it */
	struct replay_settings settings;
	struct replay_info info;
	uint32_t unsupported_ops; /* BIT(op) for each that the target cannot do */
	uint64_t start, bytes;	  /* the target's region, in whole blocks */

	/* The workers share these. */
	_Atomic uint64_t origin_ns; /* when the first I/O is due; 0 until a worker has begun */
	_Atomic uint64_t buffer_bytes;
};

/* Adds the job of `iolat replay`. */
int replay_add_job(struct job_config *config, const struct replay_inputs *inputs,
		   struct error *err);

/*
 * Gets the trace of a job that has read_iolog, and sets the options that the plan and the guard go
 * by. *target becomes the job's replay_redirect if it is NULL.
 */
int replay_open(struct job *job, const struct replay_inputs *inputs, const char **target,
		struct notes *notes, struct error *err);

/* Once the job is planned and summarized: refuses a trace that does not suit the target. */
int replay_fit_target(struct job *job, struct notes *notes, struct error *err);

/* Once all jobs are planned: refuses a job that would change the trace of another. */
int replay_check_traces(const struct plan *plan, struct error *err);

void replay_free(struct replay *replay); /* accepts NULL */

/* For --dry-run. */
void replay_describe(const struct job *job, FILE *out);

/* Sends the EV_REPLAY and the EV_REPLAY_STREAMs. */
void replay_announce(const struct replay *replay, const struct event_sink *sink);

/* The most I/Os that the stream may have in flight. */
uint32_t replay_depth_limit(const struct replay *replay, const struct trace_stream *stream);

/* When the I/O is due, counted from the first. */
uint64_t replay_due_ns(const struct replay *replay, uint64_t time_ns);

/* Where an I/O goes on the target. */
struct placed_io {
	uint64_t offset;
	uint32_t bytes;
	bool realigned;
};

/* The result always lies within the region. */
struct placed_io replay_place(const struct replay *replay, const struct stored_io *io);
