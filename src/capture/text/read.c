/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Reads a tracer's text, as people save and paste it. A line that does not resemble an event is
 * skipped: a prompt, a title, a comment, a summary. A line that resembles an event but cannot be
 * parsed counts as damage.
 */
#include <ctype.h>

#include "capture/capture.h"
#include "capture/text/line.h"

#define MAX_COMMAND_BYTES 256
#define CPU_SLOTS 1024

struct text_state {
	struct table names; /* of struct blk_name */
	uint64_t nr_lines;
	bool after_cr;
	bool starts_inside_major;
	enum syntax syntax; /* of its first event */
	bool has_short_lines;
	uint64_t first_ns, last_ns;
	uint64_t cpu_last_ns[CPU_SLOTS];
};

static const char *const syntax_names[NR_SYNTAXES] = {
	[SYNTAX_UNKNOWN] = "blkparse, ftrace, perf script or trace-cmd report",
	[SYNTAX_BLKPARSE] = "blkparse",
	[SYNTAX_BLK_TRACER] = "ftrace's blk tracer",
	[SYNTAX_TRACEPOINT] = "a block tracepoint",
	[SYNTAX_PERF] = "perf script",
	[SYNTAX_CUSTOM] = "blkparse -f",
};

void blk_text_open(struct blk_file *file)
{
	file->text = xcalloc(1, sizeof(*file->text));
	table_init(&file->text->names, sizeof(struct blk_name));
}

void blk_text_close(struct blk_file *file)
{
	if (file->text)
		table_destroy(&file->text->names);
	free(file->text);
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

	if (file->text->after_cr && source_starts_with(src, "\n", 1))
		src->at++;

	size_t size = MIN(source_fill(src, BLK_MAX_LINE_BYTES), BLK_MAX_LINE_BYTES);
	const char *text = (const char *)src->at, *end = find_line_end(text, size);

	if (unlikely(file->text->nr_lines == 1))
		file->text->starts_inside_major =
			starts_inside_major((struct scan){ text, text + size });
	*line = (struct scan){ text, end ?: text + size };
	*whole = end || size == BLK_MAX_LINE_BYTES;
	src->at = (const uint8_t *)line->end + !!end;
	file->text->after_cr = end && *end == '\r';
	return size;
}

/* What grep --color adds: ESC [ ... m, and ESC [ K. */
static struct scan without_colours(struct scan line, char plain[BLK_MAX_LINE_BYTES])
{
	char *out = plain;

	if (likely(!memchr(line.at, '\033', scan_size(line))))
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
 * Takes a byte order mark, the marks of a quotation, and blanks. Returns whether a comment follows.
 * A task's name may start with # too, but the tracers put blanks before it.
 */
static bool take_margin(struct scan *s)
{
	take(s, "\xef\xbb\xbf");

	const char *start = s->at;

	while (take_sign(s, '>'))
		start = s->at + take(&(struct scan){ s->at, s->end }, " ");

	struct scan rest = *s;
	uint32_t device;

	return take(&rest, "#") &&
	       (s->at == start || at_end(rest) || take(&rest, " ") || take_device(&rest, &device));
}

/* "2048 + 8 [fio]" with no time before it: the line has lost its start, or was wrapped. */
static bool is_end_of_event(struct scan s)
{
	struct scan whole = s;
	uint64_t blocks;

	return skip_past(&s, " + ") && take_number(&s, UINT32_MAX, &blocks) && skip_past(&s, "[") &&
	       !skip_past(&whole, ": ");
}

static enum line_kind parse_line(const struct blk_file *file, struct scan s, struct line *line)
{
	enum syntax known = file->text->syntax;
	bool tracer_first = known != SYNTAX_BLKPARSE;
	struct line second = { 0 };

	if (file->options->format)
		return parse_custom(file->options->format, s, line);

	enum line_kind kind = (tracer_first ? parse_tracer : parse_blkparse)(s, line);

	if (likely(kind == LINE_EVENT))
		return kind;

	enum line_kind other = (tracer_first ? parse_blkparse : parse_tracer)(s, &second);

