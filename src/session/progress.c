/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What tells the user how a run is going: the progress line, and the report so far. */
#include <inttypes.h>

#include "session/outputs.h"
#include "summary/summary.h"
#include "util/text.h"

#define PROGRESS_EVERY_NS (250 * NS_PER_MS)
#define ERASE_LINE "\r\033[K"

struct progress_line {
	const struct stats *stats;
	bool showing;
	uint64_t shown_ns, shown_ios;
};

static void hide_progress(void *ctx)
{
	struct progress_line *line = ctx;

	if (line->showing)
		stderr_put(ERASE_LINE);
	line->showing = false;
}

static bool show_progress(void *ctx, const struct live_tick *tick)
{
	struct progress_line *line = ctx;
	uint64_t period_ns = tick->elapsed_ns - line->shown_ns;

	if (tick->report_wanted)
		hide_progress(line);
	if (tick->report_wanted || period_ns < PROGRESS_EVERY_NS)
		return true;

	struct progress progress = stats_progress(line->stats);
	double iops = (double)(progress.ios - line->shown_ios) * NS_PER_S / period_ns;
	AUTO_FREE char *text =
		xasprintf("\r%.1f s, %" PRIu64 " I/Os, %s IOPS%s; Ctrl-C for the report\033[K",
			  (double)tick->elapsed_ns / NS_PER_S, progress.ios, text_rate(iops).s,
			  progress.lost_events ? ", events lost" : "");

	stderr_put(text);
	line->showing = true;
	line->shown_ns = tick->elapsed_ns;
	line->shown_ios = progress.ios;
	return true;
}

static int free_progress(void *ctx, struct error *err)
{
	free(ctx);
	return 0;
}

void progress_open(struct session *session)
{
	if (!text_is_terminal(STDERR_FILENO))
		return;

	struct progress_line *line = xcalloc(1, sizeof(*line));

	line->stats = session->analysis.stats;
	session_add(session, &(struct session_output){ .ctx = line,
						       .tick = show_progress,
						       .finish = hide_progress,
						       .close = free_progress });
}

static bool report_if_wanted(void *ctx, const struct live_tick *tick)
{
	struct session *session = ctx;
	struct analysis *analysis = &session->analysis;

	if (!tick->report_wanted)
		return true;
	if (output_is_full(&session->results.output)) {
		notice("the report so far was dropped, because the output is too slow");
		return true;
	}

	uint64_t now_ns = live_checkpoint(session->live);

	/* The checkpoint's EV_CLOSING has emptied the lists of what is unfinished. */
	timeline_list_open(analysis->timeline, analysis->first.unfinished, analysis->first.ctx);

	struct summary *summary = summary_take(analysis->stats, now_ns, SUMMARY_ALL);

	summary_finish(summary);
	results_write_so_far(&session->results, summary);
	summary_free(summary);
	return true;
}

void so_far_open(struct session *session)
{
	session_add(session, &(struct session_output){ .ctx = session, .tick = report_if_wanted });
}
