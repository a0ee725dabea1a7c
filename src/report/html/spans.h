/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The single I/Os that only the page shows. Times count from the start of the trace. */
#pragma once

#include "report/json/json.h"

json_t *json_positions(const struct positions *positions, uint64_t start_ns); /* accepts NULL */
json_t *json_slow_spans(const struct slow_spans *slow_spans, const struct summary *summary);
