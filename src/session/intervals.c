/* SPDX-License-Identifier: GPL-2.0-or-later */
/* -i: prints what each device did in each interval. */
#include <inttypes.h>

#include "report.h"
#include "session/outputs.h"
#include "util/clock.h"
#include "util/text.h"

#define LINES_BETWEEN_HEADS 22

struct intervals {
	uint64_t interval_ns;
	bool json;
	const struct stats *stats;
	struct output *output;
	struct summary *previous;
	uint64_t beats, lines, skipped;
	bool shows_idle;
};

static void print_device(struct intervals *intervals, const struct summary *interval,
			 const struct device_summary *dev, uint64_t unix_ns)
{
	if (!dev->loaded && !(intervals->shows_idle && dev->info.role == ROLE_TARGET))
		return;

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

static void print_round(struct intervals *intervals, uint64_t now_ns)
{
	struct summary *now = summary_take(intervals->stats, now_ns, 0);
	CLEANUP(summary_cleanup)
	struct summary *interval = summary_between(intervals->previous, now);
	uint64_t unix_ns = clock_to_unix_ns(now_ns);

	summary_free(intervals->previous);
	intervals->previous = now;
	for (size_t i = 0; i < interval->nr_indexes; i++)
		if (summary_covers(interval, interval->by_index[i]))
			print_device(intervals, interval, interval->by_index[i], unix_ns);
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
	session_add(session, &(struct session_output){ .ctx = intervals,
						       .tick = tick,
						       .finish = finish,
						       .close = close_intervals });
}
