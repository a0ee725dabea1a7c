/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "stats/rolling.h"

void recent_init(struct recent *recent)
{
	*recent = (struct recent){ .stats = stats_new() };
}

void recent_free(struct recent *recent)
{
	stats_free(recent->stats);
	free(recent->jobs);
	free(recent->targets);
}

static void feed(void *ctx, const struct event *ev)
{
	struct recent *recent = ctx;

	if (ev->type == EV_JOB) {
		recent->jobs = xreallocarray(recent->jobs, recent->nr_jobs + 1, sizeof(*ev->job));
		recent->jobs[recent->nr_jobs++] = *ev->job;
	} else if (ev->type == EV_JOB_TARGET) {
		recent->targets = xreallocarray(recent->targets, recent->nr_targets + 1,
						sizeof(*ev->job_target));
		recent->targets[recent->nr_targets++] = *ev->job_target;
	}
	stats_feed(recent->stats, ev);
}

struct event_sink recent_sink(struct recent *recent)
{
	return (struct event_sink){ feed, recent };
}

static void carry_over(struct device_stats *to, const struct device_stats *from, uint64_t now_ns)
{
	to->removed_ns = from->removed_ns;
	for (size_t i = 0; i < from->nr_limits; i++)
		device_add_limit(to, &from->limits[i]);
	gauge_add_period(&to->queued, now_ns, now_ns, 0, from->queued.level);
	gauge_add_period(&to->in_flight, now_ns, now_ns, 0, from->in_flight.level);
}

void recent_restart(struct recent *recent, uint64_t now_ns)
{
	struct stats *stats = recent->stats, *old = xcalloc(1, sizeof(*old));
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
	for (size_t i = 0; i < recent->nr_jobs; i++)
		stats_feed(stats, &(struct event){ .type = EV_JOB,
						   .time_ns = now_ns,
						   .job = &recent->jobs[i] });
	for (size_t i = 0; i < recent->nr_targets; i++)
		stats_feed(stats, &(struct event){ .type = EV_JOB_TARGET,
						   .time_ns = now_ns,
						   .job_target = &recent->targets[i] });
	stats_free(old);
}
