/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The fields of the kernel's block tracepoints, which ftrace, perf and trace-cmd all print in the
 * kernel's own format:
 *
 *   block_bio_queue:    8,32 R 2048 + 8 [reader]
 *   block_rq_issue:     8,32 R 4096 () 2048 + 8 be,0,4 [reader]
 *   block_rq_complete:  8,32 R () 2048 + 8 be,0,4 [0]
 *
 * Only recent kernels print the priority, and only those before 4.11 a SCSI command in the round
 * brackets.
 */
#include "capture/text/line.h"

struct tracepoint {
	const char *name; /* after "block_" */
	enum blk_action action;
	bool of_request; /* it prints round brackets */
	bool has_bytes;	 /* and a size before them */
};

/*
 * The others add nothing. block_plug and block_unplug name no device, and block_rq_error,
 * block_io_start and block_io_done repeat events of this table.
 */
static const struct tracepoint tracepoints[] = {
	{ "rq_complete", .action = BLK_COMPLETE, .of_request = true },
	{ "rq_issue", .action = BLK_ISSUE, .of_request = true, .has_bytes = true },
	{ "rq_insert", .action = BLK_INSERT, .of_request = true, .has_bytes = true },
	{ "bio_queue", .action = BLK_QUEUE },
	{ "getrq", .action = BLK_GETRQ },
	{ "bio_remap", .action = BLK_REMAP },
	{ "bio_backmerge", .action = BLK_BACK_MERGE },
	{ "bio_frontmerge", .action = BLK_FRONT_MERGE },
	{ "bio_complete", .action = BLK_COMPLETE },
	{ "split", .action = BLK_SPLIT },
	{ "rq_merge", .action = BLK_BACK_MERGE, .of_request = true, .has_bytes = true },
	{ "rq_requeue", .action = BLK_REQUEUE, .of_request = true },
	{ "rq_remap", .action = BLK_REMAP },
	{ "sleeprq", .action = BLK_SLEEP },
	{ "bio_bounce", .action = BLK_BOUNCE },
};

const struct tracepoint *tracepoint_named(struct scan name)
{
	for (size_t i = 0; i < ARRAY_SIZE(tracepoints); i++)
		if (scan_is(name, tracepoints[i].name))
			return &tracepoints[i];
	return NULL;
}

/* "be,0,4", or "0x2,0,4" if the tool does not know the class. */
static void skip_priority(struct scan *s)
{
	struct scan rest = *s, word = take_word(&rest);

	if (scan_size(word) && *word.at != '[' && memchr(word.at, ',', scan_size(word)))
		*s = rest;
}

/*
 * N is any operation that has no letter. With sectors it writes zeroes, or on rare disks appends to
 * a zone. Without, it is a passthrough command, unless it manages a zone, which is synchronous.
 */
static void resolve_unnamed_op(struct blk_record *record, uint32_t command_bytes)
{
	bool has_position = record->sector != UINT64_MAX;

	if (record->bytes && has_position) {
		record->rare_op = BLK_WRITE_ZEROES;
		record->categories = (record->categories & ~BLK_TC_READ) | BLK_TC_WRITE;
	} else if (blk_is_request(record->action) &&
		   (!has_position || !(record->categories & (BLK_TC_SYNC | BLK_TC_FLUSH)))) {
		set_command(record, command_bytes);
	}
}

static bool take_fields(const struct tracepoint *tracepoint, struct scan *s, struct line *line)
{
	struct blk_record *record = &line->record;
	uint64_t bytes = 0;
	char op_letter;

	if (!take_rwbs(s, record, &op_letter))
		return false;
	if (record->action == BLK_SPLIT) {
		if (!take_split(s, record))
			return false;
	} else if ((tracepoint->has_bytes && !take_number(s, UINT32_MAX, &bytes)) ||
		   (tracepoint->of_request && !take_command(s, &line->payload)) ||
		   !take_number(s, UINT64_MAX, &record->sector) || !take_sign(s, '+') ||
		   !take_blocks(s, record)) {
		return false;
	}
	if (blk_is_request(record->action))
		record->categories |= BLK_TC_FS;
	if (blk_is_request(record->action) && scan_size(line->payload) && !record->bytes &&
	    !(record->categories & BLK_TC_FLUSH)) {
		set_command(record, bytes);
		record->unsized = !bytes && op_letter == 'R';
	} else if (op_letter == 'N') {
		resolve_unnamed_op(record, bytes);
	}
	if (record->action == BLK_REMAP)
		return take_origin(s, record);
	skip_priority(s);
	return take_last_column(s, line);
}

enum line_kind parse_tracepoint(const struct tracepoint *tracepoint, struct scan s,
				struct line *line)
{
	struct blk_record *record = &line->record;

	record->action = tracepoint->action;
	record->categories = blk_action_defs[record->action].category;
	if (!take_device(&s, &record->device)) {
		line->fault = "lacks the event's fields as the kernel prints them by default";
		return LINE_BROKEN;
	}
	/* A command for a controller, such as one on NVMe's admin queue, belongs to no disk. */
	if (!record->device)
		return LINE_OTHER;
	return take_fields(tracepoint, &s, line) ? LINE_EVENT : LINE_BROKEN;
}
