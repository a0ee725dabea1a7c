/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Stories of sleeps: their sums, their chains, and each rule on them with its near miss. */
#include "diagnose/diagnose.h"
#include "session/analysis.h"
#include "unit.h"

#define US NS_PER_US
#define MS NS_PER_MS
#define MIB (1U << 20)
#define FILE_ID(n) ((n) << 8 | FILE_HAS_INODE | FILE_DATA)

static const struct owner db = { 10, 10, 1, "db", FILE_ID(1) };
static const struct owner bulk = { 812, 812, 1, "bulk", FILE_ID(2) };
static const struct owner jbd2 = { 30, 30, 1, "jbd2/sda-8", FILE_JOURNAL };

/* A stream with one disk, and a clock that its I/Os advance. */
struct world {
	struct analysis analysis;
	struct filter_spec spec;
	uint64_t now_ns, nr_calls, sector;
	struct summary *summary;
	struct diagnosis diagnosis;
};

static void tell(struct world *w, struct event ev)
{
	struct event_sink sink = analysis_sink(&w->analysis);

	ev.time_ns = w->now_ns;
	event_send(&sink, &ev);
}

static struct world *world_with(const struct filter_spec *spec)
{
	struct world *w = xcalloc(1, sizeof(*w));
	struct device_info disk = { .name = "sda", .bio_based = true };
	struct trace_info trace = { .features = FEATURE_WAITS | FEATURE_FILES };

	w->spec = *spec;
	w->now_ns = NS_PER_S;
	analysis_init(&w->analysis, &(struct analysis_options){ .selection = &w->spec });
	tell(w, (struct event){ .type = EV_DEVICE, .device = &disk });
	tell(w, (struct event){ .type = EV_START, .trace = &trace });
	tell(w, (struct event){
			.type = EV_FILE,
			.file = &(struct file_name){ .id = db.file, .path = "/data/app.db" } });
	tell(w,
	     (struct event){ .type = EV_FILE,
			     .file = &(struct file_name){ .id = bulk.file, .path = "/data/big" } });
	return w;
}

static void world_free(struct world **w)
{
	diagnosis_free(&(*w)->diagnosis);
	summary_free((*w)->summary);
	analysis_free(&(*w)->analysis);
	free(*w);
}

#define WORLD(...)                                                                                 \
	CLEANUP(world_free) struct world *w = world_with(&(struct filter_spec){ __VA_ARGS__ })

/* Returns the id of the first finding, or "none". */
static const char *finish(struct world *w)
{
	tell(w, (struct event){ .type = EV_END });
	w->summary = summary_new(w->analysis.stats);
	w->diagnosis = diagnose(w->summary);
	return w->diagnosis.count ? w->diagnosis.findings->id : "none";
}

static struct event queue(struct world *w, const struct owner *owner, uint32_t bytes, uint8_t flags)
{
	struct event ev = { .type = EV_QUEUE,
			    .op = OP_WRITE,
			    .flags = flags,
			    .bytes = bytes,
			    .sector = w->sector += 100000,
			    .bio = w->sector,
			    .owner = owner };

	tell(w, ev);
	ev.type = EV_BIO_DONE;
	return ev;
}

static void write_one(struct world *w, const struct owner *owner, uint32_t bytes, uint8_t flags,
		      uint64_t ns)
{
	struct event done = queue(w, owner, bytes, flags);

	w->now_ns += ns;
	tell(w, done);
}

/* Ends a sleep now. It is a call of its own, unless it has a call_id. */
static void wake(struct world *w, uint64_t since_ns, struct sleep sleep)
{
	sleep.since_ns = since_ns;
	sleep.began_ns = sleep.began_ns ?: since_ns;
	sleep.call_since_ns = sleep.call_since_ns ?: sleep.began_ns;
	sleep.until_ns = w->now_ns;
	sleep.call_id = sleep.call_id ?: ++w->nr_calls;
	tell(w, (struct event){ .type = EV_SLEEP, .sleep = &sleep });
}

static void nap(struct world *w, uint64_t ns, struct sleep sleep)
{
	w->now_ns += ns;
	wake(w, w->now_ns - ns, sleep);
}

static void end_commit(struct world *w, uint64_t since_ns)
{
	wake(w, since_ns,
	     (struct sleep){ .task = jbd2,
			     .call = CALL_KERNEL,
			     .role = TASK_JOURNAL,
			     .cause = CAUSE_WRITEBACK });
	wake(w, since_ns,
	     (struct sleep){
		     .task = db, .call = CALL_FDATASYNC, .cause = CAUSE_JOURNAL, .waker = jbd2 });
}

