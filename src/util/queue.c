/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "util/queue.h"

#include <time.h>

void *queue_push(struct queue *queue)
{
	size_t size = queue->item_size, capacity = queue->capacity;

	if (queue->count == capacity) {
		queue->capacity = MAX(2 * capacity, 16);
		queue->items = xreallocarray(queue->items, queue->capacity, size);
		/* The items that had wrapped around move to just after the old end. */
		memcpy(queue->items + capacity * size, queue->items, queue->first * size);
	}
	return queue->items + ((queue->first + queue->count++) & (queue->capacity - 1)) * size;
}

void queue_free(struct queue *queue)
{
	free(queue->items);
	*queue = (struct queue){ .item_size = queue->item_size };
}

void mailbox_send(struct mailbox *mailbox, const void *item)
{
	pthread_mutex_lock(&mailbox->lock);
	memcpy(queue_push(&mailbox->queue), item, mailbox->queue.item_size);
	pthread_mutex_unlock(&mailbox->lock);
	pthread_cond_signal(&mailbox->filled);
}

bool mailbox_receive(struct mailbox *mailbox, void *item, uint64_t timeout_ns)
{
	struct timespec until;
	bool expired = !timeout_ns;

	clock_gettime(CLOCK_MONOTONIC, &until);
	timeout_ns += until.tv_nsec;
	until.tv_sec += timeout_ns / NS_PER_S;
	until.tv_nsec = timeout_ns % NS_PER_S;
	pthread_mutex_lock(&mailbox->lock);
	while (!mailbox->queue.count && !expired)
		expired = pthread_cond_clockwait(&mailbox->filled, &mailbox->lock, CLOCK_MONOTONIC,
						 &until);

	const void *first = queue_first(&mailbox->queue);

	if (first) {
		memcpy(item, first, mailbox->queue.item_size);
		queue_pop(&mailbox->queue);
	}
	pthread_mutex_unlock(&mailbox->lock);
	return first;
}
