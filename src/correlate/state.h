/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the correlator's parts share. */
#pragma once

#include <sys/queue.h>

#include "correlate/timeline.h"
#include "util/table.h"

struct request;
struct disk_state;

/*
 * One struct bio of the kernel. A bio as it was queued is an origin, and holds the timeline. A
 * split adds a piece, which points to its origin; the origin is a piece too, of what is left of it.
 */
struct bio {
	struct table_entry entry; /* in the table until this piece ends */

	/* As a piece. */
	struct bio *origin;
	struct request *rq; /* the last request that listed it */
	struct bio *next_in_rq;
	uint64_t getrq_ns;
	uint64_t sector;
	uint32_t bytes;
	bool merged;	     /* it joined a request, alone or with the request that it had */
	bool getrq_inferred; /* the G was not seen, so getrq_ns is not its real time */
	bool placeholder;    /* first seen in a request's list, so even its size is unknown */
	bool announced;	     /* a clone's A has been seen, but not yet its Q */

	/* As an origin. */
	bool plain; /* it is in no request yet, and nothing unusual has happened: see plain.c */
	bool broken;
	bool silent;	/* the kernel will not report its end */
	bool handed_on; /* its address now stands for a bio on a lower device */
	bool ended;
	bool end_unknown; /* it shares a partly completed request with bios from before the trace */
	uint8_t height;	  /* how many bios lie above it */
	uint32_t open_pieces;
	uint32_t holds; /* itself until it ends, and each bio below it */
	uint64_t first_ns;
	uint64_t last_done_sector; /* the highest start of a piece that has ended */
	struct io_bio io;

	/* In a stack. */
	struct bio *upper;
	TAILQ_ENTRY(bio) on_disk; /* only on a bio-based device */
	uint64_t lower_since_ns;
	uint64_t extra_mark_ns;	     /* its disk's extra_ns when it last had nothing below */
	struct disk_state *extra_of; /* the array that made this bio for no single bio of its own */
	uint32_t open_lower;
	uint32_t cloned_bytes;
	uint16_t last_lower_disk;
	bool lower_unknown; /* the end of some bio below it was not seen */
};

enum request_state {
	RQ_HELD, /* by a plug, or by a flush sequence */
	RQ_QUEUED,
	RQ_ISSUED,
	RQ_ISSUED_UNSEEN, /* the driver holds it, but its D was before the trace or is lost */
};

struct request {
	struct table_entry entry;
	struct io_request io;
	struct bio *bios; /* those that have not ended, in order */
	uint64_t first_ns, last_ns;
	uint32_t left_bytes;
	uint8_t state;
	uint8_t last_event;
	bool has_start; /* no stage from before its first event is missing */
	bool was_issued;
	bool getrq_inferred;
	bool data_done;	 /* its data is written; a flush sequence will complete it again */
	bool refused;	 /* NVMe reported an error for it while the driver did not hold it */
	bool lost_track; /* it is not known which of its bios have ended */
	bool broken;
	bool plain; /* only plain.c has changed it, but for the driver's stages */
};

struct held {
	struct table_entry entry;
	uint64_t since_ns, sector;
	uint32_t bytes;
	struct owner owner;
};

/* The task that sent a passthrough command, which has no bio to tell. */
struct sender {
	struct table_entry entry; /* by the request */
	struct owner owner;
};

struct disk_state {
	uint16_t disk;
	uint8_t driver;
	bool bio_based, has_parity;
	uint32_t in_flight;
	/*
	 * RAID 5 and 6 send their members extra I/O, for parity and for the old data that it is
	 * computed from. This is how many such bios are open, and for how long any has been.
	 */
	uint32_t open_extra;
	uint64_t extra_ns, extra_since_ns;
	TAILQ_HEAD(bio_list, bio) open_bios;
};

struct timeline {
	struct io_observer out;
	struct io_observer pieces; /* only its `bio`, which may be NULL */
	struct plain_observer plain;
	struct table bios, requests, held, senders;
	uint64_t now_ns;
	uint64_t distrust_until_ns; /* what began by then may lack events without showing it */
	uint64_t loss_until_ns;	    /* the end of the last loss of any kind, or 0 */
	uint64_t lost_until_ns[NR_BLOCK_EVENTS];
	struct disk_state devices[MAX_DEVICES];
};

