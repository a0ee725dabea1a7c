/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "capture/print.h"

#include "util/text.h"

#define ESCAPES "bnrt\\"
#define ESCAPED "\b\n\r\t\\"
#define HEADER "%D %2c %8s %5T.%9t %5p %2a %3d "

struct blk_field blk_parse_field(const char **format)
{
	const char *at = *format;
	struct blk_field field = { .left = *at == '-' };

	for (at += field.left; *at >= '0' && *at <= '9'; at++)
		field.width = MIN(field.width * 10 + *at - '0', BLK_MAX_FIELD_WIDTH + 1);
	field.letter = *at;
	*format = at + !!*at;
	return field;
}

static int check_format(const char *format, struct error *err)
{
	while (*format) {
		char c = *format++;

		if (c == '\\' && (!*format || !strchr(ESCAPES, *format++)))
			return fail(err, EINVAL,
				    "in a format, a backslash comes before b, n, r, t or itself");
		if (c != '%' || !*format)
			continue;

		struct blk_field field = blk_parse_field(&format);

		if (field.width > BLK_MAX_FIELD_WIDTH)
			return fail(err, EINVAL, "a field is at most %d columns wide",
				    BLK_MAX_FIELD_WIDTH);
		if (field.letter == 'u')
			return fail(
				err, EINVAL,
				"%%u needs blkparse's -t; iolat ios has the time of each stage");
		if (!field.letter || !strchr(BLK_FIELD_LETTERS "%", field.letter))
			return fail(err, EINVAL, "%%%.1s is not a field; the letters are %s",
				    &field.letter, BLK_FIELD_LETTERS);
	}
	return 0;
}

int blk_formats_set_all(struct blk_formats *formats, const char *format, struct error *err)
{
	for (int action = BLK_QUEUE; action < BLK_MESSAGE; action++)
		formats->by_action[action] = formats->by_action[action] ?: format;
	return check_format(format, err);
}

int blk_formats_set_one(struct blk_formats *formats, const char *option, struct error *err)
{
	bool known = false;

	for (int action = BLK_QUEUE; action <= BLK_REMAP && *option && option[1] == ','; action++) {
		if (strchr(blk_action_defs[action].letters, *option)) {
			formats->by_action[action] = option + 2;
			known = true;
		}
	}
	if (!known)
		return fail(err, EINVAL,
			    "-F takes an action's letter, a comma and a format, not '%s'", option);
	return check_format(option + 2, err);
}

static void put_padding(FILE *out, char pad, int count)
{
	while (count-- > 0)
		putc_unlocked(pad, out);
}

static void put_text(FILE *out, struct blk_field field, const char *text, char pad)
{
	int spare = field.width - (int)strlen(text);

	put_padding(out, pad, field.left ? 0 : spare);
	fputs_unlocked(text, out);
	put_padding(out, pad, field.left ? spare : 0);
}

static void put_number(FILE *out, struct blk_field field, uint64_t value, char pad)
{
	char digits[24], *at = digits + sizeof(digits) - 1;

	*at = '\0';
	do
		*--at = '0' + value % 10;
	while (value /= 10);
	put_text(out, field, at, pad);
}

static void put_name(FILE *out, struct blk_field field, const char *bytes)
{
	AUTO_FREE char *name = text_escape(bytes);

	put_text(out, field, name, ' ');
}

static bool is_zero(const uint8_t *bytes, size_t size)
{
	return !*bytes && !memcmp(bytes, bytes + 1, size - 1);
}

/* As in blkparse, two dots mean that the remaining bytes are zero. */
static void put_command(FILE *out, const struct blk_record *record)
{
	for (size_t i = 0; blk_has_payload(record) && i < record->payload_bytes; i++) {
		fprintf(out, "%s%02x", i ? " " : "", record->payload[i]);
		if (is_zero(record->payload + i, record->payload_bytes - i)) {
			fputs(" ..", out);
			break;
		}
	}
}

static uint64_t field_number(const struct blk_record *record, char letter)
{
	bool counts = record->action == BLK_SPLIT || record->action == BLK_UNPLUG ||
		      record->action == BLK_TIMER_UNPLUG;

	switch (letter) {
	case 'c':
		return record->cpu;
	case 'e':
		return record->error;
	case 'g':
		return record->cgroup;
	case 'm':
		return blk_minor(record->device);
	case 'M':
		return blk_major(record->device);
	case 'n':
		return record->bytes / SECTOR_BYTES;
	case 'N':
		return record->bytes;
	case 'p':
		return record->pid;
	case 's':
		return record->sequence;
	case 'S':
		return record->sector;
	case 'T':
		return record->time_ns / NS_PER_S;
	default:
		return counts ? record->number : 0;
	}
}

