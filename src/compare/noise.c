/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "compare/noise.h"

#include <math.h>

#define MAX_BATCHES 8
#define MIN_BATCHES 4
#define MAX_BINS 512

struct span {
	size_t first, end; /* slices */
};

struct logs {
	double value[MAX_BATCHES];
	size_t count;
};

static double element(const json_t *array, size_t index)
{
	return run_figure(json_array_get(array, index));
}

/* Idle time before and after the load is no part of it. */
static struct span active_slices(const json_t *requests)
{
	struct span span = { 0, json_array_size(requests) };

	while (span.first < span.end && !element(requests, span.first))
		span.first++;
	while (span.first < span.end && !element(requests, span.end - 1))
		span.end--;
	return span;
}

static size_t count_batches(struct span all)
{
	return MIN(all.end - all.first, (size_t)MAX_BATCHES);
}

static struct span batch_of(struct span all, size_t index)
{
	size_t slices = all.end - all.first, batches = count_batches(all);

	return (struct span){ all.first + slices * index / batches,
			      all.first + slices * (index + 1) / batches };
}

static void add_log(struct logs *logs, double value)
{
	if (value > 0 && isfinite(value))
		logs->value[logs->count++] = log(value);
}

static double deviation(const struct logs *logs)
{
	double mean = 0, squares = 0;

	if (logs->count < MIN_BATCHES)
		return ASSUMED_NOISE;
	for (size_t i = 0; i < logs->count; i++)
		mean += logs->value[i] / logs->count;
	for (size_t i = 0; i < logs->count; i++)
		squares += pow(logs->value[i] - mean, 2);
	return sqrt(squares / (logs->count - 1));
}

struct batch {
	double bins[MAX_BINS], samples, total_ns;
};

static void add_slice(struct batch *batch, const json_t *phase, size_t slice)
{
	const json_t *cell = json_array_get(run_get(phase, "bins"), slice);
	size_t bin = MIN(element(cell, 0), (double)MAX_BINS);

	for (size_t i = 1; i < json_array_size(cell) && bin < MAX_BINS; i++, bin++) {
		batch->bins[bin] += element(cell, i);
		batch->samples += element(cell, i);
		batch->total_ns += element(cell, i) * element(run_get(phase, "mean_ns"), slice);
	}
}

static double batch_quantile(const struct batch *batch, const json_t *edges, double quantile)
{
	double rank = quantile * batch->samples;

	for (size_t bin = 0; bin < MAX_BINS; rank -= batch->bins[bin++]) {
		double low = element(edges, bin), high = element(edges, bin + 1);

		if (batch->bins[bin] && rank <= batch->bins[bin])
			return low + (high - low) * rank / batch->bins[bin];
	}
	return 0;
}

double noise_of_latency(const json_t *device, const char *op, const char *phase,
			enum statistic statistic)
{
	const json_t *of_op = json_object_get(run_get(device, "series.ops"), op);
	const json_t *of_phase = json_object_get(run_get(of_op, "phases"), phase);
	const json_t *edges = run_get(device, "series.edges_ns");
	struct span all = active_slices(run_get(of_phase, "mean_ns"));
	double quantile = statistic_defs[statistic].quantile;
	struct logs logs = { 0 };

	for (size_t i = 0; i < count_batches(all); i++) {
		struct span span = batch_of(all, i);
		struct batch batch = { 0 };

		for (size_t slice = span.first; slice < span.end; slice++)
			add_slice(&batch, of_phase, slice);
		if (batch.samples)
			add_log(&logs, quantile ? batch_quantile(&batch, edges, quantile) :
						  batch.total_ns / batch.samples);
	}
	return deviation(&logs);
}

double noise_of_rate(const json_t *device, const char *op)
{
	const json_t *of_op = json_object_get(run_get(device, "series.ops"), op);
	const json_t *requests = run_get(of_op, "requests");
	const json_t *until = run_get(device, "series.until_ns");
	struct span all = active_slices(requests);
	struct logs logs = { 0 };

	/* The load covers only part of its first and last slices. */
	if (all.end - all.first < MIN_BATCHES + 2)
		return ASSUMED_NOISE;
	all.first++;
	all.end--;
	for (size_t i = 0; i < count_batches(all); i++) {
		struct span span = batch_of(all, i);
		double count = 0;

		for (size_t slice = span.first; slice < span.end; slice++)
			count += element(requests, slice);
		add_log(&logs,
			count / (element(until, span.end - 1) - element(until, span.first - 1)));
	}
	return deviation(&logs);
}
