/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Passes a stream on in a second thread, so that making events and using them overlap. The sink is
 * never called twice at once. An event that is not a block event waits until all earlier ones have
 * been sent, so this suits streams that have few of those.
 */
#pragma once

#include "model/event.h"

struct relay;

struct relay *relay_new(const struct event_sink *sink);
struct event_sink relay_sink(struct relay *relay);

/* Returns once the sink has had everything. */
void relay_free(struct relay *relay);
