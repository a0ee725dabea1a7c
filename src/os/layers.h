/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How the machine's block devices are stacked on one another and on files, and at which offsets. */
#pragma once

#include <sys/stat.h>

#include "util/base.h"

/* A block device or a regular file, whatever name it is reached by. */
struct store {
	dev_t dev; /* the device itself, or the file system of the file */
	ino_t ino; /* 0 for a block device */
};

static inline struct store store_of(const struct stat *st)
{
	return S_ISBLK(st->st_mode) ? (struct store){ st->st_rdev, 0 } :
				      (struct store){ st->st_dev, st->st_ino };
}

static inline bool store_equal(struct store a, struct store b)
{
	return a.dev == b.dev && a.ino == b.ino;
}

enum layer_kind {
	LAYER_PARTITION,
	LAYER_LOOP,   /* takes no claim on what is below it */
	LAYER_HOLDER, /* dm, md or bcache: holds what is below it exclusively */
};

/* `bytes` bytes of a device, from upper_start on, are those of `lower` from lower_start on. */
struct layer {
	enum layer_kind kind;
	struct store upper, lower;
	char *upper_path, *lower_path; /* they need not exist in this mount namespace */
	uint64_t upper_start, lower_start;
	uint64_t bytes; /* 0 if unknown: any byte of the one may be any byte of the other */
};

struct layers {
	struct layer *all;
	size_t count;
};

/* Reads every device once. `layers` starts zeroed. */
void layers_read(struct layers *layers);
void layers_free(struct layers *layers);

struct device_folder {
	char s[40];
};

/* A device's folder in sysfs. */
struct device_folder device_folder(dev_t dev);

/* The disk of a partition; any other device is its own. */
dev_t device_disk(dev_t dev);

/* Whether the kernel knows partitions of the device. */
bool device_has_partitions(dev_t dev);
