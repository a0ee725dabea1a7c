/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "gen/run/verify.h"

#include <endian.h>
#include <ext2fs/ext2fs.h>
#include <lzma.h>
#include <md5.h>
#include <string.h>
#include <zlib.h>

#include "gen/run/buffer.h"
#include "util/random.h"

/* Numbers are little-endian. */
struct unit {
	uint8_t sum[16]; /* of all that follows */
	char magic[8];
	uint64_t offset;
	uint64_t stamp; /* tells this pass from all others */
	uint8_t data[VERIFY_UNIT_BYTES - 40];
};

_Static_assert(sizeof(struct unit) == VERIFY_UNIT_BYTES, "a unit has no padding");

static const char magic[8] = "iolat-v1";

static void store(uint8_t sum[16], uint64_t crc)
{
	uint64_t words[2] = { htole64(crc), 0 };

	memcpy(sum, words, sizeof(words));
}

static void sum_crc32c(const uint8_t *data, size_t bytes, uint8_t sum[16])
{
	store(sum, (uint32_t)~ext2fs_crc32c_le(~0U, data, bytes));
}

static void sum_crc32(const uint8_t *data, size_t bytes, uint8_t sum[16])
{
	store(sum, crc32(0, data, bytes));
}

static void sum_crc64(const uint8_t *data, size_t bytes, uint8_t sum[16])
{
	store(sum, lzma_crc64(data, bytes, 0));
}

static void sum_md5(const uint8_t *data, size_t bytes, uint8_t sum[16])
{
	MD5_CTX md5;

	MD5Init(&md5);
	MD5Update(&md5, data, bytes);
	MD5Final(sum, &md5);
}

const struct checksum *checksum_named(const char *name)
{
	static const struct checksum checksums[] = {
		{ "crc32c", sum_crc32c }, { "crc32c-intel", sum_crc32c },
		{ "crc32", sum_crc32 },	  { "crc64", sum_crc64 },
		{ "md5", sum_md5 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(checksums); i++)
		if (!strcmp(checksums[i].name, name))
			return &checksums[i];
	return NULL;
}

static void sum_unit(const struct checksum *checksum, const struct unit *unit, uint8_t sum[16])
{
	size_t skip = sizeof(unit->sum);

	checksum->compute((const uint8_t *)unit + skip, sizeof(*unit) - skip, sum);
}

void verify_fill(const struct job_options *job, uint8_t *buffer, size_t bytes, uint64_t offset,
		 uint64_t stamp)
{
	for (size_t at = 0; at < bytes; at += VERIFY_UNIT_BYTES) {
		struct unit *unit = (struct unit *)(buffer + at);
		uint64_t random = random_derive(stamp, offset + at);

		memcpy(unit->magic, magic, sizeof(magic));
		unit->offset = htole64(offset + at);
		unit->stamp = htole64(stamp);
		buffer_fill(job, unit->data, sizeof(unit->data), &random);
		sum_unit(job->verify, unit, unit->sum);
	}
}

static const char *check_unit(const struct checksum *checksum, const struct unit *unit,
			      uint64_t offset, uint64_t stamp)
{
	uint8_t sum[16];

	if (memcmp(unit->magic, magic, sizeof(magic)) != 0)
		return "it holds no data written by iolat with verify";
	sum_unit(checksum, unit, sum);
	if (memcmp(unit->sum, sum, sizeof(sum)) != 0)
		return "the checksum is wrong";
	if (le64toh(unit->offset) != offset)
		return "it holds data that was written to another offset";
	if (stamp != ANY_STAMP && le64toh(unit->stamp) != stamp)
		return "it holds the data of another pass or job";
	return NULL;
}

const char *verify_check(const struct checksum *checksum, const uint8_t *buffer, size_t bytes,
			 uint64_t offset, uint64_t stamp, uint64_t *bad_offset)
{
	for (size_t at = 0; at < bytes; at += VERIFY_UNIT_BYTES) {
		const char *fault = check_unit(checksum, (const struct unit *)(buffer + at),
					       offset + at, stamp);

		if (fault) {
			*bad_offset = offset + at;
			return fault;
		}
	}
	return NULL;
}
