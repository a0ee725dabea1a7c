/* SPDX-License-Identifier: GPL-2.0-or-later */
/* --prom: keeps a file of metrics up to date, for node_exporter's textfile collector. */
#pragma once

#include "cmd/options.h"
#include "stats/stats.h"

struct metrics;

/* What metrics_open() would refuse, for a dry run. Changes nothing on disk. */
int metrics_check(const struct options *options, struct error *err);

/* Leaves *out NULL if there is no --prom, which the others accept. */
int metrics_open(const struct options *options, struct metrics **out, struct error *err);
void metrics_free(struct metrics **metrics);

void metrics_tick(struct metrics *metrics, const struct stats *stats, uint64_t now_ns);

/* After EV_END. Fails if the last figures could not be written. */
int metrics_finish(struct metrics *metrics, const struct stats *stats, struct error *err);
