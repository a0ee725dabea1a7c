/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Prints the outputs that only a live run has, from a file, so that they can be compared with
 * golden files. Their wall-clock times are those of this run.
 *
 *   live_outputs prom FILE                the metrics of --prom, at the end of the trace
 *   live_outputs text|json FILE MILLIS    the lines of -i, at that interval
 */
#include "report.h"
#include "session/input.h"
#include "session/outputs.h"

struct ticker {
	struct event_sink next;
	struct session *session;
};

/* The times of the block events take the place of the live loop's clock. */
static void tick_and_forward(void *ctx, const struct event *ev)
{
	struct ticker *ticker = ctx;

	if (ev->type < NR_BLOCK_EVENTS)
		session_tick(ticker->session, &(struct live_tick){ .now_ns = ev->time_ns });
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
	struct results_options results = { .format = strcmp(argv[1], "json") ? RESULTS_TEXT :
									       RESULTS_JSON };
	CLEANUP(session_free) struct session session = { 0 };
	CLEANUP(input_free) struct input *input = NULL;
	struct error err;

	if (input_open(&path, 1, &input, &err) || results_open(&session.results, results, &err))
		return exit_with(EXIT_REFUSED, &err);
	analysis_init(&session.analysis, NULL);
	intervals_open(&session, prom ? 0 : strtoull(argv[3], NULL, 10) * NS_PER_MS, false);

	struct ticker ticker = { analysis_sink(&session.analysis), &session };

	if (input_read_events(input, &(struct event_sink){ tick_and_forward, &ticker }, &err))
		return exit_with(EXIT_FAILED, &err);
	session_finish(&session);

	CLEANUP(summary_cleanup) struct summary *summary = summary_new(session.analysis.stats);

	if (prom)
		report_write(REPORT_PROM, summary, stdout, false);
	return session_close(&session, EXIT_DONE, 0, &err);
}
