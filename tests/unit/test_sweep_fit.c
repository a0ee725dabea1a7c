/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The model of depth: it finds times that were planted, and says when there are none. */
#include <math.h>

#include "compare/fit.h"
#include "unit.h"

#define NR_DEPTHS 8

static void plant(struct depth_sample *samples, double issue_ns, double delay_ns, double move_ns)
{
	for (int i = 0; i < NR_DEPTHS; i++) {
		double n = 1 << i;

		samples[i] = (struct depth_sample){
			n, 1e9 * n / (n * issue_ns + delay_ns + n * (n - 1) / 2 * move_ns)
		};
	}
}

static void planted_times_come_back(void **state)
{
	for (uint64_t seed = 0; seed < 500; seed++) {
		uint64_t random = seed;
		double times[] = { random_below(&random, 20000), 1 + random_below(&random, 9000000),
				   one_in(&random, 3) ? 0 : random_below(&random, 500) };
		struct depth_sample samples[NR_DEPTHS];
		struct depth_model model;

		plant(samples, times[T_ISSUE], times[T_DELAY], times[T_MOVE]);
		assert_true(model_fit(samples, NR_DEPTHS, &model) && model.fits);
		for (int i = 0; i < NR_MODEL_TIMES; i++)
			assert_true(fabs(model.times_ns[i] - times[i]) < 0.01 + 1e-6 * times[i]);
	}
}

static void noise_shows_as_error_and_no_time_is_negative(void **state)
{
	for (uint64_t seed = 0; seed < 500; seed++) {
		struct depth_sample samples[NR_DEPTHS];
		struct depth_model model;
		uint64_t random = seed;

		plant(samples, 5000, 80000, 0);
		for (int i = 0; i < NR_DEPTHS; i++)
			samples[i].iops *= 0.97 + 0.06 * (double)random_below(&random, 1001) / 1000;
		assert_true(model_fit(samples, NR_DEPTHS, &model) && model.fits);
		assert_true(model.rms_error > 0 && model.rms_error < 0.031);
		assert_true(model.times_ns[T_MOVE] >= 0);
		assert_true(fabs(model.times_ns[T_DELAY] / 80000 - 1) < 0.06);
	}
}

static void a_collapse_does_not_fit(void **state)
{
	struct depth_sample samples[NR_DEPTHS];
	struct depth_model model;

	plant(samples, 5000, 80000, 0);
	samples[3].iops /= 2;
	assert_true(model_fit(samples, NR_DEPTHS, &model));
	assert_false(model.fits);
}

static void too_few_samples_give_no_model(void **state)
{
	struct depth_sample samples[NR_DEPTHS];
	struct depth_model model;

	plant(samples, 5000, 80000, 10);
	assert_false(model_fit(samples, MODEL_MIN_SAMPLES - 1, &model));
	samples[2].iops = 0;
	assert_false(model_fit(samples, NR_DEPTHS, &model));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(planted_times_come_back),
		cmocka_unit_test(noise_shows_as_error_and_no_time_is_negative),
		cmocka_unit_test(a_collapse_does_not_fit),
		cmocka_unit_test(too_few_samples_give_no_model),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
