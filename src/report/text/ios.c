/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the I/O was like: its sizes, merges and splits, kinds and places, and the slowest. */
#include <inttypes.h>

#include "model/wait.h"
#include "report/files.h"
#include "report/text/sections.h"
#include "util/wall_clock.h"

#define SLOWEST_SHOWN 3
#define KINDS_SHOWN 16
#define BINS_SHOWN 4

/* Shows the fullest bins in rising order. A bin holds the values above half of its limit. */
static void text_log2_hist(struct text_writer *writer, const struct log2_hist *log2_hist)
{
	if (!log2_hist->count)
		return;
	if (log2_hist->min == log2_hist->max) {
		writer_phrase(writer, ", ", "%s each", text_bytes(log2_hist->min).s);
		return;
	}
	writer_phrase(writer, ", ", "mean %s", text_bytes(log2_hist_mean(log2_hist)).s);
	writer_phrase(writer, ", ", "max %s", text_bytes(log2_hist->max).s);

	const char *separator = "; ";

	for (int bin = 0; bin < LOG2_HIST_BINS; bin++) {
		int fuller = 0;

		for (int other = 0; other < LOG2_HIST_BINS; other++)
			fuller += log2_hist->bin[other] + (other < bin) > log2_hist->bin[bin];
		if (!log2_hist->bin[bin] || fuller >= BINS_SHOWN)
			continue;
		writer_phrase(writer, separator, "<=%s: %s", text_bytes(1ULL << bin).s,
			      text_percent(log2_hist->bin[bin], log2_hist->count).s);
		separator = ", ";
	}
}

void text_merges(struct text_writer *writer, const struct device_summary *dev)
{
	const uint64_t *counters = dev->counters;

	if (!dev->counts.bios && !dev->counts.requests)
		return;
	writer_heading(writer, dev->info.bio_based ? "Bios" : "Bios in, requests out");
	writer_phrase(writer, "", "  %" PRIu64 " bios", dev->counts.bios);
	text_log2_hist(writer, &dev->bio_sizes);
	writer_end(writer);
	if (!dev->info.bio_based) {
		writer_phrase(writer, "", "  %" PRIu64 " requests", dev->counts.requests);
		text_log2_hist(writer, &dev->request_sizes);
		writer_end(writer);
		writer_phrase(writer, "",
			      "  merges: %" PRIu64 " back, %" PRIu64 " front, %" PRIu64
			      " of requests",
			      counters[COUNTER_BACK_MERGE], counters[COUNTER_FRONT_MERGE],
			      counters[COUNTER_RQ_MERGE]);
	}
	if (counters[COUNTER_DISCARD_MERGE])
		writer_phrase(writer, ", ", "%" PRIu64 " of discards",
			      counters[COUNTER_DISCARD_MERGE]);
	writer_phrase(writer, "; ", "%ssplits: %" PRIu64, writer->column ? "" : "  ",
		      dev->counts.splits);
	if (dev->raw->split_bios)
		writer_phrase(writer, ", ",
			      "of %" PRIu64 " bios, and %" PRIu64 " pieces ended out of order",
			      dev->raw->split_bios, dev->raw->late_pieces);
	writer_end(writer);
	if ((writer->summary->trace.features & FEATURE_PLUGS) && !dev->info.bio_based)
		writer_line(writer,
			    "  plugs: %" PRIu64 "; unplugs: %" PRIu64 " explicit, %" PRIu64
			    " on sleep",
			    counters[COUNTER_PLUG], counters[COUNTER_UNPLUG],
			    counters[COUNTER_TIMER_UNPLUG]);
}

void text_owner(struct text_writer *writer, const struct owner *owner, const char *cgroup)
{
	if (!*owner->comm && !owner->pid)
		return;
	writer_phrase(writer, ", ", "by %s (%u)", title_or_comm(&writer->summary->titles, owner),
		      owner->pid);
	if (cgroup[0] && cgroup[1])
		writer_phrase(writer, " ", "in %s", cgroup);
}

