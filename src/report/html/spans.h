/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The single I/Os that only the page shows. Times count from the start of the trace. */
#pragma once

#include "report/json/json.h"
#include "stats/spans.h"

json_t *json_spots(const struct spots *spots, uint64_t start_ns); /* accepts NULL */
json_t *json_stragglers(const struct stragglers *stragglers, const struct stats *stats);
