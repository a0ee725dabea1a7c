/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A worker's thread: how it starts, runs the passes of its source, and ends. */
#include "gen/run/worker.h"

#include <errno.h>
#include <stdarg.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "gen/replay/player.h"
#include "os/cpu.h"
#include "util/random.h"
#include "util/text.h"

/* The limits and the progress of a run, which is either the ramp or the measured part. */
struct run {
	uint64_t deadline_ns;
	uint64_t ios_left;
	uint64_t nr_ios;
	int64_t count_at_think;
};

void worker_end(struct worker *w)
{
	if (!atomic_exchange(&w->over, true))
		futex_wake_all(&w->over);
}

void worker_pool_stop(struct worker_pool *pool)
{
	pthread_mutex_lock(&pool->lock);
	pool->stop = true;
	pthread_cond_broadcast(&pool->changed);
	pthread_mutex_unlock(&pool->lock);
	for (size_t i = 0; i < pool->nr_workers; i++)
		worker_end(&pool->workers[i]);
}

bool worker_fail(struct worker *w, int code, const char *fmt, ...)
{
	struct worker_pool *pool = w->pool;
	struct error cause;
	va_list args;

	va_start(args, fmt);
	vsnprintf(cause.text, sizeof(cause.text), fmt, args);
	va_end(args);

	w->end.error = w->end.error ?: code;
	pthread_mutex_lock(&pool->lock);
	if (!pool->result)
		pool->result = fail(&pool->err, code, "job %s: %s", w->job->name, cause.text);
	pthread_mutex_unlock(&pool->lock);
	worker_pool_stop(pool);
	return false;
}

void worker_sleep(struct worker *w, uint64_t until_ns)
{
	while ((w->now = clock_now_ns()) < until_ns && !worker_must_end(w))
		futex_wait_for(&w->over, false, until_ns - w->now);
}

void worker_arrive(struct worker *w)
{
	if (!w->arrived)
		gate_arrive(&w->pool->gates[w->clone->job->waits_for]);
	w->arrived = true;
}

bool worker_await_room(struct worker *w)
{
	struct job_io pause = w->blank;

	pause.op = RING_PAUSE;
	pause.start_ns = w->now = clock_now_ns();
	eventfd_write(w->pool->wake_fd, 1);
	queue_drain(w);
	ring_await_room(&w->ring, RING_ROOM_AFTER_PAUSE, &w->pool->abandoned);
	w->now = clock_now_ns();

	/* The pause ends when the consumer woke us. Any later wait was for a CPU. */
	uint64_t woken_ns = w->ring.woken_ns;

	pause.reaped_ns = woken_ns > pause.start_ns ? woken_ns : w->now;
	if (ring_has_room(&w->ring, 1))
		ring_push(&w->ring, &pause);
	return !worker_pool_stopping(w->pool);
}

static bool is_over(const struct worker *w, const struct run *run)
{
	return w->now >= run->deadline_ns || !run->ios_left || worker_must_end(w);
}

/*
 * Pauses for thinktime after every thinktime_blocks I/Os. As in fio, the I/Os that are still in
 * flight when a pause begins count towards the next pause.
 */
static void think_if_due(struct worker *w, struct run *run)
{
	unsigned int nr_unfinished = w->nr_queued + w->nr_in_flight - w->nr_syncs;
	int64_t count = run->nr_ios - (w->job->think_on_issue ? 0 : nr_unfinished);

	if (count - run->count_at_think < (int64_t)w->job->think_blocks)
		return;
	run->count_at_think = count;
	queue_drain(w);

	uint64_t from_ns = w->now;
	uint64_t spin_until_ns = MIN(from_ns + w->job->think_spin_ns, run->deadline_ns);

	while (w->now < spin_until_ns && !worker_must_end(w))
		w->now = clock_now_ns();
	worker_sleep(w, MIN(from_ns + w->job->think_ns, run->deadline_ns));
}

static bool ensure_open(struct worker *w, size_t file)
{
	return w->files[file].handle.fd >= 0 || handle_open(w, file);
}

static void sync_if_dirty(struct worker *w, size_t file)
{
	if (w->files[file].dirty && !worker_pool_stopping(w->pool) && ensure_open(w, file))
		queue_sync(w, file, false);
}

