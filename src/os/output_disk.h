/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The disks under a file that iolat writes while it traces. */
#pragma once

#include "loader/topology.h"

struct output_disk {
	const char *path;
	struct topology below;
	bool warned;
};

/* The path must outlive it. */
void output_disk_init(struct output_disk *output_disk, const char *path);
void output_disk_free(struct output_disk *output_disk);

/* Warns once. */
void output_disk_warn_if_on(struct output_disk *output_disk, const struct device_info *traced);
