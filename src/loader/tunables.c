/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "loader/tunables.h"

#include <fcntl.h>

#include "os/sysfs.h"

static void add(struct found_tunables *found, uint32_t major, uint32_t minor, const char *cgroup,
		const char *name, const char *value)
{
	found->items = xreallocarray(found->items, found->count + 1, sizeof(*found->items));

	struct found_tunable *new = &found->items[found->count++];

	*new = (struct found_tunable){ major, minor, { .dev = NO_DEVICE } };
	snprintf(new->tunable.name, sizeof(new->tunable.name), "%s", name);
	snprintf(new->tunable.value, sizeof(new->tunable.value), "%.*s", (int)strcspn(value, "\n"),
		 value);
	snprintf(new->tunable.cgroup, sizeof(new->tunable.cgroup), "%s", cgroup);
}

void tunables_read_dirty_limits(struct found_tunables *found)
{
	static const char *const names[] = { "vm.dirty_bytes", "vm.dirty_ratio",
					     "vm.dirty_background_bytes",
					     "vm.dirty_background_ratio" };
	char value[32];

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (sysfs_text("/proc/sys/vm", names[i] + strlen("vm."), value, sizeof(value)))
			add(found, 0, 0, "", names[i], value);
}

static struct line_reader open_lines(int root_fd, const char *cgroup, const char *name)
{
	AUTO_FREE char *path = xasprintf(".%s/%s", cgroup, name);
	int fd = openat(root_fd, path, O_RDONLY | O_CLOEXEC);
	struct line_reader lines = { .file = fd < 0 ? NULL : fdopen(fd, "r") };

	if (!lines.file)
		close_fd(&fd);
	return lines;
}

/* Adds the lines "8:16 VALUE" whose value contains `wanted`. */
static void read_by_disk(struct found_tunables *found, int root_fd, const char *cgroup,
			 const char *name, const char *wanted)
{
	AUTO_CLOSE_LINES struct line_reader lines = open_lines(root_fd, cgroup, name);
	uint32_t major, minor;
	int value;

	while (line_reader_next(&lines))
		if (sscanf(lines.line, "%u:%u %n", &major, &minor, &value) == 2 &&
		    strstr(lines.line + value, wanted))
			add(found, major, minor, cgroup, name, lines.line + value);
}

/* The file has "default 100", and then a line for each disk that has another weight. */
static void read_weight(struct found_tunables *found, int root_fd, const char *cgroup,
			uint32_t major, uint32_t minor)
{
	AUTO_CLOSE_LINES struct line_reader lines = open_lines(root_fd, cgroup, "io.weight");
	AUTO_FREE char *disk = xasprintf("%u:%u", major, minor);
	char key[32], value[32], weight[32] = "";

	while (line_reader_next(&lines))
		if (sscanf(lines.line, "%31s %31s", key, value) == 2 &&
		    (!strcmp(key, "default") || !strcmp(key, disk)))
			memcpy(weight, value, sizeof(weight));
	if (*weight)
		add(found, major, minor, cgroup, "io.weight", weight);
}

void tunables_read_cgroup(struct found_tunables *found, int root_fd, const char *path)
{
	AUTO_FREE char *cgroup = xstrdup(path);
	size_t first = found->count;

	read_by_disk(found, root_fd, "", "io.cost.qos", "enable=1");

	size_t end = found->count;

	if (end > first)
		read_by_disk(found, root_fd, "", "io.cost.model", "");
	for (; strlen(cgroup) > 1; *(strrchr(cgroup, '/') ?: cgroup) = '\0') {
		for (size_t i = first; i < end; i++)
			read_weight(found, root_fd, cgroup, found->items[i].major,
				    found->items[i].minor);
		read_by_disk(found, root_fd, cgroup, "io.latency", "target=");
	}
}
