/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Reads blkparse's default output, as people save it. A line that does not resemble an event is
 * skipped: a prompt, a title, a comment, the summary. A line that resembles an event but cannot be
 * parsed counts as damage.
 */
#include <ctype.h>

#include "capture/capture.h"

#define NS_DIGITS 9
#define MAX_COMMAND_BYTES 256

/* What is left of a line. */
struct scan {
	const char *at, *end;
};

static bool take(struct scan *s, const char *text)
{
	size_t len = strlen(text);

	if ((size_t)(s->end - s->at) < len || memcmp(s->at, text, len) != 0)
		return false;
	s->at += len;
	return true;
}

/* Web pages turn blanks into no-break spaces. */
static void skip_blanks(struct scan *s)
{
	while (s->at < s->end) {
		if (*s->at == ' ' || *s->at == '\t' || *s->at == '\xa0')
			s->at++;
		else if (*s->at != '\xc2' || !take(s, "\xc2\xa0"))
			break;
	}
}

static bool take_sign(struct scan *s, char sign)
{
	skip_blanks(s);
	if (s->at == s->end || *s->at != sign)
		return false;
	s->at++;
	return true;
}

static bool at_digit(const struct scan *s)
{
	return s->at < s->end && *s->at >= '0' && *s->at <= '9';
}

static bool take_number(struct scan *s, uint64_t most, uint64_t *out)
{
	uint64_t value = 0;

	skip_blanks(s);
	if (!at_digit(s))
		return false;
	for (; at_digit(s); s->at++)
		if (__builtin_mul_overflow(value, 10, &value) ||
		    __builtin_add_overflow(value, *s->at - '0', &value))
			return false;
	*out = value;
	return value <= most;
}

/* blkparse prints 32-bit sequence numbers and errors with a sign. */
static bool take_signed(struct scan *s, uint32_t *out)
{
	bool negative = take_sign(s, '-');
	uint64_t value;

	if (!take_number(s, UINT32_MAX, &value))
		return false;
	*out = negative ? -value : value;
	return true;
}

static bool take_device(struct scan *s, uint32_t *device)
{
	uint64_t major, minor;

	if (!take_number(s, BLK_MAX_MAJOR, &major) || !take_sign(s, ',') ||
	    !take_number(s, BLK_MAX_MINOR, &minor))
		return false;
	*device = blk_device(major, minor);
	return true;
}

static bool take_time(struct scan *s, uint64_t *time_ns)
{
	uint64_t seconds, ns = 0;

	if (!take_number(s, MAX_FILE_TIME_NS / NS_PER_S - 1, &seconds) || !take(s, "."))
		return false;
	for (int digit = 0; digit < NS_DIGITS; digit++)
		ns = ns * 10 + (at_digit(s) ? *s->at++ - '0' : 0);
	*time_ns = seconds * NS_PER_S + ns;
	return !at_digit(s);
}

static struct scan take_letters(struct scan *s)
{
	skip_blanks(s);

	struct scan word = { s->at, s->at };

	while (s->at < s->end && (*s->at | 0x20) >= 'a' && (*s->at | 0x20) <= 'z')
		word.end = ++s->at;
	return word;
}

static bool take_action(struct scan *s, struct blk_record *record)
{
	struct scan word = take_letters(s);
	size_t len = word.end - word.at;

	for (int action = BLK_QUEUE; len && action <= BLK_MESSAGE; action++) {
		const char *letters = blk_action_defs[action].letters;

		if (*letters == *word.at && strlen(letters) == len &&
		    !memcmp(letters, word.at, len)) {
			record->action = action;
			record->categories = blk_action_defs[action].category;
			return true;
		}
	}
	return false;
}

/* F means a flush before the operation's letter, and FUA after it. B is an old kernel's barrier. */
static bool take_rwbs(struct scan *s, struct blk_record *record)
{
	struct scan word = take_letters(s);
	uint16_t has = take(&word, "F") ? BLK_TC_FLUSH : 0;

	if (take(&word, "W"))
		has |= BLK_TC_WRITE;
	else if (take(&word, "D"))
		has |= BLK_TC_DISCARD | BLK_TC_WRITE;
	else if (take(&word, "R") || take(&word, "N") || has)
		has |= BLK_TC_READ;
	else
		return false;
	for (; word.at < word.end; word.at++) {
		static const char letters[] = "FASMBE";
		static const uint16_t meanings[] = { BLK_TC_FUA,  BLK_TC_AHEAD, BLK_TC_SYNC,
						     BLK_TC_META, BLK_TC_FLUSH, 0 };
		const char *letter = strchr(letters, *word.at);

		if (!letter)
			return false;
		has |= meanings[letter - letters];
	}
	record->categories |= has;
	return true;
}

static void keep_payload(const struct blk_file *file, struct blk_record *record, const void *data,
			 size_t size)
{
	if (!file->keep_payloads || !size)
		return;
	record->payload = xmemdup(data, size);
	record->payload_bytes = size;
}

