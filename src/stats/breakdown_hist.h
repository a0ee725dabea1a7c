/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The parts of many latencies, summed by how long the whole took. A zeroed struct is empty. */
#pragma once

#include "util/hist.h"

#define BAND_MAX_PARTS 10

/* All whose latency falls in one bucket of a histogram. */
struct band {
	uint64_t count;
	uint64_t part_ns[BAND_MAX_PARTS];
};

struct bands {
	struct band *rows[HIST_ROWS];
};

void bands_free(struct bands *bands);

/* Counts one latency. The caller adds its parts to the band. */
static inline struct band *bands_add(struct bands *bands, uint64_t total_ns)
{
	struct hist_place place = hist_place(total_ns);

	if (unlikely(!bands->rows[place.row]))
		bands->rows[place.row] = xcalloc(HIST_ROW_BUCKETS, sizeof(struct band));

	struct band *band = &bands->rows[place.row][place.column];

	band->count++;
	return band;
}

struct band_means {
	uint64_t count;
	double part_ns[BAND_MAX_PARTS];
};

struct band_means bands_all(const struct bands *bands);
struct band_means bands_slowest_percent(const struct bands *bands); /* rounded up */
