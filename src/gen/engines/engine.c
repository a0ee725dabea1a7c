/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "gen/engines/engine.h"

#include <string.h>

const struct engine *engine_named(const char *name)
{
	static const struct engine *const engines[] = {
		&sync_engine, &psync_engine,  &vsync_engine,
		&mmap_engine, &libaio_engine, &io_uring_engine,
	};

	for (size_t i = 0; i < ARRAY_SIZE(engines); i++)
		if (!strcmp(engines[i]->name, name))
			return engines[i];
	return NULL;
}
