/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "stats/seeks.h"

struct distance {
	struct table_entry entry;
	uint64_t count;
};

static struct distance *find_distance(const struct seeks *seeks, uint64_t sectors)
{
	return seeks->counts.buckets ? table_find(&seeks->counts, sectors) : NULL;
}

static struct distance *add_distance(struct seeks *seeks, uint64_t sectors)
{
	if (!seeks->counts.buckets)
		table_init(&seeks->counts, sizeof(struct distance));
	return table_add(&seeks->counts, sectors, sizeof(struct distance));
}

/* I/O that touches the one before is no seek. Backwards, it counts from start to start. */
static uint64_t distance_to(const struct seeks *seeks, uint64_t start, uint64_t end)
{
	if (start > seeks->last_end)
		return start - seeks->last_end;
	return end < seeks->last_start ? seeks->last_start - start : 0;
}

void seeks_add(struct seeks *seeks, uint64_t sector, uint32_t bytes, size_t *nr_distances)
{
	uint64_t end = sector + bytes / SECTOR_BYTES, sectors = distance_to(seeks, sector, end);
	struct distance *distance = find_distance(seeks, sectors);

	seeks->last_start = sector;
	seeks->last_end = end;
	hist_add(&seeks->all, sectors);
	if (!distance && *nr_distances < SEEKS_MAX_DISTANCES) {
		distance = add_distance(seeks, sectors);
		++*nr_distances;
	}
	if (distance)
		distance->count++;
	else
		seeks->overflowed = true;
}

static uint64_t *list_distances(const struct seeks *seeks, size_t *count)
{
	*count = 0;
	return seeks->counts.buckets ? table_keys(&seeks->counts, count) : NULL;
}

void seeks_merge(struct seeks *into, const struct seeks *from)
{
	size_t count;
	AUTO_FREE uint64_t *keys = list_distances(from, &count);

	hist_merge(&into->all, &from->all);
	into->overflowed |= from->overflowed;
	for (size_t i = 0; i < count; i++) {
		struct distance *sum = find_distance(into, keys[i]) ?: add_distance(into, keys[i]);

		sum->count += find_distance(from, keys[i])->count;
	}
}

static int compare_distances(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

struct seek_figures seeks_figures(const struct seeks *seeks)
{
	struct seek_figures figures = { .count = seeks->all.count, .estimated = seeks->overflowed };
	uint64_t below = 0;
	size_t count;
	AUTO_FREE uint64_t *keys = list_distances(seeks, &count);

	if (figures.count)
		figures.mean = (double)seeks->all.sum / figures.count;
	if (count)
		qsort(keys, count, sizeof(*keys), compare_distances);
	for (size_t i = 0; i < count; i++) {
		uint64_t times = find_distance(seeks, keys[i])->count;

		if (below * 2 < figures.count)
			figures.median = keys[i];
		below += times;
		if (times == figures.mode_count && !figures.other_modes++)
			figures.second_mode = keys[i];
		if (times > figures.mode_count) {
			figures.mode = keys[i];
			figures.mode_count = times;
			figures.other_modes = 0;
		}
	}
	if (seeks->overflowed)
		figures.median = hist_quantile(&seeks->all, 1, 2);
	return figures;
}

void seeks_free(struct seeks *seeks)
{
	hist_free(&seeks->all);
	table_destroy(&seeks->counts);
}