	if (other == LINE_EVENT || kind == LINE_OTHER) {
		*line = second;
		kind = other;
	}
	/* A paste may well start in the middle of a line. */
	return kind == LINE_OTHER && known && is_end_of_event(s) ? LINE_BROKEN : kind;
}

/* "12 00 24 00 ..": the dots stand for zeroes. */
static size_t parse_command(struct scan hex, uint8_t command[MAX_COMMAND_BYTES])
{
	size_t size = 0;

	for (; size < MAX_COMMAND_BYTES && scan_size(hex) >= 2; skip_blanks(&hex)) {
		char pair[3] = { hex.at[0], hex.at[1] };

		command[size++] = isxdigit((unsigned char)*pair) ? strtoul(pair, NULL, 16) : 0;
		hex.at += 2;
	}
	return size;
}

static void keep_payload(struct blk_record *record, struct scan text)
{
	uint8_t command[MAX_COMMAND_BYTES];
	bool is_message = record->action == BLK_MESSAGE;

	record->payload_bytes = is_message ? scan_size(text) : parse_command(text, command);
	if (record->payload_bytes)
		record->payload = xmemdup(is_message ? (const void *)text.at : command,
					  record->payload_bytes);
}

/*
 * Whether the event needs a BLK_NAME before it, which this then makes. Lines of different CPUs may
 * change places when they are sorted, so a task is named again on each CPU.
 */
static bool make_name(struct text_state *text, const struct line *line, struct blk_record *out)
{
	const struct blk_record *event = &line->record;
	char comm[sizeof(event->comm)] = { 0 };

	if (!line->comm.at || scan_is(line->comm, "(null)") || scan_is(line->comm, "<...>"))
		return false;
	memcpy(comm, line->comm.at,
	       strnlen(line->comm.at, MIN(scan_size(line->comm), sizeof(comm) - 1)));

	struct blk_name *name = table_find(&text->names, event->pid);

	if (likely(name && name->cpu == event->cpu && name->tgid == line->tgid &&
		   !memcmp(name->comm, comm, sizeof(comm))))
		return false;
	*out = blk_name_record(event, comm);
	out->sequence = event->sequence;
	out->tgid = line->tgid;
	blk_names_take(&text->names, out);
	return true;
}

static void note_source(struct blk_file *file, const struct line *line)
{
	struct input_info *input = file->input;

	file->text->syntax = line->syntax;
	file->unnumbered = !line->numbered;
	if (line->syntax == SYNTAX_PERF)
		input->tracer = TRACER_PERF;
	else if (line->syntax == SYNTAX_TRACEPOINT && line->is_padded)
		input->tracer = TRACER_TRACE_CMD;
	else if (line->syntax != SYNTAX_BLKPARSE && line->syntax != SYNTAX_CUSTOM &&
		 input->tracer != TRACER_TRACE_CMD)
		input->tracer = TRACER_FTRACE;
	input->tick_ns = MAX(input->tick_ns, line->tick_ns);
}

/* Returns the number of records that it has filled. */
static size_t add_event(struct blk_file *file, struct line *line, struct blk_record *records)
{
	struct text_state *text = file->text;
	struct blk_record *record = &line->record;

	if (unlikely(!text->syntax))
		note_source(file, line);
	if (!blk_is_event(record) && !file->options->payloads)
		return 0;
	if (unlikely(line->before_zero))
		record->time_ns = file->zero_ns - MIN(record->time_ns, file->zero_ns);
	else
		record->time_ns += file->zero_ns;
	if (file->unnumbered)
		record->sequence = text->nr_lines;
	if (blk_has_payload(record) && file->options->payloads && line->payload.at)
		keep_payload(record, line->payload);
	file->input->short_lines += line->is_short;
	text->has_short_lines |= line->is_short;
	text->first_ns = text->first_ns ?: record->time_ns;
	text->last_ns = text->cpu_last_ns[record->cpu % CPU_SLOTS] = record->time_ns;

	size_t count = make_name(text, line, records);

	records[count] = *record;
	return count + 1;
}

static struct blk_record gap_here(const struct blk_file *file)
{
	return (struct blk_record){ .action = BLK_GAP, .sequence = file->text->nr_lines };
}

/* A tracer reports a CPU's loss when that is over. It began after the last event of that CPU. */
static size_t add_loss(struct blk_file *file, const struct line_loss *loss, struct blk_record *gaps)
{
	const struct text_state *text = file->text;
	struct input_info *input = file->input;
	uint64_t count = MIN(loss->count, UINT32_MAX);

	if (loss->oldest || (!text->syntax && loss->cpu != NO_CPU)) {
		input->overwritten += count;
		return 0;
	}
	input->losses++;
	input->lost_events += count;
	gaps[0] = gaps[1] = gap_here(file);
	if (loss->cpu == NO_CPU)
		return 1;
	gaps[0].time_ns = text->cpu_last_ns[loss->cpu % CPU_SLOTS] ?: text->first_ns;
	gaps[0].number = text->last_ns - MIN(gaps[0].time_ns, text->last_ns);
	/* The second tells the matcher from when on it can trust what is open. */
	gaps[1].time_ns = text->last_ns;
	return 2;
}

/* The start of a line, for a message. */
static void quote(char out[BLK_QUOTE_BYTES], struct scan s)
{
	size_t size = 0;

	drop_last_blanks(&s);
	for (; s.at < s.end && size < BLK_QUOTE_BYTES - sizeof("..."); s.at++)
		if (*s.at != ' ' || !size || out[size - 1] != ' ')
			out[size++] = *s.at ?: '?';
	snprintf(out + size, sizeof("..."), "%s", s.at < s.end ? "..." : "");
}

static void note_broken(struct blk_file *file, struct scan s, const char *fault)
{
	char text[BLK_QUOTE_BYTES], reason[128];

	quote(text, s);
	snprintf(reason, sizeof(reason), "is not an event as %s prints it by default",
		 syntax_names[file->text->syntax]);
	damage_note(file->input, "%s: line %" PRIu64 " %s: \"%s\"", file->src->name,
		    file->text->nr_lines, fault ?: reason, text);
}

/* Remembers the line that best shows what the text is, in case that it has no events. */
static void note_other(struct blk_file *file, struct scan s)
{
	struct unread_line *unread = file->unread;
	struct scan rest = s;
	size_t nr_digits = 0;

	if (take(&(struct scan){ s.at, s.end }, "cpus="))
		file->input->tracer = TRACER_TRACE_CMD;
	if (file->text->syntax || unread->has_figures || at_end(s))
		return;
	unread->in_iolog |= skip_past(&rest, "fio version ") && skip_past(&rest, " iolog");
	for (const char *at = s.at; at < s.end; at++)
		nr_digits += is_digit(*at);
	/* A title or a prompt is less to the point than the first line of figures. */
	unread->has_figures = nr_digits >= NS_DIGITS;
	if (unread->number && !unread->has_figures)
		return;
	unread->number = file->text->nr_lines;
	quote(unread->text, s);
}

/* Returns the number of records that it has filled, which is at most 2. */
static size_t read_line(struct blk_file *file, struct scan s, bool whole,
			struct blk_record *records)
{
	const struct text_state *text = file->text;
	struct line line = { 0 };
	struct line_loss loss;
	bool is_comment = take_margin(&s);
	enum line_kind kind = is_comment ? LINE_OTHER : parse_line(file, s, &line);

