/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The report's opening: the verdict, the latency budget and the findings. */
#include <inttypes.h>

#include "diagnose/diagnose.h"
#include "report/text/sections.h"

#define BAR_COLUMNS 20
#define MAX_FINDINGS 5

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

static void text_shares(struct text_writer *writer)
{
	const struct summary *summary = writer->summary;
	const struct shares *shares = &summary->shares;
	unsigned int all[NR_SHARES], tail[NR_SHARES];

	if (!shares->all.count)
		return;

	AUTO_FREE char *name = writer_name(
		summary->shares_of_jobs ? "submit to reap" : summary->busiest->info.name, 20);

	share_thousandths(&shares->all, all);
	share_thousandths(&shares->tail, tail);
	writer_heading(writer, "%-20s %9s%-28s %s", name,
		       summary->shares_of_jobs && summary->budgets.cached ? "uncached" : "all I/O",
		       "", "slowest 1%");
	for (int share = 0; share < NR_SHARES; share++)
		if (all[share] || tail[share])
			share_row(writer, shares, share, all, tail);
	writer_line(writer, "  %-18s %9s %5.1f%% %*s %9s %5.1f%%", "mean",
		    text_ns(shares->all.total_ns).s, 100.0, BAR_COLUMNS, "",
		    text_ns(shares->tail.total_ns).s, 100.0);
}

static void text_finding(struct text_writer *writer, const struct finding *finding, size_t number)
{
	AUTO_FREE char *name = writer_name(finding->device->info.name, 32);

	writer_heading(writer, "%zu. %s on %s", number, finding->id, name);
	/* The first one's summary is the verdict. */
	writer_phrase(writer, "", "    %s%s%s", number > 1 ? finding->summary : "",
		      number > 1 ? " " : "", finding->evidence);
	writer_end(writer);
	if (finding->setting)
		writer_phrase(writer, "", "    Setting: %s is %s", finding->setting,
			      finding->value);
	writer_end(writer);

	/* A command stays on one line, however long, so that it can be pasted. */
	AUTO_FREE char *next = text_escape(finding->next);

	writer_line(writer, "    Test: %s", next);
}

void text_verdict(struct text_writer *writer, const struct diagnosis *diagnosis)
{
	AUTO_FREE char *verdict = text_escape(diagnosis->verdict);

	/* The lines that follow say it better. */
	if (!writer->summary->busiest && !diagnosis->count && !writer->summary->budgets.cached &&
	    !writer->summary->jobs.pauses.count)
		return;
	if (diagnosis->count && strlen(verdict) <= TEXT_COLUMNS)
		writer_alert(writer, "%s", verdict);
	else
		writer_phrase(writer, "", "%s", diagnosis->verdict);
	writer_end(writer);
	text_shares(writer);
	for (size_t i = 0; i < MIN(diagnosis->count, (size_t)MAX_FINDINGS); i++)
		text_finding(writer, &diagnosis->findings[i], i + 1);
	if (diagnosis->count > MAX_FINDINGS)
		writer_line(writer, "--json has %zu more findings.",
			    diagnosis->count - MAX_FINDINGS);
	writer_line(writer, "%s", "");
}
