/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The text of blkparse, ftrace, perf script and trace-cmd report, and the matcher. A first line
 * that starts with a percent sign is the value of --input-format.
 */
#include "read_input.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const uint8_t *end = size && *data == '%' ? memchr(data, '\n', size) : NULL;
	size_t skipped = end ? end - data + 1 : 0;
	char *format = end ? strndup((const char *)data, end - data) : NULL;

	read_input(data + skipped, size - skipped, size, format);
	free(format);
	return 0;
}
