/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From a stack to a cause, and from sleeps to calls. */
#include <fcntl.h>
#include <sys/stat.h>

#include "loader/calls.h"
#include "loader/causes.h"
#include "loader/tunables.h"
#include "unit.h"

enum {
	IOWAIT = BIT(0),
	SUBMITTING = BIT(1),
	KERNEL = BIT(2),
	GUESSED = BIT(3),
	OWN_READ = BIT(4),
};

struct stack {
	struct frame frames[WIRE_SLEEP_FRAMES];
	const struct frame *pointers[WIRE_SLEEP_FRAMES];
	size_t count;
};

static void parse_stack(struct stack *stack, const char *names)
{
	AUTO_FREE char *copy = xstrdup(names);
	char *rest = NULL;

	stack->count = 0;
	for (char *name = strtok_r(copy, " ", &rest); name; name = strtok_r(NULL, " ", &rest)) {
		stack->frames[stack->count] = frame_from_symbol(name);
		stack->pointers[stack->count] = &stack->frames[stack->count];
		stack->count++;
	}
}

static bool classify(const char *names, const char *waker_names, int how, struct sleep *sleep)
{
	struct stack own, waker;

	parse_stack(&own, names);
	parse_stack(&waker, waker_names);
	*sleep = (struct sleep){ 0 };
	return classify_sleep(&(struct sleep_evidence){ .frames = own.pointers,
							.nr_frames = own.count,
							.waker_frames = waker.pointers,
							.nr_waker_frames = waker.count,
							.iowait = how & IOWAIT,
							.submitting = how & SUBMITTING,
							.kernel_thread = how & KERNEL,
							.device_guessed = how & GUESSED,
							.queued_read = how & OWN_READ },
			      sleep);
}

