/* SPDX-License-Identifier: GPL-2.0-or-later */
/* top: a live view of the trace. A thread of its own reads the keys and draws. */
#include "os/thread.h"
#include "report/top/board.h"
#include "report/top/terminal.h"
#include "session/outputs.h"

#define DEFAULT_INTERVAL_NS NS_PER_S
/* The findings on the screen are about the last few seconds, so older samples are of no use. */
#define MIN_SAMPLED_NS (30 * NS_PER_S)

struct top {
	struct session *session;
	uint64_t interval_ns;
	uint64_t number;	  /* of the current interval */
	struct work_queue *queue; /* of one item at most */

	/* These belong to the queue's thread while the queue is full. */
	struct board board;
	struct view view;
	bool entered, leaving;
};

static struct summary *take_summary(struct top *top)
{
	struct analysis *analysis = &top->session->analysis;
	uint64_t now_ns = live_checkpoint(top->session->live);

	analysis_list_open(analysis, now_ns, analysis->first.unfinished, analysis->first.ctx);
	return summary_take(analysis->stats, now_ns, SUMMARY_DIAGNOSIS);
}

static void start(void *ctx)
{
	terminal_give_up_signals();
}

/* The item is a new summary, or NULL if there are only keys to read. */
static void update_screen(void *ctx, void *item)
{
	struct top *top = ctx;
	CLEANUP(summary_cleanup) struct summary *summary = item;

	if (top->leaving) {
		terminal_leave();
		return;
	}
	if (!top->entered)
		terminal_enter();
	if (summary)
		board_add(&top->board, summary);
	if (screen_read_keys(&top->view, &top->board) || summary || !top->entered)
		screen_draw(&top->view, &top->board);
	top->entered = true;
}

/* While the terminal is stopped the queue stays full, and the next interval is a longer one. */
static bool tick(void *ctx, const struct live_tick *now)
{
	struct top *top = ctx;
	uint64_t number = now->elapsed_ns / top->interval_ns;

	if (work_queue_is_full(top->queue))
		return true;
	if (top->view.quit)
		return false;
	work_queue_add(top->queue,
		       number > top->number && !top->view.paused ? take_summary(top) : NULL, 1);
	top->number = number;
	return true;
}

/* The report goes to the same terminal, so waiting for it here holds up nothing else. */
static void finish(void *ctx)
{
	struct top *top = ctx;

	stderr_catch_up();
	work_queue_drain(top->queue, NULL);
	top->leaving = true;
	work_queue_add(top->queue, NULL, 1);
	work_queue_drain(top->queue, NULL);
}

static int close_top(void *ctx, struct error *err)
{
	struct top *top = ctx;

	work_queue_free(top->queue);
	board_free(&top->board);
	return 0;
}

void top_open(struct session *session, uint64_t interval_ns, bool shows_idle, bool light)
{
	struct top *top = xcalloc(1, sizeof(*top));

	top->session = session;
	session->analysis.stats->samplers.window_ns = MAX(MIN_SAMPLED_NS, 2 * interval_ns);
	session->analysis.stats->calls.forgetful = true;
	top->interval_ns = interval_ns ?: DEFAULT_INTERVAL_NS;
	top->board.shows_idle = shows_idle;
	top->view.phase = light ? HEAT_D2C : HEAT_Q2C;
	top->queue = work_queue_new(1, update_screen, top);
	session_add(session, &(struct session_output){ .ctx = top,
						       .start = start,
						       .tick = tick,
						       .finish = finish,
						       .close = close_top });
}
