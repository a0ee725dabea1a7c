/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Single I/Os, kept for the HTML report alone, in bounded memory. */
#pragma once

#include "model/spans.h"
#include "stats/stats.h"

#define SPANS_DEVICES 64 /* the first to read or write */

struct spans;

/* It looks up devices in stats, which must outlive it. */
struct spans *spans_new(const struct stats *stats);
void spans_free(struct spans *spans); /* accepts NULL */

/* For the I/O and the facts that stats is given. */
struct io_observer spans_observer(struct spans *spans);
struct event_sink spans_sink(struct spans *spans);

/* NULL if none were kept for the device. */
const struct positions *spans_positions(const struct spans *spans, uint16_t dev);
const struct slow_spans *spans_slowest(const struct spans *spans);