static void commits(struct world *w, int count, uint64_t each_ns)
{
	while (count--) {
		write_one(w, &db, 4096, IO_SYNC, MS);
		write_one(w, &jbd2, 32768, IO_SYNC, each_ns);
		end_commit(w, w->now_ns - each_ns);
	}
}

/* The journal's write joins the queue behind 58 writes of 1 MiB. */
static void commit_behind(struct world *w, const struct owner *writer)
{
	uint64_t since_ns = w->now_ns;
	struct event done[59];

	for (int i = 0; i < 58; i++)
		done[i] = queue(w, writer, MIB, 0);
	done[58] = queue(w, &jbd2, 32768, IO_SYNC);
	for (int i = 0; i < 59; i++) {
		w->now_ns += i < 58 ? 40 * MS : MS;
		tell(w, done[i]);
	}
	end_commit(w, since_ns);
}

static void assert_says(const char *text, const char *part)
{
	if (!strstr(text, part))
		fail_msg("\"%s\" lacks \"%s\"", text, part);
}

static void a_commit_is_followed_to_the_file_that_it_was_behind(void **state)
{
	WORLD(0);

	commits(w, 50, MS);
	commit_behind(w, &bulk);
	assert_string_equal(finish(w), "noisy-neighbour");
	assert_string_equal(
		w->diagnosis.verdict,
		"db's fdatasync of /data/app.db took 2.32 s. For 2.32 s it waited for the "
		"journal, whose write was behind 58 MiB that bulk (PID 812) had written to "
		"/data/big.");
	assert_says(
		w->diagnosis.findings->evidence,
		"jbd2/sda-8 (PID 30) committed the journal, after waiting 2.32 s for writeback");
}

static void a_call_is_behind_the_first_piece_of_a_bio_that_outlasts_it(void **state)
{
	WORLD(0);
	struct device_info disk = { .name = "sdb", .disk = 1 };
	struct event ev = { .type = EV_QUEUE,
			    .dev = 1,
			    .op = OP_WRITE,
			    .bytes = 8 * MIB,
			    .bio = 1,
			    .owner = &bulk };
	struct sleep sleep = { .task = db, .call = CALL_FDATASYNC, .cause = CAUSE_WRITEBACK };
	const uint64_t front = 2;

	tell(w, (struct event){ .type = EV_DEVICE, .dev = 1, .device = &disk });
	tell(w, ev);
	ev.parent = ev.bio;
	ev.bio = ev.rq = front;
	ev.bytes = ev.done_bytes = 6 * MIB;
	ev.type = EV_SPLIT;
	tell(w, ev);
	ev.type = EV_GETRQ;
	tell(w, ev);

	struct event issue = ev;

	issue.type = EV_ISSUE;
	issue.bios = &front;
	issue.nr_bios = 1;
	tell(w, issue);
	sleep.call_since_ns = sleep.began_ns = sleep.since_ns = w->now_ns;
	sleep.until_ns = w->now_ns += NS_PER_S;
	ev.type = EV_COMPLETE;
	tell(w, ev);
	tell(w, (struct event){ .type = EV_SLEEP, .dev = 1, .sleep = &sleep });
	assert_string_equal(finish(w), "noisy-neighbour");
	assert_says(w->diagnosis.verdict, "behind 6 MiB that bulk (PID 812) had written");
}

static void a_filter_chooses_calls_and_keeps_their_chains(void **state)
{
	WORLD(.comms = { "db" }, .nr_comms = 1, .text = "--comm db");

	commits(w, 50, MS);
	commit_behind(w, &bulk);
	assert_string_equal(finish(w), "noisy-neighbour");
	assert_int_equal(w->summary->waits.processes.count, 1);
	assert_int_equal(w->summary->waits.slowest->links->task.pid, jbd2.pid);
	assert_int_equal(w->summary->waits.slowest->ahead.bytes, 58 * MIB);
}

static void a_window_cuts_the_sleeps_at_its_edges(void **state)
{
	WORLD(.since_ns = 150 * MS, .until_ns = 420 * MS, .text = "--since --until");

	for (int i = 0; i < 6; i++)
		nap(w, 100 * MS,
		    (struct sleep){ .task = db, .call = CALL_WRITE, .cause = CAUSE_LOCK });
	finish(w);
	assert_int_equal(w->summary->waits.processes.row->sums.ns, 270 * MS);
	assert_int_equal(w->summary->waits.processes.row->sums.count, 4);
}

