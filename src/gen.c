/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "gen.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/sysmacros.h>

#include "gen/guard.h"
#include "gen/replay/replay.h"
#include "gen/run/idle.h"
#include "gen/run/steady.h"
#include "gen/run/worker.h"
#include "os/cpu.h"
#include "os/sysfs.h"
#include "util/clock.h"
#include "util/text.h"

#define DEFAULT_RUNTIME_NS (10 * NS_PER_S)
#define ALL_RINGS_RECORDS 65536 /* 4 MiB */
/* Buffered jobs get larger rings, since the page cache is much faster than a device. */
#define BUFFERED_RING_FACTOR 8
#define MAX_RING_RECORDS 16384
#define MIN_RING_RECORDS 1024
#define STACK_BYTES (256 << 10)
#define JOIN_NS NS_PER_S
#define LONG_LAYOUT_BYTES (512 << 20)

struct gen {
	struct job_config config;
	struct plan plan;
	struct paths trace_paths;
	struct worker_pool pool;
	struct steady_watch *watches[MAX_JOBS];
	size_t nr_watches;
	struct idle_profile idle;
	bool priority_raised;
	/* The nice value of the caller's thread before its priority was raised. */
	int nice;
};

static int read_sources(struct job_config *config, const struct gen_options *options,
			struct error *err)
{
	bool replays = options->replay && options->replay->trace;
	int ret = replays ? replay_add_job(config, options->replay, err) : 0;

	for (size_t i = 0; !ret && i < options->nr_job_files; i++)
		ret = job_config_read_job_file(config, options->job_files[i], err);
	for (size_t i = 0; !ret && i < options->nr_specs; i++)
		ret = job_config_read_spec(config, options->specs[i], err);
	for (size_t i = 0; !ret && i < options->nr_overrides; i++)
		ret = job_config_add_override(config, options->overrides[i].key,
					      options->overrides[i].value, err);
	return ret;
}

/* Lists one path for each device and one for each file system among the targets. */
static void list_trace_paths(struct gen *gen)
{
	const struct targets *targets = &gen->plan.targets;
	AUTO_FREE dev_t *listed = xcalloc(targets->count + 1, sizeof(dev_t));

	for (size_t i = 0; i < targets->count; i++) {
		const struct target *t = targets->all[i];
		size_t at = 0;

		while (at < gen->trace_paths.count && listed[at] != t->dev)
			at++;
		listed[at] = t->dev;
		if (at == gen->trace_paths.count)
			paths_add(&gen->trace_paths,
				  t->kind == TARGET_NEW ? folder_of(t->path) : xstrdup(t->path));
	}
}

static int open_worker_pool(struct gen *gen, struct error *err)
{
	struct rlimit files;

	if (!getrlimit(RLIMIT_NOFILE, &files))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	gen->pool.nonce = gen->plan.nonce;
	gen->pool.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (gen->pool.wake_fd < 0)
		return fail(err, errno, "cannot make an eventfd: %m");
	return 0;
}

static int check_and_claim(struct gen *gen, const struct gen_options *options, struct error *err)
{
	CLEANUP(notes_free) struct notes notes = { 0 };
	const struct gen *earlier = options->earlier;
	int ret = read_sources(&gen->config, options, err) ?:
			  plan_build(&gen->plan, &gen->config, options->target,
				     options->duration_ns ?: DEFAULT_RUNTIME_NS, &notes, err);

	if (!ret && options->dry_run)
		guard_preview(&gen->plan.targets, options->destroy_data, &notes);
	else if (!ret)
		ret = guard_pass(&gen->plan.targets, earlier ? &earlier->plan.targets : NULL,
				 options->destroy_data, err);
	/* Notes are not printed after a refusal, so that the error stands alone. */
	if (!ret && !earlier)
		notes_print(&notes);
	return ret;
}

int gen_open(const struct gen_options *options, struct gen **out, struct error *err)
{
	struct gen *gen = xcalloc(1, sizeof(*gen));

	gen->pool = (struct worker_pool){
		.wake_fd = -1,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
	};
	gen->plan.replay_inputs = options->replay;

	int ret = check_and_claim(gen, options, err) ?: open_worker_pool(gen, err);

	if (ret) {
		gen_free(gen);
		return ret;
	}
	list_trace_paths(gen);
	*out = gen;
	return 0;
}

