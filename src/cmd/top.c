/* SPDX-License-Identifier: GPL-2.0-or-later */
/* iolat top: a live view of a trace. */
#include "cmd/commands.h"
#include "report/top/terminal.h"

enum exit_status cmd_top(const struct options *options)
{
	CLEANUP(session_free) struct session session = { 0 };
	enum exit_status status = EXIT_DONE;
	struct error err;

	if (options->child_argv) {
		notice("top needs the terminal to itself; run the COMMAND in another");
		return EXIT_REFUSED;
	}
	if (terminal_check(&err) || selection_parse(options, &session.selection, &err) ||
	    live_open(options_for_live(options), &session.live, &err) ||
	    output_open(&session.results.output, NULL, &err))
		return exit_with(EXIT_REFUSED, &err);
	selection_warn_of_cgroups(&session.selection);
	analysis_init(&session.analysis,
		      &(struct analysis_options){ .selection = &session.selection });
	top_open(&session, options->interval_ns, options->operands.count, options->light);

	int ret = session_run(&session, analysis_sink(&session.analysis), &err);

	if (session.live->started)
		status = options_generate(options) ?
				 analysis_report(&session.analysis, &session.results) :
				 analysis_verdict(&session.analysis);
	return session_close(&session, status, ret, &err);
}
