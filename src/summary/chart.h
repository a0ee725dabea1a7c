/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Distributions cut into the few rows that a terminal can show. */
#pragma once

#include "util/depth_hist.h"
#include "util/hist.h"

#define CHART_MAX_ROWS 66
#define CHART_SERIES 2

/* Two series on common rows. Row edges are bucket edges, so the counts are exact. */
struct chart {
	size_t nr_rows;
	struct {
		uint64_t low, high; /* high is the next row's low */
		uint64_t amount[CHART_SERIES];
	} rows[CHART_MAX_ROWS];
	uint64_t total[CHART_SERIES], peak[CHART_SERIES];
};

/* Counts of latencies: a row for each power of two, or finer if they lie close together. */
void chart_latencies(struct chart *chart, const struct dist *left, const struct dist *right);

/* Nanoseconds by level: a row for each level up to 4, then for each power of two. */
void chart_levels(struct chart *chart, const struct depth_hist *left,
		  const struct depth_hist *right);
