/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Replaces the kernel addresses in a stream by small numbers, for recordings. An address keeps its
 * number for as long as the correlator tracks that number, so both streams give the same I/Os.
 */
#pragma once

#include "correlate/timeline.h"

struct renumberer;

/* The sink must feed the timeline. */
struct renumberer *renumberer_new(const struct event_sink *sink, const struct timeline *tl);
void renumberer_free(struct renumberer *renumberer); /* accepts NULL */
struct event_sink renumberer_sink(struct renumberer *renumberer);
