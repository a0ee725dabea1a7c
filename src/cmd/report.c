/* SPDX-License-Identifier: GPL-2.0-or-later */
/* iolat report: the report of a live trace, or btt's tables, from files. */
#include <errno.h>

#include "cmd/reading.h"
#include "report/text/btt.h"
#include "session/analysis.h"

/* Up to here, a capture in which nothing ends may be of a device that hangs. */
#define MAX_IOS_HANGING 256

static int check_completions(const struct stats *stats, struct error *err)
{
	uint64_t ios = 0;

	for (size_t i = 0; i < stats->nr_devices; i++)
		ios += stats->devices[i]->unfinished +
		       stats->devices[i]->counters[COUNTER_EVICTION];
	if (stats->input.absent & BIT(EV_COMPLETE) && ios > MAX_IOS_HANGING)
		return fail(
			err, ENODATA,
			"the capture has no C events, so no latency; iolat events prints what it has");
	return 0;
}

static int read_all(struct reading *reading, struct analysis *analysis, struct error *err)
{
	struct event_sink sink = analysis_sink(analysis);
	int ret = reading_send_events(reading, &sink, err);

	return ret ?: check_completions(analysis->stats, err);
}

static enum exit_status report_like_btt(struct reading *reading)
{
	CLEANUP(analysis_free) struct analysis analysis = { 0 };
	struct filter *filter = filter_new(&reading->selection);
	struct btt *btt = btt_new(filter);
	struct io_observer observer = btt_observer(btt);
	struct event_sink events = btt_sink(btt);
	enum exit_status status = EXIT_FAILED;
	struct error err;

	analysis_init_tapped(&analysis, filter, &observer, &events);

	int ret = read_all(reading, &analysis, &err);

	if (!ret) {
		report_btt(btt, output_begin(&reading->results.output));
		status = analysis_verdict(&analysis);
	}
	btt_free(btt);
	return reading_finish(reading, status, ret, &err);
}

enum exit_status cmd_report(const struct options *options)
{
	CLEANUP(reading_free) struct reading reading = { 0 };
	CLEANUP(analysis_free) struct analysis analysis = { 0 };
	struct error err;

	if (options->btt && (options->json || options->html)) {
		notice("--btt prints text; it does not go with %s",
		       options->json ? "JSON" : "--html");
		return EXIT_REFUSED;
	}
	if (reading_open(&reading, options, &err))
		return exit_with(EXIT_REFUSED, &err);
	if (options->btt)
		return report_like_btt(&reading);

	analysis_init_filtered(&analysis, &reading.selection);
	if (options->html)
		analysis_keep_spans(&analysis);
	if (read_all(&reading, &analysis, &err))
		return exit_with(EXIT_FAILED, &err);
	return analysis_report(&analysis, options, &reading.results);
}
