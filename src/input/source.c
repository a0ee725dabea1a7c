/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "input/source.h"
#include "os/protected.h"

#include <fcntl.h>
#include <zlib.h>
#include <zstd.h>

#define BUFFER_BYTES (64U << 10)

static struct source *source_new(const char *name, struct source *inner)
{
	struct source *src = xcalloc(1, sizeof(*src));

	src->name = name;
	src->inner = inner;
	src->fd = -1;
	src->capacity = BUFFER_BYTES;
	src->at = src->end = src->buffer = xreallocarray(NULL, src->capacity, 1);
	return src;
}

void source_free(struct source *src)
{
	for (struct source *inner; src; src = inner) {
		inner = src->inner;
		inflateEnd(src->gzip);
		free(src->gzip);
		ZSTD_freeDCtx(src->zstd);
		close_fd(&src->fd);
		free(src->buffer);
		free(src);
	}
}

size_t source_refill(struct source *src, size_t wanted)
{
	size_t at_hand = src->end - src->at;

	if (src->ended)
		return at_hand;
	memmove(src->buffer, src->at, at_hand);
	/* The slack lets a producer always write a whole character. */
	if (wanted + BUFFER_BYTES / 2 > src->capacity) {
		src->capacity = wanted + BUFFER_BYTES;
		src->buffer = xreallocarray(src->buffer, src->capacity, 1);
	}
	while (at_hand < wanted && !src->ended) {
		size_t got = src->produce(src, src->buffer + at_hand, src->capacity - at_hand);

		at_hand += got;
		src->produced += got;
		src->ended = !got;
	}
	if (src->ended && src->inner && src->inner->fault) {
		src->fault = src->inner->fault;
		src->read_errno = src->inner->read_errno;
	}
	src->at = src->buffer;
	src->end = src->buffer + at_hand;
	return at_hand;
}

bool source_starts_with(struct source *src, const void *bytes, size_t size)
{
	return source_fill(src, size) >= size && !memcmp(src->at, bytes, size);
}

bool source_seek_to(struct source *src, const void *bytes, size_t size)
{
	while (source_fill(src, size) >= size) {
		const uint8_t *found = memmem(src->at, src->end - src->at, bytes, size);

		src->at = found ?: src->end - (size - 1);
		if (found)
			return true;
	}
	src->at = src->end;
	return false;
}

static size_t produce_file(struct source *src, uint8_t *out, size_t room)
{
	ssize_t got = TEMP_FAILURE_RETRY(read(src->fd, out, room));

	if (got >= 0)
		return got;
	src->fault = SOURCE_UNREADABLE;
	src->read_errno = errno;
	return 0;
}

/* A step decompresses some of the input, and returns false if that is corrupt. */
static bool step_gzip(struct source *src, uint8_t *out, size_t room, size_t *got)
{
	z_stream *z = src->gzip;

	z->next_in = (uint8_t *)src->inner->at;
	z->avail_in = MIN(src->inner->end - src->inner->at, INT32_MAX);
	z->next_out = out;
	z->avail_out = room;

	int ret = inflate(z, Z_NO_FLUSH);

	src->inner->at = z->next_in;
	*got = room - z->avail_out;
	src->mid_frame = ret != Z_STREAM_END;
	if (ret == Z_STREAM_END)
		ret = inflateReset(z); /* another member may follow */
	return ret == Z_OK || ret == Z_BUF_ERROR;
}

static bool step_zstd(struct source *src, uint8_t *out, size_t room, size_t *got)
{
	ZSTD_inBuffer from = { src->inner->at, src->inner->end - src->inner->at, 0 };
	ZSTD_outBuffer to = { out, room, 0 };
	size_t ret = ZSTD_decompressStream(src->zstd, &to, &from);

	src->inner->at += from.pos;
	*got = to.pos;
	src->mid_frame = ret;
	return !ZSTD_isError(ret);
}