/* "12 00 24 00 ..": the dots stand for zeroes. */
static size_t parse_command(struct scan hex, uint8_t command[MAX_COMMAND_BYTES])
{
	size_t size = 0;

	for (; size < MAX_COMMAND_BYTES && hex.end - hex.at >= 2; skip_blanks(&hex)) {
		char pair[3] = { hex.at[0], hex.at[1] };

		command[size++] = isxdigit((unsigned char)*pair) ? strtoul(pair, NULL, 16) : 0;
		hex.at += 2;
	}
	return size;
}

/* Up to the first `close` for "(", and up to the last for "[", as a name may hold anything. */
static bool take_bracketed(struct scan *s, char open, char close, struct scan *inside)
{
	if (!take_sign(s, open))
		return false;

	size_t left = s->end - s->at;
	const char *end = open == '[' ? memrchr(s->at, close, left) : memchr(s->at, close, left);

	if (!end)
		return false;
	*inside = (struct scan){ s->at, end };
	s->at = end + 1;
	return true;
}

/* "SECTOR + BLOCKS", "SECTOR / REST", or less for what moves no data or is a SCSI command. */
static bool take_range(struct scan *s, struct blk_record *record)
{
	bool ends = record->action == BLK_COMPLETE || record->action == BLK_REQUEUE;
	bool is_command = ends;
	uint64_t blocks;

	skip_blanks(s);
	if (at_digit(s)) {
		if (!take_number(s, UINT64_MAX, &record->sector))
			return false;
		if (record->action == BLK_SPLIT)
			return take_sign(s, '/') && take_number(s, UINT64_MAX, &record->number);
		is_command = !ends;
		if (take_sign(s, '+')) {
			if (!take_number(s, UINT32_MAX / SECTOR_BYTES, &blocks))
				return false;
			record->bytes = blocks * SECTOR_BYTES;
			is_command = false;
		}
	} else if (record->action == BLK_SPLIT) {
		return false;
	}
	if (!blk_is_request(record->action))
		return !is_command;
	record->categories |= is_command ? BLK_TC_PC : BLK_TC_FS;
	if (is_command) {
		record->bytes = record->sector;
		record->sector = 0;
	}
	return true;
}

/* All that follows the RWBS column. */
static bool take_details(const struct blk_file *file, struct scan *s, struct blk_record *record,
			 struct scan *comm)
{
	struct scan round = { 0 }, square;
	uint32_t error;

	if (record->action == BLK_MESSAGE) {
		take(s, " ");
		keep_payload(file, record, s->at, s->end - s->at);
		return true;
	}
	if (!take_range(s, record))
		return false;
	if (record->action == BLK_REMAP) {
		record->to_device = record->device;
		return take_sign(s, '<') && take(s, "-") && take_sign(s, '(') &&
		       take_device(s, &record->from_device) && take(s, ")") &&
		       take_number(s, UINT64_MAX, &record->from_sector);
	}
	/* The time that blkparse -t adds, or a SCSI command. */
	take_bracketed(s, '(', ')', &round);
	if (!take_bracketed(s, '[', ']', &square))
		return false;
	if (record->action == BLK_COMPLETE || record->action == BLK_REQUEUE) {
		if (!take_signed(&square, &error) ||
		    !(square.at == square.end || *square.at == ']'))
			return false;
		record->error = error;
	} else {
		*comm = square;
	}
	if (record->action == BLK_UNPLUG || record->action == BLK_TIMER_UNPLUG)
		return take_number(s, UINT32_MAX, &record->number);
	if (record->action == BLK_SPLIT) /* blkparse prints only 32 bits of the second sector */
		record->bytes = (uint32_t)(record->number - record->sector) * SECTOR_BYTES;
	if (blk_has_payload(record) && round.at) {
		uint8_t command[MAX_COMMAND_BYTES];

		keep_payload(file, record, command, parse_command(round, command));
	}
	return true;
}

/* Whether it has a time as blkparse prints one, followed by a pid and an action. */
static bool resembles_event(struct scan s)
{
	for (const char *dot; s.at && (dot = memchr(s.at, '.', s.end - s.at));) {
		struct blk_record record;
		uint64_t number;

		s.at = dot + 1;

		struct scan rest = s;

		if (take_number(&rest, NS_PER_S, &number) && rest.at - s.at == NS_DIGITS &&
		    take_number(&rest, UINT32_MAX, &number) && take_action(&rest, &record))
			return true;
	}
	return false;
}

/* A line may start with the marks of a quotation, or with grep's "FILE:LINE:". */
static bool take_start(struct scan *s, uint32_t *device)
{
	while (take_sign(s, '>'))
		;
	for (struct scan rest = *s;; rest = *s) {
		if (take_device(&rest, device)) {
			skip_blanks(&rest);
			*s = rest;
			return at_digit(s);
		}

		const char *colon = memchr(s->at, ':', s->end - s->at);

		if (!colon || memchr(s->at, ' ', colon - s->at))
			return false;
		s->at = colon + 1;
	}
}

