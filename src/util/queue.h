/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A first-in, first-out queue that grows as needed, and a locked one for use between threads. */
#pragma once

#include <pthread.h>

#include "util/base.h"

/* Holds items of one size by value. Set item_size and leave the rest zeroed. */
struct queue {
	size_t item_size;
	size_t first, count, capacity;
	char *items;
};

/* Returns the new last item, uninitialized. Pointers to other items become invalid. */
void *queue_push(struct queue *queue);

/* Returns the oldest item, or NULL if the queue is empty. */
static inline void *queue_first(const struct queue *queue)
{
	return queue->count ? queue->items + queue->first * queue->item_size : NULL;
}

/* Removes the oldest item. */
static inline void queue_pop(struct queue *queue)
{
	queue->first = (queue->first + 1) & (queue->capacity - 1);
	queue->count--;
}

/* Empties the queue and frees its memory. It can be used again. */
void queue_free(struct queue *queue);

/* The lock is held only while an item is copied, so a sender never waits for the receiver. */
struct mailbox {
	pthread_mutex_t lock;
	pthread_cond_t filled;
	struct queue queue;
};

#define MAILBOX_OF(type)                                                                           \
	((struct mailbox){ PTHREAD_MUTEX_INITIALIZER,                                              \
			   PTHREAD_COND_INITIALIZER,                                               \
			   { .item_size = sizeof(type) } })

void mailbox_send(struct mailbox *mailbox, const void *item);

/* Takes the oldest item. Returns false if none arrives in time. */
bool mailbox_receive(struct mailbox *mailbox, void *item, uint64_t timeout_ns);
