/* SPDX-License-Identifier: GPL-2.0-or-later */
/* --flight: saves a recording of the time around each I/O that is slow or hangs. */
#pragma once

#include "session/analysis.h"

struct flight;

/* Leaves *out NULL if there is no --flight, which the others accept. */
int flight_open(const struct options *options, struct flight **out, struct error *err);
void flight_free(struct flight **flight);

/* Makes it a follower of the analysis. */
void flight_follow(struct flight *flight, struct analysis *analysis);
struct event_sink flight_sink(struct flight *flight, struct event_sink next);

void flight_tick(struct flight *flight, uint64_t now_ns);

/* After EV_END. Saves what is due, and fails if any recording could not be written. */
int flight_finish(struct flight *flight, struct error *err);
