/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A blank loop device in memory. The kernel takes it away when its last descriptor closes. */
#pragma once

#include "util/error.h"

struct scratch {
	int fd;
	char path[32];
};

int scratch_create(struct scratch *scratch, uint64_t size_bytes, struct error *err);
