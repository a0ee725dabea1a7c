/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What another tracer's capture lacks, and what that tracer cannot show. */
#include "model/tracer.h"
#include "report/text/sections.h"

static void text_absent(struct text_writer *writer, const struct input_info *input)
{
	uint32_t absent = input->absent;

	if (absent & BIT(EV_QUEUE))
		writer_line(writer, "  It has no Q events, so no Q2C, bios, merges or owners.");
	else if (absent & BIT(EV_GETRQ))
		writer_line(writer, "  It has no G events, so no Q2G or G2I.");
	if (absent & BIT(EV_ISSUE))
		writer_line(writer,
			    "  It has no D events, so no I2D, D2C, seeks or depth in flight.");
	if (absent & BIT(EV_COMPLETE))
		writer_line(writer, "  It has no C events, so nothing in it ends.");
	if (absent && tracer_defs[input->tracer].all_events)
		writer_line(writer, "  To capture every stage: %s",
			    tracer_defs[input->tracer].all_events);
}

static void text_tracer_limits(struct text_writer *writer, const struct input_info *input)
{
	const struct tracer_def *tracer = &tracer_defs[input->tracer];

	if (input->tracer == TRACER_BLKTRACE)
		return;
	writer_line(
		writer,
		"  It cannot show the names and settings of devices, cgroups, or time in the driver.");
	if (input->tick_ns > 1)
		writer_line(writer, "  Its times are rounded to %s%s.",
			    input->tick_ns == NS_PER_US ? "microseconds" :
							  text_ns(input->tick_ns).s,
			    tracer->finer_times ?: "");
}

static void text_missing(struct text_writer *writer, const struct input_info *input)
{
	if (input->missing_files) {
		AUTO_FREE char *name =
			writer_name(input->first_missing, sizeof(input->first_missing));

		writer_alert(writer, "  %s is MISSING%s%s.", name,
			     input->missing_files > 1 ? ", with other files" : "",
			     input->lacks_cpu_0 ? "" : ", unless that CPU was offline");
	}
	if (*input->hole)
		writer_alert(writer, "  %" PRIu64 " events are MISSING, such as %s.",
			     input->skipped, input->hole);
	else if (input->skipped)
		writer_line(writer,
			    "  Its sequence numbers skip %" PRIu64
			    " events, as they do when it was filtered.",
			    input->skipped);
	if (input->overwritten)
		writer_line(writer,
			    "  %" PRIu64 " older events were overwritten before it was saved.",
			    input->overwritten);
	if (input->lost_events)
		writer_alert(writer,
			     "  The tracer LOST %" PRIu64 " events; give it a larger buffer.",
			     input->lost_events);
	else if (input->losses)
		writer_alert(writer,
			     "  The tracer LOST events of some CPUs; give it a larger buffer.");
}

void text_capture(struct text_writer *writer, const struct input_info *input)
{
	writer_line(writer, "%s: matched by range and order, with no stat to check against.",
		    tracer_defs[input->tracer].title);
	text_tracer_limits(writer, input);
	text_absent(writer, input);
	text_missing(writer, input);
	if (input->short_lines)
		writer_line(writer,
			    "  %" PRIu64
			    " lines lack their last column, which has the process or the error.",
			    input->short_lines);
	if (input->endless_commands)
		writer_line(
			writer,
			"  %" PRIu64
			" commands without data are left out: old kernels do not trace their end.",
			input->endless_commands);
	if (input->ambiguous)
		writer_line(
			writer,
			"  %" PRIu64
			" completions fitted several requests and went to the oldest; means are unaffected.",
			input->ambiguous);
	if (input->orphans)
		writer_alert(
			writer,
			"  %" PRIu64
			" I/Os turn up without a beginning: events were dropped, or a file is missing.",
			input->orphans);
}