/* File systems with large folios build such bios. It ends in the last piece of the sleep. */
static void one_huge_bio_counts_for_all_the_pieces_of_a_sleep(void **state)
{
	WORLD(0);

	commits(w, 50, MS);

	struct event big = queue(w, &bulk, 40 * MIB, 0), own = queue(w, &jbd2, 4096, IO_SYNC);
	struct sleep piece = { .task = db,
			       .call = CALL_FSYNC,
			       .cause = CAUSE_JOURNAL,
			       .call_id = 99,
			       .began_ns = w->now_ns,
			       .unfinished = true };

	nap(w, NS_PER_S, piece);
	w->now_ns += 300 * MS;
	tell(w, big);
	tell(w, own);
	piece.unfinished = false;
	wake(w, w->now_ns - 300 * MS, piece);
	assert_string_equal(finish(w), "noisy-neighbour");
	assert_says(w->diagnosis.verdict, "whose write was behind 40 MiB");
}

static void its_own_file_is_no_neighbour_whoever_writes_it(void **state)
{
	WORLD(0);

	commits(w, 50, MS);
	commit_behind(w, &(struct owner){ 5, 5, 1, "kworker/u4:1", db.file });
	finish(w);
	assert_false(call_is_delayed(w->summary->waits.slowest));
	for (size_t i = 0; i < w->diagnosis.count; i++)
		assert_false(w->diagnosis.findings[i].about_calls);
}

static void a_flush_is_charged_to_the_writer_that_filled_the_cache(void **state)
{
	WORLD(0);

	commits(w, 50, MS);
	for (int i = 0; i < 40; i++)
		write_one(w, &bulk, MIB, 0, MS);
	write_one(w, &jbd2, 4096, IO_SYNC | IO_PREFLUSH, 1500 * MS);
	end_commit(w, w->now_ns - 1500 * MS);
	assert_string_equal(finish(w), "noisy-neighbour");
	assert_says(w->diagnosis.verdict, "40 MiB that bulk");
}

static void one_of_many_flushed_files_is_not_said_to_hold_all_the_bytes(void **state)
{
	WORLD(0);
	struct owner writer = bulk;

	commits(w, 50, MS);
	for (int i = 0; i < 40; i++, writer.file = FILE_ID(10ULL + i))
		write_one(w, &writer, MIB, 0, MS);
	write_one(w, &jbd2, 4096, IO_SYNC | IO_PREFLUSH, 1500 * MS);
	end_commit(w, w->now_ns - 1500 * MS);
	finish(w);
	assert_says(w->diagnosis.verdict, "had written to /data/big and other files.");
}

static void writes_that_overtake_a_slow_commit_are_not_its_cause(void **state)
{
	WORLD(0);

	commits(w, 50, MS);

	uint64_t since_ns = w->now_ns;
	struct event done = queue(w, &jbd2, 32768, IO_SYNC);

	for (int i = 0; i < 1500; i++)
		write_one(w, &bulk, MIB, 0, MS);
	tell(w, done);
	end_commit(w, since_ns);
	finish(w);
	assert_false(call_is_delayed(w->summary->waits.slowest));
	assert_int_equal(w->summary->waits.slowest->journal_write_ns, 1500 * MS);
}

static void a_disk_that_stops_is_not_laid_on_the_next_write_to_end(void **state)
{
	WORLD(0);

	commits(w, 50, MS);
	write_one(w, &bulk, MIB, 0, 2000 * MS);
	end_commit(w, w->now_ns - 2000 * MS);
	finish(w);
	assert_false(call_is_delayed(w->summary->waits.slowest));
}

static void waiting_for_commits_is_healthy(void **state)
{
	WORLD(0);

	commits(w, 200, 3 * MS);
	assert_string_equal(finish(w), "none");
	assert_says(w->diagnosis.verdict,
		    "Healthy: db's fdatasync waits 3.00 ms, 100% of that for the journal");
}

static void commits_that_take_far_longer_than_the_disk_are_a_finding(void **state)
{
	WORLD(0);

	commits(w, 50, 60 * MS);
	assert_string_equal(finish(w), "journal-wait");
}

