/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "loader/topology.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/btrfs.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

#include "os/layers.h"
#include "os/mountinfo.h"
#include "util/clock.h"

static void add_devt(struct paths *devices, dev_t dev)
{
	paths_add(devices, xstrdup(device_folder(dev).s));
}

static bool find_mount(struct line_reader *lines, dev_t file_system, struct mount_line *mount)
{
	while (mountinfo_next(lines, mount))
		if (mount->file_system == file_system)
			return true;
	return false;
}

/* XFS can keep its log and its real-time section on devices of their own. */
static void add_side_devices(struct paths *devices, char *options)
{
	for (char *option; (option = strsep(&options, ","));) {
		struct stat st;

		if (strncmp(option, "logdev=", 7) != 0 && strncmp(option, "rtdev=", 6) != 0)
			continue;
		if (!stat(proc_unescape(strchr(option, '=') + 1), &st) && S_ISBLK(st.st_mode))
			add_devt(devices, st.st_rdev);
	}
}

/* A btrfs file's st_dev names a subvolume, not a device. */
static int add_btrfs_devices(const char *target, struct paths *devices, struct error *err)
{
	AUTO_CLOSE int fd = open(target, O_RDONLY | O_CLOEXEC);
	struct btrfs_ioctl_fs_info_args fs = { 0 };
	char uuid[40], *out = uuid;

	if (fd < 0 || ioctl(fd, BTRFS_IOC_FS_INFO, &fs))
		return fail(err, errno, "cannot ask btrfs where %s lies: %m", target);
	for (int i = 0; i < BTRFS_FSID_SIZE; i++)
		out += sprintf(out, i >= 4 && i <= 10 && i % 2 == 0 ? "-%02x" : "%02x", fs.fsid[i]);

	AUTO_FREE char *dir = xasprintf("/sys/fs/btrfs/%s/devices", uuid);
	size_t before = devices->count;

	paths_add_matches(devices, dir, "*");
	if (devices->count == before)
		return fail(err, ENODEV, "%s lists no device for %s", dir, target);
	return 0;
}

static int add_file_devices(const char *target, dev_t dev, struct paths *devices, struct error *err)
{
	struct statfs fs;

	if (!statfs(target, &fs) && (uint32_t)fs.f_type == BTRFS_SUPER_MAGIC)
		return add_btrfs_devices(target, devices, err);

	AUTO_CLOSE_LINES struct line_reader lines = line_reader_open(OWN_MOUNTINFO);
	struct mount_line mount;
	bool mounted = find_mount(&lines, dev, &mount);

	if (!major(dev))
		return fail(err, ENOTBLK, "%s is on %s, which has no block device to trace", target,
			    mounted ? mount.type : "a file system");
	add_devt(devices, dev);
	if (mounted)
		add_side_devices(devices, mount.file_system_options);
	return 0;
}

/*
 * Adds the sysfs folder of each device behind the target: a device node, a link to one, a kernel
 * name such as "sdb", or a file or folder, whose file system may lie on several devices.
 */
static int resolve_target(const char *target, struct paths *devices, struct error *err)
{
	struct stat st;

	if (stat(target, &st)) {
		if (errno != ENOENT)
			return fail(err, errno, "%s: %m", target);
		if (*target && !strchr(target, '/') && sysfs_has("/sys/class/block", target)) {
			paths_add(devices, xasprintf("/sys/class/block/%s", target));
			return 0;
		}
		if (!strncmp(target, "/dev/", 5))
			return fail(err, ENODEV, "%s: No such device; lsblk lists them", target);
		return fail(err, ENOENT, "%s: No such device, file or folder", target);
	}
	if (S_ISBLK(st.st_mode)) {
		add_devt(devices, st.st_rdev);
		return 0;
	}
	if (!S_ISREG(st.st_mode) && !S_ISDIR(st.st_mode))
		return fail(err, ENOTBLK, "%s is not a block device, a file or a folder", target);
	return add_file_devices(target, st.st_dev, devices, err);
}

bool topology_read_diskstat(const char *dir, struct diskstat *stat)
{
	char line[512], *next = line;

	sysfs_text(dir, "stat", line, sizeof(line));
	for (int i = 0; i < NR_DS_FIELDS; i++) {
		const char *field = next;

		stat->field[i] = strtoull(field, &next, 10);
		if (next == field)
			return false;
	}
	return true;
}

static enum device_driver find_driver(const char *disk_dir, const char *name)
{
	if (sysfs_has(disk_dir, "device/scsi_device"))
		return DRIVER_SCSI;
	return strncmp(name, "nvme", 4) ? DRIVER_OTHER : DRIVER_NVME;
}

static void read_scheduler(const char *disk_dir, struct device_info *info)
{
	char line[256];

	sysfs_text(disk_dir, "queue/scheduler", line, sizeof(line));

	const char *current = strchr(line, '[');

	sscanf(current ? current + 1 : line, "%31[^] ]", info->scheduler);
}

