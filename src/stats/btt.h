/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Counts btt's figures from whole timelines. */
#pragma once

#include "correlate/filter.h"
#include "model/btt.h"

struct btt;

struct btt *btt_new(const struct filter *filter);
void btt_free(struct btt *btt); /* accepts NULL */

/* These must be given the whole stream and all I/O, because they apply the filter themselves. */
struct event_sink btt_sink(struct btt *btt);
struct io_observer btt_observer(struct btt *btt);

/* A copy of the figures, which are complete once the stream has ended. */
struct btt_tables *btt_tables_new(const struct btt *btt);
void btt_tables_free(struct btt_tables *tables); /* accepts NULL */
