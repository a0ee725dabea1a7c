/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The columns that blkparse and the kernel's tracepoints print alike. */
#include "capture/capture.h"
#include "capture/text/line.h"

/*
 * In a pipe, blkparse counts from the first event that it gets, which need not be the earliest. It
 * prints an earlier time as 2^64 ns less the difference, with the seconds cut to 32 bits.
 */
#define BLKPARSE_WRAP_NS 1266874889709551616ULL

void set_blkparse_time(struct line *line, uint64_t time_ns)
{
	line->before_zero =
		time_ns < BLKPARSE_WRAP_NS && BLKPARSE_WRAP_NS - time_ns < BLK_MAX_BEFORE_ZERO_NS;
	line->record.time_ns = line->before_zero ? BLKPARSE_WRAP_NS - time_ns : time_ns;
}

bool take_action(struct scan *s, struct blk_record *record)
{
	struct scan word = take_letters(s);

	for (int action = BLK_QUEUE; scan_size(word) && action <= BLK_MESSAGE; action++) {
		const char *letters = blk_action_defs[action].letters;

		if (*letters == *word.at && scan_is(word, letters)) {
			record->action = action;
			record->categories |= blk_action_defs[action].category;
			return true;
		}
	}
	return false;
}

/* Takes the letters of an operation that has several. The longer of two that fit comes later. */
static void take_rare_op(struct scan *word, struct blk_record *record)
{
	for (int rare = NR_BLK_RARE_OPS - 1; rare > 0 && !record->rare_op; rare--)
		if (take(word, blk_rare_op_defs[rare].letters))
			record->rare_op = rare;
}

/*
 * F means a flush before the operation's letter, and FUA after it. B is an old kernel's barrier,
 * and U an atomic write. *op_letter is the first letter of the operation, or 0 if there is none.
 */
bool take_rwbs(struct scan *s, struct blk_record *record, char *op_letter)
{
	struct scan word = take_letters(s);
	uint16_t has = take(&word, "F") ? BLK_TC_FLUSH : 0;

	*op_letter = scan_size(word) ? *word.at : '\0';
	if (unlikely(scan_size(word) > 1 &&
		     (*op_letter == 'Z' || word.at[1] == 'Z' || word.at[1] == 'E')))
		take_rare_op(&word, record);
	if (unlikely(record->rare_op))
		has |= blk_rare_op_defs[record->rare_op].categories;
	else if (take(&word, "W"))
		has |= BLK_TC_WRITE;
	else if (take(&word, "D"))
		has |= BLK_TC_DISCARD | BLK_TC_WRITE;
	/* The tracepoints print the kernel's flush command as FF. */
	else if (take(&word, "R") || take(&word, "N") || take(&word, "F") || has)
		has |= BLK_TC_READ;
	else
		return false;
	for (; word.at < word.end; word.at++) {
		static const char letters[] = "FASMBEU";
		static const uint16_t meanings[] = {
			BLK_TC_FUA, BLK_TC_AHEAD, BLK_TC_SYNC, BLK_TC_META, BLK_TC_FLUSH, 0, 0
		};
		const char *letter = strchr(letters, *word.at);

		if (!letter)
			return false;
		has |= meanings[letter - letters];
	}
	record->categories |= has;
	return true;
}

/* "(12 00 24 00 ..)". Returns false only if the closing bracket is missing. */
bool take_command(struct scan *s, struct scan *hex)
{
	if (!take_sign(s, '('))
		return true;
	hex->at = s->at;
	hex->end = memchr(s->at, ')', scan_size(*s));
	if (hex->end)
		s->at = hex->end + 1;
	return hex->end;
}

/* Makes a record of I, D, R or C that of a passthrough command. */
void set_command(struct blk_record *record, uint32_t bytes)
{
	record->categories = (record->categories & ~BLK_TC_FS) | BLK_TC_PC;
	record->sector = 0;
	record->bytes = bytes;
}

bool take_blocks(struct scan *s, struct blk_record *record)
{
	uint64_t blocks;

	if (!take_number(s, UINT32_MAX / SECTOR_BYTES, &blocks))
		return false;
	record->bytes = blocks * SECTOR_BYTES;
	return true;
}

/* "SECTOR / REST". blkparse prints only 32 bits of the second, and so do the tracepoints. */
bool take_split(struct scan *s, struct blk_record *record)
{
	if (!take_number(s, UINT64_MAX, &record->sector) || !take_sign(s, '/') ||
	    !take_number(s, UINT64_MAX, &record->number))
		return false;
	record->bytes = (uint32_t)(record->number - record->sector) * SECTOR_BYTES;
	return true;
}

/* "<- (253,0) 4096" */
bool take_origin(struct scan *s, struct blk_record *record)
{
	record->to_device = record->device;
	return take_sign(s, '<') && take(s, "-") && take_sign(s, '(') &&
	       take_device(s, &record->from_device) && take(s, ")") &&
	       take_number(s, UINT64_MAX, &record->from_sector);
}

/*
 * A name may hold brackets, and so may whatever follows it on the line. It has at most 15 bytes,
 * unless it was escaped or converted to another encoding.
 */
static const char *find_name_end(struct scan s)
{
	size_t size = scan_size(s), longest = sizeof((struct blk_record){ 0 }.comm);

	return memrchr(s.at, ']', MIN(size, longest)) ?: memchr(s.at, ']', size);
}

/* "[ERROR]" for C and R, and "[NAME]" for the others. It may have been cut off. */
bool take_last_column(struct scan *s, struct line *line)
{
	struct blk_record *record = &line->record;
	bool opened = take_sign(s, '[');
	const char *end = opened ? find_name_end(*s) : NULL;
	uint32_t error;

	if (!end) {
		line->is_short = true;
		return opened || s->at == s->end;
	}
	if (record->action != BLK_COMPLETE && record->action != BLK_REQUEUE) {
		line->comm = (struct scan){ s->at, end };
		s->at = end + 1;
		return true;
	}
	if (!take_signed(s, &error) || !take(s, "]"))
		return false;
	record->error = error;
	return true;
}
