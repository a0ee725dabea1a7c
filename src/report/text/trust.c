/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How far the input and the figures can be trusted, and what failed or never finished. */
#include <inttypes.h>

#include "model/tracer.h"
#include "report/files.h"
#include "report/text/sections.h"
#include "util/wall_clock.h"

#define UNFINISHED_SHOWN 8

static void text_input(struct text_writer *writer)
{
	const struct summary *summary = writer->summary;
	const struct input_info *input = &summary->input;

	if (summary->trace.unix_offset_ns)
		writer_line(writer, "This report covers %s.",
			    wall_text_range(summary_unix_ns(summary, summary->start_ns),
					    summary_unix_ns(summary, summary->end_ns))
				    .s);
	if (summary->selection) {
		writer_phrase(writer, "",
			      "Only the I/O chosen by %s; depths are the whole device's.",
			      summary->selection);
		writer_end(writer);
	}
	if (summary->unnamed_bios)
		writer_alert(writer,
			     "  %" PRIu64
			     " more bios may belong here: their cgroups' paths were not found.",
			     summary->unnamed_bios);
	if (input->by_range)
		text_capture(writer, input);
	if (!input->damaged)
		return;
	writer_alert(writer,
		     "The input is DAMAGED in %" PRIu64 " place%s; this is what could be read.",
		     input->damaged, input->damaged > 1 ? "s" : "");
	writer_phrase(writer, "", "  %s%s", input->damaged > 1 ? "The first: " : "",
		      input->first_fault);
	writer_end(writer);
}

static void text_loss(struct text_writer *writer)
{
	const struct loss_summary *loss = &writer->summary->loss;
	const struct input_info *input = &writer->summary->input;

	if ((input->missing_files || *input->hole || input->losses) && !loss->incomplete_ios &&
	    !input->orphans)
		writer_alert(writer, "The trace is NOT exact: a part of the capture is missing.");
	else if ((input->by_range || input->damaged) && !loss->dropped_events &&
		 !loss->missed_programs)
		writer_alert(writer, "The trace is NOT exact: %" PRIu64 " I/Os incomplete.",
			     MAX(loss->incomplete_ios, input->orphans));
	else
		writer_alert(writer,
			     "The trace is NOT exact: %" PRIu64 " events dropped, %" PRIu64
			     " programs skipped, %" PRIu64 " I/Os incomplete.",
			     loss->dropped_events, loss->missed_programs, loss->incomplete_ios);
	if (loss->incomplete_ios)
		writer_line(writer, "  Incomplete I/Os are left out of every latency.");
	if (loss->dropped_events && summary_is_light(writer->summary))
		writer_line(writer,
			    "  The kernel's tables were full; a larger --buffer makes room.");
	else if (loss->dropped_events)
		writer_line(writer,
			    "  The reader fell behind; a larger --buffer lets it pause for longer, "
			    "and --light keeps up.");
	if (loss->missed_programs)
		writer_line(writer,
			    "  The kernel skips a program that interrupts itself, on any device.");
	if (loss->contradictions && !loss->dropped_events && !loss->missed_programs &&
	    !input->by_range && !input->damaged)
		writer_line(writer,
			    "  They lack an event, though the kernel counted no skipped program.");
	if (loss->truncated)
		writer_line(writer, "  %" PRIu64 " times a request had too many bios to list.",
			    loss->truncated);
	if (loss->evictions)
		writer_line(writer, "  %" PRIu64 " open I/Os were given up to bound memory.",
			    loss->evictions);
}

static void text_light(struct text_writer *writer)
{
	writer_line(
		writer,
		"This is a light trace. It has no stage before I or D, no Q2C, owners, splits or positions,");
	writer_line(
		writer,
		"  and no single I/O but the slowest and the unfinished. Merges are the kernel's count.");
	for (size_t i = 0; i < writer->summary->nr_devices; i++) {
		const struct device_summary *dev = &writer->summary->devices[i];

		if (dev->info.bio_based && !dev->idle && writer_details(writer, dev))
			writer_line(writer, "  %s has no requests, so only its stat is shown.",
				    dev->info.name);
	}
}

