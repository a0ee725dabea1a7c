/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where a command's results go: standard output or -o, and the page of --html. */
#pragma once

#include "cmd/options.h"
#include "os/output.h"

struct results {
	struct output output, html; /* a member's file is NULL unless it is open */
};

/* What results_open() would refuse, for a dry run. Changes nothing on disk. */
int results_check(const struct options *options, struct error *err);

/* After the inputs and targets have been opened, and before the work begins. */
int results_open(struct results *results, const struct options *options, struct error *err);
int results_close(struct results *results, struct error *err);

/* Closes what is still open, and removes new files that were never begun. */
void results_free(struct results *results);
