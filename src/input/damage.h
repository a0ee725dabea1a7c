/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Records what is wrong with an input file. All faults are counted, and the first is kept as a
 * message.
 */
#pragma once

#include "input/source.h"
#include "model/event.h"

void damage_note(struct input_info *input, const char *fmt, ...) PRINTF(2, 3);

/*
 * Call this when a source has ended. Set `incomplete` if its contents show that more should have
 * followed. If the source ended early, this notes the reason and returns true.
 */
bool damage_note_end(struct input_info *input, const struct source *src, bool incomplete);

/* Tells the correlator that events of these types may be missing, up to until_ns. */
void damage_send_loss(const struct event_sink *sink, uint32_t types, uint64_t now_ns,
		      uint64_t until_ns);
