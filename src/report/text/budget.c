/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where each job's latency went, from the submit call to the reap. */
#include <inttypes.h>

#include "report/names.h"
#include "report/text/sections.h"

static struct short_text in_slat(const struct budget *budget, double ns)
{
	return budget->slat_ns > 0 ? text_ns(ns) : (struct short_text){ "" };
}

static void text_parts(struct text_writer *writer, const struct budget *budget)
{
	int slat_end = 0;

	for (int part = 0; part < NR_BUDGET_PARTS; part++) {
		double mean = budget->parts[part].mean;

		writer_line(writer, "  %-38s %9s %7s %10s %13s %7s", budget_defs[part].phrase,
			    text_ns(mean).s, text_percent(mean, budget->lat_ns).s,
			    in_slat(budget, budget->in_slat_ns[part]).s,
			    text_ns(budget->tail_ns[part]).s,
			    text_percent(budget->tail_ns[part], budget->tail_lat_ns).s);
		if (budget->slat_ends_in[part] > budget->slat_ends_in[slat_end])
			slat_end = part;
	}
	writer_line(writer, "  %-38s %9s %7s %10s %13s", "lat", text_ns(budget->lat_ns).s, "",
		    in_slat(budget, budget->slat_ns).s, text_ns(budget->tail_lat_ns).s);
	if (budget->slat_ns > 0)
		writer_line(
			writer, "  for %s of the I/Os, the submit call returned during \"%s\"",
			text_percent(budget->slat_ends_in[slat_end], budget->outcomes[JOIN_FOUND])
				.s,
			budget_defs[slat_end].phrase);
}

static void text_outcomes(struct text_writer *writer, const struct budget *budget,
			  const struct job_direction *direction)
{
	const uint64_t *outcomes = budget->outcomes;

	writer_phrase(writer, "", "  %" PRIu64 " of %" PRIu64 " joined to their bios",
		      outcomes[JOIN_FOUND], direction->ios);
	if (outcomes[JOIN_CACHED])
		writer_phrase(writer, ", ", "%" PRIu64 " never reached the device",
			      outcomes[JOIN_CACHED]);
	if (outcomes[JOIN_MISSED])
		writer_phrase(writer, ", ", "%" PRIu64 " could not be joined",
			      outcomes[JOIN_MISSED]);
	writer_phrase(writer, "; ", "%s asked for, %s on the device",
		      text_bytes(direction->bytes).s, text_bytes(budget->claimed.data_bytes).s);
	if (budget->claimed.metadata_bytes)
		writer_phrase(writer, " ", "with %s of metadata",
			      text_bytes(budget->claimed.metadata_bytes).s);
	writer_end(writer);
}

void text_budgets(struct text_writer *writer)
{
	const struct summary *summary = writer->summary;

	for (size_t i = 0; i < summary->budgets.count; i++) {
		const struct job_summary *job = &summary->jobs.jobs[i];
		AUTO_FREE char *name = writer_name(job->info.name, 20);

		for (int op_class = 0; op_class < NR_JOB_DIRECTIONS; op_class++) {
			const struct budget *budget = &summary->budgets.jobs[i][op_class];
			AUTO_FREE char *title =
				xasprintf("Budget of %s, %s", name, class_names[op_class]);

			if (!job->directions[op_class].ios)
				continue;
			if (budget->outcomes[JOIN_FOUND]) {
				writer_heading(writer, "%-40s %9s %7s %10s %13s %7s", title, "mean",
					       "share", budget->slat_ns > 0 ? "in slat" : "",
					       "slowest 1%", "share");
				text_parts(writer, budget);
			} else {
				writer_heading(writer, "%s", title);
			}
			text_outcomes(writer, budget, &job->directions[op_class]);
		}
	}
	if (summary->budgets.count && summary->budgets.other_bios)
		writer_line(writer,
			    "  Not in any budget: %" PRIu64
			    " bios, %s, from other programs or the kernel.",
			    summary->budgets.other_bios,
			    text_bytes(summary->budgets.other_bytes).s);
}
