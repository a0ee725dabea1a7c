/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The data that writes carry, and its verification.
 *
 * With verify, every 512-byte unit has its own header and checksum. Writes may therefore have any
 * sizes and may overlap, and a later run may read them back with other sizes.
 */
#pragma once

#include "gen/config/options.h"

#define CHECKSUM_NAMES "crc32c crc32 crc64 md5 sha1 sha256 sha512 "
#define VERIFY_UNIT_BYTES SECTOR_BYTES
#define ANY_STAMP 0

/* Fills the buffer with random bytes, zeros, a pattern or compressible data, as the job asks. */
void buffer_fill(const struct job_options *job, uint8_t *buffer, size_t bytes, uint64_t *random);

/* Prepares a buffer that was filled earlier for its next write. */
void buffer_refresh(const struct job_options *job, uint8_t *buffer, size_t bytes, uint64_t *random);

struct checksum {
	const char *name;
	void (*compute)(const uint8_t *data, size_t bytes, uint8_t sum[16]);
};

/* Returns NULL for an unknown name. */
const struct checksum *checksum_named(const char *name);

/*
 * Fills the buffer with units that verify_check() can check. The stamp identifies the pass. The
 * same stamp and offset always give the same bytes.
 */
void verify_fill(const struct job_options *job, uint8_t *buffer, size_t bytes, uint64_t offset,
		 uint64_t stamp);

/* Returns NULL, or what is wrong with the first bad unit, whose offset goes to *bad_offset. */
const char *verify_check(const struct checksum *checksum, const uint8_t *buffer, size_t bytes,
			 uint64_t offset, uint64_t stamp, uint64_t *bad_offset);
