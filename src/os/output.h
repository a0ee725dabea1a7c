/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where results are written: standard output, or a file that is opened before the work begins. */
#pragma once

#include <stdatomic.h>
#include <string.h>

#include "util/error.h"

#define OUTPUT_MAX_SPOOLED_BYTES (64U << 20)

/* It must stay at its address while it is open. */
struct output {
	FILE *file;
	const char *path; /* NULL for standard output */
	int fd;
	/* The errno of the first write that failed. Nothing is written after it. */
	atomic_int error;
	struct work_queue *spool;
	atomic_bool begun;
	bool created, emptied;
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

/*
 * For a path that has passed output_check(). A file keeps its contents unless output_begin() is
 * called, and is then emptied by the first write, by output_empty() or by output_close().
 */
int output_open(struct output *out, const char *path, struct error *err);
FILE *output_begin(struct output *out);
void output_empty(struct output *out);

/*
 * From here on, what is written to out->file waits in memory for a thread of its own, so writing
 * never blocks. Whoever writes without end must leave out whole lines while output_is_full().
 */
void output_spool(struct output *out);
bool output_is_full(const struct output *out);

/* Waits until everything has been written, and says so if a named file makes it wait for long. */
void output_drain(struct output *out);

/*
 * Fails if anything could not be written. Removes a new file that was never begun. If the reader of
 * a spooled output has gone, this raises the SIGPIPE that a direct write would have raised.
 */
int output_close(struct output *out, struct error *err);

bool output_wants_colour(const struct output *out);

/*
 * Between these two, a thread writes what goes to standard error. Messages beyond 1 MiB are
 * dropped, and stderr_unspool() says how many. stderr_catch_up() gives that thread a moment to
 * finish.
 */
void stderr_spool(void);
void stderr_catch_up(void);
void stderr_unspool(void);

static inline bool output_is_standard(const char *path)
{
	return !path || !strcmp(path, "-");
}

/* Returns 0 or a negative errno. */
int write_all(int fd, const void *data, size_t size);

/* Whether path, which may be NULL, is a file that holds anything but text with this beginning. */
bool file_holds_other_than(const char *path, const char *first_words);
