/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The I/O limits of cgroups: io.max, or version 1's blkio.throttle files. */
#pragma once

#include "model/event.h"

struct disk_limit {
	uint32_t major, minor;
	struct io_limit limit;
};

/* All that bind the cgroup at this path below the root: its own, and its parents'. Free them. */
struct disk_limit *limits_read(int root_fd, const char *path, size_t *count);
