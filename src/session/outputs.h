/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The outputs of a live run. Each open function adds its output to the session, whose results and
 * analysis must be ready, and does nothing if its option was not given. A check function refuses
 * what the open function would refuse, and changes nothing on disk.
 */
#pragma once

#include "session/session.h"

struct output_options {
	const char *recording, *metrics; /* the paths of -w and --prom */
	uint64_t interval_ns;		 /* 0 for the default */
	bool overwrite;
	bool has_command; /* the run goes on if the recording fails */
};

/* -w: saves the stream of events. */
int recording_check(const struct output_options *options, struct error *err);
int recording_open(struct session *session, const struct output_options *options,
		   struct error *err);

/* A number that is 0 takes its default. */
struct flight_options {
	const char *dir;
	uint64_t trigger_ns, before_ns, max_files, max_bytes;
	/* For the full traces that a light one starts. */
	uint64_t after_ns;
	bool block_only, no_paths;
};

/* --flight: saves a recording of the time around each I/O that is slow or hangs. */
int flight_open(struct session *session, const struct flight_options *options, struct error *err);

/* flight_open() calls this for a light trace, once it has checked the options and filled them in.
 */
void light_flight_open(struct session *session, const struct flight_options *options);

/* --prom: keeps a file of metrics up to date, for node_exporter's textfile collector. */
int metrics_check(const struct output_options *options, struct error *err);
int metrics_open(struct session *session, const struct output_options *options, struct error *err);

/* -i: prints a line for each device at each interval. Idle targets get one if shows_idle is set. */
void intervals_open(struct session *session, uint64_t interval_ns, bool shows_idle);

/*
 * The same for a file, whose events' times take the place of the clock. Send the events to the sink
 * that this returns, which passes them on to `next`, and then call session_finish().
 */
struct event_sink intervals_open_for_file(struct session *session, uint64_t interval_ns,
					  struct event_sink next);

/* SIGUSR1: prints the report so far. */
void so_far_open(struct session *session);

/* A line on standard error that shows how the run is going, if that is a terminal. */
void progress_open(struct session *session);

/* top: takes over the terminal, which must have passed terminal_check(). interval_ns may be 0. */
void top_open(struct session *session, uint64_t interval_ns, bool shows_idle, bool light);

/*
 * events and ios: returns a stream for their lines, which leads to the session's results. While
 * those are too far behind, whole lines are dropped and counted. Only the reader thread may use it.
 */
FILE *lines_open(struct session *session);
