/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Finds the titles of the processes that do I/O. Reading a command line can wait for the process's
 * memory, and so for the very disk that is traced. A thread of its own therefore reads them, and no
 * event waits for a title. All functions here are for the reader's thread.
 */
#pragma once

#include "model/event.h"
#include "os/thread.h"
#include "util/queue.h"

#define TITLE_SLOTS 4096

/* When to look at a process again. Pids that are equal modulo TITLE_SLOTS share a slot. */
struct title_slot {
	uint32_t pid;
	uint32_t pause_ms; /* between the last look-up and due_ns */
	uint64_t due_ns;
};

/* A zeroed struct looks nothing up. */
struct title_finder {
	struct title_slot slots[TITLE_SLOTS];
	bool has_title[TITLE_SLOTS];
	uint64_t busy_until_ns; /* a token bucket, which limits the rate of look-ups */
	struct work_queue *thread;
	struct queue pending; /* the look-ups, oldest first */
};

void title_finder_start(struct title_finder *finder);
void title_finder_free(struct title_finder *finder);

void title_finder_ask(struct title_finder *finder, uint32_t pid, uint64_t time_ns);

/* Call this for each I/O that a process queues. */
static inline void title_finder_note(struct title_finder *finder, uint32_t pid, uint64_t time_ns)
{
	const struct title_slot *slot = &finder->slots[pid % TITLE_SLOTS];

	if (unlikely(time_ns >= slot->due_ns || slot->pid != pid))
		title_finder_ask(finder, pid, time_ns);
}

/* Takes the next title that has been found. Returns false if there is none yet. */
bool title_finder_next(struct title_finder *finder, struct process_title *title);

/*
 * Extracts the title from the contents of /proc/PID/cmdline. It leaves out all that may be an
 * argument or is known to change often, and gives an empty text if nothing else remains.
 */
void title_from_cmdline(const char *cmdline, size_t size, char title[TITLE_BYTES]);
