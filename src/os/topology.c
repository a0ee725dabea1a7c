/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "os/topology.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "os/sysfs.h"
#include "os/target.h"
#include "util/clock.h"

static char *disk_dir_of(const char *dir)
{
	char *disk_dir = xstrdup(dir);

	if (sysfs_has(dir, "partition"))
		*strrchr(disk_dir, '/') = '\0';
	return disk_dir;
}

static struct topology_device *find_device(const struct topology *topo, const char *dir)
{
	for (size_t i = 0; i < topo->count; i++)
		if (!topo->devices[i].removed && !strcmp(topo->devices[i].dir, dir))
			return &topo->devices[i];
	return NULL;
}

/* Returns the index of the device with this canonical folder, adding it if it is new. */
static int intern(struct topology *topo, const char *dir, enum device_role role, struct error *err)
{
	struct topology_device *known = find_device(topo, dir);
	struct stat st;

	if (known) {
		known->info.role = MIN(known->info.role, role);
		return known - topo->devices;
	}
	if (topo->count == MAX_DEVICES)
		return fail(err, E2BIG, "more than %d devices; name fewer targets", MAX_DEVICES);
	if (stat(dir, &st))
		return fail(err, errno, "%s: %m", dir);
	topo->devices = xreallocarray(topo->devices, topo->count + 1, sizeof(*topo->devices));
	topo->devices[topo->count] = (struct topology_device){
		.info = { .role = role, .disk = topo->count },
		.dir = xstrdup(dir),
		.inode = st.st_ino,
	};
	return topo->count++;
}

static int add_device(struct topology *topo, const char *path, enum device_role role,
		      bool whole_disk, struct error *err)
{
	AUTO_FREE char *dir = realpath(path, NULL);

	if (!dir)
		return fail(err, ENODEV, "No such device: the kernel has no %s", path);

	AUTO_FREE char *disk_dir = disk_dir_of(dir);
	int index = intern(topo, whole_disk ? disk_dir : dir, role, err);

	if (index < 0 || whole_disk || !strcmp(dir, disk_dir))
		return index;

	int disk = intern(topo, disk_dir, ROLE_CARRIER, err);

	if (disk < 0)
		return disk;
	topo->devices[index].info.disk = disk;
	return index;
}

static void list_lower(const char *disk_dir, struct paths *lower)
{
	AUTO_FREE char *slaves = xasprintf("%s/slaves", disk_dir);
	unsigned int subsystem, namespace;
	char pattern[64];

	paths_add_matches(lower, slaves, "*");
	/* The paths to nvme0n1 are nvme0c0n1, nvme0c1n1 and so on. */
	if (sscanf(basename(disk_dir), "nvme%un%u", &subsystem, &namespace) == 2) {
		snprintf(pattern, sizeof(pattern), "nvme%uc*n%u", subsystem, namespace);
		paths_add_matches(lower, "/sys/block", pattern);
	}
}

/* Describes one device and appends those below it, which get their turn later. */
static int explore(struct topology *topo, size_t index, bool whole_disks, struct error *err)
{
	const char *disk_dir = topo->devices[topo->devices[index].info.disk].dir;
	CLEANUP(paths_free) struct paths lower = { 0 };

	sysfs_describe(topo->devices[index].dir, disk_dir, &topo->devices[index].info);
	list_lower(disk_dir, &lower);
	if (lower.count > MAX_LOWER)
		return fail(err, E2BIG, "%s lies on more than %d devices",
			    topo->devices[index].info.name, MAX_LOWER);
	for (size_t i = 0; i < lower.count; i++) {
		int below = add_device(topo, lower.path[i], ROLE_LOWER, whole_disks, err);
		struct device_info *info = &topo->devices[index].info;

		if (below < 0)
			return below;
		if (!info->nr_lower || info->lower[info->nr_lower - 1] != below)
			info->lower[info->nr_lower++] = below;
	}
	return 0;
}

int topology_build(struct topology *topo, const char *const *targets, size_t nr_targets,
		   struct error *err)
{
	CLEANUP(paths_free) struct paths named = { 0 };
	int ret = 0;

	*topo = (struct topology){ .all_disks = !nr_targets };
	if (!nr_targets)
		paths_add_matches(&named, "/sys/block", "*");
	for (size_t i = 0; i < nr_targets && ret >= 0; i++)
		ret = target_resolve(targets[i], &named, err);
	if (ret >= 0 && !named.count)
		return fail(err, ENODEV, "/sys/block lists no disks; is sysfs mounted?");
	for (size_t i = 0; i < named.count && ret >= 0; i++)
		ret = add_device(topo, named.path[i], ROLE_TARGET, false, err);
	for (size_t i = 0; i < topo->count && ret >= 0; i++)
		ret = explore(topo, i, !nr_targets, err);
	return MIN(ret, 0);
}

static bool has_name(const struct topology *topo, const char *name)
{
	for (size_t i = 0; i < topo->count; i++)
		if (!topo->devices[i].removed && !strcmp(basename(topo->devices[i].dir), name))
			return true;
	return false;
}

/* A stacked device has no size until it has its table, and with that the devices below it. */
static void add_if_ready(struct topology *topo, const char *path)
{
	CLEANUP(paths_free) struct paths lower = { 0 };
	uint16_t indexes[MAX_LOWER], nr_lower = 0;
	struct error ignored;

	if (sysfs_number(path, "size") <= 0 || !sysfs_has(path, "queue"))
		return;
	/* Its mq folder, which tells that it has requests, comes a moment after its queue. */
	if (!sysfs_has(path, "mq"))
		clock_sleep_ns(2 * NS_PER_MS);
	list_lower(path, &lower);
	for (size_t i = 0; i < lower.count && nr_lower < MAX_LOWER; i++) {
		AUTO_FREE char *dir = realpath(lower.path[i], NULL);
		AUTO_FREE char *disk_dir = dir ? disk_dir_of(dir) : NULL;
		const struct topology_device *below = dir ? find_device(topo, disk_dir) : NULL;

		if (!below)
			return;
		if (!nr_lower || indexes[nr_lower - 1] != below - topo->devices)
			indexes[nr_lower++] = below - topo->devices;
	}

	size_t index = topo->count;

	if (add_device(topo, path, ROLE_TARGET, true, &ignored) != (int)index)
		return;

	struct topology_device *device = &topo->devices[index];

	if (lower.count > MAX_LOWER)
		notice("%s lies on more than %d devices; its budget covers only the first",
		       basename(path), MAX_LOWER);
	sysfs_describe(device->dir, device->dir, &device->info);
	device->info.nr_lower = nr_lower;
	memcpy(device->info.lower, indexes, nr_lower * sizeof(*indexes));
}

void topology_add_new_disks(struct topology *topo)
{
	CLEANUP(paths_free) struct paths disks = { 0 };

	paths_add_matches(&disks, "/sys/block", "*");
	/* Each pass finds one more layer. */
	for (size_t before = SIZE_MAX; before != topo->count;) {
		before = topo->count;
		for (size_t i = 0; i < disks.count; i++)
			if (!has_name(topo, basename(disks.path[i])))
				add_if_ready(topo, disks.path[i]);
	}
}

void topology_free(struct topology *topo)
{
	for (size_t i = 0; i < topo->count; i++)
		free(topo->devices[i].dir);
	free(topo->devices);
}

bool topology_is_present(const struct topology_device *device)
{
	struct stat st;

	return !stat(device->dir, &st) && st.st_ino == device->inode;
}
