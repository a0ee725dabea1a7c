/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Paths whose figures can be worked out by hand, and those that a guest cannot easily be made to
 * take.
 */
#include "story.h"

#define READ(id) .bio = (id), .bytes = 4096
#define WRITE(id) .op = OP_WRITE, READ(id)
#define DONE .done_bytes = 4096

static void assert_one(const struct dist *dist, uint64_t ns)
{
	assert_int_equal(dist->count, 1);
	assert_int_equal(dist->max, ns);
}

/* Q, G, D and C of one read, 1 ns apart. */
static void quick_read(void **state, uint64_t time_ns)
{
	TELL(time_ns, QUEUE, READ(1));
	TELL(time_ns + 1, GETRQ, READ(1));
	TELL(time_ns + 2, ISSUE, READ(1), .rq = 9);
	TELL(time_ns + 3, COMPLETE, READ(1), .rq = 9, DONE);
}

static void requeued_request_counts_once(void **state)
{
	TELL(10, QUEUE, READ(1));
	TELL(12, GETRQ, READ(1));
	TELL(15, INSERT, READ(1), .rq = 9);
	TELL(20, ISSUE, READ(1), .rq = 9);
	TELL(25, REQUEUE, READ(1), .rq = 9);
	TELL(40, REQUEUE, READ(1), .rq = 9, .marks = MARK_NEVER_ISSUED);
	TELL(41, INSERT, READ(1), .rq = 9);
	TELL(70, ISSUE, READ(1), .rq = 9);
	TELL(80, COMPLETE, READ(1), .rq = 9, DONE);

	const struct device_summary *disk = &story_end(state, 101)->devices[DISK];

	assert_int_equal(disk->counts.requests, 1);
	assert_int_equal(disk->counts.requeues, 2);
	assert_one(&disk->phases[PHASE_D2C], 10);
	assert_one(&disk->phases[PHASE_I2C], 65);
	assert_one(&disk->phases[PHASE_REQUEUE], 50);
	assert_true(disk->shares.all.total_ns == 70 && disk->shares.all.ns[SHARE_QUEUED] == 8);
	assert_true(disk->mean_in_flight == 0.15 && disk->mean_queued == 0.5);
}

static void emulated_fua_ends_at_its_last_completion(void **state)
{
	TELL(10, QUEUE, WRITE(1), .flags = IO_FUA);
	TELL(11, GETRQ, WRITE(1), .flags = IO_FUA);
	TELL(12, ISSUE, WRITE(1), .rq = 9);
	TELL(20, COMPLETE, WRITE(1), .rq = 9, DONE, .marks = MARK_FLUSH_STEP);
	TELL(21, ISSUE, .op = OP_FLUSH, .rq = 8);
	TELL(69, COMPLETE, .op = OP_FLUSH, .rq = 8, .marks = MARK_FLUSH_STEP);
	TELL(70, COMPLETE, .op = OP_WRITE, .bio = 1, .rq = 9, .marks = MARK_NEVER_ISSUED);

	const struct device_summary *disk = &story_end(state, 100)->devices[DISK];

	assert_true(disk->counts.requests == 1 && disk->counts.flushes == 1);
	assert_one(&disk->ops[CLASS_WRITE].phases[PHASE_D2C], 8);
	assert_one(&disk->ops[CLASS_WRITE].phases[PHASE_POSTFLUSH], 50);
	assert_one(&disk->ops[CLASS_WRITE].phases[PHASE_Q2C], 60);
	assert_one(&disk->ops[CLASS_FLUSH].phases[PHASE_D2C], 48);
	assert_int_equal(disk->ops[CLASS_FLUSH].requests, 0);
	assert_int_equal(disk->in_flight.max, 1);
}

