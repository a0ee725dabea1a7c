/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The table of formats, and the order and the opening lines of the text report. */
#include "report.h"

#include <inttypes.h>
#include <math.h>

#include "report/owners.h"
#include "report/renderers.h"
#include "report/text/sections.h"

static void setting(struct text_writer *writer, const struct device_info *info, enum setting which)
{
	if (info->settings[which] != SETTING_UNKNOWN)
		writer_phrase(writer, ", ", "%s %" PRId64, setting_defs[which].name,
			      info->settings[which]);
}

static void text_device(struct text_writer *writer, const struct device_summary *dev)
{
	const struct device_info *info = &dev->info;
	const int64_t *settings = info->settings;

	writer_phrase(writer, "", "%s", info->name);
	if (info->major)
		writer_phrase(writer, " ", "(%u:%u)", info->major, info->minor);
	if (*info->alias)
		writer_phrase(writer, " ", "%s", info->alias);
	if (info->nr_sectors)
		writer_phrase(writer, ", ", "%s",
			      text_bytes((double)info->nr_sectors * SECTOR_BYTES).s);
	if (info->bio_based)
		writer_phrase(writer, ", ", "bio-based");
	if (*info->scheduler)
		writer_phrase(writer, ", ", "scheduler %s", info->scheduler);
	setting(writer, info, SETTING_NR_REQUESTS);
	if (settings[SETTING_HW_DEPTH] > 0 && settings[SETTING_HW_QUEUES] > 0)
		writer_phrase(writer, ", ", "%" PRId64 " x %" PRId64 " tags",
			      settings[SETTING_HW_QUEUES], settings[SETTING_HW_DEPTH]);
	setting(writer, info, SETTING_DEVICE_DEPTH);
	setting(writer, info, SETTING_MAX_SECTORS_KB);
	if (settings[SETTING_NOMERGES] > 0 && !info->bio_based)
		setting(writer, info, SETTING_NOMERGES);
	if (*info->write_cache)
		writer_phrase(writer, ", ", "%s", info->write_cache);
	writer_end(writer);
}

static void text_rates(struct text_writer *writer, const struct device_summary *dev)
{
	const char *separator = " ";

	writer_phrase(writer, "", "  in %s:", text_ns(writer->summary->duration_ns).s);
	for (int op_class = 0; op_class < NR_CLASSES; op_class++) {
		const struct op_summary *op = &dev->ops[op_class];

		if (!op->requests)
			continue;
		writer_phrase(writer, separator, "%s %s IOPS", class_names[op_class],
			      text_rate(op->iops).s);
		if (op->bytes && op_class != CLASS_OTHER)
			writer_phrase(writer, ", ", "%s/s", text_bytes(op->bytes_per_s).s);
		if (op_class == CLASS_WRITE && dev->zeroed_bytes)
			writer_phrase(writer, " ", "(%s of it zeroed without moving data)",
				      text_percent(dev->zeroed_bytes, op->bytes).s);
		separator = "; ";
	}
	if (*separator == ' ')
		writer_phrase(writer, " ", "no I/O finished");
	writer_end(writer);
}

static void text_changes(struct text_writer *writer, const struct device_summary *dev)
{
	for (size_t i = 0; i < dev->nr_changes; i++) {
		const struct device_change *change = &dev->changes[i].change;
		struct short_text from = text_bytes(strtoull(change->from, NULL, 10));
		struct short_text to = text_bytes(strtoull(change->to, NULL, 10));
		bool rounds = !strcmp(change->name, "size_bytes") && strcmp(from.s, to.s) != 0;

		writer_phrase(writer, "", "%s: %s changed from %s to %s between %.1f s and %.1f s.",
			      dev->info.name, rounds ? "size" : change->name,
			      rounds ? from.s : change->from, rounds ? to.s : change->to,
			      floor((change->since_ns - writer->summary->start_ns) / 1e8) / 10,
			      ceil((dev->changes[i].until_ns - writer->summary->start_ns) / 1e8) /
				      10);
		writer_end(writer);
	}
	if (dev->nr_changes_left_out)
		writer_line(writer, "%s: %zu later changes are not listed.", dev->info.name,
			    dev->nr_changes_left_out);
}

