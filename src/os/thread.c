/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "os/thread.h"

#include <signal.h>
#include <stdatomic.h>
#include <string.h>

#include "util/clock.h"
#include "util/error.h"
#include "util/queue.h"

#define SILENT_WAIT_NS (2 * NS_PER_S)

struct work_item {
	void *item;
	size_t weight;
};

struct work_queue {
	void (*work)(void *ctx, void *item);
	void *ctx;
	size_t max_weight;
	atomic_size_t weight;
	struct thread thread;

	/* The lock guards what follows it, and is never held during the work. */
	pthread_mutex_t lock;
	pthread_cond_t changed;
	/* The first item stays in the queue until its work has returned. */
	struct queue items;
	bool closing;
};

static void *run(void *arg)
{
	struct thread *thread = arg;

	thread->work(thread->ctx);
	return NULL;
}

int thread_start(struct thread *thread, void (*work)(void *ctx), void *ctx)
{
	sigset_t all, before;

	thread->work = work;
	thread->ctx = ctx;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	int code = pthread_create(&thread->thread, NULL, run, thread);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	thread->joinable = !code;
	return -code;
}

void thread_start_or_exit(struct thread *thread, void (*work)(void *ctx), void *ctx)
{
	int ret = thread_start(thread, work, ctx);

	if (ret) {
		fprintf(stderr, "iolat: cannot start a thread: %s\n", strerror(-ret));
		exit(1);
	}
}

void thread_wait(struct thread *thread)
{
	if (thread->joinable)
		pthread_join(thread->thread, NULL);
	thread->joinable = false;
}

static void serve(void *ctx)
{
	struct work_queue *queue = ctx;

	pthread_mutex_lock(&queue->lock);
	while (queue->items.count || !queue->closing) {
		if (!queue->items.count) {
			pthread_cond_wait(&queue->changed, &queue->lock);
			continue;
		}

		struct work_item first = *(struct work_item *)queue_first(&queue->items);

		pthread_mutex_unlock(&queue->lock);
		queue->work(queue->ctx, first.item);
		pthread_mutex_lock(&queue->lock);
		queue_pop(&queue->items);
		queue->weight -= first.weight;
		pthread_cond_broadcast(&queue->changed);
	}
	pthread_mutex_unlock(&queue->lock);
}

struct work_queue *work_queue_new(size_t max_weight, void (*work)(void *ctx, void *item), void *ctx)
{
	struct work_queue *queue = xcalloc(1, sizeof(*queue));

	*queue = (struct work_queue){ .work = work, .ctx = ctx, .max_weight = max_weight };
	pthread_mutex_init(&queue->lock, NULL);
	pthread_cond_init(&queue->changed, NULL);
	queue->items.item_size = sizeof(struct work_item);
	thread_start_or_exit(&queue->thread, serve, queue);
	return queue;
}

void work_queue_add(struct work_queue *queue, void *item, size_t weight)
{
	pthread_mutex_lock(&queue->lock);
	*(struct work_item *)queue_push(&queue->items) = (struct work_item){ item, weight };
	queue->weight += weight;
	pthread_cond_broadcast(&queue->changed);
	pthread_mutex_unlock(&queue->lock);
}

bool work_queue_is_full(const struct work_queue *queue)
{
	return queue->weight >= queue->max_weight;
}

bool work_queue_wait(struct work_queue *queue, uint64_t timeout_ns)
{
	struct timespec until = to_timespec(clock_to_unix_ns(clock_now_ns()) + timeout_ns);

	pthread_mutex_lock(&queue->lock);
	for (int timed_out = 0; queue->items.count && !timed_out;)
		timed_out = pthread_cond_timedwait(&queue->changed, &queue->lock, &until);

	bool done = !queue->items.count;

	pthread_mutex_unlock(&queue->lock);
	return done;
}

void work_queue_drain(struct work_queue *queue, const char *path)
{
	for (; !work_queue_wait(queue, SILENT_WAIT_NS); path = NULL)
		if (path)
			notice("waiting to finish writing %s, which is slow, frozen or not being read",
			       path);
}

void work_queue_free(struct work_queue *queue)
{
	if (!queue)
		return;
	pthread_mutex_lock(&queue->lock);
	queue->closing = true;
	pthread_cond_broadcast(&queue->changed);
	pthread_mutex_unlock(&queue->lock);
	thread_wait(&queue->thread);
	queue_free(&queue->items);
	free(queue);
}
