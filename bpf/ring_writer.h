/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The programs' side of the rings' protocol. It is plain C, so that tests can run it in threads.
 * Whoever includes it provides the maps, the helpers and the RING_ macros. RING_LOAD, RING_STORE
 * and RING_ADD are atomic, but promise no order.
 *
 * A program owns a ring from ring_claim() until it commits or aborts, so each ring has one writer
 * at a time and is sorted by time. Nothing here needs the fetching atomics that 5.10 lacks.
 *
 * Memory ordering
 *
 * BPF has no barrier instruction before 6.15, and on arm64 its atomic add orders nothing. Three
 * things must be in order all the same.
 *
 * 1. One owner of a ring must see what the last one wrote. They run on the same CPU, which sees its
 *    own accesses in program order. barrier() keeps the compiler to that order.
 *
 * 2. The loader must see a record, and the links before it, once it has seen the head behind it.
 *    On x86-64 stores become visible in program order, which is enough. Elsewhere the head may
 *    overtake the record. The loader therefore reads the head, and then has the kernel run an empty
 *    program on the ring's CPU, before it reads any slot (rings_snapshot()). That CPU had executed
 *    the store of the head, so the interrupt comes after all the record's stores in program order.
 *    The kernel's cross call ends with a release on that CPU, for which the caller waits with an
 *    acquire (csd_unlock() and csd_lock_wait()). A CPU that has gone offline has passed stronger
 *    barriers on its way. The same holds for `drops` and the two fields that describe them.
 *
 * 3. A program must not overwrite a slot that the loader is still reading. A chunk returns only
 *    through the map free_chunks, whose spinlock the loader's push releases and the pop acquires.
 *
 * The counters of struct wire_pool are hints. A stale one delays a wake-up until the next chunk, or
 * drops an event, which is counted.
 */
#pragma once

#include "wire.h"

struct writer {
	struct wire_ring *ring;
	__u32 ring_index;
	__u64 time_ns;
};

static __always_inline struct wire_pool *ring_pool(void)
{
	__u32 only = 0;

	return bpf_map_lookup_elem(&pool, &only);
}

RING_FUNCTION int ring_wake_if_due(void)
{
	struct wire_pool *counts = ring_pool();
	__u64 nothing = 0;

	if (counts && RING_LOAD(counts->taken) >= RING_LOAD(counts->wake_at))
		bpf_ringbuf_output(&doorbell, &nothing, sizeof(nothing), 0);
	return 0;
}

/* Returns the position that follows the end of a chunk, or 0 if no chunk is free. */
RING_FUNCTION int ring_next_chunk(__u32 end)
{
	__u32 start = end - WIRE_CHUNK_SLOTS, link = 0;
	union wire_slot *full = bpf_map_lookup_elem(&slots, &start);
	struct wire_pool *counts = ring_pool();

	if (!full || !counts)
		return 0;
	/* A record that was aborted may have added a chunk already. */
	if (full->link)
		return full->link;
	/* While no chunk is free, the counters keep all CPUs from queueing for the map's lock. */
	if (RING_LOAD(counts->taken) >= RING_LOAD(counts->supplied) ||
	    bpf_map_pop_elem(&free_chunks, &link))
		return 0;
	RING_ADD(counts->taken, 1);
	start = link - 1;

	union wire_slot *empty = bpf_map_lookup_elem(&slots, &start);

	if (!empty)
		return 0;
	empty->link = 0;
	full->link = link;
	ring_wake_if_due();
	return link;
}

/* The slot is not zeroed, and may not be adjacent to the last one. */
static __always_inline union wire_slot *ring_next_slot(struct wire_ring *ring)
{
	__u32 position = ring->cursor;

	if (unlikely(position % WIRE_CHUNK_SLOTS == 0)) {
		position = ring_next_chunk(position);
		if (!position)
			return NULL;
	}
	ring->cursor = position + 1;
	return bpf_map_lookup_elem(&slots, &position);
}

static __always_inline void ring_publish(struct wire_ring *ring)
{
	barrier();
	RING_STORE(ring->head, ring->cursor);
}

/* A plain store: an atomic add would wait for the record to reach the cache. */
static __always_inline void ring_release(struct wire_ring *ring)
{
	barrier();
	RING_STORE(ring->releases, ring->releases + 1);
}

static __always_inline void ring_commit(struct writer *w)
{
	ring_publish(w->ring);
	ring_release(w->ring);
}

static __always_inline void ring_count_drop(struct wire_ring *ring, enum wire_type type,
					    __u64 time_ns)
{
	if (RING_LOAD(ring->drops) == RING_LOAD(ring->drops_seen))
		RING_STORE(ring->first_drop_ns, time_ns);
	RING_ADD(ring->drops_by_type[type], 1);
	RING_ADD(ring->drops, 1);
}

/* Takes back all slots of the record, and counts the drop. */
static __always_inline void ring_abort(struct writer *w, enum wire_type type)
{
	w->ring->cursor = w->ring->head;
	ring_count_drop(w->ring, type, w->time_ns);
	ring_release(w->ring);
}

/*
 * All programs that compete for a ring run on the same CPU. Each adds 1 to the claims, and owns the
 * ring if it then counts exactly one user. Otherwise it has interrupted or preempted the owner.
 */
static __always_inline bool ring_try_claim(struct wire_ring *ring)
{
	RING_ADD(ring->claims, 1);

	__u32 claims = RING_LOAD(ring->claims);

	if (likely((__u16)(claims - RING_LOAD(ring->releases)) == 1))
		return true;
	RING_ADD(ring->claims, -1);
	return false;
}

/* Claims one of a CPU's rings after the first. Returns its index, or -1 after counting a drop. */
RING_FUNCTION int ring_claim_later(__u32 first, __u32 type)
{
	struct wire_ring *ring = NULL;

	for (__u32 level = 1; level < WIRE_RINGS_PER_CPU; level++) {
		__u32 index = first + level;

		ring = bpf_map_lookup_elem(&rings, &index);
		if (ring && ring_try_claim(ring))
			return index;
	}
	if (ring)
		ring_count_drop(ring, type % 32, bpf_ktime_get_ns());
	return -1;
}

static __always_inline bool ring_claim(struct writer *w, enum wire_type type)
{
	__u32 index = bpf_get_smp_processor_id() * WIRE_RINGS_PER_CPU;

	w->ring = bpf_map_lookup_elem(&rings, &index);
	if (unlikely(!w->ring))
		return false;
	if (unlikely(!ring_try_claim(w->ring))) {
		index = ring_claim_later(index, type);
		w->ring = bpf_map_lookup_elem(&rings, &index);
		if (!w->ring)
			return false;
	}
	w->ring_index = index;
	w->time_ns = bpf_ktime_get_ns();
	barrier();
	return true;
}