/* Reads what can change while a device exists. A size that cannot be read is left as it was. */
static void read_settings(const char *dir, const char *disk_dir, struct device_info *info)
{
	int64_t size = sysfs_number(dir, "size");

	if (size >= 0)
		info->nr_sectors = size;
	if (!info->bio_based)
		read_scheduler(disk_dir, info);
	sysfs_text(disk_dir, "queue/write_cache", info->write_cache, sizeof(info->write_cache));
	/* On failure sysfs_number() returns -1, which is SETTING_UNKNOWN. */
	for (int i = 0; i < NR_SETTINGS; i++)
		if (setting_defs[i].path)
			info->settings[i] = sysfs_number(disk_dir, setting_defs[i].path);
	if (info->bio_based)
		info->settings[SETTING_NR_REQUESTS] = SETTING_UNKNOWN;
}

/* Fills in what sysfs says of a device. disk_dir is the folder of its whole disk. */
static void describe(const char *dir, const char *disk_dir, struct device_info *info)
{
	CLEANUP(paths_free) struct paths queues = { 0 };
	AUTO_FREE char *mq = xasprintf("%s/mq", disk_dir);
	char dev[32];

	snprintf(info->name, sizeof(info->name), "%s", basename(dir));
	for (char *slash; (slash = strchr(info->name, '!'));)
		*slash = '/'; /* sysfs writes cciss/c0d0 as cciss!c0d0 */
	if (!sysfs_text(dir, "dm/name", info->alias, sizeof(info->alias)) &&
	    !sysfs_text(disk_dir, "md/level", info->alias, sizeof(info->alias)))
		sysfs_text(disk_dir, "device/model", info->alias, sizeof(info->alias));
	sysfs_text(dir, "dev", dev, sizeof(dev));
	sscanf(dev, "%u:%u", &info->major, &info->minor);

	info->start_sector = MAX(sysfs_number(dir, "start"), 0);
	info->driver = find_driver(disk_dir, info->name);
	paths_add_matches(&queues, mq, "[0-9]*");
	info->bio_based = !queues.count;
	info->settings[SETTING_HW_QUEUES] = queues.count ? (int64_t)queues.count : SETTING_UNKNOWN;
	read_settings(dir, disk_dir, info);
}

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

/* Describes one device, and appends the devices below it for the caller to explore. */
static int explore(struct topology *topo, size_t index, bool whole_disks, struct error *err)
{
	const char *disk_dir = topo->devices[topo->devices[index].info.disk].dir;
	CLEANUP(paths_free) struct paths lower = { 0 };

	describe(topo->devices[index].dir, disk_dir, &topo->devices[index].info);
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
		ret = resolve_target(targets[i], &named, err);
	if (ret >= 0 && !named.count)
		return fail(err, ENODEV, "/sys/block lists no disks; is sysfs mounted?");
	for (size_t i = 0; i < named.count && ret >= 0; i++)
		ret = add_device(topo, named.path[i], ROLE_TARGET, false, err);
	for (size_t i = 0; i < topo->count && ret >= 0; i++)
		ret = explore(topo, i, !nr_targets, err);
	topology_read_mounts(topo);
	return MIN(ret, 0);
}

static bool has_name(const struct topology *topo, const char *name)
{
	for (size_t i = 0; i < topo->count; i++)
		if (!topo->devices[i].removed && !strcmp(basename(topo->devices[i].dir), name))
			return true;
	return false;
}

/*
 * A stacked device has no size until its table is loaded. Only then are the devices below it known.
 */
static void add_if_ready(struct topology *topo, const char *path)
{
	CLEANUP(paths_free) struct paths lower = { 0 };
	struct device_info info = { .role = ROLE_TARGET, .disk = topo->count };
	struct error ignored;

	if (sysfs_number(path, "size") <= 0 || !sysfs_has(path, "queue"))
		return;
	/*
	 * The mq folder, which shows that a device is request-based, appears a moment after the
	 * queue folder.
	 */
	if (!sysfs_has(path, "mq"))
		clock_sleep_ns(2 * NS_PER_MS);
	list_lower(path, &lower);
	for (size_t i = 0; i < lower.count && info.nr_lower < MAX_LOWER; i++) {
		AUTO_FREE char *dir = realpath(lower.path[i], NULL);
		AUTO_FREE char *disk_dir = dir ? disk_dir_of(dir) : NULL;
		const struct topology_device *below = dir ? find_device(topo, disk_dir) : NULL;

		if (!below)
			return;
		if (!info.nr_lower || info.lower[info.nr_lower - 1] != below - topo->devices)
			info.lower[info.nr_lower++] = below - topo->devices;
	}
	if (add_device(topo, path, ROLE_TARGET, true, &ignored) != info.disk)
		return;
	if (lower.count > MAX_LOWER)
		notice("%s lies on more than %d devices; its budget covers only the first",
		       basename(path), MAX_LOWER);
	describe(topo->devices[info.disk].dir, topo->devices[info.disk].dir, &info);
	topo->devices[info.disk].info = info;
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

bool topology_device_diskstat(const struct topology_device *device, struct diskstat *stat)
{
	return !device->removed && device->info.role != ROLE_CARRIER &&
	       topology_read_diskstat(device->dir, stat) && topology_is_present(device);
}

void topology_append(struct topology *topo, const struct topology_device *device)
{
	topo->devices = xreallocarray(topo->devices, topo->count + 1, sizeof(*topo->devices));
	topo->devices[topo->count] = *device;
	topo->devices[topo->count++].dir = xstrdup(device->dir);
}

void topology_reread_settings(struct topology *topo, size_t index)
{
	struct topology_device *device = &topo->devices[index];

	read_settings(device->dir, topo->devices[device->info.disk].dir, &device->info);
}
