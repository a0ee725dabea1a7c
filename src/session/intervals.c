/* SPDX-License-Identifier: GPL-2.0-or-later */
/* -i: prints what each device did in each interval. */
#include <inttypes.h>

#include "os/thread.h"
#include "report.h"
#include "session/outputs.h"
#include "util/clock.h"
#include "util/text.h"

#define LINES_BETWEEN_HEADS 22
#define MAX_WAITING_SUMMARIES 8

struct intervals {
	uint64_t interval_ns;
	bool json, shows_idle, is_live;
	const struct stats *stats;
	struct output *output;
	struct work_queue *queue;
	uint64_t number, skipped;

	/* These belong to the queue's thread. */
	struct summary *previous;
	uint64_t lines;
};

struct interval_end {
	struct summary *summary;
	uint64_t unix_ns;
	bool is_last;
};

static void print_device(struct intervals *intervals, const struct summary *interval,
			 const struct device_summary *dev, uint64_t unix_ns)
{
	FILE *out = output_begin(intervals->output);

	if (intervals->json) {
		report_interval_json(interval, dev, unix_ns, out);
		return;
	}
	if (!intervals->lines || (intervals->lines % LINES_BETWEEN_HEADS == 0 &&
				  text_is_terminal(intervals->output->fd)))
		report_interval_head(out);
	report_interval_text(interval, dev, unix_ns, out);
	intervals->lines++;
}

static void print_interval(void *ctx, void *item)
{
	struct intervals *intervals = ctx;
	AUTO_FREE struct interval_end *end = item;
	struct summary *interval = summary_between(intervals->previous, end->summary);
	bool shows_idle = intervals->shows_idle && !end->is_last;
	FILE *out = intervals->output->file;

	/* The lock keeps a report so far from landing in the middle of a line. */
	flockfile(out);
	for (size_t i = 0; i < interval->nr_indexes; i++) {
		const struct device_summary *dev = interval->by_index[i];

		if (summary_covers(interval, dev) &&
		    (dev->loaded || (shows_idle && dev->info.role == ROLE_TARGET)))
			print_device(intervals, interval, dev, end->unix_ns);
	}
	if (end->is_last && intervals->lines)
		fputc('\n', out);
	fflush(out);
	funlockfile(out);
	summary_free(interval);
	summary_free(intervals->previous);
	intervals->previous = end->summary;
}

static void end_interval(struct intervals *intervals, uint64_t now_ns, bool is_last)
{
	struct interval_end *end = xcalloc(1, sizeof(*end));

	*end = (struct interval_end){ summary_take(intervals->stats, now_ns, 0),
				      clock_to_unix_ns(now_ns), is_last };
	work_queue_add(intervals->queue, end, 1);
	/* The last lines must precede the report. A file can wait, and so skips no interval. */
	if (is_last || !intervals->is_live)
		work_queue_drain(intervals->queue, NULL);
}

/* An interval that is skipped is not lost: the next line covers its time and its I/O. */
static bool tick(void *ctx, const struct live_tick *now)
{
	struct intervals *intervals = ctx;
	uint64_t number = (now->now_ns - intervals->stats->start_ns) / intervals->interval_ns;
	bool has_ended = number > intervals->number;

	intervals->number = number;
	if (has_ended &&
	    (output_is_full(intervals->output) || work_queue_is_full(intervals->queue)))
		intervals->skipped++;
	else if (has_ended)
		end_interval(intervals, now->now_ns, false);
	return true;
}

/* Prints what is left of the last interval, so that the lines add up to the report. */
static void finish(void *ctx)
{
	struct intervals *intervals = ctx;

	end_interval(intervals, intervals->stats->end_ns, true);
}

static int close_intervals(void *ctx, struct error *err)
{
	AUTO_FREE struct intervals *intervals = ctx;

	if (intervals->skipped)
		notice("%" PRIu64
		       " intervals were merged into later lines, because the output was too slow",
		       intervals->skipped);
	work_queue_free(intervals->queue);
	summary_free(intervals->previous);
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
	intervals->is_live = session->live;
	intervals->queue = work_queue_new(MAX_WAITING_SUMMARIES, print_interval, intervals);
	session_add(session, &(struct session_output){ .ctx = intervals,
						       .tick = tick,
						       .finish = finish,
						       .close = close_intervals });
}
