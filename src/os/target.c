/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "os/target.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/btrfs.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

static void add_devt(struct paths *devices, dev_t dev)
{
	paths_add(devices, xasprintf("/sys/dev/block/%u:%u", major(dev), minor(dev)));
}

/* "TYPE SOURCE OPTIONS" of the file system with this device number; empty if it is not mounted. */
static char *describe_mount(dev_t dev)
{
	FILE *mounts = fopen("/proc/self/mountinfo", "re");
	AUTO_FREE char *line = NULL;
	const char *found = NULL;
	size_t size = 0;

	while (mounts && !found && getline(&line, &size, mounts) > 0) {
		unsigned int maj, min;

		if (sscanf(line, "%*u %*u %u:%u", &maj, &min) == 2 && makedev(maj, min) == dev)
			found = strstr(line, " - ");
	}
	if (mounts)
		fclose(mounts);
	return xstrdup(found ? found + 3 : "");
}

/* XFS can keep its log and its real-time section on devices of their own. */
static void add_side_devices(struct paths *devices, char *mount)
{
	for (char *option; (option = strsep(&mount, ",\n"));) {
		struct stat st;

		if (strncmp(option, "logdev=", 7) != 0 && strncmp(option, "rtdev=", 6) != 0)
			continue;
		if (!stat(strchr(option, '=') + 1, &st) && S_ISBLK(st.st_mode))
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

	AUTO_FREE char *mount = describe_mount(dev);

	if (!major(dev)) {
		mount[strcspn(mount, " ")] = '\0';
		return fail(err, ENOTBLK, "%s is on %s, which has no block device to trace", target,
			    *mount ? mount : "a file system");
	}
	add_devt(devices, dev);
	add_side_devices(devices, mount);
	return 0;
}

int target_resolve(const char *target, struct paths *devices, struct error *err)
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
