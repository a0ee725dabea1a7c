/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One line for each request, or for each bio of a device that has no requests. */
#pragma once

#include <stdio.h>

#include "correlate/filter.h"
#include "stats/stats.h"

enum ios_form {
	IOS_TEXT,
	IOS_CSV,
	IOS_JSON,
};

struct ios_printer {
	FILE *out;
	enum ios_form form;
	const struct filter *filter;
	const struct stats *stats; /* for the names of devices and cgroups */
};

void ios_print_head(const struct ios_printer *printer);

/* It takes all I/O, and asks the filter itself. */
struct io_observer ios_observer(struct ios_printer *printer);
