/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "loader/chunks.h"

const union wire_slot *chunk_reader_refill(struct chunk_reader *reader)
{
	struct chunks *chunks = reader->chunks;
	size_t position = reader->at - chunks->slots;

	if (reader->at == reader->head)
		return NULL;
	if (position % WIRE_CHUNK_SLOTS == 0) {
		size_t start = position - WIRE_CHUNK_SLOTS;

		chunks->finished[chunks->nr_finished++] = start + 1;
		position = chunks->slots[start].link;
		reader->at = &chunks->slots[position];
	}
	reader->end = &chunks->slots[roundup(position, WIRE_CHUNK_SLOTS)];
	if (reader->head > reader->at && reader->head < reader->end)
		reader->end = reader->head;
	return reader->at;
}
