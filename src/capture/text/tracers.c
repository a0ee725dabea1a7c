/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The lines of ftrace, trace-cmd report and perf script, up to the event's own fields:
 *
 *   reader-812   (   810) [001] d..1.   500.000300: block_rq_issue: 8,32 R ...
 *   reader-812     1d..1.  1300us+: block_rq_issue: 8,32 R ...       ftrace's latency format
 *   reader-812            [001] d..1.   500.000300:   8,32   D   R ...   ftrace's blk tracer
 *   reader  810/812       [001]         500.000300: block:block_rq_issue: 8,32 R ...
 *
 * A task's name may hold anything, and most columns are optional. So the parser finds the time,
 * and reads the columns before it from right to left.
 */
#include "capture/text/line.h"

#define MIN_DECIMALS 6
#define MIN_LATENCY_CONTEXT 8 /* bytes of the task, the CPU and the flags: "a-1 0d.." */

/* These three take from the end of what is left. */

static bool drop_sign(struct scan *s, char sign)
{
	if (s->at == s->end || s->end[-1] != sign)
		return false;
	s->end--;
	return true;
}

static struct scan drop_digits(struct scan *s)
{
	const char *end = s->end;

	while (s->at < s->end && is_digit(s->end[-1]))
		s->end--;
	return (struct scan){ s->end, end };
}

static bool drop_number(struct scan *s, uint64_t most, uint64_t *out)
{
	struct scan digits = drop_digits(s);

	return take_number(&digits, most, out);
}

/* "1300us+": the latency format marks a long time to the next line with a sign. */
static bool drop_microseconds(struct scan *s, struct line *line)
{
	struct scan rest = *s;
	uint64_t us;

	if (scan_size(rest) && rest.end[-1] && strchr("$@*#!+", rest.end[-1]))
		rest.end--;
	drop_last_blanks(&rest);
	if (!drop_sign(&rest, 's') || !drop_sign(&rest, 'u') ||
	    !drop_number(&rest, MAX_FILE_TIME_NS / NS_PER_US / 2, &us) ||
	    scan_size(rest) < MIN_LATENCY_CONTEXT)
		return false;
	line->record.time_ns = us * NS_PER_US;
	line->tick_ns = NS_PER_US;
	*s = rest;
	return true;
}

/* All tracers print six decimals or more. That leaves a name too little room to pass for a line. */
static bool drop_time(struct scan *s, struct line *line)
{
	struct scan time = *s;

	if (scan_size(drop_digits(s)) < MIN_DECIMALS || !drop_sign(s, '.')) {
		*s = time;
		return drop_microseconds(s, line);
	}
	drop_digits(s);
	time.at = s->end;
	return take_time(&time, &line->record.time_ns, &line->tick_ns);
}

/* Without the column of the CPU, perf's line has the thread there, and brackets are the name's. */
static bool ends_with_thread(struct scan s)
{
	drop_last_blanks(&s);
	return scan_size(drop_digits(&s)) && (drop_sign(&s, ' ') || drop_sign(&s, '/'));
}

/* "[001]", and any flags after it; or the latency format's "1d..1.". */
static void drop_cpu(struct scan *s, struct line *line)
{
	const char *open = memrchr(s->at, '[', scan_size(*s));
	struct scan column = { open ? open + 1 : s->end, s->end };
	uint64_t cpu;

	if (take_number(&column, UINT16_MAX, &cpu) && column.at - open > 3 && take(&column, "]") &&
	    !ends_with_thread(column)) {
		line->record.cpu = cpu;
		s->end = open;
		return;
	}
	if (line->syntax == SYNTAX_PERF)
		return;
	drop_last_blanks(s);
	for (column = *s; scan_size(column) && (unsigned char)column.end[-1] > ' ';)
		column.end--;
	column = (struct scan){ column.end, s->end };

	const char *start = column.at;

	if (take_number(&column, UINT16_MAX, &cpu) && scan_size(column) >= 3) {
		line->record.cpu = cpu;
		s->end = start;
	}
}

