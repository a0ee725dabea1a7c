/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "util/error.h"

#include <errno.h>
#include <stdarg.h>

#include "util/text.h"

void error_set(struct error *err, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	vsnprintf(err->text, sizeof(err->text), fmt, args);
	va_end(args);
}

static void (*_Atomic stderr_writer)(const char *text);

void stderr_redirect(void (*writer)(const char *text))
{
	stderr_writer = writer;
}

void stderr_put(const char *text)
{
	void (*writer)(const char *) = stderr_writer;

	if (writer)
		writer(text);
	else
		fputs(text, stderr);
}

static PRINTF(1, 0) void put_line(const char *fmt, va_list args)
{
	int code = errno;
	char line[2048];

	vsnprintf(line, sizeof(line), fmt, args);

	AUTO_FREE char *safe = text_escape(line);

	/* On a terminal the progress line may be showing. */
	AUTO_FREE char *text =
		xasprintf("%siolat: %s\n", text_is_terminal(STDERR_FILENO) ? "\r\033[K" : "", safe);

	stderr_put(text);
	errno = code;
}

void notice(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	put_line(fmt, args);
	va_end(args);
}

bool is_verbose;

void verbose(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	if (is_verbose)
		put_line(fmt, args);
	va_end(args);
}
