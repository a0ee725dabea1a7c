/* SPDX-License-Identifier: GPL-2.0-or-later */
/* random_distribution: draws blocks of which some are more popular than others. */
#pragma once

#include "gen/config/options.h"
#include "gen/run/permutation.h"

struct skew {
	const struct distribution *distribution;
	uint64_t nr_blocks;
	uint32_t block_bytes;
	/* A rank's block is its place in the scatter, moved on by the rotation. */
	struct permutation scatter;
	uint64_t rotation;
};

/* The seed chooses the most popular block, unless the distribution names it. */
struct skew skew_of(const struct distribution *distribution, uint64_t nr_blocks,
		    uint32_t block_bytes, uint64_t seed);

uint64_t skew_draw(const struct skew *skew, uint64_t *random);

/* Above 0, and at most 1. */
double skew_fraction(uint64_t *random);
