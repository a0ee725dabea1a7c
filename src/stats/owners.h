/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A device's bios by their process, its name, their cgroup and their file, in bounded memory.
 * Whoever has 1% of the bios, the bytes or the time waited is always listed. A zeroed struct is
 * empty.
 */
#pragma once

#include "model/cgroups.h"
#include "model/counts.h"

#define OWNERS_MAX_ENTRIES 1024 /* of each table */

/* The three measures by which an owner can be heavy. */
struct owners_weight {
	uint64_t bios, bytes, wait_ns;
};

struct owners_entry {
	struct table_entry entry;
	struct owner owner; /* only what its table tells apart, and a process's first cgroup */
	char *cgroup;	    /* NULL if it had no name when the entry was made */
	struct file *file;  /* held; by file only */
	bool many_cgroups;  /* a process whose bios are in the table of cgroups as well */
	struct owners_weight missed; /* at most this much went to the others before it was listed */
	struct owners_totals totals;
	struct hist q2c;
};

struct owners_table {
	struct table index;
	struct owners_entry **entries;
	size_t count;
	struct owners_entry *copies; /* hold the entries of a copy, which has no index */
	struct owners_entry others;
	/* The weights of the unlisted owners, by hash. NULL until the table is full. */
	struct owners_weight *unlisted;
	uint32_t *recent; /* by file: the hashes of the latest unlisted ones */
};

/*
 * A bio is normally counted once, for its process. The tables of names and of cgroups hold only
 * what cannot be derived from the listed processes.
 */
struct owners {
	struct owners_table tables[OWNERS_BY_FILE + 1];
	struct owners_weight total;
	struct owners_entry *last; /* the process of the last bio, if that is listed */
	/* NULL in a trace without files, which then has no table by file. */
	const struct file_names *file_names;
	/* Until a second file comes, the table by file is empty: its one row would be the total. */
	uint64_t only_file;
	struct file *only_name;
	struct owners_entry *last_file;
	struct owners *neighbours; /* those whom a filter left out; NULL if there are none */
};

void owners_free(struct owners *owners);
void owners_add_bio(struct owners *owners, const struct io_bio *bio,
		    const struct cgroup_names *cgroups);
/* The same, for the bio of a struct plain_observer. */
void owners_add_plain(struct owners *owners, const struct io_bio *bio,
		      const struct cgroup_names *cgroups);
void owners_add_neighbour(struct owners *owners, const struct io_bio *bio,
			  const struct cgroup_names *cgroups);

/* Whether the process has a row of its own, if only among the neighbours. */
bool owners_have_process(const struct owners *owners, const struct owner *process);

/* The file of a row of a copy, or NULL. */
const struct file *owners_file(const struct owners *owners, uint64_t id);

/* A copy that owns the paths of its cgroups. It can be summarized, but not added to. */
struct owners owners_copy(const struct owners *owners, const struct cgroup_names *cgroups);

/* The rows of a copy. With `before`, a copy from the time since_ns, they hold what came later. */
struct owners_rows owners_summarize(const struct owners *owners, enum owners_view view,
				    const struct owners *before, uint64_t since_ns);
void owners_rows_free(struct owners_rows *rows);
