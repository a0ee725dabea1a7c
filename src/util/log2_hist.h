/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sizes and distances, counted by the next power of two. A zeroed struct is empty. */
#pragma once

#include "util/base.h"

#define SPREAD_BINS 64

struct spread {
	uint64_t count, min, max;
	unsigned __int128 sum;
	uint64_t bin[SPREAD_BINS]; /* bin n: above 2^(n-1), up to 2^n; bin 0 takes 0 as well */
};

static inline void spread_add(struct spread *spread, uint64_t value)
{
	unsigned int bin = value > 1 ? 64 - __builtin_clzll(value - 1) : 0;

	spread->bin[MIN(bin, SPREAD_BINS - 1)]++;
	if (unlikely(value < spread->min || !spread->count))
		spread->min = value;
	spread->max = MAX(spread->max, value);
	spread->sum += value;
	spread->count++;
}

static inline double spread_mean(const struct spread *spread)
{
	return spread->count ? (double)spread->sum / spread->count : 0;
}
