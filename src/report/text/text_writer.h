/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the parts of the text report write with. */
#pragma once

#include "summary/summary.h"
#include "util/text.h"

#define TEXT_COLUMNS 100

struct text_writer {
	FILE *out;
	bool colour;
	const struct summary *summary;
	int column;	      /* of the sentence being written */
	const bool *detailed; /* by the place in summary->devices; NULL if all get their details */
};

static inline bool writer_details(const struct text_writer *writer,
				  const struct device_summary *dev)
{
	return !writer->detailed || writer->detailed[dev - writer->summary->devices];
}

enum line_style {
	LINE_PLAIN,
	LINE_HEADING, /* bold, after a blank line */
	LINE_ALERT,   /* red */
};

/* Writes one line, without its trailing blanks. */
void writer_styled(struct text_writer *writer, enum line_style style, const char *fmt, ...)
	PRINTF(3, 4);

#define writer_line(writer, ...) writer_styled(writer, LINE_PLAIN, __VA_ARGS__)
#define writer_heading(writer, ...) writer_styled(writer, LINE_HEADING, __VA_ARGS__)
#define writer_alert(writer, ...) writer_styled(writer, LINE_ALERT, __VA_ARGS__)

/*
 * A sentence is written in phrases, joined by `separator`, and wraps between them or at blanks.
 * Names in them are escaped here. writer_end() closes it, if one was begun.
 */
void writer_phrase(struct text_writer *writer, const char *separator, const char *fmt, ...)
	PRINTF(3, 4);
void writer_end(struct text_writer *writer);

/* The table of latencies. A row with no samples shows `absent` in place of figures. */
void writer_table_head(struct text_writer *writer, const char *title);
void writer_table_row(struct text_writer *writer, const char *label, const char *meaning,
		      const struct dist *dist, const char *absent);

/* Escaped, and cut to `columns` bytes with "..." if it is longer. The caller frees it. */
char *writer_name(const char *bytes, size_t columns);

/* The text of `ns`, a figure of the distribution, or a dash if that has no samples. */
static inline struct short_text brief_figure(const struct dist *dist, double ns)
{
	return dist->count ? text_ns(ns) : (struct short_text){ "-" };
}