void gen_describe(const struct gen *gen, FILE *out)
{
	plan_describe(&gen->plan, out);
}

const char *const *gen_trace_paths(const struct gen *gen, size_t *nr_paths)
{
	*nr_paths = gen->trace_paths.count;
	return (const char *const *)gen->trace_paths.path;
}

static void announce_long_layout(const struct targets *targets)
{
	double bytes = 0;

	for (size_t i = 0; i < targets->count; i++) {
		const struct target *t = targets->all[i];

		if (target_grows(t) && !t->lazy && t->fill_end > t->bytes)
			bytes += t->fill_end - t->bytes;
	}
	if (bytes >= LONG_LAYOUT_BYTES)
		notice("first writing %s to fill the files", text_bytes(bytes).s);
}

int gen_prepare(struct gen *gen, bool (*cancelled)(void), struct error *err)
{
	const struct targets *targets = &gen->plan.targets;
	int ret = 0;

	announce_long_layout(targets);

	for (size_t i = 0; !ret && i < targets->count; i++) {
		if (cancelled && cancelled())
			return fail(err, EINTR, "interrupted while files were laid out");
		if (!targets->all[i]->lazy)
			ret = layout_target(targets->all[i], cancelled, err);
	}
	return ret;
}

/*
 * Returns the number of records in a worker's ring. The workers share ALL_RINGS_RECORDS, but each
 * ring holds at least the I/O of one CPU time slice, and at least twice the queue depth.
 */
static size_t ring_size(const struct plan *plan, const struct job *job)
{
	size_t size = MAX_RING_RECORDS, all = ALL_RINGS_RECORDS;

	if (!job->info.direct)
		all *= BUFFERED_RING_FACTOR;
	while (size > MIN_RING_RECORDS && size * plan->nr_clones > all)
		size /= 2;
	while (size < (size_t)2 * job->info.depth)
		size *= 2;
	return size;
}

/*
 * Workers block all signals, so that the caller's thread handles them. The exceptions are SIGBUS
 * and SIGSEGV, which a thread's own faults raise.
 */
static int start_threads(struct gen *gen, struct error *err)
{
	pthread_attr_t attr;
	sigset_t blocked, before;
	int code = 0;

	sigfillset(&blocked);
	sigdelset(&blocked, SIGBUS);
	sigdelset(&blocked, SIGSEGV);
	pthread_sigmask(SIG_SETMASK, &blocked, &before);
	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, STACK_BYTES);
	for (struct worker *w = gen->pool.workers;
	     !code && w < gen->pool.workers + gen->pool.nr_workers; w++) {
		code = pthread_create(&w->thread, &attr, worker_main, w);
		w->started = !code;
	}
	pthread_attr_destroy(&attr);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (!code)
		return 0;
	worker_pool_stop(&gen->pool);
	for (struct worker *w = gen->pool.workers; w < gen->pool.workers + gen->pool.nr_workers;
	     w++)
		if (!w->started)
			worker_arrive(w);
	return fail(err, code, "cannot start %zu threads: %s", gen->pool.nr_workers,
		    strerror(code));
}

static void send_now(const struct event_sink *sink, struct event ev)
{
	ev.time_ns = clock_now_ns();
	event_send(sink, &ev);
}

static void send_targets(const struct targets *targets, const struct event_sink *sink)
{
	for (size_t i = 0; i < targets->count; i++) {
		const struct target *t = targets->all[i];
		struct job_target device = { t->index, major(t->dev), minor(t->dev) };

		if (t->kind == TARGET_DEVICE)
			send_now(sink,
				 (struct event){ .type = EV_JOB_TARGET, .job_target = &device });
	}
}

/* With group_reporting, the jobs of a group that have steadystate are judged together. */
static void watch_steady_states(struct gen *gen, const struct event_sink *sink)
{
	const struct job *leader = NULL, *watched = NULL;

	for (size_t i = 0; i < gen->pool.nr_workers; i++) {
		struct worker *w = &gen->pool.workers[i];
		const struct job *job = w->clone->job;

		if (!leader || leader->info.group != job->info.group)
			leader = job;
		if (!job->options.steady.given)
			continue;
		if (!watched || watched < (leader->info.group_reporting ? leader : job)) {
			watched = job;
			gen->watches[gen->nr_watches++] =
				steady_watch_new(&job->options.steady, job->info.id);
		}
		w->watch = gen->watches[gen->nr_watches - 1];
		w->watched_sink = steady_watch_add(w->watch, *sink);
	}
}

