/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "report/text/text_writer.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#define BOLD "\033[1m"
#define RED "\033[1;31m"
#define PLAIN "\033[0m"
#define WRAP_INDENT 4

void writer_styled(struct text_writer *writer, enum line_style style, const char *fmt, ...)
{
	const char *escape = style == LINE_ALERT ? RED : BOLD;
	bool styled = style != LINE_PLAIN && writer->colour;
	char line[1024];
	va_list args;

	va_start(args, fmt);
	size_t len = MIN((size_t)vsnprintf(line, sizeof(line), fmt, args), sizeof(line) - 1);
	va_end(args);

	while (len && line[len - 1] == ' ')
		len--;
	fprintf(writer->out, "%s%s%.*s%s\n", style == LINE_HEADING ? "\n" : "",
		styled ? escape : "", (int)len, line, styled ? PLAIN : "");
}

/* The longest start of text within `room` bytes that does not end inside a character. */
static size_t whole_characters(const char *text, size_t room)
{
	while (room && (text[room] & 0xc0) == 0x80)
		room--;
	return room;
}

static void wrap(struct text_writer *writer)
{
	writer->column = fprintf(writer->out, "\n%*s", WRAP_INDENT, "") - 1;
}

void writer_phrase(struct text_writer *writer, const char *separator, const char *fmt, ...)
{
	const size_t width = TEXT_COLUMNS - 1; /* leaves room for a separator's comma */
	char raw[1024];
	va_list args;

	va_start(args, fmt);
	vsnprintf(raw, sizeof(raw), fmt, args);
	va_end(args);

	AUTO_FREE char *escaped = text_escape(raw);
	const char *text = escaped;

	if (writer->column) {
		size_t mark = strcspn(separator, " ");
		bool fits = writer->column + strlen(separator) + strlen(text) <= width;

		writer->column += fprintf(writer->out, "%.*s",
					  (int)(fits ? strlen(separator) : mark), separator);
		if (!fits)
			wrap(writer);
	}
	while (writer->column + strlen(text) > width) {
		size_t room = width - writer->column;
		const char *blank = memrchr(text + 1, ' ', room);
		size_t len = blank ? (size_t)(blank - text) : whole_characters(text, room);

		fwrite(text, 1, len, writer->out);
		text += len + !!blank;
		wrap(writer);
	}
	writer->column += fprintf(writer->out, "%s", text);
}

void writer_end(struct text_writer *writer)
{
	if (writer->column)
		fputc('\n', writer->out);
	writer->column = 0;
}

void writer_table_head(struct text_writer *writer, const char *title)
{
	writer_heading(writer, "%-35s %12s %9s %9s %9s %9s %9s", title, "count", "mean", "p50",
		       "p99", "p99.9", "max");
}

void writer_table_row(struct text_writer *writer, const char *label, const char *meaning,
		      const struct dist *dist, const char *absent)
{
	if (!dist->count) {
		writer_line(writer, "  %-6s %-26s %12d   %s", label, meaning, 0, absent);
		return;
	}
	writer_line(writer, "  %-6s %-26s %12" PRIu64 " %9s %9s %9s %9s %9s", label, meaning,
		    dist->count, text_ns(dist->mean).s, text_ns(dist->p50).s, text_ns(dist->p99).s,
		    text_ns(dist->p999).s, text_ns(dist->max).s);
}

char *writer_name(const char *bytes, size_t columns)
{
	char *name = text_escape(bytes);

	if (strlen(name) > columns)
		memcpy(name + whole_characters(name, columns - 3), "...", 4);
	return name;
}