/* Closes a file only if openfiles limits the open files. Otherwise all stay open to the end. */
static void close_finished_file(struct worker *w, size_t file)
{
	if (!w->job->openfiles || w->job->openfiles >= w->clone->nr_extents)
		return;
	queue_drain(w);
	if (w->job->fsync_on_close)
		sync_if_dirty(w, file);
	handle_close(w, file);
}

static void invalidate_all(struct worker *w)
{
	for (size_t file = 0; file < w->clone->nr_extents; file++)
		handle_invalidate(w, file);
}

/* Syncs, and closes what is not meant to stay open, as a job does after each of its loops. */
static void end_pass(struct worker *w, bool sync)
{
	queue_drain(w);
	for (size_t file = 0; file < w->clone->nr_extents; file++) {
		if (sync)
			sync_if_dirty(w, file);
		close_finished_file(w, file);
	}
}

/*
 * fio restarts a job for each lap, and so applies end_fsync and fsync_on_close after it. It does
 * not where it merely wraps around: in a time_based job that is random or has one file, and in a
 * random job with norandommap.
 */
static bool syncs_after_lap(const struct worker *w)
{
	const struct job_options *job = w->job;

	if (!job->end_fsync && !job->fsync_on_close)
		return false;
	if (job->pattern->random)
		return !job->wraps && !job->norandommap;
	return !job->wraps || w->clone->nr_extents > 1;
}

static void end_lap(struct worker *w)
{
	if (syncs_after_lap(w))
		end_pass(w, true);
	if (!w->clone->job->info.direct)
		invalidate_all(w);
}

/* Handles any step but STEP_IO. Returns false at the end of the pass. */
static bool between_ios(struct worker *w, enum step step, const struct source_io *io,
			uint64_t deadline_ns)
{
	if (step == STEP_WAIT) {
		/* Completions are reaped during the wait, so that it adds to no latency. */
		queue_reap_until(w, MIN(io->due_ns, deadline_ns));
		worker_sleep(w, MIN(io->due_ns, deadline_ns));
	} else if (step == STEP_FILE_DONE) {
		close_finished_file(w, io->file);
	} else if (step == STEP_LAP_DONE) {
		end_lap(w);
	}
	return step != STEP_PASS_DONE;
}

/* Does the sync that precedes an I/O, and opens its file. Returns false if the worker must stop. */
static bool prepare_io(struct worker *w, const struct source_io *io)
{
	if (io->sync_first && ensure_open(w, io->sync_file))
		queue_sync_among_ios(w, io->sync_file, io->sync_first == SYNC_DATA);
	return ensure_open(w, io->file) && !worker_pool_stopping(w->pool);
}

HOT static void run_pass(struct worker *w, struct run *run, enum pass_kind kind)
{
	bool check = w->job->verify && w->job->do_verify && !job_modifies(w->job);
	struct source_io io;

	w->source->begin_pass(w->source_state, kind);
	while (!is_over(w, run)) {
		enum step step = w->source->next(w->source_state, w->now, &io);

		if (unlikely(step != STEP_IO)) {
			if (!between_ios(w, step, &io, run->deadline_ns))
				break;
			continue;
		}
		if (unlikely(io.sync_first || w->files[io.file].handle.fd < 0) &&
		    !prepare_io(w, &io))
			continue;
		queue_io(w, &io, check);
		run->nr_ios++;
		if (--run->ios_left && w->job->think_ns)
			think_if_due(w, run);
	}
}

/*
 * For verify: repeats the first nr_ios I/Os of the pass with this seed, and reads back those that
 * were writes. The runtime does not cut this short. Returns how long it took.
 */
static uint64_t read_back(struct worker *w, uint64_t seed, uint64_t nr_ios)
{
	uint64_t from_ns = w->now = clock_now_ns();

	if (!w->job->direct)
		end_pass(w, true);
	invalidate_all(w);
	w->source->rewind(w->source_state, seed);
	w->source->begin_pass(w->source_state, PASS_READ_BACK);

	while (nr_ios && !worker_pool_stopping(w->pool)) {
		struct source_io io;
		enum step step = w->source->next(w->source_state, w->now, &io);

		if (step != STEP_IO) {
			between_ios(w, step, &io, FOREVER);
			continue;
		}
		if (io.dir == DIR_WRITE && ensure_open(w, io.file)) {
			io.dir = DIR_READ;
			queue_io(w, &io, true);
		}
		nr_ios--;
	}
	if (nr_ios)
		w->pool->unverified = true;
	end_pass(w, false);
	return w->now - from_ns;
}

