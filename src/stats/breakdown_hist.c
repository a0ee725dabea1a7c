/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "stats/breakdown_hist.h"

void bands_free(struct bands *bands)
{
	for (size_t row = 0; row < HIST_ROWS; row++)
		free(bands->rows[row]);
}

/* Whole bands from the top, and a share of the one in which the boundary falls. */
static struct band_means slowest(const struct bands *bands, uint64_t most)
{
	struct band_means means = { 0 };

	for (size_t row = HIST_ROWS; row-- > 0;) {
		for (size_t column = HIST_ROW_BUCKETS; bands->rows[row] && column-- > 0;) {
			const struct band *band = &bands->rows[row][column];
			uint64_t taken = MIN(most - means.count, band->count);

			for (int part = 0; taken && part < BAND_MAX_PARTS; part++)
				means.part_ns[part] +=
					(double)band->part_ns[part] * taken / band->count;
			means.count += taken;
		}
	}
	for (int part = 0; means.count && part < BAND_MAX_PARTS; part++)
		means.part_ns[part] /= means.count;
	return means;
}

struct band_means bands_all(const struct bands *bands)
{
	return slowest(bands, UINT64_MAX);
}

struct band_means bands_slowest_percent(const struct bands *bands)
{
	return slowest(bands, (bands_all(bands).count + 99) / 100);
}
