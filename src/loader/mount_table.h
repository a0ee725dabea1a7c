/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns a path within a file system into an absolute one, by where that is mounted. */
#pragma once

#include <sys/types.h>

#include "os/sysfs.h"

struct mount {
	dev_t file_system;
	dev_t source; /* for btrfs, one of its devices; otherwise 0 */
	char *root;   /* the folder of the file system that is mounted; empty for all of it */
	char *point;  /* empty for "/" */
	/* The process whose mount it is, or 0 for one of ours. */
	uint32_t seen_by;
	/* When it was unmounted, or for another process's, when it was read. Otherwise 0. */
	uint64_t stale_ns;
};

/* Start it with mount_table_open(). It belongs to one thread. */
struct mount_table {
	struct mount *mounts;
	size_t count;
	int changes_fd;
	bool changed;
	/* Token buckets limit the time spent on our own mounts, and on those of other processes. */
	uint64_t own_until_ns, others_until_ns;
	uint64_t next_search_ns;
};

void mount_table_open(struct mount_table *table);
void mount_table_free(struct mount_table *table);

/* Reads our mounts again if they have changed. Returns whether it did. */
bool mount_table_update(struct mount_table *table);

/* Adds the mounts of block devices in a file of the form of /proc/PID/mountinfo. */
void mount_table_read(struct mount_table *table, const char *mountinfo, uint32_t seen_by);

/* The paths by which other mounts, such as bind mounts, lead to this file or to this folder's. */
struct paths mount_table_other_paths(const struct mount_table *table, const char *path);

/*
 * Returns the absolute path, which the caller frees, or NULL. If none of our mounts leads to the
 * file, it tries those of the process `pid` and then of the others, and sets *seen_by.
 */
char *mount_table_find(struct mount_table *table, dev_t file_system, const char *path, uint32_t pid,
		       uint32_t *seen_by);