void text_trust(struct text_writer *writer)
{
	const struct summary *summary = writer->summary;
	bool all_equal = true;

	text_input(writer);
	if (!summary->nr_devices)
		return;
	if (summary_is_light(summary))
		text_light(writer);
	for (size_t i = 0; i < summary->nr_devices; i++)
		all_equal &= summary->devices[i].iostat.agreement == AGREE_EQUAL;
	if (summary->exact && summary->input.by_range)
		writer_line(writer, "Its events all fit together; %s.",
			    tracer_defs[summary->input.tracer].on_loss);
	else if (summary->exact)
		writer_line(writer, "The trace is exact: nothing was lost%s.",
			    all_equal ? ", and the counts equal the kernel's stat" : "");
	else
		text_loss(writer);

	for (size_t i = 0; i < summary->nr_devices; i++) {
		const struct device_summary *dev = &summary->devices[i];
		const char *name = dev->info.name;

		if (!writer_details(writer, dev))
			continue;
		if (dev->iostat.agreement == AGREE_NOT)
			writer_alert(writer, "  %s: iolat's counts %s.", name,
				     agreement_defs[AGREE_NOT].sentence);
		if (dev->raw->early_bios)
			writer_line(writer,
				    "  %s: %" PRIu64
				    " %s began before the trace, and give only their later phases.",
				    name, dev->raw->early_bios,
				    summary_is_light(summary) ? "requests" : "bios");
		if (dev->counters[COUNTER_UNTIMED_HOLD])
			writer_line(writer,
				    "  %s: %" PRIu64 " throttled bios were too many to time.", name,
				    dev->counters[COUNTER_UNTIMED_HOLD]);
		if (dev->limits_left_out)
			writer_line(writer, "  %s: only the first %d cgroups' limits were checked.",
				    name, MAX_LIMITS);
		if (dev->raw->unmeasured_bios)
			writer_line(
				writer,
				"  %s: %" PRIu64
				" chained bios have no Q2C; this kernel does not report their end.",
				name, dev->raw->unmeasured_bios);
	}
}

static void text_open_io(struct text_writer *writer, const struct open_io *open)
{
	const struct io_open *io = &open->io;
	uint64_t end_ns = writer->summary->end_ns;

	writer_phrase(writer, "", "  %9s  %s", text_ns(end_ns - io->since_ns).s,
		      op_is_empty_flush(io->op, io->flags, io->bytes) ? "flush" :
									op_defs[io->op].name);
	if (io->bytes && io->op != OP_PASSTHROUGH)
		writer_phrase(writer, " ", "%s at sector %" PRIu64, text_bytes(io->bytes).s,
			      io->sector);
	writer_phrase(writer, ", ", "%s %s ago", open_stage_name(io->last_event),
		      text_ns(end_ns - io->stage_ns).s);
	text_file(writer, io->owner.file);
	text_owner(writer, &io->owner, open->cgroup);
	if (io->uncertain)
		writer_phrase(writer, " ", "(or its completion was lost)");
	writer_end(writer);
}

void text_unfinished(struct text_writer *writer, const struct device_summary *dev)
{
	if (!dev->counts.unfinished)
		return;
	writer_heading(writer, "Unfinished when the trace ended: %" PRIu64 "%s",
		       dev->counts.unfinished, dev->nr_listed ? ", oldest first" : "");
	if (dev->iostat.in_flight_unseen)
		writer_alert(writer, "  %" PRIu64 " in flight %s, by the kernel's count.",
			     dev->iostat.in_flight_unseen,
			     writer->summary->loss.dropped_events ? "whose events were not seen" :
								    "for the whole trace");
	for (size_t i = 0; i < MIN(dev->nr_listed, UNFINISHED_SHOWN); i++)
		text_open_io(writer, dev->listed[i]);
}