int gen_start(struct gen *gen, const struct event_sink *sink, struct error *err)
{
	const struct plan *plan = &gen->plan;

	gen->pool.workers = xcalloc(plan->nr_clones + 1, sizeof(struct worker));
	for (const struct job *job = plan->jobs; job < plan->jobs + plan->nr_jobs; job++) {
		send_now(sink, (struct event){ .type = EV_JOB, .job = &job->info });
		if (job->replay)
			replay_announce(job->replay, sink);
		for (size_t i = 0; i < job->info.nr_clones; i++)
			worker_init(&gen->pool.workers[gen->pool.nr_workers++], &gen->pool,
				    &job->clones[i], ring_size(plan, job));
		gen->pool.gates[job->waits_for].nr_threads += job->info.nr_clones;
		gen->pool.exitall |= job->options.exitall;
	}
	watch_steady_states(gen, sink);
	idle_profile_start(&gen->idle, plan);
	send_targets(&plan->targets, sink);
	gen->pool.start_ns = clock_now_ns();

	/*
	 * This thread must keep up with all the workers, but at their priority it could get as
	 * little as 1/1,025 of a CPU. It raises its own priority only after creating them, so that
	 * they keep the one that the user gave: I/O schedulers derive a thread's I/O priority from
	 * it. The workers wait at the first gate until then.
	 */
	gen->pool.gates[0].nr_threads++;

	int ret = start_threads(gen, err);

	gen->nice = cpu_raise_priority();
	gen->priority_raised = true;
	gate_arrive(&gen->pool.gates[0]);
	return ret;
}

int gen_wake_fd(const struct gen *gen)
{
	return gen->pool.wake_fd;
}

static void send_pause(const struct job_io *record, const struct event_sink *sink)
{
	struct job_pause pause = { record->job, record->clone,
				   record->reaped_ns - record->start_ns };

	if (!record->ramp)
		event_send(sink, &(struct event){ .time_ns = record->reaped_ns,
						  .type = EV_JOB_PAUSE,
						  .job_pause = &pause });
}

static void send_replayed(const struct job_io *record, const struct event_sink *sink)
{
	struct replay_io io = ring_unpack_replay(record);

	event_send(sink, &(struct event){ .time_ns = record->reaped_ns,
					  .type = EV_REPLAY_IO,
					  .replay_io = &io });
}

/* Sends the records reaped before until_ns. Returns whether that left the ring empty. */
static bool drain_ring(struct ring *ring, const struct event_sink *sink, uint64_t until_ns)
{
	uint64_t head = atomic_load_explicit(&ring->head, memory_order_acquire);
	uint64_t tail = atomic_load_explicit(&ring->tail, memory_order_relaxed);

	if (tail == head)
		return true;

	struct event ev = { .type = EV_JOB_IO };

	for (; tail != head; tail++) {
		ev.job_io = &ring->records[tail & (ring->size - 1)];
		ev.time_ns = ev.job_io->reaped_ns;
		if (ev.time_ns >= until_ns)
			break;
		if (unlikely(ev.job_io->op == RING_PAUSE))
			send_pause(ev.job_io, sink);
		else if (unlikely(ev.job_io->op == RING_REPLAYED))
			send_replayed(ev.job_io, sink);
		else
			event_send(sink, &ev);
	}
	atomic_store_explicit(&ring->tail, tail, memory_order_release);
	ring_wake(ring);
	return tail == head;
}

static void restore_priority(struct gen *gen)
{
	if (gen->priority_raised)
		cpu_restore_priority(gen->nice);
	gen->priority_raised = false;
}

