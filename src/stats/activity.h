/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What the disks have lately been busy with, and for whom. It tells what a sleep was behind.
 *
 * The time from one completion to the next is charged to the owner of the second. A cache flush is
 * charged to the process that wrote most since the flush before it.
 */
#pragma once

#include "model/calls.h"
#include "model/io.h"

struct activity;

struct activity *activity_new(void);
void activity_free(struct activity *activity); /* accepts NULL */

/* Takes each bio as it ends. `last` is the request that ended it, or NULL. */
void activity_add(struct activity *activity, uint16_t disk, const struct io_bio *bio,
		  const struct io_request *last);
/* The same in fewer instructions, for a plain I/O. */
void activity_add_plain(struct activity *activity, uint16_t disk, const struct io_bio *bio);

struct meanwhile {
	struct load_ahead ahead;
	uint64_t own_bytes, own_flushed_bytes; /* of the task's process, or of its file */
	uint64_t awaited_ns;		       /* the longest of those I/Os, and of the journal's */
	uint64_t journal_ns; /* for how long the journal had writes outstanding, at most */
};

/*
 * What the disk did during a piece of a sleep. The search for all tasks together may take only so
 * many steps for each bio, and the result is zeroed when it is over that.
 */
struct meanwhile activity_between(struct activity *activity, uint16_t disk,
				  const struct sleep *sleep);

/* Adds a load to another of the same program. */
void load_ahead_add(struct load_ahead *into, const struct load_ahead *from);