static void multipath_failover_keeps_the_bio(void **state)
{
	TELL(10, QUEUE, READ(1), .dev = STACK);
	TELL(12, REMAP, READ(1), .marks = MARK_FORWARDED, .from_dev = STACK);
	TELL(13, GETRQ, READ(1));
	TELL(14, ISSUE, READ(1), .rq = 9);
	TELL(50, COMPLETE, .rq = 9);
	TELL(60, REMAP, READ(1), .dev = OTHER_DISK, .marks = MARK_FORWARDED, .from_dev = STACK);
	TELL(61, GETRQ, READ(1), .dev = OTHER_DISK);
	TELL(62, ISSUE, READ(1), .dev = OTHER_DISK, .rq = 8);
	TELL(69, BIO_DONE, READ(1), .dev = OTHER_DISK);
	TELL(70, COMPLETE, READ(1), .dev = OTHER_DISK, .rq = 8, DONE);

	const struct summary *summary = story_end(state, 100);

	assert_true(summary->exact);
	assert_int_equal(summary->devices[DISK].counts.requests, 1);
	assert_int_equal(summary->devices[DISK].ops[CLASS_READ].bytes, 0);
	assert_one(&summary->devices[OTHER_DISK].phases[PHASE_D2C], 8);
	assert_one(&summary->devices[STACK].phases[PHASE_Q2C], 60);
	assert_int_equal(summary->devices[STACK].layer_method, LAYER_EXACT);
}

static void a_mirror_is_charged_only_while_neither_leg_works(void **state)
{
	TELL(10, QUEUE, WRITE(1), .dev = STACK, .sector = 64);
	for (int leg = DISK; leg <= OTHER_DISK; leg++) {
		TELL(20 + 10 * leg, REMAP, WRITE(2 + leg), .dev = leg, .from_dev = STACK,
		     .from_sector = 64);
		TELL(20 + 10 * leg, QUEUE, WRITE(2 + leg), .dev = leg);
		TELL(21 + 10 * leg, GETRQ, WRITE(2 + leg), .dev = leg);
		TELL(22 + 10 * leg, ISSUE, WRITE(2 + leg), .dev = leg, .rq = 8 + leg);
	}
	TELL(50, COMPLETE, WRITE(2), .rq = 8, DONE);
	TELL(60, COMPLETE, WRITE(3), .dev = OTHER_DISK, .rq = 9, DONE);
	TELL(65, BIO_DONE, WRITE(1), .dev = STACK);

	const struct device_summary *stack = &story_end(state, 100)->devices[STACK];

	assert_one(&stack->phases[PHASE_LAYER], 15);
	assert_int_equal(stack->layer_method, LAYER_INFERRED);
}

static void a_bio_that_ends_silently_is_counted_but_not_timed(void **state)
{
	TELL(10, QUEUE, WRITE(1), .dev = STACK, .marks = MARK_SILENT_END);
	TELL(20, QUEUE, WRITE(1), .dev = STACK, .marks = MARK_SILENT_END);

	const struct summary *summary = story_end(state, 100);
	const struct device_summary *stack = &summary->devices[STACK];

	assert_true(summary->exact && !stack->counts.unfinished && !stack->phases[PHASE_Q2C].count);
	assert_true(stack->counts.requests == 2 && stack->raw->unmeasured_bios == 2);
}

static void a_truncated_list_is_not_exact(void **state)
{
	TELL(10, QUEUE, READ(1));
	TELL(11, GETRQ, READ(1));
	TELL(12, ISSUE, .bio = 1, .bytes = 8192, .rq = 9, .marks = MARK_TRUNCATED);
	TELL(13, COMPLETE, .bio = 1, .bytes = 8192, .rq = 9, .done_bytes = 8192);

	const struct summary *summary = story_end(state, 100);

	assert_true(!summary->exact && summary->loss.truncated == 1 && summary->loss.serious);
	assert_int_equal(summary->devices[DISK].counts.requests, 1);
	assert_int_equal(summary->devices[DISK].phases[PHASE_D2C].count, 0);
}

