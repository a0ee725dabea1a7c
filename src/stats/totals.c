/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "stats/totals.h"

_Static_assert(TOTALS_BUCKETS == HIST_ROW_BUCKETS, "the kernel fills rows of a struct hist");

static void add_latencies(struct hist *hist, const struct totals *totals)
{
	uint64_t buckets[TOTALS_BUCKETS];
	struct hist row = {
		.count = totals->count,
		.min = totals->min_ns,
		.max = totals->max_ns,
		.sum = totals->sum_ns,
		.sum_of_squares =
			(unsigned __int128)totals->squares_high << 64 | totals->squares_low,
	};

	for (size_t i = 0; i < TOTALS_BUCKETS; i++)
		buckets[i] = totals->buckets[i];
	row.rows[totals->row] = buckets;
	hist_merge(hist, &row);
}

static void add_requests(struct device_stats *dev, const struct totals *totals)
{
	bool is_empty = totals->kind == TOTALS_EMPTY;
	struct kind_stats *kind = device_kind(dev, totals->op, totals->flags, !is_empty);

	kind->requests += totals->count;
	kind->bytes += totals->bytes;
	if (totals->op == OP_FLUSH && !totals->is_clone)
		diskstats_add_flushes(&dev->diskstats, totals->count);
	else
		diskstats_add_ios(&dev->diskstats, totals->op, totals->flags, totals->count,
				  totals->bytes);
	if (totals->kind == TOTALS_D2C)
		add_latencies(&kind->phases[PHASE_D2C], totals);
}

void device_add_totals(struct device_stats *dev, const struct totals *totals, bool after_loss)
{
	switch (totals->kind) {
	case TOTALS_UNTIMED:
		*(after_loss ? &dev->counters[COUNTER_LOST_COMMAND] : &dev->early_bios) +=
			totals->count;
		/* fall through */
	case TOTALS_D2C:
	case TOTALS_NOT_ISSUED:
	case TOTALS_EMPTY:
		add_requests(dev, totals);
		break;
	case TOTALS_I2C:
		dev->inserted += totals->count;
		add_latencies(&device_kind(dev, totals->op, totals->flags, 1)->phases[PHASE_I2C],
			      totals);
		break;
	case TOTALS_FAILED:
		dev->errors[totals->row] += totals->count;
		detectors_add_failures(&dev->detectors, totals->count, totals->op, UINT64_MAX,
				       (int)totals->row);
		break;
	case TOTALS_REQUEUED:
		dev->requeued += totals->count;
		dev->counters[COUNTER_REQUEUE] += totals->sum_ns;
		break;
	case TOTALS_GIVEN_UP:
		dev->counters[COUNTER_CONTRADICTION] += totals->count;
		dev->counters[COUNTER_LOST_COMMAND] += totals->count;
		break;
	}
}

void device_add_levels(struct device_stats *dev, const struct levels *levels, uint64_t time_ns)
{
	uint64_t from_ns = time_ns - MIN(levels->period_ns, time_ns);

	depth_hist_add_period(&dev->queued, from_ns, time_ns, levels->queued_ns, levels->queued);
	depth_hist_add_period(&dev->in_flight, from_ns, time_ns, levels->in_flight_ns,
			      levels->in_flight);
}
