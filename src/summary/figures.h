/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Derives a summary's distributions, counts, layers, budgets and losses from its copied counters.
 */
#pragma once

#include "stats/stats.h"
#include "summary/summary.h"

/* readings_ns is the time between the first and the last reading of the devices' stat. */
void figures_derive(struct summary *summary, uint64_t readings_ns,
		    const struct breakdown_hist *job_shares);
