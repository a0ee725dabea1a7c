/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reading the one-line files of sysfs. */
#pragma once

#include "model/device.h"

/* Without its newline and trailing blanks. On failure the text is empty. */
bool sysfs_text(const char *dir, const char *name, char *text, size_t size);

/* SETTING_UNKNOWN on failure. */
int64_t sysfs_number(const char *dir, const char *name);

bool sysfs_has(const char *dir, const char *name);

bool sysfs_diskstat(const char *dir, struct diskstat *stat);

/* Fills in all that the device's folder tells. disk_dir is its whole disk's, and may be dir. */
void sysfs_describe(const char *dir, const char *disk_dir, struct device_info *info);

/* A list of paths that owns them. */
struct paths {
	char **path;
	size_t count;
};

/* Adds those that match a shell pattern, in the order of their numbers: sda2 before sda10. */
void paths_add_matches(struct paths *paths, const char *dir, const char *pattern);
void paths_add(struct paths *paths, char *path);
void paths_free(struct paths *paths);
