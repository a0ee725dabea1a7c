/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Counters of patterns in a device's I/O that no histogram shows. The findings read them. */
#pragma once

#include "model/io.h"

#define AMPLIFICATION 1.5 /* bytes written for each byte covered */
#define NR_STREAMS 8
#define NR_WAIT_LEVELS 33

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

	uint64_t previous_sector; /* of the last write of any kind */
	uint32_t previous_bytes;

	/* The last write that repeated sectors, and how often in a row its size has risen. */
	uint64_t last_sector;
	uint32_t last_bytes, rising;
	uint64_t growths; /* third and later writes at one sector, each larger than the last */
	struct repeat repeat, longest_repeat;
};

/* The streams that wrote much more than they covered. The counters must come before `start`. */
struct rewrites {
	uint64_t writes, written_bytes, covered_bytes, advances, growths;
	uint64_t start, end; /* of them all */
	struct repeat longest_repeat;
};

/*
 * The counters come first, before waited_at. An interval's summary subtracts them as one array of
 * uint64_t.
 */
struct detectors {
	/* Small requests that were not merged, though they were adjacent and queued together. */
	uint64_t unmerged, unmerged_bytes;
	/* Of the reads and writes that were split. */
	uint64_t split_bios, split_bytes, split_pieces, split_q2c_ns, split_wait_ns;
	uint64_t sync_writes, sync_write_bytes; /* of data */
	uint64_t metadata_writes;
	/* Writes that do not cover whole physical blocks. */
	uint64_t misaligned_writes;
	/* Runs of consecutive read-ahead, and those that are exactly as long as the setting. */
	uint64_t read_ahead_runs, full_read_ahead_runs;
	/* A sample of the pages that were read singly, and those that writeback then wrote. */
	uint64_t nr_pages_read, nr_pages_rewritten;
	/* Failures, apart from routine ones: passthrough commands, EAGAIN and EOPNOTSUPP. */
	uint64_t failures;

	/* Queued requests times nanoseconds, by the bit length of the number then in flight. */
	double waited_at[NR_WAIT_LEVELS];
	uint64_t depth_changed_ns;

	/* The first misaligned write and the first failure, as evidence for the findings. */
	uint64_t first_misaligned_sector, first_failed_sector;
	uint32_t first_misaligned_bytes;
	int first_error;

	/* The device's settings, and what the detectors remember of earlier I/O. */
	uint32_t physical_block_bytes;
	uint64_t read_ahead_bytes;
	uint64_t run_start, run_end; /* the sectors of the current run of read-ahead */
	/* The first sector of each sampled page, plus 1, in blocks that are allocated on first use.
	 */
	uint64_t **pages_read;
	struct stream streams[NR_STREAMS];
	struct rewrites retired; /* the sum of the streams that have been replaced */
	struct {
		uint64_t end_sector, queue_ns, issue_ns;
		uint32_t bytes;
	} last_issued[CLASS_WRITE + 1];
};

static inline unsigned int wait_level(uint32_t in_flight)
{
	return in_flight ? 32 - __builtin_clz(in_flight) : 0;
}
