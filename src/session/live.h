/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A live run: the tracer, and the generator or COMMAND, from the first I/O to the last. */
#pragma once

#include "gen.h"
#include "loader.h"

/* What they point to must outlive the run. */
struct live_options {
	const char *const *targets;
	size_t nr_targets;
	uint64_t duration_ns; /* 0 for no limit */
	/* There is a generated load if this has a spec or a job file. */
	struct gen_options gen;
	struct loader_options loader;
	bool no_trace;
	char **command;		/* or NULL */
	bool command_to_stderr; /* keeps the COMMAND's output out of iolat's */
};

struct live_tick {
	uint64_t now_ns;     /* the stream's time, up to which everything has been sent */
	uint64_t elapsed_ns; /* since the load began */
	bool report_wanted;  /* SIGUSR1 has come */
};

struct live_hooks {
	void *ctx;
	/* Just before tracing begins. */
	void (*start)(void *ctx);
	/*
	 * After each drain. Returning false ends the run as Ctrl-C does, unless there is a COMMAND:
	 * that is the user's own work, and is not stopped because an output has failed.
	 */
	bool (*tick)(void *ctx, const struct live_tick *tick);
};

struct live;

/* Makes every check that can refuse the run, and touches nothing. Always call live_free(). */
int live_open(struct live_options options, struct live **out, struct error *err);
void live_free(struct live **live); /* accepts NULL */

/* The files and devices that the run uses. */
const char *const *live_paths(const struct live *live, size_t *count);

/* Warns if writing to this path would add I/O to a traced disk. */
void live_warn_if_traced(const struct live *live, const char *path);

/*
 * Sends a whole stream, even if the load fails: it then returns the load's error. From here on,
 * SIGINT, SIGTERM and SIGHUP end the run and not the process.
 */
int live_run(struct live *live, const struct event_sink *sink, const struct live_hooks *hooks,
	     struct error *err);

/* NULL if the run generates no load. */
const struct gen *live_generator(const struct live *live);

/* For the tick hook: prepares the stream for a report so far, and returns its time. */
uint64_t live_checkpoint(struct live *live);

/* Whether live_run() got as far as starting the load. If not, there is nothing to report. */
bool live_started(const struct live *live);

/* Whether a signal asked the run to stop. */
bool live_interrupted(const struct live *live);
