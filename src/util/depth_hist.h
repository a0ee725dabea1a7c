/* SPDX-License-Identifier: GPL-2.0-or-later */
/* For how long a number, such as the requests in flight, stood at each level. Zeroed is empty. */
#pragma once

#include "util/base.h"

/* The highest queue depth that a light trace can report. */
#define MAX_LEVEL (1U << 18)

struct depth_hist {
	uint64_t since_ns; /* set it to the window's start */
	uint32_t level, max;
	uint64_t *ns_at; /* by level, up to max */
	size_t capacity;
};

void depth_hist_grow(struct depth_hist *depth_hist);
void depth_hist_free(struct depth_hist *depth_hist);
double depth_hist_mean(const struct depth_hist *depth_hist);

/* Returns the integral of the level over time, up to now_ns. */
double depth_hist_area(const struct depth_hist *depth_hist, uint64_t now_ns);

/*
 * Adds a period for which only the integral of the level and its value at until_ns are known. The
 * mean over that period comes out right, but the distribution does not.
 */
void depth_hist_add_period(struct depth_hist *depth_hist, uint64_t from_ns, uint64_t until_ns,
			   uint64_t area, uint32_t level);

/* A change of 0 just brings it up to time_ns. */
static inline void depth_hist_move(struct depth_hist *depth_hist, uint64_t time_ns, int change)
{
	if (unlikely(depth_hist->level + 1 >= depth_hist->capacity))
		depth_hist_grow(depth_hist);
	if (likely(time_ns > depth_hist->since_ns)) {
		depth_hist->ns_at[depth_hist->level] += time_ns - depth_hist->since_ns;
		depth_hist->since_ns = time_ns;
	}
	depth_hist->level += change;
	depth_hist->max = MAX(depth_hist->max, depth_hist->level);
}
