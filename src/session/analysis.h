/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From an event stream to a report: the correlator, the statistics and a renderer, wired together.
 */
#pragma once

#include <jansson.h>

#include "cmd/commands.h"
#include "correlate/filter.h"
#include "correlate/timeline.h"
#include "session/results.h"
#include "stats/spans.h"
#include "stats/stats.h"

#define MAX_FOLLOWERS 4

struct analysis {
	struct stats *stats;
	struct timeline *timeline;
	struct filter *filter;		    /* NULL unless it is filtered or tapped */
	struct spans *spans;		    /* NULL unless a page is wanted */
	struct io_observer counting, first; /* the statistics, and whoever the correlator tells */
	struct event_sink tap;
	struct follower {
		struct io_observer io;
		struct event_sink facts;
	} followers[MAX_FOLLOWERS];
	size_t nr_followers;
};

void analysis_init(struct analysis *analysis);

/* Counts only the I/O that the spec takes. */
void analysis_init_filtered(struct analysis *analysis, const struct filter_spec *spec);

/*
 * Gives all events and all I/O to another as well, whose callbacks may be NULL. Takes over the
 * filter, and keeps it up to date for that other to ask.
 */
void analysis_init_tapped(struct analysis *analysis, struct filter *filter,
			  const struct io_observer *tap, const struct event_sink *events);

/*
 * Gives another the I/O and the facts that the statistics get, just after them. Any callback may be
 * NULL, and so may `facts`. Call it before anything takes the analysis's sink or timeline.
 */
void analysis_follow(struct analysis *analysis, const struct io_observer *io,
		     const struct event_sink *facts);

/* Keeps the single I/Os that --html draws. It is a follower. */
void analysis_keep_spans(struct analysis *analysis);

void analysis_free(struct analysis *analysis);
struct event_sink analysis_sink(struct analysis *analysis);

/* After EV_END. Writes the report and closes the results. */
enum exit_status analysis_report(const struct analysis *analysis, const struct options *options,
				 struct results *results);

/* May follow a checkpoint of the source, once. */
void analysis_report_so_far(const struct analysis *analysis, const struct options *options,
			    struct output *output, uint64_t now_ns);

/* After EV_END, in place of a report. Says on standard error what is lost or missing. */
enum exit_status analysis_verdict(const struct analysis *analysis);

/* After EV_END. The report, as --json gives it. */
json_t *analysis_json(const struct analysis *analysis);
