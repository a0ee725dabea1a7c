/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "stats/rolling.h"

void rolling_init(struct rolling *rolling)
{
	*rolling = (struct rolling){ .stats = stats_new() };
}

void rolling_free(struct rolling *rolling)
{
	stats_free(rolling->stats);
	free(rolling->jobs);
	free(rolling->targets);
}

static void feed(void *ctx, const struct event *ev)
{
	struct rolling *rolling = ctx;

	if (ev->type == EV_JOB) {
		rolling->jobs =
			xreallocarray(rolling->jobs, rolling->nr_jobs + 1, sizeof(*ev->job));
		rolling->jobs[rolling->nr_jobs++] = *ev->job;
	} else if (ev->type == EV_JOB_TARGET) {
		rolling->targets = xreallocarray(rolling->targets, rolling->nr_targets + 1,
						 sizeof(*ev->job_target));
		rolling->targets[rolling->nr_targets++] = *ev->job_target;
	}
	stats_feed(rolling->stats, ev);
}

struct event_sink rolling_sink(struct rolling *rolling)
{
	return (struct event_sink){ feed, rolling };
}

static void carry_over(struct device_stats *to, const struct device_stats *from, uint64_t now_ns)
{
	to->removed_ns = from->removed_ns;
	for (size_t i = 0; i < from->nr_limits; i++)
		device_add_limit(to, &from->limits[i]);
	depth_hist_add_period(&to->queued, now_ns, now_ns, 0, from->queued.level);
	depth_hist_add_period(&to->in_flight, now_ns, now_ns, 0, from->in_flight.level);
}

void rolling_restart(struct rolling *rolling, uint64_t now_ns)
{
	struct stats *stats = rolling->stats, *old = xcalloc(1, sizeof(*old));
	AUTO_FREE struct stats *blank = stats_new();

	*old = *stats;
	*stats = *blank;
	stats->selection = old->selection;
	stats->cgroups = old->cgroups;
	old->cgroups = blank->cgroups;
	for (size_t i = 0; i < old->nr_devices; i++)
		stats_feed(stats, &(struct event){ .type = EV_DEVICE,
						   .dev = i,
						   .device = &old->devices[i]->info });
	stats_feed(stats,
		   &(struct event){ .type = EV_START, .time_ns = now_ns, .trace = &old->trace });
	for (size_t i = 0; i < old->nr_devices; i++)
		carry_over(stats->devices[i], old->devices[i], now_ns);
	for (size_t i = 0; i < rolling->nr_jobs; i++)
		stats_feed(stats, &(struct event){ .type = EV_JOB,
						   .time_ns = now_ns,
						   .job = &rolling->jobs[i] });
	for (size_t i = 0; i < rolling->nr_targets; i++)
		stats_feed(stats, &(struct event){ .type = EV_JOB_TARGET,
						   .time_ns = now_ns,
						   .job_target = &rolling->targets[i] });
	stats_free(old);
}
