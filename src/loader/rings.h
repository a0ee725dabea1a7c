/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The reading side of the rings: their memory, how far each is written, and their drops. It makes
 * no system call of its own, so that tests can play the kernel.
 */
#pragma once

#include "loader/merge.h"

struct ring_layout {
	uint32_t nr_cpus; /* possible ones */
	uint32_t nr_chunks;

	/* Shared with the programs. */
	struct wire_ring *rings;
	const union wire_slot *slots;
	struct wire_pool *pool;

	void *ctx;
	/* Pushes a link on the map free_chunks. */
	void (*free_chunk)(void *ctx, uint32_t link);
	/* Makes all that a CPU has stored so far visible here. NULL if stores keep their order. */
	void (*fence)(void *ctx, uint32_t cpu);
};

/* Returns nr_chunks. bytes_per_cpu is 0 for the default. */
uint32_t rings_plan(uint32_t nr_cpus, uint32_t nr_online, uint64_t bytes_per_cpu);

struct rings;

struct rings *rings_new(const struct ring_layout *layout);
void rings_free(struct rings *rings); /* accepts NULL */

/*
 * Notes how far each ring is written, and tells the programs when to wake the reader next. Returns
 * when the first new drop may have been, or 0.
 */
uint64_t rings_snapshot(struct rings *rings);

/* Whether the snapshot found nothing to read. A new owner then wakes the reader at once. */
bool rings_are_idle(const struct rings *rings);

/* Adds one CPU's drops since the last call, up to the snapshot. */
void rings_add_drops(struct rings *rings, uint16_t cpu, struct loss *loss);

/*
 * Prepares merge_run() for the snapshot's records from before limit_ns. For the order to be causal,
 * limit_ns must not be later than the moment at which the snapshot began.
 */
struct merge *rings_merge(struct rings *rings, uint64_t limit_ns);

/* Whether a program is in the middle of a record. */
bool rings_busy(const struct rings *rings);
