/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The renderers behind report_write(). */
#pragma once

#include "report.h"

struct report {
	const struct summary *summary;
	const struct diagnosis *diagnosis; /* empty for a format that shows no findings */
	FILE *out;
	bool colour;
};

void render_json(const struct report *report);
void render_fio_json(const struct report *report);
void render_html(const struct report *report);
void render_btt(const struct report *report);
void render_prom(const struct report *report);
