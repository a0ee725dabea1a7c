/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What happens beyond the size of a table or the width of a counter, and after a loss. */
#include <errno.h>
#include <inttypes.h>

#include "diagnose/diagnose.h"
#include "report.h"
#include "report/top/board.h"
#include "story.h"

#define MS NS_PER_MS
#define S NS_PER_S

static void name_cgroup(void **state, uint64_t id, const char *path)
{
	TELL(1, CGROUP, .cgroup = &(struct cgroup_name){ id, path });
}

static void issue(void **state, uint64_t time_ns, struct event ev)
{
	static const enum event_type types[] = { EV_QUEUE, EV_GETRQ, EV_ISSUE };

	ev.time_ns = time_ns;
	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		ev.type = types[i];
		story_tell(state, ev);
	}
}

static void read_as(void **state, uint64_t *now_ns, const struct owner *owner, uint32_t bytes,
		    uint64_t q2c_ns, int error)
{
	issue(state, ++*now_ns,
	      (struct event){ .op = OP_READ, .bytes = bytes, .bio = 1, .rq = 1, .owner = owner });
	TELL(*now_ns += q2c_ns, COMPLETE, .op = OP_READ, .bytes = bytes, .done_bytes = bytes,
	     .bio = 1, .rq = 1, .error = error);
}

static char *text_of(const struct summary *summary)
{
	char *text;
	size_t size;
	FILE *out = xmemstream(&text, &size);

	report_write(REPORT_TEXT, summary, out, false);
	fclose(out);
	return text;
}

#define OWNERS 30000
#define NAMES 3000
#define CGROUPS 5000

/* Each owner's number is its pid, and gives its name. */
static uint32_t number_of(const struct owners_row *row, enum owners_view view)
{
	if (view == OWNERS_BY_NAME)
		return strtoul(row->owner.comm, NULL, 10);
	return view == OWNERS_BY_CGROUP ? row->owner.cgroup : row->owner.pid;
}

static void check_view(const struct owners_rows *rows, enum owners_view view,
		       const struct owners_weight *truth, const struct owners_weight *total)
{
	AUTO_FREE bool *listed = xcalloc(OWNERS + 1, sizeof(*listed));
	uint64_t bios = 0, bytes = 0, heavy = 0;

	assert_in_range(rows->count, OWNERS_MAX_ENTRIES / 2, 2 * OWNERS_MAX_ENTRIES + 1);
	for (const struct owners_row *row = rows->row; row < rows->row + rows->count; row++) {
		uint32_t number = number_of(row, view);

		bios += row->bios;
		bytes += row->bytes;
		assert_int_equal(row->q2c.count, row->bios);
		assert_false(listed[number]);
		listed[number] = true;
		if (number)
			assert_in_range(truth[number].bios, row->bios,
					row->bios + row->missed_bios);
	}
	assert_true(bios == total->bios && bytes == total->bytes);
	for (size_t i = 1; i <= OWNERS; i++) {
		if (truth[i].bios * 100 < total->bios && truth[i].bytes * 100 < total->bytes &&
		    truth[i].wait_ns * 100 < total->wait_ns)
			continue;
		assert_true(listed[i]);
		heavy++;
	}
	assert_true(heavy >= 3);
}

/* The heavy come late, when every table is full: by bios, by bytes, by waiting, and as a crowd. */
static void heavy_owners_are_listed_among_any_number(void **state)
{
	AUTO_FREE struct owners_weight(*truth)[OWNERS + 1] = xcalloc(3, sizeof(*truth));
	struct owners_weight total = { 0 };
	uint64_t seed = 11, now_ns = 1;

	for (int i = 0; i < 100000; i++) {
		uint32_t pid = 1 + random_below(&seed, OWNERS), bytes = 4096;
		uint64_t q2c_ns = 1000 + random_below(&seed, 1000);

		if (i > 50000 && one_in(&seed, 8)) {
			pid = 100 + random_below(&seed, 3);
		} else if (i > 50000 && one_in(&seed, 8)) {
			pid = 300 + random_below(&seed, 2) * 15000;
		} else if (i > 50000 && one_in(&seed, 5000)) {
			pid = 200;
			bytes = 1 << 20;
		} else if (i > 50000 && one_in(&seed, 5000)) {
			pid = 201;
			q2c_ns = MS;
		} else if (i > 50000 && one_in(&seed, 20)) {
			pid = 7 + NAMES * random_below(&seed, OWNERS / NAMES);
		}

		/* Process 100 works for many cgroups, as a kworker does. */
		struct owner owner = { .pid = pid,
				       .cgroup = 1 + (pid == 100 ? (uint32_t)i : pid) % CGROUPS };
		uint32_t numbers[] = { [OWNERS_BY_PROCESS] = pid,
				       [OWNERS_BY_NAME] = 1 + pid % NAMES,
				       [OWNERS_BY_CGROUP] = owner.cgroup };

		snprintf(owner.comm, sizeof(owner.comm), "%u", numbers[OWNERS_BY_NAME]);
		read_as(state, &now_ns, &owner, bytes, q2c_ns, 0);
		for (int view = 0; view <= 3; view++) {
			struct owners_weight *sum = view < 3 ? &truth[view][numbers[view]] : &total;

			sum->bios++;
			sum->bytes += bytes;
			sum->wait_ns += q2c_ns;
		}
	}

	const struct summary *summary = story_end(state, now_ns);
	AUTO_FREE char *text = text_of(summary);

	for (int view = 0; view < 3; view++)
		check_view(&summary->devices[DISK].owners[view], view, truth[view], &total);
	assert_non_null(strstr(text, "A row with >= was listed late"));
}

