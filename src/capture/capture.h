/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A tracer's capture: its files, merged into one stream of records in the order of their times. */
#pragma once

#include "capture/record.h"
#include "input/damage.h"

/* In a file that mixes CPUs, a record may be this many places away from its sorted place. */
#define CAPTURE_SORT_RECORDS 262144

#define BLK_MAX_LINE_BYTES 4096
#define BLK_QUOTE_BYTES 128

/* How long before its time 0 an event of blkparse's text may be. */
#define BLK_MAX_BEFORE_ZERO_NS (3600 * NS_PER_S)

/* A line that shows what a text without events holds. */
struct unread_line {
	uint64_t number; /* 0 if it has only comments and empty lines */
	bool has_figures;
	bool in_iolog;		    /* the text has the header of a fio iolog */
	char text[BLK_QUOTE_BYTES]; /* its start */
};

struct capture_options {
	bool payloads;	    /* keep messages and SCSI commands */
	const char *format; /* of text, in blkparse's -f language; NULL to tell it by its content */
};

struct capture_file {
	struct source *src;
	bool text;
	bool one_cpu;		   /* a member of a per-CPU set */
	struct unread_line unread; /* capture_read() sets it */
};

/*
 * Sends every record. Times never decrease. They count from the first event, as blkparse's do; in
 * text they stay as printed, unless the first is negative.
 * Returns the number of events, and adds to `input` what was wrong. It sets
 * input->zero_unix_ns before it sends the first event.
 */
uint64_t capture_read(struct capture_file *files, size_t nr_files,
		      const struct capture_options *options, const struct blk_sink *sink,
		      struct input_info *input);

/* One file of a capture, binary or text, read as records in the file's own order. */
struct blk_file {
	struct source *src;
	struct input_info *input;	       /* takes the damage */
	const struct capture_options *options; /* the caller frees each payload */
	bool ended;

	bool swapped; /* binary: from a machine of the other byte order */
	int version;  /* binary */
	/* Binary: the time of its first timestamp note, and the wall clock then, or 0. */
	uint64_t note_ns, note_unix_ns;

	struct text_state *text; /* NULL for a binary file */
	struct unread_line *unread;
	uint64_t zero_ns; /* text: added to each time, to make room for negative ones */
	bool unnumbered;  /* text: it has no sequence numbers, so a record has that of its line */
};

#define BLK_VERSION_1 7
#define BLK_VERSION_2 8

/* The format's version if the source starts with a binary record, and otherwise -1. */
int blk_binary_version(struct source *src, bool *swapped);

/* For a binary file that has lost its start: the version of the records that are near it, or -1. */
int blk_binary_version_within(struct source *src);

void blk_binary_open(struct blk_file *file);
int blk_text_check_format(const char *format, struct error *err);
void blk_text_open(struct blk_file *file);
void blk_text_close(struct blk_file *file); /* accepts a binary file */

/* Each fills up to `room` records, which must be 2 or more, and returns 0 only at the end. */
size_t blk_binary_read(struct blk_file *file, struct blk_record *records, size_t room);
size_t blk_text_read(struct blk_file *file, struct blk_record *records, size_t room);

/* Version 1, in this machine's byte order. The caller checks the stream for write errors. */
void blk_binary_write(FILE *out, const struct blk_record *record);
