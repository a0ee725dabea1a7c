/* SPDX-License-Identifier: GPL-2.0-or-later */
/* iolat ios: one line for each request, live or from files. */
#include "report/ios.h"

#include "cmd/reading.h"

struct listing {
	struct ios_printer printer;
	struct reading *reading;
};

/* An existing output file is emptied only once the input has turned out to hold something. */
static void begin_at_start(void *ctx, const struct event *ev)
{
	struct listing *listing = ctx;

	ios_printer_feed(&listing->printer, ev);
	if (ev->type != EV_START)
		return;
	listing->printer.out = reading_output(listing->reading);
	ios_print_head(&listing->printer);
}

enum exit_status cmd_ios(const struct options *options)
{
	CLEANUP(reading_free) struct reading reading = { 0 };
	struct analysis *analysis = &reading.session.analysis;
	struct listing listing = { .reading = &reading };
	struct error err;

	if (options->csv && options->json) {
		notice("give --csv or --json, not both");
		return EXIT_REFUSED;
	}
	if (reading_open(&reading, options, &err))
		return exit_with(EXIT_REFUSED, &err);
	analysis_init(analysis, &(struct analysis_options){ .selection = &reading.session.selection,
							    .follower_selects = true });
	listing.printer.filter = analysis->filter;
	listing.printer.form = options->json ? IOS_JSON : options->csv ? IOS_CSV : IOS_TEXT;
	analysis_follow(analysis, &(struct follower){ .io = ios_observer(&listing.printer),
						      .events = { begin_at_start, &listing } });

	int ret = reading_send_events(&reading, analysis_sink(analysis), &err);

	ios_printer_free(&listing.printer);
	return session_close(&reading.session,
			     reading.delivered ? analysis_verdict(analysis) : EXIT_FAILED, ret,
			     &err);
}
