/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "util/hist.h"

#include <math.h>

#define NR_BUCKETS (HIST_ROWS * HIST_ROW_BUCKETS)

void hist_free(struct hist *hist)
{
	for (size_t row = 0; hist->rows && row < HIST_ROWS; row++)
		free(hist->rows[row]);
	free(hist->rows);
	free(hist->listed);
	*hist = (struct hist){ 0 };
}

static size_t index_of(uint64_t value)
{
	struct hist_place place = hist_place(value);

	return place.row * HIST_ROW_BUCKETS + place.column;
}

static uint64_t *use_row(struct hist *hist, size_t row)
{
	if (unlikely(!hist->rows[row]))
		hist->rows[row] = xcalloc(HIST_ROW_BUCKETS, sizeof(uint64_t));
	return hist->rows[row];
}

/* Where the bucket is in the list, or else where it belongs. */
static size_t find_listed(const struct hist *hist, size_t index)
{
	size_t low = 0, high = hist->nr_listed;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (hist->listed[middle].index < index)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static uint64_t count_at(const struct hist *hist, size_t index)
{
	if (hist->rows) {
		const uint64_t *row = hist->rows[index / HIST_ROW_BUCKETS];

		return row ? row[index % HIST_ROW_BUCKETS] : 0;
	}

	size_t at = find_listed(hist, index);

	return at < hist->nr_listed && hist->listed[at].index == index ? hist->listed[at].count : 0;
}

static void make_rows(struct hist *hist)
{
	hist->rows = xcalloc(HIST_ROWS, sizeof(*hist->rows));
	for (size_t i = 0; i < hist->nr_listed; i++) {
		struct listed_bucket listed = hist->listed[i];

		use_row(hist, listed.index / HIST_ROW_BUCKETS)[listed.index % HIST_ROW_BUCKETS] =
			listed.count;
	}
	free(hist->listed);
	hist->listed = NULL;
	hist->nr_listed = 0;
}

/* Adds to one bucket, and to the histogram's count. */
static inline void add_at(struct hist *hist, size_t index, uint64_t count)
{
	if (!hist->rows && count > HIST_MAX_LISTED - hist->count)
		make_rows(hist);
	hist->count += count;
	if (hist->rows) {
		use_row(hist, index / HIST_ROW_BUCKETS)[index % HIST_ROW_BUCKETS] += count;
		return;
	}

	size_t at = find_listed(hist, index), nr = hist->nr_listed;

	if (at >= nr || hist->listed[at].index != index) {
		/* The list's room is the next power of two. */
		if (!(nr & (nr - 1)))
			hist->listed =
				xreallocarray(hist->listed, MAX(2 * nr, 1U), sizeof(*hist->listed));
		memmove(&hist->listed[at + 1], &hist->listed[at],
			(nr - at) * sizeof(*hist->listed));
		hist->listed[at] = (struct listed_bucket){ index, 0 };
		hist->nr_listed++;
	}
	hist->listed[at].count += count;
}

static void widen_usual_range(struct hist *hist)
{
	uint64_t from = MAX(hist->min, HIST_ROW_BUCKETS), to = MIN(hist->max, UINT32_MAX);

	for (size_t row = hist_place(from).row; row <= hist_place(to).row; row++)
		use_row(hist, row);
	hist->usual_from = from;
	hist->usual_width = to - from + 1;
}

__attribute_noinline__ void hist_add_any(struct hist *hist, uint64_t value)
{
	if (unlikely(value < hist->min || !hist->count))
		hist->min = value;
	hist->max = MAX(hist->max, value);
	hist->sum += value;
	hist->sum_of_squares += (unsigned __int128)value * value;
	add_at(hist, index_of(value), 1);
	if (hist->rows && value >= HIST_ROW_BUCKETS && value <= UINT32_MAX)
		widen_usual_range(hist);
}

/* Returns the count of the next bucket in use, and sets *index to that bucket; 0 at the end. */
static inline uint64_t next_count(const struct hist *hist, size_t *position, size_t *index)
{
	if (!hist->rows) {
		if (*position == hist->nr_listed)
			return 0;
		*index = hist->listed[*position].index;
		return hist->listed[(*position)++].count;
	}
	for (size_t at = *position; at < NR_BUCKETS; at = (at | (HIST_ROW_BUCKETS - 1)) + 1) {
		const uint64_t *row = hist->rows[at / HIST_ROW_BUCKETS];

		for (size_t column = at % HIST_ROW_BUCKETS; row && column < HIST_ROW_BUCKETS;
		     column++) {
			if (!row[column])
				continue;
			*index = at - at % HIST_ROW_BUCKETS + column;
			*position = *index + 1;
			return row[column];
		}
	}
	return 0;
}

/* Finds the next bucket in use. *position starts as 0. */
static bool next_bucket(const struct hist *hist, size_t *position, struct bucket *bucket)
{
	size_t index = 0;

	bucket->count = next_count(hist, position, &index);

	size_t row = index / HIST_ROW_BUCKETS, column = index % HIST_ROW_BUCKETS;
	unsigned int shift = row ? row - 1 : 0;

	bucket->low = (uint64_t)(column + (row ? HIST_ROW_BUCKETS : 0)) << shift;
	bucket->high = bucket->low + ((1ULL << shift) - 1);
	return bucket->count;
}

static void merge_rows(struct hist *into, const struct hist *from)
{
	if (!into->rows)
		make_rows(into);
	for (size_t row = 0; row < HIST_ROWS; row++) {
		const uint64_t *restrict counts = from->rows[row];
		uint64_t *restrict sums = counts ? use_row(into, row) : NULL;

		for (size_t i = 0; counts && i < HIST_ROW_BUCKETS; i++)
			sums[i] += counts[i];
	}
	into->count += from->count;
}

void hist_merge(struct hist *into, const struct hist *from)
{
	if (!from->count)
		return;
	into->min = into->count ? MIN(into->min, from->min) : from->min;
	into->max = MAX(into->max, from->max);
	into->sum += from->sum;
	into->sum_of_squares += from->sum_of_squares;
	if (from->rows)
		merge_rows(into, from);
	for (size_t i = 0; i < from->nr_listed; i++)
		add_at(into, from->listed[i].index, from->listed[i].count);
}

void hist_add_to_bins(const struct hist *hist, uint64_t bins[HIST_ROWS * HIST_ROW_BINS])
{
	const size_t width = HIST_ROW_BUCKETS / HIST_ROW_BINS;

	for (size_t i = 0; i < hist->nr_listed; i++)
		bins[hist->listed[i].index / width] += hist->listed[i].count;
	for (size_t row = 0; hist->rows && row < HIST_ROWS; row++) {
		for (size_t bin = 0; hist->rows[row] && bin < HIST_ROW_BINS; bin++) {
			uint64_t sum = 0;

#pragma GCC unroll 16
			for (size_t i = 0; i < width; i++)
				sum += hist->rows[row][bin * width + i];
			bins[row * HIST_ROW_BINS + bin] += sum;
		}
	}
}

uint64_t hist_quantile(const struct hist *hist, uint64_t parts, uint64_t whole)
{
	uint64_t rank = ((unsigned __int128)hist->count * parts + whole - 1) / whole, seen = 0;
	struct bucket bucket;

	if (rank >= hist->count)
		return hist->max;
	for (size_t position = 0; rank > 1 && next_bucket(hist, &position, &bucket);) {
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

	for (size_t position = 0; next_bucket(hist, &position, &bucket);)
		dist.nr_buckets++;
	dist.buckets = xcalloc(dist.nr_buckets, sizeof(bucket));
	for (size_t position = 0, i = 0; next_bucket(hist, &position, &bucket);)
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
	size_t position = 0, index = 0;

	for (uint64_t count; (count = next_count(before, &position, &index));)
		if (count > count_at(now, index))
			return false;
	return now->sum >= before->sum;
}

struct hist hist_difference(const struct hist *now, const struct hist *before)
{
	struct hist delta = { 0 };
	struct bucket bucket;

	if (now->count == before->count)
		return delta;
	if (now->count - before->count > HIST_MAX_LISTED)
		make_rows(&delta);
	for (size_t position = 0; next_bucket(now, &position, &bucket);) {
		size_t index = index_of(bucket.low);
		uint64_t added = bucket.count - count_at(before, index);

		if (!added)
			continue;
		if (!delta.count)
			delta.min = MAX(now->min, bucket.low);
		delta.max = MIN(now->max, bucket.high);
		add_at(&delta, index, added);
	}
	delta.sum = now->sum - before->sum;
	delta.sum_of_squares = now->sum_of_squares - before->sum_of_squares;
	return delta;
}