/* Runs the source's decompressor until it gives something. */
static size_t produce_unpacked(struct source *src, uint8_t *out, size_t room)
{
	size_t got = 0;

	while (!got && !src->fault) {
		bool has_input = source_fill(src->inner, 1);

		if (!has_input && !src->mid_frame)
			break;
		if (!(src->gzip ? step_gzip : step_zstd)(src, out, room, &got))
			src->fault = SOURCE_CORRUPT;
		else if (!has_input && !got && src->mid_frame)
			src->fault = SOURCE_CUT;
	}
	return got;
}

/* What PowerShell's > writes. Surrogates pass one by one, and are escaped like any stray bytes. */
static size_t produce_utf8(struct source *src, uint8_t *out, size_t room)
{
	int high = src->encoding == ENCODING_UTF16LE;
	struct source *from = src->inner;
	size_t got = 0;

	for (; got + 3 <= room && source_fill(from, 2) >= 2; from->at += 2) {
		unsigned int c = from->at[high] << 8 | from->at[!high];

		if (c >= 0x800) {
			out[got++] = 0xe0 | c >> 12;
			out[got++] = 0x80 | (c >> 6 & 0x3f);
		} else if (c >= 0x80) {
			out[got++] = 0xc0 | c >> 6;
		}
		out[got++] = c < 0x80 ? c : 0x80 | (c & 0x3f);
	}
	return got;
}

static enum encoding recognise(struct source *src)
{
	if (source_starts_with(src, "\x1f\x8b", 2))
		return ENCODING_GZIP;
	/* pzstd starts with a skippable frame. */
	if (source_starts_with(src, "\x28\xb5\x2f\xfd", 4) ||
	    source_starts_with(src, "\x50\x2a\x4d\x18", 4))
		return ENCODING_ZSTD;
	if (source_starts_with(src, "\xff\xfe", 2))
		return ENCODING_UTF16LE;
	return source_starts_with(src, "\xfe\xff", 2) ? ENCODING_UTF16BE : ENCODING_NONE;
}

/* Returns false if there is no memory for the decompressor. */
static bool begin_decoding(struct source *src, enum encoding encoding)
{
	src->encoding = encoding;
	src->produce = encoding >= ENCODING_UTF16LE ? produce_utf8 : produce_unpacked;
	if (encoding == ENCODING_GZIP) {
		src->gzip = xcalloc(1, sizeof(*src->gzip));
		return inflateInit2(src->gzip, 16 + MAX_WBITS) == Z_OK;
	}
	if (encoding != ENCODING_ZSTD)
		return true;
	src->zstd = ZSTD_createDCtx();
	return src->zstd && !ZSTD_isError(ZSTD_DCtx_setParameter(src->zstd, ZSTD_d_windowLogMax,
								 SOURCE_MAX_WINDOW_LOG));
}

static int add_layers(struct source *src, struct source **out, struct error *err)
{
	enum encoding encoding;
	int ret = 0;

	for (int depth = 0; !ret && (encoding = recognise(src)); depth++) {
		src = source_new(src->name, src);
		if (depth == SOURCE_MAX_LAYERS)
			ret = fail(err, EINVAL, "%s is packed more than %d times over", src->name,
				   SOURCE_MAX_LAYERS);
		else if (!begin_decoding(src, encoding))
			ret = fail(err, ENOMEM, "%s: no memory to unpack it", src->name);
	}
	if (ret)
		source_free(src);
	else
		*out = src;
	return ret;
}

int source_open(const char *path, struct source **out, struct error *err)
{
	bool standard = !strcmp(path, "-");
	int fd = standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) :
			    open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	const char *name = standard ? "standard input" : path;

	if (fd < 0)
		return fail(err, errno, "cannot read %s: %m", name);
	protected_add_fd(fd, name);

	struct source *src = source_new(name, NULL);

	src->fd = fd;
	src->produce = produce_file;
	return add_layers(src, out, err);
}

int source_open_memory(const char *name, const void *data, size_t size, struct source **out,
		       struct error *err)
{
	struct source *src = source_new(name, NULL);

	if (size) {
		src->at = data;
		src->end = src->at + size;
	}
	src->produced = size;
	src->ended = true;
	return add_layers(src, out, err);
}
