/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The thread of one clone. worker.c decides what to do and when; queue.c carries it out and times
 * it; handles.c keeps the targets open. A function that fails calls worker_fail() and carries on as
 * best it can: the failure stops every job at its next step.
 */
#pragma once

#include <pthread.h>

#include "gen/engines/engine.h"
#include "gen/gate.h"
#include "gen/run/pattern.h"
#include "gen/run/ring.h"

/* What all workers share with the thread that runs them. */
struct worker_pool {
	atomic_bool stop;
	atomic_bool abandoned;	/* the rings will not be drained again */
	atomic_bool unverified; /* the stop came before all writes were read back */
	int stop_fd;		/* readable from then on, to end sleeps */
	int wake_fd;
	uint64_t nonce;
	struct gate gates[MAX_CLONES]; /* by waits_for: one for the jobs between two stonewalls */
	uint64_t start_ns;	       /* of the run, from which every startdelay counts */

	pthread_mutex_t lock; /* for the rest */
	pthread_cond_t changed;
	size_t nr_ended;
	int result; /* of the first failure */
	struct error err;
};

void worker_pool_stop(struct worker_pool *worker_pool);

static inline bool worker_pool_stopping(const struct worker_pool *worker_pool)
{
	return atomic_load_explicit(&worker_pool->stop, memory_order_relaxed);
}

struct open_file {
	struct handle handle;
	uint32_t target_index;
	bool dirty; /* written since its last sync */
};

struct worker {
	struct worker_pool *worker_pool;
	const struct clone *clone;
	const struct job_options *job;
	const struct engine *engine;
	uint64_t now; /* the last reading of the clock */
	uint64_t pass;
	struct job_io blank; /* what all its records have in common */

	struct pattern *pattern;
	struct open_file *files; /* one for each extent */

	void *engine_state;
	bool engine_open;
	uint8_t *buffers;
	size_t slot_bytes;
	struct slot *slots, **idle, **queued;
	struct completion *completions;
	unsigned int nr_idle, nr_queued, nr_in_flight;
	unsigned int nr_syncs; /* among those that are queued or in flight */
	uint64_t cookie_tag, sequence, data_random;

	bool arrived;	  /* at its gate */
	uint64_t late_ns; /* still to be taken off its ramp_time and runtime */
	struct ring ring;
	struct job_end end; /* start_ns stays 0 if it never began */
	atomic_bool ended;  /* the ring and end are complete */

	/* These belong to the thread that runs the workers. */
	pthread_t thread;
	bool started, reported;
};

void worker_init(struct worker *w, struct worker_pool *worker_pool, const struct clone *clone,
		 size_t ring_size);
void *worker_main(void *worker);
void worker_destroy(struct worker *w);
void worker_fail(struct worker *w, int code, const char *fmt, ...) PRINTF(3, 4);

/* Sleeps until then, or until the crew stops. */
void worker_sleep(struct worker *w, uint64_t until_ns);

/* Tells the threads that start with this one not to wait for it any longer. It may be repeated. */
void worker_arrive(struct worker *w);

/*
 * Pauses the load until the ring has room for one more operation, and records the pause. Returns
 * false if the crew has stopped meanwhile.
 */
bool worker_await_room(struct worker *w);

bool queue_open(struct worker *w);
void queue_close(struct worker *w);

/* Starts one I/O on an open file, and reaps others if that fills the queue. */
void queue_io(struct worker *w, enum direction dir, const struct placement *at, bool check);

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
