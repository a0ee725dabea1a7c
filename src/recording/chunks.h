/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The chunks of a recording: made from events, and written to a file. */
#pragma once

#include <zstd.h>

#include "recording/codec.h"

#define CHUNK_BYTES (256U << 10)
#define CHUNK_ROOM (CHUNK_BYTES + RECORD_MAX_BYTES)

/* Records that are not yet compressed. A chunk can be decoded without any other. */
struct chunk {
	uint32_t number;	 /* for the recorder: its place in the file */
	unsigned int references; /* for the flight buffer, whose dumps share its chunks */
	size_t size;
	uint8_t bytes[];
};

/* It starts zeroed. */
struct chunker {
	struct codec codec;
	size_t size;
	uint8_t raw[CHUNK_ROOM];
};

/* Returns true when the chunk is full, and must be cut. */
static inline bool chunker_add(struct chunker *chunker, const struct event *ev)
{
	chunker->size =
		codec_encode(&chunker->codec, ev, chunker->raw + chunker->size) - chunker->raw;
	return chunker->size >= CHUNK_BYTES;
}

/* The events since the last cut, or NULL if there were none. The caller frees it. */
struct chunk *chunker_cut(struct chunker *chunker);

/* Set fd, and leave the rest zeroed. */
struct chunk_writer {
	int fd;
	ZSTD_CCtx *zstd;
	uint8_t *packed;
};

void chunk_writer_free(struct chunk_writer *writer);

/* Writes the file's header before the first chunk. Returns 0 or a negative errno. */
int chunk_write(struct chunk_writer *writer, const struct chunk *chunk, uint32_t number);
