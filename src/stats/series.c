/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "stats/series.h"

#include <math.h>

#include "summary/window.h"

#define BINS_PER_ROW 4
#define BUCKETS_PER_BIN (HIST_ROW_BUCKETS / BINS_PER_ROW)

double series_bin_ns(unsigned int bin)
{
	unsigned int row = bin / BINS_PER_ROW, column = bin % BINS_PER_ROW * BUCKETS_PER_BIN;

	return row ? ldexp(HIST_ROW_BUCKETS + column, (int)row - 1) : column;
}

static unsigned int bin_of(uint64_t ns)
{
	struct hist_place place = hist_place(ns);

	return place.row * BINS_PER_ROW + place.column / BUCKETS_PER_BIN;
}

static struct series_cell *cell_new(unsigned int first_bin, unsigned int end_bin)
{
	struct series_cell *cell =
		xcalloc(1, sizeof(*cell) + (end_bin - first_bin) * sizeof(cell->counts[0]));

	cell->first_bin = first_bin;
	cell->nr_bins = end_bin - first_bin;
	return cell;
}

static struct series_cell *cell_of(const struct hist *hist)
{
	if (!hist->count || hist->min > hist->max)
		return NULL;

	struct series_cell *cell = cell_new(bin_of(hist->min), bin_of(hist->max) + 1);

	cell->total = hist->count;
	cell->mean_ns = (double)hist->sum / hist->count;
	for (unsigned int i = 0; i < cell->nr_bins; i++) {
		size_t bin = cell->first_bin + i;
		const uint64_t *row = hist->rows[bin / BINS_PER_ROW];

		for (size_t bucket = 0; row && bucket < BUCKETS_PER_BIN; bucket++)
			cell->counts[i] += row[bin % BINS_PER_ROW * BUCKETS_PER_BIN + bucket];
	}
	return cell;
}

static void cell_add(struct series_cell *into, const struct series_cell *from)
{
	into->total += from->total;
	into->mean_ns += (from->mean_ns - into->mean_ns) * ((double)from->total / into->total);
	for (unsigned int i = 0; i < from->nr_bins; i++)
		into->counts[from->first_bin - into->first_bin + i] += from->counts[i];
}

/* Takes over both. */
static struct series_cell *cell_join(struct series_cell *a, struct series_cell *b)
{
	if (!a || !b)
		return a ?: b;

	struct series_cell *both =
		cell_new(MIN(a->first_bin, b->first_bin),
			 MAX(a->first_bin + a->nr_bins, b->first_bin + b->nr_bins));

	cell_add(both, a);
	cell_add(both, b);
	free(a);
	free(b);
	return both;
}

/* Takes over the cells of the slice that follows. */
static void slice_join(struct slice *slice, const struct slice *next)
{
	slice->until_ns = next->until_ns;
	slice->errors += next->errors;
	slice->in_flight_ns += next->in_flight_ns;
	slice->queued_ns += next->queued_ns;
	for (int i = 0; i < NR_CLASSES; i++) {
		struct slice_op *op = &slice->ops[i];

		op->requests += next->ops[i].requests;
		op->bytes += next->ops[i].bytes;
		for (int phase = 0; phase < NR_PHASES; phase++)
			op->cells[phase] = cell_join(op->cells[phase], next->ops[i].cells[phase]);
	}
}

static void drop_totals(struct series *series)
{
	if (series->totals)
		window_free(series->totals);
	free(series->totals);
	series->totals = NULL;
}

void series_free(struct series *series)
{
	for (size_t at = 0; at < series->count; at++)
		for (int i = 0; i < NR_CLASSES; i++)
			for (int phase = 0; phase < NR_PHASES; phase++)
				free(series->slices[at].ops[i].cells[phase]);
	free(series->slices);
	drop_totals(series);
}

static void begin(struct series *series, struct series_frame *frame)
{
	series->capacity =
		frame->nr_begun++ < SERIES_FINE_DEVICES ? SERIES_FINE_SLICES : SERIES_COARSE_SLICES;
	series->slices = xcalloc(series->capacity, sizeof(*series->slices));
	series->start_ns = frame->start_ns;
	series->step_ns = SERIES_FIRST_STEP_NS;
	series->totals = xcalloc(1, sizeof(*series->totals));
	series->totals->from_ns = series->totals->until_ns = frame->start_ns;
}

