/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "recording/chunks.h"

#include <endian.h>
#include <errno.h>
#include <zlib.h>

#include "os/output.h"

#define CHUNK_ROOM (CHUNK_BYTES + RECORD_MAX_BYTES)
#define PACKED_ROOM ZSTD_COMPRESSBOUND(CHUNK_ROOM)
#define ZSTD_LEVEL 1

_Static_assert(PACKED_ROOM <= CHUNK_MAX_BYTES, "a reader would refuse the largest chunk");

void chunker_init(struct chunker *chunker)
{
	memset(&chunker->codec, 0, sizeof(chunker->codec));
	chunker->raw = chunker->raw_end = xcalloc(CHUNK_ROOM, 1);
}

void chunker_free(struct chunker *chunker)
{
	free(chunker->raw);
}

struct chunk *chunker_cut(struct chunker *chunker)
{
	size_t size = chunker->raw_end - chunker->raw;

	if (!size)
		return NULL;

	struct chunk *chunk = xreallocarray(NULL, sizeof(*chunk) + size, 1);

	chunk->size = size;
	memcpy(chunk->bytes, chunker->raw, size);
	chunker->raw_end = chunker->raw;
	memset(&chunker->codec, 0, sizeof(chunker->codec));
	return chunk;
}

void chunk_writer_init(struct chunk_writer *writer, int fd)
{
	*writer = (struct chunk_writer){
		.fd = fd,
		.zstd = ZSTD_createCCtx(),
		.packed = xcalloc(sizeof(struct chunk_header) + PACKED_ROOM, 1),
	};
	if (!writer->zstd)
		return;
	ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_compressionLevel, ZSTD_LEVEL);
	ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_checksumFlag, 1);
}

void chunk_writer_free(struct chunk_writer *writer)
{
	ZSTD_freeCCtx(writer->zstd);
	free(writer->packed);
}

static int write_file_header(int fd)
{
	struct file_header header = { .version = htole32(RECORDING_VERSION) };

	memcpy(header.magic, RECORDING_MAGIC, sizeof(header.magic));
	return write_all(fd, &header, sizeof(header));
}

int chunk_write(struct chunk_writer *writer, const struct chunk *chunk)
{
	struct chunk_header header = { .number = htole32(writer->nr_chunks) };
	int ret = writer->nr_chunks++ ? 0 : write_file_header(writer->fd);

	if (ret || !writer->zstd)
		return ret ?: -ENOMEM;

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