static void counted(struct text_writer *writer, const char *title, uint64_t count, const char *what)
{
	if (count && !writer->column)
		writer_phrase(writer, "", "  %s %" PRIu64 " %s", title, count, what);
	else if (count)
		writer_phrase(writer, ", ", "%" PRIu64 " %s", count, what);
}

void text_faults(struct text_writer *writer, const struct device_summary *dev)
{
	const uint64_t *counters = dev->counters;
	const char *driver = dev->info.driver == DRIVER_NVME ? "NVMe:" : "SCSI:";

	if (!(dev->counts.errors || dev->counts.requeues || counters[COUNTER_PARTIAL] ||
	      counters[COUNTER_DRIVER_ERROR] || counters[COUNTER_DRIVER_REJECTED] ||
	      counters[COUNTER_DRIVER_TIMEOUT]))
		return;
	writer_heading(writer, "Errors and retries");
	for (int code = 0; code < NR_ERRNOS; code++)
		if (dev->errors[code])
			writer_alert(writer, "  %" PRIu64 " failed: %s (%s)", dev->errors[code],
				     error_meaning(code), error_name(code));
	if (dev->raw->failed_early)
		writer_line(writer, "  %" PRIu64 " of those were bios that never got a request",
			    dev->raw->failed_early);
	if (dev->counts.requeues)
		writer_line(writer, "  %" PRIu64 " requeues, of %" PRIu64 " finished requests",
			    dev->counts.requeues, dev->raw->requeued);
	if (counters[COUNTER_PARTIAL])
		writer_line(writer, "  %" PRIu64 " partial completions", counters[COUNTER_PARTIAL]);
	counted(writer, driver, counters[COUNTER_DRIVER_ERROR], "bad statuses");
	counted(writer, driver, counters[COUNTER_DRIVER_REJECTED], "commands refused by the host");
	counted(writer, driver, counters[COUNTER_DRIVER_TIMEOUT], "timeouts");
	writer_end(writer);
}

static void text_differences(struct text_writer *writer, const struct device_summary *dev)
{
	const uint64_t *delta = dev->iostat.delta.field, *ours = dev->diskstats.counted.field;

	for (int i = 0; i < NR_COMPARED_FIELDS; i++) {
		enum diskstat_field field = compared_fields[i];

		if (delta[field] != ours[field] &&
		    !(summary_is_light(writer->summary) && diskstat_is_merges(field)))
			writer_phrase(writer, "; ", "%s%s: iolat %" PRIu64 ", stat %" PRIu64,
				      writer->column ? "" : "    ", diskstat_names[field],
				      ours[field], delta[field]);
	}
	writer_end(writer);
}

void text_iostat(struct text_writer *writer, const struct device_summary *dev)
{
	const struct iostat *iostat = &dev->iostat;
	bool has_figures = iostat->agreement > AGREE_IOSTATS_OFF;

	if (writer->summary->input.by_range || writer->summary->selection)
		return;
	if (has_figures)
		writer_heading(writer, "%-14s %12s %14s %12s %8s %10s %10s", "iostat -x", "/s",
			       "kB/s", "rqm/s", "%rqm", "await ms", "areq-sz");
	else
		writer_heading(writer, "iostat -x");
	for (int op_class = 0; has_figures && op_class < NR_IOSTAT_ROWS; op_class++) {
		const struct iostat_row *row = &iostat->rows[op_class];

		if (row->per_s)
			writer_line(writer, "  %-12s %12.2f %14.2f %12.2f %8.2f %10.2f %10.2f",
				    class_names[op_class], row->per_s, row->kb_per_s,
				    row->merges_per_s, row->merged_percent, row->await_ms,
				    row->request_kb);
	}
	if (has_figures)
		writer_line(writer, "  aqu-sz %.2f, %%util %.2f", iostat->queue_size,
			    iostat->util_percent);
	writer_line(writer, "  iolat's counts %s.", agreement_defs[iostat->agreement].sentence);
	if (iostat->agreement > AGREE_EQUAL && iostat->agreement != AGREE_NOT_COUNTED)
		text_differences(writer, dev);
}
