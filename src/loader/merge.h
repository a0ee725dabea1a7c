/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Merges the records of several rings into one sequence, ordered by time. It reads them where they
 * lie. The loop is always inlined, so that the function that takes each record is inlined too.
 */
#pragma once

#include "loader/chunks.h"
#include "model/event.h"
#include "util/heap.h"
#include "wire.h"

/* The reader's place in one ring. */
struct ring_cursor {
	struct chunk_reader slots;
	uint16_t cpu;

	/* The rest belongs to the merge, and starts zeroed. */
	struct owner owner; /* the last that this ring announced */
	uint64_t next_ns;
};

/* It starts zeroed, but for the heap. */
struct merge {
	void **heap; /* of the cursors that have a record to deliver; it needs room for all */
	size_t count;
	uint64_t limit_ns;     /* only records from before this time are delivered */
	uint64_t delivered_ns; /* no later record gets an earlier time */
	uint64_t bios[WIRE_MAX_MORE_BIOS + 1];
};

/*
 * Takes one record, whose time is no less than that of the record before. If the record lists more
 * bios than its own, the function must call merge_read_bios().
 */
typedef void (*merge_record_fn)(void *ctx, struct ring_cursor *ring, const struct wire_event *wire,
				uint64_t time_ns);

/* Takes a further slot of the record that is being delivered. Every record is whole. */
static inline const union wire_slot *cursor_take(struct ring_cursor *ring)
{
	chunk_reader_peek(&ring->slots);
	return ring->slots.at++;
}

/* Whether the ring has a record from before limit_ns; if so, next_ns is its time. */
static inline bool cursor_peek(struct ring_cursor *ring, uint64_t limit_ns)
{
	const union wire_slot *slot = chunk_reader_peek(&ring->slots);

	if (!slot)
		return false;
	ring->next_ns = slot->event.time_ns;
	return ring->next_ns < limit_ns;
}

/* Includes a ring in the next merge_run(). Set limit_ns first. */
static inline void merge_add(struct merge *merge, struct ring_cursor *ring)
{
	if (cursor_peek(ring, merge->limit_ns))
		merge->heap[merge->count++] = ring;
}

/* Copies all the record's bios to merge->bios, and returns their number. */
static inline uint32_t merge_read_bios(struct merge *merge, struct ring_cursor *ring,
				       const struct wire_event *wire)
{
	uint32_t more = MIN(wire->nr_more, WIRE_MAX_MORE_BIOS);

	merge->bios[0] = wire->bio;
	for (uint32_t i = 0; i < more; i += WIRE_BIOS_PER_SLOT)
		memcpy(&merge->bios[1 + i], cursor_take(ring)->bios, sizeof(union wire_slot));
	return 1 + more;
}

static inline void cursor_set_owner(struct ring_cursor *ring, const struct wire_task *task)
{
	ring->owner.pid = task->pid_tgid >> 32;
	ring->owner.tid = task->pid_tgid;
	ring->owner.cgroup = task->cgroup;
	memcpy(ring->owner.comm, task->comm, sizeof(ring->owner.comm) - 1);
}

/* A coarse clock can give two records one time. The earlier stage of an I/O then goes first. */
static inline bool cursor_goes_first(const void *left, const void *right)
{
	const struct ring_cursor *a = left, *b = right;

	if (likely(a->next_ns != b->next_ns))
		return a->next_ns < b->next_ns;
	return (a->slots.at->event.type + 1) % (WIRE_OWNER + 1) <
	       (b->slots.at->event.type + 1) % (WIRE_OWNER + 1);
}

/* The time up to which the first ring's records precede those of all the others. */
static inline uint64_t merge_lead_until_ns(const struct merge *merge)
{
	uint64_t until_ns = merge->limit_ns;

	for (size_t i = 1; i < 3 && i < merge->count; i++)
		until_ns = MIN(until_ns, ((const struct ring_cursor *)merge->heap[i])->next_ns);
	return until_ns;
}

/* Delivers the records of the rings that were added. It sorts them once for each run of records. */
static __always_inline void merge_run(struct merge *merge, merge_record_fn fn, void *ctx)
{
	uint64_t time_ns = merge->delivered_ns;

	heap_build(merge->heap, merge->count, cursor_goes_first);
	while (merge->count) {
		struct ring_cursor *ring = merge->heap[0];
		const union wire_slot *slot = ring->slots.at;
		uint64_t until_ns = merge_lead_until_ns(merge);

		do {
			ring->slots.at = slot + 1;
			__builtin_prefetch((const char *)slot + 16 * sizeof(*slot));
			if (unlikely(slot->event.type == WIRE_OWNER)) {
				cursor_set_owner(ring, &slot->owner.task);
			} else {
				/*
				 * A record may be older than one already delivered, if it was
				 * still being written at the last snapshot. It then gets the later
				 * time. That is safe: its tracepoint had not returned at that time,
				 * so no event that it caused can have been delivered.
				 */
				time_ns = MAX(time_ns, slot->event.time_ns);
				fn(ctx, ring, &slot->event, time_ns);
			}
			slot = ring->slots.at;
		} while (slot != ring->slots.end && slot->event.time_ns < until_ns);

		if (!cursor_peek(ring, merge->limit_ns))
			merge->heap[0] = merge->heap[--merge->count];
		chunks_recycle(ring->slots.chunks);
		heap_sift_down(merge->heap, merge->count, 0, cursor_goes_first);
	}
	merge->delivered_ns = MAX(time_ns, merge->limit_ns);
}
