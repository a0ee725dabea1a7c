/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The pipeline from events to figures: the correlator, a filter and the statistics. */
#pragma once

#include <jansson.h>

#include "correlate/filter.h"
#include "correlate/timeline.h"
#include "session/results.h"
#include "stats/spans.h"
#include "stats/stats.h"

#define MAX_FOLLOWERS 4

struct analysis_options {
	/* NULL to count everything. It must outlive the analysis. */
	const struct filter_spec *selection;
	/*
	 * The statistics and the followers get all I/O, and a follower asks analysis->filter
	 * itself. The selection must not be NULL.
	 */
	bool follower_selects;
	/* Keep the single I/Os that --html draws. */
	bool keep_spans;
};

/* Something besides the statistics that takes the I/O. Any callback may be NULL. */
struct follower {
	/* It gets the I/O and the facts that the statistics get, just after them. */
	struct io_observer io;
	struct event_sink facts;
	/* With follower_selects, it gets every event just before the correlator does. */
	struct event_sink events;
};

struct analysis {
	struct stats *stats;
	struct timeline *timeline;
	struct filter *filter; /* NULL if nothing needs one */
	struct spans *spans;   /* NULL without keep_spans */
	bool follower_selects;
	/* The statistics' observer, and the one that the correlator calls. */
	struct io_observer counting, first;
	struct follower followers[MAX_FOLLOWERS];
	size_t nr_followers;
};

/* `options` may be NULL for the defaults. */
void analysis_init(struct analysis *analysis, const struct analysis_options *options);
void analysis_free(struct analysis *analysis);

/* Call it before anything takes the analysis's sink or timeline. */
void analysis_follow(struct analysis *analysis, const struct follower *follower);

struct event_sink analysis_sink(struct analysis *analysis);

/*
 * For a live trace: calls `take` for each open I/O. A request that was issued long ago is left out
 * if its device has nothing in flight: the kernel ran no program for its completion.
 */
void analysis_list_open(const struct analysis *analysis, uint64_t now_ns,
			void (*take)(void *ctx, const struct io_open *io), void *ctx);

/*
 * After EV_END. Writes the report, and says on standard error what it would otherwise hide. The
 * analysis has no devices afterwards.
 */
enum exit_status analysis_report(struct analysis *analysis, struct results *results);

/* After EV_END, in place of a report. Says on standard error what is lost or missing. */
enum exit_status analysis_verdict(const struct analysis *analysis);

/* After EV_END. The report, as --json gives it. */
json_t *analysis_json(const struct analysis *analysis);
