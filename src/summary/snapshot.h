/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Statistics that can be summarized while their stream goes on. */
#pragma once

#include "stats/stats.h"

/*
 * A view of the stream as if it ended at now_ns. It shares nearly everything with `stats`, so free
 * it before the next event.
 */
struct stats *stats_so_far(const struct stats *stats, uint64_t now_ns);
void stats_so_far_free(struct stats *view);
