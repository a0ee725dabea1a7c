/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Records which file systems are mounted on the traced devices, and with which options. */
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "loader/topology.h"
#include "os/sysfs.h"

/* The mount's own options, then those of its file system. Both lists begin with "ro" or "rw". */
static char *join_options(const char *of_mount, const char *of_file_system)
{
	return xasprintf("%s%s", of_mount, strchrnul(of_file_system, ','));
}

/* Only the first mount of each device is kept, and only if its whole line fits. */
static void add_mount(struct device_info *info, const char *name, const char *type,
		      const char *options)
{
	AUTO_FREE char *line = xasprintf("%s %s %s\n", name, type, options);
	size_t used = strlen(info->mounts);

	for (const char *at = info->mounts; *at; at = strchr(at, '\n') + 1)
		if (!strncmp(at, line, strlen(name) + 1))
			return;
	if (used + strlen(line) < sizeof(info->mounts))
		memcpy(info->mounts + used, line, strlen(line) + 1);
}

/* The sysfs folder of a mount's device, or NULL. btrfs gives its mounts numbers of their own. */
static char *device_dir(dev_t dev, const char *source)
{
	struct stat st;

	if (!major(dev)) {
		if (strncmp(source, "/dev/", 5) != 0 || stat(source, &st) || !S_ISBLK(st.st_mode))
			return NULL;
		dev = st.st_rdev;
	}

	AUTO_FREE char *link = xasprintf("/sys/dev/block/%u:%u", major(dev), minor(dev));

	return realpath(link, NULL);
}

static void add_line(struct topology *topo, const char *line)
{
	AUTO_FREE char *of_mount = NULL, *type = NULL, *source = NULL, *of_file_system = NULL;
	const char *tail = strstr(line, " - ");
	unsigned int high, low;

	if (!tail || sscanf(line, "%*s %*s %u:%u %*s %*s %ms", &high, &low, &of_mount) != 3 ||
	    sscanf(tail, " - %ms %ms %ms", &type, &source, &of_file_system) != 3)
		return;

	AUTO_FREE char *dir = device_dir(makedev(high, low), source);
	AUTO_FREE char *options = join_options(of_mount, of_file_system);

	for (size_t i = 0; dir && i < topo->count; i++) {
		const char *traced = topo->devices[i].dir;
		size_t length = strlen(traced);

		/* The folder of a partition lies in that of its disk. */
		if (!strncmp(dir, traced, length) &&
		    (!dir[length] || (dir[length] == '/' && sysfs_has(dir, "partition"))))
			add_mount(&topo->devices[i].info, basename(dir), type, options);
	}
}

void topology_read_mounts(struct topology *topo)
{
	AUTO_CLOSE_LINES struct line_reader mounts = line_reader_open("/proc/self/mountinfo");

	while (line_reader_next(&mounts))
		add_line(topo, mounts.line);
}
