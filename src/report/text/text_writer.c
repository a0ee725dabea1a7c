/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "report/text/text_writer.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#define BOLD "\033[1m"
#define RED "\033[1;31m"
#define PLAIN "\033[0m"
#define WRAP_INDENT 4

static void styled_line(struct page *page, const char *style, const char *fmt, va_list args)
	PRINTF(3, 0);

static void styled_line(struct page *page, const char *style, const char *fmt, va_list args)
{
	char line[1024];
	size_t len = MIN((size_t)vsnprintf(line, sizeof(line), fmt, args), sizeof(line) - 1);
	bool styled = style && page->colour;

	while (len && line[len - 1] == ' ')
		len--;
	fprintf(page->out, "%s%.*s%s\n", styled ? style : "", (int)len, line, styled ? PLAIN : "");
}

void page_line(struct page *page, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	styled_line(page, NULL, fmt, args);
	va_end(args);
}

void page_heading(struct page *page, const char *fmt, ...)
{
	va_list args;

	fputc('\n', page->out);
	va_start(args, fmt);
	styled_line(page, BOLD, fmt, args);
	va_end(args);
}

void page_alert(struct page *page, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	styled_line(page, RED, fmt, args);
	va_end(args);
}

/* The longest start of text within `room` bytes that does not end inside a character. */
static size_t whole_characters(const char *text, size_t room)
{
	while (room && (text[room] & 0xc0) == 0x80)
		room--;
	return room;
}

static void wrap(struct page *page)
{
	page->column = fprintf(page->out, "\n%*s", WRAP_INDENT, "") - 1;
}

void page_phrase(struct page *page, const char *separator, const char *fmt, ...)
{
	const size_t width = PAGE_COLUMNS - 1; /* leaves room for a separator's comma */
	char raw[1024];
	va_list args;

	va_start(args, fmt);
	vsnprintf(raw, sizeof(raw), fmt, args);
	va_end(args);

	AUTO_FREE char *escaped = text_escape(raw);
	const char *text = escaped;

	if (page->column) {
		size_t mark = strcspn(separator, " ");
		bool fits = page->column + strlen(separator) + strlen(text) <= width;

		page->column += fprintf(page->out, "%.*s", (int)(fits ? strlen(separator) : mark),
					separator);
		if (!fits)
			wrap(page);
	}
	while (page->column + strlen(text) > width) {
		size_t room = width - page->column;
		const char *blank = memrchr(text + 1, ' ', room);
		size_t len = blank ? (size_t)(blank - text) : whole_characters(text, room);

		fwrite(text, 1, len, page->out);
		text += len + !!blank;
		wrap(page);
	}
	page->column += fprintf(page->out, "%s", text);
}

void page_end(struct page *page)
{
	if (page->column)
		fputc('\n', page->out);
	page->column = 0;
}

void page_table_head(struct page *page, const char *title)
{
	page_heading(page, "%-35s %12s %9s %9s %9s %9s %9s", title, "count", "mean", "p50", "p99",
		     "p99.9", "max");
}

void page_table_row(struct page *page, const char *label, const char *meaning,
		    const struct dist *dist, const char *absent)
{
	if (!dist->count) {
		page_line(page, "  %-6s %-26s %12d   %s", label, meaning, 0, absent);
		return;
	}
	page_line(page, "  %-6s %-26s %12" PRIu64 " %9s %9s %9s %9s %9s", label, meaning,
		  dist->count, text_ns(dist->mean).s, text_ns(dist->p50).s, text_ns(dist->p99).s,
		  text_ns(dist->p999).s, text_ns(dist->max).s);
}

char *page_name(const char *bytes, size_t columns)
{
	char *name = text_escape(bytes);

	if (strlen(name) > columns)
		memcpy(name + whole_characters(name, columns - 3), "...", 4);
	return name;
}
