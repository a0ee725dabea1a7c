/* SPDX-License-Identifier: GPL-2.0-or-later */
/* -i: prints what each device did, at a steady beat. */
#pragma once

#include "cmd/options.h"
#include "os/output.h"
#include "stats/stats.h"

struct intervals;

/* NULL if there is no -i, which the others accept. */
struct intervals *intervals_new(const struct options *options, const struct stats *stats,
				struct output *output);
void intervals_free(struct intervals **intervals);

void intervals_tick(struct intervals *intervals, uint64_t now_ns);

/* After EV_END: what is left of the last interval, so that the lines add up to the report. */
void intervals_finish(struct intervals *intervals);
