/* SPDX-License-Identifier: GPL-2.0-or-later */
/* iolat report: the report of a live trace, or btt's tables, from files. */

#include "report.h"
#include "cmd/reading.h"
#include "stats/btt.h"

/* With no more I/Os than this, a capture without completions may show a device that hangs. */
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

enum exit_status cmd_report(const struct options *options)
{
	CLEANUP(reading_free) struct reading reading = { 0 };
	struct session *session = &reading.session;
	struct analysis *analysis = &session->analysis;
	enum exit_status status = EXIT_FAILED;
	struct error err;

	if (options->btt && (options->json || options->html)) {
		notice("--btt prints text; it does not go with %s",
		       options->json ? "JSON" : "--html");
		return EXIT_REFUSED;
	}
	if (reading_open(&reading, options, &err))
		return exit_with(EXIT_REFUSED, &err);
	analysis_init(analysis, &(struct analysis_options){ &session->selection,
							    .follower_selects = options->btt,
							    .keep_spans = options->html });

	struct btt *btt = options->btt ? btt_new(analysis->filter) : NULL;

	analysis->stats->btt = btt;
	if (btt)
		analysis_follow(analysis, &(struct follower){ .io = btt_observer(btt),
							      .events = btt_sink(btt) });

	struct event_sink sink =
		intervals_open_for_file(session, options->interval_ns, analysis_sink(analysis));
	int ret = reading_send_events(&reading, sink, &err);

	if (!ret)
		session_finish(session);
	ret = ret ?: check_completions(analysis->stats, &err);
	if (!ret && btt) {
		CLEANUP(summary_cleanup) struct summary *summary = summary_new(analysis->stats);

		report_write(REPORT_BTT, summary, reading_output(&reading), false);
	}
	if (!ret)
		status = btt ? analysis_verdict(analysis) :
			       analysis_report(analysis, &session->results);
	if (btt)
		btt_free(btt);
	return session_close(session, status, ret, &err);
}
