/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Makes events of the sleeps that bpf/sleeps.bpf.h times. It is all for the reader's thread. */
#pragma once

#include "sleep_wire.h"
#include "util/base.h"

struct loader;
struct sleep_reader;

/* Returns NULL if the loader's programs do not trace sleeps. The other functions accept that. */
struct sleep_reader *sleep_reader_new(struct loader *loader);
void sleep_reader_free(struct sleep_reader *reader);

/* Call this after EV_START. It times the tasks that are already asleep from now on. */
void sleep_reader_start(struct sleep_reader *reader);

/* Takes a WIRE_SLEEP record, with the slots that follow it. */
void sleep_reader_decode(struct sleep_reader *reader, const struct wire_event *head,
			 const struct wire_sleep *wire, uint64_t time_ns);

/*
 * Sends the count of lost sleeps. About once a second, or at once if a report is to follow, it also
 * has the programs write a record for each sleep that is still going on.
 */
void sleep_reader_poll(struct sleep_reader *reader, bool for_report);
