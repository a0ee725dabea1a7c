/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The bytes of a recording. Every released version must stay readable: fields and types may be
 * appended, and nothing else may change without a new RECORDING_VERSION.
 */
#pragma once

#include <limits.h>

#include "model/event_types.h"
#include "util/varint.h"

#define RECORDING_MAGIC "\x89iolat\r\n"
#define RECORDING_MAGIC_BYTES 8
#define RECORDING_VERSION 1
#define CHUNK_MAGIC "\x89ioc"
#define CHUNK_MAGIC_BYTES 4

/* Their numbers are little-endian. */
struct file_header {
	char magic[RECORDING_MAGIC_BYTES];
	uint32_t version;
};

struct chunk_header {
	char magic[CHUNK_MAGIC_BYTES];
	uint32_t number; /* from 0 */
	uint32_t packed_bytes, raw_bytes;
	uint32_t crc; /* CRC-32 of the above; the zstd frame that follows has its own checksum */
};

#define CHUNK_MAX_BYTES (4U << 20) /* packed or raw */
#define RECORD_MAX_BIOS 65536
#define RECORD_MAX_BYTES (RECORD_MAX_BIOS * VARINT_MAX_BYTES + 1024)

/* A fact that only recordings have: the trace has lasted until this time. */
#define RECORD_CLOCK 255

#define SECTOR_SLOTS 1024

/* The previous values, from which records give differences. Each chunk starts with zeroes. */
struct codec {
	uint64_t time_ns;
	uint64_t cookie;
	uint16_t cpu, dev;
	struct owner owner;
	struct {
		uint32_t bytes;
		uint8_t op, flags, marks;
		uint32_t usual_kind; /* for the encoder alone: see may_have_rare_fields() */
	} last[FIRST_FACT];
	uint64_t sectors[SECTOR_SLOTS]; /* by bio */
	uint64_t bios[SECTOR_SLOTS];	/* by request */
	struct job_io job_io;
};

union variable_field {
	char text[PATH_MAX];
	uint64_t items[MAX_LIST_ITEMS];
};

/* A decoded event, with room for all that it points to. */
struct decoded {
	struct event ev;
	_Alignas(uint64_t) char fact[MAX_FACT_BYTES];
	union variable_field variable[MAX_VARIABLE_FIELDS];
	uint64_t bios[RECORD_MAX_BIOS];
};

/* Writes at most RECORD_MAX_BYTES, and returns their end. */
uint8_t *codec_encode(struct codec *codec, const struct event *ev, uint8_t *out);

/* Sets in->bad on malformed bytes. Strings are terminated; numbers are checked only for size. */
void codec_decode(struct codec *codec, struct cursor *in, struct decoded *out);

/* The bodies of facts. */
uint8_t *codec_encode_fact(struct codec *codec, const struct event_def *type,
			   const struct event *ev, uint8_t *out);
void codec_decode_fact(struct codec *codec, const struct event_def *type, struct cursor *in,
		       struct decoded *out);
