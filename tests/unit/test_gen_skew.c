/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The skewed distributions against their definitions. */
#include <math.h>

#include "gen/run/skew.h"
#include "unit.h"

#define NR_BLOCKS 100 /* not a power of two */
#define NR_DRAWS 50000

static int by_falling_share(const void *a, const void *b)
{
	return (*(const double *)a < *(const double *)b) -
	       (*(const double *)a > *(const double *)b);
}

static void draw_shares(const struct distribution *distribution, double *shares)
{
	struct skew skew = skew_of(distribution, NR_BLOCKS, 4096, 1);
	uint64_t random = 2;

	for (size_t i = 0; i < NR_BLOCKS; i++)
		shares[i] = 0;
	for (size_t i = 0; i < NR_DRAWS; i++)
		shares[skew_draw(&skew, &random)] += 1.0 / NR_DRAWS;
}

static void zipf_has_the_weights_of_its_law_and_reaches_every_block(void **state)
{
	static const double thetas[] = { 0, 0.5, 0.999999, 1, 1.2 };

	for (size_t i = 0; i < ARRAY_SIZE(thetas); i++) {
		struct distribution zipf = { DISTRIBUTION_ZIPF, .parameter = thetas[i],
					     .centre = 0.25 };
		double shares[NR_BLOCKS], whole = 0;

		draw_shares(&zipf, shares);
		for (int rank = 1; rank <= NR_BLOCKS; rank++)
			whole += pow(rank, -thetas[i]);
		assert_true(fabs(shares[25] - 1 / whole) < 0.006);
		qsort(shares, NR_BLOCKS, sizeof(*shares), by_falling_share);
		for (int rank = 1; rank <= NR_BLOCKS; rank++)
			assert_true(fabs(shares[rank - 1] - pow(rank, -thetas[i]) / whole) < 0.006);
		assert_true(shares[NR_BLOCKS - 1] > 0);
	}
}

static void pareto_gives_a_fifth_of_the_blocks_four_fifths_of_the_draws(void **state)
{
	double shares[NR_BLOCKS], top = 0;

	draw_shares(&(struct distribution){ DISTRIBUTION_PARETO, .parameter = 0.2 }, shares);
	qsort(shares, NR_BLOCKS, sizeof(*shares), by_falling_share);
	for (size_t i = 0; i < NR_BLOCKS / 5; i++)
		top += shares[i];
	assert_true(fabs(top - 0.8) < 0.01);
}

static void no_draw_leaves_the_region(void **state)
{
	static const uint64_t sizes[] = { 1, 2, 3, 99, 1000003, (1ULL << 54) + 1, INT64_MAX };
	static const struct distribution distributions[] = {
		{ DISTRIBUTION_ZIPF, .parameter = 0, .centre = 1 },
		{ DISTRIBUTION_ZIPF, .parameter = 1, .centre = -1 },
		{ DISTRIBUTION_ZIPF, .parameter = 99.9 },
		{ DISTRIBUTION_PARETO, .parameter = 1e-9, .centre = 1 },
		{ DISTRIBUTION_PARETO, .parameter = 0.999999999 },
		{ DISTRIBUTION_NORMAL, .parameter = 99, .centre = 0.5 },
		{ DISTRIBUTION_ZONED, .nr_zones = 3,
		  .zones = { { 0, 1 }, { 50, 100 }, { 50, 100 } } },
		{ DISTRIBUTION_ZONED_ABS, .nr_zones = 2,
		  .zones = { { 50, 1 }, { 50, 1ULL << 62 } } },
	};
	uint64_t random = 0;

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		for (size_t j = 0; j < ARRAY_SIZE(distributions); j++) {
			struct skew skew = skew_of(&distributions[j], sizes[i], 512, i);

			for (int draw = 0; draw < 500; draw++)
				assert_true(skew_draw(&skew, &random) < sizes[i]);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(zipf_has_the_weights_of_its_law_and_reaches_every_block),
		cmocka_unit_test(pareto_gives_a_fifth_of_the_blocks_four_fifths_of_the_draws),
		cmocka_unit_test(no_draw_leaves_the_region),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
