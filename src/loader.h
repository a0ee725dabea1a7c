/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The live source of events. Only this module knows libbpf. */
#pragma once

#include "loader/topology.h"
#include "model/event.h"

/* The pause between two calls of loader_drain() while there is no I/O. */
#define LOADER_IDLE_NS (100 * NS_PER_MS)

struct loader_options {
	uint64_t buffer_bytes; /* for each CPU; 0 for the default */
	bool plugs;
	bool light;	  /* count in the kernel, and send totals in place of block events */
	bool block_only;  /* leave out files, dirtiers and sleeps */
	bool no_paths;	  /* name files by their inode numbers alone */
	bool cookies;	  /* match each bio to an I/O of this process's generator */
	bool every_owner; /* set the owner of every event to the task that was running */
	bool all_drivers; /* attach to SCSI and NVMe even if no traced device uses them */
};

struct loader;

/*
 * Loads and attaches the programs, but sends nothing yet. The topology must outlive the loader,
 * which keeps it up to date as disks come and go.
 */
int loader_open(struct topology *topo, const struct loader_options *options, struct loader **out,
		struct error *err);
void loader_free(struct loader *loader); /* accepts NULL */

/* Returns the features that could be attached, as enum trace_feature. */
uint32_t loader_features(const struct loader *loader);

/*
 * Starts the look-up threads, and sends the devices and EV_START. Everything that happens after it
 * returns is traced. Only the caller's thread calls the sink. If no thread can be started, it says
 * so and exits with status 1, as the allocators do.
 */
void loader_start(struct loader *loader, const struct event_sink *sink);

/* Sends what has happened so far. Returns false once every named target has been removed. */
bool loader_drain(struct loader *loader);

/*
 * Call loader_drain() again after this time, or as soon as the descriptor is readable: the rings
 * are then filling up, or I/O has begun again. The descriptor may be -1.
 */
uint64_t loader_pause_ns(const struct loader *loader);
int loader_wake_fd(const struct loader *loader);

/* Every block event from before this time has been sent. */
uint64_t loader_sent_ns(const struct loader *loader);

/* Drains until the devices are at rest, or for a quarter of a second at most. */
void loader_settle(struct loader *loader);

/* Sends EV_CLOSING and `stat` readings as at the end, so that a report so far can be made. */
void loader_checkpoint(struct loader *loader);

/* Sends the rest, and EV_END. */
void loader_stop(struct loader *loader);
