/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Where a clone's I/Os go. A lap covers each of its extents once; a pass is one lap, or as many as
 * the clone's amount takes. The same seed always gives the same pass.
 */
#pragma once

#include "gen/plan/plan.h"

enum step {
	STEP_IO,
	STEP_FILE_DONE, /* that file has had its share of this lap */
	STEP_LAP_DONE,	/* and another follows */
	STEP_PASS_DONE,
};

struct placement {
	size_t file; /* the index of the extent */
	uint64_t offset;
	uint32_t bytes;
};

struct pattern;

struct pattern *pattern_new(const struct clone *clone);
void pattern_free(struct pattern *pattern); /* accepts NULL */

/* Goes back to the start of every extent. */
void pattern_rewind(struct pattern *pattern, uint64_t seed);

/* Starts counting a pass from where the last one stopped. An endless pass is never done. */
void pattern_begin(struct pattern *pattern, bool endless);

/* Draws the direction of the next I/O. */
enum direction pattern_direction(struct pattern *pattern);

/* Whether the pass has no I/O left, though pattern_next() may still have files to finish. */
bool pattern_exhausted(const struct pattern *pattern);

enum step pattern_next(struct pattern *pattern, enum direction dir, struct placement *out);