static void put_slow_io(struct text_writer *writer, const char *device, const struct trigger *io)
{
	writer_phrase(writer, "", "Saved because an I/O on %s %s %s", device,
		      io->unfinished ? "had not finished after" : "took",
		      text_ns(io->until_ns - io->since_ns).s);
	writer_phrase(writer, ": ", "%s",
		      op_is_empty_flush(io->op, io->flags, io->bytes) ? "flush" :
									op_defs[io->op].name);
	if (io->bytes && io->op != OP_PASSTHROUGH)
		writer_phrase(writer, " ", "%s at sector %" PRIu64, text_bytes(io->bytes).s,
			      io->sector);
}

static void put_long_wait(struct text_writer *writer, const char *device,
			  const struct trigger *wait)
{
	writer_phrase(writer, "", "Saved because a call on %s %s %s", device,
		      wait->unfinished ? "had not returned after" : "took",
		      text_ns(wait->until_ns - wait->since_ns).s);
	writer_phrase(writer, ": ", "%s (%s)", wait_call_names[wait->call],
		      wait_cause_names[wait->cause]);
}

void text_trigger(struct text_writer *writer)
{
	const struct summary *summary = writer->summary;
	const struct flight_cause *cause = &summary->trigger;
	const struct trigger *io = &cause->io;

	if (!io->since_ns)
		return;
	(io->is_wait ? put_long_wait : put_slow_io)(writer,
						    summary->by_index[cause->dev]->info.name, io);
	text_file(writer, io->owner.file);
	text_owner(writer, &io->owner, cause->cgroup);
	writer_phrase(writer, ", ", "%s %.3f s in", io->is_wait ? "begun" : "queued",
		      summary_trace_s(summary, io->since_ns));
	if (summary->trace.unix_offset_ns)
		writer_phrase(writer, ", ", "at %s",
			      wall_text(summary_unix_ns(summary, io->since_ns)).s);
	if (io->unfinished && !io->is_wait)
		writer_phrase(writer, "; ", "last stage: %s", open_stage_name(io->last_event));
	writer_phrase(writer, "", ".");
	writer_end(writer);
	writer_line(writer, "%s", "");
}

static void text_timeline(struct text_writer *writer, const struct slow_io *slow)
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

	writer_phrase(writer, "", "%13sQ", "");
	if (bio->merge_ns) {
		writer_phrase(writer, " ", "%s M", text_ns(bio->merge_ns - before).s);
		before = bio->merge_ns;
	}
	for (int stage = STAGE_GETRQ; stage < STAGE_COMPLETE; stage++) {
		if (!at[stage])
			continue;
		writer_phrase(writer, " ", "%s %s", text_ns(at[stage] - before).s, letters[stage]);
		before = at[stage];
	}
	writer_phrase(writer, " ", "%s C", text_ns(bio->end_ns - before).s);
}

/* Of a light trace, which knows a request's I, D and C, and its cgroup. */
static void text_slow_request(struct text_writer *writer, const struct slow_io *slow)
{
	uint64_t insert_ns = slow->last.at[STAGE_INSERT], issue_ns = slow->last.at[STAGE_ISSUE];

	if (slow->cgroup[0] && slow->cgroup[1])
		writer_phrase(writer, ", ", "in cgroup %s", slow->cgroup);
	writer_end(writer);
	writer_phrase(writer, "", "%13s%s", "", insert_ns ? "I" : "D");
	if (insert_ns && issue_ns)
		writer_phrase(writer, " ", "%s D", text_ns(issue_ns - insert_ns).s);
	writer_phrase(writer, " ", "%s C", text_ns(slow->bio.end_ns - (issue_ns ?: insert_ns)).s);
}