	if (kind == LINE_OTHER) {
		if (parse_loss(s, &loss))
			return add_loss(file, &loss, records);
		if (!is_comment)
			note_other(file, s);
		return 0;
	}
	/* The file ends inside the line, so its last number may have had more digits. */
	if (unlikely(!whole) &&
	    (kind == LINE_BROKEN || (line.is_short && !text->has_short_lines))) {
		file->input->cut = true;
		line.fault = "is cut off";
	} else if (unlikely(text->starts_inside_major) && text->nr_lines == 1) {
		line.fault = "seems to have lost the first digits of its device";
	} else if (likely(kind == LINE_EVENT)) {
		if (likely(line.syntax == text->syntax) || !text->syntax)
			return add_event(file, &line, records);
		line.fault = "is another tracer's than the lines before it; give each its own file";
	}
	note_broken(file, s, line.fault);
	*records = gap_here(file);
	return 1;
}

size_t blk_text_read(struct blk_file *file, struct blk_record *records, size_t room)
{
	char plain[BLK_MAX_LINE_BYTES];
	size_t count = 0;

	while (count + 2 <= room && !file->ended) {
		struct scan s;
		bool whole;

		file->text->nr_lines++;
		if (next_line(file, &s, &whole)) {
			count += read_line(file, without_colours(s, plain), whole, &records[count]);
			continue;
		}
		file->ended = true;
		if (damage_note_end(file->input, file->src, false))
			records[count++] = gap_here(file);
	}
	return count;
}
