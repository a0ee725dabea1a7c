/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The default command: trace, with or without a generated load, and report. */

#include "cmd/commands.h"

static struct output_options output_options(const struct options *options)
{
	return (struct output_options){ options->record, options->prom, options->interval_ns,
					options->overwrite, options->child_argv };
}

static int open_outputs(struct session *session, const struct options *options, struct error *err)
{
	struct output_options outputs = output_options(options);
	struct flight_options flight = options->flight;
	int ret = results_open(&session->results, options_for_results(options), err);

	flight.block_only = options->block_only;
	flight.no_paths = options->no_paths;
	ret = ret ?: recording_open(session, &outputs, err);
	ret = ret ?: metrics_open(session, &outputs, err);
	ret = ret ?: flight_open(session, &flight, err);
	if (ret)
		return ret;
	/* The progress line would get mixed up with whatever else is printed during the run. */
	if (!options->child_argv && !options->interval_ns && !options->flight.dir)
		progress_open(session);
	intervals_open(session, options->interval_ns, options->operands.count);
	so_far_open(session);
	return 0;
}

static enum exit_status dry_run(const struct live *live, const struct options *options)
{
	struct output_options outputs = output_options(options);
	struct error err;

	if (output_check(NULL, &err))
		return exit_with(EXIT_REFUSED, &err);
	if (results_check(options_for_results(options), &err) || recording_check(&outputs, &err) ||
	    metrics_check(&outputs, &err))
		notice("a real run would be refused: %s", err.text);
	gen_describe(live->gen, stdout);
	return EXIT_DONE;
}

enum exit_status cmd_trace(const struct options *options)
{
	CLEANUP(session_free) struct session session = { 0 };
	struct analysis_options counting = { .selection = &session.selection,
					     .keep_spans = options->html };
	enum exit_status status = EXIT_DONE;
	struct error err;

	if (selection_parse(options, &session.selection, &err) ||
	    live_open(options_for_live(options), &session.live, &err))
		return exit_with(EXIT_REFUSED, &err);
	selection_warn_of_cgroups(&session.selection);
	if (options->dry_run)
		return dry_run(session.live, options);
	analysis_init(&session.analysis, &counting);
	if (open_outputs(&session, options, &err))
		return exit_with(EXIT_REFUSED, &err);

	int ret = session_run(&session, analysis_sink(&session.analysis), &err);

	if (session.live->started)
		status = analysis_report(&session.analysis, &session.results);
	else if (options->child_argv && ret != -EINTR)
		return exit_with(EXIT_REFUSED, &err);
	return session_close(&session, status, ret, &err);
}
