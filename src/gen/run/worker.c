/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The life of one clone: when it starts, its passes, its pace, and when it ends. */
#include "gen/run/worker.h"

#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "os/cpu.h"
#include "util/clock.h"
#include "util/random.h"
#include "util/text.h"

/* The limits of a stretch of work, and how far it has come. */
struct run {
	uint64_t deadline_ns;
	uint64_t ios_left;
	uint64_t nr_ios, nr_writes;
	int64_t count_at_think;
	size_t written_file; /* by the last write */
	bool sync_due;
	bool paced;
	uint64_t paced_from_ns;
	double due_ns[NR_DIRECTIONS]; /* of the next I/O, counted from paced_from_ns */
};

void worker_pool_stop(struct worker_pool *worker_pool)
{
	pthread_mutex_lock(&worker_pool->lock);
	worker_pool->stop = true;
	eventfd_write(worker_pool->stop_fd, 1);
	pthread_cond_broadcast(&worker_pool->changed);
	pthread_mutex_unlock(&worker_pool->lock);
}

void worker_fail(struct worker *w, int code, const char *fmt, ...)
{
	struct worker_pool *worker_pool = w->worker_pool;
	struct error cause;
	va_list args;

	va_start(args, fmt);
	vsnprintf(cause.text, sizeof(cause.text), fmt, args);
	va_end(args);

	w->end.error = w->end.error ?: code;
	pthread_mutex_lock(&worker_pool->lock);
	if (!worker_pool->result)
		worker_pool->result =
			fail(&worker_pool->err, code, "job %s: %s", w->job->name, cause.text);
	pthread_mutex_unlock(&worker_pool->lock);
	worker_pool_stop(worker_pool);
}

void worker_sleep(struct worker *w, uint64_t until_ns)
{
	struct pollfd stop = { .fd = w->worker_pool->stop_fd, .events = POLLIN };

	while ((w->now = clock_now_ns()) < until_ns && !worker_pool_stopping(w->worker_pool)) {
		struct timespec left = to_timespec(until_ns - w->now);

		ppoll(&stop, 1, &left, NULL);
	}
}

void worker_arrive(struct worker *w)
{
	if (!w->arrived)
		gate_arrive(&w->worker_pool->gates[w->clone->job->waits_for]);
	w->arrived = true;
}

bool worker_await_room(struct worker *w)
{
	struct job_io pause = w->blank;

	pause.op = RING_PAUSE;
	pause.start_ns = w->now = clock_now_ns();
	eventfd_write(w->worker_pool->wake_fd, 1);
	queue_drain(w);
	ring_await_room(&w->ring, 2, &w->worker_pool->abandoned);
	w->now = clock_now_ns();

	/* The time that it has since waited for a CPU is not the consumer's doing. */
	uint64_t woken_ns = w->ring.woken_ns;

	pause.reaped_ns = woken_ns > pause.start_ns ? woken_ns : w->now;
	if (ring_has_room(&w->ring, 1))
		ring_push(&w->ring, &pause);
	return !worker_pool_stopping(w->worker_pool);
}

static bool is_over(const struct worker *w, const struct run *run)
{
	return w->now >= run->deadline_ns || !run->ios_left || worker_pool_stopping(w->worker_pool);
}

static uint64_t due_at(const struct run *run, enum direction dir)
{
	return run->paced_from_ns + (uint64_t)MIN(run->due_ns[dir], 0x1p62);
}

/*
 * Waits for the next I/O's turn under the rate limits, reaping all the while so that the wait is
 * never part of a latency. As in fio, a mix does the other direction if that is due sooner; not
 * under verify, which must be able to repeat the sequence.
 */
static enum direction await_turn(struct worker *w, const struct run *run, enum direction dir)
{
	enum direction other = dir == DIR_READ ? DIR_WRITE : DIR_READ;

	if (due_at(run, dir) <= w->now)
		return dir;
	if (job_does(w->job, other) && !w->job->verify && due_at(run, other) < due_at(run, dir))
		dir = other;

	uint64_t until_ns = MIN(due_at(run, dir), run->deadline_ns);

	if (until_ns > w->now) {
		queue_reap_until(w, until_ns);
		worker_sleep(w, until_ns);
	}
	return dir;
}

static void charge(const struct job_options *job, struct run *run, enum direction dir,
		   uint32_t bytes)
{
	double for_bytes = job->rate[dir] ? (double)bytes / job->rate[dir] : 0;
	double for_count = job->rate_iops[dir] ? 1.0 / job->rate_iops[dir] : 0;

	run->due_ns[dir] += MAX(for_bytes, for_count) * NS_PER_S;
}

