/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the programs of a light trace and the loader share. docs/light.md explains it. */
#pragma once

#include "wire.h"

/*
 * The open requests, by address. A way holds 0 or light_key() of its request, whose entry is
 * entries[set * LIGHT_WAYS + way]. The keys lie apart so that a search reads one cache line, and
 * so that the loader can go through them all quickly.
 *
 * A queue uses the same few requests again and again. So a key in one of the first ways is never
 * removed, and that cache line is then only read. The other ways are freed when the request ends.
 */
#define LIGHT_WAYS 8
#define LIGHT_RESIDENT_WAYS 2

struct light_set {
	__u64 key[LIGHT_WAYS];
};

/*
 * A key is odd. If a race adds two keys to one way, their sum is even, so it cannot be taken for a
 * key.
 */
static inline __u64 light_key(__u64 address)
{
	return address | 1;
}

enum light_state {
	LIGHT_FREE,
	LIGHT_INSERTED,
	LIGHT_ISSUED,
	LIGHT_REQUEUED,
	LIGHT_ANSWERED, /* a flush sequence will complete it once more */
	LIGHT_MET_LATE, /* the driver holds it, but its D was not seen */
};

/* A time is 0 if that stage was not seen. */
struct light_entry {
	__u64 insert_ns; /* the first I */
	__u64 issue_ns;	 /* the last D */
	__u64 answer_ns;
	__u64 other_ns; /* the last R or partial C */
	__u64 sector;
	__u32 bytes, done_bytes;
	__u32 nr_requeues;
	__u16 dev;
	__u16 flags; /* these three as in struct wire_event */
	__u8 op;
	__u8 status;
	__u8 state;
	__u8 untimed;
	__u32 unused;
};

_Static_assert(sizeof(struct light_set) == 64 && sizeof(struct light_entry) == 64, "a line each");

/* The numbers of enum totals_kind. */
enum light_kind {
	LIGHT_D2C,
	LIGHT_NOT_ISSUED,
	LIGHT_EMPTY,
	LIGHT_UNTIMED,
	LIGHT_I2C,
	LIGHT_FAILED,
	LIGHT_REQUEUES,
	LIGHT_SLOWEST, /* no sums, but single requests; enum totals_kind lacks it */
};

#define LIGHT_CLONE 0x80 /* in a kind */

/* What a row counts: a device, op, flags and kind, and a row of the histogram or a status. */
#define LIGHT_DEV_SHIFT 48
#define LIGHT_FLAGS_SHIFT 32
#define LIGHT_OP_SHIFT 24
#define LIGHT_KIND_SHIFT 16
#define LIGHT_NUMBER_SHIFT 8
#define LIGHT_ROW_USED 1

#define LIGHT_ROW_BITS 6 /* as in util/hist.h */
#define LIGHT_ROW_BUCKETS (1U << LIGHT_ROW_BITS)

/* One of the slowest requests of a device that have ended on a CPU since its bank was emptied. */
struct light_slow {
	__u64 ns; /* from its first I, or else its D, to its end; 0 if this place is free */
	__u64 issue_ns, end_ns;
	__u64 sector;
	__u64 cgroup;
	__u32 bytes;
	__u16 flags;
	__u8 op;
	__u8 status;
};

#define LIGHT_SLOW_PER_ROW 5
#define LIGHT_SLOW_ROWS 2

/*
 * Rows are allocated as they are needed, so their memory does not grow with the number of devices
 * or the range of latencies.
 */
struct light_row {
	__u64 key; /* 0 if the row is free */
	__u32 count;
	__u32 unused;
	__u64 bytes; /* I2C: the time before the last D */
	__u64 min_ns, max_ns, sum_ns;
	__u64 squares_low, squares_high;
	union {
		__u32 buckets[LIGHT_ROW_BUCKETS];
		struct light_slow slow[LIGHT_SLOW_PER_ROW];
	};
};

struct light_globals {
	__u32 bank; /* the one to add to */
	__u32 unused[15];
	__u32 given_up[WIRE_MAX_DEVICES]; /* requests whose end was missed */
	__u64 slow_ns[WIRE_MAX_DEVICES];  /* a request must take longer to be among the slowest */
};

#define LIGHT_MAX_ROWS 4096 /* in a bank */
#define LIGHT_ROW_PROBES 32

/*
 * Each CPU has two banks of rows. The programs add to one while the loader empties the other. Row n
 * of a bank is rows[(cpu * 2 + bank) * rows_per_bank + n].
 */
struct light_cpu {
	__u32 users;
	__u32 unused[3];
	__u64 no_entry; /* requests that found their set full */
	__u64 no_row;	/* sums that found no row, or the CPU busy */
	__u64 unused_too[4];
	__u64 used[2][LIGHT_MAX_ROWS / 64]; /* a bit for each row */
};
