/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The report's opening: the verdict, the latency budget and the findings. */
#include <inttypes.h>

#include "report/text/sections.h"

#define BAR_COLUMNS 20
#define MOST_FINDINGS 5

static void share_row(struct page *page, const struct shares *shares, enum share share,
		      const unsigned int *all_tenths, const unsigned int *tail_tenths)
{
	static const char bar[BAR_COLUMNS + 1] = "####################";
	unsigned int all = all_tenths[share], tail = tail_tenths[share];

	page_line(page, "  %-18s %9s %5.1f%% %-*.*s %9s %5.1f%% %.*s", share_defs[share].label,
		  text_ns(shares->all.ns[share]).s, all / 10.0, BAR_COLUMNS,
		  (all * BAR_COLUMNS + 500) / 1000, bar, text_ns(shares->tail.ns[share]).s,
		  tail / 10.0, (tail * BAR_COLUMNS + 500) / 1000, bar);
}

static void text_shares(struct page *page)
{
	const struct summary *summary = page->summary;
	const struct shares *shares = &summary->shares;
	unsigned int all[NR_SHARES], tail[NR_SHARES];

	if (!shares->all.count)
		return;

	AUTO_FREE char *name = page_name(
		summary->shares_of_jobs ? "submit to reap" : summary->busiest->stats->info.name,
		20);

	share_thousandths(&shares->all, all);
	share_thousandths(&shares->tail, tail);
	page_heading(page, "%-20s %9s%-28s %s", name,
		     summary->shares_of_jobs && summary->budgets.cached ? "uncached" : "all I/O",
		     "", "slowest 1%");
	for (int share = 0; share < NR_SHARES; share++)
		if (all[share] || tail[share])
			share_row(page, shares, share, all, tail);
	page_line(page, "  %-18s %9s %5.1f%% %*s %9s %5.1f%%", "mean",
		  text_ns(shares->all.total_ns).s, 100.0, BAR_COLUMNS, "",
		  text_ns(shares->tail.total_ns).s, 100.0);
}

static void text_finding(struct page *page, const struct finding *finding, size_t number)
{
	AUTO_FREE char *name = page_name(finding->device->stats->info.name, 32);

	page_heading(page, "%zu. %s on %s", number, finding->id, name);
	/* The first one's summary is the verdict. */
	page_phrase(page, "", "    %s%s%s", number > 1 ? finding->summary : "",
		    number > 1 ? " " : "", finding->evidence);
	page_end(page);
	if (finding->setting)
		page_phrase(page, "", "    Setting: %s is %s", finding->setting, finding->value);
	page_end(page);

	/* A command stays on one line, however long, so that it can be pasted. */
	AUTO_FREE char *next = text_escape(finding->next);

	page_line(page, "    Test: %s", next);
}

void text_verdict(struct page *page, const struct diagnosis *diagnosis)
{
	AUTO_FREE char *verdict = text_escape(diagnosis->verdict);

	/* The lines that follow say it better. */
	if (!page->summary->busiest && !diagnosis->count && !page->summary->budgets.cached &&
	    !page->summary->jobs.pauses.count)
		return;
	if (diagnosis->count && strlen(verdict) <= PAGE_COLUMNS)
		page_alert(page, "%s", verdict);
	else
		page_phrase(page, "", "%s", diagnosis->verdict);
	page_end(page);
	text_shares(page);
	for (size_t i = 0; i < MIN(diagnosis->count, (size_t)MOST_FINDINGS); i++)
		text_finding(page, &diagnosis->findings[i], i + 1);
	if (diagnosis->count > MOST_FINDINGS)
		page_line(page, "--json has %zu more findings.", diagnosis->count - MOST_FINDINGS);
	page_line(page, "%s", "");
}
