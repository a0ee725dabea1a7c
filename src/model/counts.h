/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The plain data that stats/ fills in and that a summary shows unchanged. */
#pragma once

#include <math.h>

#include "model/breakdown.h"
#include "model/files.h"

#define NR_SLOWEST 10
#define NR_OLDEST 32
#define NR_REGIONS 64

#define NR_COMMAND_SENDERS 8

/* The passthrough commands of one program. Only the first programs to send any are listed. */
struct command_sender {
	char comm[16]; /* empty in an unused entry */
	uint64_t count;
};

struct slow_io {
	struct io_bio bio;
	struct io_request last; /* zeroed if it had no request */
	char cgroup[256];
};

struct open_io {
	struct io_open io;
	char cgroup[256];
};

/* The I/O for which a flight recording was saved. io.since_ns is 0 in any other trace. */
struct flight_cause {
	struct trigger io;
	uint16_t dev;
	char cgroup[PATH_MAX];
};

/* A device's plain counters. All are uint64_t, so an interval subtracts them as one array. */
struct device_counters {
	uint64_t bios, early_bios, incomplete_bios, unmeasured_bios, failed_early;
	uint64_t split_bios, late_pieces, links[LINK_INFERRED + 1];
	uint64_t inserted, requeued;
	uint64_t unowned_writeback_bytes; /* of files, for which no dirtier was found */
	uint64_t sequential; /* reads and writes that began where the previous one ended */
	uint64_t regions[CLASS_WRITE + 1][NR_REGIONS]; /* of reads and of writes */
	uint64_t errors;
};

struct loss_stats {
	uint64_t dropped[NR_BLOCK_EVENTS], missed[NR_BLOCK_EVENTS];
	uint64_t *dropped_on_cpu;
	size_t nr_cpus;
};

/* The offsets within a group of fields of a struct diskstat, such as those of reads. */
enum {
	DS_GROUP_IOS,
	DS_GROUP_MERGES,
	DS_GROUP_SECTORS,
	DS_GROUP_MS
};

/* iolat's counts, kept the way the kernel keeps a device's stat, and the kernel's readings. */
struct diskstats {
	struct diskstat counted;
	struct diskstat passthrough;		/* some kernels count these too */
	struct diskstat at_opening, at_closing; /* counted, as it stood at the window's edges */
	struct diskstat first, last;		/* the kernel's, at those edges */
	struct diskstat latest; /* with its times extended past the kernel's 32 bits */
	/* In an interval: what `counted` includes from before the interval's start. */
	struct diskstat earlier;
	unsigned int nr_readings; /* at an edge */
	bool closing;		  /* the next reading is at an edge */
};

static inline uint64_t diskstat_ios(const struct diskstat *stat)
{
	return stat->field[DS_READ_IOS] + stat->field[DS_WRITE_IOS] + stat->field[DS_DISCARD_IOS];
}

struct owners_totals {
	uint64_t bios[NR_CLASSES], bytes[NR_CLASSES];
	uint64_t first_ns, last_ns;  /* Q of the first bio and of the last */
	uint64_t held_bios, held_ns; /* by the cgroup's limits, before Q */
};

enum owners_view {
	OWNERS_BY_PROCESS,
	OWNERS_BY_NAME,
	OWNERS_BY_CGROUP,
	OWNERS_BY_FILE,
	OWNERS_NEIGHBOURS, /* by process */
	NR_OWNERS_VIEWS
};

struct owners_row {
	struct owner owner; /* only what the view tells apart; nothing in the row of the others */
	const char *cgroup; /* a process's first; empty if unknown */
	struct file *file;  /* by file: NULL unless it has an inode whose name was seen */
	struct owners_totals totals;
	uint64_t bios, bytes;
	uint64_t missed_bios; /* up to so many more of its bios are in the row of the others */
	double wait_share;    /* of the Q2C of all bios, the neighbours' included: from 0 to 1 */
	struct dist q2c;
};

/* Most bios first, or by file, the greatest share of bytes or wait. They add up to all bios. */
struct owners_rows {
	struct owners_row *row;
	size_t count;
};

static inline void owners_totals_add(struct owners_totals *into, const struct owners_totals *from)
{
	for (int i = 0; i < NR_CLASSES; i++) {
		into->bios[i] += from->bios[i];
		into->bytes[i] += from->bytes[i];
	}
	into->first_ns = MIN(into->first_ns ?: from->first_ns, from->first_ns ?: into->first_ns);
	into->last_ns = MAX(into->last_ns, from->last_ns);
	into->held_bios += from->held_bios;
	into->held_ns += from->held_ns;
}

