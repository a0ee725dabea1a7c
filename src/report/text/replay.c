/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A replay beside its original. */
#include "report/replay.h"

#define ROW "  %-34s %12s %12s  %s"
#define STREAM_ROW "  %-34s %8s %12s %10s %9s %10s %9s"
#define MAX_LISTED_STREAMS 10

static struct short_text count_text(uint64_t count)
{
	struct short_text text;

	snprintf(text.s, sizeof(text.s), "%" PRIu64, count);
	return text;
}

static struct short_text or_dash(bool known, struct short_text text)
{
	return known ? text : (struct short_text){ "-" };
}

static void row(struct text_writer *writer, const char *label, struct short_text original,
		struct short_text replayed, const char *remark)
{
	writer_line(writer, ROW, label, original.s, replayed.s, remark);
}

static struct short_text mean_size(const struct replay_side *side, enum op_class op_class)
{
	return or_dash(side->ios[op_class],
		       text_bytes((double)side->bytes[op_class] / MAX(side->ios[op_class], 1)));
}

static void class_rows(struct text_writer *writer, const struct replay_summary *replay,
		       enum op_class op_class)
{
	static const char *const labels[NR_REPLAY_CLASSES] = { "reads", "writes", "discards",
							       "flushes" };
	const struct replay_side *a = &replay->original, *b = &replay->replayed;

	if (!a->ios[op_class])
		return;
	row(writer, labels[op_class], count_text(a->ios[op_class]), count_text(b->ios[op_class]),
	    a->ios[op_class] == b->ios[op_class] ? "equal" : "DIFFERENT");
	if (op_class == CLASS_FLUSH)
		return;
	row(writer, "  bytes", text_bytes(a->bytes[op_class]), text_bytes(b->bytes[op_class]),
	    a->bytes[op_class] == b->bytes[op_class] ? "equal" : "DIFFERENT");
	row(writer, "  mean size", mean_size(a, op_class), mean_size(b, op_class), "");
}

static void length_row(struct text_writer *writer, const struct replay_summary *replay)
{
	double due_ns = replay->due_length_ns, length_ns = replay->replayed.length_ns;
	char remark[64] = "";

	if (due_ns && replay_is_complete(replay))
		snprintf(remark, sizeof(remark), "%+.2f%% from the %s that was due",
			 100 * (length_ns - due_ns) / due_ns, text_ns(due_ns).s);
	row(writer, "from the first I/O to the last",
	    or_dash(replay->original.length_ns, text_ns(replay->original.length_ns)),
	    text_ns(length_ns), remark);
}

static void text_sides(struct text_writer *writer, const struct replay_summary *replay)
{
	const struct replay_side *a = &replay->original, *b = &replay->replayed;
	const struct replay_latency *before = &a->synchronous, *now = &b->synchronous;

	writer_line(writer, ROW, "", "original", "replay", "");
	for (int op_class = 0; op_class < NR_REPLAY_CLASSES; op_class++)
		class_rows(writer, replay, op_class);
	length_row(writer, replay);
	row(writer, "in flight, mean", or_dash(a->max_depth, text_decimal(a->mean_depth)),
	    text_decimal(b->mean_depth), "");
	row(writer, "  the most in one stream", or_dash(a->max_depth, count_text(a->max_depth)),
	    count_text(b->max_depth), "");
	if (!now->count)
		return;
	row(writer, "synchronous latency, median", or_dash(before->count, text_ns(before->p50_ns)),
	    text_ns(now->p50_ns), before->count ? "Q2C, against submit to reap" : "");
	row(writer, "  p99", or_dash(before->count, text_ns(before->p99_ns)), text_ns(now->p99_ns),
	    "");
}

static void text_lateness(struct text_writer *writer, const struct replay_summary *replay)
{
	const struct dist *late = &replay->lateness;

	if (!replay_is_complete(replay))
		writer_alert(writer, "  The replay stopped after %" PRIu64 " of %" PRIu64 " I/Os.",
			     replay->replayed.all_ios, replay->original.all_ios);
	if (!late->count)
		return;
	writer_line(
		writer,
		"  Issued after their time: half of the I/Os within %s, 99%% within %s, all within %s.",
		text_ns(late->p50).s, text_ns(late->p99).s, text_ns(late->max).s);
	if (replay->delay == DELAYED_BY_TARGET) {
		writer_alert(
			writer,
			"  The target could not keep up: the late streams were waiting for their own I/O.");
		writer_line(
			writer,
			"  A lower --speed keeps the times, and --speed max shows how fast the target can go.");
	} else if (replay->delay == DELAYED_BY_CPU) {
		writer_alert(
			writer,
			"  The CPU could not keep up: the late streams were running, or waiting for a CPU.");
		writer_line(writer, "  Use a quieter machine, a lower --speed, or --no-trace.");
	}
}

