/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A live run: the tracer, and the generator or COMMAND, from the first I/O to the last. */
#pragma once

#include "cmd/options.h"
#include "model/event.h"

struct live_hooks {
	void *ctx;
	/* After each drain; may be NULL. Returning false ends the run, as Ctrl-C does. */
	bool (*tick)(void *ctx, uint64_t elapsed_ns);
	void (*report)(void *ctx); /* on SIGUSR1; may be NULL */
};

struct live;

/* Makes every check that can refuse the run. Touches nothing. */
int live_open(const struct options *options, struct live **out, struct error *err);
void live_free(struct live **live); /* accepts NULL */

/* The files and devices that the run uses. */
const char *const *live_paths(const struct live *live, size_t *count);

/*
 * Sends a whole stream, even if the load fails: it then returns the load's error. From here on,
 * SIGINT, SIGTERM and SIGHUP end the run and not the process.
 */
int live_run(struct live *live, const struct event_sink *sink, const struct live_hooks *hooks,
	     struct error *err);

/* NULL if the run generates no load. */
const struct gen *live_generator(const struct live *live);

/* For the hooks: the stream's time, up to which everything has been sent. */
uint64_t live_now_ns(const struct live *live);

/* For the hooks: prepares the stream for a report so far, and returns its time. */
uint64_t live_checkpoint(struct live *live);

/* Whether live_run() got as far as starting the load. If not, there is nothing to report. */
bool live_started(const struct live *live);

/* Whether a signal asked the run to stop. */
bool live_interrupted(const struct live *live);

/* Prints the resolved jobs, for --dry-run. */
void live_describe(const struct live *live, FILE *out);
