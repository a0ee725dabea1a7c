/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The histogram against sorted samples. */
#include <math.h>

#include "summary/chart.h"
#include "unit.h"

#define MAX_SAMPLES 3000
#define HOUR_NS (3600 * NS_PER_S)

static int compare(const void *a, const void *b)
{
	uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;

	return (x > y) - (x < y);
}

/* Sorted, and anything from nearly equal to spread over 1 ns to an hour. */
static size_t draw(uint64_t seed, uint64_t *samples)
{
	size_t count = 1 + random_below(&seed, one_in(&seed, 2) ? 12 : MAX_SAMPLES);
	uint64_t base = 1 + random_below(&seed, HOUR_NS / 2 >> random_below(&seed, 42));
	uint64_t least_shift = random_below(&seed, 42);

	for (size_t i = 0; i < count; i++)
		samples[i] = base + random_below(&seed, HOUR_NS / 2 >> least_shift >>
								random_below(&seed, 20));
	qsort(samples, count, sizeof(*samples), compare);
	return count;
}

static void assert_quantile(uint64_t value, const uint64_t *samples, size_t count, size_t per_mille)
{
	uint64_t truth = samples[(count * per_mille + 999) / 1000 - 1];

	assert_true(fabs((double)value - truth) <= 0.008 * truth);
	assert_in_range(value, samples[0], samples[count - 1]);
}

static void assert_moments(const struct dist *dist, const uint64_t *samples, size_t count)
{
	long double mean = 0, squares = 0;

	for (size_t i = 0; i < count; i++)
		mean += samples[i];
	mean /= count;
	for (size_t i = 0; i < count; i++)
		squares += (samples[i] - mean) * (samples[i] - mean);

	double stddev = count > 1 ? sqrtl(squares / (count - 1)) : 0;

	assert_true(fabsl(dist->mean - mean) <= 1e-12 * mean);
	assert_true(fabs(dist->stddev - stddev) <= 1e-6 * stddev);
}

static size_t count_between(const uint64_t *samples, size_t count, uint64_t low, uint64_t high)
{
	size_t found = 0;

	for (size_t i = 0; i < count; i++)
		found += samples[i] >= low && samples[i] <= high;
	return found;
}

static void figures_match_the_samples(void **state)
{
	static uint64_t samples[MAX_SAMPLES];

	for (uint64_t seed = 0; seed < 400; seed++) {
		CLEANUP(hist_free) struct hist hist = { 0 };
		CLEANUP(hist_free) struct hist odd = { 0 };
		size_t count = draw(seed, samples), in_buckets = 0;
		struct chart chart;

		for (size_t i = 0; i < count; i++)
			hist_add((i + seed) % 2 ? &odd : &hist, samples[count - 1 - i]);
		hist_merge(&hist, &odd);

		CLEANUP(dist_free) struct dist dist = hist_dist(&hist);

		assert_int_equal(dist.count, count);
		assert_int_equal(dist.min, samples[0]);
		assert_int_equal(dist.max, samples[count - 1]);
		assert_quantile(dist.p50, samples, count, 500);
		assert_quantile(dist.p90, samples, count, 900);
		assert_quantile(dist.p99, samples, count, 990);
		assert_quantile(dist.p999, samples, count, 999);
		assert_moments(&dist, samples, count);
		for (const struct bucket *b = dist.buckets; b < dist.buckets + dist.nr_buckets;
		     b++) {
			assert_int_equal(b->count, count_between(samples, count, b->low, b->high));
			in_buckets += b->count;
		}
		assert_int_equal(in_buckets, count);

		chart_latencies(&chart, &(struct dist){ 0 }, &dist);
		assert_int_equal(chart.total[1], count);
		for (size_t row = 0; row < chart.nr_rows; row++)
			assert_int_equal(chart.rows[row].amount[1],
					 count_between(samples, count, chart.rows[row].low,
						       chart.rows[row].high - 1));
	}
}

