/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "stats/series.h"

#include "stats/device.h"

struct series_totals {
	struct kind_stats ops[NR_CLASSES];
	uint64_t errors;
	double in_flight_ns, queued_ns;
};

static unsigned int bin_of(uint64_t ns)
{
	struct hist_place place = hist_place(ns);

	return place.row * BINS_PER_ROW + place.column / BUCKETS_PER_BIN;
}

static size_t cell_size(size_t nr_bins)
{
	return sizeof(struct series_cell) + nr_bins * sizeof(uint64_t);
}

static struct series_cell *cell_new(unsigned int first_bin, unsigned int end_bin)
{
	struct series_cell *cell = xcalloc(1, cell_size(end_bin - first_bin));

	cell->first_bin = first_bin;
	cell->nr_bins = end_bin - first_bin;
	return cell;
}

static struct series_cell *cell_of(const struct hist *hist)
{
	if (!hist->count || hist->min > hist->max)
		return NULL;

	struct series_cell *cell = cell_new(bin_of(hist->min), bin_of(hist->max) + 1);
	struct bucket bucket;

	cell->total = hist->count;
	cell->mean_ns = (double)hist->sum / hist->count;
	for (size_t position = 0; hist_next_bucket(hist, &position, &bucket);) {
		unsigned int bin = bin_of(bucket.low) - cell->first_bin;

		if (bin < cell->nr_bins)
			cell->counts[bin] += bucket.count;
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

/* Returns the sum of two cells, and takes ownership of both. */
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

static void set_cell(struct slice_op *op, enum phase phase, struct series_cell *cell)
{
	if (!cell)
		return;
	op->cells = op->cells ?: xcalloc(NR_PHASES, sizeof(struct series_cell *));
	op->cells[phase] = cell;
}

/* Merges the following slice into this one, and takes ownership of its cells. */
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
			set_cell(
				op, phase,
				cell_join(slice_cell(slice, i, phase), slice_cell(next, i, phase)));
		free(next->ops[i].cells);
	}
}

static void drop_totals(struct series_stats *series)
{
	for (int i = 0; series->totals && i < NR_CLASSES; i++)
		kind_stats_free(&series->totals->ops[i]);
	free(series->totals);
	series->totals = NULL;
}

void series_free(struct series_stats *series)
{
	for (size_t i = 0; i < series->done.count * NR_CLASSES; i++) {
		struct series_cell **cells =
			series->done.slices[i / NR_CLASSES].ops[i % NR_CLASSES].cells;

		for (int phase = 0; cells && phase < NR_PHASES; phase++)
			free(cells[phase]);
		free(cells);
	}
	free(series->done.slices);
	drop_totals(series);
}

struct series_stats series_copy(const struct series_stats *series)
{
	struct series done = series->done;

	done.slices = xmemdup(done.slices, done.count * sizeof(*done.slices));
	for (size_t i = 0; i < done.count * NR_CLASSES; i++) {
		struct slice_op *op = &done.slices[i / NR_CLASSES].ops[i % NR_CLASSES];
		struct series_cell *const *cells = op->cells;

		op->cells = NULL;
		for (int phase = 0; cells && phase < NR_PHASES; phase++)
			if (cells[phase])
				set_cell(op, phase,
					 xmemdup(cells[phase], cell_size(cells[phase]->nr_bins)));
	}
	return (struct series_stats){ .done = done };
}

static void begin(struct series_stats *series, struct series_frame *frame)
{
	series->capacity =
		frame->nr_begun++ < SERIES_FINE_DEVICES ? SERIES_FINE_SLICES : SERIES_COARSE_SLICES;
	series->done.slices = xcalloc(series->capacity, sizeof(*series->done.slices));
	series->done.start_ns = frame->start_ns;
	series->done.step_ns = SERIES_FIRST_STEP_NS;
	series->totals = xcalloc(1, sizeof(*series->totals));
}

static uint64_t reached_ns(const struct series_stats *series)
{
	return series_from_ns(&series->done, series->done.count);
}

static void halve_if_full(struct series_stats *series)
{
	if (series->done.count < series->capacity)
		return;
	series->done.count /= 2;
	for (size_t i = 0; i < series->done.count; i++) {
		slice_join(&series->done.slices[2 * i], &series->done.slices[2 * i + 1]);
		series->done.slices[i] = series->done.slices[2 * i];
	}
	series->done.step_ns =
		(reached_ns(series) - series->done.start_ns) / MAX(series->done.count, 1U);
}

