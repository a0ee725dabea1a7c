/* SPDX-License-Identifier: GPL-2.0-or-later */
/* -i: prints what each device did in each interval. */
#include <inttypes.h>

#include "report/interval.h"
#include "session/outputs.h"
#include "util/clock.h"
#include "util/text.h"

#define LINES_BETWEEN_HEADS 22

struct intervals {
	uint64_t interval_ns;
	bool json;
	const struct stats *stats;
	struct output *output;
	struct window_totals totals;
	struct interval current;
	uint64_t beats, lines, lost_events, skipped;
	bool shows_idle;
};

static void print_device(void *ctx, uint16_t dev, const struct window *window)
{
	struct intervals *intervals = ctx;
	struct interval *current = &intervals->current;

	current->device = &intervals->stats->devices[dev]->info;
	current->window = window;
	if (window_is_idle(window) &&
	    !(intervals->shows_idle && current->device->role == ROLE_TARGET))
		return;

	FILE *out = output_begin(intervals->output);

	if (intervals->json) {
		report_interval_json(current, out);
		return;
	}
	if (!intervals->lines || (intervals->lines % LINES_BETWEEN_HEADS == 0 &&
				  text_is_terminal(intervals->output->fd)))
		report_interval_head(out);
	report_interval_text(current, out);
	intervals->lines++;
}

static void print_round(struct intervals *intervals, uint64_t now_ns)
{
	uint64_t lost_events = stats_progress(intervals->stats).lost_events;

	intervals->current = (struct interval){
		.start_ns = intervals->stats->start_ns,
		.unix_ns = clock_to_unix_ns(now_ns),
		.lost_events = lost_events - intervals->lost_events,
	};
	intervals->lost_events = lost_events;
	window_round(&intervals->totals, intervals->stats, now_ns, print_device, intervals);
	fflush(intervals->output->file);
}

/* An interval that is skipped is not lost: the next line covers its time and its I/O. */
static bool tick(void *ctx, const struct live_tick *now)
{
	struct intervals *intervals = ctx;
	uint64_t beats = (now->now_ns - intervals->stats->start_ns) / intervals->interval_ns;

	if (beats > intervals->beats && output_is_full(intervals->output))
		intervals->skipped++;
	else if (beats > intervals->beats)
		print_round(intervals, now->now_ns);
	intervals->beats = beats;
	return true;
}

/* Prints what is left of the last interval, so that the lines add up to the report. */
static void finish(void *ctx)
{
	struct intervals *intervals = ctx;

	intervals->shows_idle = false;
	print_round(intervals, intervals->stats->end_ns);
	if (intervals->lines)
		fputc('\n', intervals->output->file);
}

static int close_intervals(void *ctx, struct error *err)
{
	AUTO_FREE struct intervals *intervals = ctx;

	if (intervals->skipped)
		notice("%" PRIu64
		       " intervals were merged into later lines, because the output was too slow",
		       intervals->skipped);
	window_totals_free(&intervals->totals);
	return 0;
}

void intervals_open(struct session *session, uint64_t interval_ns, bool shows_idle)
{
	if (!interval_ns)
		return;

	struct intervals *intervals = xcalloc(1, sizeof(*intervals));

	intervals->interval_ns = interval_ns;
	intervals->json = session->results.format != RESULTS_TEXT;
	intervals->stats = session->analysis.stats;
	intervals->output = &session->results.output;
	intervals->shows_idle = shows_idle;
	session_add(session, &(struct session_output){ .ctx = intervals,
						       .tick = tick,
						       .finish = finish,
						       .close = close_intervals });
}
