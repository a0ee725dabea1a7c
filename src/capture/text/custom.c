/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Lines that blkparse -f printed, read with the same format. */
#include <ctype.h>

#include "capture/capture.h"
#include "capture/print.h"
#include "capture/text/line.h"

#define MAX_FIELDS 32
#define MAX_NAME_BYTES 60 /* 15 that are all escaped */

/* What the fields of one line have given. */
struct fields {
	struct line line;
	uint64_t seconds, ns, major, minor;
	char op_letter;
};

int blk_text_check_format(const char *format, struct error *err)
{
	static const struct {
		const char *letters, *meaning;
	} needed[] = {
		{ "T", "%T, the seconds" }, { "t", "%t, the nanoseconds" },
		{ "a", "%a, the action" },  { "d", "%d, the direction" },
		{ "S", "%S, the sector" },  { "nN", "%n or %N, the size" },
	};
	char letters[MAX_FIELDS + 1] = "";
	size_t count = 0;

	while ((format = strchr(format, '%'))) {
		format++;

		char letter = blk_parse_field(&format).letter;

		if (!letter || !strchr(BLK_FIELD_LETTERS "uz%", letter))
			return fail(err, EINVAL,
				    "--input-format: %%%.1s is not a field; the letters are %suz",
				    &letter, BLK_FIELD_LETTERS);
		if (count == MAX_FIELDS)
			return fail(err, EINVAL, "--input-format has more than %d fields",
				    MAX_FIELDS);
		if (letter == 'C' && strchr(letters, letter))
			return fail(err, EINVAL, "--input-format: %%C may come only once");
		letters[count++] = letter;
	}
	for (size_t i = 0; i < ARRAY_SIZE(needed); i++)
		if (!strpbrk(letters, needed[i].letters))
			return fail(err, EINVAL, "--input-format needs %s", needed[i].meaning);
	return 0;
}

/* "12 00 24 00 ..", which is empty unless the event is about a SCSI command. */
static void take_hex(struct scan *s, struct scan *hex)
{
	skip_blanks(s);
	*hex = (struct scan){ s->at, s->at };
	for (struct scan rest = *s; scan_size(rest) >= 2; skip_blanks(&rest)) {
		bool is_byte =
			isxdigit((unsigned char)rest.at[0]) && isxdigit((unsigned char)rest.at[1]);

		if (!is_byte && memcmp(rest.at, "..", 2) != 0)
			break;
		hex->end = s->at = rest.at += 2;
	}
}

static bool take_32_bits(struct scan *s, uint32_t *out)
{
	uint64_t value;

	if (!take_number(s, UINT32_MAX, &value))
		return false;
	*out = value;
	return true;
}

static bool take_field(struct scan *s, char letter, struct fields *got)
{
	struct blk_record *record = &got->line.record;
	uint64_t number = 0;
	uint32_t error;

	switch (letter) {
	case '%':
		return take_sign(s, '%');
	case 'a':
		return take_action(s, record);
	case 'c':
		if (!take_number(s, UINT16_MAX, &number))
			return false;
		record->cpu = number;
		return true;
	case 'd':
		return take_rwbs(s, record, &got->op_letter);
	case 'D':
		return take_device(s, &record->device);
	case 'e':
		if (!take_signed(s, &error))
			return false;
		record->error = error;
		return true;
	case 'm':
		return take_number(s, BLK_MAX_MINOR, &got->minor);
	case 'M':
		return take_number(s, BLK_MAX_MAJOR, &got->major);
	case 'n':
		/* %N is more exact, for a command. */
		return record->bytes ? take_number(s, UINT32_MAX, &number) : take_blocks(s, record);
	case 'N':
		return take_32_bits(s, &record->bytes);
	case 'p':
		return take_32_bits(s, &record->pid);
	case 'P':
		take_hex(s, &got->line.payload);
		return true;
	case 's':
		got->line.numbered = true;
		return take_signed(s, &record->sequence);
	case 'S':
		return take_number(s, UINT64_MAX, &record->sector);
	case 't':
		return take_number(s, NS_PER_S - 1, &got->ns);
	case 'T':
		return take_number(s, MAX_FILE_TIME_NS / NS_PER_S / 2, &got->seconds);
	case 'U':
		return take_number(s, UINT64_MAX, &record->number);
	default:
		return scan_size(take_word(s));
	}
}

