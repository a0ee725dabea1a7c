/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where the latency of each job's operations went, by the join. */
#pragma once

#include "correlate/join.h"
#include "stats/jobs.h"

struct budget_stats;

/* It counts into `jobs`, which must outlive it, and must be fed each event first. */
struct budget_stats *budget_stats_new(struct job_stats *jobs);
void budget_stats_free(struct budget_stats *stats);

/* Takes the generator's events and EV_END, and the bios of every target. */
void budget_stats_feed(struct budget_stats *stats, const struct event *ev);
void budget_stats_add_bio(struct budget_stats *stats, const struct io_bio *bio,
			  const struct io_request *last, const struct device_info *device);

/* Of the joined operations of all jobs, by enum share. */
const struct breakdown_hist *budget_stats_shares(const struct budget_stats *stats);

struct budget_summary budget_stats_summarize(const struct budget_stats *stats);