void text_replay_changes(struct text_writer *writer, const struct replay_summary *replay)
{
	const struct replay_info *info = &replay->info;

	for (int why = 0; why < NR_OMISSIONS; why++)
		if (info->omitted[why])
			writer_alert(writer, "  Not replayed: %" PRIu64 " %s.", info->omitted[why],
				     omission_defs[why].phrase);
	if (info->lost_events)
		writer_alert(writer,
			     "  The trace lacks at least %" PRIu64
			     " events, so it may lack I/Os too.",
			     info->lost_events);
	if (info->damaged_places)
		writer_alert(writer,
			     "  The trace is damaged; what could not be read was not replayed.");
	if (info->of_requests)
		writer_line(
			writer,
			"  The trace has no Q events, so these are its requests, already merged and ordered.");
	if (info->fit)
		writer_line(
			writer,
			"  Offsets were %s to fit the target, which changes the distances between them.",
			info->fit == FIT_SCALE ? "scaled" : "wrapped");
	if (replay->realigned_ios)
		writer_line(
			writer,
			"  %" PRIu64
			" I/Os were moved or resized to suit the target and its blocks of %u bytes.",
			replay->realigned_ios, info->block_bytes);
	if (info->background_ios)
		writer_line(
			writer,
			"  %" PRIu64
			" I/Os were writeback or read-ahead; to a scheduler, their replay is synchronous.",
			info->background_ios);
	if (info->shared_ios)
		writer_line(writer,
			    "  Owners outnumbered the threads, so %" PRIu64
			    " I/Os came from shared threads.",
			    info->shared_ios);
	if (info->idle_cut_ns)
		writer_line(writer, "  --max-idle took %s out of the original.",
			    text_ns(info->idle_cut_ns).s);
}

char *text_stream_name(const struct replay_stream *stream, size_t columns)
{
	static const char *const lanes[NR_LANES] = { "", " writeback", " discards" };
	AUTO_FREE char *tail = stream->tid ?
				       xasprintf(" (%u)%s", stream->tid, lanes[stream->lane]) :
				       xstrdup(lanes[stream->lane]);
	const char *program =
		*stream->title && stream->tid == stream->pid ? stream->title : stream->comm;
	AUTO_FREE char *name = writer_name(stream->shared ? "several owners" :
					   *program	  ? program :
							    "unknown",
					   columns - strlen(tail));

	return xasprintf("%s%s", name, tail);
}

static void text_streams(struct text_writer *writer, const struct replay_summary *replay)
{
	if (replay->nr_streams < 2)
		return;
	writer_line(writer, "%s", "");
	writer_line(writer, "  %-34s %8s %12s %20s %20s", "", "", "greatest", "synchronous, median",
		    "p99");
	writer_line(writer, STREAM_ROW, "stream", "I/Os", "depth", "original", "replay", "original",
		    "replay");
	for (size_t i = 0; i < MIN(replay->nr_streams, MAX_LISTED_STREAMS); i++) {
		const struct stream_summary *stream = &replay->streams[i];
		const struct replay_latency *before = &stream->original.synchronous;
		const struct replay_latency *now = &stream->synchronous;
		AUTO_FREE char *name = text_stream_name(&stream->original, 34);
		AUTO_FREE char *depths = xasprintf(
			"%s, now %u",
			or_dash(stream->original.max_depth, count_text(stream->original.max_depth))
				.s,
			stream->max_depth);

		writer_line(writer, STREAM_ROW, name, count_text(stream->ios).s, depths,
			    or_dash(before->count, text_ns(before->p50_ns)).s,
			    or_dash(now->count, text_ns(now->p50_ns)).s,
			    or_dash(before->count, text_ns(before->p99_ns)).s,
			    or_dash(now->count, text_ns(now->p99_ns)).s);
	}
	if (replay->nr_streams > MAX_LISTED_STREAMS)
		writer_line(writer, "  --json has %zu more streams.",
			    replay->nr_streams - MAX_LISTED_STREAMS);
}

void text_replays(struct text_writer *writer)
{
	const struct jobs_summary *jobs = &writer->summary->jobs;

	for (size_t i = 0; i < jobs->count; i++) {
		const struct replay_summary *replay = jobs->jobs[i].replay;

		if (!replay)
			continue;

		AUTO_FREE char *trace = writer_name(replay->info.trace, 56);
		AUTO_FREE char *device = writer_name(replay->info.device, 28);

		writer_heading(writer, "Replay of %s%s%s", device, *device ? " from " : "", trace);
		if (*replay->info.selection)
			writer_phrase(writer, "", "  Only the I/O that matches %s.",
				      replay->info.selection);
		writer_end(writer);
		text_sides(writer, replay);
		text_lateness(writer, replay);
		text_replay_changes(writer, replay);
		text_streams(writer, replay);
	}
}
