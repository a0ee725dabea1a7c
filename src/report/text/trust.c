/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How far the figures can be trusted, and what went wrong or never finished. */
#include <inttypes.h>

#include "report/names.h"
#include "report/text/sections.h"

#define UNFINISHED_SHOWN 8

static void text_loss(struct page *page)
{
	const struct loss_summary *loss = &page->summary->loss;
	const struct input_info *input = &page->summary->stats->input;

	if ((input->missing_files || *input->hole) && !loss->incomplete_ios && !input->orphans)
		page_alert(page, "The trace is NOT exact: a part of the capture is missing.");
	else if ((input->by_range || input->damaged) && !loss->dropped_events &&
		 !loss->missed_programs)
		page_alert(page, "The trace is NOT exact: %" PRIu64 " I/Os incomplete.",
			   MAX(loss->incomplete_ios, input->orphans));
	else
		page_alert(page,
			   "The trace is NOT exact: %" PRIu64 " events dropped, %" PRIu64
			   " programs skipped, %" PRIu64 " I/Os incomplete.",
			   loss->dropped_events, loss->missed_programs, loss->incomplete_ios);
	if (loss->incomplete_ios)
		page_line(page, "  Incomplete I/Os are left out of every latency.");
	if (loss->dropped_events && stats_are_light(page->summary->stats))
		page_line(page, "  The kernel's tables were full; a larger --buffer makes room.");
	else if (loss->dropped_events)
		page_line(page,
			  "  The reader fell behind; a larger --buffer lets it pause for longer, "
			  "and --light keeps up.");
	if (loss->missed_programs)
		page_line(page,
			  "  The kernel skips a program that interrupts itself, on any device.");
	if (loss->contradictions && !loss->dropped_events && !loss->missed_programs &&
	    !input->by_range && !input->damaged)
		page_line(page,
			  "  They lack an event, though the kernel counted no skipped program.");
	if (loss->truncated)
		page_line(page, "  %" PRIu64 " times a request had too many bios to list.",
			  loss->truncated);
	if (loss->evictions)
		page_line(page, "  %" PRIu64 " open I/Os were given up to bound memory.",
			  loss->evictions);
}

static void text_light(struct page *page)
{
	page_line(
		page,
		"This is a light trace. It has no stage before I or D, no Q2C, owners, splits or positions,");
	page_line(page,
		  "  and no single I/O unless it is unfinished. Merges are the kernel's count.");
	for (size_t i = 0; i < page->summary->nr_devices; i++) {
		const struct device_summary *dev = &page->summary->devices[i];

		if (dev->stats->info.bio_based && !dev->idle)
			page_line(page, "  %s has no requests, so only its stat is shown.",
				  dev->stats->info.name);
	}
}

void text_trust(struct page *page)
{
	const struct summary *summary = page->summary;
	bool all_equal = true;

	text_input(page);
	if (!summary->nr_devices)
		return;
	if (stats_are_light(summary->stats))
		text_light(page);
	for (size_t i = 0; i < summary->nr_devices; i++)
		all_equal &= summary->devices[i].iostat.agreement == AGREE_EQUAL;
	if (summary->exact && summary->stats->input.by_range)
		page_line(
			page,
			"Its events all fit together; blktrace does not save its count of drops.");
	else if (summary->exact)
		page_line(page, "The trace is exact: nothing was lost%s.",
			  all_equal ? ", and the counts equal the kernel's stat" : "");
	else
		text_loss(page);

	for (size_t i = 0; i < summary->nr_devices; i++) {
		const struct device_summary *dev = &summary->devices[i];
		const char *name = dev->stats->info.name;

		if (dev->iostat.agreement == AGREE_NOT)
			page_alert(page, "  %s: iolat's counts %s.", name,
				   agreement_defs[AGREE_NOT].sentence);
		if (dev->stats->early_bios)
			page_line(page,
				  "  %s: %" PRIu64
				  " %s began before the trace, and give only their later phases.",
				  name, dev->stats->early_bios,
				  stats_are_light(summary->stats) ? "requests" : "bios");
		if (dev->stats->tallies[TALLY_UNTIMED_HOLD])
			page_line(page, "  %s: %" PRIu64 " throttled bios were too many to time.",
				  name, dev->stats->tallies[TALLY_UNTIMED_HOLD]);
		if (dev->stats->limits_left_out)
			page_line(page, "  %s: only the first %d cgroups' limits were checked.",
				  name, MAX_LIMITS);
		if (dev->stats->unmeasured_bios)
			page_line(
				page,
				"  %s: %" PRIu64
				" chained bios have no Q2C; this kernel does not report their end.",
				name, dev->stats->unmeasured_bios);
	}
}

static void text_open_io(struct page *page, const struct open_io *open)
{
	const struct io_open *io = &open->io;
	uint64_t end_ns = page->summary->stats->end_ns;

	page_phrase(page, "", "  %9s  %s", text_ns(end_ns - io->since_ns).s,
		    op_is_empty_flush(io->op, io->flags, io->bytes) ? "flush" :
								      op_defs[io->op].name);
	if (io->bytes && io->op != OP_PASSTHROUGH)
		page_phrase(page, " ", "%s at sector %" PRIu64, text_bytes(io->bytes).s,
			    io->sector);
	page_phrase(page, ", ", "%s %s ago", open_stage_name(io->last_event),
		    text_ns(end_ns - io->stage_ns).s);
	text_owner(page, &io->owner, open->cgroup);
	if (io->uncertain)
		page_phrase(page, " ", "(or its completion was lost)");
	page_end(page);
}

