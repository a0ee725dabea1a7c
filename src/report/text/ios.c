/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the I/O was like: its sizes, merges and splits, kinds and places, and the slowest. */
#include <inttypes.h>

#include "report/brief.h"
#include "report/names.h"
#include "report/text/sections.h"

#define SLOWEST_SHOWN 3
#define KINDS_SHOWN 16
#define BINS_SHOWN 4

/* The fullest bins, rising. Each holds what is above half its limit. */
static void text_spread(struct page *page, const struct spread *spread)
{
	if (!spread->count)
		return;
	if (spread->min == spread->max) {
		page_phrase(page, ", ", "%s each", text_bytes(spread->min).s);
		return;
	}
	page_phrase(page, ", ", "mean %s", text_bytes(spread_mean(spread)).s);
	page_phrase(page, ", ", "max %s", text_bytes(spread->max).s);

	const char *separator = "; ";

	for (int bin = 0; bin < SPREAD_BINS; bin++) {
		int fuller = 0;

		for (int other = 0; other < SPREAD_BINS; other++)
			fuller += spread->bin[other] + (other < bin) > spread->bin[bin];
		if (!spread->bin[bin] || fuller >= BINS_SHOWN)
			continue;
		page_phrase(page, separator, "<=%s: %s", text_bytes(1ULL << bin).s,
			    text_percent(spread->bin[bin], spread->count).s);
		separator = ", ";
	}
}

void text_merges(struct page *page, const struct device_summary *dev)
{
	const struct device_stats *stats = dev->stats;
	const uint64_t *tallies = stats->tallies;

	if (!dev->counts.bios && !dev->counts.requests)
		return;
	page_heading(page, stats->info.bio_based ? "Bios" : "Bios in, requests out");
	page_phrase(page, "", "  %" PRIu64 " bios", dev->counts.bios);
	text_spread(page, &stats->bio_sizes);
	page_end(page);
	if (!stats->info.bio_based) {
		page_phrase(page, "", "  %" PRIu64 " requests", dev->counts.requests);
		text_spread(page, &stats->request_sizes);
		page_end(page);
		page_phrase(page, "",
			    "  merges: %" PRIu64 " back, %" PRIu64 " front, %" PRIu64
			    " of requests",
			    tallies[TALLY_BACK_MERGE], tallies[TALLY_FRONT_MERGE],
			    tallies[TALLY_RQ_MERGE]);
	}
	if (tallies[TALLY_DISCARD_MERGE])
		page_phrase(page, ", ", "%" PRIu64 " of discards", tallies[TALLY_DISCARD_MERGE]);
	page_phrase(page, "; ", "%ssplits: %" PRIu64, page->column ? "" : "  ", dev->counts.splits);
	if (stats->split_bios)
		page_phrase(page, ", ",
			    "of %" PRIu64 " bios, and %" PRIu64 " pieces ended out of order",
			    stats->split_bios, stats->late_pieces);
	page_end(page);
	if ((page->summary->stats->trace.features & FEATURE_PLUGS) && !stats->info.bio_based)
		page_line(page,
			  "  plugs: %" PRIu64 "; unplugs: %" PRIu64 " explicit, %" PRIu64
			  " on sleep",
			  tallies[TALLY_PLUG], tallies[TALLY_UNPLUG], tallies[TALLY_TIMER_UNPLUG]);
}

void text_owner(struct page *page, const struct owner *owner, const char *cgroup)
{
	if (!*owner->comm && !owner->pid)
		return;
	page_phrase(page, ", ", "by %s (%u)", owner->comm, owner->pid);
	if (cgroup[0] && cgroup[1])
		page_phrase(page, " ", "in %s", cgroup);
}

static void text_timeline(struct page *page, const struct slow_io *slow)
{
	static const char *const letters[NR_STAGES] = {
		[STAGE_GETRQ] = "G",  [STAGE_INSERT] = "I",	      [STAGE_FIRST_TRY] = "try",
		[STAGE_ISSUE] = "D",  [STAGE_DRIVER_START] = "start", [STAGE_DRIVER_DONE] = "done",
		[STAGE_ANSWER] = "C",
	};
	const struct io_bio *bio = &slow->bio;
	uint64_t at[NR_STAGES], before = bio->queue_ns;

	/* A merged bio never had the request's early stages. */
	for (int stage = 0; stage < NR_STAGES; stage++)
		at[stage] = slow->last.at[stage] < MAX(bio->merge_ns, before) ?
				    0 :
				    slow->last.at[stage];
	if (at[STAGE_FIRST_TRY] && at[STAGE_INSERT] > at[STAGE_FIRST_TRY])
		at[STAGE_INSERT] = 0;
	if (at[STAGE_ANSWER] == bio->end_ns)
		at[STAGE_ANSWER] = 0;

	page_phrase(page, "", "%13sQ", "");
	if (bio->merge_ns) {
		page_phrase(page, " ", "%s M", text_ns(bio->merge_ns - before).s);
		before = bio->merge_ns;
	}
	for (int stage = STAGE_GETRQ; stage < STAGE_COMPLETE; stage++) {
		if (!at[stage])
			continue;
		page_phrase(page, " ", "%s %s", text_ns(at[stage] - before).s, letters[stage]);
		before = at[stage];
	}
	page_phrase(page, " ", "%s C", text_ns(bio->end_ns - before).s);
}

