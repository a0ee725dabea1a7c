/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "summary/chart.h"

#define WANTED_ROWS 12

static void add(struct chart *chart, int series, uint64_t value, uint64_t amount)
{
	size_t row = 0;

	while (row + 1 < chart->nr_rows && value >= chart->rows[row].high)
		row++;
	chart->rows[row].amount[series] += amount;
	chart->total[series] += amount;
	chart->peak[series] = MAX(chart->peak[series], chart->rows[row].amount[series]);
}

static void add_row(struct chart *chart, uint64_t low, uint64_t high)
{
	chart->rows[chart->nr_rows].low = low;
	chart->rows[chart->nr_rows++].high = high;
}

/* The width of the row that holds the value, with 2^fineness rows for each power of two. */
static uint64_t row_width(uint64_t value, int fineness)
{
	return MAX((1ULL << top_bit(value | 1)) >> fineness, 1);
}

static void cut_rows(struct chart *chart, uint64_t min, uint64_t max, int fineness)
{
	uint64_t low = min - min % row_width(min, fineness);

	for (chart->nr_rows = 0; chart->nr_rows < CHART_MAX_ROWS; low += row_width(low, fineness)) {
		uint64_t last = low + (row_width(low, fineness) - 1);

		add_row(chart, low, last + (last < UINT64_MAX));
		if (last >= max)
			break;
	}
}

void chart_latencies(struct chart *chart, const struct dist *left, const struct dist *right)
{
	const struct dist *series[CHART_SERIES] = { left, right };
	uint64_t min = UINT64_MAX, max = 0;

	*chart = (struct chart){ 0 };
	for (int i = 0; i < CHART_SERIES; i++) {
		min = series[i]->count ? MIN(min, series[i]->min) : min;
		max = MAX(max, series[i]->max);
	}
	if (min > max)
		return;
	for (int fineness = 4; fineness >= 0; fineness--) {
		cut_rows(chart, min, max, fineness);
		if (chart->nr_rows <= WANTED_ROWS)
			break;
	}
	for (int i = 0; i < CHART_SERIES; i++)
		for (size_t b = 0; b < series[i]->nr_buckets; b++)
			add(chart, i, series[i]->buckets[b].low, series[i]->buckets[b].count);
}

void chart_levels(struct chart *chart, const struct depth_hist *left,
		  const struct depth_hist *right)
{
	const struct depth_hist *series[CHART_SERIES] = { left, right };
	uint64_t max = MAX(left->max, right->max);

	*chart = (struct chart){ 0 };
	for (uint64_t low = 0, high; low <= max; low = high) {
		high = low <= 4 ? low + 1 : 2 * low - 1;
		add_row(chart, low, MIN(high, max + 1));
	}
	for (int i = 0; i < CHART_SERIES; i++)
		for (size_t level = 0; level < series[i]->capacity; level++)
			add(chart, i, level, series[i]->ns_at[level]);
}
