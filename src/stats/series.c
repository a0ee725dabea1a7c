/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "stats/series.h"

#include "stats/device.h"

#define NR_BINS (HIST_ROWS * BINS_PER_ROW)

_Static_assert(BINS_PER_ROW == HIST_ROW_BINS, "hist_add_to_bins() fills the bins of a cell");

/* All latencies of one phase so far. */
struct phase_totals {
	struct series_cell *cell; /* NULL if there are none */
	unsigned __int128 sum_ns;
};

struct class_totals {
	uint64_t requests, bytes;
	struct phase_totals phases[NR_PHASES];
};

struct series_totals {
	struct class_totals ops[NR_CLASSES];
	uint64_t errors;
	double in_flight_ns, queued_ns;
};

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

/* A cell of the bins from the first in use to the last, or NULL if none is. */
static struct series_cell *cell_of(const uint64_t *bins, unsigned int first, unsigned int end)
{
	while (first < end && !bins[first])
		first++;
	while (first < end && !bins[end - 1])
		end--;
	if (first >= end)
		return NULL;

	struct series_cell *cell = cell_new(first, end);

	for (unsigned int i = 0; i < cell->nr_bins; i++)
		cell->total += cell->counts[i] = bins[first + i];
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
	for (int i = 0; series->totals && i < NR_CLASSES * NR_PHASES; i++)
		free(series->totals->ops[i / NR_PHASES].phases[i % NR_PHASES].cell);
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

/* The kinds of I/O of one class that a device has seen. */
struct kind_list {
	const struct kind_stats *kinds[NR_KIND_OPS * NR_KIND_FLAGS];
	size_t count;
};

/* Brings the totals up to date, and returns a cell of what they have gained, or NULL. */
static struct series_cell *cut_cell(struct phase_totals *totals, const struct kind_list *list,
				    enum phase phase)
{
	uint64_t count = 0, min = UINT64_MAX, max = 0;
	unsigned __int128 sum_ns = 0;

	for (size_t i = 0; i < list->count; i++) {
		const struct hist *hist = &list->kinds[i]->phases[phase];

		count += hist->count;
		sum_ns += hist->sum;
		min = hist->count ? MIN(min, hist->min) : min;
		max = MAX(max, hist->max);
	}
	if (count == (totals->cell ? totals->cell->total : 0))
		return NULL;

	AUTO_FREE struct series_cell *before = totals->cell;
	unsigned int first = hist_place(min).row * BINS_PER_ROW;
	unsigned int end = (hist_place(max).row + 1) * BINS_PER_ROW;
	uint64_t bins[NR_BINS] = { 0 };

	for (size_t i = 0; i < list->count; i++)
		hist_add_to_bins(&list->kinds[i]->phases[phase], bins);
	totals->cell = cell_of(bins, first, end);
	for (unsigned int i = 0; before && i < before->nr_bins; i++)
		bins[before->first_bin + i] -= before->counts[i];

	struct series_cell *added = cell_of(bins, first, end);

	if (added && added->total)
		added->mean_ns = (double)(sum_ns - totals->sum_ns) / added->total;
	totals->sum_ns = sum_ns;
	return added;
}

static void cut_class(struct slice_op *op, struct class_totals *totals,
		      const struct device_stats *dev, enum op_class op_class)
{
	struct kind_list list;
	uint64_t requests = 0, bytes = 0;

	list.count = 0;
	for (size_t slot = 0; slot < NR_KIND_OPS; slot++) {
		if (!dev->kinds[slot] || kind_class(slot) != op_class)
			continue;
		for (size_t flags = 0; flags < NR_KIND_FLAGS; flags++) {
			const struct kind_stats *kind = dev->kinds[slot][flags];

			if (!kind)
				continue;
			list.kinds[list.count++] = kind;
			requests += kind_requests(kind, slot);
			bytes += kind->bytes;
		}
	}
	op->requests = requests - totals->requests;
	op->bytes = bytes - totals->bytes;
	totals->requests = requests;
	totals->bytes = bytes;
	for (int phase = 0; list.count && phase < NR_PHASES; phase++)
		if (SERIES_PHASES & BIT(phase))
			set_cell(op, phase, cut_cell(&totals->phases[phase], &list, phase));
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

	*slice = (struct slice){
		.until_ns = until_ns,
		.errors = errors - before->errors,
		.in_flight_ns = MAX(in_flight_ns - before->in_flight_ns, 0),
		.queued_ns = MAX(queued_ns - before->queued_ns, 0),
	};
	before->errors = errors;
	before->in_flight_ns = in_flight_ns;
	before->queued_ns = queued_ns;
	for (int i = 0; i < NR_CLASSES; i++)
		cut_class(&slice->ops[i], &before->ops[i], dev, i);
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

__attribute_noinline__ void series_advance(struct series_stats *series,
					   const struct device_stats *dev,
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
