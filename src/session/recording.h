/* SPDX-License-Identifier: GPL-2.0-or-later */
/* -w: saves the stream of a live trace on its way to the analysis. */
#pragma once

#include "cmd/options.h"
#include "model/event.h"

struct recording;

/* What recording_open() would refuse, for a dry run. Changes nothing on disk. */
int recording_check(const struct options *options, struct error *err);

/* Leaves *out NULL if there is no -w. */
int recording_open(const struct options *options, struct recording **out, struct error *err);

/* These all accept NULL. */
struct event_sink recording_sink(struct recording *recording, struct event_sink next);

/* Returns whether the run should go on. */
bool recording_tick(struct recording *recording, uint64_t elapsed_ns);

/* Fails if anything could not be written. */
int recording_close(struct recording **recording, struct error *err);
void recording_free(struct recording **recording);
