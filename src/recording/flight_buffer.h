/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The latest block events of a stream, in bounded memory, from which a recording can be cut. */
#pragma once

#include "recording/chunks.h"
#include "stats/stats.h"

struct flight_buffer;

/* The stream must hold no kernel addresses. */
struct flight_buffer *flight_buffer_new(uint64_t most_bytes);
void flight_buffer_free(
	struct flight_buffer *flight_buffer); /* accepts NULL; free its excerpts first */

void flight_buffer_add(struct flight_buffer *flight_buffer, const struct event *ev);

/* Call it often. All before now_ns has been added, and what ended before keep_from_ns may go. */
void flight_buffer_tick(struct flight_buffer *flight_buffer, uint64_t now_ns,
			uint64_t keep_from_ns);

/* Whether it is so full that the events of this time will soon be pushed out. */
bool flight_buffer_is_losing(const struct flight_buffer *flight_buffer, uint64_t time_ns);

/* A whole recording. It shares chunks with the backlog. */
struct dump;

/* `stats` has followed the same stream, and knows its devices and names. */
struct dump *flight_buffer_dump(struct flight_buffer *flight_buffer, const struct stats *stats,
				uint64_t now_ns);
void dump_free(struct dump *dump); /* accepts NULL */

/* This alone may be called from another thread. Returns 0 or a negative errno. */
int dump_write(const struct dump *dump, int fd);
