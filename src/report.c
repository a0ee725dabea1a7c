/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The table of formats, and the text report's opening and the order of its sections. */
#include "report.h"

#include <inttypes.h>
#include <math.h>

#include "report/renderers.h"
#include "report/replay.h"
#include "report/text/devices.h"
#include "report/text/sections.h"
#include "util/wall_clock.h"

#define BAR_COLUMNS 20
#define MAX_FINDINGS 5
#define MAX_IDLE_NAMES 40

static void share_row(struct text_writer *writer, const struct shares *shares, enum share share,
		      const unsigned int *all_tenths, const unsigned int *tail_tenths)
{
	static const char bar[BAR_COLUMNS + 1] = "####################";
	unsigned int all = all_tenths[share], tail = tail_tenths[share];

	writer_line(writer, "  %-18s %9s %5.1f%% %-*.*s %9s %5.1f%% %.*s", share_defs[share].label,
		    text_ns(shares->all.ns[share]).s, all / 10.0, BAR_COLUMNS,
		    (all * BAR_COLUMNS + 500) / 1000, bar, text_ns(shares->tail.ns[share]).s,
		    tail / 10.0, (tail * BAR_COLUMNS + 500) / 1000, bar);
}

static void text_shares(struct text_writer *writer, const struct shares *shares, const char *which)
{
	const struct summary *summary = writer->summary;
	unsigned int all[NR_SHARES], tail[NR_SHARES];

	if (!shares->all.count)
		return;

	AUTO_FREE char *name = writer_name(
		summary->shares_of_jobs ? "submit to reap" : summary->busiest->info.name, 20);

	share_thousandths(&shares->all, all);
	share_thousandths(&shares->tail, tail);
	writer_heading(writer, "%-20s %9s%*s %s", name, which, 37 - MAX((int)strlen(which), 9), "",
		       "slowest 1%");
	for (int share = 0; share < NR_SHARES; share++)
		if (all[share] || tail[share])
			share_row(writer, shares, share, all, tail);
	writer_line(writer, "  %-18s %9s %5.1f%% %*s %9s %5.1f%%", "mean",
		    text_ns(shares->all.total_ns).s, 100.0, BAR_COLUMNS, "",
		    text_ns(shares->tail.total_ns).s, 100.0);
}

static void text_when(struct text_writer *writer, const struct finding *finding)
{
	const struct summary *summary = writer->summary;
	uint64_t from_unix_ns = summary_unix_ns(summary, finding->from_ns);

	writer_phrase(writer, "", "    When: from %.3f s to %.3f s",
		      summary_trace_s(summary, finding->from_ns),
		      summary_trace_s(summary, finding->until_ns));
	if (from_unix_ns)
		writer_phrase(
			writer, ", ", "that is %s",
			wall_text_range(from_unix_ns, summary_unix_ns(summary, finding->until_ns))
				.s);
	writer_end(writer);
}

static void text_finding(struct text_writer *writer, const struct finding *finding, size_t number)
{
	const struct summary *summary = writer->summary;
	AUTO_FREE char *name = writer_name(finding->device->info.name, 32);

	writer_heading(writer, "%zu. %s on %s", number, finding->id, name);
	/* The first finding's summary is not repeated, because it is the verdict. */
	writer_phrase(writer, "", "    %s%s%s", number > 1 ? finding->summary : "",
		      number > 1 ? " " : "", finding->evidence);
	writer_end(writer);
	if (finding->from_ns > summary->start_ns || finding->until_ns < summary->end_ns)
		text_when(writer, finding);
	if (finding->setting)
		writer_phrase(writer, "", "    Setting: %s is %s", finding->setting,
			      finding->value);
	writer_end(writer);

	/* A command stays on one line, however long, so that it can be pasted. */
	AUTO_FREE char *next = text_escape(finding->next);

	writer_line(writer, "    Test: %s", next);
}

static void text_verdict(struct text_writer *writer, const struct diagnosis *diagnosis)
{
	const struct summary *summary = writer->summary;
	AUTO_FREE char *verdict = text_escape(diagnosis->verdict);

	/* With no I/O there is no verdict; the list of idle devices says so. */
	if (!summary->busiest && !diagnosis->count && !summary->budgets.cached &&
	    !summary->jobs.pauses.count && !text_waits_lead(summary) &&
	    !jobs_unfaithful_replay(&summary->jobs))
		return;
	if (diagnosis->count && strlen(verdict) <= TEXT_COLUMNS)
		writer_alert(writer, "%s", verdict);
	else
		writer_phrase(writer, "", "%s", diagnosis->verdict);
	writer_end(writer);
	if (text_waits_lead(summary))
		text_waits(writer);
	if (summary_is_mixed(summary))
		text_shares(writer, &summary->synchronous_shares, "synchronous I/O");
	text_shares(writer, &summary->shares,
		    summary->shares_of_jobs && summary->budgets.cached ? "uncached" : "all I/O");
	for (size_t i = 0; i < MIN(diagnosis->count, (size_t)MAX_FINDINGS); i++)
		text_finding(writer, &diagnosis->findings[i], i + 1);
	if (diagnosis->count > MAX_FINDINGS)
		writer_line(writer, "--json has %zu more findings.",
			    diagnosis->count - MAX_FINDINGS);
	if (text_waits_lead(summary))
		text_slow_calls(writer);
	writer_line(writer, "%s", "");
}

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
	size_t count = 0;

	for (size_t i = 0; i < summary->nr_devices; i++) {
		if (!summary->devices[i].idle || ++count > MAX_IDLE_NAMES)
			continue;
		if (!writer->column)
			writer_phrase(writer, "", "No I/O in %s on",
				      text_ns(summary->duration_ns).s);
		writer_phrase(writer, separator, "%s", summary->devices[i].info.name);
		separator = ", ";
	}
	if (count > MAX_IDLE_NAMES)
		writer_phrase(writer, " ", "and %zu more", count - MAX_IDLE_NAMES);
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

	text_trigger(&writer);
	/* Every device's rates come before any device's details. */
	text_verdict(&writer, report->diagnosis);
	text_jobs(&writer);

	AUTO_FREE bool *detailed = text_device_table(&writer, report->diagnosis);

	writer.detailed = detailed;
	for (size_t i = 0; i < summary->nr_devices; i++) {
		const struct device_summary *dev = &summary->devices[i];

		nr_active += !dev->idle;
		if (!dev->idle && writer_details(&writer, dev)) {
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

		if (dev->idle || !writer_details(&writer, dev))
			continue;
		if (nr_active > 1)
			writer_heading(&writer, "==== %s ====", dev->info.name);
		text_figures(&writer, dev, !shown++);
	}
	if (!text_waits_lead(summary)) {
		text_waits(&writer);
		text_slow_calls(&writer);
	}
	text_job_details(&writer);
	text_replays(&writer);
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
