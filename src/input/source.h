/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The bytes of one input, from a file, a pipe or memory, with gzip, zstd and UTF-16 undone. */
#pragma once

#include "util/error.h"

#define SOURCE_MAX_LAYERS 4
#define SOURCE_MAX_WINDOW_LOG 27 /* of zstd: 128 MiB */

enum source_fault {
	SOURCE_INTACT,
	SOURCE_CUT,	   /* compressed data stops early */
	SOURCE_CORRUPT,	   /* compressed data is wrong */
	SOURCE_UNREADABLE, /* read_errno tells why */
};

enum encoding {
	ENCODING_NONE,
	ENCODING_GZIP,
	ENCODING_ZSTD,
	ENCODING_UTF16LE,
	ENCODING_UTF16BE
};

/* Readers take bytes by moving `at`. */
struct source {
	const uint8_t *at, *end;
	const char *name;
	enum source_fault fault; /* why it ended */
	int read_errno;

	size_t (*produce)(struct source *src, uint8_t *out, size_t room); /* 0 at the end */
	struct source *inner;	/* whose bytes this one decodes; NULL for a file or memory */
	enum encoding encoding; /* of those bytes */
	struct z_stream_s *gzip;
	struct ZSTD_DCtx_s *zstd;
	uint8_t *buffer;
	size_t capacity;
	uint64_t produced;
	int fd;
	bool ended;
	bool mid_frame;
};

/* The path "-" is standard input. The path, name and data must outlive the source. */
int source_open(const char *path, struct source **out, struct error *err);
int source_open_memory(const char *name, const void *data, size_t size, struct source **out,
		       struct error *err);
void source_free(struct source *src); /* accepts NULL */

size_t source_refill(struct source *src, size_t wanted);

/* Returns the bytes at hand, which are fewer than wanted only at the end. May move `at`. */
static inline size_t source_fill(struct source *src, size_t wanted)
{
	size_t at_hand = src->end - src->at;

	return likely(at_hand >= wanted) ? at_hand : source_refill(src, wanted);
}

/* Of `at`, in the uncompressed bytes. */
static inline uint64_t source_offset(const struct source *src)
{
	return src->produced - (src->end - src->at);
}

bool source_starts_with(struct source *src, const void *bytes, size_t size);

/* Moves to the next place that holds these bytes, or else to the end. */
bool source_seek_to(struct source *src, const void *bytes, size_t size);
