/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Records which file systems are mounted on the traced devices, and with which options. */
#include <string.h>

#include "loader/topology.h"
#include "os/layers.h"
#include "os/mountinfo.h"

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

static void add_line(struct topology *topo, const struct mount_line *mount)
{
	dev_t dev = mountinfo_device(mount);
	AUTO_FREE char *dir = dev ? realpath(device_folder(dev).s, NULL) : NULL;
	AUTO_FREE char *options = join_options(mount->mount_options, mount->file_system_options);

	for (size_t i = 0; dir && i < topo->count; i++) {
		const char *traced = topo->devices[i].dir;
		size_t length = strlen(traced);

		/* The folder of a partition lies in that of its disk. */
		if (!strncmp(dir, traced, length) &&
		    (!dir[length] || (dir[length] == '/' && sysfs_has(dir, "partition"))))
			add_mount(&topo->devices[i].info, basename(dir), mount->type, options);
	}
}

void topology_read_mounts(struct topology *topo)
{
	AUTO_CLOSE_LINES struct line_reader lines = line_reader_open(OWN_MOUNTINFO);
	struct mount_line mount;

	while (mountinfo_next(&lines, &mount))
		add_line(topo, &mount);
}
