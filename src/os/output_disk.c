/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "os/output_disk.h"

#include <string.h>

void footing_init(struct footing *footing, const char *path)
{
	struct error ignored;

	*footing = (struct footing){ .path = path };
	/* It fails for a file that is on no block device, and there is then nothing to warn of. */
	topology_build(&footing->below, &path, 1, &ignored);
}

void footing_free(struct footing *footing)
{
	topology_free(&footing->below);
}

void footing_warn_if_on(struct footing *footing, const struct device_info *traced)
{
	for (size_t i = 0; i < footing->below.count && !footing->warned; i++) {
		if (strcmp(footing->below.devices[i].info.name, traced->name) != 0)
			continue;
		notice("%s is on the traced disk %s, so writing it will disturb the figures",
		       footing->path, traced->name);
		footing->warned = true;
	}
}
