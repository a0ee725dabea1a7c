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

#define OWNERS_MAX_ENTRIES 1024 /* of each table */

struct owners_totals {
	uint64_t bios[NR_CLASSES], bytes[NR_CLASSES];
	uint64_t first_ns, last_ns;  /* Q of the first bio and of the last */
	uint64_t held_bios, held_ns; /* by the cgroup's limits, before Q */
};

/* The three measures by which an owner can be heavy. */
struct owners_weight {
	uint64_t bios, bytes, wait_ns;
};

struct owners_entry {
	struct table_entry entry;
	struct owner owner; /* only what its table tells apart, and a process's first cgroup */
	char *cgroup;	    /* NULL if it had no name when the entry was made */
	bool many_cgroups;  /* a process whose bios are in the table of cgroups as well */
	struct owners_weight missed; /* at most this much went to the others before it was listed */
	struct owners_totals totals;
	struct hist q2c;
};

enum owners_view {
	OWNERS_BY_PROCESS,
	OWNERS_BY_NAME,
	OWNERS_BY_CGROUP,
	OWNERS_NEIGHBOURS, /* by process */
	NR_OWNERS_VIEWS
};

struct owners_table {
	struct table index;
	struct owners_entry **entries;
	size_t count;
	struct owners_entry others;
	struct owners_weight
		*unlisted; /* the others' weights by hash; NULL until the table is full */
};

/*
 * A bio is normally counted once, for its process. The tables of names and of cgroups hold only
 * what cannot be derived from the listed processes.
 */
struct owners {
	struct owners_table tables[OWNERS_BY_CGROUP + 1];
	struct owners_weight total;
	struct owners_entry *last; /* the process of the last bio, if that is listed */
	struct owners *neighbours; /* those whom a filter left out; NULL if there are none */
};

void owners_free(struct owners *owners);
void owners_add_bio(struct owners *owners, const struct io_bio *bio,
		    const struct cgroup_names *cgroups);
void owners_add_neighbour(struct owners *owners, const struct io_bio *bio,
			  const struct cgroup_names *cgroups);

struct owners_row {
	struct owner owner; /* only what the view tells apart; nothing in the row of the others */
	const char *cgroup; /* a process's first; empty if unknown */
	struct owners_totals totals;
	uint64_t bios, bytes;
	uint64_t missed_bios; /* up to so many more of its bios are in the row of the others */
	double wait_share;    /* of the Q2C of all bios, the neighbours' included: from 0 to 1 */
	struct dist q2c;
};

/* Most bios first; they add up to all bios. They point into the struct owners and the names. */
struct owners_rows {
	struct owners_row *row;
	size_t count;
};

struct owners_rows owners_summarize(const struct owners *owners, enum owners_view view,
				    const struct cgroup_names *cgroups);
void owners_rows_free(struct owners_rows *rows);
void owners_totals_add(struct owners_totals *into, const struct owners_totals *from);
