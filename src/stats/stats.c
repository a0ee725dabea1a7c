/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "stats/stats.h"

/* A process that has a row keeps its title, however many others have come since. */
static bool is_listed(const void *ctx, const struct owner *process)
{
	const struct stats *stats = ctx;

	for (size_t i = 0; i < stats->nr_devices; i++)
		if (owners_have_process(&stats->devices[i]->owners, process))
			return true;
	return false;
}

struct stats *stats_new(void)
{
	struct stats *stats = xcalloc(1, sizeof(*stats));

	stats->titles = (struct titles){ .is_needed = is_listed, .ctx = stats };
	stats->calls = (struct call_stats){ .cgroups = &stats->cgroups, .files = &stats->files };
	stats->jobs = job_stats_new();
	stats->budgets = budget_stats_new(stats->jobs);
	return stats;
}

void stats_free(struct stats *stats)
{
	if (!stats)
		return;
	for (size_t i = 0; i < stats->nr_devices; i++)
		device_stats_free(stats->devices[i]);
	call_stats_free(&stats->calls);
	cgroup_names_free(&stats->cgroups);
	titles_free(&stats->titles);
	file_names_free(&stats->files);
	file_names_free(&stats->slow_files);
	job_stats_free(stats->jobs);
	budget_stats_free(stats->budgets);
	free(stats->loss.dropped_on_cpu);
	free(stats);
}

/* A partition's I/O counts for its disk as well, if that is reported. */
static inline struct device_stats *enclosing(const struct stats *stats,
					     const struct device_stats *dev)
{
	struct device_stats *disk = stats->devices[dev->info.disk];

	return unlikely(disk != dev) && disk->info.role != ROLE_CARRIER ? disk : NULL;
}

#define FOR_EACH_ROW(row, stats, index)                                                            \
	for (struct device_stats * (row) = ((struct stats *)(stats))->devices[index]; (row);       \
	     (row) = enclosing(stats, row))

static HOT void on_issue(void *stats, const struct io_request *rq)
{
	FOR_EACH_ROW(row, stats, rq->dev)
		device_add_issue(row, rq);
}

static HOT void on_request(void *stats, const struct io_request *rq)
{
	FOR_EACH_ROW(row, stats, rq->dev)
		device_add_request(row, rq);
}

static HOT void on_bio(void *ctx, const struct io_bio *bio, const struct io_request *last)
{
	struct stats *stats = ctx;
	const struct device_info *info = &stats->devices[bio->dev]->info;

	FOR_EACH_ROW(row, stats, bio->dev)
		device_add_bio(row, bio, last, &stats->cgroups);
	if (info->role == ROLE_TARGET)
		budget_stats_add_bio(stats->budgets, bio, last, info);
	call_stats_add_bio(&stats->calls, bio, last, info);
}

static __always_inline void change_depth(struct stats *stats, struct device_stats *row,
					 uint64_t time_ns, int queued, int in_flight)
{
	if (unlikely(time_ns >= row->series.next_ns))
		series_advance(&row->series, row, &stats->series_frame, time_ns);
	detectors_add_depth(&row->detectors, time_ns, row->queued.level, row->in_flight.level);
	if (queued)
		depth_hist_move(&row->queued, time_ns, queued);
	if (in_flight)
		depth_hist_move(&row->in_flight, time_ns, in_flight);
}

static HOT void on_depth(void *stats, uint16_t dev, uint64_t time_ns, int queued, int in_flight)
{
	FOR_EACH_ROW(row, stats, dev)
		change_depth(stats, row, time_ns, queued, in_flight);
}

static HOT_PATH void on_plain_issue(void *stats, const struct io_request *rq)
{
	FOR_EACH_ROW(row, stats, rq->dev) {
		change_depth(stats, row, rq->at[STAGE_ISSUE], rq->at[STAGE_INSERT] ? -1 : 0, 1);
		device_add_plain_issue(row, rq);
	}
}

static HOT_PATH void on_plain_end(void *ctx, const struct io_bio *bio, const struct io_request *rq)
{
	struct stats *stats = ctx;

	FOR_EACH_ROW(row, stats, bio->dev) {
		change_depth(stats, row, bio->end_ns, 0, -1);
		device_add_plain(row, bio, rq, &stats->cgroups);
	}

	const struct device_info *info = &stats->devices[bio->dev]->info;

	if (info->role == ROLE_TARGET)
		budget_stats_add_bio(stats->budgets, bio, rq, info);
	call_stats_add_plain(&stats->calls, bio, info);
}

