/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Statistics that can be begun afresh while their stream goes on. */
#pragma once

#include "stats/stats.h"

struct recent {
	struct stats *stats; /* stays at this address */
	struct job_info *jobs;
	struct job_target *targets;
	size_t nr_jobs, nr_targets;
};

void recent_init(struct recent *recent);
void recent_free(struct recent *recent);

/* For the stream's facts. Its I/O goes to stats_observer(recent->stats). */
struct event_sink recent_sink(struct recent *recent);

/* Forgets all that was counted, and keeps the devices, the names and the depths. */
void recent_restart(struct recent *recent, uint64_t now_ns);
