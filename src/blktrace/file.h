/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One file of a blktrace capture, binary or text, read as records in the file's own order. */
#pragma once

#include <stdio.h>

#include "blktrace/record.h"
#include "input/damage.h"

#define BLK_MAX_LINE_BYTES 4096

struct blk_file {
	struct source *src;
	struct input_info *input; /* takes the damage */
	bool keep_payloads;	  /* and messages. The caller frees each payload */
	bool ended;

	bool swapped; /* binary: from a machine of the other byte order */

	struct blk_names *names; /* text */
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
