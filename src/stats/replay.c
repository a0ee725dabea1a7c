/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "stats/replay.h"

static void add_io(struct replay_stats *stats, const struct replay_io *io)
{
	struct stream_stats *stream = &stats->streams[io->stream];

	stream->ios++;
	stream->bytes += io->bytes;
	stream->max_depth = MAX(stream->max_depth, io->depth);
	if (io->synchronous)
		hist_add(&stream->synchronous, io->latency_ns);
	stats->ios[io->op_class]++;
	stats->bytes[io->op_class] += io->bytes;
	stats->realigned_ios += io->realigned;
	stats->first_start_ns = MIN(stats->first_start_ns ?: io->start_ns, io->start_ns);
	stats->last_start_ns = MAX(stats->last_start_ns, io->start_ns);
	stats->last_end_ns = MAX(stats->last_end_ns, io->start_ns + io->latency_ns);
	stats->in_flight_ns += io->latency_ns;
	if (stats->original.timed)
		hist_add(&stats->lateness, io->late_ns);
	if (io->late_ns <= REPLAY_LATE_NS)
		return;
	stats->late_ios++;
	stats->late_for_target_ns += io->held_ns;
	stats->late_for_cpu_ns += io->late_ns - io->held_ns;
}

static void add_stream(struct replay_stats *stats, const struct replay_stream *stream)
{
	stats->streams =
		xreallocarray(stats->streams, stats->nr_streams + 1, sizeof(*stats->streams));
	stats->streams[stats->nr_streams++] = (struct stream_stats){ .original = *stream };
}

void replay_stats_feed(struct replay_stats **stats, const struct event *ev)
{
	if (!*stats && ev->type == EV_REPLAY) {
		*stats = xcalloc(1, sizeof(**stats));
		(*stats)->original = *ev->replay;
	}
	if (!*stats)
		return;
	if (ev->type == EV_REPLAY_IO && ev->replay_io->stream < (*stats)->nr_streams)
		add_io(*stats, ev->replay_io);
	else if (ev->type == EV_REPLAY_STREAM && (*stats)->nr_streams < MAX_REPLAY_STREAMS)
		add_stream(*stats, ev->replay_stream);
}

void replay_stats_free(struct replay_stats *stats)
{
	if (!stats)
		return;
	for (size_t i = 0; i < stats->nr_streams; i++)
		hist_free(&stats->streams[i].synchronous);
	hist_free(&stats->lateness);
	free(stats->streams);
	free(stats);
}
