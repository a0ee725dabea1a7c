/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where results are written: standard output, or a file that is opened before the work begins. */
#pragma once

#include <stdio.h>
#include <string.h>

#include "util/error.h"

struct output {
	FILE *file;
	const char *path; /* NULL for standard output */
	bool created, begun;
};

/*
 * Refuses a path that must not be written: a protected file (os/protected.h), a file in use
 * (os/usage.h), a device that stores data, one of the kernel's files, or a new file under /dev.
 * Otherwise the path is protected from later outputs. It may be NULL or "-" for standard output.
 * Changes nothing on disk.
 */
int output_check(const char *path, struct error *err);

/* Refuses a file that holds something, unless may_replace is set. */
int output_check_empty(const char *path, bool may_replace, struct error *err);

/* For a path that has passed output_check(). A file keeps its contents until output_begin(). */
int output_open(struct output *out, const char *path, struct error *err);
FILE *output_begin(struct output *out);

/* Fails if anything could not be written. Removes a new file that was never begun. */
int output_close(struct output *out, struct error *err);

bool output_wants_colour(const struct output *out);

static inline bool output_is_standard(const char *path)
{
	return !path || !strcmp(path, "-");
}

/* Returns 0 or a negative errno. */
int write_all(int fd, const void *data, size_t size);

/* Whether path, which may be NULL, is a file that holds anything but text with this beginning. */
bool file_holds_other_than(const char *path, const char *first_words);