static void text_slow_io(struct text_writer *writer, const struct slow_io *slow)
{
	const struct io_bio *bio = &slow->bio;

	writer_phrase(writer, "", "  %9s  %s", text_ns(bio->end_ns - bio->queue_ns).s,
		      op_is_empty_flush(bio->op, bio->flags, bio->bytes) ? "flush" :
									   op_defs[bio->op].name);
	if (bio->bytes)
		writer_phrase(writer, " ", "%s at sector %" PRIu64, text_bytes(bio->bytes).s,
			      bio->sector);
	text_file(writer, bio->owner.file);
	writer_phrase(writer, ", ", "%.3f s in", summary_trace_s(writer->summary, bio->queue_ns));
	if (summary_is_light(writer->summary)) {
		text_slow_request(writer, slow);
	} else {
		text_owner(writer, &bio->owner, slow->cgroup);
		writer_end(writer);
		text_timeline(writer, slow);
	}
	if (slow->last.depth)
		writer_phrase(writer, "; ", "%u in flight at D", slow->last.depth);
	if (bio->link)
		writer_phrase(writer, "; ", "%s of it below", text_ns(bio->lower_ns).s);
	if (bio->nr_pieces > 1)
		writer_phrase(writer, "; ", "the last of %u pieces", bio->nr_pieces);
	if (slow->last.nr_requeues)
		writer_phrase(writer, "; ", "%u requeues", slow->last.nr_requeues);
	if (bio->error)
		writer_phrase(writer, "; ", "failed: %s", error_meaning(bio->error));
	writer_end(writer);
}

void text_slowest(struct text_writer *writer, const struct device_summary *dev)
{
	if (dev->nr_slowest)
		writer_heading(writer, "Slowest, with the time between stages");
	for (size_t i = 0; i < MIN(dev->nr_slowest, SLOWEST_SHOWN); i++)
		text_slow_io(writer, &dev->slowest[i]);
}

static void text_senders(struct text_writer *writer, const struct device_summary *dev)
{
	uint64_t left = dev->passthrough;

	for (size_t i = 0; left && i < NR_COMMAND_SENDERS; i++) {
		const struct command_sender *sender = &dev->senders[i];

		if (sender->count)
			writer_phrase(writer, ", ", "%s%" PRIu64 " by %s",
				      writer->column ? "" : "  Passthrough commands: ",
				      sender->count, sender->comm);
		left -= sender->count;
	}
	if (left && writer->column)
		writer_phrase(writer, ", ", "%" PRIu64 " by others", left);
	writer_end(writer);
}

void text_kinds(struct text_writer *writer, const struct device_summary *dev)
{
	if (dev->nr_kinds)
		writer_heading(writer, "%-44s %12s %10s %9s %9s %9s", "Kinds of I/O", "count",
			       "bytes", "mean D2C", "mean Q2C", "p99 Q2C");
	for (size_t i = 0; i < MIN(dev->nr_kinds, KINDS_SHOWN); i++) {
		const struct kind_summary *kind = &dev->kinds[i];
		char words[80];
		int len = sprintf(words, "%s", kind->name);

		for (int flag = 0; flag < NR_NAMED_FLAGS; flag++)
			if (kind->flags & BIT(flag))
				len += sprintf(words + len, " %s", flag_names[flag]);
		writer_line(writer, "  %-6s %-35.35s %12" PRIu64 " %10s %9s %9s %9s", kind->label.s,
			    words, kind->requests, text_bytes(kind->bytes).s,
			    brief_figure(&kind->d2c, kind->d2c.mean).s,
			    brief_figure(&kind->q2c, kind->q2c.mean).s,
			    brief_figure(&kind->q2c, kind->q2c.p99).s);
	}
	if (dev->nr_kinds > KINDS_SHOWN)
		writer_line(writer, "  and %zu more, which --json lists",
			    dev->nr_kinds - KINDS_SHOWN);
	text_senders(writer, dev);
}

static void text_regions(struct text_writer *writer, const char *name,
			 const uint64_t counts[NR_REGIONS])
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
	writer_line(writer, "  %-6s |%s|", name, map);
}

void text_position(struct text_writer *writer, const struct device_summary *dev)
{
	uint64_t sequential = dev->raw->sequential;

	if (!dev->next_sector || !(dev->region_sectors || sequential || dev->seeks.count))
		return;
	writer_heading(writer, "Where on the device%s",
		       dev->region_sectors ? ", from its start to its end" : "");
	for (int op_class = CLASS_READ; op_class <= CLASS_WRITE; op_class++)
		text_regions(writer, class_names[op_class], dev->raw->regions[op_class]);
	if (!sequential && !dev->seeks.count)
		return;
	writer_phrase(writer, "", "  %s sequential",
		      text_percent(sequential, sequential + dev->seeks.count).s);
	writer_phrase(writer, "; ", "%" PRIu64 " seeks", dev->seeks.count);
	text_log2_hist(writer, &dev->seeks);
	writer_end(writer);
}
