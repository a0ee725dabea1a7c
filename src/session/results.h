/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where a command's results go: standard output or -o, and the page of --html. */
#pragma once

#include "os/output.h"
#include "report.h"

enum exit_status {
	EXIT_DONE = 0,
	/* What was measured is still reported. */
	EXIT_FAILED = 1,
	/* Nothing was touched. */
	EXIT_REFUSED = 2,
	EXIT_LOSSY = 3,
	EXIT_REGRESSION = 4,
	/* `git bisect run` skips a commit on this status. */
	EXIT_INCONCLUSIVE = 125,
};

static inline enum exit_status exit_with(enum exit_status status, const struct error *err)
{
	notice("%s", err->text);
	return status;
}

struct results_options {
	const char *path; /* NULL for standard output */
	const char *html; /* NULL for no page */
	enum report_format format;
	bool overwrite;
};

/* It starts zeroed. An output's file is NULL unless it is open. */
struct results {
	struct output output, html;
	enum report_format format;
};

/* Refuses what results_open() would refuse, for a dry run. Changes nothing on disk. */
int results_check(struct results_options options, struct error *err);

/* Call it after the inputs and targets have been opened, and before the work begins. */
int results_open(struct results *results, struct results_options options, struct error *err);

/* Writes the page, if there is one, and the report. */
void results_write(struct results *results, const struct summary *summary);

/* Writes a report that more will follow. It may be called from any thread. */
void results_write_so_far(struct results *results, const struct summary *summary);

int results_close(struct results *results, struct error *err);

/* Closes what is still open, and removes new files to which nothing was written. */
void results_free(struct results *results);
