/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "report/interval.h"

#include <time.h>

#include "report/brief.h"
#include "report/text/text_writer.h"

#define NAME_COLUMNS 10
#define FIGURES "%6s %6s %6s %8s %6s %6s %8s %8s %8s %8s"
#define MIB (1 << 20)

void report_interval_head(FILE *out)
{
	fprintf(out, "%-8s %-*s" FIGURES "\n", "time", NAME_COLUMNS, "device", "r/s", "w/s", "IOPS",
		"MiB/s", "flight", "queued", "D2C p50", "D2C p99", "I2C p99", "Q2C p99");
}

static struct short_text percentile_text(const struct window *window, enum phase phase, int percent)
{
	CLEANUP(hist_free) struct hist all = window_phase(window, phase);

	return all.count ? text_ns(hist_quantile(&all, percent, 100)) : (struct short_text){ "-" };
}

void report_interval_text(const struct interval *interval, FILE *out)
{
	const struct window *window = interval->window;
	const struct window_op *reads = &window->ops[CLASS_READ];
	const struct window_op *writes = &window->ops[CLASS_WRITE];
	AUTO_FREE char *name = text_escape(interval->device->name);
	time_t seconds = interval->unix_ns / NS_PER_S;
	struct tm local;
	char clock[16];
	double ios = 0;

	for (int i = 0; i < NR_CLASSES; i++)
		ios += window_ios(&window->ops[i]);
	strftime(clock, sizeof(clock), "%T", localtime_r(&seconds, &local));
	fprintf(out, "%s %-*s" FIGURES "%s%s\n", clock, NAME_COLUMNS, name,
		text_rate(window_rate(window, window_ios(reads))).s,
		text_rate(window_rate(window, window_ios(writes))).s,
		text_rate(window_rate(window, ios)).s,
		text_decimal(window_rate(window, reads->bytes + writes->bytes) / MIB).s,
		text_decimal(window_depth(window, window->in_flight_ns)).s,
		text_decimal(window_depth(window, window->queued_ns)).s,
		percentile_text(window, PHASE_D2C, 50).s, percentile_text(window, PHASE_D2C, 99).s,
		percentile_text(window, PHASE_I2C, 99).s, percentile_text(window, PHASE_Q2C, 99).s,
		window->errors ? " E" : "", interval->lost_events ? " L" : "");
}

static json_t *json_op(const struct window *window, const struct window_op *op)
{
	json_t *object = json_object(), *phases = json_object();

	json_put_count(object, "requests", op->requests);
	json_put_count(object, "bytes", op->bytes);
	json_put(object, "iops", json_real(window_rate(window, window_ios(op))));
	json_put(object, "bytes_per_s", json_real(window_rate(window, op->bytes)));
	for (int phase = 0; phase < NR_PHASES; phase++) {
		CLEANUP(dist_free) struct dist dist = hist_dist(&op->phases[phase]);

		if (dist.count)
			json_put(phases, phase_defs[phase].name, brief_stat(&dist));
	}
	json_put(object, "phases", phases);
	return object;
}

void report_interval_json(const struct interval *interval, FILE *out)
{
	const struct window *window = interval->window;
	json_t *line = json_pack("{si ss}", "schema", 1, "type", "interval"), *ops = json_object();

	json_put(line, "device", json_name(interval->device->name));
	json_put_count(line, "from_ns", window->from_ns - interval->start_ns);
	json_put_count(line, "until_ns", window->until_ns - interval->start_ns);
	json_put_count(line, "unix_ms", interval->unix_ns / NS_PER_MS);
	json_put(line, "in_flight", json_real(window_depth(window, window->in_flight_ns)));
	json_put(line, "queued", json_real(window_depth(window, window->queued_ns)));
	json_put_count(line, "errors", window->errors);
	json_put_count(line, "lost_events", interval->lost_events);
	for (int i = 0; i < NR_CLASSES; i++)
		json_put(ops, class_names[i], json_op(window, &window->ops[i]));
	json_put(line, "ops", ops);
	json_write_line(line, out);
	json_decref(line);
}
