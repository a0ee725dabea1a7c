/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a device did between two moments: the rise of its running totals, so it costs no I/O time.
 */
#pragma once

#include "stats/device.h"

/* A histogram's min and max are only as good as its buckets; all else is exact. */
struct window {
	uint64_t from_ns, until_ns;
	struct window_op {
		uint64_t requests, bytes; /* as in struct op_summary */
		struct hist phases[NR_PHASES];
	} ops[NR_CLASSES];
	uint64_t errors;
	double in_flight_ns, queued_ns; /* depth times time: divide by the window's length */
};

void window_free(struct window *window);

/* All from the start until now_ns, which is no earlier than the device's last event. */
struct window window_totals(const struct device_stats *dev, uint64_t start_ns, uint64_t now_ns);

/*
 * The window since the last call with this `totals`, which it brings up to date. Begin with a
 * zeroed one whose until_ns is the start.
 */
struct window window_next(struct window *totals, const struct device_stats *dev, uint64_t now_ns);

/* The totals of every device of a stream, for window_next(). Starts zeroed. */
struct window_totals {
	struct window *of_device[MAX_DEVICES];
	uint64_t until_ns; /* of the last round */
};

struct stats;

/* Calls `take` with the window of each reported device since the last round. */
void window_round(struct window_totals *totals, const struct stats *stats, uint64_t now_ns,
		  void (*take)(void *ctx, uint16_t dev, const struct window *window), void *ctx);
void window_totals_free(struct window_totals *totals);

/* Of all operations together. The caller frees it with hist_free(). */
struct hist window_phase(const struct window *window, enum phase phase);

bool window_is_idle(const struct window *window);

/* `amount` for each second of the window. */
static inline double window_rate(const struct window *window, double amount)
{
	return window->until_ns > window->from_ns ?
		       amount * NS_PER_S / (window->until_ns - window->from_ns) :
		       0;
}

/* The mean depth, from in_flight_ns or queued_ns. */
static inline double window_depth(const struct window *window, double area_ns)
{
	return window_rate(window, area_ns) / NS_PER_S;
}

/* A bio-based device has no requests, and its I/Os are bios. */
static inline uint64_t window_ios(const struct window_op *op)
{
	return op->requests ?: op->phases[PHASE_Q2C].count;
}
