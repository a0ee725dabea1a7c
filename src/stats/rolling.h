/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Statistics that can be begun afresh while their stream goes on. */
#pragma once

#include "stats/stats.h"

struct rolling {
	struct stats *stats; /* stays at this address */
	struct job_info *jobs;
	struct job_target *targets;
	size_t nr_jobs, nr_targets;
};

void rolling_init(struct rolling *rolling);
void rolling_free(struct rolling *rolling);

/* For the stream's facts. Its I/O goes to stats_observer(recent->stats). */
struct event_sink rolling_sink(struct rolling *rolling);

/* Forgets all that was counted, and keeps the devices, the names and the depths. */
void rolling_restart(struct rolling *rolling, uint64_t now_ns);
