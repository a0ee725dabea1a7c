/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A blktrace capture: its files, merged into one stream of records in the order of their times. */
#pragma once

#include "blktrace/record.h"
#include "input/damage.h"

/* How many records late one may come, in a binary file that mixes CPUs and is not sorted. */
#define CAPTURE_SORT_RECORDS 262144

struct capture_file {
	struct source *src;
	bool text;
	bool one_cpu; /* a member of a per-CPU set */
};

/*
 * Sends every record. Times never decrease. They count from the first event, as blkparse's do; in
 * text they stay as printed. Messages and SCSI commands are kept only if `payloads` is set.
 * Returns the number of events, and adds to `input` what was wrong.
 */
uint64_t capture_read(const struct capture_file *files, size_t nr_files, bool payloads,
		      const struct blk_sink *sink, struct input_info *input);
