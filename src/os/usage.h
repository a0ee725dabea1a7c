/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Whether a device or a file is in use: by a claim on it, or on anything that shares bytes with it
 * through partitions, loop devices, dm and md. The generator and the outputs both ask here.
 */
#pragma once

#include "os/layers.h"
#include "util/error.h"

/*
 * A cached view of the machine's layers and claims, for checks that are made in quick succession.
 * It starts zeroed.
 */
struct usage {
	struct layers layers;
	struct claims *claims; /* NULL until the first check */
};

void usage_free(struct usage *usage);

/*
 * Fails with EBUSY, naming the user, if the store at `path` is in use. A holder of a device itself
 * with O_EXCL is left to the caller, which must open it that way before it writes.
 */
int usage_check(struct usage *usage, struct store store, const char *path, struct error *err);

/*
 * Names a process that has no claim on a device, but has the same bytes open for writing. Returns
 * NULL if there is none.
 */
char *usage_find_writer(struct usage *usage, struct store store, const char *path);

/* The error of usage_check(), for a user that the caller has found. */
int usage_refuse(const char *path, const char *user, struct error *err);

/* Whether writing to the path would give the kernel or the firmware a command, as in /sys. */
bool path_is_kernel_control(const char *path);
