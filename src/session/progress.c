/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What tells the user how a run is going: the progress line, and the report so far. */

#include "os/thread.h"
#include "session/outputs.h"
#include "util/text.h"

#define PROGRESS_EVERY_NS (250 * NS_PER_MS)
#define HIDDEN_FOR_REPORT_NS NS_PER_S
#define MAX_WAITING_REPORTS 4
#define ERASE_LINE "\r\033[K"

struct progress_line {
	const struct stats *stats;
	bool showing;
	uint64_t shown_ns, shown_ios, next_ns;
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

	/* Another thread is about to print the report, perhaps on the same terminal. */
	if (tick->report_wanted) {
		hide_progress(line);
		line->next_ns = tick->elapsed_ns + HIDDEN_FOR_REPORT_NS;
	}
	if (period_ns < PROGRESS_EVERY_NS || tick->elapsed_ns < line->next_ns)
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

void progress_open(struct session *session)
{
	if (!text_is_terminal(STDERR_FILENO))
		return;

	struct progress_line *line = xcalloc(1, sizeof(*line));

	line->stats = session->analysis.stats;
	session_add(session, &(struct session_output){
				     .ctx = line, .tick = show_progress, .finish = hide_progress });
}

struct so_far {
	struct session *session;
	struct work_queue *queue;
};

static void print_so_far(void *results, void *summary)
{
	summary_finish(summary);
	results_write_so_far(results, summary);
	summary_free(summary);
}

static bool report_if_wanted(void *ctx, const struct live_tick *tick)
{
	const struct so_far *so_far = ctx;
	struct session *session = so_far->session;
	struct analysis *analysis = &session->analysis;

	if (!tick->report_wanted)
		return true;
	if (output_is_full(&session->results.output) || work_queue_is_full(so_far->queue)) {
		notice("the report so far was dropped, because the output is too slow");
		return true;
	}

	uint64_t now_ns = live_checkpoint(session->live);

	/* The checkpoint's EV_CLOSING has emptied the lists of what is unfinished. */
	timeline_list_open(analysis->timeline, analysis->first.unfinished, analysis->first.ctx);
	work_queue_add(so_far->queue, summary_take(analysis->stats, now_ns, SUMMARY_ALL), 1);
	return true;
}

/* The reports so far must precede the final one. */
static void finish_so_far(void *ctx)
{
	const struct so_far *so_far = ctx;

	work_queue_drain(so_far->queue, NULL);
}

static int close_so_far(void *ctx, struct error *err)
{
	struct so_far *so_far = ctx;

	work_queue_free(so_far->queue);
	return 0;
}

void so_far_open(struct session *session)
{
	struct so_far *so_far = xcalloc(1, sizeof(*so_far));

	so_far->session = session;
	so_far->queue = work_queue_new(MAX_WAITING_REPORTS, print_so_far, &session->results);
	session_add(session, &(struct session_output){ .ctx = so_far,
						       .tick = report_if_wanted,
						       .finish = finish_so_far,
						       .close = close_so_far });
}
