/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "os/output_disk.h"

#include <string.h>

void output_disk_init(struct output_disk *output_disk, const char *path)
{
	struct error ignored;

	*output_disk = (struct output_disk){ .path = path };
	/* It fails for a file that is on no block device, and there is then nothing to warn of. */
	topology_build(&output_disk->below, &path, 1, &ignored);
}

void output_disk_free(struct output_disk *output_disk)
{
	topology_free(&output_disk->below);
}

void output_disk_warn_if_on(struct output_disk *output_disk, const struct device_info *traced)
{
	for (size_t i = 0; i < output_disk->below.count && !output_disk->warned; i++) {
		if (strcmp(output_disk->below.devices[i].info.name, traced->name) != 0)
			continue;
		notice("%s is on the traced disk %s, so writing it will disturb the figures",
		       output_disk->path, traced->name);
		output_disk->warned = true;
	}
}
