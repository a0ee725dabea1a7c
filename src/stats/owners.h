/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A device's bios by the process, the name and the cgroup that queued them, in bounded memory.
 * Whoever has 1% of the bios, the bytes or the time waited is always listed. A zeroed struct is
 * empty.
 */
#pragma once

#include "model/cgroups.h"
#include "model/io.h"
#include "util/hist.h"

#define WHO_MAX_ENTRIES 1024 /* of each table */

struct who_totals {
	uint64_t bios[NR_CLASSES], bytes[NR_CLASSES];
	uint64_t first_ns, last_ns;  /* Q of the first bio and of the last */
	uint64_t held_bios, held_ns; /* by the cgroup's limits, before Q */
};

/* The three measures by which an owner can be heavy. */
struct who_weight {
	uint64_t bios, bytes, wait_ns;
};

struct who_entry {
	struct table_entry entry;
	struct owner owner; /* only what its table tells apart, and a process's first cgroup */
	char *cgroup;	    /* NULL if it had no name when the entry was made */
	bool many_cgroups;  /* a process whose bios are in the table of cgroups as well */
	struct who_weight missed; /* at most this much went to the others before it was listed */
	struct who_totals totals;
	struct hist q2c;
};

enum who_view {
	WHO_BY_PROCESS,
	WHO_BY_NAME,
	WHO_BY_CGROUP,
	WHO_NEIGHBOURS, /* by process */
	NR_WHO_VIEWS
};

struct who_table {
	struct table index;
	struct who_entry **entries;
	size_t count;
	struct who_entry others;
	struct who_weight *unlisted; /* the others' weights by hash; NULL until the table is full */
};

/*
 * A bio is normally counted once, for its process. The tables of names and of cgroups hold only
 * what cannot be derived from the listed processes.
 */
struct who {
	struct who_table tables[WHO_BY_CGROUP + 1];
	struct who_weight total;
	struct who_entry *last; /* the process of the last bio, if that is listed */
	struct who *neighbours; /* those whom a filter left out; NULL if there are none */
};

void who_free(struct who *who);
void who_add_bio(struct who *who, const struct io_bio *bio, const struct cgroup_names *cgroups);
void who_add_neighbour(struct who *who, const struct io_bio *bio,
		       const struct cgroup_names *cgroups);

struct who_row {
	struct owner owner; /* only what the view tells apart; nothing in the row of the others */
	const char *cgroup; /* a process's first; empty if unknown */
	struct who_totals totals;
	uint64_t bios, bytes;
	uint64_t missed_bios; /* up to so many more of its bios are in the row of the others */
	double wait_share;    /* of the Q2C of all bios, the neighbours' included: from 0 to 1 */
	struct dist q2c;
};

/* Most bios first; they add up to all bios. They point into the struct who and the names. */
struct who_rows {
	struct who_row *row;
	size_t count;
};

struct who_rows who_summarize(const struct who *who, enum who_view view,
			      const struct cgroup_names *cgroups);
void who_rows_free(struct who_rows *rows);
void who_totals_add(struct who_totals *into, const struct who_totals *from);
