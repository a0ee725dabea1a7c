/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A seeded simulator of disks and of the programs that use them. It sends the events that a trace
 * of them would have. A field that is left zero means that the thing does not happen.
 */
#pragma once

#include "model/event.h"

#define SIM_MAX_PROGRAMS 8
#define SIM_MAX_MEMBERS 4
#define SIM_CGROUP 7 /* every program is in it; its path is /tenant/a */

struct sim_disk {
	uint64_t service_ns; /* of a small I/O */
	double ns_per_byte;  /* on top of that */
	double noise;	     /* each service time is multiplied by e^(noise * a normal deviate) */
	uint32_t servers;    /* I/Os that it serves at once, the first come first; 0 for all */
	uint64_t flush_ns, discard_ns;
	double flush_ns_per_byte; /* of what was written since the last flush */
	bool nvme, rotational;
	uint32_t physical_block, read_ahead_kb, zones;

	/* The block layer above it. */
	const char *scheduler;
	uint32_t pool, tags; /* requests, and of those in flight */
	uint32_t dispatched; /* the scheduler's own limit */
	bool nomerges, strict;
	bool one_at_a_time; /* a bio gets its request only when the one before has ended */

	/* Faults. */
	double slowdown; /* multiplies the service time between these two times */
	uint64_t slow_from_ns, slow_until_ns;
	bool slows_only_flushes, spares_flushes;
	uint64_t stall_ns, stall_every_ns; /* it serves nothing meanwhile */
	double late_share;		   /* of the I/Os, which take late_ns longer */
	uint64_t late_ns;
	uint64_t retry_ns; /* every tenth I/O is requeued for so long */
	int error;	   /* of the fifth I/O */
};

struct sim_program {
	const char *name;
	uint8_t op, flags;
	uint64_t file;
	uint32_t bytes;	   /* 4 KiB if 0 */
	uint32_t depth;	   /* I/Os that it keeps going; 1 if 0 */
	bool many_pids;	   /* each of those is a process of its own */
	uint64_t think_ns; /* the mean of a random pause after each I/O */
	uint64_t from_ns, until_ns;
	uint32_t flush_every; /* writes */
	uint64_t held_ns;     /* by a cgroup's limit, before each Q */

	/* Offsets are random without these. */
	bool sequential;
	uint32_t rewrites; /* it is sequential, and writes each block so often */
	uint32_t region;   /* it keeps within so many blocks */
	uint32_t offset;   /* sectors, added to each */
};

struct simulation {
	uint64_t seed;
	struct sim_disk disk;
	uint32_t members;   /* such disks form a mirror, if there are two or more */
	double last_member; /* multiplies the service time of the mirror's last disk */
	struct sim_program programs[SIM_MAX_PROGRAMS];

	uint64_t run_ns;     /* no I/O begins after this time */
	uint32_t ios;	     /* or after this many */
	uint64_t hang_ns;    /* the last of those never ends, and is this old at the end */
	uint64_t attach_ns;  /* the trace begins at this time, when the load is running already */
	uint64_t pause_ns;   /* the machine stops for so long, at random, once in 200 I/Os */
	uint32_t limit_iops; /* on the reads of /tenant */
	bool probe;	     /* the trace shows when a bio is held */
};

void simulate(const struct simulation *sim, const struct event_sink *sink);

/* From 0 up to, but not including, 1. */
double random_fraction(uint64_t *seed);