static void text_slow_io(struct page *page, const struct slow_io *slow)
{
	const struct io_bio *bio = &slow->bio;

	page_phrase(page, "", "  %9s  %s", text_ns(bio->end_ns - bio->queue_ns).s,
		    op_is_empty_flush(bio->op, bio->flags, bio->bytes) ? "flush" :
									 op_defs[bio->op].name);
	if (bio->bytes)
		page_phrase(page, " ", "%s at sector %" PRIu64, text_bytes(bio->bytes).s,
			    bio->sector);
	page_phrase(page, ", ", "%.3f s in",
		    (double)(bio->queue_ns - page->summary->stats->start_ns) / NS_PER_S);
	text_owner(page, &bio->owner, slow->cgroup);
	page_end(page);

	text_timeline(page, slow);
	if (slow->last.depth)
		page_phrase(page, "; ", "%u in flight at D", slow->last.depth);
	if (bio->link)
		page_phrase(page, "; ", "%s of it below", text_ns(bio->lower_ns).s);
	if (bio->nr_pieces > 1)
		page_phrase(page, "; ", "the last of %u pieces", bio->nr_pieces);
	if (slow->last.nr_requeues)
		page_phrase(page, "; ", "%u requeues", slow->last.nr_requeues);
	if (bio->error)
		page_phrase(page, "; ", "failed: %s", error_meaning(bio->error));
	page_end(page);
}

void text_slowest(struct page *page, const struct device_summary *dev)
{
	if (dev->stats->nr_slowest)
		page_heading(page, "Slowest, with the time between stages");
	for (size_t i = 0; i < MIN(dev->stats->nr_slowest, SLOWEST_SHOWN); i++)
		text_slow_io(page, &dev->stats->slowest[i]);
}

void text_kinds(struct page *page, const struct device_summary *dev)
{
	if (dev->nr_kinds)
		page_heading(page, "%-44s %12s %10s %9s %9s %9s", "Kinds of I/O", "count", "bytes",
			     "mean D2C", "mean Q2C", "p99 Q2C");
	for (size_t i = 0; i < MIN(dev->nr_kinds, KINDS_SHOWN); i++) {
		const struct kind_summary *kind = &dev->kinds[i];
		char words[80];
		int len = sprintf(words, "%s", kind->name);

		for (int flag = 0; flag < NR_NAMED_FLAGS; flag++)
			if (kind->flags & BIT(flag))
				len += sprintf(words + len, " %s", flag_names[flag]);
		page_line(page, "  %-6s %-35.35s %12" PRIu64 " %10s %9s %9s %9s", kind->label.s,
			  words, kind->requests, text_bytes(kind->bytes).s,
			  brief_figure(&kind->d2c, kind->d2c.mean).s,
			  brief_figure(&kind->q2c, kind->q2c.mean).s,
			  brief_figure(&kind->q2c, kind->q2c.p99).s);
	}
	if (dev->nr_kinds > KINDS_SHOWN)
		page_line(page, "  and %zu more, which --json lists", dev->nr_kinds - KINDS_SHOWN);
}

static void text_regions(struct page *page, const char *name, const uint64_t counts[NR_REGIONS])
{
	static const char shades[] = ".:-=+*#";
	char map[NR_REGIONS + 1] = "";
	uint64_t peak = 0;

	for (int i = 0; i < NR_REGIONS; i++)
		peak = MAX(peak, counts[i]);
	if (!peak)
		return;
	for (int i = 0; i < NR_REGIONS; i++)
		map[i] = counts[i] ? shades[(counts[i] * (sizeof(shades) - 1) - 1) / peak] : ' ';
	page_line(page, "  %-6s |%s|", name, map);
}

void text_position(struct page *page, const struct device_summary *dev)
{
	const struct device_stats *stats = dev->stats;

	if (!stats->next_sector ||
	    !(stats->region_sectors || stats->sequential || stats->seeks.count))
		return;
	page_heading(page, "Where on the device%s",
		     stats->region_sectors ? ", from its start to its end" : "");
	for (int class = CLASS_READ; class <= CLASS_WRITE; class ++)
		text_regions(page, class_names[class], stats->regions[class]);
	if (!stats->sequential && !stats->seeks.count)
		return;
	page_phrase(page, "", "  %s sequential",
		    text_percent(stats->sequential, stats->sequential + stats->seeks.count).s);
	page_phrase(page, "; ", "%" PRIu64 " seeks", stats->seeks.count);
	text_spread(page, &stats->seeks);
	page_end(page);
}
