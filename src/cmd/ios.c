/* SPDX-License-Identifier: GPL-2.0-or-later */
/* iolat ios: one line for each request, live or from files. */
#include "report/ios.h"

#include "cmd/reading.h"
#include "session/analysis.h"

struct listing {
	struct ios_printer printer;
	struct output *output;
};

/* An existing output file is emptied only once the input has turned out to hold something. */
static void begin_at_start(void *ctx, const struct event *ev)
{
	struct listing *listing = ctx;

	if (ev->type != EV_START)
		return;
	listing->printer.out = output_begin(listing->output);
	ios_print_head(&listing->printer);
}

enum exit_status cmd_ios(const struct options *options)
{
	CLEANUP(reading_free) struct reading reading = { 0 };
	CLEANUP(analysis_free) struct analysis analysis = { 0 };
	struct error err;

	if (options->csv && options->json) {
		notice("give --csv or --json, not both");
		return EXIT_REFUSED;
	}
	if (reading_open(&reading, options, &err))
		return exit_with(EXIT_REFUSED, &err);

	struct filter *filter = filter_new(&reading.selection);
	struct listing listing = { .printer.filter = filter, .output = &reading.results.output };
	struct io_observer observer = ios_observer(&listing.printer);
	struct event_sink events = { begin_at_start, &listing };

	analysis_init_tapped(&analysis, filter, &observer, &events);
	listing.printer.stats = analysis.stats;
	listing.printer.form = options->json ? IOS_JSON : options->csv ? IOS_CSV : IOS_TEXT;

	struct event_sink sink = analysis_sink(&analysis);
	int ret = reading_send_events(&reading, &sink, &err);

	return reading_finish(
		&reading, reading.delivered ? analysis_verdict(&analysis) : EXIT_FAILED, ret, &err);
}
