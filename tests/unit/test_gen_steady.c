/* SPDX-License-Identifier: GPL-2.0-or-later */
/* When steadystate ends a job, and what it says. */
#include "gen/run/steady.h"
#include "unit.h"

#define START_NS NS_PER_S

static struct job_steady outcome;
static size_t nr_outcomes;

static void keep_outcome(void *ctx, const struct event *ev)
{
	if (ev->type != EV_JOB_STEADY)
		return;
	outcome = *ev->job_steady;
	nr_outcomes++;
}

/* Does so many writes of 1,000 bytes, and a sync, in each second. Returns how many seconds ran. */
static size_t run(struct steady_options options, const unsigned int *iops, size_t count)
{
	struct steady_watch *watch = steady_watch_new(&options, 0);
	const struct event_sink *sink =
		steady_watch_add(watch, (struct event_sink){ .fn = keep_outcome });
	size_t second = 0;

	nr_outcomes = 0;
	for (bool attained = false; !attained && second < count; second++) {
		uint64_t from_ns = START_NS + second * NS_PER_S;

		for (unsigned int i = 0; i <= iops[second]; i++) {
			struct job_io io = { .op = i ? OP_WRITE : OP_FLUSH,
					     .bytes = 1000,
					     .start_ns = from_ns,
					     .reaped_ns = from_ns + i };

			event_send(sink, &(struct event){ .type = EV_JOB_IO, .job_io = &io });
		}
		if (steady_watch_due_ns(watch) <= from_ns + NS_PER_S)
			attained = steady_watch_tick(watch);
	}
	event_send(sink, &(struct event){ .type = EV_JOB_END });
	steady_watch_free(watch);
	assert_int_equal(nr_outcomes, 1);
	return second;
}

static void a_slope_ends_the_job_once_the_fall_is_over(void **state)
{
	static const unsigned int iops[] = { 900, 700, 500, 300, 104, 102, 100, 100, 100 };
	struct steady_options slope = {
		.of_slope = true, .in_percent = true, .limit = 2, .duration_ns = 3 * NS_PER_S
	};

	assert_int_equal(run(slope, iops, ARRAY_SIZE(iops)), 7);
	assert_true(outcome.attained && outcome.falling && outcome.measure == 2ULL * STEADY_SCALE);
	assert_true(outcome.mean_iops == 102 && outcome.iops[0] == 104 && outcome.iops[2] == 100);

	slope.limit = 1.9;
	assert_int_equal(run(slope, iops, ARRAY_SIZE(iops)), 8);
	assert_int_equal(run(slope, iops, 4), 4);
	assert_true(!outcome.attained && outcome.criterion == 40ULL * STEADY_SCALE);
}

static void a_swing_has_no_slope_but_strays(void **state)
{
	static const unsigned int iops[] = { 100, 130, 100, 130, 100 };
	struct steady_options options = { .of_bytes = true,
					  .limit = 20000,
					  .duration_ns = 3 * NS_PER_S };

	assert_int_equal(run(options, iops, ARRAY_SIZE(iops)), 5);
	assert_true(!outcome.attained && outcome.measure == 20000ULL * STEADY_SCALE);
	options.of_slope = true;
	assert_int_equal(run(options, iops, ARRAY_SIZE(iops)), 3);
}

static void the_ramp_and_a_stalled_disk_are_not_steady(void **state)
{
	static const unsigned int even[] = { 9, 9, 9, 9, 9 }, stalled[] = { 9, 0, 0, 0, 0 };
	struct steady_options options = { .limit = 1,
					  .duration_ns = 2 * NS_PER_S,
					  .ramp_ns = 2 * NS_PER_S };

	assert_int_equal(run(options, even, ARRAY_SIZE(even)), 4);
	assert_true(outcome.attained && outcome.mean_iops == 9);
	run(options, even, 3);
	assert_true(!outcome.attained && outcome.nr_seconds == 1);
	run(options, stalled, ARRAY_SIZE(stalled));
	assert_false(outcome.attained);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_slope_ends_the_job_once_the_fall_is_over),
		cmocka_unit_test(a_swing_has_no_slope_but_strays),
		cmocka_unit_test(the_ramp_and_a_stalled_disk_are_not_steady),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
