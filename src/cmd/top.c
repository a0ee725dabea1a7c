/* SPDX-License-Identifier: GPL-2.0-or-later */
/* iolat top: a live view of a trace. */
#include <errno.h>

#include "cmd/selection.h"
#include "cmd/still_open.h"
#include "report/top/screen.h"
#include "report/top/terminal.h"
#include "session/analysis.h"
#include "session/live.h"
#include "stats/rolling.h"
#include "summary/snapshot.h"

#define DEFAULT_INTERVAL_NS NS_PER_S
#define RECENT_NS (5 * NS_PER_S) /* what the findings and the processes are judged over */

struct top {
	struct live *live;
	struct filter_spec selection;
	struct analysis analysis;
	struct rolling rolling;
	struct board *board;
	struct view view;
	uint64_t interval_ns, beats;
	bool entered;
};

static void top_free(struct top *top)
{
	board_free(top->board);
	free(top->board);
	rolling_free(&top->rolling);
	analysis_free(&top->analysis);
	live_free(&top->live);
}

static void update(struct top *top)
{
	uint64_t now_ns = live_checkpoint(top->live);
	bool is_old = now_ns - top->rolling.stats->start_ns >= RECENT_NS;

	still_open_list(&top->analysis, now_ns, top->analysis.first.unfinished,
			top->analysis.first.ctx);
	board_add_round(top->board, top->analysis.stats, now_ns);

	struct stats *rolling = stats_so_far(top->rolling.stats, now_ns);

	board_take_rolling(top->board, rolling, is_old);
	stats_so_far_free(rolling);
	if (is_old)
		rolling_restart(&top->rolling, now_ns);
}

static bool tick(void *ctx, uint64_t elapsed_ns)
{
	struct top *top = ctx;
	uint64_t beats = elapsed_ns / top->interval_ns;
	bool is_stale = !top->entered;

	if (!top->entered)
		terminal_enter();
	top->entered = true;
	is_stale |= screen_read_keys(&top->view, top->board);
	if (beats > top->beats && !top->view.paused) {
		update(top);
		is_stale = true;
	}
	top->beats = beats;
	if (is_stale)
		screen_draw(&top->view, top->board);
	return !top->view.quit;
}

enum exit_status cmd_top(const struct options *options)
{
	CLEANUP(top_free) struct top top = { .board = xcalloc(1, sizeof(*top.board)) };
	struct results results = { .output.file = stdout };
	struct live_hooks hooks = { .ctx = &top, .tick = tick };
	struct error err;

	if (options->child_argv) {
		notice("top needs the terminal to itself; run the COMMAND in another");
		return EXIT_REFUSED;
	}
	if (terminal_check(&err) || selection_parse(options, &top.selection, &err) ||
	    live_open(options, &top.live, &err))
		return exit_with(EXIT_REFUSED, &err);
	selection_warn_of_cgroups(&top.selection);
	top.interval_ns = options->interval_ns ?: DEFAULT_INTERVAL_NS;
	top.board->shows_idle = options->operands.count;
	top.view.phase = options->light ? HEAT_D2C : HEAT_Q2C;
	rolling_init(&top.rolling);
	analysis_init_filtered(&top.analysis, &top.selection);
	top.rolling.stats->selection = top.analysis.stats->selection;

	struct io_observer io = stats_observer(top.rolling.stats);
	struct event_sink facts = rolling_sink(&top.rolling);

	analysis_follow(&top.analysis, &io, &facts);

	struct event_sink sink = analysis_sink(&top.analysis);
	int ret = live_run(top.live, &sink, &hooks, &err);
	enum exit_status status = EXIT_DONE;

	terminal_leave();
	if (live_started(top.live))
		status = options_generate(options) ?
				 analysis_report(&top.analysis, options, &results) :
				 analysis_verdict(&top.analysis);
	return ret ? exit_with(ret == -EINTR ? EXIT_DONE : EXIT_FAILED, &err) : status;
}
