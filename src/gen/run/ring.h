/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Timings on their way from one clone's thread to the thread that drains them. */
#pragma once

#include "gen/futex.h"
#include "model/job.h"
#include "util/clock.h"

/* The op of a record that is no I/O: the thread waited for room from start_ns to reaped_ns. */
#define RING_PAUSE UINT8_MAX

/* The padding keeps what each side writes in a cache line of its own. */
struct ring {
	struct job_io *records;
	uint64_t size; /* a power of two */
	char before_head[64];
	_Atomic uint64_t head;
	uint64_t
		known_tail; /* the producer's copy, refreshed only when it seems to leave no room */
	char before_tail[64];
	_Atomic uint64_t tail;
	_Atomic uint32_t producer_waits;
	_Atomic uint64_t woken_ns; /* when the consumer last ended such a wait */
	char after_tail[64];
};

static inline bool ring_has_room(struct ring *ring, uint64_t count)
{
	uint64_t wanted = atomic_load_explicit(&ring->head, memory_order_relaxed) + count;

	if (unlikely(wanted - ring->known_tail > ring->size))
		ring->known_tail = atomic_load_explicit(&ring->tail, memory_order_acquire);
	return wanted - ring->known_tail <= ring->size;
}

/* There must be room. Returns true when it is time to wake the consumer. */
static inline bool ring_push(struct ring *ring, const struct job_io *io)
{
	uint64_t head = atomic_load_explicit(&ring->head, memory_order_relaxed);

	ring->records[head++ & (ring->size - 1)] = *io;
	atomic_store_explicit(&ring->head, head, memory_order_release);
	if (likely(head & (ring->size / 8 - 1)))
		return false;
	return head - atomic_load_explicit(&ring->tail, memory_order_relaxed) >= ring->size / 8;
}

/*
 * Sleeps until there is room, or until stop is set. Each side stores, and then loads what the other
 * stores, with a full barrier between. So either this sees the room or the stop, or ring_wake()
 * sees that it waits.
 */
static inline void ring_await_room(struct ring *ring, uint64_t count, const atomic_bool *stop)
{
	for (;;) {
		ring->producer_waits = true;
		atomic_thread_fence(memory_order_seq_cst);
		if (ring_has_room(ring, count) || *stop)
			break;
		futex_wait(&ring->producer_waits, true);
	}
	ring->producer_waits = false;
}

/* Follows each move of the tail, and the stop. */
static inline void ring_wake(struct ring *ring)
{
	atomic_thread_fence(memory_order_seq_cst);
	if (!ring->producer_waits)
		return;
	ring->woken_ns = clock_now_ns();
	ring->producer_waits = false;
	futex_wake_all(&ring->producer_waits);
}