static void a_late_heavy_process_is_first_and_exact(void **state)
{
	uint64_t now_ns = 1;

	for (uint32_t pid = 1; pid <= 600; pid++)
		read_as(state, &now_ns, &(struct owner){ .pid = pid, .comm = "cron" }, 4096, 9, 0);
	for (int i = 0; i < 19400; i++)
		read_as(state, &now_ns, &(struct owner){ .pid = 999, .comm = "db" }, 4096, 9, 0);

	const struct summary *summary = story_end(state, now_ns);
	const struct owners_rows *owners = summary->devices[DISK].owners;
	const struct owners_row *first = owners[OWNERS_BY_PROCESS].row,
				*names = owners[OWNERS_BY_NAME].row;
	AUTO_FREE char *text = text_of(summary);

	assert_true(first->owner.pid == 999 && first->bios == 19400 && !first->missed_bios);
	assert_true(owners[OWNERS_BY_NAME].count == 2 && names[0].bios == 19400 &&
		    names[1].bios == 600);
	/* Five of the 600 have rows of their own. */
	assert_int_equal(strtoul(strstr(text, "(others)") + strlen("(others)"), NULL, 10), 595);
	assert_non_null(strstr(text, "By name"));
}

static void top_marks_a_late_process_and_sums_the_rest(void **state)
{
	AUTO_FREE struct board *board = xcalloc(1, sizeof(*board));
	uint64_t now_ns = 1;

	for (uint32_t pid = 1; pid <= 3000; pid++)
		read_as(state, &now_ns, &(struct owner){ .pid = pid, .comm = "cron" }, 4096, 9, 0);
	for (int i = 0; i < 7000; i++)
		read_as(state, &now_ns, &(struct owner){ .pid = 9999, .comm = "db" }, 4096, 9, 0);
	board_add(board, story_end(state, 1 + S));

	const struct board_device *disk = board->devices[0];

	assert_string_equal(disk->processes.rows[0].name, ">= db (9999)");
	assert_in_range(disk->processes.rows[0].ios_per_s, 6990, 7000);
	assert_float_equal(disk->processes.rows[0].ios_per_s +
				   board_others(&disk->processes, 1).ios_per_s,
			   10000, 0.01);
	board_free(board);
}

static void filter_by(void **state, const struct filter_spec *spec)
{
	struct story *story = *state;

	analysis_free(&story->analysis);
	analysis_init(&story->analysis, &(struct analysis_options){ .selection = spec });
	TELL(1, DEVICE, .device = &(struct device_info){ .name = "sda" });
	TELL(1, START, .trace = &(struct trace_info){ .features = 0 });
}

static const struct filter_spec pods = { .cgroups = { { "pods", 4 } },
					 .nr_cgroups = 1,
					 .text = "--cgroup /pods" };

static void any_number_of_cgroups_is_chosen_and_named(void **state)
{
	uint64_t now_ns = 1;

	filter_by(state, &pods);
	for (uint64_t id = 1; id <= 20000; id++) {
		AUTO_FREE char *path = xasprintf("/%s/%" PRIu64, id % 2 ? "pods" : "system", id);

		name_cgroup(state, id, path);
	}
	for (uint64_t id = 1; id <= 20000; id++)
		read_as(state, &now_ns, &(struct owner){ .pid = 1, .cgroup = id }, 4096, 9, 0);

	const struct device_summary *disk = story_end(state, now_ns)->devices;
	const struct owners_rows *rows = &disk->owners[OWNERS_BY_CGROUP];

	assert_int_equal(disk->counts.requests, 10000);
	for (const struct owners_row *row = rows->row; row < rows->row + rows->count; row++) {
		AUTO_FREE char *path = xasprintf("/pods/%" PRIu64, row->owner.cgroup);

		assert_string_equal(row->cgroup, row->owner.cgroup ? path : "");
	}
}

