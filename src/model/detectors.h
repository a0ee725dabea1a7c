/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Counters of patterns in a device's I/O that no histogram shows. The findings read them. */
#pragma once

#include "model/io.h"

/* Large transfers are slow by nature, so rules allow them this long: 100 MB/s. */
#define TRANSFER_NS_PER_BYTE 10

#define AMPLIFICATION 1.5 /* bytes written for each byte covered */
#define NR_STALL_STEPS 24
#define NR_STREAMS 8
#define NR_WAIT_LEVELS 33

/* Step n of struct stalls: 1 ms, 1.5 ms, 2 ms, 3 ms, 4 ms and so on. */
static inline uint64_t stall_step_ns(unsigned int step)
{
	return ((2 + step % 2) * NS_PER_MS << step / 2) / 2;
}

/* Requests whose D2C, less the allowance for their size, reached one step. */
struct stalls {
	uint64_t count, d2c_ns, depth; /* sums */
	uint64_t episodes;	       /* stalls that overlap in time count as one */
	uint64_t overtaken; /* episodes in which a request from their second half ended first */
	uint64_t last_end_ns;
};

/* Writes that began at one sector. */
struct repeat {
	uint64_t sector;
	uint32_t times, least_bytes, most_bytes;
};

/* Synchronous writes of data, each of which touched the end of those before it. */
struct stream {
	uint64_t start, end; /* sectors */
	uint64_t writes, written_bytes;
	uint64_t advances; /* writes that extended the stream */
	uint64_t used;	   /* when it was last written, by the count of all such writes */
	struct repeat repeat, longest_repeat;
};

/* The streams that wrote much more than they covered. */
struct rewrites {
	uint64_t writes, written_bytes, covered_bytes, advances;
	uint64_t start, end; /* of them all */
	struct repeat longest_repeat;
};

struct detectors {
	/* Small requests that were not merged, though they were adjacent and queued together. */
	uint64_t unmerged, unmerged_bytes;
	struct {
		uint64_t end_sector, queue_ns, issue_ns;
		uint32_t bytes;
	} last_issued[CLASS_WRITE + 1];

	/* Of the reads and writes that were split. */
	uint64_t split_bios, split_bytes, split_pieces, split_q2c_ns, split_wait_ns;

	/* Queued requests times nanoseconds, by the bit length of the number then in flight. */
	double waited_at[NR_WAIT_LEVELS];
	uint64_t depth_changed_ns;

	struct stalls stalls[CLASS_WRITE + 1][NR_STALL_STEPS];
	uint64_t latest_finished_issue_ns;

	struct stream streams[NR_STREAMS];
	uint64_t sync_writes;
	struct rewrites retired;

	/* Failures, apart from routine ones: passthrough commands, EAGAIN and EOPNOTSUPP. */
	uint64_t failures, first_failed_sector;
	int first_error;
};

static inline unsigned int wait_level(uint32_t in_flight)
{
	return in_flight ? 32 - __builtin_clz(in_flight) : 0;
}
