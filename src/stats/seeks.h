/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Seek distances in sectors, as btt defines them. A zeroed struct is empty. */
#pragma once

#include "model/btt.h"
#include "util/hist.h"
#include "util/table.h"

/* Of different distances in all tables together. Beyond it, median and mode are estimates. */
#define SEEKS_MAX_DISTANCES (1U << 21)

struct seeks {
	uint64_t last_start, last_end;
	struct hist all;
	struct table counts; /* by distance */
	bool overflowed;
};

/* *nr_distances is shared by all that the limit is for. */
void seeks_add(struct seeks *seeks, uint64_t sector, uint32_t bytes, size_t *nr_distances);
void seeks_merge(struct seeks *into, const struct seeks *from);
struct seek_figures seeks_figures(const struct seeks *seeks);
void seeks_free(struct seeks *seeks);
