/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The titles of processes, as a stream has given them, in bounded memory. A zeroed struct is empty.
 */
#pragma once

#include "model/event.h"

#define RECENT_TITLES 2048 /* that are always kept */

struct known_title {
	struct process_title title;
	uint64_t number; /* counts up with each title that is given */
};

struct titles {
	struct known_title *known; /* in the order of their pids */
	size_t count, capacity;
	uint64_t nr_given;
	/* If this is set, an older title is kept too for as long as it returns true. */
	bool (*is_needed)(const void *ctx, const struct owner *process);
	const void *ctx;
};

void titles_free(struct titles *titles);

/* Takes an EV_TITLE. It replaces any earlier title of that pid. */
void titles_set(struct titles *titles, const struct process_title *title);

/* A copy for reading only. */
struct titles titles_copy(const struct titles *titles);

/* Empty if the process has none, or if the owner is a thread with a name of its own. */
const char *title_of(const struct titles *titles, const struct owner *owner);

/* The owner's title, or else its name. */
static inline const char *title_or_comm(const struct titles *titles, const struct owner *owner)
{
	const char *title = title_of(titles, owner);

	return *title ? title : owner->comm;
}
