/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads the small text files of sysfs and /proc, and lists the entries of a folder. */
#pragma once

#include "util/base.h"

/* Reads a file without its newline and trailing blanks. On failure the text is empty. */
bool sysfs_text(const char *dir, const char *name, char *text, size_t size);

/* Returns -1 on failure. */
int64_t sysfs_number(const char *dir, const char *name);

bool sysfs_has(const char *dir, const char *name);

/* Reads a file line by line. A file that cannot be opened has no lines. */
struct line_reader {
	FILE *file;
	char *line; /* with its newline */
	size_t size;
};

struct line_reader line_reader_open(const char *path);
bool line_reader_next(struct line_reader *lines);
void line_reader_close(struct line_reader *lines);

#define AUTO_CLOSE_LINES CLEANUP(line_reader_close)

/* Returns the folder that holds path. The caller frees it. */
char *folder_of(const char *path);

/* A list of paths. It owns the strings, so paths_add() takes one from malloc(). */
struct paths {
	char **path;
	size_t count;
};

/* Adds the entries that match a shell pattern, in numeric order: sda2 before sda10. */
void paths_add_matches(struct paths *paths, const char *dir, const char *pattern);
void paths_add(struct paths *paths, char *path);
void paths_free(struct paths *paths);