static void put_rwbs(FILE *out, struct blk_field field, const struct blk_record *record)
{
	enum io_op op = record->categories & BLK_TC_DISCARD ? OP_DISCARD : OP_READ;
	struct op_label label = op_label(op, blk_flags(record), record->bytes || record->unsized);
	int before = *label.s == 'F';
	char rare[2 * sizeof(label.s)];

	if (record->rare_op)
		snprintf(rare, sizeof(rare), "%.*s%s%s", before, label.s,
			 blk_rare_op_defs[record->rare_op].letters, label.s + before + 1);
	put_text(out, field, record->rare_op ? rare : label.s, ' ');
}

static void put_field(FILE *out, struct blk_field field, const struct blk_record *record,
		      const char *comm)
{
	switch (field.letter) {
	case '%':
		putc_unlocked('%', out);
		break;
	case 'a':
		put_text(out, field, blk_action_defs[record->action].letters, ' ');
		break;
	case 'C':
		put_name(out, field, *comm ? comm : "(null)");
		break;
	case 'd':
		put_rwbs(out, field, record);
		break;
	case 'D':
		put_number(out, (struct blk_field){ .width = 3 }, blk_major(record->device), ' ');
		putc_unlocked(',', out);
		put_number(out, (struct blk_field){ .width = 3, .left = true },
			   blk_minor(record->device), ' ');
		break;
	case 'P':
		put_command(out, record);
		break;
	case 't':
		put_number(out, (struct blk_field){ .width = field.width ?: 9 },
			   record->time_ns % NS_PER_S, '0');
		break;
	default:
		put_number(out, field, field_number(record, field.letter), ' ');
	}
}

/* The format has been checked. */
static void put_format(FILE *out, const char *format, const struct blk_record *record,
		       const char *comm)
{
	while (*format) {
		char c = *format++;

		if (c == '%' && *format)
			put_field(out, blk_parse_field(&format), record, comm);
		else if (c == '\\')
			putc_unlocked(ESCAPED[strcspn(ESCAPES, (char[]){ *format++, 0 })], out);
		else
			putc_unlocked(c, out);
	}
}

/* The default format of the part of a line that follows the header. */
static const char *default_details(const struct blk_record *record)
{
	bool has_blocks = record->bytes >= SECTOR_BYTES;
	bool ends = record->action == BLK_COMPLETE || record->action == BLK_REQUEUE;

	if (blk_has_payload(record) && record->payload_bytes)
		return ends ? "(%P) [%e]\n" : "%N (%P) [%C]\n";
	if (blk_has_payload(record))
		return ends ? "[%e]\n" : "%N [%C]\n";
	if (ends)
		return has_blocks ? "%S + %n [%e]\n" : "%S [%e]\n";
	if (record->action == BLK_UNPLUG || record->action == BLK_TIMER_UNPLUG)
		return "[%C] %U\n";
	if (record->action == BLK_SPLIT)
		return "%S / %U [%C]\n";
	return has_blocks ? "%S + %n [%C]\n" : "[%C]\n";
}

static void put_message(FILE *out, const struct blk_record *record)
{
	AUTO_FREE char *text = xasprintf("%.*s", (int)record->payload_bytes,
					 record->payload ? (const char *)record->payload : "");

	put_format(out, "%D %2c        0 %5T.%9t     0  m   N ", record, "");
	put_name(out, (struct blk_field){ 0 }, text);
	putc_unlocked('\n', out);
}

void blk_print(FILE *out, const struct blk_formats *formats, const struct blk_record *record,
	       const char *comm)
{
	if (formats->by_action[record->action]) {
		put_format(out, formats->by_action[record->action], record, comm);
	} else if (record->action == BLK_MESSAGE) {
		put_message(out, record);
	} else if (record->action == BLK_REMAP) {
		struct blk_record below = *record;

		below.device = record->to_device;
		put_format(out, HEADER "%S + %n", &below, comm);
		fprintf(out, " <- (%u,%u) %" PRIu64 "\n", blk_major(record->from_device),
			blk_minor(record->from_device), record->from_sector);
	} else {
		put_format(out, HEADER, record, comm);
		put_format(out, default_details(record), record, comm);
	}
}