static void unfinished_io_is_listed_once_at_each_stage(void **state)
{
	TELL(10, QUEUE, READ(1));
	TELL(11, GETRQ, READ(1));
	TELL(12, QUEUE, READ(2), .sector = 8);
	TELL(13, BACK_MERGE, READ(2), .sector = 8);
	TELL(20, QUEUE, READ(3));
	TELL(21, GETRQ, READ(3));
	TELL(22, INSERT, READ(3), .rq = 9);
	TELL(30, QUEUE, READ(4));

	const struct device_summary *disk = &story_end(state, 100)->devices[DISK];

	assert_true(disk->counts.unfinished == 3 && disk->nr_listed == 3 && !disk->idle);
	assert_int_equal(disk->stats->oldest[0].io.last_event, EV_GETRQ);
	assert_int_equal(disk->stats->oldest[1].io.last_event, EV_INSERT);
	assert_int_equal(disk->stats->oldest[1].io.since_ns, 20);
	assert_int_equal(disk->stats->oldest[2].io.last_event, EV_QUEUE);
}

/* One read ends at each edge of the window, and two between them. */
static const struct summary *against_stat(void **state, uint64_t reads)
{
	struct diskstat first = { .field[DS_READ_MS] = UINT32_MAX };
	struct diskstat last = {
		{ [DS_READ_IOS] = reads, [DS_READ_SECTORS] = 8 * reads, [DS_READ_MS] = 11 }
	};

	quick_read(state, 10);
	TELL(20, DISKSTAT, .diskstat = &first);
	quick_read(state, 30);
	quick_read(state, 40);
	TELL(50, CLOSING);
	quick_read(state, 60);
	TELL(70, DISKSTAT, .diskstat = &last);
	return story_end(state, 70);
}

static void stat_may_miss_what_ends_at_the_edges(void **state)
{
	const struct summary *summary = against_stat(state, 2);

	assert_true(summary->exact);
	assert_int_equal(summary->devices[DISK].iostat.agreement, AGREE_EDGES);
	assert_true(summary->devices[DISK].iostat.rows[CLASS_READ].await_ms == 6); /* it wrapped */
}

static void stat_may_not_miss_more(void **state)
{
	const struct summary *summary = against_stat(state, 1);

	assert_false(summary->exact);
	assert_int_equal(summary->devices[DISK].iostat.agreement, AGREE_NOT);
}

static void stat_may_not_have_more(void **state)
{
	const struct summary *summary = against_stat(state, 5);

	assert_true(!summary->exact && summary->loss.serious);
}

static void one_skipped_completion_costs_one_timeline(void **state)
{
	struct loss loss = { .until_ns = 99999,
			     .types = BIT(EV_COMPLETE),
			     .missed[EV_COMPLETE] = 1 };

	TELL(5, LOSS, .loss = &loss);
	TELL(6, QUEUE, READ(1));
	TELL(7, GETRQ, READ(1));
	TELL(8, ISSUE, READ(1), .rq = 9);
	for (uint64_t n = 1; n <= 2000; n++)
		quick_read(state, 10 * n);

	const struct summary *summary = story_end(state, 100000);

	assert_true(!summary->exact && !summary->loss.serious);
	assert_int_equal(summary->loss.incomplete_ios, 1);
	assert_int_equal(summary->devices[DISK].phases[PHASE_Q2C].count, 2000);
	assert_int_equal(summary->devices[DISK].phases[PHASE_Q2C].max, 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		STORY(requeued_request_counts_once),
		STORY(emulated_fua_ends_at_its_last_completion),
		STORY(multipath_failover_keeps_the_bio),
		STORY(a_mirror_is_charged_only_while_neither_leg_works),
		STORY(a_bio_that_ends_silently_is_counted_but_not_timed),
		STORY(a_truncated_list_is_not_exact),
		STORY(unfinished_io_is_listed_once_at_each_stage),
		STORY(stat_may_miss_what_ends_at_the_edges),
		STORY(stat_may_not_miss_more),
		STORY(stat_may_not_have_more),
		STORY(one_skipped_completion_costs_one_timeline),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
