/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "util/depth_hist.h"

#include <string.h>

#include "model/totals.h"

void gauge_grow(struct gauge *gauge)
{
	size_t capacity = MAX(2 * gauge->capacity, 16);

	gauge->ns_at = xreallocarray(gauge->ns_at, capacity, sizeof(*gauge->ns_at));
	memset(gauge->ns_at + gauge->capacity, 0, (capacity - gauge->capacity) * sizeof(uint64_t));
	gauge->capacity = capacity;
}

void gauge_free(struct gauge *gauge)
{
	free(gauge->ns_at);
}

double gauge_mean(const struct gauge *gauge)
{
	double weighted = 0, total = 0;

	for (size_t level = 0; level < gauge->capacity; level++) {
		weighted += (double)level * gauge->ns_at[level];
		total += gauge->ns_at[level];
	}
	return total ? weighted / total : 0;
}

double gauge_area(const struct gauge *gauge, uint64_t now_ns)
{
	double area = (double)gauge->level * (now_ns - MIN(now_ns, gauge->since_ns));

	for (size_t level = 0; level < gauge->capacity; level++)
		area += (double)level * gauge->ns_at[level];
	return area;
}

void gauge_add_period(struct gauge *gauge, uint64_t from_ns, uint64_t until_ns, uint64_t area,
		      uint32_t level)
{
	gauge->level = 0;
	gauge_move(gauge, from_ns, 0);

	uint64_t period_ns = until_ns - MIN(until_ns, gauge->since_ns);
	uint64_t below = period_ns ? MIN(area / period_ns, MAX_LEVEL) : 0;
	uint64_t above_ns = period_ns ? area % period_ns : 0;

	while (MAX(below, level) + 1 >= gauge->capacity)
		gauge_grow(gauge);
	gauge->ns_at[below] += period_ns - above_ns;
	gauge->ns_at[below + 1] += above_ns;
	gauge->since_ns += period_ns;
	gauge->level = level;
	gauge->max = MAX(gauge->max, MAX(level, area > 0));
}
