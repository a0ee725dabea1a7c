/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A worker is the thread that runs one clone of a job. worker.c takes I/Os from a source (source.h)
 * and handles the start, the passes and the end. queue.c opens the targets, issues the I/Os through
 * an engine and times them.
 *
 * A function that fails calls worker_fail() and returns normally. The failure then stops every
 * worker before its next I/O.
 */
#pragma once

#include <pthread.h>

#include "gen/engines/engine.h"
#include "gen/run/source.h"
#include "gen/run/threads.h"

/* What all workers share with the thread that runs them. */
struct worker_pool {
	atomic_bool stop;
	/* The rings will not be drained again, so workers must not wait for room. */
	atomic_bool abandoned;
	/* The workers were stopped before verify had read back all writes. */
	atomic_bool unverified;
	struct worker *workers;
	size_t nr_workers;
	/* As in fio, it applies to every job if any job has it. */
	bool exitall;
	/* An eventfd by which workers ask for gen_drain() to be called. */
	int wake_fd;
	uint64_t nonce;
	/* Indexed by job.waits_for, so that the jobs between two stonewalls share a gate. */
	struct gate gates[MAX_CLONES];
	/* When the generator was started. Every startdelay counts from here. */
	uint64_t start_ns;

	/* Protects the fields below. */
	pthread_mutex_t lock;
	pthread_cond_t changed;
	size_t nr_ended;
	int result; /* of the first failure */
	struct error err;
};

void worker_pool_stop(struct worker_pool *pool);

static inline bool worker_pool_stopping(const struct worker_pool *pool)
{
	return atomic_load_explicit(&pool->stop, memory_order_relaxed);
}

struct open_file {
	struct handle handle;
	uint32_t target_index;
	bool dirty; /* written since its last sync */
};

struct worker {
	struct worker_pool *pool;
	const struct clone *clone;
	const struct job_options *job;
	const struct engine *engine;
	uint64_t now; /* the last reading of the clock */
	/* Its run must end: the pool is stopped, or worker_end() was called. A futex. */
	_Atomic uint32_t over;
	uint64_t pass;
	/* The fields that all of this worker's records have in common. */
	struct job_io blank;

	const struct source *source;
	void *source_state;
	struct open_file *files; /* one for each extent */

	struct player *player; /* issues the I/O in place of the source, if the job is a replay */

	void *engine_state;
	bool engine_open;
	uint8_t *buffers;
	size_t slot_bytes;
	struct slot *slots, **idle, **queued;
	struct completion *completions;
	unsigned int nr_idle, nr_queued, nr_in_flight;
	unsigned int nr_syncs; /* among those that are queued or in flight */
	/* The high bits of every cookie, which identify this process and this clone. */
	uint64_t cookie_prefix;
	uint64_t sequence, data_random;

	/* Whether it has arrived at its gate. */
	bool arrived;
	/* How late it started. This is taken off its ramp_time and then off its runtime. */
	uint64_t late_ns;
	struct ring ring;
	/* Its start_ns stays 0 if the worker never began its I/O. */
	struct job_end end;
	/* Set once the worker has made its last change to ring and end. */
	atomic_bool ended;

	/* These belong to the thread that runs the workers. */
	pthread_t thread;
	bool started, reported;
	/* Both are NULL without steadystate. The sink leads through the watch. */
	struct steady_watch *watch;
	const struct event_sink *watched_sink;
};

#define CLONE_BITS 10
#define SEQUENCE_BITS (JOB_COOKIE_TAG_SHIFT - CLONE_BITS - SLOT_BITS)

static inline uint64_t worker_next_cookie(struct worker *w, size_t slot)
{
	return w->cookie_prefix | w->sequence++ % (1ULL << SEQUENCE_BITS) << SLOT_BITS | slot;
}

void worker_init(struct worker *w, struct worker_pool *pool, const struct clone *clone,
		 size_t ring_size);
void *worker_main(void *worker);
void worker_destroy(struct worker *w);

/* Records the failure and stops the pool. Returns false, for the caller to pass on. */
bool worker_fail(struct worker *w, int code, const char *fmt, ...) PRINTF(3, 4);

/* Ends the worker's run as its runtime would: it still syncs and verifies. For any thread. */
void worker_end(struct worker *w);

static inline bool worker_must_end(const struct worker *w)
{
	return atomic_load_explicit(&w->over, memory_order_relaxed);
}

/* Applies the job's CPUs, memory policy and priorities to the calling thread. */
bool worker_place(struct worker *w);

/* Sleeps until the given time, or until the worker's run must end. */
void worker_sleep(struct worker *w, uint64_t until_ns);

/* Tells the threads that start with this one not to wait for it any longer. It may be repeated. */
void worker_arrive(struct worker *w);

/*
 * Pauses the load until the ring has room for one more operation, and records the pause. Returns
 * false if the pool has been stopped meanwhile.
 */
bool worker_await_room(struct worker *w);

bool queue_open(struct worker *w);
void queue_close(struct worker *w);

/* Starts one I/O on an open file, and reaps others if that fills the queue. */
void queue_io(struct worker *w, const struct source_io *io, bool check);

/* Waits for all I/O, and then syncs the file. */
void queue_sync(struct worker *w, size_t file, bool data_only);

/* Queues the sync like any I/O if the job can, and otherwise calls queue_sync(). */
void queue_sync_among_ios(struct worker *w, size_t file, bool data_only);

/* Submits what is queued, and reaps until the given time, or until nothing is in flight. */
void queue_reap_until(struct worker *w, uint64_t until_ns);

static inline void queue_drain(struct worker *w)
{
	queue_reap_until(w, FOREVER);
}

bool handle_open(struct worker *w, size_t file);

/* Drops the file's region from the page cache, if the job asks for that. */
void handle_invalidate(struct worker *w, size_t file);

/* No I/O may be in flight. A device stays open, since closing it would set off udev's probes. */
void handle_close(struct worker *w, size_t file);