static struct run begin_run(struct worker *w, uint64_t length_ns)
{
	struct run run = { .ios_left = UINT64_MAX };
	uint64_t missed_ns = MIN(w->late_ns, length_ns);

	w->late_ns -= missed_ns;
	w->now = clock_now_ns();
	run.deadline_ns = length_ns ? w->now + length_ns - missed_ns : FOREVER;
	w->source->begin_run(w->source_state, w->now);
	return run;
}

static void ramp(struct worker *w)
{
	struct run run = begin_run(w, w->job->ramp_ns);

	w->blank.ramp = true;
	run_pass(w, &run, PASS_ENDLESS);
	w->blank.ramp = false;
	if (w->job->verify)
		/* Otherwise a write from the ramp could overwrite one that will be verified. */
		queue_drain(w);
}

static void run_passes(struct worker *w)
{
	const struct job_options *job = w->job;
	bool reads_back = job_reads_back(job);
	bool same_order = job->randrepeat && job->randseed == UNSET; /* in every loop, as in fio */
	struct run run = begin_run(w, job->runtime_ns);
	uint64_t read_back_ns = 0;

	w->end.start_ns = w->now;
	if (job->number_ios && __builtin_mul_overflow(job->number_ios, job->loops, &run.ios_left))
		run.ios_left = UINT64_MAX;

	for (w->pass = 1; job->wraps || w->pass <= job->loops; w->pass++) {
		uint64_t seed =
			same_order ? w->clone->seed : random_derive(w->clone->seed, w->pass);
		uint64_t ios_before = run.nr_ios;

		if (is_over(w, &run))
			break;
		if (w->pass > 1)
			invalidate_all(w);
		/* The first pass continues from the ramp, unless verify must repeat it. */
		if (w->pass > 1 || reads_back)
			w->source->rewind(w->source_state, seed);
		run_pass(w, &run, job->wraps && !reads_back ? PASS_ENDLESS : PASS_COUNTED);
		end_pass(w, job->end_fsync || job->fsync_on_close);
		if (reads_back)
			read_back_ns += read_back(w, seed, run.nr_ios - ios_before);
	}
	queue_drain(w);
	if (reads_back) {
		uint64_t whole_ns = w->now - w->end.start_ns;

		w->end.read_ns = job_does(job, DIR_READ) ? whole_ns : read_back_ns;
		w->end.write_ns = whole_ns - read_back_ns;
	}
}

static uint64_t elapsed_ns(struct timeval from, struct timeval to)
{
	return (to.tv_sec - from.tv_sec) * NS_PER_S +
	       (to.tv_usec - from.tv_usec) * (int64_t)NS_PER_US;
}

static void await_others(struct worker *w)
{
	struct gate *gate = &w->pool->gates[w->clone->job->waits_for];

	worker_arrive(w);
	worker_sleep(w, gate_wait(gate));
	w->late_ns = gate_lateness_ns(gate, w->now);
}

static void work(struct worker *w)
{
	const struct job_options *job = w->job;
	size_t nr_files = MIN(job->openfiles ?: MAX_FILES, w->clone->nr_extents);
	struct rusage before, after;

	for (size_t file = 0; !job->create_on_open && file < nr_files; file++)
		if (!handle_open(w, file))
			return;
	if (w->clone->job->replay && !player_open(w))
		return;
	w->source->rewind(w->source_state, w->clone->seed);
	if (!w->arrived)
		await_others(w);
	if (job->ramp_ns)
		ramp(w);

	uint64_t waited_ns = cpu_thread_wait_ns();

	getrusage(RUSAGE_THREAD, &before);
	if (w->player)
		player_run(w);
	else
		run_passes(w);
	w->end.end_ns = w->now;
	getrusage(RUSAGE_THREAD, &after);

	w->end.cpu_wait_ns = cpu_thread_wait_ns();
	w->end.cpu_wait_ns -= MIN(waited_ns, w->end.cpu_wait_ns);
	w->end.user_ns = elapsed_ns(before.ru_utime, after.ru_utime);
	w->end.system_ns = elapsed_ns(before.ru_stime, after.ru_stime);
	w->end.context_switches =
		after.ru_nvcsw + after.ru_nivcsw - before.ru_nvcsw - before.ru_nivcsw;
	w->end.major_faults = after.ru_majflt - before.ru_majflt;
	w->end.minor_faults = after.ru_minflt - before.ru_minflt;
}

