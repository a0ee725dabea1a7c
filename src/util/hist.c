/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "util/hist.h"

#include <math.h>

#define NR_BUCKETS (HIST_ROWS * HIST_ROW_BUCKETS)

void hist_free(struct hist *hist)
{
	for (size_t row = 0; hist->count && row < HIST_ROWS; row++)
		if (hist->rows[row])
			free(hist->rows[row]);
	*hist = (struct hist){ 0 };
}

__attribute_noinline__ void hist_add_any(struct hist *hist, uint64_t value)
{
	struct hist_place place = hist_place(value);
	uint64_t **row = &hist->rows[place.row];

	if (unlikely(!*row))
		*row = xcalloc(HIST_ROW_BUCKETS, sizeof(**row));
	(*row)[place.column]++;
	if (unlikely(value < hist->min || !hist->count))
		hist->min = value;
	hist->max = MAX(hist->max, value);
	hist->count++;
	hist->sum += value;
	hist->sum_of_squares += (unsigned __int128)value * value;
}

void hist_merge(struct hist *into, const struct hist *from)
{
	if (!from->count)
		return;
	for (size_t row = 0; row < HIST_ROWS; row++) {
		if (!from->rows[row])
			continue;
		if (!into->rows[row])
			into->rows[row] = xcalloc(HIST_ROW_BUCKETS, sizeof(uint64_t));
		for (size_t i = 0; i < HIST_ROW_BUCKETS; i++)
			into->rows[row][i] += from->rows[row][i];
	}
	into->min = into->count ? MIN(into->min, from->min) : from->min;
	into->max = MAX(into->max, from->max);
	into->count += from->count;
	into->sum += from->sum;
	into->sum_of_squares += from->sum_of_squares;
}

/* Finds the first bucket in use from *index on, and moves *index past it. */
static bool next_bucket(const struct hist *hist, size_t *index, struct bucket *bucket)
{
	while (*index < NR_BUCKETS) {
		size_t row = *index / HIST_ROW_BUCKETS, column = *index % HIST_ROW_BUCKETS;

		*index += hist->rows[row] ? 1 : HIST_ROW_BUCKETS;
		if (!hist->rows[row] || !hist->rows[row][column])
			continue;

		unsigned int shift = row ? row - 1 : 0;

		bucket->low = (uint64_t)(column + (row ? HIST_ROW_BUCKETS : 0)) << shift;
		bucket->high = bucket->low + ((1ULL << shift) - 1);
		bucket->count = hist->rows[row][column];
		return true;
	}
	return false;
}

uint64_t hist_quantile(const struct hist *hist, uint64_t parts, uint64_t whole)
{
	uint64_t rank = ((unsigned __int128)hist->count * parts + whole - 1) / whole, seen = 0;
	struct bucket bucket;

	if (rank >= hist->count)
		return hist->max;
	for (size_t index = 0; rank > 1 && next_bucket(hist, &index, &bucket);) {
		seen += bucket.count;
		if (seen >= rank) {
			uint64_t middle = bucket.low + (bucket.high - bucket.low) / 2;

			return MIN(MAX(middle, hist->min), hist->max);
		}
	}
	return hist->min;
}

/*
 * The sample standard deviation, as in fio. It is computed relative to the minimum, where the
 * integer sums are still exact.
 */
static double standard_deviation(const struct hist *hist)
{
	unsigned __int128 base = (unsigned __int128)hist->min * hist->count;
	long double sum = hist->sum - base;
	long double squares = hist->sum_of_squares - hist->min * (2 * hist->sum - base);

	if (hist->count < 2)
		return 0;
	return sqrtl(fmaxl(0, squares - sum * sum / hist->count) / (hist->count - 1));
}

struct dist hist_dist(const struct hist *hist)
{
	if (!hist->count)
		return (struct dist){ 0 };

	struct dist dist = {
		.count = hist->count,
		.min = hist->min,
		.max = hist->max,
		.sum = hist->sum,
		.mean = (long double)hist->sum / hist->count,
		.stddev = standard_deviation(hist),
		.p50 = hist_quantile(hist, 50, 100),
		.p90 = hist_quantile(hist, 90, 100),
		.p99 = hist_quantile(hist, 99, 100),
		.p999 = hist_quantile(hist, 999, 1000),
	};
	struct bucket bucket;

	for (size_t index = 0; next_bucket(hist, &index, &bucket);)
		dist.nr_buckets++;
	dist.buckets = xcalloc(dist.nr_buckets, sizeof(bucket));
	for (size_t index = 0, i = 0; next_bucket(hist, &index, &bucket);)
		dist.buckets[i++] = bucket;
	return dist;
}

void dist_free(struct dist *dist)
{
	free(dist->buckets);
	*dist = (struct dist){ 0 };
}

bool hist_contains(const struct hist *now, const struct hist *before)
{
	for (size_t row = 0; row < HIST_ROWS; row++)
		for (size_t i = 0; before->rows[row] && i < HIST_ROW_BUCKETS; i++)
			if (before->rows[row][i] > (now->rows[row] ? now->rows[row][i] : 0))
				return false;
	return now->sum >= before->sum;
}

struct hist hist_difference(const struct hist *now, const struct hist *before)
{
	struct hist delta = { 0 };
	struct bucket bucket;

	if (now->count == before->count)
		return delta;
	hist_merge(&delta, now);
	for (size_t row = 0; row < HIST_ROWS; row++)
		for (size_t i = 0; delta.rows[row] && before->rows[row] && i < HIST_ROW_BUCKETS;
		     i++)
			delta.rows[row][i] -= before->rows[row][i];
	delta.count -= before->count;
	delta.sum -= before->sum;
	delta.sum_of_squares -= before->sum_of_squares;
	for (size_t index = 0, seen = 0; next_bucket(&delta, &index, &bucket); seen++) {
		if (!seen)
			delta.min = MAX(now->min, bucket.low);
		delta.max = MIN(now->max, bucket.high);
	}
	return delta;
}
