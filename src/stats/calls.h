/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Joins the sleeps of each thread into calls, and follows each sleep to what it waited for: the
 * thread that ended it, that thread's own sleeps, and the I/O that the disk was busy with.
 */
#pragma once

#include "stats/activity.h"
#include "stats/wait_rows.h"
#include "util/table.h"

/* Beyond this, the calls of the threads that slept longest ago are counted as they stand. */
#define MAX_SLEEPERS 4096

/* Set the two tables of names, and leave the rest zeroed. */
struct call_stats {
	const struct cgroup_names *cgroups;
	const struct file_names *files;
	/* If this is set, only the calls for which it returns true are counted. */
	bool (*takes)(const void *ctx, const struct call *call);
	const void *takes_ctx;
	bool forgetful; /* see waits_add_call() */

	struct activity *activity; /* NULL until call_stats_start() */
	struct table sleepers;
	struct waits waits;
};

void call_stats_start(struct call_stats *stats);
void call_stats_free(struct call_stats *stats);

/*
 * Takes every bio as it ends, whether or not a filter chooses it. A split bio counts by its pieces,
 * since it may outlast a sleep that the first of them caused.
 */
static inline void call_stats_add_bio(struct call_stats *stats, const struct io_bio *bio,
				      const struct io_request *last,
				      const struct device_info *device)
{
	if (stats->activity && device->role == ROLE_TARGET && bio->nr_pieces <= 1)
		activity_add(stats->activity, device->disk, bio, last);
}

/* The same for a plain I/O, as model/io.h defines it. */
static inline void call_stats_add_plain(struct call_stats *stats, const struct io_bio *bio,
					const struct device_info *device)
{
	if (stats->activity && device->role == ROLE_TARGET)
		activity_add_plain(stats->activity, device->disk, bio);
}

/* `disk` is the whole disk of the device `dev`. */
void call_stats_add_sleep(struct call_stats *stats, const struct sleep *sleep, uint16_t dev,
			  uint16_t disk);

/* A copy that includes each thread's latest call, which may still be going on. */
struct waits call_stats_copy(const struct call_stats *stats);
