/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The default command: trace, with or without a load of our own, and report. */
#include <errno.h>
#include <inttypes.h>

#include "cmd/selection.h"
#include "recording/renumber.h"
#include "session/flight.h"
#include "session/intervals.h"
#include "session/live.h"
#include "session/metrics.h"
#include "session/recording.h"
#include "util/text.h"

#define PROGRESS_EVERY_NS (250 * NS_PER_MS)

struct progress_line {
	bool wanted, showing;
	uint64_t shown_ns, shown_ios;
};

/* The parts that an option adds are NULL without it. */
struct run {
	const struct options *options;
	struct filter_spec selection;
	struct live *live;
	struct results results;
	struct analysis analysis;
	struct progress_line line;
	struct renumberer *renumberer;
	struct recording *recording;
	struct flight *flight;
	struct metrics *metrics;
	struct intervals *intervals;
};

static void run_free(struct run *run)
{
	intervals_free(&run->intervals);
	metrics_free(&run->metrics);
	flight_free(&run->flight);
	recording_free(&run->recording);
	renumberer_free(run->renumberer);
	analysis_free(&run->analysis);
	results_free(&run->results);
	live_free(&run->live);
}

static void show_progress(struct progress_line *line, const struct stats *stats,
			  uint64_t elapsed_ns)
{
	if (!line->wanted || elapsed_ns - line->shown_ns < PROGRESS_EVERY_NS)
		return;

	struct progress progress = stats_progress(stats);
	double iops =
		(double)(progress.ios - line->shown_ios) * NS_PER_S / (elapsed_ns - line->shown_ns);

	fprintf(stderr, "\r%.1f s, %" PRIu64 " I/Os, %s IOPS%s; Ctrl-C for the report\033[K",
		(double)elapsed_ns / NS_PER_S, progress.ios, text_rate(iops).s,
		progress.lost_events ? ", events lost" : "");
	line->showing = true;
	line->shown_ns = elapsed_ns;
	line->shown_ios = progress.ios;
}

static void hide_progress(struct progress_line *line)
{
	if (line->showing)
		fputs("\r\033[K", stderr);
	line->showing = false;
}

static bool tick(void *ctx, uint64_t elapsed_ns)
{
	struct run *run = ctx;
	uint64_t now_ns = live_now_ns(run->live);

	show_progress(&run->line, run->analysis.stats, elapsed_ns);
	intervals_tick(run->intervals, now_ns);
	metrics_tick(run->metrics, run->analysis.stats, now_ns);
	flight_tick(run->flight, now_ns);
	return recording_tick(run->recording, elapsed_ns);
}

static void report_so_far(void *ctx)
{
	struct run *run = ctx;

	hide_progress(&run->line);
	analysis_report_so_far(&run->analysis, run->options, &run->results.output,
			       live_checkpoint(run->live));
}

static int open_outputs(struct run *run, struct error *err)
{
	const struct options *options = run->options;
	int ret = results_open(&run->results, options, err);

	ret = ret ?: recording_open(options, &run->recording, err);
	ret = ret ?: metrics_open(options, &run->metrics, err);
	return ret ?: flight_open(options, &run->flight, err);
}

/* The analysis sees the stream as it is saved, so that a replay cannot come out differently. */
static struct event_sink connect_parts(struct run *run)
{
	const struct options *options = run->options;

	analysis_init_filtered(&run->analysis, &run->selection);
	if (options->html)
		analysis_keep_spans(&run->analysis);
	flight_follow(run->flight, &run->analysis);
	run->intervals = intervals_new(options, run->analysis.stats, &run->results.output);
	/* It would share its line with a COMMAND's output, the intervals or the notes of --flight.
	 */
	run->line.wanted = text_is_terminal(STDERR_FILENO) && !options->child_argv &&
			   !run->intervals && !run->flight;

	struct event_sink sink = analysis_sink(&run->analysis);

	if (!run->recording && !run->flight)
		return sink;
	sink = recording_sink(run->recording, flight_sink(run->flight, sink));
	run->renumberer = renumberer_new(&sink, run->analysis.timeline);
	return renumberer_sink(run->renumberer);
}

static enum exit_status finish(struct run *run)
{
	enum exit_status status = EXIT_DONE;
	struct error err;

	/* The files come first: a reader of the report that has gone away ends the process. */
	if (recording_close(&run->recording, &err))
		status = exit_with(EXIT_FAILED, &err);
	if (metrics_finish(run->metrics, run->analysis.stats, &err))
		status = exit_with(EXIT_FAILED, &err);
	if (flight_finish(run->flight, &err))
		status = exit_with(EXIT_FAILED, &err);
	intervals_finish(run->intervals);

	enum exit_status reported = analysis_report(&run->analysis, run->options, &run->results);

	return status ?: reported;
}

static enum exit_status describe(const struct run *run)
{
	const struct options *options = run->options;
	struct error err;

	if (output_check(NULL, &err))
		return exit_with(EXIT_REFUSED, &err);
	if (results_check(options, &err) || recording_check(options, &err) ||
	    metrics_check(options, &err))
		notice("a real run would be refused: %s", err.text);
	live_describe(run->live, stdout);
	return EXIT_DONE;
}

enum exit_status cmd_trace(const struct options *options)
{
	CLEANUP(run_free) struct run run = { .options = options };
	struct live_hooks hooks = { &run, tick, report_so_far };
	struct error err;

	if (selection_parse(options, &run.selection, &err) || live_open(options, &run.live, &err))
		return exit_with(EXIT_REFUSED, &err);
	selection_warn_of_cgroups(&run.selection);
	if (options->dry_run)
		return describe(&run);
	if (open_outputs(&run, &err))
		return exit_with(EXIT_REFUSED, &err);

	struct event_sink sink = connect_parts(&run);
	int ret = live_run(run.live, &sink, &hooks, &err);

	hide_progress(&run.line);
	if (!live_started(run.live))
		return exit_with(ret == -EINTR	     ? EXIT_DONE :
				 options->child_argv ? EXIT_REFUSED :
						       EXIT_FAILED,
				 &err);

	enum exit_status status = finish(&run);

	return ret ? exit_with(EXIT_FAILED, &err) : status;
}
