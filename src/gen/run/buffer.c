/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "gen/run/buffer.h"

#include <string.h>

#include "util/random.h"

void buffer_randomize(void *buffer, size_t bytes, uint64_t *random)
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

/* The job's pattern, or zeros. */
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
		/* Enough that no two sectors are alike, for devices that deduplicate. */
		uint64_t stamp = random_next(random);

		for (size_t at = 0; at + sizeof(stamp) <= bytes; at += SECTOR_BYTES, stamp++)
			memcpy(buffer + at, &stamp, sizeof(stamp));
	}
}
