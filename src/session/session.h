/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One run of the pipeline, with its outputs.
 *
 * The thread that calls session_run() reads, correlates and counts, and must never wait for a file
 * or a terminal. Each output therefore does its writing in a thread of its own.
 */
#pragma once

#include "session/analysis.h"
#include "session/live.h"

#define MAX_OUTPUTS 8

/*
 * Something that is written while the trace runs. Its open function (see outputs.h) fills this in
 * and passes it to session_add(). Any member may be NULL. The reader thread makes all the calls.
 */
struct session_output {
	void *ctx; /* the session frees it, after close */
	/* Takes every event before the analysis does, with kernel addresses replaced by numbers. */
	struct event_sink events;
	/* Where those events are saved. There is a warning if that is on a traced disk. */
	const char *path;
	/* Just before tracing begins. It may wait. */
	void (*start)(void *ctx);
	/* After each batch of events. It must not wait. Returning false asks the run to stop. */
	bool (*tick)(void *ctx, const struct live_tick *tick);
	/* Between EV_END and the report. It hands over its last work, and waits for no file. */
	void (*finish)(void *ctx);
	/* After the report, or in place of a run. It waits for its writes. */
	int (*close)(void *ctx, struct error *err);
};

/* It starts zeroed. The command fills in the first four members, as far as it needs them. */
struct session {
	struct filter_spec selection;
	struct live *live; /* NULL if the events come from files */
	struct results results;
	struct analysis analysis;

	struct session_output outputs[MAX_OUTPUTS];
	size_t nr_outputs;
	struct event_sink saved_to[MAX_OUTPUTS], analysed_by;
	size_t nr_saved_to;
	bool lossy; /* an output has had to leave out data */
};

void session_add(struct session *session, const struct session_output *output);

/* Runs the live trace into `sink`, and finishes the outputs. Returns as live_run() does. */
int session_run(struct session *session, struct event_sink sink, struct error *err);

/* session_run() calls this. It is for callers whose events come from files. */
void session_finish(struct session *session);

/*
 * Closes the outputs and the results, prints what failed, and returns the command's exit status.
 * `status` is that of the report, and `ret` and `err` are the result of the run.
 */
enum exit_status session_close(struct session *session, enum exit_status status, int ret,
			       const struct error *err);

/* Also closes, silently, whatever is still open. */
void session_free(struct session *session);
