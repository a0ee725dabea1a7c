/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Names that more than one renderer uses. */
#pragma once

#include "model/io.h"
#include "summary/summary.h"

extern const struct part_def {
	const char *name, *phrase, *label;
} budget_defs[NR_BUDGET_PARTS];

extern const struct layer_def {
	const char *name, *phrase;
} layer_defs[NR_LAYER_METHODS];

extern const char *const stage_names[NR_STAGES];
