/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What a bio is for. A file id is a 64-bit number whose lowest bits are an enum file_kind, so the
 * kind needs no look-up. The id of a file on a file system is a hash of its file system, subvolume,
 * inode number and generation. It stays the same when the file is renamed, differs when an inode
 * number is reused, and is named by an EV_FILE. The id 0 means that nothing is known.
 */
#pragma once

#include <stdatomic.h>

#include "model/event.h"

/* Recordings hold these numbers. */
enum file_kind {
	FILE_UNKNOWN,
	FILE_DATA,
	FILE_JOURNAL,
	FILE_METADATA,
	FILE_SWAP,
	FILE_RAW,
	NR_FILE_KINDS
};

#define FILE_KIND_MASK 7
#define FILE_HAS_INODE 8 /* the id is that of one file, and not only of a kind */
/* The id of a flush or a discard that is not the journal's. Its kind is FILE_UNKNOWN. */
#define FILE_NO_DATA 16
/* In the table by file, where 0 stands for the others, this stands for the id 0. */
#define FILE_NOT_FOUND 32

extern const char *const file_kind_names[NR_FILE_KINDS];

static inline enum file_kind file_kind_of(uint64_t id)
{
	return (id & FILE_KIND_MASK) < NR_FILE_KINDS ? id & FILE_KIND_MASK : FILE_UNKNOWN;
}

/* An EV_FILE that has been kept. It never changes, and any thread may hold or drop it. */
struct file {
	atomic_uint references;
	uint64_t named_ns;
	uint64_t path_id; /* an id for all the files that have had this path; 0 without one */
	struct file_name name;
	char path[]; /* name.path points here */
};

struct file *file_hold(const struct file *file); /* accepts NULL */
void file_drop(struct file *file);		 /* accepts NULL */

/* A new file, whose id is the path_id of this one. It has no inode number. */
struct file *file_for_path(const struct file *file);

/*
 * What to call it in text, not yet escaped: "/data/big", "/data/old (deleted)", "inode 12",
 * "(journal)". `file` is the one with that id, or NULL. The caller frees the result.
 */
char *file_label(uint64_t id, const struct file *file);

/*
 * The files that a stream has named lately, in bounded memory. A zeroed struct is empty.
 *
 * A file's id chooses one of the sets, and each set keeps its latest few files. A source must name
 * a file again before it uses the id, if it has named another of that set since. A name is
 * therefore known when an I/O begins, and is very likely to be known still when it ends.
 */
struct file_names {
	struct file **files;
};

#define FILE_SET_BITS 13
#define FILE_SET_SIZE 3
#define MAX_FILE_NAMES (FILE_SET_SIZE << FILE_SET_BITS)

void file_names_free(struct file_names *names);

/* Takes an EV_FILE. One without a path leaves an earlier path of that file in place. */
void file_names_set(struct file_names *names, const struct file_name *name, uint64_t time_ns);

/* NULL if it is not known. Valid until the next file_names_set(), unless it is held. */
const struct file *file_names_find(const struct file_names *names, uint64_t id);

/* Puts a file of another table into this one, if that has it. */
void file_names_keep(struct file_names *names, const struct file_names *from, uint64_t id);

struct file_names file_names_copy(const struct file_names *names);
