/* SPDX-License-Identifier: GPL-2.0-or-later */
/* -i: one line for a device's last interval. */
#include <time.h>

#include "report.h"
#include "report/json/json.h"
#include "report/text/text_writer.h"

#define NAME_COLUMNS 10
#define FIGURES "%6s %6s %6s %8s %6s %6s %8s %8s %8s %8s"
#define MIB (1 << 20)

void report_interval_head(FILE *out)
{
	fprintf(out, "%-8s %-*s" FIGURES "\n", "time", NAME_COLUMNS, "device", "r/s", "w/s", "IOPS",
		"MiB/s", "flight", "queued", "D2C p50", "D2C p99", "I2C p99", "Q2C p99");
}

void report_interval_text(const struct summary *interval, const struct device_summary *dev,
			  uint64_t unix_ns, FILE *out)
{
	const struct op_summary *reads = &dev->ops[CLASS_READ];
	const struct op_summary *writes = &dev->ops[CLASS_WRITE];
	const struct dist *d2c = &dev->phases[PHASE_D2C], *i2c = &dev->phases[PHASE_I2C],
			  *q2c = &dev->phases[PHASE_Q2C];
	AUTO_FREE char *name = text_escape(dev->info.name);
	time_t seconds = unix_ns / NS_PER_S;
	struct tm local;
	char clock[16];
	double ios = 0;

	for (int i = 0; i < NR_CLASSES; i++)
		ios += dev->ops[i].ios;
	strftime(clock, sizeof(clock), "%T", localtime_r(&seconds, &local));
	fprintf(out, "%s %-*s" FIGURES "%s%s\n", clock, NAME_COLUMNS, name,
		text_rate(summary_rate(interval, reads->ios)).s,
		text_rate(summary_rate(interval, writes->ios)).s,
		text_rate(summary_rate(interval, ios)).s,
		text_decimal(summary_rate(interval, reads->bytes + writes->bytes) / MIB).s,
		text_decimal(dev->mean_in_flight).s, text_decimal(dev->mean_queued).s,
		brief_figure(d2c, d2c->p50).s, brief_figure(d2c, d2c->p99).s,
		brief_figure(i2c, i2c->p99).s, brief_figure(q2c, q2c->p99).s,
		dev->counts.errors ? " E" : "", summary_lost_events(interval) ? " L" : "");
}

static json_t *json_op(const struct summary *interval, const struct op_summary *op)
{
	json_t *object = json_object(), *phases = json_object();

	json_put_count(object, "requests", op->requests);
	json_put_count(object, "bytes", op->bytes);
	json_put(object, "iops", json_real(summary_rate(interval, op->ios)));
	json_put(object, "bytes_per_s", json_real(summary_rate(interval, op->bytes)));
	for (int phase = 0; phase < NR_PHASES; phase++)
		if (op->phases[phase].count)
			json_put(phases, phase_defs[phase].name,
				 json_brief_stat(&op->phases[phase]));
	json_put(object, "phases", phases);
	return object;
}

void report_interval_json(const struct summary *interval, const struct device_summary *dev,
			  uint64_t unix_ns, FILE *out)
{
	json_t *line = json_pack("{si ss}", "schema", 1, "type", "interval"), *ops = json_object();

	json_put(line, "device", json_name(dev->info.name));
	json_put_count(line, "from_ns", interval->start_ns - interval->trace_start_ns);
	json_put_count(line, "until_ns", interval->end_ns - interval->trace_start_ns);
	json_put_count(line, "unix_ms", unix_ns / NS_PER_MS);
	json_put(line, "in_flight", json_real(dev->mean_in_flight));
	json_put(line, "queued", json_real(dev->mean_queued));
	json_put_count(line, "errors", dev->counts.errors);
	json_put_count(line, "lost_events", summary_lost_events(interval));
	for (int i = 0; i < NR_CLASSES; i++)
		json_put(ops, class_names[i], json_op(interval, &dev->ops[i]));
	json_put(line, "ops", ops);
	json_write_line(line, out);
	json_decref(line);
}