/* "(  810)", or "(-------)" if ftrace does not know the task's process. */
static void drop_tgid(struct scan *s, struct line *line)
{
	const char *open = drop_sign(s, ')') ? memrchr(s->at, '(', scan_size(*s)) : NULL;
	uint64_t tgid;

	if (!open)
		return;
	if (take_number(&(struct scan){ open + 1, s->end }, UINT32_MAX, &tgid))
		line->tgid = tgid;
	s->end = open;
	drop_last_blanks(s);
}

/* The name in the event's own last column is better than this one, which is looked up later. */
static void drop_task(struct scan *s, struct line *line)
{
	uint64_t pid, tgid;

	drop_last_blanks(s);
	if (line->syntax != SYNTAX_PERF)
		drop_tgid(s, line);
	if (!drop_number(s, UINT32_MAX, &pid))
		return;
	if (line->syntax != SYNTAX_PERF) {
		line->record.pid = drop_sign(s, '-') ? pid : 0;
		return;
	}
	if (drop_sign(s, '/')) {
		if (!drop_number(s, UINT32_MAX, &tgid))
			return;
		line->tgid = tgid;
	}
	/* Otherwise the digits are the end of a name, or the -1 of a task that has exited. */
	if (s->at == s->end || (unsigned char)s->end[-1] <= ' ' || s->end[-1] == '\xa0')
		line->record.pid = pid;
}

/* With the option blk_cgroup, a cgroup's number or path comes between the device and the action. */
static enum line_kind parse_blk_tracer(struct scan s, struct line *line)
{
	struct scan rest = s, word = take_word(&rest);

	if (memchr(word.at, ',', scan_size(word)) || take(&word, "/") || take(&word, "<"))
		s = rest;
	line->syntax = SYNTAX_BLK_TRACER;
	return take_blkparse_event(&s, line) ? LINE_EVENT : LINE_BROKEN;
}

/* Takes "block_rq_issue:", or perf's "block:block_rq_issue:" with the period that may precede it.
 */
static const struct tracepoint *take_event_name(struct scan *s, struct line *line)
{
	uint64_t period;

	skip_blanks(s);
	if (at_digit(s) && take_number(s, UINT64_MAX, &period))
		skip_blanks(s);
	line->syntax = take(s, "block:") ? SYNTAX_PERF : SYNTAX_TRACEPOINT;

	const char *colon = take(s, "block_") ? memchr(s->at, ':', scan_size(*s)) : NULL;

	if (!colon)
		return NULL;

	struct scan name = { s->at, colon };

	s->at = colon + 1;
	line->is_padded = take(s, "  ");
	return tracepoint_named(name);
}

static enum line_kind parse_event(struct scan s, struct line *line)
{
	struct scan rest = s;
	const struct tracepoint *tracepoint = take_event_name(&rest, line);

	if (tracepoint)
		return parse_tracepoint(tracepoint, rest, line);
	return take_device(&s, &line->record.device) ? parse_blk_tracer(s, line) : LINE_OTHER;
}

/* Finds the first colon after a time. `s` is left after it, and `context` ends before the time. */
static bool take_time_column(struct scan *s, struct scan *context, struct line *line)
{
	const char *start = s->at;

	while (skip_past(s, ":")) {
		*context = (struct scan){ start, s->at - 1 };
		if (drop_time(context, line))
			return true;
	}
	return false;
}

