/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "os/sysfs.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

bool sysfs_text(const char *dir, const char *name, char *text, size_t size)
{
	AUTO_FREE char *path = xasprintf("%s/%s", dir, name);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t len = fd < 0 ? 0 : read(fd, text, size - 1);

	while (len > 0 && isspace((unsigned char)text[len - 1]))
		len--;
	text[MAX(len, 0)] = '\0';
	return len > 0;
}

int64_t sysfs_number(const char *dir, const char *name)
{
	char text[32];

	return sysfs_text(dir, name, text, sizeof(text)) ? strtoll(text, NULL, 10) :
							   SETTING_UNKNOWN;
}

bool sysfs_has(const char *dir, const char *name)
{
	AUTO_FREE char *path = xasprintf("%s/%s", dir, name);

	return !access(path, F_OK);
}

bool sysfs_diskstat(const char *dir, struct diskstat *stat)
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

void sysfs_describe(const char *dir, const char *disk_dir, struct device_info *info)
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

	int64_t start = sysfs_number(dir, "start"), size = sysfs_number(dir, "size");

	info->start_sector = MAX(start, 0);
	info->nr_sectors = MAX(size, 0);
	info->driver = find_driver(disk_dir, info->name);
	sysfs_text(disk_dir, "queue/write_cache", info->write_cache, sizeof(info->write_cache));
	for (int i = 0; i < NR_SETTINGS; i++)
		if (setting_defs[i].path)
			info->settings[i] = sysfs_number(disk_dir, setting_defs[i].path);

	paths_add_matches(&queues, mq, "[0-9]*");
	info->bio_based = !queues.count;
	info->settings[SETTING_HW_QUEUES] = queues.count;
	if (info->bio_based)
		info->settings[SETTING_HW_QUEUES] = info->settings[SETTING_NR_REQUESTS] =
			SETTING_UNKNOWN;
	else
		read_scheduler(disk_dir, info);
}

void paths_add(struct paths *paths, char *path)
{
	paths->path = xreallocarray(paths->path, paths->count + 1, sizeof(*paths->path));
	paths->path[paths->count++] = path;
}

void paths_add_matches(struct paths *paths, const char *dir, const char *pattern)
{
	struct dirent **entries;
	int count = scandir(dir, &entries, NULL, versionsort);

	for (int i = 0; i < count; i++) {
		if (!fnmatch(pattern, entries[i]->d_name, FNM_PERIOD))
			paths_add(paths, xasprintf("%s/%s", dir, entries[i]->d_name));
		free(entries[i]);
	}
	if (count >= 0)
		free(entries);
}

void paths_free(struct paths *paths)
{
	for (size_t i = 0; i < paths->count; i++)
		free(paths->path[i]);
	free(paths->path);
}
