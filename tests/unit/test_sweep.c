/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a sweep concludes from its points. */
#include <string.h>

#include "report/comparison.h"
#include "unit.h"

struct measured {
	double iops, lat_ns;
};

/* The last of the results is that of the first point's repeat. The caller frees the sweep. */
static struct sweep *swept(const char *vary, const struct measured *results)
{
	struct sweep *sweep = xcalloc(1, sizeof(*sweep));
	struct error err;

	assert_int_equal(sweep_plan(sweep, &vary, 1, &err), 0);
	for (size_t i = 0; i < sweep_count_runs(sweep); i++) {
		struct run_subject job = { .outstanding = 1 << i % sweep->nr_points };

		job.ops[CLASS_READ].iops = results[i].iops;
		job.ops[CLASS_READ].lat.count = 1000;
		job.ops[CLASS_READ].lat.value_ns[STAT_MEAN] = results[i].lat_ns;
		job.ops[CLASS_READ].lat.value_ns[STAT_P50] = results[i].lat_ns;
		sweep_add(sweep, &(struct run){ .exact = true, .jobs = { &job, 1 } });
	}
	return sweep;
}

static bool says(const struct sweep *sweep, const char *phrase)
{
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *out = xmemstream(&text, &size);

	report_sweep_text(sweep, out, false);
	fclose(out);
	return strstr(text, phrase);
}

static void a_disk_that_tired_has_no_knee(void **state)
{
	struct measured results[] = {
		{ 1000, 1e6 }, { 2000, 1e6 }, { 2000, 2e6 }, { 2000, 4e6 }, { 950, 1.05e6 },
	};
	AUTO_FREE struct sweep *steady = swept("qd=1,2,4,8", results);

	assert_true(says(steady, "The knee is at qd=2") && says(steady, "T_issue"));
	assert_false(says(steady, "The speed changed"));

	results[4] = (struct measured){ 850, 1.18e6 };

	AUTO_FREE struct sweep *tired = swept("qd=1,2,4,8", results);

	assert_true(says(tired, "qd=1 gave 850 IOPS") && says(tired, "The speed changed"));
	assert_false(says(tired, "The knee") || says(tired, "<- knee") || says(tired, "T_issue"));
	assert_int_equal(tired->nr_measured, 4);

	/* The same loss of IOPS from one pause. */
	tired->repeat.median_ns = tired->points[0].median_ns;
	assert_true(says(tired, "The knee is at qd=2"));
}

static void under_a_rate_limit_the_latency_shows_a_change(void **state)
{
	struct measured results[] = { { 100, 1e6 }, { 200, 1e6 }, { 100, 1.4e6 } };
	AUTO_FREE struct sweep *steady = swept("rate_iops=100,200", results);

	results[2].lat_ns = 1.6e6;

	AUTO_FREE struct sweep *tired = swept("rate_iops=100,200", results);

	assert_false(sweep_has_drifted(steady));
	assert_true(sweep_has_drifted(tired));
}

static void a_rate_that_is_reached_is_no_knee(void **state)
{
	struct measured results[] = { { 500, 1e6 }, { 950, 1e6 }, { 1000, 1e6 }, { 500, 1e6 } };
	AUTO_FREE struct sweep *reached = swept("rate_iops=500,950,1000", results);
	AUTO_FREE struct sweep *missed = swept("rate_iops=500,950,2000", results);

	assert_true(says(reached, "No knee"));
	assert_true(says(missed, "The knee is at rate_iops=950"));
}

static void a_mix_has_a_best_point(void **state)
{
	struct measured results[] = { { 950, 1e6 }, { 1000, 1e6 }, { 500, 2e6 }, { 950, 1e6 } };
	AUTO_FREE struct sweep *sweep = swept("rwmixread=0,70,100", results);

	assert_true(says(sweep, "rwmixread=70 gave the most IOPS, but by less than 10%"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_disk_that_tired_has_no_knee),
		cmocka_unit_test(under_a_rate_limit_the_latency_shows_a_change),
		cmocka_unit_test(a_rate_that_is_reached_is_no_knee),
		cmocka_unit_test(a_mix_has_a_best_point),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
