/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Turns blktrace's records into the event stream. They hold no addresses, so it works out which bio
 * and request each is about from its range, its process and the order, and makes up identities.
 */
#pragma once

#include "capture/record.h"
#include "model/event.h"

/* Beyond these the oldest are forgotten, and the correlator counts them as incomplete. */
#define MATCHER_MAX_OPEN 196608

struct matcher;

/* `name` is for the device, if the capture starts with only one; it may be NULL. */
struct matcher *matcher_new(const struct event_sink *sink, const char *name,
			    struct input_info *input);
void matcher_free(struct matcher *m);

/* Takes records whose times never decrease. */
struct blk_sink matcher_sink(struct matcher *m);

/* Completes `input`, and ends the stream if there was any event. Returns whether there was. */
bool matcher_finish(struct matcher *m);