/* Looks for an event in a line without a time, to say what is wrong with it. */
static enum line_kind parse_untimed(struct scan s, struct line *line)
{
	for (struct scan rest = s;;) {
		struct scan before = { s.at, rest.at - (rest.at > s.at) };
		bool has_ticks = scan_size(drop_digits(&before)) && scan_size(before) &&
				 (before.end[-1] == ' ' || before.end[-1] == '\t');

		*line = (struct line){ 0 };
		if (parse_event(rest, line) == LINE_EVENT &&
		    (has_ticks || line->syntax != SYNTAX_BLK_TRACER)) {
			line->fault =
				has_ticks ?
					"has a time in ticks of unknown length; set trace_clock to local or mono" :
					"has no time before the event";
			return LINE_BROKEN;
		}
		if (!skip_past(&rest, ":"))
			return LINE_OTHER;
	}
}

enum line_kind parse_tracer(struct scan s, struct line *line)
{
	struct scan rest = s, context;

	if (!take_time_column(&rest, &context, line))
		return parse_untimed(s, line);

	enum line_kind kind = parse_event(rest, line);

	if (kind != LINE_EVENT)
		return kind;
	drop_cpu(&context, line);
	drop_task(&context, line);
	/* A second time shows that a line break is missing. */
	return line->record.action != BLK_MESSAGE &&
			       take_time_column(&rest, &context, &(struct line){ 0 }) ?
		       LINE_BROKEN :
		       LINE_EVENT;
}

/* ftrace: "CPU:1 [LOST 12 EVENTS]". trace-cmd: "CPU:1 [12 EVENTS DROPPED]". The count may lack. */
static bool parse_cpu_loss(struct scan s, struct line_loss *loss)
{
	uint64_t cpu;

	if (!skip_past(&s, "CPU:") || !take_number(&s, UINT16_MAX, &cpu) || !take_sign(&s, '['))
		return false;
	loss->cpu = cpu;
	take(&s, "LOST");
	take_number(&s, UINT64_MAX, &loss->count);
	return scan_is(take_letters(&s), "EVENTS");
}

/*
 * Once any CPU's buffer has wrapped, ftrace marks where the events of each CPU begin. Before that
 * line, the file may lack what that CPU did.
 */
static bool parse_buffer_start(struct scan s, struct line_loss *loss)
{
	uint64_t cpu;

	if (!skip_past(&s, "#####") || !scan_is(take_letters(&s), "CPU") ||
	    !take_number(&s, UINT16_MAX, &cpu))
		return false;
	loss->cpu = cpu;
	return scan_is(take_letters(&s), "buffer");
}

/* In the header of ftrace's file `trace`: "entries-in-buffer/entries-written: 90/5000". */
static bool parse_entries(struct scan s, struct line_loss *loss)
{
	uint64_t kept, written;

	if (!skip_past(&s, "/entries-written:") || !take_number(&s, UINT64_MAX, &kept) ||
	    !take(&s, "/") || !take_number(&s, UINT64_MAX, &written) || written <= kept)
		return false;
	loss->count = written - kept;
	loss->oldest = true;
	return true;
}

/* perf script's line with --show-lost-events, or else the warning that it ends with. */
static bool parse_perf_loss(struct scan s, struct line_loss *loss)
{
	const char *start = s.at;
	struct line line = { .syntax = SYNTAX_PERF };
	struct scan context;

	if (!skip_past(&s, "PERF_RECORD_LOST"))
		return skip_past(&s, " events and lost ") && skip_past(&s, " chunks");
	if (take_time_column(&(struct scan){ start, s.at }, &context, &line))
		drop_cpu(&context, &line);
	loss->cpu = line.record.cpu;
	return scan_is(take_letters(&s), "lost") && take_number(&s, UINT64_MAX, &loss->count);
}

bool parse_loss(struct scan s, struct line_loss *loss)
{
	static bool (*const parsers[])(struct scan,
				       struct line_loss *) = { parse_cpu_loss, parse_buffer_start,
							       parse_entries, parse_perf_loss };

	for (size_t i = 0; i < ARRAY_SIZE(parsers); i++) {
		*loss = (struct line_loss){ .cpu = NO_CPU };
		if (parsers[i](s, loss))
			return true;
	}
	return false;
}
