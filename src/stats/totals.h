/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Adds the facts of a light trace to the running totals that timelines feed otherwise. */
#pragma once

#include "stats/device.h"

/* after_loss: a request that was met late may have lost its D, and not just be old. */
void device_add_totals(struct device_stats *dev, const struct totals *totals, bool after_loss);
void device_add_levels(struct device_stats *dev, const struct levels *levels, uint64_t time_ns);
