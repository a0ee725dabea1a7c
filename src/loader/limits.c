/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "loader/limits.h"

#include <fcntl.h>
#include <stdio.h>

struct limits {
	struct disk_limit *on;
	size_t count;
};

static const struct limit_def {
	const char *key;  /* in io.max */
	const char *file; /* of version 1 */
	size_t offset;
} limit_defs[] = {
	{ " riops=", "blkio.throttle.read_iops_device",
	  offsetof(struct io_limit, ios[CLASS_READ]) },
	{ " wiops=", "blkio.throttle.write_iops_device",
	  offsetof(struct io_limit, ios[CLASS_WRITE]) },
	{ " rbps=", "blkio.throttle.read_bps_device",
	  offsetof(struct io_limit, bytes[CLASS_READ]) },
	{ " wbps=", "blkio.throttle.write_bps_device",
	  offsetof(struct io_limit, bytes[CLASS_WRITE]) },
};

static struct io_limit *limit_of(struct limits *limits, const char *cgroup, uint32_t major,
				 uint32_t minor)
{
	struct disk_limit new = { .major = major, .minor = minor };

	snprintf(new.limit.cgroup, sizeof(new.limit.cgroup), "%s", *cgroup ? cgroup : "/");
	for (size_t i = 0; i < limits->count; i++)
		if (limits->on[i].major == major && limits->on[i].minor == minor &&
		    !strcmp(limits->on[i].limit.cgroup, new.limit.cgroup))
			return &limits->on[i].limit;
	limits->on = xreallocarray(limits->on, limits->count + 1, sizeof(new));
	limits->on[limits->count] = new;
	return &limits->on[limits->count++].limit;
}

/* Lines are "8:16 rbps=max riops=100", or in version 1 "8:16 100". Returns whether it exists. */
static bool read_file(struct limits *limits, int root_fd, const char *cgroup,
		      const struct limit_def *def, bool version_1)
{
	AUTO_FREE char *path = xasprintf(".%s/%s", cgroup, version_1 ? def->file : "io.max");
	int fd = openat(root_fd, path, O_RDONLY | O_CLOEXEC);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
	const char *key = version_1 ? " " : def->key;
	char line[256];

	if (!file) {
		close_fd(&fd);
		return false;
	}
	while (fgets(line, sizeof(line), file)) {
		const char *at = strstr(line, key);
		uint64_t value = at ? strtoull(at + strlen(key), NULL, 10) : 0;
		uint32_t major, minor;

		if (!value || sscanf(line, "%u:%u", &major, &minor) != 2)
			continue;

		struct io_limit *limit = limit_of(limits, cgroup, major, minor);

		limit->version_1 = version_1;
		memcpy((char *)limit + def->offset, &value, sizeof(value));
	}
	fclose(file);
	return true;
}

struct disk_limit *limits_read(int root_fd, const char *path, size_t *count)
{
	AUTO_FREE char *cgroup = xstrdup(strcmp(path, "/") ? path : "");
	struct limits limits = { 0 };
	bool version_1 = false;

	for (size_t i = 0; i < ARRAY_SIZE(limit_defs); i++)
		version_1 |= read_file(&limits, root_fd, cgroup, &limit_defs[i], true);
	/* The root has limits too, if it is only the root of a container's namespace. */
	for (char *end = cgroup + strlen(cgroup); end && !version_1; end = strrchr(cgroup, '/')) {
		*end = '\0';
		for (size_t i = 0; i < ARRAY_SIZE(limit_defs); i++)
			read_file(&limits, root_fd, cgroup, &limit_defs[i], false);
	}
	*count = limits.count;
	return limits.on;
}
