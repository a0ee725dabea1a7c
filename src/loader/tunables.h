/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads the settings that make tasks sleep, for the findings to quote. */
#pragma once

#include "model/wait.h"

/* A setting, and the disk that it is for, which is 0:0 for one of the machine. */
struct found_tunable {
	uint32_t major, minor;
	struct tunable tunable;
};

/* It starts zeroed. The caller frees `items`. */
struct found_tunables {
	struct found_tunable *items;
	size_t count;
};

/* Adds vm.dirty_bytes and its kin. These reads never wait. */
void tunables_read_dirty_limits(struct found_tunables *found);

/*
 * Adds io.cost's settings for each disk on which it is enabled, and the io.weight there and the
 * io.latency of a cgroup and of its parents. root_fd is the root of the hierarchy.
 */
void tunables_read_cgroup(struct found_tunables *found, int root_fd, const char *path);
