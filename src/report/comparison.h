/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The text and the JSON of `iolat diff` and `iolat sweep`. */
#pragma once

#include "compare/diff.h"
#include "compare/sweep.h"

void report_diff_text(const struct diff *diff, FILE *out, bool colour);
json_t *json_diff(const struct diff *diff);

/* A sweep that stopped early is rendered as far as it was measured. */
void report_sweep_text(const struct sweep *sweep, FILE *out, bool colour);
json_t *json_sweep(const struct sweep *sweep);
