/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Lets threads begin their I/O together. Without it, the last of them would be created and set up
 * while the first already use every CPU, and the run would last much longer than its runtime.
 *
 * The last thread to arrive names a time a little ahead, and all sleep until then. If they began as
 * soon as they were woken, they would preempt that thread before it had woken the rest.
 */
#pragma once

#include "gen/futex.h"
#include "util/clock.h"

#define GATE_NS_PER_THREAD (30 * NS_PER_US)
#define GATE_TOLERANCE_NS (50 * NS_PER_MS)

/* It starts zeroed. */
struct gate {
	uint32_t nr_threads;
	_Atomic uint32_t nr_arrived, is_open;
	uint64_t start_ns;
	_Atomic uint64_t first_ns; /* when the first thread did begin */
};

/* Each of nr_threads arrives exactly once, whether or not it then waits. */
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
 * For a thread that begins now: by how much it should shorten its run, to end with the others.
 * Among hundreds of busy threads, the scheduler may leave a few waiting until the rest have ended.
 */
static inline uint64_t gate_lateness_ns(struct gate *gate, uint64_t now_ns)
{
	uint64_t first_ns = 0;

	if (atomic_compare_exchange_strong(&gate->first_ns, &first_ns, now_ns))
		return 0;
	return now_ns - MIN(now_ns, first_ns + GATE_TOLERANCE_NS);
}
