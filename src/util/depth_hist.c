/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "util/depth_hist.h"

void depth_hist_grow(struct depth_hist *depth_hist)
{
	size_t capacity = MAX(2 * depth_hist->capacity, 16);

	depth_hist->ns_at = xreallocarray(depth_hist->ns_at, capacity, sizeof(*depth_hist->ns_at));
	memset(depth_hist->ns_at + depth_hist->capacity, 0,
	       (capacity - depth_hist->capacity) * sizeof(uint64_t));
	depth_hist->capacity = capacity;
}

void depth_hist_free(struct depth_hist *depth_hist)
{
	free(depth_hist->ns_at);
}

double depth_hist_mean(const struct depth_hist *depth_hist)
{
	double weighted = 0, total = 0;

	for (size_t level = 0; level < depth_hist->capacity; level++) {
		weighted += (double)level * depth_hist->ns_at[level];
		total += depth_hist->ns_at[level];
	}
	return total ? weighted / total : 0;
}

double depth_hist_area(const struct depth_hist *depth_hist, uint64_t now_ns)
{
	double area = (double)depth_hist->level * (now_ns - MIN(now_ns, depth_hist->since_ns));

	for (size_t level = 0; level < depth_hist->capacity; level++)
		area += (double)level * depth_hist->ns_at[level];
	return area;
}

void depth_hist_add_period(struct depth_hist *depth_hist, uint64_t from_ns, uint64_t until_ns,
			   uint64_t area, uint32_t level)
{
	depth_hist->level = 0;
	depth_hist_move(depth_hist, from_ns, 0);

	uint64_t period_ns = until_ns - MIN(until_ns, depth_hist->since_ns);
	uint64_t below = period_ns ? MIN(area / period_ns, MAX_LEVEL) : 0;
	uint64_t above_ns = period_ns ? area % period_ns : 0;

	while (MAX(below, level) + 1 >= depth_hist->capacity)
		depth_hist_grow(depth_hist);
	depth_hist->ns_at[below] += period_ns - above_ns;
	depth_hist->ns_at[below + 1] += above_ns;
	depth_hist->since_ns += period_ns;
	depth_hist->level = level;
	depth_hist->max = MAX(depth_hist->max, MAX(level, area > 0));
}
