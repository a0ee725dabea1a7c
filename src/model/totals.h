/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a light trace has in place of block events: sums that the kernel kept. */
#pragma once

#include "util/depth_hist.h"

/* Never renumber these. Each finished request is in exactly one of the first four. */
enum totals_kind {
	TOTALS_D2C,
	TOTALS_NOT_ISSUED, /* it ended without a D, having failed early */
	TOTALS_EMPTY,	   /* an empty flush, which has no D either */
	TOTALS_UNTIMED,	   /* its D was before the trace, or is lost */
	TOTALS_I2C,
	TOTALS_FAILED,	 /* row is the errno */
	TOTALS_REQUEUED, /* sum_ns is the number of requeues */
	TOTALS_GIVEN_UP, /* its end was missed; these have no op */
	NR_TOTALS_KINDS
};

#define TOTALS_BUCKETS 64

/*
 * Requests of the event's device, with one op and flags, that ended since the last such fact.
 * Latencies come as one row of a struct hist; the other kinds have no buckets.
 */
struct totals {
	uint8_t kind;
	uint8_t op, flags;
	bool is_clone; /* a flush that dm-multipath handed down */
	uint32_t row;
	uint64_t count, bytes;
	uint64_t min_ns, max_ns, sum_ns;
	uint64_t squares_low, squares_high; /* of the sum of squares */
	uint32_t buckets[TOTALS_BUCKETS];
};

static inline bool totals_are_latencies(const struct totals *totals)
{
	return totals->kind == TOTALS_D2C || totals->kind == TOTALS_I2C;
}

/* A device's depth: as it is now, and its integral since the last such fact. */
struct levels {
	uint32_t queued, in_flight;
	uint64_t queued_ns, in_flight_ns;
	uint64_t period_ns;
};

/* A request that was open when the trace ended. */
struct open_request {
	uint64_t since_ns, stage_ns; /* its first and last event */
	uint64_t sector;
	uint32_t bytes;
	uint8_t op, flags;
	uint8_t last_event;
	bool uncertain; /* its completion may be among lost events */
};
