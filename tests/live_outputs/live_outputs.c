/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Prints the outputs that only a live run has, from a file, so that they can be compared with
 * golden files. Their wall-clock times are those of this run.
 *
 *   live_outputs prom FILE                the metrics of --prom, at the end of the trace
 *   live_outputs text|json FILE MILLIS    the lines of -i, at that interval
 */
#include "report/prom.h"
#include "session/analysis.h"
#include "session/input.h"
#include "session/intervals.h"

struct ticker {
	struct event_sink next;
	struct intervals *intervals;
};

/* The times of the block events take the place of the live loop's clock. */
static void tick_and_forward(void *ctx, const struct event *ev)
{
	struct ticker *ticker = ctx;

	if (ev->type < NR_BLOCK_EVENTS)
		intervals_tick(ticker->intervals, ev->time_ns);
	event_send(&ticker->next, ev);
}

int main(int argc, char **argv)
{
	bool prom = argc == 3 && !strcmp(argv[1], "prom");

	if (!prom && argc != 4) {
		fputs("usage: live_outputs prom FILE, or live_outputs text|json FILE MILLIS\n",
		      stderr);
		return EXIT_REFUSED;
	}

	const char *path = argv[2];
	struct options options = {
		.json = !strcmp(argv[1], "json"),
		.interval_ns = prom ? 0 : strtoull(argv[3], NULL, 10) * NS_PER_MS,
	};
	CLEANUP(analysis_free) struct analysis analysis = { 0 };
	CLEANUP(input_free) struct input *input = NULL;
	struct output output = { .file = stdout };
	struct error err;

	if (input_open(&path, 1, &input, &err))
		return exit_with(EXIT_REFUSED, &err);
	analysis_init(&analysis);

	CLEANUP(intervals_free)
	struct intervals *intervals = intervals_new(&options, analysis.stats, &output);
	struct ticker ticker = { analysis_sink(&analysis), intervals };

	if (input_read_events(input, &(struct event_sink){ tick_and_forward, &ticker }, &err))
		return exit_with(EXIT_FAILED, &err);
	intervals_finish(intervals);
	if (prom)
		report_prom(analysis.stats, analysis.stats->end_ns, stdout);
	return EXIT_DONE;
}
