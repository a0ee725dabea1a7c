/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * blktrace's binary files of both versions, plain or compressed, and the matcher. The last byte
 * picks the command.
 */
#include "read_input.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size)
		read_input(data, size - 1, data[size - 1], NULL);
	return 0;
}