/* As in fio, the I/Os that a pause waits for count towards the next one. */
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

	while (w->now < spin_until_ns && !worker_pool_stopping(w->worker_pool))
		w->now = clock_now_ns();
	worker_sleep(w, MIN(from_ns + w->job->think_ns, run->deadline_ns));
}

static bool is_nth(uint64_t count, uint64_t n)
{
	return n && count % n == 0;
}

static void after_io(struct worker *w, struct run *run, enum direction dir,
		     const struct placement *at)
{
	const struct job_options *job = w->job;

	run->ios_left--;
	run->nr_ios++;
	if (run->paced)
		charge(job, run, dir, at->bytes);
	if (dir == DIR_WRITE) {
		run->nr_writes++;
		run->sync_due = is_nth(run->nr_writes, job->fsync) ||
				is_nth(run->nr_writes, job->fdatasync);
		run->written_file = at->file;
	}
	if (job->think_ns && run->ios_left)
		think_if_due(w, run);
}

static bool ensure_open(struct worker *w, size_t file)
{
	return w->files[file].handle.fd >= 0 || handle_open(w, file);
}

/* As in fio it comes before the next I/O, so none follows the job's last write. */
static void periodic_sync(struct worker *w, struct run *run)
{
	run->sync_due = false;
	if (ensure_open(w, run->written_file))
		queue_sync_among_ios(w, run->written_file, !is_nth(run->nr_writes, w->job->fsync));
}

static void sync_if_dirty(struct worker *w, size_t file)
{
	if (w->files[file].dirty && !worker_pool_stopping(w->worker_pool) && ensure_open(w, file))
		queue_sync(w, file, false);
}

/* Only when files take turns at being open. Otherwise all stay open until the job ends. */
static void retire(struct worker *w, size_t file)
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
		retire(w, file);
	}
}

/*
 * fio starts each lap anew, and so syncs before it, except where it only wraps around: in a
 * time_based job that is random or has one file, and in a random job without a map.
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

/* Returns false at the end of the pass. */
static bool between_ios(struct worker *w, enum step step, const struct placement *at)
{
	if (step == STEP_FILE_DONE)
		retire(w, at->file);
	else if (step == STEP_LAP_DONE)
		end_lap(w);
	return step != STEP_PASS_DONE;
}

HOT static void run_pass(struct worker *w, struct run *run)
{
	bool check = w->job->verify && w->job->do_verify && !job_modifies(w->job);

	while (!is_over(w, run)) {
		enum direction dir = pattern_direction(w->pattern);
		struct placement at;

		if (run->paced && !pattern_exhausted(w->pattern)) {
			dir = await_turn(w, run, dir);
			if (is_over(w, run))
				break;
		}

		enum step step = pattern_next(w->pattern, dir, &at);

		if (unlikely(step != STEP_IO)) {
			if (!between_ios(w, step, &at))
				break;
			continue;
		}
		if (run->sync_due)
			periodic_sync(w, run);
		if (ensure_open(w, at.file) && !worker_pool_stopping(w->worker_pool)) {
			queue_io(w, dir, &at, check);
			after_io(w, run, dir, &at);
		}
	}
}

/*
 * Repeats the pass's nr_ios choices, and reads what it wrote. The runtime does not cut it short.
 * Returns how long that took.
 */
static uint64_t read_back(struct worker *w, uint64_t seed, uint64_t nr_ios)
{
	uint64_t from_ns = w->now = clock_now_ns();

	if (!w->job->direct)
		end_pass(w, true);
	invalidate_all(w);
	pattern_rewind(w->pattern, seed);
	pattern_begin(w->pattern, false);

	while (nr_ios && !worker_pool_stopping(w->worker_pool)) {
		enum direction dir = pattern_direction(w->pattern);
		struct placement at;
		enum step step = pattern_next(w->pattern, dir, &at);

		if (step != STEP_IO) {
			between_ios(w, step, &at);
			continue;
		}
		if (dir == DIR_WRITE && ensure_open(w, at.file))
			queue_io(w, DIR_READ, &at, true);
		nr_ios--;
	}
	if (nr_ios)
		w->worker_pool->unverified = true;
	end_pass(w, false);
	return w->now - from_ns;
}

