/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How readers note what is wrong with a file. The first fault is kept in words. */
#pragma once

#include "input/source.h"
#include "model/event.h"

void damage_note(struct input_info *input, const char *fmt, ...) PRINTF(2, 3);
void damage_note_cut(struct input_info *input, const struct source *src);

/* For a source that has ended. Notes why and returns true, if that was before its time. */
bool damage_note_source(struct input_info *input, const struct source *src);

/* Tells the correlator that events of these types may be missing, up to until_ns. */
void damage_send_loss(const struct event_sink *sink, uint32_t types, uint64_t now_ns,
		      uint64_t until_ns);
