/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The chunks of a recording: made from events, and written to a file. */
#pragma once

#include <sys/queue.h>
#include <zstd.h>

#include "recording/codec.h"

#define CHUNK_BYTES (256U << 10)

/* Records that are not yet compressed. A chunk can be decoded without any other. */
struct chunk {
	STAILQ_ENTRY(chunk) next;
	size_t size;
	uint8_t bytes[];
};

struct chunker {
	struct codec codec;
	uint8_t *raw, *raw_end;
};

void chunker_init(struct chunker *chunker);
void chunker_free(struct chunker *chunker);

/* Returns true when the chunk is full, and must be cut. */
static inline bool chunker_add(struct chunker *chunker, const struct event *ev)
{
	chunker->raw_end = codec_encode(&chunker->codec, ev, chunker->raw_end);
	return chunker->raw_end >= chunker->raw + CHUNK_BYTES;
}

/* The events since the last cut, or NULL if there were none. The caller frees it. */
struct chunk *chunker_cut(struct chunker *chunker);

struct chunk_writer {
	int fd;
	uint32_t nr_chunks;
	ZSTD_CCtx *zstd;
	uint8_t *packed;
};

void chunk_writer_init(struct chunk_writer *writer, int fd);
void chunk_writer_free(struct chunk_writer *writer);

/* Writes the file's header before the first chunk. Returns 0 or a negative errno. */
int chunk_write(struct chunk_writer *writer, const struct chunk *chunk);
