/* SPDX-License-Identifier: GPL-2.0-or-later */
/* iolat events: blkparse's lines, live or from files. */

#include "capture/print.h"
#include "cmd/reading.h"

struct lines {
	struct reading *reading;
	struct blk_formats formats;
	uint16_t mask; /* a record must be in one of these categories; 0 for any */
};

static int add_to_mask(uint16_t *mask, const char *names, struct error *err)
{
	AUTO_FREE char *copy = xstrdup(names);

	for (char *rest = copy; rest;) {
		const char *name = strsep(&rest, ",");

		if (!blk_category_named(name))
			return fail(err, EINVAL,
				    "-a: '%s' is none of read, write, flush, sync, queue, requeue, "
				    "issue, complete, fs, pc, notify, ahead, meta, discard and fua",
				    name);
		*mask |= blk_category_named(name);
	}
	return 0;
}

static int parse_lines(const struct options *options, struct lines *lines, struct error *err)
{
	int ret = 0;

	if (options->hex_mask) {
		char *end;
		unsigned long mask = strtoul(options->hex_mask, &end, 16);

		if (*end || !mask || mask > UINT16_MAX)
			return fail(err, EINVAL, "-A: '%s' is not a mask from 1 to ffff",
				    options->hex_mask);
		lines->mask = mask;
	}
	for (size_t i = 0; i < options->masks.count && !ret; i++)
		ret = add_to_mask(&lines->mask, options->masks.word[i], err);
	for (size_t i = 0; i < options->action_formats.count && !ret; i++)
		ret = blk_formats_set_one(&lines->formats, options->action_formats.word[i], err);
	if (!ret && options->line_format)
		ret = blk_formats_set_all(&lines->formats, options->line_format, err);
	return ret;
}

static void print_record(void *ctx, const struct blk_record *record, const char *comm)
{
	struct lines *lines = ctx;

	/* blkparse 1.2 leaves out the messages that name a cgroup, as most of BFQ's do. */
	if (record->action == BLK_MESSAGE && record->cgroup && !lines->mask)
		return;
	if (!lines->mask || record->categories & lines->mask)
		blk_print(reading_output(lines->reading), &lines->formats, record, comm);
}

enum exit_status cmd_events(const struct options *options)
{
	CLEANUP(reading_free) struct reading reading = { 0 };
	struct lines lines = { .reading = &reading };
	struct error err;

	if (parse_lines(options, &lines, &err) || reading_open(&reading, options, &err))
		return exit_with(EXIT_REFUSED, &err);
	return reading_send_records(&reading, print_record, &lines);
}