static void a_call_that_asks_for_no_commit_should_not_wait_for_one(void **state)
{
	for (int call = CALL_FSYNC; call <= CALL_MKDIR; call += CALL_MKDIR - CALL_FSYNC) {
		WORLD(0);

		for (int i = 0; i < 100; i++)
			nap(w, 10 * MS,
			    (struct sleep){ .task = db, .call = call, .cause = CAUSE_JOURNAL });
		assert_string_equal(finish(w), call == CALL_MKDIR ? "journal-wait" : "none");
	}
}

static void a_freeze_is_found_on_an_idle_disk_while_it_lasts(void **state)
{
	WORLD(0);
	struct sleep piece = { .task = db,
			       .call = CALL_WRITE,
			       .cause = CAUSE_FROZEN,
			       .unfinished = true,
			       .call_id = 7,
			       .began_ns = w->now_ns };

	nap(w, NS_PER_S, piece);
	nap(w, NS_PER_S, piece);
	assert_string_equal(finish(w), "fs-frozen");
	assert_says(w->diagnosis.verdict,
		    "db's write of /data/app.db had not returned after 2.00 s");
	assert_int_equal(w->summary->waits.processes.row->sums.count, 1);
}

static void a_brief_freeze_is_no_finding(void **state)
{
	WORLD(0);

	nap(w, 50 * MS, (struct sleep){ .task = db, .call = CALL_WRITE, .cause = CAUSE_FROZEN });
	assert_string_equal(finish(w), "none");
}

static void the_dirty_limit_is_named_if_it_holds_a_writer_for_long(void **state)
{
	for (uint64_t ns = MS; ns <= 20 * MS; ns *= 20) {
		WORLD(0);

		tell(w, (struct event){ .type = EV_TUNABLE,
					.tunable = &(struct tunable){ .dev = NO_DEVICE,
								      .name = "vm.dirty_bytes",
								      .value = "8000000" } });
		for (int i = 0; i < 100; i++) {
			write_one(w, &bulk, MIB, 0, 5 * MS);
			nap(w, ns,
			    (struct sleep){ .task = bulk,
					    .call = CALL_WRITE,
					    .cause = CAUSE_DIRTY_THROTTLE });
		}
		assert_string_equal(finish(w), ns == MS ? "none" : "dirty-throttled");
		if (w->diagnosis.count)
			assert_string_equal(w->diagnosis.findings->value, "8000000");
	}
}

static void io_latency_is_named_with_the_cgroup_that_it_protects(void **state)
{
	WORLD(0);

	tell(w, (struct event){ .type = EV_TUNABLE,
				.tunable = &(struct tunable){ .name = "io.latency",
							      .value = "target=500",
							      .cgroup = "/db" } });
	for (int i = 0; i < 100; i++)
		nap(w, 10 * MS,
		    (struct sleep){ .task = bulk, .call = CALL_READ, .cause = CAUSE_IOLATENCY });
	assert_string_equal(finish(w), "throttled");
	assert_string_equal(w->diagnosis.findings->setting, "io.latency of /db");
}

static uint64_t sum_of(const struct wait_rows *rows)
{
	uint64_t ns = 0;

	for (size_t i = 0; i < rows->count; i++) {
		uint64_t by_cause = 0;

		for (int cause = 0; cause < NR_CAUSES; cause++)
			by_cause += rows->row[i].sums.causes[cause];
		assert_int_equal(by_cause, rows->row[i].sums.ns);
		ns += by_cause;
	}
	return ns;
}

/* One process in three is db, and the others come and go. */
static uint64_t sleep_at_random(struct world *w, uint64_t *seed, int count)
{
	uint64_t total_ns = 0;

	while (count--) {
		struct sleep sleep = { .task = db,
				       .call = one_in(seed, 2) ? CALL_FSYNC : CALL_READ,
				       .cause = random_below(seed, NR_CAUSES),
				       .nr_brief = random_below(seed, 3),
				       .waker = db };
		uint64_t ns = 1 + random_below(seed, 3 * MS);

		if (!one_in(seed, 3)) {
			sleep.task.pid = sleep.task.tid = 100 + random_below(seed, 100000);
			snprintf(sleep.task.comm, sizeof(sleep.task.comm), "p%u", sleep.task.pid);
		}
		sleep.brief_ns = sleep.nr_brief * 50 * US;
		total_ns += ns + sleep.brief_ns;
		nap(w, ns, sleep);
	}
	return total_ns;
}

