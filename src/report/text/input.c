/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a report from a file must say of it: what it lacks, what is wrong with it, what was chosen.
 */
#include <inttypes.h>

#include "report/text/sections.h"

static void text_absent(struct text_writer *writer, uint32_t absent)
{
	if (absent & BIT(EV_QUEUE))
		writer_line(writer, "  It has no Q events, so no Q2C, bios, merges or owners.");
	else if (absent & BIT(EV_GETRQ))
		writer_line(writer, "  It has no G events, so no Q2G or G2I.");
	if (absent & BIT(EV_ISSUE))
		writer_line(writer,
			    "  It has no D events, so no I2D, D2C, seeks or depth in flight.");
	if (absent & BIT(EV_COMPLETE))
		writer_line(writer, "  It has no C events, so nothing in it ends.");
}

static void text_capture(struct text_writer *writer, const struct input_info *input)
{
	writer_line(
		writer,
		"A blktrace capture: matched by range and order, with no stat to check against.");
	text_absent(writer, input->absent);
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

void text_input(struct text_writer *writer)
{
	const struct summary *summary = writer->summary;
	const struct input_info *input = &summary->input;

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
