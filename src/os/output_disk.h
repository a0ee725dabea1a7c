/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The disks under a file that iolat writes while it traces. */
#pragma once

#include "os/topology.h"

struct footing {
	const char *path;
	struct topology below;
	bool warned;
};

/* The path must outlive it. */
void footing_init(struct footing *footing, const char *path);
void footing_free(struct footing *footing);

/* Warns once. */
void footing_warn_if_on(struct footing *footing, const struct device_info *traced);