struct plain_observer stats_plain_observer(struct stats *stats)
{
	return (struct plain_observer){ stats, on_plain_issue, on_plain_end };
}

static void on_counter(void *stats, uint16_t dev, enum counter what, enum io_op op,
		       unsigned int flags)
{
	FOR_EACH_ROW(row, stats, dev)
		device_add_counter(row, what, op, flags);
}

static void on_unfinished(void *stats, const struct io_open *io)
{
	FOR_EACH_ROW(row, stats, io->dev)
		device_add_unfinished(row, io, &((struct stats *)stats)->cgroups);
}

struct io_observer stats_observer(struct stats *stats)
{
	return (struct io_observer){
		stats, on_issue, on_request, on_bio, on_depth, on_counter, on_unfinished,
	};
}

uint64_t loss_total(const uint64_t by_type[NR_BLOCK_EVENTS])
{
	uint64_t total = 0;

	for (int type = 0; type < NR_BLOCK_EVENTS; type++)
		total += by_type[type];
	return total;
}

static void add_loss(struct loss_stats *sum, const struct loss *loss)
{
	for (int type = 0; type < NR_BLOCK_EVENTS; type++) {
		sum->dropped[type] += loss->dropped[type];
		sum->missed[type] += loss->missed[type];
	}
	if (loss->cpu >= sum->nr_cpus)
		sum->dropped_on_cpu =
			xreallocarray(sum->dropped_on_cpu, loss->cpu + 1, sizeof(uint64_t));
	while (loss->cpu >= sum->nr_cpus)
		sum->dropped_on_cpu[sum->nr_cpus++] = 0;
	sum->dropped_on_cpu[loss->cpu] += loss_total(loss->dropped);
}

static void on_window(struct stats *stats, struct device_stats *dev, const struct event *ev)
{
	if (ev->type == EV_START) {
		dev->queued.since_ns = dev->in_flight.since_ns = ev->time_ns;
	} else if (ev->type == EV_CLOSING) {
		diskstats_close(&dev->diskstats);
		dev->unfinished = dev->uncertain = dev->nr_oldest = 0;
	} else {
		series_finish(&dev->series, dev, &stats->series_frame, stats->end_ns);
		depth_hist_move(&dev->queued, ev->time_ns, 0);
		depth_hist_move(&dev->in_flight, ev->time_ns, 0);
	}
}

static void add_totals(struct stats *stats, const struct event *ev)
{
	bool after_loss = loss_total(stats->loss.dropped) || loss_total(stats->loss.missed);

	FOR_EACH_ROW(row, stats, ev->dev)
		device_add_totals(row, ev->totals, after_loss);
}

/* Levels arrive after the device's totals, and already include its partitions. */
static void add_levels(struct stats *stats, const struct event *ev)
{
	struct device_stats *dev = stats->devices[ev->dev];

	device_add_levels(dev, ev->levels, ev->time_ns);
	series_follow_totals(&dev->series, dev, &stats->series_frame, ev->time_ns);
}

static void add_open(struct stats *stats, const struct event *ev)
{
	const struct open_request *open = ev->open;
	struct io_open io = {
		.since_ns = open->since_ns,
		.stage_ns = open->stage_ns,
		.sector = open->sector,
		.bytes = open->bytes,
		.dev = ev->dev,
		.op = open->op,
		.flags = open->flags,
		.last_event = open->last_event,
		.uncertain = open->uncertain,
	};

	on_unfinished(stats, &io);
}

static void add_change(struct stats *stats, const struct event *ev)
{
	struct device_stats *dev = stats->devices[ev->dev];
	struct noted_change noted = { *ev->change, ev->time_ns };

	/* A change before --since is part of how the device was when the window opened. */
	if (ev->time_ns <= stats->start_ns) {
		device_apply_change(&dev->info, ev->change);
	} else if (dev->nr_changes++ < MAX_NOTED_CHANGES) {
		noted.change.since_ns =
			MIN(MAX(noted.change.since_ns, stats->start_ns), ev->time_ns);
		dev->changes = xreallocarray(dev->changes, dev->nr_changes, sizeof(noted));
		dev->changes[dev->nr_changes - 1] = noted;
	}
}

