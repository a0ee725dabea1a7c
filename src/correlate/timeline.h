/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The correlator: joins block events into requests and bios. It accepts any sequence of events with
 * valid device indexes, and marks an I/O as incomplete if its events may be missing.
 */
#pragma once

#include "model/io.h"

/* Beyond these the oldest are given up, and counted. */
#define TIMELINE_MAX_BIOS 131072
#define TIMELINE_MAX_REQUESTS 65536

struct timeline;

struct timeline *timeline_new(const struct io_observer *observer);
void timeline_free(struct timeline *tl); /* accepts NULL */

/* From now on, plain I/O goes to this observer, and not to the other. */
void timeline_observe_plain(struct timeline *tl, const struct plain_observer *observer);

/* Takes the whole stream. At EV_END it reports the unfinished I/Os. */
void timeline_feed(struct timeline *tl, const struct event *ev);

/* The same for a block event alone. It is quicker. */
void timeline_feed_block(struct timeline *tl, const struct event *ev);

/* Lists what is unfinished now, and goes on following it. */
void timeline_list_open(const struct timeline *tl,
			void (*take)(void *ctx, const struct io_open *io), void *ctx);

/* The bios and requests that it holds. */
size_t timeline_size(const struct timeline *tl);

/* Whether it knows a bio or a request by this identity. */
bool timeline_holds(const struct timeline *tl, uint64_t key);

/* Also reports each piece of a split bio as it ends, as if it were a bio of that size. */
void timeline_watch_pieces(struct timeline *tl,
			   void (*take)(void *ctx, const struct io_bio *piece,
					const struct io_request *last),
			   void *ctx);
