/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A live run: the tracer, and the generator or COMMAND, from the first I/O to the last. */
#pragma once

#include "gen.h"
#include "loader.h"
#include "os/child.h"
#include "os/cpu.h"

/* What they point to must outlive the run. */
struct live_options {
	const char *const *targets;
	size_t nr_targets;
	uint64_t duration_ns; /* 0 for no limit */
	uint64_t interval_ns; /* a tick comes at each multiple of this; 0 if none is needed */
	/* There is a generated load if this has a spec or a job file. */
	struct gen_options gen;
	bool replays; /* the load is gen.replay's trace */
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

/*
 * Called after each drain. Returning false ends the run as Ctrl-C does, unless there is a COMMAND:
 * that is the user's own work, and is not stopped because an output has failed.
 */
typedef bool live_tick_fn(void *ctx, const struct live_tick *tick);

struct cpu_reading {
	uint64_t time_ns, reader_ns;
	struct cpu_times cpus;
};

/* Commands may read the first three members. */
struct live {
	struct gen *gen; /* NULL if the run generates no load */
	/* live_run() got as far as starting the load. If not, there is nothing to report. */
	bool started;
	bool interrupted; /* a signal asked the run to stop */

	struct live_options options;
	struct topology topo;
	struct loader *loader;
	struct child child;
	struct event_sink sink;
	int signal_fd;
	bool report_wanted;
	uint64_t give_up_ns;	/* set once the load has been told to stop */
	struct cpu_reading cpu; /* at the end of the last period */
};

/* Makes every check that can refuse the run, and touches nothing. Always call live_free(). */
int live_open(struct live_options options, struct live **out, struct error *err);
void live_free(struct live **live); /* accepts NULL */

/* The files and devices that the run uses. */
const char *const *live_paths(const struct live *live, size_t *count);

/* Warns if writing to this path would add I/O to a traced disk. */
void live_warn_if_traced(const struct live *live, const char *path);

/* Prepares the load. From here on, SIGINT, SIGTERM and SIGHUP end the run and not the process. */
int live_prepare(struct live *live, struct error *err);

/* Sends a whole stream, even if the load fails: it then returns the load's error. */
int live_run(struct live *live, struct event_sink sink, live_tick_fn *on_tick, void *ctx,
	     struct error *err);

/* For on_tick: prepares the stream for a report so far, and returns its time. */
uint64_t live_checkpoint(struct live *live);
