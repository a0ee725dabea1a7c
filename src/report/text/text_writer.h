/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the parts of the text report write with. */
#pragma once

#include <stdio.h>

#include "summary/summary.h"
#include "util/text.h"

#define PAGE_COLUMNS 100

struct page {
	FILE *out;
	bool colour;
	const struct summary *summary;
	int column; /* of the sentence being written */
};

/* Each writes one line. */
void page_line(struct page *page, const char *fmt, ...) PRINTF(2, 3);
void page_heading(struct page *page, const char *fmt, ...) PRINTF(2, 3); /* after a blank line */
void page_alert(struct page *page, const char *fmt, ...) PRINTF(2, 3);

/*
 * A sentence is written in phrases, joined by `separator`, and wraps between them or at blanks.
 * Names in them are escaped here. page_end() closes it, if one was begun.
 */
void page_phrase(struct page *page, const char *separator, const char *fmt, ...) PRINTF(3, 4);
void page_end(struct page *page);

/* The table of latencies. A row with no samples shows `absent` in place of figures. */
void page_table_head(struct page *page, const char *title);
void page_table_row(struct page *page, const char *label, const char *meaning,
		    const struct dist *dist, const char *absent);

/* Escaped, and cut to `columns` bytes with "..." if it is longer. The caller frees it. */
char *page_name(const char *bytes, size_t columns);