enum line_kind {
	LINE_OTHER,
	LINE_EVENT,
	LINE_BROKEN,
};

static enum line_kind parse_line(const struct blk_file *file, struct scan s,
				 struct blk_record *record, struct scan *comm)
{
	uint64_t cpu, pid;
	struct scan whole = s;

	take(&s, "\xef\xbb\xbf");
	if (take_sign(&s, '#'))
		return LINE_OTHER;
	if (!take_start(&s, &record->device))
		return resembles_event(whole) ? LINE_BROKEN : LINE_OTHER;
	if (!take_number(&s, UINT16_MAX, &cpu) || !take_signed(&s, &record->sequence) ||
	    !take_time(&s, &record->time_ns) || !take_number(&s, UINT32_MAX, &pid))
		return LINE_BROKEN;
	record->cpu = cpu;
	record->pid = pid;

	struct scan details = s;

	if (!take_action(&s, record) || !take_rwbs(&s, record) ||
	    !take_details(file, &s, record, comm))
		return LINE_BROKEN;
	/* Two lines have been joined, because a line break is missing. */
	return record->action != BLK_MESSAGE && resembles_event(details) ? LINE_BROKEN : LINE_EVENT;
}

static const char *find_line_end(const char *text, size_t size)
{
	const char *lf = memchr(text, '\n', size);

	return memchr(text, '\r', lf ? (size_t)(lf - text) : size) ?: lf;
}

/* A line ends at LF, CR or both. One that is too long comes in pieces. */
static bool next_line(struct blk_file *file, struct scan *line, bool *whole)
{
	struct source *src = file->src;

	if (file->after_cr && source_starts_with(src, "\n", 1))
		src->at++;

	size_t size = MIN(source_fill(src, BLK_MAX_LINE_BYTES), BLK_MAX_LINE_BYTES);
	const char *text = (const char *)src->at, *end = find_line_end(text, size);

	*line = (struct scan){ text, end ?: text + size };
	*whole = end || size == BLK_MAX_LINE_BYTES;
	src->at = (const uint8_t *)line->end + !!end;
	file->after_cr = end && *end == '\r';
	return size;
}

/* What grep --color adds: ESC [ ... m, and ESC [ K. */
static struct scan without_colours(struct scan line, char plain[BLK_MAX_LINE_BYTES])
{
	char *out = plain;

	if (likely(!memchr(line.at, '\033', line.end - line.at)))
		return line;
	while (line.at < line.end) {
		struct scan code = line;

		if (take(&code, "\033[")) {
			while (at_digit(&code) || (code.at < code.end && *code.at == ';'))
				code.at++;
			if (take(&code, "m") || take(&code, "K")) {
				line = code;
				continue;
			}
		}
		*out++ = *line.at++;
	}
	return (struct scan){ plain, out };
}

/*
 * Inserts a BLK_NAME before the event if the process's name has changed. Returns the number of
 * records filled.
 */
static size_t add_name(struct blk_file *file, struct blk_record *records, struct scan comm)
{
	char name[sizeof(records->comm)] = { 0 };
	struct scan rest = comm;

	if (!comm.at || (take(&rest, "(null)") && rest.at == rest.end))
		return 1;
	memcpy(name, comm.at,
	       strnlen(comm.at, MIN((size_t)(comm.end - comm.at), sizeof(name) - 1)));
	if (!blk_names_set(&file->names, records->pid, name))
		return 1;
	records[1] = records[0];
	records[0] = blk_name_record(&records[1], name);
	return 2;
}

size_t blk_text_read(struct blk_file *file, struct blk_record *records, size_t room)
{
	static const struct blk_record gap = { .action = BLK_GAP };
	char plain[BLK_MAX_LINE_BYTES];
	size_t count = 0;

	while (count + 2 <= room && !file->ended) {
		struct blk_record *record = &records[count];
		struct scan line, comm = { 0 };
		bool whole;

		if (!next_line(file, &line, &whole)) {
			file->ended = true;
			if (damage_note_end(file->input, file->src, false))
				records[count++] = gap;
			break;
		}
		file->line++;
		*record = (struct blk_record){ 0 };

		enum line_kind kind = parse_line(file, without_colours(line, plain), record, &comm);

		if (kind == LINE_BROKEN) {
			if (blk_has_payload(record))
				free(record->payload);
			file->input->cut |= !whole;
			damage_note(file->input, "%s: line %" PRIu64 " %s", file->src->name,
				    file->line,
				    whole ? "is not an event as blkparse prints it by default" :
					    "is cut off");
			records[count++] = gap;
		} else if (kind == LINE_EVENT && (blk_is_event(record) || file->keep_payloads)) {
			count += add_name(file, record, comm);
		}
	}
	return count;
}
