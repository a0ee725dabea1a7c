/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The devices of one trace: the targets, the layers below them, and the disks of partitions. */
#pragma once

#include <sys/types.h>

#include "model/device.h"
#include "util/error.h"

struct topology_device {
	struct device_info info;
	char *dir;   /* in sysfs */
	ino_t inode; /* of dir: a new device of the same name has another */
	bool removed;
};

/* A device's place in the array is its index in the event stream. */
struct topology {
	struct topology_device *devices;
	size_t count;
	bool all_disks; /* no target was named */
};

/* With no targets, every disk is one. Call topology_free() whatever the result. */
int topology_build(struct topology *topo, const char *const *targets, size_t nr_targets,
		   struct error *err);
void topology_free(struct topology *topo);

/* A step of topology_build(): fills in each device's `mounts` from this process's mount table. */
void topology_read_mounts(struct topology *topo);

/*
 * Appends the disks that have appeared and are ready, as far as there is room. Each refers only to
 * itself and to devices before it.
 */
void topology_add_new_disks(struct topology *topo);

bool topology_is_present(const struct topology_device *device);

/* Reads the `stat` file in a device's sysfs folder. */
bool topology_read_diskstat(const char *dir, struct diskstat *stat);

/* The same for a traced device. Returns false for a carrier, and for a device that has gone. */
bool topology_device_diskstat(const struct topology_device *device, struct diskstat *stat);

/* Appends a copy of a device from another topology. */
void topology_append(struct topology *topo, const struct topology_device *device);

/* Updates a device's size, scheduler and queue settings from sysfs. */
void topology_reread_settings(struct topology *topo, size_t index);
