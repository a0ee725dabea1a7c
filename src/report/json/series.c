/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A device's time series, as docs/html.md lays it out. */
#include "report/json/json.h"

#include <limits.h>
#include <math.h>

#define DEPTH_PRECISION 1000

/* The bins that any cell uses. */
struct bin_range {
	unsigned int first, end;
};

static struct bin_range used_bins(const struct series *series)
{
	struct bin_range range = { UINT_MAX, 0 };

	for (size_t at = 0; at < series->count; at++) {
		for (int i = 0; i < NR_CLASSES * NR_PHASES; i++) {
			const struct series_cell *cell =
				slice_cell(&series->slices[at], i / NR_PHASES, i % NR_PHASES);

			if (!cell)
				continue;
			range.first = MIN(range.first, cell->first_bin);
			range.end = MAX(range.end, cell->first_bin + cell->nr_bins);
		}
	}
	return range;
}

static json_t *json_cell(const struct series_cell *cell, unsigned int first_bin)
{
	json_t *array = json_pack("[i]", cell->first_bin - first_bin);

	for (unsigned int i = 0; i < cell->nr_bins; i++)
		json_array_append_new(array, json_whole(cell->counts[i]));
	return array;
}

static bool has_phase(const struct series *series, enum op_class op_class, enum phase phase)
{
	for (size_t at = 0; at < series->count; at++)
		if (slice_cell(&series->slices[at], op_class, phase))
			return true;
	return false;
}

static json_t *json_phase(const struct series *series, enum op_class op_class, enum phase phase,
			  unsigned int first_bin)
{
	json_t *means = json_array(), *bins = json_array();

	for (size_t at = 0; at < series->count; at++) {
		const struct series_cell *cell = slice_cell(&series->slices[at], op_class, phase);

		json_array_append_new(means, cell ? json_whole(cell->mean_ns) : json_null());
		json_array_append_new(bins, cell ? json_cell(cell, first_bin) : json_array());
	}
	return json_pack("{so so}", "mean_ns", means, "bins", bins);
}

/* Adds nothing if the class had no I/O. */
static void put_op(json_t *ops, const struct series *series, enum op_class op_class,
		   unsigned int first_bin)
{
	json_t *op = json_put_object(ops, class_names[op_class]);
	json_t *requests = json_put_array(op, "requests"), *bytes = json_put_array(op, "bytes");
	json_t *phases = json_put_object(op, "phases");
	uint64_t total = 0;

	for (size_t at = 0; at < series->count; at++) {
		const struct slice_op *slice = &series->slices[at].ops[op_class];

		total += slice->requests;
		json_array_append_new(requests, json_whole(slice->requests));
		json_array_append_new(bytes, json_whole(slice->bytes));
	}
	for (int phase = 0; phase < NR_PHASES; phase++)
		if (has_phase(series, op_class, phase))
			json_put(phases, phase_defs[phase].name,
				 json_phase(series, op_class, phase, first_bin));
	if (!total && !json_object_size(phases))
		json_object_del(ops, class_names[op_class]);
}

static json_t *json_depth(double area_ns, uint64_t length_ns)
{
	return json_real(
		length_ns ? round(area_ns / length_ns * DEPTH_PRECISION) / DEPTH_PRECISION : 0);
}

json_t *json_series(const struct series *series)
{
	if (!series->count)
		return json_null();

	json_t *until = json_array(), *in_flight = json_array(), *queued = json_array();
	json_t *errors = json_array(), *edges = json_array(), *ops = json_object();
	struct bin_range bins = used_bins(series);

	for (size_t at = 0; at < series->count; at++) {
		const struct slice *slice = &series->slices[at];
		uint64_t length_ns = slice->until_ns - series_from_ns(series, at);

		json_array_append_new(until, json_whole(slice->until_ns - series->start_ns));
		json_array_append_new(in_flight, json_depth(slice->in_flight_ns, length_ns));
		json_array_append_new(queued, json_depth(slice->queued_ns, length_ns));
		json_array_append_new(errors, json_whole(slice->errors));
	}
	for (unsigned int bin = bins.first; bin <= bins.end; bin++)
		json_array_append_new(edges, json_whole(series_bin_ns(bin)));
	for (int op_class = 0; op_class < NR_CLASSES; op_class++)
		put_op(ops, series, op_class, bins.first);
	return json_pack("{so so so so so so}", "until_ns", until, "in_flight", in_flight, "queued",
			 queued, "errors", errors, "edges_ns", edges, "ops", ops);
}
