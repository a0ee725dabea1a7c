/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The sample of a device's I/Os, held against sums that the test keeps of every I/O. */
#include <math.h>

#include "diagnose/samples.h"
#include "stats/sampler.h"
#include "unit.h"

#define NR_IOS 400000
#define BUSY_PID 10
#define RARE_PID 11

struct truth {
	double count, wait_ns;
};

static void assert_near(double value, double expected, double tolerance)
{
	if (fabs(value - expected) > tolerance * expected)
		fail_msg("%g is not within %g%% of %g", value, tolerance * 100, expected);
}

static void add(struct sampler *sampler, uint32_t pid, uint64_t from_ns, uint64_t until_ns)
{
	struct owner owner = { .pid = pid };
	struct io_request rq = {
		.at = { [STAGE_QUEUE] = from_ns,
			[STAGE_ISSUE] = from_ns,
			[STAGE_ANSWER] = until_ns,
			[STAGE_COMPLETE] = until_ns },
		.bytes = 4096,
		.depth = 1,
		.owner = &owner,
	};

	sampler_add_request(sampler, &rq);
}

/* One process does nearly all the I/O. The disk is slow for its last 500 I/Os, and stalls once. */
static void a_long_run_keeps_what_is_rare_and_estimates_the_rest(void **state)
{
	struct sampler_pool pool = { 0 };
	size_t count;
	struct sampler *sampler = sampler_new(&pool);
	struct truth truths[2] = { 0 };
	uint64_t seed = 1, now_ns = NS_PER_S, slow_from_ns = 0;

	for (int i = 0; i < NR_IOS; i++) {
		bool rare = one_in(&seed, 1000), slow = i >= NR_IOS - 500;
		uint64_t ns = (50000 + random_below(&seed, 100000)) * (slow ? 100 : 1);

		ns = i == NR_IOS / 2 ? 50 * NS_PER_MS : ns;
		slow_from_ns = slow ? slow_from_ns : now_ns + ns;
		add(sampler, rare ? RARE_PID : BUSY_PID, now_ns, now_ns + ns);
		truths[rare].count++;
		truths[rare].wait_ns += ns;
		now_ns += ns;
	}

	AUTO_FREE struct sample *array = sampler_copy(sampler, &count);
	SAMPLES all = { 0 };

	for (size_t i = 0; i < count; i++)
		samples_add(&all, &array[i]);
	assert_in_range(count, SAMPLER_MAX_SAMPLES / 2, SAMPLER_MAX_SAMPLES);
	for (int rare = 0; rare < 2; rare++) {
		SAMPLES own = SAMPLES_WHERE(&all, io->owner.pid == (rare ? RARE_PID : BUSY_PID));

		assert_near(SAMPLES_SUM(&own, 1), truths[rare].count, 0.1);
		assert_near(SAMPLES_SUM(&own, sample_wait_ns(io)), truths[rare].wait_ns, 0.1);
		/* An even sample would have four of the rare one's 400 I/Os. */
		assert_true(own.count > 200);
	}

	SAMPLES slow = SAMPLES_WHERE(&all, io->queue_ns >= slow_from_ns);
	SAMPLES stalled = SAMPLES_WHERE(&all, io->device_ns == 50 * NS_PER_MS);

	assert_true(slow.count > 200);
	assert_int_equal(stalled.count, 1);
	assert_near(SAMPLES_MEDIAN(&all, io->device_ns), 100000, 0.05);
	sampler_free(sampler);
}

static void only_the_first_devices_get_a_large_sample(void **state)
{
	struct sampler_pool pool = { .nr_large = SAMPLER_LARGE_DEVICES };
	size_t count;
	struct sampler *sampler = sampler_new(&pool);

	for (uint64_t i = 1; i < 20000; i++)
		add(sampler, BUSY_PID, i * NS_PER_MS, (i + 1) * NS_PER_MS);
	free(sampler_copy(sampler, &count));
	assert_in_range(count, SAMPLER_MIN_SAMPLES / 2, SAMPLER_MIN_SAMPLES);
	sampler_free(sampler);
}

static void a_weighted_quantile_is_that_of_the_values_repeated(void **state)
{
	for (uint64_t round = 0, seed = 1; round < 500; round++) {
		struct weighted values[40];
		size_t count = 1 + random_below(&seed, ARRAY_SIZE(values));
		double fraction = random_below(&seed, 9) / 8.0, total = 0, below = 0, up_to = 0;

		for (size_t i = 0; i < count; i++)
			values[i] = (struct weighted){ random_below(&seed, 20),
						       1 + random_below(&seed, 5) };

		double quantile = weighted_quantile(values, count, fraction);

		for (size_t i = 0; i < count; i++) {
			total += values[i].weight;
			below += values[i].value < quantile ? values[i].weight : 0;
			up_to += values[i].value <= quantile ? values[i].weight : 0;
		}
		assert_true(up_to > below && up_to >= fraction * total);
		assert_true(below < fraction * total || !below);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_long_run_keeps_what_is_rare_and_estimates_the_rest),
		cmocka_unit_test(only_the_first_devices_get_a_large_sample),
		cmocka_unit_test(a_weighted_quantile_is_that_of_the_values_repeated),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
