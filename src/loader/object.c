/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "loader/object.h"

#include <zlib.h>

#define GZIP_FORMAT (MAX_WBITS + 16)

/* The Makefile makes this array from the BPF object. */
static unsigned char packed[] = {
#include "iolat.bpf.gz.h"
};

const void *object_bytes(size_t *size)
{
	static unsigned char object[BPF_OBJECT_BYTES] __attribute__((aligned(8)));
	static z_stream stream = { .next_in = packed,
				   .avail_in = sizeof(packed),
				   .next_out = object,
				   .avail_out = sizeof(object) };

	if (!stream.total_out) {
		inflateInit2(&stream, GZIP_FORMAT);
		inflate(&stream, Z_FINISH);
		inflateEnd(&stream);
	}
	*size = stream.total_out;
	return object;
}
