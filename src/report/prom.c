/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The running totals, in Prometheus's text format. */
#include <inttypes.h>

#include "report/renderers.h"
#include "util/clock.h"
#include "util/text.h"

/* The bounds are powers of two, from 8.192 us to 34 s. No bucket spans one of them. */
#define FIRST_BOUND_BITS 13
#define LAST_BOUND_BITS 35

struct exported {
	char *label;
	const struct device_summary *dev;
};

struct exposition {
	FILE *out;
	struct exported devices[PROM_MAX_DEVICES];
	size_t count, omitted;
};

/* text_escape() has doubled the backslashes of the name, and its own must be doubled again. */
static char *device_label(const char *name, const char *layer)
{
	AUTO_FREE char *text = text_escape(name);
	AUTO_FREE char *quoted = xcalloc(2 * strlen(text) + 1, 1);
	char *at = quoted;

	for (const char *c = text; *c; *at++ = *c++)
		if (*c == '\\' || *c == '"')
			*at++ = '\\';
	return xasprintf("device=\"%s\",layer=\"%s\"", quoted, layer);
}

/* An I/O is counted on each layer that it passes, so a query must sum within one layer. */
static const char *layer_of(const struct device_info *info, size_t index)
{
	return info->disk != index ? "partition" : info->nr_lower ? "stacked" : "disk";
}

static void choose_devices(struct exposition *export, const struct summary *summary)
{
	for (size_t i = 0; i < summary->nr_indexes; i++) {
		const struct device_summary *dev = summary_device(summary, i);

		if (!dev || dev->removed_ns || !dev->loaded)
			continue;
		if (export->count == PROM_MAX_DEVICES)
			export->omitted++;
		else
			export->devices[export->count++] = (struct exported){
				device_label(dev->info.name, layer_of(&dev->info, i)), dev
			};
	}
}

static void family(FILE *out, const char *name, const char *type, const char *help)
{
	fprintf(out, PROM_FIRST_WORDS "%s %s\n# TYPE iolat_%s %s\n", name, help, name, type);
}

static void histogram(FILE *out, const char *labels, const struct dist *dist)
{
	size_t next = 0;
	uint64_t below = 0;

	for (int bits = FIRST_BOUND_BITS; bits <= LAST_BOUND_BITS; bits++) {
		for (; next < dist->nr_buckets && dist->buckets[next].high < 1ULL << bits; next++)
			below += dist->buckets[next].count;
		fprintf(out, "iolat_latency_seconds_bucket{%s,le=\"%.11g\"} %" PRIu64 "\n", labels,
			(double)(1ULL << bits) / NS_PER_S, below);
	}
	fprintf(out, "iolat_latency_seconds_bucket{%s,le=\"+Inf\"} %" PRIu64 "\n", labels,
		dist->count);
	fprintf(out, "iolat_latency_seconds_sum{%s} %.9f\n", labels, dist->sum / NS_PER_S);
	fprintf(out, "iolat_latency_seconds_count{%s} %" PRIu64 "\n", labels, dist->count);
}

#define FOR_EACH_DEVICE(device, export)                                                            \
	for (const struct exported *(device) = (export)->devices;                                  \
	     (device) < (export)->devices + (export)->count; (device)++)

static void latencies(const struct exposition *export)
{
	static const enum phase phases[] = { PHASE_D2C, PHASE_I2C, PHASE_Q2C };

	family(export->out, "latency_seconds", "histogram",
	       "Time to completion from issue (d2c), insertion (i2c) or arrival (q2c).");
	FOR_EACH_DEVICE(device, export) {
		for (size_t i = 0; i < NR_CLASSES * ARRAY_SIZE(phases); i++) {
			size_t op_class = i / ARRAY_SIZE(phases);
			enum phase phase = phases[i % ARRAY_SIZE(phases)];
			const struct dist *dist = &device->dev->ops[op_class].phases[phase];
			AUTO_FREE char *labels =
				xasprintf("%s,op=\"%s\",phase=\"%s\"", device->label,
					  class_names[op_class], phase_defs[phase].name);

			if (dist->count)
				histogram(export->out, labels, dist);
		}
	}
}

