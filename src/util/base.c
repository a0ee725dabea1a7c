/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "util/base.h"

#include <stdarg.h>

static void *checked(void *ptr)
{
	if (!ptr) {
		fputs("iolat: out of memory\n", stderr);
		exit(1);
	}
	return ptr;
}

void *xcalloc(size_t count, size_t size)
{
	return checked(calloc(count ?: 1, size));
}

void *xreallocarray(void *ptr, size_t count, size_t size)
{
	return checked(reallocarray(ptr, count ?: 1, size));
}

void *xmemdup(const void *data, size_t size)
{
	void *copy = xreallocarray(NULL, size, 1);

	return size ? memcpy(copy, data, size) : copy;
}

char *xstrdup(const char *text)
{
	return checked(strdup(text));
}

char *xasprintf(const char *fmt, ...)
{
	char *text;
	va_list args;

	va_start(args, fmt);
	int len = vasprintf(&text, fmt, args);
	va_end(args);
	return checked(len < 0 ? NULL : text);
}

FILE *xmemstream(char **text, size_t *size)
{
	return checked(open_memstream(text, size));
}

FILE *xcookiestream(void *ctx, cookie_write_function_t *write)
{
	return checked(fopencookie(ctx, "w", (cookie_io_functions_t){ .write = write }));
}
