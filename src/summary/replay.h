/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A replay beside its original. docs/replay.md defines the figures. */
#pragma once

#include "model/replay.h"

/* What a replay was waiting for, if more than 1% of its I/Os were late. */
enum replay_delay {
	DELAYED_BY_NOTHING,
	DELAYED_BY_TARGET,
	DELAYED_BY_CPU,
	NR_REPLAY_DELAYS
};

/* The figures that both the original and the replay have. */
struct replay_side {
	uint64_t ios[NR_REPLAY_CLASSES], bytes[NR_REPLAY_CLASSES];
	uint64_t all_ios;
	uint64_t length_ns;
	double mean_depth;
	uint32_t max_depth; /* of any one stream; 0 if neither depth is known */
	struct replay_latency synchronous;
};

struct stream_summary {
	struct replay_stream original;
	uint64_t ios, bytes;
	uint32_t max_depth;
	struct replay_latency synchronous;
};

struct replay_summary {
	struct replay_info info;
	struct replay_side original, replayed;
	uint64_t due_length_ns; /* the original's, at the replay's speed; 0 unless it is timed */
	uint64_t omitted_ios, realigned_ios, late_ios;
	struct dist lateness;
	enum replay_delay delay;
	/* The busiest first, by the original's counts, so that two replays list them alike. */
	struct stream_summary *streams;
	size_t nr_streams;
};

struct replay_stats;

/* Both accept NULL, which is the summary of a job that is no replay. */
struct replay_summary *replay_summarize(const struct replay_stats *stats);
void replay_summary_free(struct replay_summary *summary);

static inline bool replay_is_complete(const struct replay_summary *summary)
{
	return summary->replayed.all_ios == summary->original.all_ios;
}
