/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "gen/config/notes.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "util/error.h"

void notes_add(struct notes *notes, const char *fmt, ...)
{
	char line[1024];
	va_list args;

	va_start(args, fmt);
	vsnprintf(line, sizeof(line), fmt, args);
	va_end(args);

	for (size_t i = 0; i < notes->count; i++)
		if (!strcmp(notes->lines[i], line))
			return;
	if (notes->count < ARRAY_SIZE(notes->lines))
		notes->lines[notes->count++] = xstrdup(line);
}

void notes_print(const struct notes *notes)
{
	for (size_t i = 0; i < notes->count; i++)
		notice("%s", notes->lines[i]);
	if (notes->count == ARRAY_SIZE(notes->lines))
		notice("any further notes about the jobs are left out");
	if (*notes->ignored)
		notice("ignored, as they only shape fio's own output: %.*s",
		       (int)strlen(notes->ignored) - 1, notes->ignored);
}

void notes_free(struct notes *notes)
{
	while (notes->count)
		free(notes->lines[--notes->count]);
}