static void count_files(struct stats *stats, struct device_stats *dev)
{
	if (!(stats->trace.features & FEATURE_FILES))
		return;
	dev->owners.file_names = &stats->files;
	dev->slow_files = &stats->slow_files;
}

void stats_feed(struct stats *stats, const struct event *ev)
{
	switch (ev->type) {
	case EV_DEVICE:
		stats->devices[stats->nr_devices++] = device_stats_new(ev->device);
		stats->devices[ev->dev]->sampler = sampler_new(&stats->samplers);
		stats->devices[ev->dev]->queued.since_ns = stats->start_ns;
		stats->devices[ev->dev]->in_flight.since_ns = stats->start_ns;
		count_files(stats, stats->devices[ev->dev]);
		break;
	case EV_START:
		stats->trace = *ev->trace;
		for (size_t i = 0; i < stats->nr_devices; i++)
			count_files(stats, stats->devices[i]);
		if (stats->trace.features & FEATURE_WAITS)
			call_stats_start(&stats->calls);
		stats->start_ns = stats->series_frame.start_ns = ev->time_ns;
		/* fall through */
	case EV_CLOSING:
	case EV_END:
		stats->end_ns = MAX(stats->start_ns, ev->time_ns);
		for (size_t i = 0; i < stats->nr_devices; i++)
			on_window(stats, stats->devices[i], ev);
		break;
	case EV_DISKSTAT:
		if (!diskstats_add_reading(&stats->devices[ev->dev]->diskstats, ev->diskstat))
			break;
		stats->first_reading_ns = stats->first_reading_ns ?: ev->time_ns;
		stats->last_reading_ns = MAX(stats->first_reading_ns, ev->time_ns);
		break;
	case EV_REMOVED:
		stats->devices[ev->dev]->removed_ns = ev->time_ns;
		break;
	case EV_CHANGE:
		add_change(stats, ev);
		break;
	case EV_LIMIT:
		device_add_limit(stats->devices[ev->dev], ev->limit);
		break;
	case EV_TOTALS:
		add_totals(stats, ev);
		break;
	case EV_LEVELS:
		add_levels(stats, ev);
		break;
	case EV_SLOW_REQUEST:
		FOR_EACH_ROW(row, stats, ev->dev)
			device_add_slow_request(row, ev->slow, &stats->cgroups);
		break;
	case EV_OPEN:
		add_open(stats, ev);
		break;
	case EV_LOSS:
		add_loss(&stats->loss, ev->loss);
		break;
	case EV_INPUT:
		stats->input = *ev->input;
		break;
	case EV_TITLE:
		titles_set(&stats->titles, ev->title);
		break;
	case EV_FILE:
		file_names_set(&stats->files, ev->file, ev->time_ns);
		break;
	case EV_SLEEP:
		call_stats_add_sleep(&stats->calls, ev->sleep, ev->dev,
				     stats->devices[ev->dev]->info.disk);
		break;
	case EV_SLEEPS_LOST:
		stats->calls.waits.lost_sleeps += ev->lost_sleeps->count;
		break;
	case EV_TUNABLE:
		waits_set_tunable(&stats->calls.waits, ev->tunable);
		break;
	case EV_TRIGGER:
		stats->trigger = (struct flight_cause){ .io = *ev->trigger, .dev = ev->dev };
		snprintf(stats->trigger.cgroup, sizeof(stats->trigger.cgroup), "%s",
			 cgroup_name_of(&stats->cgroups, ev->trigger->owner.cgroup));
		break;
	case EV_CGROUP:
		cgroup_names_set(&stats->cgroups, ev->cgroup);
		break;
	default:
		job_stats_feed(stats->jobs, ev);
	}
	if (stats->nr_devices && !(stats->trace.features & FEATURE_LIGHT))
		budget_stats_feed(stats->budgets, ev);
}

struct progress stats_progress(const struct stats *stats)
{
	struct progress progress = {
		.ios = stats->nr_devices ? 0 : stats->jobs->ios,
		.lost_events = loss_total(stats->loss.dropped) + loss_total(stats->loss.missed),
	};

	for (size_t i = 0; i < stats->nr_devices; i++)
		if (stats->devices[i]->info.role == ROLE_TARGET)
			progress.ios += diskstat_ios(&stats->devices[i]->diskstats.counted);
	return progress;
}
