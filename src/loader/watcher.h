/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A thread that polls sysfs for the reader: for disks that appear, devices that are removed, queue
 * settings that change, and the periodic `stat` readings. It has its own copy of the topology, and
 * shares only messages with the reader, whose thread calls all functions here.
 */
#pragma once

#include "loader/topology.h"
#include "model/event.h"

/* The contents of a fact. It became true, or was read, between since_ns and time_ns. */
struct observation {
	enum event_type type;
	uint16_t dev;
	uint64_t since_ns, time_ns;
	union {
		struct topology_device device; /* EV_DEVICE; its dir belongs to the watcher */
		struct diskstat diskstat;
		struct device_change change;
	};
};

struct watcher *watcher_start(const struct topology *topo);
void watcher_free(struct watcher *watcher); /* accepts NULL */

/* Says how many devices are being traced. The new ones then get their first `stat` reading. */
void watcher_set_traced(struct watcher *watcher, size_t nr_devices);

/* Asks for one last poll. An observation of type EV_END follows its results. */
void watcher_stop(struct watcher *watcher);

/*
 * Returns the next observation, which is valid until the next call. Returns NULL if none arrives
 * within the timeout, or if the next is later than until_ns.
 */
const struct observation *watcher_next(struct watcher *watcher, uint64_t until_ns,
				       uint64_t timeout_ns);