static void bios_left_out_for_want_of_a_path_are_counted(void **state)
{
	struct owner owner = { .pid = 1, .cgroup = 5 };
	uint64_t now_ns = 1;

	filter_by(state, &pods);
	for (int i = 0; i < 10; i++) {
		if (i == 3)
			name_cgroup(state, 5, "/pods/late");
		read_as(state, &now_ns, &owner, 4096, 9, 0);
	}
	name_cgroup(state, 5, "");

	const struct summary *summary = story_end(state, now_ns);
	AUTO_FREE char *text = text_of(summary);

	assert_int_equal(summary->devices->counts.requests, 7);
	assert_string_equal(summary->devices->owners[OWNERS_BY_CGROUP].row->cgroup, "/pods/late");
	assert_non_null(strstr(text, "3 more bios may belong here"));
}

static void a_filtered_report_so_far_counts_no_open_io_twice(void **state)
{
	struct story *story = *state;

	filter_by(state, &pods);
	name_cgroup(state, 5, "/pods");
	issue(state, 5,
	      (struct event){
		      .bytes = 512, .bio = 1, .rq = 1, .owner = &(struct owner){ .cgroup = 5 } });
	TELL(6, CLOSING);
	timeline_list_open(story->analysis.timeline, story->analysis.first.unfinished,
			   story->analysis.first.ctx);
	TELL(7, CLOSING);
	assert_int_equal(story_end(state, 8)->devices->counts.unfinished, 1);
}

static void ten_hours_at_depth_128_do_not_wrap(void **state)
{
	const uint64_t end_ms = 10ULL * 3600 * 1000;

	for (uint64_t ms = 0; ms <= end_ms; ms += 30000) {
		uint32_t waited_ms = 4000000000U + 128 * ms;
		struct diskstat stat = { { [DS_READ_IOS] = ms * 64,
					   [DS_READ_MS] = waited_ms,
					   [DS_QUEUE_MS] = waited_ms,
					   [DS_BUSY_MS] = (uint32_t)(UINT32_MAX - 5 + ms) } };

		if (ms == end_ms)
			TELL(1 + ms * MS, CLOSING);
		TELL(1 + ms * MS, DISKSTAT, .diskstat = &stat);
	}

	const struct iostat *iostat = &story_end(state, 1 + end_ms * MS)->devices[DISK].iostat;

	assert_float_equal(iostat->queue_size, 128, 1e-3);
	assert_float_equal(iostat->util_percent, 100, 1e-3);
	assert_float_equal(iostat->rows[CLASS_READ].await_ms, 2, 1e-3);
}

static void a_cut_recording_is_not_compared_with_a_reading_in_between(void **state)
{
	TELL(1, DISKSTAT, .diskstat = &(struct diskstat){ { 0 } });
	TELL(30 * S, DISKSTAT, .diskstat = &(struct diskstat){ { [DS_READ_IOS] = 9 } });
	assert_int_equal(story_end(state, 40 * S)->devices[DISK].iostat.agreement, AGREE_UNKNOWN);
}

static void open_a_flush(void **state)
{
	TELL(1, DISKSTAT, .diskstat = &(struct diskstat){ { 0 } });
	TELL(MS, ISSUE, .op = OP_FLUSH, .rq = 9, .sector = UINT64_MAX);
}

static void miss_a_completion(void **state, uint64_t time_ns)
{
	TELL(time_ns, LOSS,
	     .loss = &(struct loss){
		     .until_ns = time_ns, .types = BIT(EV_COMPLETE), .missed[EV_COMPLETE] = 1 });
}

/* Ends the story at 5 s with the kernel's counters, if there are any. */
static bool ends_stuck(void **state, const struct diskstat *stat)
{
	TELL(5 * S, CLOSING);
	if (stat)
		TELL(5 * S, DISKSTAT, .diskstat = stat);

	AUTO_FREE char *text = text_of(story_end(state, 5 * S));

	assert_null(strstr(text, "18446744073709551615"));
	return strstr(text, "I/O is stuck");
}

static void a_lost_completion_is_not_stuck_without_stat(void **state)
{
	open_a_flush(state);
	miss_a_completion(state, 2 * MS);
	assert_false(ends_stuck(state, NULL));
}

static void a_lost_completion_is_not_stuck_beside_young_io(void **state)
{
	open_a_flush(state);
	issue(state, 5 * S - MS, (struct event){ .bytes = 512, .bio = 1, .rq = 1 });
	miss_a_completion(state, 5 * S);
	assert_false(ends_stuck(state,
				&(struct diskstat){ { [DS_FLUSH_IOS] = 1, [DS_IN_FLIGHT] = 1 } }));
}

