/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The reading side of the rings: their sizes, how far each is written, and their drops. */
#pragma once

#include "loader/merge.h"

struct ring_layout {
	uint32_t nr_cpus;	    /* possible ones */
	uint32_t nr_slots;	    /* in all */
	uint32_t *first_ring_slots; /* for each CPU; a power of two */
	struct wire_ring *rings;    /* shared with the programs */
	const union wire_slot *slots;
};

/* Sets the sizes. bytes_per_cpu is 0 for the default. The caller frees first_ring_slots. */
void rings_plan(struct ring_layout *layout, uint32_t nr_cpus, const bool *online,
		uint64_t bytes_per_cpu);

struct rings;

struct rings *rings_new(const struct ring_layout *layout);
void rings_free(struct rings *rings); /* accepts NULL */

/* Notes how far each ring is written. Returns when the first new drop may have been, or 0. */
uint64_t rings_snapshot(struct rings *rings);

/* Adds one CPU's drops since the last call, up to the snapshot. */
void rings_add_drops(struct rings *rings, uint16_t cpu, struct loss *loss);

/*
 * Prepares merge_run() for the snapshot's records from before limit_ns. For the order to be causal,
 * limit_ns must not be later than the moment at which the snapshot began.
 */
struct merge *rings_merge(struct rings *rings, uint64_t limit_ns);

/* Whether a program is in the middle of a record. */
bool rings_busy(const struct rings *rings);