static void the_tables_are_bounded_and_add_up_in_the_run_and_in_an_interval(void **state)
{
	WORLD(0);
	uint64_t seed = 1, first_ns = sleep_at_random(w, &seed, 7000);
	CLEANUP(summary_cleanup)
	struct summary *before = summary_take(w->analysis.stats, w->now_ns, SUMMARY_DIAGNOSIS);
	uint64_t second_ns = sleep_at_random(w, &seed, 3000);

	finish(w);

	const struct waits *waits = &w->summary->waits;
	CLEANUP(summary_cleanup) struct summary *interval = summary_between(before, w->summary);
	uint64_t of_db = 0;

	assert_in_range(w->analysis.stats->calls.sleepers.nr_allocated, 1, MAX_SLEEPERS);
	assert_in_range(waits->processes.count, 3, MAX_PROCESS_ROWS + 2);
	assert_int_equal(sum_of(&waits->processes), first_ns + second_ns);
	assert_int_equal(sum_of(&waits->programs), first_ns + second_ns);
	assert_int_equal(sum_of(&interval->waits.processes), second_ns);
	for (size_t i = 0; i < 4; i++)
		of_db += waits->processes.row[i].task.pid == db.pid;
	assert_int_equal(of_db, 2);
}

/* The job's own write ends after 1 ms, and the journal takes 8 ms more. */
static void the_generator_does_not_call_a_commit_reap(void **state)
{
	WORLD(0);
	struct job_io sync = {
		.op = OP_FLUSH, .tid = db.tid, .start_ns = w->now_ns, .submitted_ns = w->now_ns
	};
	struct event own = { .type = EV_QUEUE,
			     .op = OP_WRITE,
			     .bytes = 4096,
			     .bio = 1,
			     .owner = &db,
			     .cookie = JOB_COOKIE_THREAD | db.tid };

	tell(w, (struct event){ .type = EV_JOB, .job = &(struct job_info){ .nr_clones = 1 } });
	tell(w, own);
	w->now_ns += MS;
	own.type = EV_BIO_DONE;
	tell(w, own);
	nap(w, 8 * MS, (struct sleep){ .task = db, .call = CALL_FSYNC, .cause = CAUSE_JOURNAL });
	sync.reaped_ns = w->now_ns += 10 * US;
	tell(w, (struct event){ .type = EV_JOB_IO, .job_io = &sync });
	finish(w);
	assert_int_equal(w->summary->shares.all.ns[SHARE_DEVICE], MS);
	assert_int_equal(w->summary->shares.all.ns[SHARE_JOURNAL], 8 * MS);
	assert_int_equal(w->summary->shares.all.ns[SHARE_REAP], 10 * US);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_commit_is_followed_to_the_file_that_it_was_behind),
		cmocka_unit_test(a_call_is_behind_the_first_piece_of_a_bio_that_outlasts_it),
		cmocka_unit_test(a_filter_chooses_calls_and_keeps_their_chains),
		cmocka_unit_test(a_window_cuts_the_sleeps_at_its_edges),
		cmocka_unit_test(one_huge_bio_counts_for_all_the_pieces_of_a_sleep),
		cmocka_unit_test(its_own_file_is_no_neighbour_whoever_writes_it),
		cmocka_unit_test(a_flush_is_charged_to_the_writer_that_filled_the_cache),
		cmocka_unit_test(one_of_many_flushed_files_is_not_said_to_hold_all_the_bytes),
		cmocka_unit_test(writes_that_overtake_a_slow_commit_are_not_its_cause),
		cmocka_unit_test(a_disk_that_stops_is_not_laid_on_the_next_write_to_end),
		cmocka_unit_test(waiting_for_commits_is_healthy),
		cmocka_unit_test(commits_that_take_far_longer_than_the_disk_are_a_finding),
		cmocka_unit_test(a_call_that_asks_for_no_commit_should_not_wait_for_one),
		cmocka_unit_test(a_freeze_is_found_on_an_idle_disk_while_it_lasts),
		cmocka_unit_test(a_brief_freeze_is_no_finding),
		cmocka_unit_test(the_dirty_limit_is_named_if_it_holds_a_writer_for_long),
		cmocka_unit_test(io_latency_is_named_with_the_cgroup_that_it_protects),
		cmocka_unit_test(the_tables_are_bounded_and_add_up_in_the_run_and_in_an_interval),
		cmocka_unit_test(the_generator_does_not_call_a_commit_reap),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
