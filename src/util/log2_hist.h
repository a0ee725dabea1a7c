/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sizes and distances, counted by the next power of two. A zeroed struct is empty. */
#pragma once

#include "util/base.h"

#define LOG2_HIST_BINS 64

struct log2_hist {
	uint64_t count, min, max;
	unsigned __int128 sum;
	uint64_t bin[LOG2_HIST_BINS]; /* bin n: above 2^(n-1), up to 2^n; bin 0 takes 0 as well */
};

static inline void log2_hist_add(struct log2_hist *log2_hist, uint64_t value)
{
	if (likely(value - 2 < INT64_MAX))
		log2_hist->bin[top_bit(value - 1) + 1]++;
	else
		log2_hist->bin[value > 1 ? LOG2_HIST_BINS - 1 : 0]++;
	/* An empty histogram has a max of 0, so its first value is either 0 or greater. */
	if (unlikely(value > log2_hist->max)) {
		log2_hist->min = log2_hist->count ? log2_hist->min : value;
		log2_hist->max = value;
	} else if (unlikely(value < log2_hist->min)) {
		log2_hist->min = value;
	}
	wide_add(&log2_hist->sum, value);
	log2_hist->count++;
}

static inline void log2_hist_merge(struct log2_hist *into, const struct log2_hist *from)
{
	if (!from->count)
		return;
	into->min = into->count ? MIN(into->min, from->min) : from->min;
	into->max = MAX(into->max, from->max);
	into->count += from->count;
	into->sum += from->sum;
	for (size_t i = 0; i < LOG2_HIST_BINS; i++)
		into->bin[i] += from->bin[i];
}

static inline double log2_hist_mean(const struct log2_hist *log2_hist)
{
	return log2_hist->count ? (double)log2_hist->sum / log2_hist->count : 0;
}
