/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A histogram of 64-bit values with 64 buckets for each power of two, so a bucket's midpoint is
 * within 0.8% of every value in it. Values below 128 are exact, as are count, min, max and mean.
 * A zeroed struct is an empty histogram.
 */
#pragma once

#include "util/base.h"

#define HIST_ROW_BITS 6
#define HIST_ROW_BUCKETS (1U << HIST_ROW_BITS)
#define HIST_ROWS (64 - HIST_ROW_BITS + 1)

/* A histogram with no more values than this lists the buckets in use, to save memory. */
#define HIST_MAX_LISTED 256

struct listed_bucket {
	uint16_t index, count;
};

struct hist {
	uint64_t count, min, max;
	/*
	 * A value in this range changes neither min nor max, has a square that fits in 64 bits, and
	 * belongs to a row that is allocated and is not the first.
	 */
	uint64_t usual_from, usual_width;
	uint64_t **rows; /* HIST_ROWS of them, each allocated when first used; NULL while listed */
	unsigned __int128 sum;
	unsigned __int128 sum_of_squares;
	struct listed_bucket *listed; /* rising */
	size_t nr_listed;
};

void hist_free(struct hist *hist);
void hist_merge(struct hist *into, const struct hist *from);

/* Whether `now` has all the samples of `before`, as far as the buckets tell. */
bool hist_contains(const struct hist *now, const struct hist *before);

/* What was added to `before` to make `now`. Its min and max are only as good as its buckets. */
struct hist hist_difference(const struct hist *now, const struct hist *before);

struct hist_place {
	unsigned int row, column;
};

static inline struct hist_place hist_place(uint64_t value)
{
	unsigned int shift = top_bit(value | HIST_ROW_BUCKETS) - HIST_ROW_BITS;

	return (struct hist_place){ shift + (value >= HIST_ROW_BUCKETS),
				    (value >> shift) % HIST_ROW_BUCKETS };
}

/* Adds any value. hist_add() leaves to it those that need more than counting. */
void hist_add_any(struct hist *hist, uint64_t value);

static __always_inline void hist_add(struct hist *hist, uint64_t value)
{
	if (unlikely(value - hist->usual_from >= hist->usual_width)) {
		hist_add_any(hist, value);
		return;
	}

	uint64_t shift = top_bit(value) - HIST_ROW_BITS;

	hist->rows[shift + 1][(value >> shift) - HIST_ROW_BUCKETS]++;
	hist->count++;
	wide_add(&hist->sum, value);
	wide_add(&hist->sum_of_squares, value * value);
}

/* Adds the counts to coarser bins, of which each row has HIST_ROW_BINS. */
#define HIST_ROW_BINS 4
void hist_add_to_bins(const struct hist *hist, uint64_t bins[HIST_ROWS * HIST_ROW_BINS]);

/* The value that `parts` in `whole` of the samples do not exceed, by nearest rank; 0 if empty. */
uint64_t hist_quantile(const struct hist *hist, uint64_t parts, uint64_t whole);

struct bucket {
	uint64_t low, high; /* both inclusive */
	uint64_t count;
};

/* What a report shows of a histogram: a STAT. All zero if there are no samples. */
struct dist {
	uint64_t count, min, max;
	double sum, mean, stddev;
	uint64_t p50, p90, p99, p999;
	struct bucket *buckets; /* those in use, rising */
	size_t nr_buckets;
};

struct dist hist_dist(const struct hist *hist);
void dist_free(struct dist *dist);
