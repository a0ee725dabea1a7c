/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads one ring through its list of chunks, and frees the chunks behind it. See bpf/wire.h. */
#pragma once

#include "util/base.h"
#include "wire.h"

/* What all rings share. */
struct chunks {
	const union wire_slot *slots;
	/* Gives a chunk to the programs. Its argument is a link to that chunk. */
	void (*free)(void *ctx, uint32_t link);
	void *ctx;
	/* The chunks that have been read but not freed. It needs room for all. */
	uint32_t *finished;
	size_t nr_finished;
};

struct chunk_reader {
	/* The slots that can be read without following a link. To consume one, advance `at`. */
	const union wire_slot *at, *end;
	const union wire_slot *head; /* the ring's, at the last snapshot */
	struct chunks *chunks;
};

const union wire_slot *chunk_reader_refill(struct chunk_reader *reader);

/* Returns the next slot, or NULL at the head. It stays valid until chunks_recycle(). */
static inline const union wire_slot *chunk_reader_peek(struct chunk_reader *reader)
{
	return likely(reader->at != reader->end) ? reader->at : chunk_reader_refill(reader);
}

/* Frees the chunks that their readers have left. */
static inline void chunks_recycle(struct chunks *chunks)
{
	while (chunks->nr_finished)
		chunks->free(chunks->ctx, chunks->finished[--chunks->nr_finished]);
}