static void a_completion_that_only_stat_shows_is_not_stuck(void **state)
{
	struct story *story = *state;

	open_a_flush(state);
	assert_false(ends_stuck(state, &(struct diskstat){ { [DS_FLUSH_IOS] = 1 } }));
	assert_int_equal(story->summary->loss.incomplete_ios, 1);
	assert_int_equal(story->summary->devices[DISK].counts.unfinished, 0);
}

static void io_whose_events_were_dropped_is_not_stuck(void **state)
{
	TELL(1, DISKSTAT, .diskstat = &(struct diskstat){ { [DS_IN_FLIGHT] = 4 } });
	TELL(4 * S, LOSS,
	     .loss = &(struct loss){
		     .until_ns = 5 * S, .types = BIT(EV_QUEUE), .dropped = { 99 } });
	assert_false(ends_stuck(state, &(struct diskstat){ { [DS_IN_FLIGHT] = 4 } }));
}

static void a_hung_flush_is_stuck_despite_a_loss(void **state)
{
	open_a_flush(state);
	miss_a_completion(state, 2 * MS);
	assert_true(ends_stuck(state, &(struct diskstat){ { [DS_IN_FLIGHT] = 1 } }));
}

static void the_metric_counts_the_errors_of_the_finding(void **state)
{
	static const int errors[] = { EAGAIN, EIO, EOPNOTSUPP, 0, ENODATA };
	struct story *story = *state;
	AUTO_FREE char *metrics = NULL;
	uint64_t now_ns = 1;
	size_t size;

	for (size_t i = 0; i < ARRAY_SIZE(errors); i++)
		read_as(state, &now_ns, NULL, 4096, 9, errors[i]);
	TELL(++now_ns, ISSUE, .op = OP_PASSTHROUGH, .rq = 2);
	TELL(++now_ns, COMPLETE, .op = OP_PASSTHROUGH, .rq = 2, .error = EIO);

	FILE *out = xmemstream(&metrics, &size);
	CLEANUP(summary_cleanup)
	struct summary *taken = summary_take(story->analysis.stats, now_ns, 0);

	summary_finish(taken);
	report_write(REPORT_PROM, taken, out, false);
	fclose(out);

	AUTO_FREE char *text = text_of(story_end(state, now_ns));

	assert_non_null(strstr(metrics, "iolat_errors_total{device=\"\",layer=\"disk\"} 2\n"));
	assert_non_null(strstr(text, "I/O fails: 2 of"));
}

static void a_long_path_keeps_its_end(void **state)
{
	AUTO_FREE char *path = xasprintf("/%0300d/end", 0);
	uint64_t now_ns = 1;

	name_cgroup(state, 5, path);
	read_as(state, &now_ns, &(struct owner){ .cgroup = 5 }, 4096, 9, 0);

	const struct device_summary *disk = story_end(state, now_ns)->devices;
	const char *cut = disk->slowest[0].cgroup;

	assert_string_equal(disk->owners[OWNERS_BY_CGROUP].row->cgroup, path);
	assert_memory_equal(cut, "...0", 4);
	assert_string_equal(strrchr(cut, '/'), "/end");
}

static void limits_and_held_bios_beyond_their_tables_are_reported(void **state)
{
	for (int i = 0; i <= MAX_LIMITS; i++) {
		struct io_limit limit = { .ios = { 100 } };

		snprintf(limit.cgroup, sizeof(limit.cgroup), "/%d", i);
		TELL(1, LIMIT, .limit = &limit);
	}
	for (uint64_t bio = 1; bio <= TIMELINE_MAX_BIOS + 3; bio++)
		TELL(2, THROTTLE, .bio = bio, .bytes = 512);

	AUTO_FREE char *text = text_of(story_end(state, 3));

	assert_non_null(strstr(text, "only the first 1024 cgroups' limits were checked"));
	assert_non_null(strstr(text, " 3 throttled bios were too many to time"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		STORY(heavy_owners_are_listed_among_any_number),
		STORY(a_late_heavy_process_is_first_and_exact),
		STORY(top_marks_a_late_process_and_sums_the_rest),
		STORY(any_number_of_cgroups_is_chosen_and_named),
		STORY(bios_left_out_for_want_of_a_path_are_counted),
		STORY(a_filtered_report_so_far_counts_no_open_io_twice),
		STORY(ten_hours_at_depth_128_do_not_wrap),
		STORY(a_cut_recording_is_not_compared_with_a_reading_in_between),
		STORY(a_lost_completion_is_not_stuck_without_stat),
		STORY(a_lost_completion_is_not_stuck_beside_young_io),
		STORY(a_completion_that_only_stat_shows_is_not_stuck),
		STORY(io_whose_events_were_dropped_is_not_stuck),
		STORY(a_hung_flush_is_stuck_despite_a_loss),
		STORY(the_metric_counts_the_errors_of_the_finding),
		STORY(a_long_path_keeps_its_end),
		STORY(limits_and_held_bios_beyond_their_tables_are_reported),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
