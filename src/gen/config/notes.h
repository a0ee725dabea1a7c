/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "util/base.h"

/* Remarks for standard error, each made once. Starts zeroed. */
struct notes {
	char *lines[32];
	size_t count;
	char ignored[1024]; /* the names of the options that only shape fio's own output */
};

void notes_add(struct notes *notes, const char *fmt, ...) PRINTF(2, 3);
void notes_print(const struct notes *notes);
void notes_free(struct notes *notes);
