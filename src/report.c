/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The order of the text report, and its opening lines. */
#include "report.h"

#include <inttypes.h>

#include "report/owners.h"
#include "report/text/sections.h"

static void setting(struct page *page, const struct device_info *info, enum setting which)
{
	if (info->settings[which] != SETTING_UNKNOWN)
		page_phrase(page, ", ", "%s %" PRId64, setting_defs[which].name,
			    info->settings[which]);
}

static void text_device(struct page *page, const struct device_summary *dev)
{
	const struct device_info *info = &dev->stats->info;
	const int64_t *settings = info->settings;

	page_phrase(page, "", "%s", info->name);
	if (info->major)
		page_phrase(page, " ", "(%u:%u)", info->major, info->minor);
	if (*info->alias)
		page_phrase(page, " ", "%s", info->alias);
	if (info->nr_sectors)
		page_phrase(page, ", ", "%s",
			    text_bytes((double)info->nr_sectors * SECTOR_BYTES).s);
	if (info->bio_based)
		page_phrase(page, ", ", "bio-based");
	if (*info->scheduler)
		page_phrase(page, ", ", "scheduler %s", info->scheduler);
	setting(page, info, SETTING_NR_REQUESTS);
	if (settings[SETTING_HW_DEPTH] > 0 && settings[SETTING_HW_QUEUES] > 0)
		page_phrase(page, ", ", "%" PRId64 " x %" PRId64 " tags",
			    settings[SETTING_HW_QUEUES], settings[SETTING_HW_DEPTH]);
	setting(page, info, SETTING_DEVICE_DEPTH);
	setting(page, info, SETTING_MAX_SECTORS_KB);
	if (settings[SETTING_NOMERGES] > 0 && !info->bio_based)
		setting(page, info, SETTING_NOMERGES);
	if (*info->write_cache)
		page_phrase(page, ", ", "%s", info->write_cache);
	page_end(page);
}

static void text_rates(struct page *page, const struct device_summary *dev)
{
	const char *separator = " ";

	page_phrase(page, "", "  in %s:", text_ns(page->summary->duration_ns).s);
	for (int class = 0; class < NR_CLASSES; class ++) {
		const struct op_summary *op = &dev->ops[class];

		if (!op->requests)
			continue;
		page_phrase(page, separator, "%s %s IOPS", class_names[class],
			    text_rate(op->iops).s);
		if (op->bytes && class != CLASS_OTHER)
			page_phrase(page, ", ", "%s/s", text_bytes(op->bytes_per_s).s);
		if (class == CLASS_WRITE && dev->zeroed_bytes)
			page_phrase(page, " ", "(%s of it zeroed without moving data)",
				    text_percent(dev->zeroed_bytes, op->bytes).s);
		separator = "; ";
	}
	if (*separator == ' ')
		page_phrase(page, " ", "no I/O finished");
	page_end(page);
}

static void text_removal(struct page *page, const struct device_summary *dev)
{
	if (dev->stats->removed_ns)
		page_alert(page, "%s was removed within the first %s of the trace.",
			   dev->stats->info.name,
			   text_ns(dev->stats->removed_ns - page->summary->stats->start_ns).s);
}

static void text_idle(struct page *page)
{
	const struct summary *summary = page->summary;
	const char *separator = " ";

	for (size_t i = 0; i < summary->nr_devices; i++) {
		if (!summary->devices[i].idle)
			continue;
		if (!page->column)
			page_phrase(page, "", "No I/O in %s on", text_ns(summary->duration_ns).s);
		page_phrase(page, separator, "%s", summary->devices[i].stats->info.name);
		separator = ", ";
	}
	if (page->column)
		page_phrase(page, "", ".");
	page_end(page);
}

static void text_figures(struct page *page, const struct device_summary *dev, bool with_jobs)
{
	text_unfinished(page, dev);
	text_faults(page, dev);
	text_tables(page, dev, with_jobs);
	text_histograms(page, dev);
	text_depth(page, dev);
	text_merges(page, dev);
	text_slowest(page, dev);
	if (with_jobs)
		text_budgets(page);
	text_who(page, dev);
	text_kinds(page, dev);
	text_position(page, dev);
	text_iostat(page, dev);
}

void report_text(const struct summary *summary, const struct diagnosis *diagnosis, FILE *out,
		 bool colour)
{
	struct page page = { .out = out, .colour = colour, .summary = summary };
	size_t nr_active = 0;

	/* Every device's rates come before any device's details. */
	text_verdict(&page, diagnosis);
	text_jobs(&page);
	for (size_t i = 0; i < summary->nr_devices; i++) {
		const struct device_summary *dev = &summary->devices[i];

		if (!dev->idle) {
			nr_active++;
			text_device(&page, dev);
			text_rates(&page, dev);
		}
		text_removal(&page, dev);
	}
	text_idle(&page);
	text_trust(&page);
	text_layers(&page);
	if (!nr_active) {
		text_tables(&page, NULL, true);
		text_budgets(&page);
	}

	for (size_t i = 0, shown = 0; i < summary->nr_devices; i++) {
		const struct device_summary *dev = &summary->devices[i];

		if (dev->idle)
			continue;
		if (nr_active > 1)
			page_heading(&page, "==== %s ====", dev->stats->info.name);
		text_figures(&page, dev, !shown++);
	}
	text_job_details(&page);
}
