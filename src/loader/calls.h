/* SPDX-License-Identifier: GPL-2.0-or-later */
/* System calls: which is which, and which sleeps of a thread belong to one. */
#pragma once

#include "model/wait.h"
#include "sleep_wire.h"
#include "util/table.h"

/* Fills in wire_sleep_config.calls. */
void calls_describe(uint8_t calls[WIRE_NR_SYSCALLS]);

/* Beyond this many, the threads that are awake are forgotten. Their next sleep starts a call. */
#define MAX_CALLING_THREADS (2 * WIRE_SLEEPERS)

struct call_tracker {
	struct table threads;
	uint64_t last_id;
};

void call_tracker_init(struct call_tracker *tracker);
void call_tracker_destroy(struct call_tracker *tracker);

/*
 * Takes a sleep whose call, began_ns, until_ns and unfinished are set, and sets since_ns, call_id
 * and call_since_ns. entry_ns is when the call began, or 0 if that was not seen. Returns false if
 * all of the sleep's time has been sent already.
 */
bool call_tracker_place(struct call_tracker *tracker, uint64_t thread_key,
			const struct wire_sleep *wire, uint64_t entry_ns, struct sleep *sleep);
