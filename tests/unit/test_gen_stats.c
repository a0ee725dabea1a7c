/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The jobs' figures, from made-up events whose answers are simple to calculate. */
#include <setjmp.h>
#include <stdarg.h>

#include "stats/jobs.h"
#include "summary/jobs.h"

#include <cmocka.h>

#define T0 (100 * NS_PER_S)

static struct job_stats *stats;
static struct jobs_summary summary;

static void job(struct job_info info)
{
	info.nr_clones = info.nr_clones ?: 1;
	job_stats_feed(stats, &(struct event){ .type = EV_JOB, .job = &info });
}

/* Its times are counted from T0. */
static void io(struct job_io io)
{
	io.start_ns += T0;
	io.submitted_ns = io.cookie ? io.submitted_ns + T0 : io.start_ns;
	io.reaped_ns += T0;
	io.depth = io.depth ?: 1;
	job_stats_feed(stats, &(struct event){ .type = EV_JOB_IO, .job_io = &io });
}

static void end(struct job_end end)
{
	end.start_ns += T0;
	end.end_ns += T0;
	job_stats_feed(stats, &(struct event){ .type = EV_JOB_END, .job_end = &end });
}

static const struct job_summary *first_job(void)
{
	summary = job_stats_summarize(stats);
	return summary.jobs;
}

static void ramp_and_failures_are_not_in_the_figures(void **state)
{
	job((struct job_info){ 0 });
	io((struct job_io){ .ramp = true, .bytes = 512, .reaped_ns = 9 });
	io((struct job_io){ .bytes = 4096, .start_ns = NS_PER_S, .reaped_ns = NS_PER_S + 100 });
	io((struct job_io){
		.error = 5, .bytes = 512, .start_ns = NS_PER_S, .reaped_ns = NS_PER_S + 1 });
	end((struct job_end){ .error = 5,
			      .start_ns = NS_PER_S,
			      .end_ns = 3 * NS_PER_S,
			      .user_ns = NS_PER_S / 2 });

	const struct job_summary *s = first_job();
	const struct job_direction *reads = &s->directions[CLASS_READ];

	assert_true(s->errors == 1 && s->error == 5 && s->runtime_ns == 2 * NS_PER_S);
	assert_true(reads->ios == 1 && reads->iops == 0.5 && reads->bytes_per_s == 2048);
	assert_true(s->cpu.user_percent == 25);
}

static void a_groups_percentiles_come_from_all_its_samples(void **state)
{
	job((struct job_info){ .group_reporting = true,
			       .percentiles = { 50000000, 90000000, 91000000 } });
	job((struct job_info){ .id = 1, .async = true });
	job((struct job_info){ .id = 2, .group = 1 });
	for (int i = 1; i <= 90; i++)
		io((struct job_io){ .reaped_ns = i });
	for (int i = 0; i < 10; i++)
		io((struct job_io){ .job = 1,
				    .cookie = 1,
				    .submitted_ns = 7,
				    .reaped_ns = 127,
				    .depth = 1 << i });
	first_job();

	const struct job_direction *reads = &summary.groups[0].directions[CLASS_READ];

	assert_int_equal(summary.nr_results, 2);
	assert_ptr_equal(summary.results[0], &summary.groups[0]);
	assert_ptr_equal(summary.results[1], &summary.jobs[2]);
	assert_memory_equal(reads->percentiles_ns, ((uint64_t[]){ 50, 90, 120 }), 24);
	assert_true(reads->times[JOB_SLAT].count == 10 && reads->times[JOB_LAT].max == 127);
	assert_memory_equal(summary.groups[0].depths, ((uint64_t[]){ 91, 1, 1, 1, 1, 1, 4 }), 56);
}

static void a_stall_gives_samples_of_zero(void **state)
{
	job((struct job_info){ .nr_clones = 2 });
	for (int i = 0; i < 20; i++)
		io((struct job_io){ .clone = 1,
				    .start_ns = i * NS_PER_S / 10,
				    .reaped_ns = i * NS_PER_S / 10 + 1 });
	for (int i = 0; i < 4; i++)
		io((struct job_io){ .reaped_ns = i < 3 ? 1 : 1700 * NS_PER_MS });
	end((struct job_end){ .end_ns = 2 * NS_PER_S });
	end((struct job_end){ .clone = 1, .end_ns = 2 * NS_PER_S });

	/* One clone does 6, 0, 0 and 2 a second, and the other always 10. */
	const struct job_rate *iops = &first_job()->directions[CLASS_READ].sampled_iops;

	assert_true(iops->min == 10 && iops->mean == 12 && iops->max == 16 && iops->samples == 8);
}

static void under_verify_each_direction_has_its_own_time_and_samples(void **state)
{
	job((struct job_info){ 0 });
	for (uint64_t ms = 0; ms < 3000; ms += ms < 2000 ? 100 : 50)
		io((struct job_io){ .op = ms < 2000 ? OP_WRITE : OP_READ,
				    .start_ns = ms * NS_PER_MS,
				    .reaped_ns = ms * NS_PER_MS + 1 });
	end((struct job_end){
		.end_ns = 3 * NS_PER_S, .read_ns = NS_PER_S, .write_ns = 2 * NS_PER_S });

	const struct job_direction *reads = &first_job()->directions[CLASS_READ];
	const struct job_direction *writes = &summary.jobs->directions[CLASS_WRITE];

	assert_true(writes->iops == 10 && writes->sampled_iops.mean == 10);
	assert_true(reads->iops == 20 && reads->sampled_iops.mean == 20);
	assert_true(reads->sampled_iops.min == 20 && reads->sampled_iops.samples == 2);
}

static void events_that_fit_no_job_do_no_harm(void **state)
{
	io((struct job_io){ .job = 0 });
	job((struct job_info){ 0 });
	io((struct job_io){ .op = 255 });
	io((struct job_io){ .clone = 999, .depth = 65535, .reaped_ns = 5 });
	end((struct job_end){ .job = 7 });
	end((struct job_end){ .clone = 999, .start_ns = 9, .end_ns = 1 });
	assert_int_equal(first_job()->directions[CLASS_READ].ios, 1);
	assert_int_equal(summary.jobs[0].runtime_ns, 5);
}

static int begin(void **state)
{
	stats = job_stats_new();
	return 0;
}

static int tidy(void **state)
{
	jobs_summary_free(&summary);
	summary = (struct jobs_summary){ 0 };
	job_stats_free(stats);
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(ramp_and_failures_are_not_in_the_figures, begin,
						tidy),
		cmocka_unit_test_setup_teardown(a_groups_percentiles_come_from_all_its_samples,
						begin, tidy),
		cmocka_unit_test_setup_teardown(a_stall_gives_samples_of_zero, begin, tidy),
		cmocka_unit_test_setup_teardown(
			under_verify_each_direction_has_its_own_time_and_samples, begin, tidy),
		cmocka_unit_test_setup_teardown(events_that_fit_no_job_do_no_harm, begin, tidy),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