static void text_removal(struct text_writer *writer, const struct device_summary *dev)
{
	if (dev->removed_ns)
		writer_alert(writer, "%s was removed within the first %s of the trace.",
			     dev->info.name,
			     text_ns(dev->removed_ns - writer->summary->start_ns).s);
}

static void text_idle(struct text_writer *writer)
{
	const struct summary *summary = writer->summary;
	const char *separator = " ";

	for (size_t i = 0; i < summary->nr_devices; i++) {
		if (!summary->devices[i].idle)
			continue;
		if (!writer->column)
			writer_phrase(writer, "", "No I/O in %s on",
				      text_ns(summary->duration_ns).s);
		writer_phrase(writer, separator, "%s", summary->devices[i].info.name);
		separator = ", ";
	}
	if (writer->column)
		writer_phrase(writer, "", ".");
	writer_end(writer);
}

static void text_figures(struct text_writer *writer, const struct device_summary *dev,
			 bool with_jobs)
{
	text_unfinished(writer, dev);
	text_faults(writer, dev);
	text_tables(writer, dev, with_jobs);
	text_histograms(writer, dev);
	text_depth(writer, dev);
	text_merges(writer, dev);
	text_slowest(writer, dev);
	if (with_jobs)
		text_budgets(writer);
	text_owners(writer, dev);
	text_kinds(writer, dev);
	text_position(writer, dev);
	text_iostat(writer, dev);
}

static void render_text(const struct report *report)
{
	const struct summary *summary = report->summary;
	struct text_writer writer = { .out = report->out,
				      .colour = report->colour,
				      .summary = summary };
	size_t nr_active = 0;

	/* Every device's rates come before any device's details. */
	text_verdict(&writer, report->diagnosis);
	text_jobs(&writer);
	for (size_t i = 0; i < summary->nr_devices; i++) {
		const struct device_summary *dev = &summary->devices[i];

		if (!dev->idle) {
			nr_active++;
			text_device(&writer, dev);
			text_rates(&writer, dev);
		}
		if (!dev->idle || !summary->busiest)
			text_changes(&writer, dev);
		text_removal(&writer, dev);
	}
	text_idle(&writer);
	text_trust(&writer);
	text_layers(&writer);
	if (!nr_active) {
		text_tables(&writer, NULL, true);
		text_budgets(&writer);
	}

	for (size_t i = 0, shown = 0; i < summary->nr_devices; i++) {
		const struct device_summary *dev = &summary->devices[i];

		if (dev->idle)
			continue;
		if (nr_active > 1)
			writer_heading(&writer, "==== %s ====", dev->info.name);
		text_figures(&writer, dev, !shown++);
	}
	text_job_details(&writer);
}

static const struct format_def {
	void (*render)(const struct report *report);
	unsigned int parts;
	bool has_findings;
} format_defs[NR_REPORT_FORMATS] = {
	[REPORT_TEXT] = { render_text, SUMMARY_DIAGNOSIS, true },
	[REPORT_JSON] = { render_json, SUMMARY_ALL, true },
	[REPORT_FIO_JSON] = { render_fio_json, SUMMARY_JOBS, false },
	[REPORT_HTML] = { render_html, SUMMARY_ALL, true },
	[REPORT_BTT] = { render_btt, SUMMARY_HISTORY, false },
	[REPORT_PROM] = { render_prom, 0, false },
};

unsigned int report_parts(enum report_format format)
{
	return format_defs[format].parts;
}

void report_write(enum report_format format, const struct summary *summary, FILE *out, bool colour)
{
	const struct format_def *def = &format_defs[format];
	struct diagnosis diagnosis =
		def->has_findings ? diagnose(summary) : (struct diagnosis){ 0 };

	def->render(&(struct report){ summary, &diagnosis, out, colour });
	diagnosis_free(&diagnosis);
}
