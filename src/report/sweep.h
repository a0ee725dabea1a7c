/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Renders a sweep, as far as it was measured. */
#pragma once

#include <stdio.h>

#include "compare/sweep.h"

void report_sweep_text(const struct sweep *sweep, FILE *out, bool colour);
json_t *json_sweep(const struct sweep *sweep);
