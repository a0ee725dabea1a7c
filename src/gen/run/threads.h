/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * How workers synchronize with each other and with the thread that controls them: a gate at which
 * they start together, and a ring through which each passes its timings.
 *
 * Both use futexes directly. Threads woken by a condition variable pass through its mutex one by
 * one, and each may first have to wait for a CPU behind hundreds of busy threads.
 */
#pragma once

#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/syscall.h>

#include "model/job.h"
#include "model/replay.h"
#include "util/clock.h"

/* Sleeps if the word has this value. It may return early, so the caller checks again. */
static inline void futex_wait(_Atomic uint32_t *word, uint32_t value)
{
	syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, NULL);
}

static inline void futex_wait_for(_Atomic uint32_t *word, uint32_t value, uint64_t timeout_ns)
{
	struct timespec timeout = to_timespec(timeout_ns);

	syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, &timeout);
}

static inline void futex_wake_all(_Atomic uint32_t *word)
{
	syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX);
}

#define GATE_NS_PER_THREAD (30 * NS_PER_US)
#define GATE_TOLERANCE_NS (50 * NS_PER_MS)

/*
 * A gate lets threads begin their I/O together. Without it, the last of them would be created and
 * set up while the first already use every CPU, and the run would last much longer than its
 * runtime.
 *
 * The last thread to arrive picks a time a little ahead, and all sleep until then. If they began as
 * soon as they were woken, they would preempt that thread before it had woken the rest.
 *
 * A gate starts zeroed.
 */
struct gate {
	uint32_t nr_threads;
	_Atomic uint32_t nr_arrived, is_open;
	uint64_t start_ns;
	_Atomic uint64_t first_ns; /* when the first thread did begin */
};

/* Each of the nr_threads threads calls this exactly once, whether or not it then waits. */
static inline void gate_arrive(struct gate *gate)
{
	if (++gate->nr_arrived < gate->nr_threads)
		return;
	gate->start_ns = clock_now_ns() + gate->nr_threads * GATE_NS_PER_THREAD;
	gate->is_open = true;
	futex_wake_all(&gate->is_open);
}

/* Returns the time at which to begin. */
static inline uint64_t gate_wait(struct gate *gate)
{
	while (!gate->is_open)
		futex_wait(&gate->is_open, false);
	return gate->start_ns;
}

/*
 * Returns by how much a thread that begins now should shorten its run, so that it ends with the
 * others. Among hundreds of busy threads, the scheduler may leave a few waiting until the rest have
 * ended.
 */
static inline uint64_t gate_lateness_ns(struct gate *gate, uint64_t now_ns)
{
	uint64_t first_ns = 0;

	if (atomic_compare_exchange_strong(&gate->first_ns, &first_ns, now_ns))
		return 0;
	return now_ns - MIN(now_ns, first_ns + GATE_TOLERANCE_NS);
}

/* Marks a record that is not an I/O: the worker waited for room from start_ns to reaped_ns. */
#define RING_PAUSE UINT8_MAX
/* A pause lasts until there is room for its own record, and for all those of one I/O. */
#define RING_ROOM_AFTER_PAUSE 4

/* Marks a record that holds a struct replay_io in all its bytes but op and reaped_ns. */
#define RING_REPLAYED (UINT8_MAX - 1)
#define RING_REPLAYED_AT offsetof(struct job_io, tid)

_Static_assert(RING_REPLAYED_AT + sizeof(struct replay_io) <= offsetof(struct job_io, reaped_ns),
	       "a record holds a replay_io");

static inline struct job_io ring_pack_replay(const struct replay_io *io)
{
	struct job_io record = { .op = RING_REPLAYED, .reaped_ns = io->start_ns + io->latency_ns };

	memcpy((char *)&record + RING_REPLAYED_AT, io, sizeof(*io));
	return record;
}

static inline struct replay_io ring_unpack_replay(const struct job_io *record)
{
	struct replay_io io;

	memcpy(&io, (const char *)record + RING_REPLAYED_AT, sizeof(io));
	return io;
}

/*
 * A ring has one producer, the worker, and one consumer, the caller of gen_drain(). The padding
 * keeps the fields that each of them writes in separate cache lines.
 */
struct ring {
	struct job_io *records;
	uint64_t size; /* a power of two */
	char before_head[64];
	_Atomic uint64_t head;
	/* The producer's copy of tail, refreshed only when the ring seems to be full. */
	uint64_t known_tail;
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

/* Wakes a waiting producer. Call it after each move of the tail, and after setting stop. */
static inline void ring_wake(struct ring *ring)
{
	atomic_thread_fence(memory_order_seq_cst);
	if (!ring->producer_waits)
		return;
	ring->woken_ns = clock_now_ns();
	ring->producer_waits = false;
	futex_wake_all(&ring->producer_waits);
}
