/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * blkparse's default lines, which btrace prints too:
 *
 *   8,32   1       17     0.000203000   700  D   R 1000 + 8 [reader]
 *
 * With its option blk_classic, ftrace's blk tracer prints the same without the sequence number.
 */
#include "capture/text/line.h"

/* "SECTOR + BLOCKS", or less for what moves no data or is a SCSI command. */
static bool take_range(struct scan *s, struct blk_record *record)
{
	bool ends = record->action == BLK_COMPLETE || record->action == BLK_REQUEUE;
	bool is_command = ends;

	skip_blanks(s);
	if (at_digit(s)) {
		if (!take_number(s, UINT64_MAX, &record->sector))
			return false;
		is_command = !ends;
		if (take_sign(s, '+')) {
			if (!take_blocks(s, record))
				return false;
			is_command = false;
		}
	}
	if (!blk_is_request(record->action))
		return !is_command;
	record->categories |= BLK_TC_FS;
	if (is_command)
		set_command(record, record->sector);
	return true;
}

/*
 * Without its last column, a line that was cut inside its range looks like that of a command or a
 * flush. Only a flush, or what has no letter for data, can be told from it.
 */
static bool lacks_range(const struct line *line, char op_letter)
{
	const struct blk_record *record = &line->record;

	if (blk_has_payload(record))
		return !line->payload.at && op_letter != 'N';
	return !record->bytes && op_letter != 'N' && op_letter != 'Z' &&
	       !(record->categories & BLK_TC_FLUSH) &&
	       !(op_letter == 'W' && record->action == BLK_COMPLETE);
}

bool take_blkparse_event(struct scan *s, struct line *line)
{
	struct blk_record *record = &line->record;
	char op_letter;

	if (!take_action(s, record) || !take_rwbs(s, record, &op_letter))
		return false;
	switch (record->action) {
	case BLK_MESSAGE:
		take(s, " ");
		line->payload = *s;
		return true;
	case BLK_ZONE_PLUG:
	case BLK_ZONE_UNPLUG:
		return true;
	case BLK_SPLIT:
		return take_split(s, record) && take_last_column(s, line);
	case BLK_REMAP:
		return take_range(s, record) && take_origin(s, record);
	case BLK_UNPLUG:
	case BLK_TIMER_UNPLUG:
		return take_last_column(s, line) && (line->is_short || at_end(*s) ||
						     take_number(s, UINT32_MAX, &record->number));
	}
	/* Round brackets hold a SCSI command, or the time that blkparse -t adds. */
	if (!take_range(s, record) || !take_command(s, &line->payload) ||
	    !take_last_column(s, line))
		return false;
	record->unsized = blk_has_payload(record) && !record->bytes && op_letter == 'R';
	return !(line->is_short && lacks_range(line, op_letter));
}

/* Whether it has a time as blkparse prints one, followed by a pid and an action. */
static bool resembles_event(struct scan s)
{
	for (const char *dot; (dot = memchr(s.at, '.', scan_size(s)));) {
		struct blk_record record = { 0 };
		uint64_t number;

		s.at = dot + 1;

		struct scan rest = s;

		if (take_number(&rest, NS_PER_S, &number) && rest.at - s.at == NS_DIGITS &&
		    take_number(&rest, UINT32_MAX, &number) && take_action(&rest, &record))
			return true;
	}
	return false;
}

/* A line may start with grep's "FILE:LINE:". */
static bool take_start(struct scan *s, uint32_t *device)
{
	for (struct scan rest = *s;; rest = *s) {
		if (take_device(&rest, device)) {
			skip_blanks(&rest);
			*s = rest;
			return at_digit(s);
		}

		const char *colon = memchr(s->at, ':', scan_size(*s));

		if (!colon || memchr(s->at, ' ', colon - s->at))
			return false;
		s->at = colon + 1;
	}
}

/*
 * Whether a paste starts with the "9,0" of "259,0". blkparse would have put blanks before so short
 * a number, but a paste may lose those too, so the lines that follow must never have it whole.
 */
bool starts_inside_major(struct scan text)
{
	struct scan rest = text;
	uint32_t device;
	bool is_end_of_another = false;

	if (!at_digit(&rest) || !take_device(&rest, &device) || !take(&rest, " "))
		return false;

	size_t size = rest.at - text.at;

	for (const char *at; (at = memmem(rest.at, scan_size(rest), text.at, size));
	     rest.at = at + size) {
		if (!is_digit(at[-1]))
			return false;
		is_end_of_another = true;
	}
	return is_end_of_another;
}

enum line_kind parse_blkparse(struct scan s, struct line *line)
{
	struct blk_record *record = &line->record;
	uint64_t cpu, pid, time_ns;
	struct scan whole = s;

	if (!take_start(&s, &record->device))
		return resembles_event(whole) ? LINE_BROKEN : LINE_OTHER;
	if (!take_number(&s, UINT16_MAX, &cpu))
		return LINE_BROKEN;

	struct scan after_cpu = s;

	line->numbered = take_signed(&s, &record->sequence) && !take(&s, ".");
	line->syntax = line->numbered ? SYNTAX_BLKPARSE : SYNTAX_BLK_TRACER;
	if (!line->numbered)
		s = after_cpu;
	if (!take_time(&s, &time_ns, &line->tick_ns) || !take_number(&s, UINT32_MAX, &pid))
		return LINE_BROKEN;
	set_blkparse_time(line, time_ns);
	record->cpu = cpu;
	record->pid = pid;

	/* blkparse 1.3 puts the cgroup of a scheduler's message before it, as two numbers. */
	struct scan after_cgroup = s;
	uint64_t cgroup;

	if (take_number(&after_cgroup, UINT64_MAX, &cgroup) && take_sign(&after_cgroup, ',') &&
	    take_number(&after_cgroup, UINT64_MAX, &cgroup))
		s = after_cgroup;

	struct scan details = s;

	if (!take_blkparse_event(&s, line))
		return LINE_BROKEN;
	/* Two lines have been joined, because a line break is missing. */
	return record->action != BLK_MESSAGE && resembles_event(details) ? LINE_BROKEN : LINE_EVENT;
}
