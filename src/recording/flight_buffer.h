/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The latest block events of a stream, in bounded memory, from which a recording can be cut. */
#pragma once

#include "recording/chunks.h"

struct flight_buffer;

struct flight_buffer *flight_buffer_new(uint64_t max_bytes);

/* Free the buffer's dumps first. */
void flight_buffer_free(struct flight_buffer *buffer);

/* Takes the whole stream, which must hold no kernel addresses. */
void flight_buffer_add(struct flight_buffer *buffer, const struct event *ev);

/*
 * Call this often, once all events before now_ns have been added. It discards the chunks that
 * ended before keep_from_ns.
 */
void flight_buffer_tick(struct flight_buffer *buffer, uint64_t now_ns, uint64_t keep_from_ns);

/* Whether the buffer is so full that the events of this time will soon be pushed out. */
bool flight_buffer_is_losing(const struct flight_buffer *buffer, uint64_t time_ns);

/* A complete recording of what the buffer holds. It shares its chunks with the buffer. */
struct dump;

/*
 * `trigger` is the EV_TRIGGER that it is saved for, or NULL. unix_offset_ns replaces that of the
 * stream's start, since the wall clock may have been set in the meantime.
 */
struct dump *flight_buffer_dump(struct flight_buffer *buffer, uint64_t now_ns,
				uint64_t unix_offset_ns, const struct event *trigger);
void dump_free(struct dump *dump); /* accepts NULL */

/* This alone may be called from another thread. Returns 0 or a negative errno. */
int dump_write(const struct dump *dump, int fd);
