/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "recording/chunks.h"

#include <endian.h>
#include <zlib.h>

#include "os/output.h"

#define PACKED_ROOM ZSTD_COMPRESSBOUND(CHUNK_ROOM)
#define ZSTD_LEVEL 1

_Static_assert(PACKED_ROOM <= CHUNK_MAX_BYTES, "a reader would refuse the largest chunk");

struct chunk *chunker_cut(struct chunker *chunker)
{
	if (!chunker->size)
		return NULL;

	struct chunk *chunk = xreallocarray(NULL, sizeof(*chunk) + chunker->size, 1);

	*chunk = (struct chunk){ .references = 1, .size = chunker->size };
	memcpy(chunk->bytes, chunker->raw, chunk->size);
	memset(chunker, 0, offsetof(struct chunker, raw));
	return chunk;
}

void chunk_writer_free(struct chunk_writer *writer)
{
	ZSTD_freeCCtx(writer->zstd);
	free(writer->packed);
}

/* Sets up the compressor, and writes the file's header. */
static int begin_file(struct chunk_writer *writer)
{
	struct file_header header = { .version = htole32(RECORDING_VERSION) };

	writer->packed = xcalloc(sizeof(struct chunk_header) + PACKED_ROOM, 1);
	writer->zstd = ZSTD_createCCtx();
	if (!writer->zstd)
		return -ENOMEM;
	ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_compressionLevel, ZSTD_LEVEL);
	ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_checksumFlag, 1);
	memcpy(header.magic, RECORDING_MAGIC, sizeof(header.magic));
	return write_all(writer->fd, &header, sizeof(header));
}

int chunk_write(struct chunk_writer *writer, const struct chunk *chunk, uint32_t number)
{
	struct chunk_header header = { .number = htole32(number) };
	int ret = writer->zstd ? 0 : begin_file(writer);

	if (ret)
		return ret;

	size_t size = ZSTD_compress2(writer->zstd, writer->packed + sizeof(header), PACKED_ROOM,
				     chunk->bytes, chunk->size);

	if (ZSTD_isError(size))
		return -ENOMEM;
	memcpy(header.magic, CHUNK_MAGIC, sizeof(header.magic));
	header.packed_bytes = htole32(size);
	header.raw_bytes = htole32(chunk->size);
	header.crc = htole32(crc32(0, (const void *)&header, offsetof(struct chunk_header, crc)));
	memcpy(writer->packed, &header, sizeof(header));
	return write_all(writer->fd, writer->packed, sizeof(header) + size);
}
