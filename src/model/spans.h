/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The single I/Os that the HTML report draws. */
#pragma once

#include "model/breakdown.h"

#define SPANS_SAMPLES 1500
#define SPANS_BURST 64
#define SPANS_SLOWEST 10
#define SPANS_NEIGHBOURS 24

/* A read or a write, and where it went. */
struct position {
	uint64_t queue_ns, q2c_ns;
	uint64_t sector;
	uint32_t bytes;
	bool write;
	bool again; /* a write to a sector that one of the last few writes covered */
};

struct positions {
	uint64_t seen;
	struct position samples[SPANS_SAMPLES]; /* each I/O is as likely to be here as any other */
	size_t nr_samples;
	struct position burst[SPANS_BURST]; /* consecutive, from the second half of the I/Os */
	size_t nr_burst;
};

struct span {
	uint64_t start_ns;
	uint64_t until_ns[NR_BARS]; /* the end of each bar; an absent one has no length */
	uint64_t cookie, sector, file;
	uint32_t bytes, pid;
	uint16_t dev;
	uint8_t op, flags;
	char comm[16];
};

static inline uint64_t span_end_ns(const struct span *span)
{
	return span->until_ns[NR_BARS - 1];
}

/* A slow I/O, and the bios that were on its device at the same time. */
struct slow_span {
	struct span own;
	struct span neighbours[SPANS_NEIGHBOURS]; /* a sample, if there were more */
	uint64_t nr_overlapping;
	bool undercounted; /* it took so long that the earliest of them were forgotten */
};

struct slow_spans {
	struct slow_span all[SPANS_SLOWEST]; /* slowest first */
	size_t count;
	bool of_jobs; /* the generator's operations, from submit to reap; otherwise bios */
};
