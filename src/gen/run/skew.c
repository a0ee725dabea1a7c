/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Ranks count from 0. Every draw takes constant time, however large the target is. */
#include "gen/run/skew.h"

#include <math.h>

#include "util/random.h"

#define SCATTER_KEY 0x243f6a8885a308d3ULL

/* The width of fio's bell, before the deviation widens it, as a share of the blocks. */
#define NORMAL_SIGMA (1.0 / 12)
#define NORMAL_MAX_WIDENING 0.5

double skew_fraction(uint64_t *random)
{
	return ((random_next(random) >> 11) + 1) * 0x1p-53;
}

/* The integral of x^-theta from 1 to x, and its inverse. */
static double zipf_area(double theta, double x)
{
	return theta == 1 ? log(x) : expm1((1 - theta) * log(x)) / (1 - theta);
}

static double zipf_reach(double theta, double area)
{
	return exp(theta == 1 ? area : log1p(MAX((1 - theta) * area, -1)) / (1 - theta));
}

/*
 * Rank k - 1 has the weight k^-theta. This is Hörmann and Derflinger's rejection-inversion: the
 * area under the curve from k - 1/2 to k + 1/2 is a little more than that weight, so a point that
 * is drawn there is kept if it falls within the weight.
 */
static double zipf_rank(double theta, double count, uint64_t *random)
{
	double low = zipf_area(theta, 1.5) - 1, high = zipf_area(theta, count + 0.5);

	for (;;) {
		double area = high - skew_fraction(random) * (high - low);
		double k = fmin(fmax(round(zipf_reach(theta, area)), 1), count);

		if (k == 1 || area >= zipf_area(theta, k + 0.5) - pow(k, -theta))
			return k - 1;
	}
}

/* The first `share` of the ranks gets 1 - share of the draws, and likewise within those. */
static double pareto_rank(double share, double count, uint64_t *random)
{
	return count * pow(skew_fraction(random), log(share) / log1p(-share));
}

/* A bell around the middle rank, plus an even spread over `percent` of the ranks. */
static double normal_rank(double percent, double count, uint64_t *random)
{
	for (;;) {
		double radius = sqrt(-2 * log(skew_fraction(random)));
		double bell = NORMAL_SIGMA * radius * cos(2 * M_PI * skew_fraction(random));
		double width = MIN(percent / 100, NORMAL_MAX_WIDENING);
		double place = 0.5 + bell + width * (skew_fraction(random) - 0.5);

		if (place >= 0 && place < 1)
			return count * place;
	}
}

static uint64_t zone_edge(const struct skew *skew, uint64_t end)
{
	if (skew->distribution->kind == DISTRIBUTION_ZONED_ABS)
		return MIN(end / skew->block_bytes, skew->nr_blocks);
	return (unsigned __int128)skew->nr_blocks * end / 100;
}

/* A zone that is smaller than a block stands for the block in which it begins. */
static uint64_t zoned_block(const struct skew *skew, uint64_t *random)
{
	const struct zone *zone = skew->distribution->zones;
	uint64_t point = random_below(random, 100), start = 0;

	for (; point >= zone->percent; zone++) {
		point -= zone->percent;
		start = zone->end;
	}

	uint64_t first = zone_edge(skew, start);

	first += random_below(random, zone_edge(skew, zone->end) - first);
	return MIN(first, skew->nr_blocks - 1);
}

/* Following the permutation until it is back among the blocks keeps it one to one. */
static uint64_t scatter(const struct skew *skew, uint64_t rank)
{
	do
		rank = permute(&skew->scatter, rank);
	while (rank >= skew->nr_blocks);
	return rank;
}

static uint64_t whole_below(double value, uint64_t limit)
{
	return MIN((uint64_t)value, limit - 1);
}

struct skew skew_of(const struct distribution *distribution, uint64_t nr_blocks,
		    uint32_t block_bytes, uint64_t seed)
{
	struct skew skew = { distribution, nr_blocks, block_bytes, permutation_of(nr_blocks), 0 };
	uint64_t top_rank = distribution->kind == DISTRIBUTION_NORMAL ? nr_blocks / 2 : 0;
	uint64_t top_block = distribution->centre < 0 ?
				     random_below(&seed, nr_blocks) :
				     whole_below(distribution->centre * nr_blocks, nr_blocks);

	skew.scatter.key = SCATTER_KEY;
	skew.rotation = top_block + nr_blocks - scatter(&skew, top_rank);
	return skew;
}

uint64_t skew_draw(const struct skew *skew, uint64_t *random)
{
	static double (*const ranks[])(double parameter, double count, uint64_t *random) = {
		[DISTRIBUTION_ZIPF] = zipf_rank,
		[DISTRIBUTION_PARETO] = pareto_rank,
		[DISTRIBUTION_NORMAL] = normal_rank,
	};
	const struct distribution *distribution = skew->distribution;

	if (distribution->nr_zones)
		return zoned_block(skew, random);

	double rank = ranks[distribution->kind](distribution->parameter, skew->nr_blocks, random);

	return (scatter(skew, whole_below(rank, skew->nr_blocks)) + skew->rotation) %
	       skew->nr_blocks;
}
