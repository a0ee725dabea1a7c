/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Paths of the cgroups that own bios. */
#pragma once

#include "util/base.h"

/* Opens the hierarchy that has the io controller, version 1 or 2. Returns -1 if none is mounted. */
int cgroup_open_root(void);

/*
 * Why the kernel will charge no I/O to the cgroup at this path, which has no leading slash, though
 * it exists. The caller frees the sentence. NULL if it has the controller, or does not exist.
 */
char *cgroup_explain_no_controller(const char *path);

/*
 * Returns a cgroup's path below the root, which the caller frees, or NULL if it was not found. With
 * CAP_DAC_READ_SEARCH this is quick. Otherwise it tries the cgroups of the process, unless pid is
 * 0, and then searches the hierarchy until the deadline.
 */
char *cgroup_find(int root_fd, uint64_t id, uint32_t pid, uint64_t deadline_ns);
