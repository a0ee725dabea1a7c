/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads the mounts of a process from its /proc/PID/mountinfo. */
#pragma once

#include <sys/types.h>

#include "os/sysfs.h"

#define OWN_MOUNTINFO "/proc/self/mountinfo"

/* The strings point into the reader's line, so they last until the next one is read. */
struct mount_line {
	dev_t file_system;
	char *root; /* the folder of the file system that is mounted */
	char *point, *type, *source;
	/* Lists with commas, which begin with "ro" or "rw". Their values are still escaped. */
	char *mount_options, *file_system_options;
};

/* Returns false at the end of the file. */
bool mountinfo_next(struct line_reader *lines, struct mount_line *mount);

/* The block device that is mounted, or 0. For btrfs, it is one of the file system's devices. */
dev_t mountinfo_device(const struct mount_line *mount);

/* /proc writes blanks and backslashes in a path as \ooo. This undoes that in place. */
char *proc_unescape(char *text);