#define SERIES_FIRST_STEP_NS (10 * NS_PER_MS)

/* The phases that are kept. The others are sums or parts of these. */
#define SERIES_PHASES                                                                              \
	(BIT(PHASE_Q2G) | BIT(PHASE_G2I) | BIT(PHASE_I2D) | BIT(PHASE_G2D) | BIT(PHASE_REQUEUE) |  \
	 BIT(PHASE_D2C) | BIT(PHASE_POSTFLUSH) | BIT(PHASE_I2C) | BIT(PHASE_Q2C) |                 \
	 BIT(PHASE_LAYER))

/* The latencies of one phase in one slice, in four bins for each power of two. */
struct series_cell {
	double mean_ns;
	uint64_t total;
	unsigned int first_bin, nr_bins;
	uint64_t counts[];
};

#define BINS_PER_ROW 4
#define BUCKETS_PER_BIN (HIST_ROW_BUCKETS / BINS_PER_ROW)

/* The least latency in a bin. */
static inline double series_bin_ns(unsigned int bin)
{
	unsigned int row = bin / BINS_PER_ROW, column = bin % BINS_PER_ROW * BUCKETS_PER_BIN;

	return row ? ldexp(HIST_ROW_BUCKETS + column, (int)row - 1) : column;
}

/* A slice of time. It holds the I/O that ended in it, and begins where the one before it ends. */
struct slice {
	uint64_t until_ns;
	uint64_t errors;
	double in_flight_ns, queued_ns; /* depth times time */
	struct slice_op {
		uint64_t requests, bytes;
		struct series_cell **cells; /* by phase; NULL if there are none */
	} ops[NR_CLASSES];
};

/* NULL if there are no samples. */
static inline struct series_cell *slice_cell(const struct slice *slice, enum op_class op_class,
					     enum phase phase)
{
	return slice->ops[op_class].cells ? slice->ops[op_class].cells[phase] : NULL;
}

struct series {
	uint64_t start_ns, step_ns;
	struct slice *slices;
	size_t count;
};

static inline uint64_t series_from_ns(const struct series *series, size_t index)
{
	return index ? series->slices[index - 1].until_ns : series->start_ns;
}

enum job_time {
	JOB_SLAT,
	JOB_CLAT,
	JOB_LAT,
	NR_JOB_TIMES
};

#define NR_JOB_DIRECTIONS (CLASS_FLUSH + 1) /* reads, writes, trims and syncs */
#define NR_JOB_DEPTHS 7			    /* 1, 2-3, 4-7, ..., 64 and more */

struct job_cpu {
	uint64_t thread_ns; /* the run times of the clones, added up */
	uint64_t user_ns, system_ns;
	uint64_t wait_ns;		     /* for a CPU */
	double user_percent, system_percent; /* of thread_ns */
	uint64_t context_switches, major_faults, minor_faults;
};

/* The times that a clone submitted nothing because iolat had fallen behind. */
struct job_pauses {
	uint64_t count, longest_ns;
	uint64_t total_ns; /* added up over the clones */
	double share;	   /* of the clones' run times */
};

/* Bios that are known to be the generator's. */
struct claimed {
	uint64_t bios, data_bytes, metadata_bytes, refused_bytes;
};

enum join_outcome {
	JOIN_FOUND,
	JOIN_CACHED, /* it waited for no bio of its own, and need not have */
	JOIN_MISSED,
	NR_JOIN_OUTCOMES
};

/* Where the latency went, for one direction of one job. */
struct budget {
	uint64_t outcomes[NR_JOIN_OUTCOMES];
	struct claimed claimed;
	struct dist parts[NR_BUDGET_PARTS];
	double lat_ns;			    /* the mean over the joined operations */
	double in_slat_ns[NR_BUDGET_PARTS]; /* the mean of each part's overlap with slat */
	double slat_ns;
	uint64_t slat_ends_in[NR_BUDGET_PARTS]; /* operations, by the part in which slat ended */
	uint64_t tail_count;			/* the slowest 1%, rounded up */
	double tail_ns[NR_BUDGET_PARTS], tail_lat_ns;
};

struct budget_summary {
	size_t count;			  /* jobs that have budgets: 0 if nothing was traced */
	uint64_t cached;		  /* reads and writes that waited for no bio */
	uint64_t other_bios, other_bytes; /* on the targets, and not claimed by any job */
};