static void the_innermost_known_function_gives_the_cause(void **state)
{
	static const struct {
		enum wait_cause cause;
		int how;
		const char *stack;
	} cases[] = {
		{ CAUSE_JOURNAL, 0, "jbd2_log_wait_commit ext4_sync_file do_fsync" },
		{ CAUSE_JOURNAL, 0, "wait_transaction_locked start_this_handle vfs_write" },
		{ CAUSE_JOURNAL, 0, "__flush_workqueue xlog_cil_push_now.isra.0 xfs_file_fsync" },
		{ CAUSE_JOURNAL, IOWAIT, "folio_wait_bit folio_wait_writeback btrfs_sync_log" },
		{ CAUSE_WRITEBACK, IOWAIT, "folio_wait_bit folio_wait_writeback ext4_sync_file" },
		{ CAUSE_WRITEBACK, IOWAIT, "wait_on_page_bit wait_on_page_writeback do_fsync" },
		{ CAUSE_WRITEBACK, IOWAIT, "folio_wait_bit_common writeback_iter blkdev_fsync" },
		{ CAUSE_FLUSH, IOWAIT, "submit_bio_wait blkdev_issue_flush ext4_sync_file" },
		{ CAUSE_FLUSH, IOWAIT, "write_all_supers btrfs_sync_log" },
		{ CAUSE_JOURNAL, IOWAIT,
		  "wait_on_page_bit_common write_all_supers btrfs_sync_log" },
		{ CAUSE_READ, IOWAIT, "folio_wait_bit_common __folio_lock filemap_fault" },
		{ CAUSE_READ, IOWAIT | OWN_READ, "" },
		{ CAUSE_READ, 0, "xfs_buf_iowait _xfs_buf_read xfs_buf_read_map" },
		{ CAUSE_WRITE, IOWAIT, "__iomap_dio_rw ext4_dio_write_iter vfs_write" },
		{ CAUSE_LOCK, 0, "ext4_buffered_write_iter vfs_write" },
		{ CAUSE_LOCK, IOWAIT, "folio_wait_bit_common __folio_lock truncate_inode_pages" },
		{ CAUSE_LOCK, 0, "percpu_rwsem_wait ext4_writepages do_writepages vfs_write" },
		{ CAUSE_FROZEN, 0, "percpu_rwsem_wait vfs_write ksys_write" },
		{ CAUSE_FROZEN, 0, "percpu_rwsem_wait __percpu_down_read mnt_want_write" },
		{ CAUSE_DIRTY_THROTTLE, IOWAIT | OWN_READ, "balance_dirty_pages vfs_write" },
		{ CAUSE_WBT, IOWAIT | SUBMITTING, "rq_qos_wait wbt_wait btrfs_sync_log" },
		{ CAUSE_IOCOST, IOWAIT | SUBMITTING, "ioc_rqos_throttle filemap_read" },
		{ CAUSE_IOLATENCY, IOWAIT | SUBMITTING, "rq_qos_wait blkcg_iolatency_throttle" },
		{ CAUSE_TAGS, IOWAIT | SUBMITTING | OWN_READ, "blk_mq_get_tag blkdev_read_iter" },
		{ CAUSE_OTHER, SUBMITTING | OWN_READ, "__bio_queue_enter xfs_buf_read_map" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct sleep sleep;

		assert_true(classify(cases[i].stack, "", cases[i].how, &sleep));
		if (sleep.cause != cases[i].cause)
			fail_msg("%s: %s", cases[i].stack, wait_cause_names[sleep.cause]);
	}
}

static void an_unknown_sleep_keeps_its_function_and_no_address(void **state)
{
	struct sleep sleep;

	classify("submit_bio_wait newfs_wait.part.0+0x1c/0x90 do_fsync", "", 0, &sleep);
	assert_int_equal(sleep.cause, CAUSE_OTHER);
	assert_string_equal(sleep.frame, "newfs_wait");
	classify("newfs_wait do_fsync", "try_to_wake_up wake_up_q rwsem_wake", 0, &sleep);
	assert_int_equal(sleep.cause, CAUSE_LOCK);
	classify("ext4_do_writepages", "wake_up_q up ext4_release_io_end", 0, &sleep);
	assert_int_equal(sleep.cause, CAUSE_WRITEBACK);
	classify("0xffffffffc0123456 do_fsync", "", 0, &sleep);
	assert_string_equal(sleep.frame, "unknown");
}

static void a_guessed_device_needs_a_stack_of_block_storage(void **state)
{
	struct sleep sleep;

	assert_false(classify("exit_aio __x64_sys_io_destroy", "", GUESSED, &sleep));
	assert_false(classify("folio_wait_writeback nfs_file_flush", "", GUESSED, &sleep));
	assert_true(classify("folio_wait_writeback ext4_rename", "", GUESSED, &sleep));
	assert_true(classify("xfs_new_wait", "", GUESSED, &sleep));
}

static void the_journals_own_thread_does_not_wait_for_the_journal(void **state)
{
	struct sleep sleep;

	classify("folio_wait_writeback btrfs_commit_transaction transaction_kthread", "",
		 IOWAIT | KERNEL, &sleep);
	assert_int_equal(sleep.cause, CAUSE_WRITEBACK);
	assert_int_equal(sleep.role, TASK_JOURNAL);
	assert_int_equal(sleep.call, CALL_KERNEL);
}

static struct sleep place(struct call_tracker *tracker, uint64_t thread, enum wait_call call,
			  struct wire_sleep wire, uint64_t began_ns, uint64_t until_ns)
{
	struct sleep sleep = { .call = call,
			       .began_ns = began_ns,
			       .until_ns = until_ns,
			       .unfinished = wire.flags & WIRE_SLEEP_UNFINISHED };

	call_tracker_place(tracker, thread, &wire, wire.sync_ns, &sleep);
	return sleep;
}

#define TRACKER(name)                                                                              \
	CLEANUP(call_tracker_destroy) struct call_tracker name = { 0 };                            \
	call_tracker_init(&(name))

static void sleeps_are_one_call_until_something_shows_another(void **state)
{
	static const struct {
		enum wait_call call;
		bool joined;
		struct wire_sleep first, second;
	} cases[] = {
		{ CALL_WRITE, true, {}, {} },
		{ CALL_WRITE, true, {}, { .faults = 1 } },
		{ CALL_WRITE, false, {}, { .transfers = 1 } },
		{ CALL_WRITE, false, {}, { .registers = 1 } },
		{ CALL_WRITE, false, {}, { .other_switches = 1 } },
		{ CALL_WRITE, false, { .call_number = -2 }, { .call_number = -2 } },
		{ CALL_MSYNC, false, {}, { .faults = 1 } },
		{ CALL_FSYNC, true, { .sync_ns = 5 }, { .sync_ns = 5, .other_switches = 1 } },
		{ CALL_FSYNC, false, { .sync_ns = 5 }, { .sync_ns = 25 } },
		{ CALL_UNLINK, false, {}, {} },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		TRACKER(tracker);
		struct sleep first = place(&tracker, 1, cases[i].call, cases[i].first, 10, 20);
		struct sleep other = place(&tracker, 2, cases[i].call, cases[i].first, 10, 20);
		struct sleep second = place(&tracker, 1, cases[i].call, cases[i].second, 30, 40);

		assert_int_not_equal(first.call_id, other.call_id);
		assert_int_equal(first.call_id == second.call_id, cases[i].joined);
		assert_int_equal(second.call_since_ns, cases[i].second.sync_ns ?:
							       cases[i].joined ? 10 :
										 30);
	}
}

static void the_pieces_of_a_sleep_never_overlap(void **state)
{
	const struct wire_sleep asleep = { .flags = WIRE_SLEEP_UNFINISHED }, woken = { 0 };
	TRACKER(tracker);
	struct sleep first = place(&tracker, 1, CALL_OPEN, asleep, 10, 20);

	/* A flood of other threads is forgotten, and the one that still sleeps is not. */
	for (uint64_t thread = 2; thread < 3ULL * MAX_CALLING_THREADS; thread++)
		place(&tracker, thread, CALL_READ, woken, 10, 20);
	assert_in_range(tracker.threads.nr_allocated, 1, MAX_CALLING_THREADS);

	struct sleep last = place(&tracker, 1, CALL_OPEN, woken, 10, 35);

	assert_int_equal(sleep_total_ns(&first) + sleep_total_ns(&last), 25);
	assert_int_equal(first.call_id, last.call_id);
	assert_int_equal(place(&tracker, 1, CALL_OPEN, asleep, 10, 36).call_id, 0);
}

static void a_cgroups_settings_are_those_of_the_disks_that_use_them(void **state)
{
	static const char *const files[][2] = {
		{ "io.cost.qos", "8:0 enable=0 ctrl=auto\n8:16 enable=1 min=50.00\n" },
		{ "io.cost.model", "8:16 ctrl=user rbps=100\n" },
		{ "a/io.weight", "default 100\n8:0 7\n8:16 300\n" },
		{ "a/b/io.weight", "default 20\n8:160 9\n" },
		{ "a/b/io.latency", "8:0 target=500\n" },
	};
	char root[] = "/tmp/iolat-test.XXXXXX", text[256] = "";
	AUTO_CLOSE int fd = open(mkdtemp(root) ?: "", O_RDONLY | O_DIRECTORY);
	struct found_tunables found = { 0 };

	mkdirat(fd, "a", 0700);
	mkdirat(fd, "a/b", 0700);
	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		AUTO_CLOSE int file = openat(fd, files[i][0], O_WRONLY | O_CREAT, 0600);

		dprintf(file, "%s", files[i][1]);
	}
	tunables_read_cgroup(&found, fd, "/a/b");
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		unlinkat(fd, files[i][0], 0);
	unlinkat(fd, "a/b", AT_REMOVEDIR);
	unlinkat(fd, "a", AT_REMOVEDIR);
	rmdir(root);
	for (const struct found_tunable *at = found.items; found.count--; at++)
		snprintf(text + strlen(text), sizeof(text) - strlen(text), "%u %.9s/%s %.40s;",
			 at->minor, at->tunable.cgroup, at->tunable.name, at->tunable.value);
	free(found.items);
	assert_string_equal(text, "16 /io.cost.qos enable=1 min=50.00;"
				  "16 /io.cost.model ctrl=user rbps=100;"
				  "16 /a/b/io.weight 20;0 /a/b/io.latency target=500;"
				  "16 /a/io.weight 300;");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_innermost_known_function_gives_the_cause),
		cmocka_unit_test(an_unknown_sleep_keeps_its_function_and_no_address),
		cmocka_unit_test(a_guessed_device_needs_a_stack_of_block_storage),
		cmocka_unit_test(the_journals_own_thread_does_not_wait_for_the_journal),
		cmocka_unit_test(sleeps_are_one_call_until_something_shows_another),
		cmocka_unit_test(the_pieces_of_a_sleep_never_overlap),
		cmocka_unit_test(a_cgroups_settings_are_those_of_the_disks_that_use_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
