/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A keyed shuffle of the numbers up to a power of two. It needs no memory. */
#pragma once

#include "util/base.h"

struct permutation {
	uint64_t mask, key;
	unsigned int shift;
};

/* The smallest one that has at least `count` numbers. */
static inline struct permutation permutation_of(uint64_t count)
{
	unsigned int bits = 1;

	while (1ULL << bits < count)
		bits++;
	return (struct permutation){ .mask = (1ULL << bits) - 1, .shift = (bits + 1) / 2 };
}

/* Each step is invertible within the mask, so no two inputs give the same result. */
static inline uint64_t permute(const struct permutation *p, uint64_t x)
{
	x = (x + p->key) * 0x9e3779b97f4a7c15ULL & p->mask;
	x ^= x >> p->shift;
	x = (x + (p->key >> 21)) * 0xbf58476d1ce4e5b9ULL & p->mask;
	x ^= x >> p->shift;
	x = (x + (p->key >> 42)) * 0x94d049bb133111ebULL & p->mask;
	x ^= x >> p->shift;
	x = x * 0xd6e8feb86659fd93ULL & p->mask;
	return x ^ x >> p->shift;
}
