/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The devices and files that jobs name. Several names for one of them give one target. */
#pragma once

#include <sys/stat.h>

#include "gen/config/options.h"
#include "os/layers.h"

enum target_kind {
	TARGET_DEVICE,
	TARGET_FILE,
	TARGET_NEW, /* a file that did not exist when the jobs were planned */
};

struct target {
	uint32_t index;
	enum target_kind kind;
	char *path;	      /* as first written, for messages */
	char *real;	      /* absolute, with no links */
	dev_t dev;	      /* the device itself, or the one that holds the file */
	ino_t ino;	      /* of a file, once it exists */
	uint64_t bytes;	      /* when planned */
	uint32_t block_bytes; /* what direct I/O must be a multiple of; 0 if it is impossible */
	bool read_only;	      /* of a device */

	/* What the jobs need of it. */
	bool named; /* by the user, and not only made up from a job's name */
	bool unlink, lazy;
	uint32_t nr_writers;
	uint64_t end;			  /* of the furthest region */
	uint64_t fill_end;		  /* so far it must hold data */
	uint64_t size_end;		  /* so far it must exist, if only as a hole */
	const struct job_options *layout; /* the job whose fallocate and data it is laid out with */

	char *contents; /* of a device, in words, once probed; NULL if it is blank */
	int claim_fd;	/* holds a device exclusively, or -1 */
	bool ready;	/* laid out */
	bool created;
};

/* Starts zeroed. */
struct targets {
	struct target **all;
	size_t count;
	void *tree;
};

/* Looks at path and adds it, unless it is there already. Changes nothing on disk. */
int targets_add(struct targets *targets, const char *path, struct target **out, struct error *err);

/* Also gives up the claims. */
void targets_free(struct targets *targets);

/* Returns a descriptor or a negative errno. Fails if the path now leads to something else. */
int target_open(const struct target *target, int flags, struct error *err);

/* Where the first gap in a file's data is, or its size. */
uint64_t target_first_hole(const struct target *target);

static inline struct store target_store(const struct target *target)
{
	return (struct store){ target->dev, target->ino };
}

static inline bool target_grows(const struct target *target)
{
	return target->kind != TARGET_DEVICE && target->end > target->bytes;
}

static inline bool target_changes(const struct target *target)
{
	return target->nr_writers || target->unlink || target_grows(target);
}
