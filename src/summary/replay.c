/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "summary/replay.h"

#include "stats/replay.h"

#define MAX_LATE_SHARE 0.01
/* In a short replay, a few late I/Os are forgiven unless they are a large share of it. */
#define FEW_LATE_IOS 5
#define LARGE_LATE_SHARE 0.25

static struct replay_side side_of(const uint64_t *ios, const uint64_t *bytes, uint64_t in_flight_ns,
				  uint64_t end_ns)
{
	struct replay_side side = { .mean_depth = end_ns ? (double)in_flight_ns / end_ns : 0 };

	for (int op_class = 0; op_class < NR_REPLAY_CLASSES; op_class++) {
		side.ios[op_class] = ios[op_class];
		side.bytes[op_class] = bytes[op_class];
		side.all_ios += ios[op_class];
	}
	return side;
}

static bool fell_behind(uint64_t late_ios, uint64_t all_ios)
{
	return late_ios > (late_ios > FEW_LATE_IOS ? MAX_LATE_SHARE : LARGE_LATE_SHARE) * all_ios;
}

static int compare_streams(const void *left, const void *right)
{
	const struct replay_stream *a = &((const struct stream_summary *)left)->original;
	const struct replay_stream *b = &((const struct stream_summary *)right)->original;

	if (a->ios != b->ios)
		return a->ios > b->ios ? -1 : 1;
	return a->tid != b->tid ? (a->tid < b->tid ? -1 : 1) : a->lane - b->lane;
}

static void summarize_streams(struct replay_summary *summary, const struct replay_stats *stats)
{
	struct hist synchronous = { 0 };

	summary->nr_streams = stats->nr_streams;
	summary->streams = xcalloc(stats->nr_streams + 1, sizeof(*summary->streams));
	for (size_t i = 0; i < stats->nr_streams; i++) {
		const struct stream_stats *stream = &stats->streams[i];

		summary->streams[i] = (struct stream_summary){
			stream->original,
			stream->ios,
			stream->bytes,
			stream->max_depth,
			replay_latency_of(&stream->synchronous),
		};
		summary->replayed.max_depth = MAX(summary->replayed.max_depth, stream->max_depth);
		hist_merge(&synchronous, &stream->synchronous);
	}
	qsort(summary->streams, summary->nr_streams, sizeof(*summary->streams), compare_streams);
	summary->replayed.synchronous = replay_latency_of(&synchronous);
	hist_free(&synchronous);
}

struct replay_summary *replay_summarize(const struct replay_stats *stats)
{
	if (!stats)
		return NULL;

	struct replay_summary *summary = xcalloc(1, sizeof(*summary));
	const struct replay_info *info = &stats->original;

	summary->info = *info;
	summary->original = side_of(info->ios, info->bytes, info->in_flight_ns, info->end_ns);
	summary->original.length_ns = info->length_ns;
	summary->original.max_depth = info->max_depth;
	summary->original.synchronous = info->synchronous;
	summary->replayed = side_of(stats->ios, stats->bytes, stats->in_flight_ns,
				    stats->last_end_ns - stats->first_start_ns);
	summary->replayed.length_ns = stats->last_start_ns - stats->first_start_ns;
	summarize_streams(summary, stats);

	if (info->timed)
		summary->due_length_ns = replay_at_speed(info->length_ns, info->speed);
	for (int why = 0; why < NR_OMISSIONS; why++)
		summary->omitted_ios += info->omitted[why];
	summary->realigned_ios = stats->realigned_ios;
	summary->late_ios = stats->late_ios;
	summary->lateness = hist_dist(&stats->lateness);
	if (fell_behind(stats->late_ios, summary->replayed.all_ios))
		summary->delay = stats->late_for_target_ns >= stats->late_for_cpu_ns ?
					 DELAYED_BY_TARGET :
					 DELAYED_BY_CPU;
	return summary;
}

void replay_summary_free(struct replay_summary *summary)
{
	if (!summary)
		return;
	dist_free(&summary->lateness);
	free(summary->streams);
	free(summary);
}
