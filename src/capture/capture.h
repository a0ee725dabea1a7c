/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A blktrace capture: its files, merged into one stream of records in the order of their times. */
#pragma once

#include "capture/record.h"
#include "input/damage.h"

/* In a binary file that mixes CPUs, a record may be this many places away from its sorted place. */
#define CAPTURE_SORT_RECORDS 262144

struct capture_file {
	struct source *src;
	bool text;
	bool one_cpu; /* a member of a per-CPU set */
};

/*
 * Sends every record. Times never decrease. They count from the first event, as blkparse's do; in
 * text they stay as printed. Messages and SCSI commands are kept only if `payloads` is set.
 * Returns the number of events, and adds to `input` what was wrong. It sets
 * input->zero_unix_ns before it sends the first event.
 */
uint64_t capture_read(const struct capture_file *files, size_t nr_files, bool payloads,
		      const struct blk_sink *sink, struct input_info *input);

#define BLK_MAX_LINE_BYTES 4096

/* One file of a capture, binary or text, read as records in the file's own order. */
struct blk_file {
	struct source *src;
	struct input_info *input; /* takes the damage */
	bool keep_payloads;	  /* and messages. The caller frees each payload */
	bool ended;

	bool swapped; /* binary: from a machine of the other byte order */
	/* Binary: the time of its first timestamp note, and the wall clock then, or 0. */
	uint64_t note_ns, note_unix_ns;

	struct table names; /* text: of struct blk_name */
	uint64_t line;
	bool after_cr;
};

/* The format's version if the source starts with a binary record, and otherwise -1. */
int blk_binary_version(struct source *src, bool *swapped);

/* Each fills up to `room` records, which must be 2 or more, and returns 0 only at the end. */
size_t blk_binary_read(struct blk_file *file, struct blk_record *records, size_t room);
size_t blk_text_read(struct blk_file *file, struct blk_record *records, size_t room);

/* In this machine's byte order. The caller checks the stream for write errors. */
void blk_binary_write(FILE *out, const struct blk_record *record);
