/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The devices and files that jobs name. Several names for one of them give one target. */
#pragma once

#include <sys/stat.h>

#include "gen/config/options.h"
#include "os/layers.h"
#include "os/sysfs.h"

/* Marks the files that iolat has made and named itself, which it may use again unasked. */
#define SCRATCH_ATTRIBUTE "user.iolat.scratch"

enum target_kind {
	TARGET_DEVICE,
	TARGET_FILE,
	TARGET_NEW, /* a file that did not exist when the jobs were planned */
};

struct target {
	uint32_t index;
	enum target_kind kind;
	char *path;	/* as first written, for messages */
	char *real;	/* absolute, with no links */
	dev_t dev;	/* the device itself, or the one that holds the file */
	ino_t ino;	/* of a file, once it exists */
	uint64_t bytes; /* when planned */
	/* The alignment that direct I/O needs, or 0 if direct I/O is not supported. */
	uint32_t block_bytes;
	bool read_only; /* of a device */

	/* The fields below say what the jobs need of the target. */
	/* The user gave its name. Otherwise the name was derived from a job's name. */
	bool named;
	bool unlink;
	/* All of its jobs have create_on_open, so a worker lays it out. */
	bool lazy;
	uint32_t nr_writers;
	/* The end of the furthest extent. */
	uint64_t end;
	/* Up to this offset the file must hold data. */
	uint64_t fill_end;
	/* Up to this offset the file must exist, if only as a hole. */
	uint64_t size_end;
	/* The job whose fallocate and buffer options are used to lay out the file. */
	const struct job_options *layout;

	/* What a probe found on the device, in words. NULL if it is blank or was not probed. */
	char *contents;
	/* An O_EXCL descriptor of the device, or -1. */
	int claim_fd;
	/* The file has been laid out. */
	bool ready;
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

/* Frees the targets and releases their claims. */
void targets_free(struct targets *targets);

/* Returns a descriptor or a negative errno. Fails if the path now leads to something else. */
int target_open(const struct target *target, int flags, struct error *err);

/* Returns the offset of the first hole in a file, or its size if it has none. */
uint64_t target_first_hole(const struct target *target);

/*
 * Creates, extends and fills a file as the jobs need it, unless that has been done. Any thread may
 * call it. cancelled may be NULL.
 */
int layout_target(struct target *target, bool (*cancelled)(void), struct error *err);

/* Deletes the file if a job asked for that. */
void layout_unlink(const struct target *target);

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
