/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where the time went: the layers, the table, the histograms and the depth. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "report/text/sections.h"

#define BAR_COLUMNS 22
#define MAX_INDENT 8

static void text_layer(struct text_writer *writer, const struct device_summary *dev, int level,
		       bool *shown)
{
	const struct device_info *info = &dev->info;
	AUTO_FREE char *title = xasprintf("%*s%s %s", 2 * level, "", info->name, info->alias);
	AUTO_FREE char *name = writer_name(title, 26);
	bool timed = dev->total_ns > 0;

	writer_line(writer, "  %-26s %10" PRIu64 " %9s %10s  %s", name, dev->counts.requests,
		    timed ? text_ns(dev->total_ns).s : "-",
		    timed && dev->layer_method ? text_ns(dev->layer_ns).s : "-",
		    timed ? layer_defs[dev->layer_method].phrase : "");
	if (shown[dev - writer->summary->devices])
		return;
	shown[dev - writer->summary->devices] = true;
	for (size_t i = 0; i < info->nr_lower; i++) {
		const struct device_summary *lower =
			summary_device(writer->summary, info->lower[i]);

		if (lower)
			text_layer(writer, lower, MIN(level + 1, MAX_INDENT), shown);
	}
}

static bool lies_below_another(const struct summary *summary, const struct device_summary *dev)
{
	for (size_t i = 0; i < summary->nr_devices; i++) {
		const struct device_info *info = &summary->devices[i].info;

		for (size_t n = 0; n < info->nr_lower && !summary->devices[i].idle; n++)
			if (summary->by_index[info->lower[n]] == dev)
				return true;
	}
	return false;
}

void text_layers(struct text_writer *writer)
{
	const struct summary *summary = writer->summary;
	AUTO_FREE bool *shown = xcalloc(summary->nr_devices, sizeof(*shown));
	bool titled = false;

	if (summary_is_light(summary))
		return;
	for (size_t i = 0; i < summary->nr_devices; i++) {
		const struct device_summary *dev = &summary->devices[i];

		if (dev->idle || !dev->info.nr_lower || lies_below_another(summary, dev) ||
		    !writer_details(writer, dev))
			continue;
		if (!titled)
			writer_heading(writer, "%-28s %10s %9s %10s", "Layers", "I/Os", "mean",
				       "in layer");
		titled = true;
		text_layer(writer, dev, 0, shown);
	}
}

/* Why a phase has no samples, if its row is one that is always shown. */
static const char *why_absent(const struct text_writer *writer, const struct device_summary *dev,
			      enum op_class op_class, enum phase phase)
{
	const struct dist *phases = dev->ops[op_class].phases;

	if (dev->info.bio_based)
		return phase == PHASE_D2C ? "not applicable: this device has no requests" : NULL;
	if (op_class > CLASS_WRITE)
		return NULL;
	if (summary_is_light(writer->summary))
		return phase == PHASE_I2C ? "none: issued directly, with no I" :
		       phase == PHASE_D2C ? "none" :
					    NULL;
	if (phase == PHASE_G2I || phase == PHASE_I2D || phase == PHASE_I2C)
		return phases[PHASE_G2D].count ? "none: issued directly, with no I" : "none";
	return phase == PHASE_Q2G || phase == PHASE_D2C || phase == PHASE_Q2C ? "none" : NULL;
}

static bool has_samples(const struct op_summary *op)
{
	return op->requests || op->phases[PHASE_D2C].count || op->phases[PHASE_Q2C].count;
}

void text_tables(struct text_writer *writer, const struct device_summary *dev, bool with_jobs)
{
	for (int op_class = 0; op_class < NR_CLASSES; op_class++) {
		bool traced = dev && has_samples(&dev->ops[op_class]);

		if (!traced && !(with_jobs && text_jobs_have(writer, op_class)))
			continue;
		writer_table_head(writer, class_names[op_class]);
		if (with_jobs)
			text_job_rows(writer, op_class);
		for (int phase = 0; traced && phase < NR_PHASES; phase++) {
			const struct dist *dist = &dev->ops[op_class].phases[phase];
			const char *absent = why_absent(writer, dev, op_class, phase);
			const char *meaning = phase_defs[phase].meaning;

			if (op_class == CLASS_FLUSH && phase == PHASE_D2C)
				meaning = "cache flush commands";
			if (op_class == CLASS_FLUSH && phase == PHASE_Q2C)
				meaning = "waiting for them, per bio";
			if (phase != PHASE_Q2D && (dist->count || absent))
				writer_table_row(writer, phase_defs[phase].label, meaning, dist,
						 absent);
		}
	}
}

