/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A device's I/O by owner over time, from its sample of I/Os. */
#pragma once

#include "diagnose/diagnose.h"
#include "report/json/json.h"

/*
 * Returns {estimated, until_ns, owners}, or null if the device has no sample. Each owner has the
 * I/Os and the bytes that finished in each slice. The culprits and victims of the device's findings
 * come first, then the busiest programs, then one entry for the others if there are any.
 */
json_t *json_by_owner(const struct summary *summary, const struct diagnosis *diagnosis,
		      const struct device_summary *dev);
