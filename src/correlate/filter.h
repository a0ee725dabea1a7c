/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Narrows a report to some of the I/O. An I/O is chosen whole, when it ends. */
#pragma once

#include "model/calls.h"
#include "model/io.h"
#include "util/wall_clock.h"

#define FILTER_MAX_VALUES 64

/* A cgroup's path with no slash at either end, so that the root's is empty. Not terminated. */
struct filter_path {
	const char *bytes;
	size_t len;
};

/*
 * A zeroed spec chooses everything. An I/O must match each member that is set, with any one of its
 * values.
 */
struct filter_spec {
	uint64_t since_ns, until_ns; /* on the trace's own clock */
	/* Times of the wall clock. The reader of a file turns them into the two above. */
	struct wall_time since_wall, until_wall;
	uint64_t slower_than_ns;
	uint32_t classes; /* BIT(enum op_class) */
	uint32_t pids[FILTER_MAX_VALUES];
	const char *comms[FILTER_MAX_VALUES];
	struct filter_path cgroups[FILTER_MAX_VALUES]; /* each with those below it */
	const char *const *files; /* absolute, with no slash at the end; each with those below it */
	size_t nr_pids, nr_comms, nr_cgroups, nr_files;
	char text[512]; /* the options, as they were given; empty if there were none */
};

bool filter_spec_takes_time(const struct filter_spec *spec, uint64_t clock_ns);
bool filter_spec_takes_class(const struct filter_spec *spec, enum op_class op_class);

/*
 * Matches by pid and name only. Matching a cgroup needs a filter, which has seen the paths in the
 * stream.
 */
bool filter_spec_takes_owner(const struct filter_spec *spec, const struct owner *owner);

struct filter;

/* The spec must outlive the filter. */
struct filter *filter_new(const struct filter_spec *spec);
void filter_free(struct filter *filter); /* accepts NULL */

/* Takes the whole stream, each event before the correlator does. */
void filter_feed(struct filter *filter, const struct event *ev);

/* A time of the stream, on the trace's own clock. */
uint64_t filter_clock(const struct filter *filter, uint64_t time_ns);

/* These use the time of the last event that the filter was given. */
bool filter_in_window(const struct filter *filter);
bool filter_takes_queued(const struct filter *filter, const struct event *ev);
bool filter_takes_request(const struct filter *filter, const struct io_request *rq);
bool filter_takes_bio(const struct filter *filter, const struct io_bio *bio);
bool filter_takes_open(const struct filter *filter, const struct io_open *io);

/* For a call whose sleeps filter_pass_fact() has passed on, and so has cut to the window. */
bool filter_takes_call(const struct filter *filter, const struct call *call);

/*
 * Brings the observer's depths up to this time, before which no further event will come. Returns
 * false if the window has closed by then.
 */
bool filter_advance(struct filter *filter, uint64_t time_ns);

/* A neighbour's bio is one that is left out for being someone else's. */
typedef void left_out_fn(void *ctx, const struct io_bio *bio, const struct io_request *last,
			 bool is_neighbour);

/*
 * Passes on the chosen I/O. Depths stay those of the whole device, within the window. If
 * take_left_out is not NULL, it gets the window's other bios.
 */
struct io_observer filter_observer(struct filter *filter, const struct io_observer *next,
				   left_out_fn *take_left_out, void *ctx);

/* Whether cgroups were asked for, and the stream has named none of them. */
bool filter_lacks_cgroups(const struct filter *filter);

/* Whether files were asked for, and the stream has named none of them. */
bool filter_lacks_files(const struct filter *filter);

/* Whether a bio that was left out might have been chosen, had its cgroup had a path. */
bool filter_lacks_only_a_path(const struct filter *filter, const struct io_bio *bio);

/* Passes on a fact as it holds for the chosen I/O, or not at all if it cannot be narrowed. */
void filter_pass_fact(struct filter *filter, const struct event *ev, const struct event_sink *next);
