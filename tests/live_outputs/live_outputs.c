/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * live_outputs FILE prints the metrics that --prom would hold at the end of that trace, so that
 * they can be compared with golden files. Only a live run of iolat writes them.
 */
#include "report.h"
#include "session/analysis.h"
#include "session/input.h"

int main(int argc, char **argv)
{
	if (argc != 2) {
		fputs("usage: live_outputs FILE\n", stderr);
		return EXIT_REFUSED;
	}

	const char *path = argv[1];
	CLEANUP(analysis_free) struct analysis analysis = { 0 };
	CLEANUP(input_free) struct input *input = NULL;
	struct error err;

	analysis_init(&analysis, NULL);

	struct event_sink sink = analysis_sink(&analysis);

	if (input_open(&path, 1, &input, &err) || input_read_events(input, &sink, &err))
		return exit_with(EXIT_FAILED, &err);

	CLEANUP(summary_cleanup) struct summary *summary = summary_new(analysis.stats);

	report_write(REPORT_PROM, summary, stdout, false);
	return EXIT_DONE;
}