static void work_with_locked_memory(struct worker *w)
{
	size_t bytes = w->job->lockmem;
	void *memory =
		mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED || mlock(memory, bytes))
		worker_fail(w, errno, "cannot lock %s for lockmem: %m; see ulimit -l",
			    text_bytes(bytes).s);
	else
		work(w);
	if (memory != MAP_FAILED)
		munmap(memory, bytes);
}

static bool await_start(struct worker *w)
{
	const struct job_options *job = w->job;
	struct worker_pool *pool = w->pool;
	uint64_t random = w->clone->seed;

	pthread_mutex_lock(&pool->lock);
	while (pool->nr_ended < w->clone->job->waits_for && !pool->stop)
		pthread_cond_wait(&pool->changed, &pool->lock);
	pthread_mutex_unlock(&pool->lock);

	if (job->max_delay_ns)
		worker_arrive(w);
	worker_sleep(w, pool->start_ns + job->min_delay_ns +
				random_below(&random, job->max_delay_ns - job->min_delay_ns + 1));
	return !worker_pool_stopping(pool) && !worker_must_end(w);
}

static void end_peers(const struct worker *w)
{
	const struct job *job = w->clone->job;
	uint64_t scope = job->options.exit_scope;

	for (size_t i = 0; i < w->pool->nr_workers; i++) {
		struct worker *peer = &w->pool->workers[i];
		const struct job *other = peer->clone->job;

		if (scope == EXIT_ALL || other->info.group == job->info.group ||
		    (scope == EXIT_STONEWALL && other->waits_for == job->waits_for))
			worker_end(peer);
	}
}

static void announce_end(struct worker *w)
{
	struct worker_pool *pool = w->pool;

	pthread_mutex_lock(&pool->lock);
	pool->nr_ended++;
	pthread_cond_broadcast(&pool->changed);
	pthread_mutex_unlock(&pool->lock);
	w->ended = true;
	eventfd_write(pool->wake_fd, 1);
}

/* The C library's threads inherit the name, by which the join knows their bios. */
static const char *thread_name(const struct worker *w)
{
	const struct job_info *job = &w->clone->job->info;

	return w->engine == &posixaio_engine && job->direct && job->on_devices ?
		       JOB_AIO_THREAD_NAME :
		       "iolat-gen";
}

void *worker_main(void *worker)
{
	struct worker *w = worker;

	w->blank.tid = gettid();
	prctl(PR_SET_NAME, thread_name(w));
	prctl(PR_SET_TIMERSLACK, 1); /* the default adds 50 us to every thinktime */

	/* Placed first, so that its memory comes from its own node. */
	if (await_start(w) && worker_place(w) && queue_open(w)) {
		w->source_state = w->source->open(w->clone);
		if (w->job->lockmem)
			work_with_locked_memory(w);
		else
			work(w);
		w->source->close(w->source_state);
	}
	if (w->pool->exitall)
		end_peers(w);
	worker_arrive(w); /* if it failed before its gate */
	for (size_t file = 0; file < w->clone->nr_extents; file++)
		handle_close(w, file);
	announce_end(w);
	/* This comes last, because closing a libaio context takes tens of milliseconds. */
	queue_close(w);
	player_close(w);
	return NULL;
}

void worker_init(struct worker *w, struct worker_pool *pool, const struct clone *clone,
		 size_t ring_size)
{
	const struct job *job = clone->job;

	*w = (struct worker){
		.pool = pool,
		.over = pool->stop,
		.clone = clone,
		.job = &job->options,
		.source = &pattern_source,
		.engine = job->options.engine,
		.blank = { .job = job->info.id, .clone = clone->index, .depth = 1 },
		.end = { .job = job->info.id, .clone = clone->index },
		.files = xcalloc(clone->nr_extents, sizeof(struct open_file)),
		.ring = { .records = xcalloc(ring_size, sizeof(struct job_io)), .size = ring_size },
	};
	for (size_t i = 0; i < clone->nr_extents; i++)
		w->files[i] = (struct open_file){
			.handle = { .fd = -1,
				    .start = clone->extents[i].start,
				    .end = clone->extents[i].end },
			.target_index = clone->extents[i].target->index,
		};
}

void worker_destroy(struct worker *w)
{
	for (size_t i = 0; i < w->clone->nr_extents; i++) {
		if (w->files[i].handle.map)
			w->engine->detach(&w->files[i].handle);
		close_fd(&w->files[i].handle.fd);
	}
	free(w->files);
	free(w->ring.records);
}
