/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From what the user names to block devices. */
#pragma once

#include "os/sysfs.h"
#include "util/error.h"

/*
 * Adds the sysfs folder of each device behind the target: a device node, a link to one, a kernel
 * name such as "sdb", or a file or folder, whose file system may lie on several devices.
 */
int target_resolve(const char *target, struct paths *devices, struct error *err);