static void the_extremes_have_buckets(void **state)
{
	CLEANUP(hist_free) struct hist hist = { 0 };
	struct chart chart;

	assert_int_equal(hist_dist(&hist).count, 0);
	hist_add(&hist, 0);
	hist_add(&hist, UINT64_MAX);

	CLEANUP(dist_free) struct dist dist = hist_dist(&hist);

	assert_int_equal(dist.nr_buckets, 2);
	assert_int_equal(dist.buckets[0].high, 0);
	assert_int_equal(dist.buckets[1].high, UINT64_MAX);
	assert_int_equal(dist.p50, 0);
	assert_int_equal(dist.p99, UINT64_MAX);
	chart_latencies(&chart, &dist, &dist);
	assert_int_equal(chart.rows[chart.nr_rows - 1].amount[0], 1);
}

static void depth_is_weighted_by_time(void **state)
{
	CLEANUP(depth_hist_free) struct depth_hist depth_hist = { .since_ns = 100 };
	struct chart chart;

	depth_hist_move(&depth_hist, 110, 1);
	for (int i = 0; i < 39; i++)
		depth_hist_move(&depth_hist, 190, 1);
	depth_hist_move(&depth_hist, 200, 0);
	assert_int_equal(depth_hist.max, 40);
	assert_true(depth_hist_mean(&depth_hist) == (80 * 1 + 10 * 40) / 100.0);
	chart_levels(&chart, &depth_hist, &(struct depth_hist){ 0 });
	assert_int_equal(chart.rows[0].amount[0], 10);
	assert_int_equal(chart.rows[1].amount[0], 80);
	assert_int_equal(chart.rows[chart.nr_rows - 1].low, 33);
	assert_int_equal(chart.rows[chart.nr_rows - 1].amount[0], 10);
}

static void assert_same_buckets(const struct hist *a, const struct hist *b)
{
	CLEANUP(dist_free) struct dist left = hist_dist(a);
	CLEANUP(dist_free) struct dist right = hist_dist(b);

	assert_true(a->count == b->count && a->sum == b->sum);
	assert_int_equal(left.nr_buckets, right.nr_buckets);
	assert_memory_equal(left.buckets, right.buckets, left.nr_buckets * sizeof(*left.buckets));
}

/* A histogram changes its form as it grows. Its parts, sum and difference must not show that. */
static void parts_add_up_in_either_form(void **state)
{
	for (uint64_t seed = 0; seed < 200; seed++) {
		CLEANUP(hist_free) struct hist whole = { 0 };
		CLEANUP(hist_free) struct hist first = { 0 };
		CLEANUP(hist_free) struct hist second = { 0 };
		uint64_t random = seed, nr_first = random_below(&random, 2ULL * HIST_MAX_LISTED);
		uint64_t count = nr_first + 1 + random_below(&random, 2ULL * HIST_MAX_LISTED);

		for (uint64_t i = 0; i < count; i++) {
			uint64_t value = random_u64(&random) >> (40 + random_below(&random, 24));

			hist_add(&whole, value);
			hist_add(i < nr_first ? &first : &second, value);
		}

		CLEANUP(hist_free) struct hist rest = hist_difference(&whole, &first);

		assert_true(hist_contains(&whole, &first) && !hist_contains(&first, &whole));
		assert_same_buckets(&rest, &second);
		hist_merge(&first, &second);
		assert_same_buckets(&first, &whole);
		assert_true(first.min == whole.min && first.max == whole.max);
	}
}

static void squares_carry_into_their_high_half(void **state)
{
	CLEANUP(hist_free) struct hist hist = { 0 };
	uint64_t value = UINT32_MAX;

	for (int i = 0; i < MAX_SAMPLES; i++)
		hist_add(&hist, value);
	assert_true(hist.sum_of_squares == (unsigned __int128)value * value * MAX_SAMPLES);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(parts_add_up_in_either_form),
		cmocka_unit_test(figures_match_the_samples),
		cmocka_unit_test(the_extremes_have_buckets),
		cmocka_unit_test(squares_carry_into_their_high_half),
		cmocka_unit_test(depth_is_weighted_by_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
