/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A summary does not depend on its stream, and an interval holds exactly its own I/O. */
#include <errno.h>

#include "diagnose/diagnose.h"
#include "story.h"

#define OWNED CLEANUP(summary_cleanup)

static void read_as(void **state, uint64_t *now_ns, uint32_t pid, uint64_t q2c_ns, int error)
{
	static const enum event_type types[] = { EV_QUEUE, EV_GETRQ, EV_ISSUE };
	struct owner owner = { .pid = pid, .tid = pid, .cgroup = 7, .comm = "reader" };
	struct event ev = {
		.time_ns = ++*now_ns,
		.op = OP_READ,
		.bytes = 4096,
		.bio = 1,
		.rq = 1,
		.owner = &owner,
	};

	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		ev.type = types[i];
		story_tell(state, ev);
	}
	TELL(*now_ns += q2c_ns, COMPLETE, .op = OP_READ, .bytes = 4096, .done_bytes = 4096,
	     .bio = 1, .rq = 1, .error = error);
}

static struct summary *take(void **state, uint64_t now_ns)
{
	return summary_take(((struct story *)*state)->analysis.stats, now_ns, SUMMARY_ALL);
}

static void a_summary_outlives_its_stream(void **state)
{
	uint64_t now_ns = 1;

	TELL(1, CGROUP, .cgroup = &(struct cgroup_name){ 7, "/db" });
	for (int i = 0; i < 30; i++)
		read_as(state, &now_ns, 1, NS_PER_MS, 0);

	OWNED struct summary *summary = take(state, now_ns);

	for (int i = 0; i < 30; i++)
		read_as(state, &now_ns, 2, NS_PER_S, EIO);
	story_tear_down(state);
	story_set_up(state);
	summary_finish(summary);

	const struct device_summary *disk = summary->devices;

	assert_int_equal(disk->counts.requests, 30);
	assert_int_equal(disk->errors[EIO], 0);
	assert_int_equal(disk->phases[PHASE_Q2C].max, NS_PER_MS);
	assert_int_equal(disk->in_flight.ns_at[1], 30 * NS_PER_MS);
	assert_int_equal(disk->slowest[0].bio.owner.pid, 1);
	assert_int_equal(disk->owners[OWNERS_BY_PROCESS].count, 1);
	assert_string_equal(disk->owners[OWNERS_BY_CGROUP].row->cgroup, "/db");
	assert_int_equal(disk->series.slices[0].ops[CLASS_READ].cells[PHASE_D2C]->total, 9);
}

static bool has_finding(const struct summary *summary, const char *id)
{
	CLEANUP(diagnosis_free) struct diagnosis diagnosis = diagnose(summary);

	for (size_t i = 0; i < diagnosis.count; i++)
		if (!strcmp(diagnosis.findings[i].id, id))
			return true;
	return false;
}

static void an_interval_forgets_earlier_faults_and_processes(void **state)
{
	uint64_t now_ns = 1;

	for (int i = 0; i < 30; i++)
		read_as(state, &now_ns, 1, NS_PER_MS, EIO);

	OWNED struct summary *before = take(state, now_ns);

	for (int i = 0; i < 50; i++)
		read_as(state, &now_ns, 2, 99, 0);

	OWNED struct summary *after = take(state, now_ns);
	OWNED struct summary *first = summary_between(NULL, before);
	OWNED struct summary *second = summary_between(before, after);
	const struct device_summary *disk = second->devices;

	assert_true(has_finding(first, "errors"));
	assert_false(has_finding(second, "errors"));
	assert_int_equal(second->duration_ns, 5000);
	assert_int_equal(disk->counts.requests, 50);
	assert_int_equal(disk->phases[PHASE_Q2C].max, 99);
	assert_int_equal(disk->in_flight_ns, 50 * 99);
	assert_int_equal(disk->shares.all.count, 50);
	assert_int_equal(disk->owners[OWNERS_BY_PROCESS].count, 1);
	assert_int_equal(disk->owners[OWNERS_BY_PROCESS].row->owner.pid, 2);
	assert_true(disk->owners[OWNERS_BY_PROCESS].row->wait_share == 1);
	assert_false(second->devices[OTHER_DISK].loaded);
}

/* There are more processes than the table holds, so entries are evicted and admitted again. */
static void the_owners_of_an_interval_add_up(void **state)
{
	OWNED struct summary *before = NULL;
	uint64_t seed = 5, now_ns = 1;

	for (uint32_t round = 1; round <= 8; round++) {
		uint32_t heavy_pid = 100000 + round;

		for (int i = 0; i < 2000; i++)
			read_as(state, &now_ns, 1 + random_below(&seed, 3000),
				one_in(&seed, 200) ? 100 * NS_PER_MS : 1000, 0);
		for (int i = 0; i < 1000; i++)
			read_as(state, &now_ns, heavy_pid, NS_PER_MS, 0);

		struct summary *after = take(state, now_ns);
		OWNED struct summary *interval = summary_between(before, after);
		const struct owners_rows *views = interval->devices->owners;

		for (int view = OWNERS_BY_PROCESS; view <= OWNERS_BY_CGROUP; view++) {
			uint64_t bios = 0;

			for (size_t i = 0; i < views[view].count; i++)
				bios += views[view].row[i].bios;
			assert_int_equal(bios, 3000);
		}

		const struct owners_row *first = views[OWNERS_BY_PROCESS].row;

		first += !first->owner.pid;
		assert_int_equal(first->owner.pid, heavy_pid);
		assert_in_range(1000, first->bios, first->bios + first->missed_bios);
		summary_free(before);
		before = after;
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		STORY(a_summary_outlives_its_stream),
		STORY(an_interval_forgets_earlier_faults_and_processes),
		STORY(the_owners_of_an_interval_add_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
