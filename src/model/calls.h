/* SPDX-License-Identifier: GPL-2.0-or-later */
/* System calls that slept in storage: their sums, and single calls with what they waited for. */
#pragma once

#include "model/files.h"
#include "model/wait.h"

#define NR_SLOW_CALLS 10
#define NR_CHAIN_LINKS 2
#define NR_CALL_BINS 28 /* powers of two, from 1 us */

/* The other program whose I/O kept the device busy for longest during a wait. */
struct load_ahead {
	struct owner owner;  /* its file is the one with most of the bytes */
	uint64_t busy_ns;    /* 0 if there was none */
	uint64_t longest_ns; /* of its I/Os */
	uint64_t bios, bytes;
	uint64_t flushed_bytes; /* written earlier, and made durable by a flush during the wait */
	uint64_t file_bytes;	/* of both together, at least so many are the owner's file's */
	bool reads;
};

/* The thread that ended a wait, and what it was waiting for itself meanwhile. */
struct chain_link {
	struct owner task; /* zeroed if there is no such link */
	uint8_t ended;	   /* enum wait_cause: of the wait that it ended */
	uint64_t ended_ns; /* the length of that wait */
	uint64_t causes[NR_CAUSES];
};

/* One call. It holds its two files. */
struct call {
	struct owner task;
	struct file *file, *ahead_file; /* NULL if unknown */
	uint16_t dev;
	uint8_t call, role;
	bool unfinished, began_earlier;
	uint64_t from_ns, until_ns; /* from its start to the end of its last sleep */
	uint64_t slept_ns, causes[NR_CAUSES];
	char frame[48]; /* of its longest sleep */

	struct chain_link links[NR_CHAIN_LINKS];
	struct load_ahead ahead;
	uint64_t own_bytes;	   /* that the device moved meanwhile for this process or file */
	uint64_t awaited_ns;	   /* the longest of those I/Os, and of the journal's */
	uint64_t journal_write_ns; /* of the waits for the journal, the time in its own writes */
};

/* These are all uint64_t, so that they can be added and subtracted as one array. */
struct wait_sums {
	uint64_t count, ns;
	uint64_t causes[NR_CAUSES], sleeps[NR_CAUSES];
	uint64_t journal_causes[NR_CAUSES]; /* what the journal's thread waited for meanwhile */
	uint64_t delayed_count, delayed_ns; /* of the calls for which call_is_delayed() holds */
	uint64_t bin_count[NR_CALL_BINS], bin_ns[NR_CALL_BINS]; /* of the others, by length */
};

#define EXAMPLE_DELAYED NR_CAUSES

/* The calls of one kind that a process made, or that all processes of a program made. */
struct wait_row {
	struct owner task; /* zeroed in a row of the others. For a program, its slowest process */
	char *cgroup;	   /* empty if it is unknown */
	uint8_t call, role;
	uint16_t dev; /* of its longest call */
	uint64_t max_ns;
	uint64_t first_ns, last_ns, first_delayed_ns, last_delayed_ns;
	struct wait_sums sums;
	/*
	 * Of programs only: the longest delayed call, and the longest of the others for each main
	 * cause. Any may be NULL.
	 */
	struct call *examples[EXAMPLE_DELAYED + 1];

	uint64_t key, serial;  /* a row that was dropped and comes back has a new serial number */
	uint64_t inherited_ns; /* from the row that it replaced: it ranks the row, and is not shown
				*/
};

/* In a summary the longest come first. */
struct wait_rows {
	struct wait_row *row;
	size_t count;
	struct wait_sums *totals; /* for each enum wait_call, with the rows that were dropped */
};

struct known_tunable {
	uint16_t dev;
	char name[32], value[160];
	char *cgroup;
};

/* All that is known of the sleeps. A zeroed struct is empty. */
struct waits {
	struct wait_rows processes, programs;
	struct call slowest[NR_SLOW_CALLS]; /* slowest first */
	size_t nr_slowest;
	struct known_tunable *tunables;
	size_t nr_tunables;
	uint64_t lost_sleeps;
};

extern const struct cause_def {
	const char *label;  /* in a table */
	const char *phrase; /* after "it waited" */
} cause_defs[NR_CAUSES];

/* The one with the most time. */
enum wait_cause main_cause(const uint64_t causes[NR_CAUSES]);

/* Whether it asks for data to be made durable. */
bool call_is_sync(enum wait_call call);

/* Whether another program's I/O, and far more of it than its own, took most of the call's time. */
bool call_is_delayed(const struct call *call);

/* The typical length of the calls that were not delayed; 0 if there were none. */
double wait_usual_ns(const struct wait_sums *sums);

/* The value of a setting, or NULL. `cgroup` is empty for a setting of the machine or the disk. */
const char *waits_tunable(const struct waits *waits, uint16_t dev, const char *name,
			  const char *cgroup);

static inline uint64_t call_took_ns(const struct call *call)
{
	return MAX(call->until_ns - call->from_ns, call->slept_ns);
}

static inline uint64_t load_bytes(const struct load_ahead *load)
{
	return MAX(load->bytes, load->flushed_bytes);
}