/*
 * Takes the format and the line up to the end of the format or its %C, where it leaves *format.
 * Blanks match any number of blanks. It counts the fields that fit in *nr_fields.
 */
static bool take_up_to_name(const char **format, struct scan *s, struct fields *got,
			    size_t *nr_fields)
{
	for (const char *at = *format; *at; *format = at) {
		char c = *at++;

		if (c == '\\' && *at && strchr("bnrt", *at)) {
			at++;
		} else if (c == '%') {
			char letter = blk_parse_field(&at).letter;

			if (letter == 'C')
				break;
			if (!take_field(s, letter, got))
				return false;
			++*nr_fields;
		} else if (!isspace((unsigned char)c)) {
			at += c == '\\' && *at == '\\';
			if (!take_sign(s, c))
				return false;
		}
	}
	return true;
}

/* A name may hold blanks and digits, so it is the shortest text after which the rest fits. */
static bool take_name_and_rest(const char *format, struct scan s, struct fields *got)
{
	skip_blanks(&s);
	format++;
	blk_parse_field(&format);
	for (size_t len = 0; len <= MIN(scan_size(s), MAX_NAME_BYTES); len++) {
		struct scan rest = { s.at + len, s.end };
		struct fields attempt = *got;
		const char *after = format;
		size_t nr_fields = 0;
		struct scan next = rest;

		skip_blanks(&next);
		if (*after == ' ' && next.at == rest.at && scan_size(rest))
			continue;
		if (take_up_to_name(&after, &rest, &attempt, &nr_fields) && at_end(rest)) {
			*got = attempt;
			got->line.comm = (struct scan){ s.at, s.at + len };
			return true;
		}
	}
	return false;
}

static void finish(struct fields *got)
{
	struct line *line = &got->line;
	struct blk_record *record = &line->record;

	line->syntax = SYNTAX_CUSTOM;
	line->tick_ns = 1;
	set_blkparse_time(line, got->seconds * NS_PER_S + got->ns);
	record->device = record->device ?: blk_device(got->major, got->minor);
	if (record->action == BLK_SPLIT)
		record->number = record->sector + record->bytes / SECTOR_BYTES;
	if (record->action == BLK_REMAP) {
		record->from_device = 0;
		record->to_device = record->device;
	}
	if (!blk_is_request(record->action))
		return;
	record->number = 0;
	record->categories |= BLK_TC_FS;
	/* No field says that an event is about a command, but no other has these forms. */
	if (scan_size(line->payload) || record->bytes % SECTOR_BYTES ||
	    (!record->bytes && !record->sector && !(record->categories & BLK_TC_FLUSH) &&
	     (got->op_letter == 'N' || got->op_letter == 'R')))
		set_command(record, record->bytes);
}

enum line_kind parse_custom(const char *format, struct scan s, struct line *line)
{
	struct fields got = { 0 };
	struct scan rest = s;
	size_t nr_fields = 0;

	if (take_up_to_name(&format, &rest, &got, &nr_fields) &&
	    (*format ? take_name_and_rest(format, rest, &got) : at_end(rest))) {
		finish(&got);
		*line = got.line;
		return line->record.action == BLK_MESSAGE ? LINE_OTHER : LINE_EVENT;
	}
	/* blkparse prints a scheduler's messages in its default layout, whatever the format. */
	if (parse_blkparse(s, line) == LINE_EVENT && line->record.action == BLK_MESSAGE)
		return LINE_OTHER;
	*line = (struct line){ .fault = "does not fit --input-format" };
	return nr_fields >= 2 ? LINE_BROKEN : LINE_OTHER;
}