static struct run begin_run(struct worker *w, uint64_t length_ns)
{
	struct run run = { .ios_left = UINT64_MAX };
	uint64_t missed_ns = MIN(w->late_ns, length_ns);

	w->late_ns -= missed_ns;
	run.paced_from_ns = w->now = clock_now_ns();
	run.deadline_ns = length_ns ? w->now + length_ns - missed_ns : FOREVER;
	for (enum direction dir = 0; dir < NR_DIRECTIONS; dir++)
		run.paced |= job_does(w->job, dir) && (w->job->rate[dir] || w->job->rate_iops[dir]);
	return run;
}

static void ramp(struct worker *w)
{
	struct run run = begin_run(w, w->job->ramp_ns);

	w->blank.ramp = true;
	pattern_begin(w->pattern, true);
	run_pass(w, &run);
	w->blank.ramp = false;
	if (w->job->verify)
		queue_drain(w); /* or an old write might land on a new one */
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
		/* The first pass carries on from the ramp, if it need not be repeated. */
		if (w->pass > 1 || reads_back)
			pattern_rewind(w->pattern, seed);
		pattern_begin(w->pattern, job->wraps && !reads_back);
		run_pass(w, &run);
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
	struct gate *gate = &w->worker_pool->gates[w->clone->job->waits_for];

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
	pattern_rewind(w->pattern, w->clone->seed);
	if (!w->arrived)
		await_others(w);
	if (job->ramp_ns)
		ramp(w);

	uint64_t waited_ns = cpu_thread_wait_ns();

	getrusage(RUSAGE_THREAD, &before);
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

/* As in fio, split deals out the CPUs in turn to the threads of all jobs, not of each job. */
static bool pin_to_cpus(struct worker *w)
{
	cpu_set_t cpus = w->job->cpus;
	int count = CPU_COUNT(&cpus);

	if (!count)
		return true;
	for (int cpu = 0, nth = 0; w->job->split_cpus && cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &cpus) && nth++ != w->clone->number % count)
			CPU_CLR(cpu, &cpus);
	if (!sched_setaffinity(0, sizeof(cpus), &cpus))
		return true;
	worker_fail(w, errno, "cannot run on the CPUs given: %m");
	return false;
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
	struct worker_pool *worker_pool = w->worker_pool;
	uint64_t random = w->clone->seed;

	pthread_mutex_lock(&worker_pool->lock);
	while (worker_pool->nr_ended < w->clone->job->waits_for && !worker_pool->stop)
		pthread_cond_wait(&worker_pool->changed, &worker_pool->lock);
	pthread_mutex_unlock(&worker_pool->lock);

	if (job->max_delay_ns)
		worker_arrive(w);
	worker_sleep(w, worker_pool->start_ns + job->min_delay_ns +
				random_below(&random, job->max_delay_ns - job->min_delay_ns + 1));
	return !worker_pool_stopping(worker_pool);
}

static void announce_end(struct worker *w)
{
	struct worker_pool *worker_pool = w->worker_pool;

	pthread_mutex_lock(&worker_pool->lock);
	worker_pool->nr_ended++;
	pthread_cond_broadcast(&worker_pool->changed);
	pthread_mutex_unlock(&worker_pool->lock);
	w->ended = true;
	eventfd_write(worker_pool->wake_fd, 1);
}

void *worker_main(void *worker)
{
	struct worker *w = worker;

	w->blank.tid = gettid();
	prctl(PR_SET_NAME, "iolat-gen");
	prctl(PR_SET_TIMERSLACK, 1); /* the default adds 50 us to every thinktime */

	/* Pinned first, so that its memory comes from its own node. */
	if (await_start(w) && pin_to_cpus(w) && queue_open(w)) {
		w->pattern = pattern_new(w->clone);
		if (w->job->lockmem)
			work_with_locked_memory(w);
		else
			work(w);
		pattern_free(w->pattern);
	}
	worker_arrive(w); /* if it failed before its gate */
	for (size_t file = 0; file < w->clone->nr_extents; file++)
		handle_close(w, file);
	announce_end(w);
	queue_close(w); /* last, since libaio takes tens of milliseconds over it */
	return NULL;
}

void worker_init(struct worker *w, struct worker_pool *worker_pool, const struct clone *clone,
		 size_t ring_size)
{
	const struct job *job = clone->job;

	*w = (struct worker){
		.worker_pool = worker_pool,
		.clone = clone,
		.job = &job->options,
		.engine = job->options.engine,
		.blank = { .job = job->info.id, .clone = clone->index },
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
