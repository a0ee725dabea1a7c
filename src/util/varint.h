/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Numbers as recordings hold them: seven bits to a byte, lowest first. */
#pragma once

#include "util/base.h"

#define VARINT_MAX_BYTES 10

static inline uint8_t *put_varint(uint8_t *out, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*out++ = value | 0x80;
	*out++ = value;
	return out;
}

/* A difference, modulo 2^64: 0, -1, 1, -2 become 0, 1, 2, 3. */
static inline uint64_t zigzag(uint64_t difference)
{
	return difference << 1 ^ -(difference >> 63);
}

static inline uint64_t unzigzag(uint64_t value)
{
	return value >> 1 ^ -(value & 1);
}

/* Reading beyond the end, or a number above its limit, gives 0 and sets `bad`. */
struct cursor {
	const uint8_t *at, *end;
	bool bad;
};

static inline uint64_t cursor_fail(struct cursor *in)
{
	in->bad = true;
	return 0;
}

static inline uint8_t get_byte(struct cursor *in)
{
	return likely(in->at < in->end) ? *in->at++ : cursor_fail(in);
}

static inline uint64_t get_varint(struct cursor *in, uint64_t most)
{
	uint64_t value = 0;

	for (unsigned int shift = 0; shift < 64; shift += 7) {
		uint8_t byte = get_byte(in);

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return likely(value <= most) ? value : cursor_fail(in);
	}
	return cursor_fail(in);
}

static inline uint64_t get_difference(struct cursor *in)
{
	return unzigzag(get_varint(in, UINT64_MAX));
}

/* A length and as many bytes. */
static inline struct cursor get_bytes(struct cursor *in, size_t most)
{
	size_t size = get_varint(in, most);

	if (size > (size_t)(in->end - in->at))
		size = cursor_fail(in);
	in->at += size;
	return (struct cursor){ in->at - size, in->at, false };
}