/* A slice is the difference between the device's totals now and at the end of the last slice. */
static void add_slice(struct series_stats *series, const struct device_stats *dev,
		      uint64_t until_ns)
{
	struct series_totals *before = series->totals;
	struct slice *slice = &series->done.slices[series->done.count++];
	double in_flight_ns = depth_hist_area(&dev->in_flight, until_ns);
	double queued_ns = depth_hist_area(&dev->queued, until_ns);
	uint64_t errors = dev->raw.errors;
	uint32_t classes = 0;

	*slice = (struct slice){
		.until_ns = until_ns,
		.errors = errors - before->errors,
		.in_flight_ns = MAX(in_flight_ns - before->in_flight_ns, 0),
		.queued_ns = MAX(queued_ns - before->queued_ns, 0),
	};
	before->errors = errors;
	before->in_flight_ns = in_flight_ns;
	before->queued_ns = queued_ns;
	for (size_t slot = 0; slot < NR_KIND_OPS; slot++)
		classes |= dev->kinds[slot] ? BIT(kind_class(slot)) : 0;
	for (int i = 0; i < NR_CLASSES; i++) {
		if (!(classes & BIT(i)))
			continue;

		struct kind_stats now = device_class_totals(dev, i);

		slice->ops[i].requests = now.requests - before->ops[i].requests;
		slice->ops[i].bytes = now.bytes - before->ops[i].bytes;
		for (int phase = 0; phase < NR_PHASES; phase++) {
			if (!(SERIES_PHASES & BIT(phase)))
				continue;

			CLEANUP(hist_free)
			struct hist added =
				hist_difference(&now.phases[phase], &before->ops[i].phases[phase]);

			set_cell(&slice->ops[i], phase, cell_of(&added));
		}
		kind_stats_free(&before->ops[i]);
		before->ops[i] = now;
	}
}

/* Adds a slice in which nothing happened, so the totals need not be read. */
static void add_quiet_slice(struct series_stats *series, const struct device_stats *dev)
{
	struct slice slice = {
		.until_ns = reached_ns(series) + series->done.step_ns,
		.in_flight_ns = (double)dev->in_flight.level * series->done.step_ns,
		.queued_ns = (double)dev->queued.level * series->done.step_ns,
	};

	series->done.slices[series->done.count++] = slice;
	series->totals->in_flight_ns += slice.in_flight_ns;
	series->totals->queued_ns += slice.queued_ns;
}

static uint64_t since_last_ns(const struct series_stats *series, uint64_t time_ns)
{
	return time_ns - MIN(time_ns, reached_ns(series));
}

void series_advance(struct series_stats *series, const struct device_stats *dev,
		    struct series_frame *frame, uint64_t time_ns)
{
	if (!series->capacity)
		begin(series, frame);
	if (!series->totals)
		return;
	for (bool quiet = false; since_last_ns(series, time_ns) >= series->done.step_ns;
	     quiet = true) {
		if (quiet)
			add_quiet_slice(series, dev);
		else
			add_slice(series, dev, reached_ns(series) + series->done.step_ns);
		halve_if_full(series);
	}
	series->next_ns = reached_ns(series) + series->done.step_ns;
}

static bool has_counted(const struct series_stats *series, const struct device_stats *dev)
{
	return series->capacity || dev->raw.bios || diskstat_ios(&dev->diskstats.counted);
}

void series_follow_totals(struct series_stats *series, const struct device_stats *dev,
			  struct series_frame *frame, uint64_t time_ns)
{
	if (!has_counted(series, dev))
		return;
	if (!series->capacity)
		begin(series, frame);
	series->by_totals = true;
	/* Totals come at uneven times, and those that are a little early still end a slice. */
	if (series->totals && since_last_ns(series, time_ns) >= series->done.step_ns / 8 * 7) {
		add_slice(series, dev, time_ns);
		halve_if_full(series);
	}
}

void series_finish(struct series_stats *series, const struct device_stats *dev,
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
	/* A very short last slice would have noisy rates, so it joins the one before. */
	if (series->done.count > 1 && (series->by_totals || rest_ns < series->done.step_ns / 2)) {
		series->done.count--;
		slice_join(&series->done.slices[series->done.count - 1],
			   &series->done.slices[series->done.count]);
	}
	drop_totals(series);
}
