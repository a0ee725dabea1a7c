/* SPDX-License-Identifier: GPL-2.0-or-later */
/* --html: one self-contained page, whose script draws the JSON that is embedded in it. */
#pragma once

#include "compare/diff.h"

#define HTML_FIRST_WORDS "<!DOCTYPE html>\n<!-- iolat -->\n"
#define HTML_MAX_BYTES 2000000

void report_html_diff(const struct diff *diff, FILE *out);
void report_html_sweep(json_t *sweep, FILE *out);
