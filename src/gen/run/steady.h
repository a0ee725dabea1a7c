/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * steadystate: counts the I/O of a job, or of a reporting group, in each second, and judges the
 * latest seconds. It reads the workers' events on their way to the sink, so it costs the workers
 * nothing.
 */
#pragma once

#include "gen/config/options.h"
#include "model/event.h"

struct steady_watch;

/* `job` is the id under which the outcome is sent. */
struct steady_watch *steady_watch_new(const struct steady_options *options, uint16_t job);
void steady_watch_free(struct steady_watch *watch);

/* Adds a thread. Its events must go to the returned sink, which passes them on to `next`. */
const struct event_sink *steady_watch_add(struct steady_watch *watch, struct event_sink next);

/* When the current second ends. UINT64_MAX before the first I/O and after the outcome. */
uint64_t steady_watch_due_ns(const struct steady_watch *watch);

/*
 * Ends the second, once all that was reaped in it has been sent. Returns whether the jobs have
 * reached the steady state. An EV_JOB_STEADY is sent then, or else after the last EV_JOB_END.
 */
bool steady_watch_tick(struct steady_watch *watch);
