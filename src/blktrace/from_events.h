/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Turns the event stream into the records that blktrace would have given. Times count from
 * EV_START.
 */
#pragma once

#include "blktrace/record.h"
#include "model/event.h"

struct to_blk;

struct to_blk *to_blk_new(const struct blk_sink *sink);
void to_blk_free(struct to_blk *converter); /* accepts NULL */
struct event_sink to_blk_sink(struct to_blk *converter);

/* The events that the stream said were dropped or missed. */
uint64_t to_blk_lost_events(const struct to_blk *converter);
