/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Keeps a sample of a device's I/Os, in bounded memory however long the run is.
 *
 * The sample is spread evenly over time and over processes, and not over I/Os: a slow stretch
 * completes few I/Os and a starved process gets few, yet those are what the rules must see. Each
 * I/O is given an importance, in nanoseconds, and is kept with the probability importance /
 * threshold. The threshold rises whenever the sample is full. A kept I/O's weight is the inverse of
 * that probability, so a weighted sum over the sample estimates the sum over all I/Os.
 *
 * The choice is pseudo-random with a fixed seed, so a recording always gives the same sample.
 */
#pragma once

#include "model/sample.h"

#define SAMPLER_MAX_SAMPLES 4096
#define SAMPLER_LARGE_DEVICES 16 /* the first that need the room; the others get less */
#define SAMPLER_MIN_SAMPLES 512

struct sampler;

/* What the samplers of one stream share. Starts zeroed. */
struct sampler_pool {
	size_t nr_large; /* samplers that have grown beyond SAMPLER_MIN_SAMPLES */
	/* Samples older than this make room for new ones; 0 keeps the whole run. */
	uint64_t window_ns;
};

struct sampler *sampler_new(struct sampler_pool *pool);
void sampler_free(struct sampler *sampler); /* accepts NULL */

void sampler_add_request(struct sampler *sampler, const struct io_request *rq);
void sampler_add_plain(struct sampler *sampler, const struct io_request *rq);
void sampler_add_bio(struct sampler *sampler, const struct io_bio *bio); /* if it has no request */

/* A bio that a filter left out. It is never sampled, but others may have waited behind it. */
void sampler_add_neighbour(struct sampler *sampler, const struct io_bio *bio);

/* A copy of the sample, in the order of completion. The caller frees it. */
struct sample *sampler_copy(const struct sampler *sampler, size_t *count);

/* The same without copying. It frees the sampler. */
struct sample *sampler_finish(struct sampler *sampler, size_t *count);
