/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The accumulators: they count the correlator's I/Os, and keep what the stream says of itself. */
#pragma once

#include "model/files.h"
#include "model/titles.h"
#include "stats/budget.h"
#include "stats/calls.h"
#include "stats/device.h"

/* Only the thread that feeds it may touch it. Others read a summary (summary/summary.h). */
struct stats {
	struct trace_info trace;
	uint64_t start_ns, end_ns;
	uint64_t first_reading_ns, last_reading_ns; /* of the devices' stat */
	struct device_stats *devices[MAX_DEVICES];
	size_t nr_devices;
	struct sampler_pool samplers;
	struct loss_stats loss;
	struct series_frame series_frame;
	struct cgroup_names cgroups;
	struct titles titles;
	struct file_names files, slow_files;
	struct call_stats calls;
	struct flight_cause trigger;
	struct job_stats *jobs;
	struct budget_stats *budgets;
	/* These two are fed and owned by whoever sets them. A summary copies what they hold. */
	const struct spans *spans;
	const struct btt *btt;
	struct input_info input; /* zeroed for a live trace or a whole recording */
	bool only_slow;		 /* --slower-than is among the following */
	const char *selection;	 /* the options that chose the I/O, or NULL for all of it */
	uint64_t unnamed_bios;	 /* that --cgroup left out because their cgroup had no path */
};

struct stats *stats_new(void);
void stats_free(struct stats *stats); /* accepts NULL */

struct io_observer stats_observer(struct stats *stats);
struct plain_observer stats_plain_observer(struct stats *stats);

/* Takes the events that are not block events, each after the correlator has seen it. */
void stats_feed(struct stats *stats, const struct event *ev);

struct progress {
	uint64_t ios; /* finished on the targets; by the generator if nothing is traced */
	uint64_t lost_events;
};

struct progress stats_progress(const struct stats *stats);
uint64_t loss_total(const uint64_t by_type[NR_BLOCK_EVENTS]);
