/* SPDX-License-Identifier: GPL-2.0-or-later */
/* -i: one line for a device's last interval. */
#include <time.h>

#include "report.h"
#include "report/json/json.h"
#include "report/text/text_writer.h"

#define MIB (1 << 20)

/* Scripts count these columns from the left, so a new one goes at the end. */
static const struct column_def {
	const char *title;
	int end; /* the position of its last character */
} column_defs[] = {
	{ "r/s", 22 },	   { "w/s", 28 },     { "IOPS", 34 },	 { "MiB/s", 40 },
	{ "flight", 47 },  { "queued", 54 },  { "D2C p50", 62 }, { "D2C p99", 70 },
	{ "I2C p99", 78 }, { "Q2C p99", 86 }, { "max", 94 },	 { "f/s", TEXT_COLUMNS },
};

/* After a long name, the cells that follow give up their padding until they are in line again. */
static int print_cell(FILE *out, int position, size_t column, const char *text)
{
	return position +
	       fprintf(out, " %*s", MAX(column_defs[column].end - position - 1, 0), text);
}

void report_interval_head(FILE *out)
{
	int position = fprintf(out, "%-8s %s", "time", "device");

	for (size_t i = 0; i < ARRAY_SIZE(column_defs); i++)
		position = print_cell(out, position, i, column_defs[i].title);
	fputc('\n', out);
}

/* The phase that has the longest time. That is Q2C, unless the trace lacks it. */
static const struct dist *longest_phase(const struct device_summary *dev)
{
	const struct dist *longest = &dev->phases[PHASE_Q2C];

	for (int phase = 0; phase < NR_PHASES; phase++)
		if (dev->phases[phase].count &&
		    (!longest->count || dev->phases[phase].max > longest->max))
			longest = &dev->phases[phase];
	return longest;
}

/* A device without requests gets no flush commands, only the bios that ask for them. */
static uint64_t count_flushes(const struct device_summary *dev)
{
	return dev->info.bio_based ? dev->ops[CLASS_FLUSH].ios : dev->counts.flushes;
}

static struct short_text time_text(const struct summary *interval, uint64_t unix_ns)
{
	time_t seconds = unix_ns / NS_PER_S;
	struct short_text text;
	struct tm local;

	if (unix_ns)
		strftime(text.s, sizeof(text.s), "%T", localtime_r(&seconds, &local));
	else
		snprintf(text.s, sizeof(text.s), "%.3f",
			 summary_trace_s(interval, interval->end_ns));
	return text;
}

void report_interval_text(const struct summary *interval, const struct device_summary *dev,
			  uint64_t unix_ns, FILE *out)
{
	const struct op_summary *reads = &dev->ops[CLASS_READ];
	const struct op_summary *writes = &dev->ops[CLASS_WRITE];
	const struct dist *d2c = &dev->phases[PHASE_D2C], *i2c = &dev->phases[PHASE_I2C],
			  *q2c = &dev->phases[PHASE_Q2C], *longest = longest_phase(dev);
	AUTO_FREE char *name = text_escape(dev->info.name);
	double ios = 0;

	for (int i = 0; i < NR_CLASSES; i++)
		ios += dev->ops[i].ios;

	struct short_text cells[ARRAY_SIZE(column_defs)] = {
		text_rate(summary_rate(interval, reads->ios)),
		text_rate(summary_rate(interval, writes->ios)),
		text_rate(summary_rate(interval, ios)),
		text_decimal(summary_rate(interval, reads->bytes + writes->bytes) / MIB),
		text_decimal(dev->mean_in_flight),
		text_decimal(dev->mean_queued),
		brief_figure(d2c, d2c->p50),
		brief_figure(d2c, d2c->p99),
		brief_figure(i2c, i2c->p99),
		brief_figure(q2c, q2c->p99),
		brief_figure(longest, longest->max),
		text_rate(summary_rate(interval, count_flushes(dev))),
	};
	int position = fprintf(out, "%-8s %s", time_text(interval, unix_ns).s, name);

	for (size_t i = 0; i < ARRAY_SIZE(cells); i++)
		position = print_cell(out, position, i, cells[i].s);
	fprintf(out, "%s%s\n", dev->counts.errors ? " E" : "",
		summary_lost_events(interval) ? " L" : "");
}

static void put_op(json_t *object, const struct summary *interval, const struct op_summary *op)
{
	json_put_count(object, "requests", op->requests);
	json_put_count(object, "bytes", op->bytes);
	json_put(object, "iops", json_real(summary_rate(interval, op->ios)));
	json_put(object, "bytes_per_s", json_real(summary_rate(interval, op->bytes)));

	json_t *phases = json_put_object(object, "phases");

	for (int phase = 0; phase < NR_PHASES; phase++)
		if (op->phases[phase].count)
			json_put(phases, phase_defs[phase].name,
				 json_brief_stat(&op->phases[phase]));
}

void report_interval_json(const struct summary *interval, const struct device_summary *dev,
			  uint64_t unix_ns, FILE *out)
{
	json_t *line = json_pack("{si ss}", "schema", 1, "type", "interval"), *ops = json_object();
	const struct dist *longest = longest_phase(dev);

	json_put(line, "device", json_name(dev->info.name));
	json_put_count(line, "from_ns", interval->start_ns - interval->trace_start_ns);
	json_put_count(line, "until_ns", interval->end_ns - interval->trace_start_ns);
	json_put(line, "unix_ms", json_unix_ms(unix_ns));
	json_put(line, "in_flight", json_real(dev->mean_in_flight));
	json_put(line, "queued", json_real(dev->mean_queued));
	json_put(line, "max_ns", longest->count ? json_integer(longest->max) : json_null());
	json_put_count(line, "flushes", count_flushes(dev));
	json_put_count(line, "errors", dev->counts.errors);
	json_put_count(line, "lost_events", summary_lost_events(interval));
	for (int i = 0; i < NR_CLASSES; i++)
		put_op(json_put_object(ops, class_names[i]), interval, &dev->ops[i]);
	json_put(line, "ops", ops);
	json_write_line(line, out);
	json_decref(line);
}
