/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Fast, repeatable pseudo-random numbers: Steele, Lea and Flood's SplitMix64. */
#pragma once

#include "util/base.h"

static inline uint64_t random_mix(uint64_t x)
{
	x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9ULL;
	x = (x ^ x >> 27) * 0x94d049bb133111ebULL;
	return x ^ x >> 31;
}

static inline uint64_t random_next(uint64_t *state)
{
	return random_mix(*state += 0x9e3779b97f4a7c15ULL);
}

static inline uint64_t random_below(uint64_t *state, uint64_t limit)
{
	return (unsigned __int128)random_next(state) * limit >> 64;
}

/* A seed of its own for each salt. */
static inline uint64_t random_derive(uint64_t seed, uint64_t salt)
{
	return random_mix(seed ^ random_next(&salt));
}