/* Returns whether any worker has more to send. */
static bool drain_workers(struct gen *gen, const struct event_sink *plain_sink, uint64_t until_ns)
{
	bool running = false;

	for (struct worker *w = gen->pool.workers; w < gen->pool.workers + gen->pool.nr_workers;
	     w++) {
		if (!w->started || w->reported)
			continue;

		/* Read before the ring is drained: once it is set, no more records are added. */
		bool ended = w->ended;
		const struct event_sink *sink = w->watched_sink ?: plain_sink;

		ended &= drain_ring(&w->ring, sink, until_ns);
		if (ended)
			send_now(sink, (struct event){ .type = EV_JOB_END, .job_end = &w->end });
		w->reported = ended;
		running |= !ended;
	}
	return running;
}

static struct steady_watch *first_due(const struct gen *gen, uint64_t until_ns)
{
	struct steady_watch *first = NULL;

	for (size_t i = 0; i < gen->nr_watches; i++) {
		if (steady_watch_due_ns(gen->watches[i]) < until_ns) {
			first = gen->watches[i];
			until_ns = steady_watch_due_ns(first);
		}
	}
	return first;
}

/* The rings are drained up to the end of each second, so that it gets exactly its own I/Os. */
static void judge_steady_states(struct gen *gen, const struct event_sink *sink, uint64_t until_ns)
{
	for (struct steady_watch *watch; (watch = first_due(gen, until_ns));) {
		drain_workers(gen, sink, steady_watch_due_ns(watch));
		if (steady_watch_due_ns(watch) == UINT64_MAX || !steady_watch_tick(watch))
			continue;
		for (size_t i = 0; i < gen->pool.nr_workers; i++)
			if (gen->pool.workers[i].watch == watch)
				worker_end(&gen->pool.workers[i]);
	}
}

bool gen_drain(struct gen *gen, const struct event_sink *sink, uint64_t until_ns)
{
	eventfd_t count;

	eventfd_read(gen->pool.wake_fd, &count);
	if (gen->nr_watches) {
		uint64_t now_ns = clock_now_ns();

		until_ns = MIN(until_ns, now_ns);
		judge_steady_states(gen, sink, until_ns);
	}
	if (drain_workers(gen, sink, until_ns))
		return true;
	restore_priority(gen);
	idle_profile_end(&gen->idle, sink);
	if (atomic_exchange(&gen->pool.unverified, false))
		notice("the jobs were stopped before verify had read back their last pass");
	return false;
}

void gen_stop(struct gen *gen)
{
	worker_pool_stop(&gen->pool);
}

int gen_result(const struct gen *gen, struct error *err)
{
	struct worker_pool *pool = (struct worker_pool *)&gen->pool;

	pthread_mutex_lock(&pool->lock);

	int result = pool->result;

	if (result)
		*err = pool->err;
	pthread_mutex_unlock(&pool->lock);
	return result;
}

/*
 * Returns false if a worker is stuck. One that has announced its end is only releasing its
 * resources, so it is joined without a timeout.
 */
static bool join_threads(struct gen *gen)
{
	bool all = true;

	worker_pool_stop(&gen->pool);
	restore_priority(gen);
	gen->pool.abandoned = true;
	for (size_t i = 0; i < gen->pool.nr_workers; i++)
		ring_wake(&gen->pool.workers[i].ring);

	struct timespec deadline = to_timespec(clock_to_unix_ns(clock_now_ns()) + JOIN_NS);

	for (struct worker *w = gen->pool.workers; w < gen->pool.workers + gen->pool.nr_workers;
	     w++)
		if (w->started &&
		    pthread_timedjoin_np(w->thread, NULL, w->ended ? NULL : &deadline))
			all = false;
	return all;
}

void gen_free(struct gen *gen)
{
	/* A stuck thread may still wake up and write, so its memory and the claims stay. */
	if (!gen || (gen->pool.workers && !join_threads(gen)))
		return;
	for (size_t i = 0; i < gen->pool.nr_workers; i++)
		worker_destroy(&gen->pool.workers[i]);
	for (size_t i = 0; i < gen->plan.targets.count; i++)
		if (gen->pool.workers || gen->plan.targets.all[i]->created)
			layout_unlink(gen->plan.targets.all[i]);
	paths_free(&gen->trace_paths);
	free(gen->pool.workers);
	for (size_t i = 0; i < gen->nr_watches; i++)
		steady_watch_free(gen->watches[i]);
	idle_profile_free(&gen->idle);
	close_fd(&gen->pool.wake_fd);
	plan_free(&gen->plan);
	job_config_free(&gen->config);
	free(gen);
}
