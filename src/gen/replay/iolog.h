/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads the text files of fio's write_iolog, versions 2 and 3. */
#pragma once

#include "gen/replay/trace.h"
#include "input/source.h"

#define MAX_IOLOG_LINE 8191

struct iolog {
	/* Takes each I/O. `file` is only a label: nothing may be opened by that name. */
	void (*take)(void *ctx, const char *file, const struct traced_io *io);
	void *ctx;
	/* The reader sets these. */
	bool timed; /* version 3 */
	bool cut;   /* the last line was incomplete, and was left out */
};

/* The header must be within the first MAX_IOLOG_LINE bytes. This takes none of them. */
bool iolog_recognise(struct source *src);

/* Fails at the first line that is not understood, since a misread offset would be written to. */
int iolog_read(struct source *src, struct iolog *log, struct error *err);
