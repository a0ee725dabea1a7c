/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cmd/commands.h"

#define VERSION "0.1.0"

static enum exit_status (*const commands[NR_COMMANDS])(const struct options *) = {
	[CMD_TRACE] = cmd_trace,   [CMD_DEMO] = cmd_demo,     [CMD_CHECK] = cmd_check,
	[CMD_REPORT] = cmd_report, [CMD_EVENTS] = cmd_events, [CMD_IOS] = cmd_ios,
	[CMD_EXPORT] = cmd_export, [CMD_DIFF] = cmd_diff,     [CMD_SWEEP] = cmd_sweep,
	[CMD_TOP] = cmd_top,	   [CMD_REPLAY] = cmd_replay,
};

int main(int argc, char **argv)
{
	static char buffer[1 << 16];
	CLEANUP(options_free) struct options options = { 0 };
	enum exit_status status = EXIT_DONE;
	struct error err;

	if (options_parse(&options, argc, argv, &err))
		return exit_with(EXIT_REFUSED, &err);
	is_verbose = options.verbose;
	/* Short texts go straight to stdout. Holding them until the end keeps a failure's errno. */
	if (!isatty(STDOUT_FILENO))
		setvbuf(stdout, buffer, _IOFBF, sizeof(buffer));
	if (options.help)
		options_print_help(stdout);
	else if (options.version)
		puts("iolat " VERSION);
	else
		status = commands[options.command](&options);

	/* A command that failed has said why already. */
	if (status != EXIT_FAILED && (fflush(stdout) || ferror(stdout))) {
		notice("cannot write standard output: %m");
		return EXIT_FAILED;
	}
	return status;
}
