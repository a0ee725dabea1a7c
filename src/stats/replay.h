/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a replay has issued, and how late. docs/replay.md defines the figures. */
#pragma once

#include "model/event.h"
#include "model/replay.h"
#include "util/hist.h"

struct stream_stats {
	struct replay_stream original;
	uint64_t ios, bytes;
	uint32_t max_depth;
	struct hist synchronous;
};

struct replay_stats {
	struct replay_info original;
	struct stream_stats *streams;
	size_t nr_streams;

	uint64_t ios[NR_REPLAY_CLASSES], bytes[NR_REPLAY_CLASSES];
	uint64_t realigned_ios;
	uint64_t first_start_ns, last_start_ns, last_end_ns;
	uint64_t in_flight_ns; /* the latencies added up */
	struct hist lateness;
	/* The I/Os that were more than REPLAY_LATE_NS late, and what made them so. */
	uint64_t late_ios;
	double late_for_target_ns, late_for_cpu_ns;
};

/* Takes the three facts of a replay. *stats is NULL until its EV_REPLAY. */
void replay_stats_feed(struct replay_stats **stats, const struct event *ev);
void replay_stats_free(struct replay_stats *stats); /* accepts NULL */

/* The job that a fact of a replay is about, or MAX_JOBS for any other event. */
static inline size_t replay_job_of(const struct event *ev)
{
	return ev->type == EV_REPLAY_IO	    ? ev->replay_io->job :
	       ev->type == EV_REPLAY_STREAM ? ev->replay_stream->job :
	       ev->type == EV_REPLAY	    ? ev->replay->job :
					      MAX_JOBS;
}
