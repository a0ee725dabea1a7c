/* SPDX-License-Identifier: GPL-2.0-or-later */
/* For how long a number, such as the requests in flight, stood at each level. Zeroed is empty. */
#pragma once

#include "util/base.h"

struct gauge {
	uint64_t since_ns; /* set it to the window's start */
	uint32_t level, max;
	uint64_t *ns_at; /* by level, up to max */
	size_t capacity;
};

void gauge_grow(struct gauge *gauge);
void gauge_free(struct gauge *gauge);
double gauge_mean(const struct gauge *gauge);
double gauge_area(const struct gauge *gauge, uint64_t now_ns); /* level times time, so far */

/* For a number that was only sampled, at until_ns. Of the time before, only its mean comes out
 * right. */
void gauge_add_period(struct gauge *gauge, uint64_t from_ns, uint64_t until_ns, uint64_t area,
		      uint32_t level);

/* A change of 0 just brings it up to time_ns. */
static inline void gauge_move(struct gauge *gauge, uint64_t time_ns, int change)
{
	if (unlikely(gauge->level + 1 >= gauge->capacity))
		gauge_grow(gauge);
	if (likely(time_ns > gauge->since_ns)) {
		gauge->ns_at[gauge->level] += time_ns - gauge->since_ns;
		gauge->since_ns = time_ns;
	}
	gauge->level += change;
	gauge->max = MAX(gauge->max, gauge->level);
}
