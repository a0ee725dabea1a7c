/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "session/intervals.h"

#include "report/interval.h"
#include "util/clock.h"
#include "util/text.h"

#define LINES_BETWEEN_HEADS 22

struct intervals {
	const struct options *options;
	const struct stats *stats;
	struct output *output;
	struct window_totals totals;
	struct interval current;
	uint64_t beats, lines, lost_events;
	bool shows_idle;
};

struct intervals *intervals_new(const struct options *options, const struct stats *stats,
				struct output *output)
{
	if (!options->interval_ns)
		return NULL;

	struct intervals *intervals = xcalloc(1, sizeof(*intervals));

	intervals->options = options;
	intervals->stats = stats;
	intervals->output = output;
	intervals->shows_idle = options->operands.count;
	return intervals;
}

void intervals_free(struct intervals **intervals)
{
	if (*intervals)
		window_totals_free(&(*intervals)->totals);
	free(*intervals);
}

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

	if (intervals->options->json) {
		report_interval_json(current, out);
		return;
	}
	if (!intervals->lines ||
	    (intervals->lines % LINES_BETWEEN_HEADS == 0 && text_is_terminal(fileno(out))))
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

void intervals_tick(struct intervals *intervals, uint64_t now_ns)
{
	if (!intervals)
		return;

	uint64_t beats = (now_ns - intervals->stats->start_ns) / intervals->options->interval_ns;

	if (beats > intervals->beats)
		print_round(intervals, now_ns);
	intervals->beats = beats;
}

void intervals_finish(struct intervals *intervals)
{
	if (!intervals)
		return;
	intervals->shows_idle = false;
	print_round(intervals, intervals->stats->end_ns);
	if (intervals->lines)
		fputc('\n', intervals->output->file);
}
