/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "gen/data.h"

#include <endian.h>
#include <ext2fs/ext2fs.h>
#include <lzma.h>
#include <md5.h>
#include <sha1.h>
#include <sha2.h>
#include <string.h>
#include <zlib.h>

#include "util/random.h"

static void buffer_randomize(void *buffer, size_t bytes, uint64_t *random)
{
	uint64_t state = *random, word;
	uint8_t *at = buffer;

	for (; bytes >= sizeof(word); bytes -= sizeof(word), at += sizeof(word)) {
		word = random_next(&state);
		memcpy(at, &word, sizeof(word));
	}
	word = random_next(&state);
	memcpy(at, &word, bytes);
	*random = state;
}

/* Fills the buffer with the job's buffer_pattern, or with zeros if it has none. */
static void fill_plain(const struct job_options *job, uint8_t *buffer, size_t bytes)
{
	size_t done = MIN(job->pattern_len, bytes);

	if (!done) {
		memset(buffer, 0, bytes);
		return;
	}
	memcpy(buffer, job->pattern_bytes, done);
	for (; done < bytes; done *= 2)
		memcpy(buffer + done, buffer, MIN(done, bytes - done));
}

static bool is_plain(const struct job_options *job)
{
	return !job->compress_percent && (job->zero_buffers || job->pattern_len);
}

void buffer_fill(const struct job_options *job, uint8_t *buffer, size_t bytes, uint64_t *random)
{
	size_t chunk = job->compress_percent && job->compress_chunk ? job->compress_chunk : bytes;

	for (size_t at = 0; at < bytes; at += chunk) {
		size_t len = MIN(chunk, bytes - at);
		size_t noise = is_plain(job) ? 0 : len * (100 - job->compress_percent) / 100;

		buffer_randomize(buffer + at, noise, random);
		fill_plain(job, buffer + at + noise, len - noise);
	}
}

void buffer_refresh(const struct job_options *job, uint8_t *buffer, size_t bytes, uint64_t *random)
{
	/* In a mix, reads have replaced what the buffer held. */
	bool replaced = job_does(job, DIR_READ) && (is_plain(job) || job->compress_percent);

	if (replaced || (job->refill_buffers && !is_plain(job))) {
		buffer_fill(job, buffer, bytes, random);
	} else if (!is_plain(job) && job->scramble_buffers) {
		/* Make every sector different, so that a device cannot deduplicate them. */
		uint64_t stamp = random_next(random);

		for (size_t at = 0; at + sizeof(stamp) <= bytes; at += SECTOR_BYTES, stamp++)
			memcpy(buffer + at, &stamp, sizeof(stamp));
	}
}

/* The on-disk format of verified data. Numbers are little-endian. */
struct unit {
	uint8_t sum[16]; /* of all that follows */
	char magic[8];
	uint64_t offset;
	uint64_t stamp; /* tells this pass from all others */
	uint8_t data[VERIFY_UNIT_BYTES - 40];
};

_Static_assert(sizeof(struct unit) == VERIFY_UNIT_BYTES, "a unit has no padding");

static const char magic[8] = { 'i', 'o', 'l', 'a', 't', '-', 'v', '1' };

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

/* A unit has room for the first 16 bytes of a longer digest. */
static void sum_sha1(const uint8_t *data, size_t bytes, uint8_t sum[16])
{
	uint8_t digest[SHA1_DIGEST_LENGTH];
	SHA1_CTX sha;

	SHA1Init(&sha);
	SHA1Update(&sha, data, bytes);
	SHA1Final(digest, &sha);
	memcpy(sum, digest, 16);
}

static void sum_sha256(const uint8_t *data, size_t bytes, uint8_t sum[16])
{
	uint8_t digest[SHA256_DIGEST_LENGTH];
	SHA2_CTX sha;

	SHA256Init(&sha);
	SHA256Update(&sha, data, bytes);
	SHA256Final(digest, &sha);
	memcpy(sum, digest, 16);
}

static void sum_sha512(const uint8_t *data, size_t bytes, uint8_t sum[16])
{
	uint8_t digest[SHA512_DIGEST_LENGTH];
	SHA2_CTX sha;

	SHA512Init(&sha);
	SHA512Update(&sha, data, bytes);
	SHA512Final(digest, &sha);
	memcpy(sum, digest, 16);
}

const struct checksum *checksum_named(const char *name)
{
	static const struct checksum checksums[] = {
		{ "crc32c", sum_crc32c }, { "crc32c-intel", sum_crc32c },
		{ "crc32", sum_crc32 },	  { "crc64", sum_crc64 },
		{ "md5", sum_md5 },	  { "sha1", sum_sha1 },
		{ "sha256", sum_sha256 }, { "sha512", sum_sha512 },
		{ "meta", sum_crc32c },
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
