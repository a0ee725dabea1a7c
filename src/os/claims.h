/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The claims on one device or file, without regard to the layers around it: mounts, swap, locks,
 * leases, mappings and open descriptors. Each result is a clause such as "/dev/sda1 is mounted on
 * /home", which the caller frees, or NULL. `path` names the store, and may lead nowhere.
 */
#pragma once

#include "os/layers.h"

/* Reads each of the kernel's lists once. */
struct claims;

struct claims *claims_new(void);
void claims_free(struct claims *claims);

/* A claim that forbids writing. Waits up to two seconds in all for udev's shared flock to end. */
char *claims_find(struct claims *claims, struct store store, const char *path);

/* A process that has the device open for writing, other than iolat and those that started it. */
char *claims_find_writer(struct claims *claims, struct store store, const char *path);

/* A holder of the device with O_EXCL, as the kernel is for a mount in any namespace. */
char *claims_find_exclusive(struct store store, const char *path);
