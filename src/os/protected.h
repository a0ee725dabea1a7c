/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The files that no output of this process may overwrite: its inputs, its targets and its other
 * outputs. Whoever opens one adds it here, so that no command has to gather a list. Only for the
 * main thread.
 */
#pragma once

#include "util/base.h"

/* The open file, by whatever name it was reached. `name` is for messages. */
void protected_add_fd(int fd, const char *name);

/* The file at `path`, or the one that will be created there. */
void protected_add_path(const char *path);

/* A file that only names the devices to trace: adding to its end does no harm. */
void protected_add_traced(const char *path);

/* The name of the protected file that writing to `path` would change or create; or NULL. */
const char *protected_find_path(const char *path);

/* The same for an open file. The entry called `own_name` does not count. */
const char *protected_find_fd(int fd, const char *own_name);