struct cell {
	char s[64];
};

/* Writes a figure and its bar. Any amount above zero gets a visible bar. */
static struct cell chart_cell(const struct chart *chart, size_t row, int series, bool as_share)
{
	uint64_t amount = chart->rows[row].amount[series];
	struct cell cell = { "" };

	if (!amount)
		return cell;

	int len = as_share ?
			  sprintf(cell.s, "%12s ", text_percent(amount, chart->total[series]).s) :
			  sprintf(cell.s, "%12" PRIu64 " ", amount);
	size_t bar = lround((double)amount / chart->peak[series] * BAR_COLUMNS);

	memset(cell.s + len, bar ? '#' : '.', MAX(bar, 1));
	return cell;
}

static bool row_is_empty(const struct chart *chart, size_t row)
{
	return !chart->rows[row].amount[0] && !chart->rows[row].amount[1];
}

void text_histograms(struct text_writer *writer, const struct device_summary *dev)
{
	const struct chart *chart = &dev->latencies;
	bool both = chart->total[0];
	const char *second = dev->second_latency == PHASE_I2C ? "I2C" : "Q2C";

	if (!chart->nr_rows)
		return;
	if (!chart->total[1])
		writer_heading(writer, "%-22s %12s", "Latency", "D2C");
	else
		writer_heading(writer, "%-22s %12s%*s %12s%s", "Latency", both ? "D2C" : second,
			       BAR_COLUMNS + 1, "", both ? second : "",
			       both && dev->second_latency != PHASE_I2C ? " (I2C is empty)" : "");
	for (size_t row = 0; row < chart->nr_rows; row++) {
		/* The first and the last row always have samples. */
		if (row_is_empty(chart, row) && row_is_empty(chart, row - 1))
			continue;

		size_t last = row;

		while (row_is_empty(chart, last) && row_is_empty(chart, last + 1))
			last++;
		writer_line(writer, "  %8s - %8s  %-*s %s", text_ns(chart->rows[row].low).s,
			    text_ns(chart->rows[last].high).s, BAR_COLUMNS + 13,
			    chart_cell(chart, row, !both, false).s,
			    both ? chart_cell(chart, row, 1, false).s : "");
	}
}

static void text_sampled_depth(struct text_writer *writer, const struct device_summary *dev)
{
	writer_heading(writer, "Depth");
	writer_phrase(writer, "", "  in flight: mean %.2f", dev->mean_in_flight);
	for (int op_class = 0; op_class < NR_CLASSES; op_class++)
		if (dev->ops[op_class].phases[PHASE_D2C].count)
			writer_phrase(writer, ", ", "%s %.2f", class_names[op_class],
				      dev->ops[op_class].mean_in_flight);
	writer_phrase(writer, "; ", "highest sample %u", dev->in_flight.max);
	writer_end(writer);
	if (dev->queued.max)
		writer_line(writer, "  queued: mean %.2f; highest sample %u", dev->mean_queued,
			    dev->queued.max);
}

void text_depth(struct text_writer *writer, const struct device_summary *dev)
{
	const struct chart *chart = &dev->depths;
	bool queued = dev->queued.max;

	if (!dev->in_flight.max && !queued)
		return;
	if (summary_is_light(writer->summary)) {
		text_sampled_depth(writer, dev);
		return;
	}
	writer_heading(writer, "%-22s %12s%*s %12s", "Time at each depth", "in flight",
		       BAR_COLUMNS + 1, "", queued ? "queued" : "");
	for (size_t row = 0; row < chart->nr_rows; row++) {
		uint64_t low = chart->rows[row].low, high = chart->rows[row].high - 1;
		AUTO_FREE char *levels = low == high ?
						 xasprintf("%" PRIu64, low) :
						 xasprintf("%" PRIu64 " - %" PRIu64, low, high);

		writer_line(writer, "  %19s  %-*s %s", levels, BAR_COLUMNS + 13,
			    chart_cell(chart, row, 0, true).s,
			    queued ? chart_cell(chart, row, 1, true).s : "");
	}
	writer_phrase(writer, "", "  in flight: mean %.2f, max %u", dev->mean_in_flight,
		      dev->in_flight.max);
	if (queued) {
		writer_phrase(writer, "; ", "queued: mean %.2f, max %u", dev->mean_queued,
			      dev->queued.max);
		writer_phrase(writer, "; ", "%" PRIu64 " requests waited in a queue",
			      dev->raw->inserted);
	} else if (!dev->info.bio_based) {
		writer_phrase(writer, "; ", "no request waited in a queue");
	}
	writer_end(writer);
}
