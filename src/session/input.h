/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The input files: a recording or another tracer's capture. Their contents show which it is. */
#pragma once

#include "capture/capture.h"
#include "os/sysfs.h"

#define INPUT_MAX_FILES 8192

struct input {
	struct paths paths;
	struct capture_file *files;
	size_t nr_files;
	bool is_recording;
	/*
	 * Set this to make reading fail for the recording of a light trace, which holds only sums.
	 */
	bool needs_ios;
	const char *text_format; /* see input_set_format() */
	char *device_name;	 /* the base name of the sets, if there is just one */
	size_t nr_sets;
	struct input_info info; /* complete once the input has been read */
};

/*
 * An operand is a file, "-" for standard input, or the base name of a per-CPU set; a member of a
 * set stands for all of it. Call input_free() whatever the result.
 */
int input_open(const char *const *operands, size_t count, struct input **out, struct error *err);
int input_open_memory(const void *data, size_t size, struct input **out, struct error *err);
void input_free(struct input **input); /* accepts NULL */

/* Says that any text was printed by blkparse -f FORMAT. NULL leaves it to the content. */
int input_set_format(struct input *input, const char *format, struct error *err);

/* Whether the operand names a regular file, a pipe or a set, and not something to trace. */
bool input_exists(const char *operand);

/*
 * Each reads all the input, once, and fails only if it holds no events. Only a capture has
 * records; capture/from_events.h makes them from events.
 */
int input_read_events(struct input *input, const struct event_sink *sink, struct error *err);
int input_read_records(struct input *input, const struct blk_sink *sink, struct error *err);

/* Names on standard error any missing file of a set, and any hole in the sequence numbers. */
void input_warn_of_gaps(const struct input_info *input);
