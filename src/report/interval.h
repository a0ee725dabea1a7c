/* SPDX-License-Identifier: GPL-2.0-or-later */
/* -i: one line for a device's last interval. */
#pragma once

#include <stdio.h>

#include "summary/window.h"

struct interval {
	const struct device_info *device;
	const struct window *window;
	uint64_t start_ns;    /* of the trace */
	uint64_t unix_ns;     /* the end of the window */
	uint64_t lost_events; /* within it, on any device */
};

void report_interval_head(FILE *out);
void report_interval_text(const struct interval *interval, FILE *out);
void report_interval_json(const struct interval *interval, FILE *out);
