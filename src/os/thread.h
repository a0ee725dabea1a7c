/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Threads and work queues, which keep slow work away from the thread that reads events. */
#pragma once

#include <pthread.h>

#include "util/base.h"

/* Starts zeroed. */
struct thread {
	pthread_t thread;
	void (*work)(void *ctx);
	void *ctx;
	bool joinable; /* started, and not yet joined */
};

/*
 * Returns 0 or a negative errno. The thread takes no signal: a closed pipe or a file size limit
 * becomes an error of its write.
 */
int thread_start(struct thread *thread, void (*work)(void *ctx), void *ctx);

/* Like a failed allocation, a thread that cannot be started ends the process with status 1. */
void thread_start_or_exit(struct thread *thread, void (*work)(void *ctx), void *ctx);

/* Once this returns, all that the work wrote may be read. */
void thread_wait(struct thread *thread);

/*
 * A thread that passes items to `work`, one at a time and in the order in which they were added.
 * Each item has a weight, such as its size, which counts until its work has returned.
 *
 * Adding never waits and never fails. A producer bounds the queue by asking work_queue_is_full()
 * before it makes an item, because only the producer knows what may be left out as a whole.
 */
struct work_queue;

/* Starts the thread with thread_start_or_exit(). */
struct work_queue *work_queue_new(size_t max_weight, void (*work)(void *ctx, void *item),
				  void *ctx);
void work_queue_add(struct work_queue *queue, void *item, size_t weight);

/* If this returns false for a queue of one item at most, what the work wrote may be read. */
bool work_queue_is_full(const struct work_queue *queue);

/* Returns whether all the work was done within the time. */
bool work_queue_wait(struct work_queue *queue, uint64_t timeout_ns);

/*
 * Waits until all the work is done. If that takes more than two seconds and `path` is not NULL, it
 * says on standard error that it is waiting for that path.
 */
void work_queue_drain(struct work_queue *queue, const char *path);

/* Waits until all the work is done. Accepts NULL. */
void work_queue_free(struct work_queue *queue);