static void by_operation(const struct exposition *export, const char *name, const char *help,
			 bool bytes)
{
	family(export->out, name, "counter", help);
	FOR_EACH_DEVICE(device, export) {
		for (int op_class = 0; op_class < NR_CLASSES; op_class++) {
			const struct op_summary *op = &device->dev->ops[op_class];

			fprintf(export->out, "iolat_%s{%s,op=\"%s\"} %" PRIu64 "\n", name,
				device->label, class_names[op_class], bytes ? op->bytes : op->ios);
		}
	}
}

enum device_figure {
	ERRORS,
	INCOMPLETE,
	IN_FLIGHT,
	IN_FLIGHT_TIME,
	QUEUED_TIME,
	NR_FIGURES
};

static double figure_of(const struct device_summary *dev, enum device_figure figure)
{
	double figures[] = {
		[ERRORS] = dev->detectors.failures,
		[INCOMPLETE] = dev->raw->incomplete_bios + dev->counters[COUNTER_LOST_COMMAND],
		[IN_FLIGHT] = dev->in_flight.level,
		[IN_FLIGHT_TIME] = dev->in_flight_ns / NS_PER_S,
		[QUEUED_TIME] = dev->queued_ns / NS_PER_S,
	};

	return figures[figure];
}

static void by_device(const struct exposition *export)
{
	static const struct {
		const char *name, *type, *help;
	} defs[NR_FIGURES] = {
		[ERRORS] = { "errors_total", "counter",
			     "I/Os that failed, without passthrough commands, EAGAIN and EOPNOTSUPP." },
		[INCOMPLETE] = { "incomplete_ios_total", "counter",
				 "I/Os left out of the latencies because events were lost." },
		[IN_FLIGHT] = { "in_flight", "gauge", "Requests in the device now." },
		[IN_FLIGHT_TIME] = { "in_flight_seconds_total", "counter",
				     "Time that requests spent in the device; its rate is the mean depth." },
		[QUEUED_TIME] = { "queued_seconds_total", "counter",
				  "Time that requests spent waiting for the device." },
	};

	for (int figure = 0; figure < NR_FIGURES; figure++) {
		family(export->out, defs[figure].name, defs[figure].type, defs[figure].help);
		FOR_EACH_DEVICE(device, export)
			fprintf(export->out, "iolat_%s{%s} %.15g\n", defs[figure].name,
				device->label, figure_of(device->dev, figure));
	}
}

static void single(FILE *out, const char *name, const char *type, const char *help, double value)
{
	family(out, name, type, help);
	fprintf(out, "iolat_%s %.15g\n", name, value);
}

void render_prom(const struct report *report)
{
	const struct summary *summary = report->summary;
	FILE *out = report->out;
	AUTO_FREE struct exposition *export = xcalloc(1, sizeof(*export));

	export->out = out;
	choose_devices(export, summary);
	single(out, "updated_timestamp_seconds", "gauge", "When these figures were taken.",
	       (double)clock_to_unix_ns(summary->end_ns) / NS_PER_S);
	single(out, "dropped_events_total", "counter", "Events for which there was no room.",
	       summary->loss.dropped_events);
	single(out, "missed_programs_total", "counter",
	       "Runs of a program that the kernel skipped.", summary->loss.missed_programs);
	single(out, "omitted_devices", "gauge", "Active devices beyond the most that are exported.",
	       export->omitted);
	by_operation(export, "requests_total", "Requests that finished.", false);
	by_operation(export, "bytes_total", "Bytes of the requests that finished.", true);
	by_device(export);
	latencies(export);
	for (size_t i = 0; i < export->count; i++)
		free(export->devices[i].label);
}