void text_unfinished(struct page *page, const struct device_summary *dev)
{
	if (!dev->counts.unfinished)
		return;
	page_heading(page, "Unfinished when the trace ended: %" PRIu64 "%s", dev->counts.unfinished,
		     dev->nr_listed ? ", oldest first" : "");
	if (dev->iostat.in_flight_unseen)
		page_alert(page, "  %" PRIu64 " in flight %s, by the kernel's count.",
			   dev->iostat.in_flight_unseen,
			   page->summary->loss.dropped_events ? "whose events were not seen" :
								"for the whole trace");
	for (size_t i = 0; i < MIN(dev->nr_listed, UNFINISHED_SHOWN); i++)
		text_open_io(page, dev->listed[i]);
}

static void counted(struct page *page, const char *title, uint64_t count, const char *what)
{
	if (count && !page->column)
		page_phrase(page, "", "  %s %" PRIu64 " %s", title, count, what);
	else if (count)
		page_phrase(page, ", ", "%" PRIu64 " %s", count, what);
}

void text_faults(struct page *page, const struct device_summary *dev)
{
	const struct device_stats *stats = dev->stats;
	const uint64_t *tallies = stats->tallies;
	const char *driver = stats->info.driver == DRIVER_NVME ? "NVMe:" : "SCSI:";

	if (!(dev->counts.errors || dev->counts.requeues || tallies[TALLY_PARTIAL] ||
	      tallies[TALLY_DRIVER_ERROR] || tallies[TALLY_DRIVER_REJECTED] ||
	      tallies[TALLY_DRIVER_TIMEOUT]))
		return;
	page_heading(page, "Errors and retries");
	for (int code = 0; code < NR_ERRNOS; code++)
		if (stats->errors[code])
			page_alert(page, "  %" PRIu64 " failed: %s (%s)", stats->errors[code],
				   error_meaning(code), error_name(code));
	if (stats->failed_early)
		page_line(page, "  %" PRIu64 " of those were bios that never got a request",
			  stats->failed_early);
	if (dev->counts.requeues)
		page_line(page, "  %" PRIu64 " requeues, of %" PRIu64 " finished requests",
			  dev->counts.requeues, stats->requeued);
	if (tallies[TALLY_PARTIAL])
		page_line(page, "  %" PRIu64 " partial completions", tallies[TALLY_PARTIAL]);
	counted(page, driver, tallies[TALLY_DRIVER_ERROR], "bad statuses");
	counted(page, driver, tallies[TALLY_DRIVER_REJECTED], "commands refused by the host");
	counted(page, driver, tallies[TALLY_DRIVER_TIMEOUT], "timeouts");
	page_end(page);
}

static void text_differences(struct page *page, const struct device_summary *dev)
{
	const uint64_t *rise = dev->iostat.rise.field, *ours = dev->stats->ledger.counted.field;

	for (int i = 0; i < NR_COMPARED_FIELDS; i++) {
		enum diskstat_field field = compared_fields[i];

		if (rise[field] != ours[field] &&
		    !(stats_are_light(page->summary->stats) && diskstat_is_merges(field)))
			page_phrase(page, "; ", "%s%s: iolat %" PRIu64 ", stat %" PRIu64,
				    page->column ? "" : "    ", diskstat_names[field], ours[field],
				    rise[field]);
	}
	page_end(page);
}

void text_iostat(struct page *page, const struct device_summary *dev)
{
	const struct iostat *iostat = &dev->iostat;
	bool has_figures = iostat->agreement > AGREE_IOSTATS_OFF;

	if (page->summary->stats->input.by_range || page->summary->stats->selection)
		return;
	if (has_figures)
		page_heading(page, "%-14s %12s %14s %12s %8s %10s %10s", "iostat -x", "/s", "kB/s",
			     "rqm/s", "%rqm", "await ms", "areq-sz");
	else
		page_heading(page, "iostat -x");
	for (int class = 0; has_figures && class < NR_IOSTAT_ROWS; class ++) {
		const struct iostat_row *row = &iostat->rows[class];

		if (row->per_s)
			page_line(page, "  %-12s %12.2f %14.2f %12.2f %8.2f %10.2f %10.2f",
				  class_names[class], row->per_s, row->kb_per_s, row->merges_per_s,
				  row->merged_percent, row->await_ms, row->request_kb);
	}
	if (has_figures)
		page_line(page, "  aqu-sz %.2f, %%util %.2f", iostat->queue_size,
			  iostat->util_percent);
	page_line(page, "  iolat's counts %s.", agreement_defs[iostat->agreement].sentence);
	if (iostat->agreement > AGREE_EQUAL && iostat->agreement != AGREE_NOT_COUNTED)
		text_differences(page, dev);
}
