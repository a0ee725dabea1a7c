/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Tests the estimate of what tracing costs the load, and the join of operations with bios that can
 * only be identified by their sector range.
 */
#include "correlate/join.h"
#include "stats/jobs.h"
#include "summary/jobs.h"
#include "unit.h"

#define MS NS_PER_MS

/* One second on two CPUs. */
static void add_second(struct competition_stats *stats, uint64_t reader_ms, uint64_t idle_ms)
{
	competition_add(stats, &(struct job_period){ NS_PER_S, reader_ms * MS,
						     (2000 - idle_ms) * MS, idle_ms * MS });
}

static void saturated_cpus_lose_what_tracing_uses(void **state)
{
	struct competition_stats stats = { 0 };

	add_second(&stats, 150, 0);
	/* An idle stretch, such as a startdelay, does not dilute it. */
	for (int i = 0; i < 9; i++)
		add_second(&stats, 5, 1990);

	struct competition found = competition_judge(&stats, 10 * NS_PER_S, NS_PER_S, 0);

	assert_true(found.noticeable && found.shortage == SHORT_OF_CPUS);
	assert_int_equal(found.during.period_ns, NS_PER_S);
	assert_float_equal(found.loss, 0.15, 1e-6);
}

static void a_thread_that_never_sleeps_loses_the_programs_time(void **state)
{
	struct competition_stats stats = { 0 };

	add_second(&stats, 100, 900);

	struct competition found = competition_judge(&stats, NS_PER_S, 500 * MS, 450 * MS);

	assert_true(found.noticeable && found.shortage == SHORT_OF_THREADS);
	assert_float_equal(found.loss, 0.2, 1e-6);
	/* The same run, but with a thread that often waits for its device. */
	assert_false(competition_judge(&stats, NS_PER_S, 500 * MS, 50 * MS).noticeable);
}

static void a_slow_load_on_a_busy_machine_loses_little(void **state)
{
	struct competition_stats stats = { 0 };

	add_second(&stats, 10, 0);
	assert_false(competition_judge(&stats, NS_PER_S, 20 * MS, 100 * MS).noticeable);
}

/* A read of sector 8 that a kernel worker queued, as after a cgroup's limit held it. */
static void add_throttled_bio(struct join *join, uint32_t minor, uint64_t queue_ns, uint64_t end_ns)
{
	struct device_info device = { .major = 7, .minor = minor };
	struct io_bio bio = { .queue_ns = queue_ns,
			      .end_ns = end_ns,
			      .sector = 8,
			      .bytes = 4096,
			      .op = OP_READ,
			      .completeness = IO_WHOLE,
			      .owner = { .comm = "kworker/0:1" } };

	join_add_bio(join, &bio, NULL, &device);
}

static uint64_t device_time_of(struct join *join, uint32_t target)
{
	static const struct job_info job = { .direct = true, .on_devices = true };
	struct job_io io = { .op = OP_READ,
			     .target = target,
			     .offset = 4096,
			     .bytes = 4096,
			     .start_ns = 100,
			     .submitted_ns = 100,
			     .reaped_ns = 1000 };
	struct joined joined = join_claim(join, &io, &job);

	assert_int_equal(joined.outcome, JOIN_FOUND);
	uint64_t part_ns[NR_BUDGET_PARTS] = { 0 };

	breakdown_to_budget(&joined.breakdown, part_ns);
	return part_ns[BUDGET_DEVICE];
}

static void jobs_at_the_same_sectors_of_two_devices_get_their_own_bios(void **state)
{
	struct join *join = join_new();

	join_add_target(join, &(struct job_target){ .target = 0, .major = 7, .minor = 4 });
	join_add_target(join, &(struct job_target){ .target = 1, .major = 7, .minor = 5 });
	add_throttled_bio(join, 5, 200, 210);
	add_throttled_bio(join, 4, 200, 900);
	assert_int_equal(device_time_of(join, 0), 700);
	assert_int_equal(device_time_of(join, 1), 10);
	join_free(join);
}

static void a_recording_that_names_no_devices_is_still_joined(void **state)
{
	struct join *join = join_new();

	add_throttled_bio(join, 4, 200, 900);
	assert_int_equal(device_time_of(join, 0), 700);
	join_free(join);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(saturated_cpus_lose_what_tracing_uses),
		cmocka_unit_test(a_thread_that_never_sleeps_loses_the_programs_time),
		cmocka_unit_test(a_slow_load_on_a_busy_machine_loses_little),
		cmocka_unit_test(jobs_at_the_same_sectors_of_two_devices_get_their_own_bios),
		cmocka_unit_test(a_recording_that_names_no_devices_is_still_joined),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