static inline struct disk_state *disk_of(struct timeline *tl, uint16_t dev)
{
	return &tl->devices[tl->devices[dev].disk];
}

static inline void counter(struct timeline *tl, uint16_t dev, enum counter what,
			   const struct event *ev)
{
	tl->out.counter(tl->out.ctx, dev, what, ev ? ev->op : OP_UNKNOWN, ev ? ev->flags : 0);
}

/*
 * An I/O with no Q began before the trace, unless events have been lost: then its Q may be one of
 * them.
 */
static inline enum completeness classify(const struct timeline *tl, bool broken, bool has_start,
					 uint64_t first_ns)
{
	if (broken || first_ns <= tl->distrust_until_ns)
		return IO_INCOMPLETE;
	if (has_start)
		return IO_WHOLE;
	return tl->loss_until_ns ? IO_INCOMPLETE : IO_BEGAN_EARLIER;
}

static __always_inline struct bio *bio_new(struct timeline *tl, uint64_t key,
					   const struct event *ev)
{
	struct bio *bio = table_add(&tl->bios, key, sizeof(*bio));

	bio->origin = bio;
	bio->open_pieces = bio->holds = bio->io.nr_pieces = 1;
	bio->first_ns = tl->now_ns;
	bio->sector = bio->io.sector = ev->sector;
	bio->bytes = bio->io.bytes = ev->bytes;
	bio->io.dev = ev->dev;
	bio->io.op = ev->op;
	bio->io.flags = ev->flags;
	return bio;
}

/* Whether a Q may be that of a plain I/O. */
static inline bool bio_starts_plain(const struct event *ev)
{
	return ev->op <= OP_WRITE && ev->bytes && !(ev->flags & IO_PREFLUSH);
}

/* plain.c */
void plain_on_queue(struct timeline *tl, const struct event *ev);
void plain_on_getrq(struct timeline *tl, const struct event *ev);
void plain_on_insert(struct timeline *tl, const struct event *ev);
void plain_on_issue(struct timeline *tl, const struct event *ev);
void plain_on_complete(struct timeline *tl, const struct event *ev);
struct plain_observer plain_expand(struct io_observer *observer); /* makes its five calls */

/* bios.c */
void bio_begin(struct timeline *tl, struct bio *bio, const struct event *ev);
void bio_end_piece(struct timeline *tl, struct bio *bio, const struct io_request *rq, int error);
void bio_end(struct timeline *tl, struct bio *origin, const struct io_request *rq);
void bio_give_up(struct timeline *tl, struct bio *bio, enum counter why);
void bio_put(struct timeline *tl, struct bio *bio);
void bio_on_queue(struct timeline *tl, const struct event *ev);
void bio_on_placed(struct timeline *tl, const struct event *ev);
void bio_on_split(struct timeline *tl, const struct event *ev);
void bio_on_done(struct timeline *tl, const struct event *ev);

/* timeline.c */
void timeline_handle(struct timeline *tl, const struct event *ev); /* the general path */
void held_release(struct timeline *tl, struct bio *bio);	   /* at its Q */

/* requests.c */
void request_give_up(struct timeline *tl, struct request *rq, enum counter why);
void request_on_insert(struct timeline *tl, const struct event *ev);
void request_on_issue(struct timeline *tl, const struct event *ev);
void request_on_requeue(struct timeline *tl, const struct event *ev);
void request_on_merge(struct timeline *tl, const struct event *ev);
void request_on_complete(struct timeline *tl, const struct event *ev);
void request_on_clone(struct timeline *tl, const struct event *ev);
void request_on_driver(struct timeline *tl, const struct event *ev);

/* stacks.c */
void stack_on_remap(struct timeline *tl, const struct event *ev);
/* Returns the bio as it is on the event's disk; or the same bio, if it cannot have moved there. */
struct bio *stack_on_unannounced_move(struct timeline *tl, struct bio *bio, const struct event *ev);
void stack_extra_changed(struct timeline *tl, struct disk_state *array, int change);
void stack_add_extra_time(struct timeline *tl, struct bio *upper);
void stack_lower_began(struct timeline *tl, struct bio *upper);
void stack_lower_ended(struct timeline *tl, struct bio *lower);