static uint64_t reached_ns(const struct series *series)
{
	return series_from_ns(series, series->count);
}

static void halve_if_full(struct series *series)
{
	if (series->count < series->capacity)
		return;
	series->count /= 2;
	for (size_t i = 0; i < series->count; i++) {
		slice_join(&series->slices[2 * i], &series->slices[2 * i + 1]);
		series->slices[i] = series->slices[2 * i];
	}
	series->step_ns = (reached_ns(series) - series->start_ns) / MAX(series->count, 1U);
}

static void add_slice(struct series *series, const struct device_stats *dev, uint64_t until_ns)
{
	CLEANUP(window_free) struct window delta = window_next(series->totals, dev, until_ns);
	struct slice *slice = &series->slices[series->count++];

	*slice = (struct slice){
		.until_ns = until_ns,
		.errors = delta.errors,
		.in_flight_ns = delta.in_flight_ns,
		.queued_ns = delta.queued_ns,
	};
	for (int i = 0; i < NR_CLASSES; i++) {
		slice->ops[i].requests = delta.ops[i].requests;
		slice->ops[i].bytes = delta.ops[i].bytes;
		for (int phase = 0; phase < NR_PHASES; phase++)
			if (SERIES_PHASES & BIT(phase))
				slice->ops[i].cells[phase] = cell_of(&delta.ops[i].phases[phase]);
	}
}

/* One in which nothing happened, so the totals need not be read. */
static void add_still_slice(struct series *series, const struct device_stats *dev)
{
	struct slice slice = {
		.until_ns = reached_ns(series) + series->step_ns,
		.in_flight_ns = (double)dev->in_flight.level * series->step_ns,
		.queued_ns = (double)dev->queued.level * series->step_ns,
	};

	series->slices[series->count++] = slice;
	series->totals->until_ns = slice.until_ns;
	series->totals->in_flight_ns += slice.in_flight_ns;
	series->totals->queued_ns += slice.queued_ns;
}

static uint64_t since_last_ns(const struct series *series, uint64_t time_ns)
{
	return time_ns - MIN(time_ns, reached_ns(series));
}

void series_advance(struct series *series, const struct device_stats *dev,
		    struct series_frame *frame, uint64_t time_ns)
{
	if (!series->capacity)
		begin(series, frame);
	if (!series->totals)
		return;
	for (bool still = false; since_last_ns(series, time_ns) >= series->step_ns; still = true) {
		if (still)
			add_still_slice(series, dev);
		else
			add_slice(series, dev, reached_ns(series) + series->step_ns);
		halve_if_full(series);
	}
	series->next_ns = reached_ns(series) + series->step_ns;
}

static bool has_counted(const struct series *series, const struct device_stats *dev)
{
	return series->capacity || dev->bios || diskstat_ios(&dev->diskstats.counted);
}

void series_follow_totals(struct series *series, const struct device_stats *dev,
			  struct series_frame *frame, uint64_t time_ns)
{
	if (!has_counted(series, dev))
		return;
	if (!series->capacity)
		begin(series, frame);
	series->by_totals = true;
	/* Totals come at uneven times, and those that are a little early still end a slice. */
	if (series->totals && since_last_ns(series, time_ns) >= series->step_ns / 8 * 7) {
		add_slice(series, dev, time_ns);
		halve_if_full(series);
	}
}

void series_finish(struct series *series, const struct device_stats *dev,
		   struct series_frame *frame, uint64_t time_ns)
{
	if (!has_counted(series, dev))
		return;
	if (!series->by_totals)
		series_advance(series, dev, frame, time_ns);
	if (!series->totals)
		return;

	uint64_t rest_ns = since_last_ns(series, time_ns);

	add_slice(series, dev, reached_ns(series) + rest_ns);
	/* The rates of a sliver would be noise. */
	if (series->count > 1 && (series->by_totals || rest_ns < series->step_ns / 2)) {
		series->count--;
		slice_join(&series->slices[series->count - 1], &series->slices[series->count]);
	}
	drop_totals(series);
}
