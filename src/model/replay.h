/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a replay tells the event stream of its original, and of each I/O that it issued again. */
#pragma once

#include "model/op.h"
#include "util/hist.h"

#define MAX_REPLAY_STREAMS 512
#define NR_REPLAY_CLASSES CLASS_OTHER  /* reads, writes, discards and flushes */
#define SPEED_SCALE 1000000	       /* --speed 1 */
#define REPLAY_LATE_NS (5 * NS_PER_MS) /* an I/O that is later than this counts as late */

/* Recordings hold the numbers of these enums, so never change one. */

/* Why an I/O of the original is not issued. */
enum replay_omission {
	OMITTED_COMMANDS,    /* passthrough, zone and secure-erase commands, and write-same */
	OMITTED_NO_START,    /* its Q is not in the trace */
	OMITTED_TOO_LARGE,   /* a read or write above MAX_REPLAY_BYTES */
	OMITTED_UNSUPPORTED, /* a discard or write-zeroes that the target cannot do */
	NR_OMISSIONS
};

#define MAX_REPLAY_BYTES (256U << 20)

/* How offsets that lie beyond the target are brought within it. */
enum replay_fit {
	FIT_NONE,
	FIT_SCALE,
	FIT_WRAP,
	NR_FITS
};

/* An owner has a stream for each of these, so that none of them holds up another. */
enum replay_lane {
	LANE_FOREGROUND,
	LANE_WRITEBACK, /* writes that nobody waited for */
	LANE_DISCARD,	/* discards and write-zeroes, which are blocking calls */
	NR_LANES
};

/* The latency of the I/O that was synchronous in the original. */
struct replay_latency {
	uint64_t count, mean_ns, p50_ns, p99_ns;
};

/* Follows the EV_JOB of a job that replays a trace. The counts are of the I/O to be issued. */
struct replay_info {
	uint16_t job;
	char trace[256];
	char device[128];    /* of the trace; empty if several were merged */
	char selection[512]; /* the options that chose the I/O */
	uint64_t speed;	     /* in SPEED_SCALE; 0 for as fast as the depths allow */
	bool timed;	     /* each I/O has a time at which it is due */
	bool of_requests;    /* the trace has no Q events, so these are its requests */
	uint8_t fit;
	uint32_t block_bytes; /* of the target */
	uint64_t ios[NR_REPLAY_CLASSES], bytes[NR_REPLAY_CLASSES];
	uint64_t omitted[NR_OMISSIONS];
	uint64_t background_ios; /* writeback and read-ahead */
	uint64_t lost_events, damaged_places;
	uint64_t length_ns;    /* from the first I/O's start to the last one's */
	uint64_t idle_cut_ns;  /* taken out of that by --max-idle */
	uint64_t end_ns;       /* from the first start to the last end; 0 if no end is known */
	uint64_t in_flight_ns; /* the latencies added up */
	uint32_t max_depth;    /* of any one stream; 0 if no end is known */
	uint64_t shared_ios;   /* in the streams that several owners share */
	struct replay_latency synchronous;
};

/* One for each stream, in order, after the replay_info. Stream N is the job's clone N. */
struct replay_stream {
	uint16_t job;
	uint8_t lane;
	bool shared; /* by the owners for which there was no thread left */
	uint32_t pid, tid;
	char comm[16];
	char title[80];
	uint64_t ios, bytes;
	uint32_t max_depth; /* in the original */
	struct replay_latency synchronous;
};

/* One I/O of the original, when its replay has succeeded. */
struct replay_io {
	uint16_t job, stream;
	uint8_t op_class;
	bool synchronous; /* in the original */
	bool realigned;	  /* its offset or size was changed to suit the target's blocks */
	uint16_t depth;	  /* the stream's I/Os in flight, this one included */
	uint32_t bytes;
	uint64_t start_ns;   /* when it was issued */
	uint64_t latency_ns; /* from then until it was reaped, with any flush before it */
	uint64_t late_ns;    /* from when it was due until start_ns */
	uint64_t held_ns;    /* above REPLAY_LATE_NS, the target's part of late_ns */
};

extern const struct omission_def {
	const char *name;   /* in JSON */
	const char *phrase; /* follows a count */
} omission_defs[NR_OMISSIONS];

extern const char *const fit_names[NR_FITS];
extern const char *const lane_names[NR_LANES];

struct replay_latency replay_latency_of(const struct hist *hist);

/* A time of the original, at a speed above 0. */
uint64_t replay_at_speed(uint64_t ns, uint64_t speed);
