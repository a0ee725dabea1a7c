/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Recordings. Checksums would turn every mutation into a damaged chunk, so input that is not a
 * recording already is taken for records, and packed into one.
 */
#include <endian.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>

#include "read_input.h"
#include "recording/codec.h"

static void read_records(const uint8_t *data, size_t size)
{
	struct file_header file = { .version = htole32(RECORDING_VERSION) };
	struct chunk_header chunk = { .raw_bytes = htole32(size) };
	size_t headers = sizeof(file) + sizeof(chunk), room = ZSTD_compressBound(size);
	AUTO_FREE uint8_t *bytes = xcalloc(headers + room, 1);
	size_t packed = ZSTD_compress(bytes + headers, room, data, size, -1);

	memcpy(file.magic, RECORDING_MAGIC, sizeof(file.magic));
	memcpy(chunk.magic, CHUNK_MAGIC, sizeof(chunk.magic));
	chunk.packed_bytes = htole32(packed);
	chunk.crc = htole32(crc32(0, (const void *)&chunk, offsetof(struct chunk_header, crc)));
	memcpy(mempcpy(bytes, &file, sizeof(file)), &chunk, sizeof(chunk));
	read_input(bytes, headers + packed, size, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size >= RECORDING_MAGIC_BYTES && !memcmp(data, RECORDING_MAGIC, RECORDING_MAGIC_BYTES))
		read_input(data, size, size, NULL);
	else
		read_records(data, size);
	return 0;
}
