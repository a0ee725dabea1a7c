/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The life of a bio: queued, split, placed in a request, ended. */
#include "correlate/state.h"

static bool is_on_bio_based(struct timeline *tl, const struct bio *origin)
{
	return origin->io.queue_ns && tl->devices[origin->io.dev].bio_based;
}

/* The bio arrives on its device: Q, or an A in its place. */
void bio_begin(struct timeline *tl, struct bio *bio, const struct event *ev)
{
	bio->io.queue_ns = tl->now_ns;
	if (ev->owner)
		bio->io.owner = *ev->owner;
	if (bio->upper) {
		/* The kernel cannot trace a forwarded bio, or one with pages of its own, to its
		 * file. */
		if (!bio->io.owner.file && bio->upper->io.owner.file)
			bio->io.owner = bio->upper->io.owner;
		stack_lower_began(tl, bio->upper);
	}
	if (unlikely(bio->extra_of))
		stack_extra_changed(tl, bio->extra_of, 1);
	if (!is_on_bio_based(tl, bio))
		return;
	stack_add_extra_time(tl, bio);
	bio->silent = ev->marks & MARK_SILENT_END;
	bio->last_lower_disk = NO_DEVICE;
	TAILQ_INSERT_TAIL(&disk_of(tl, bio->io.dev)->open_bios, bio, on_disk);
	if (!bio->silent)
		tl->out.depth(tl->out.ctx, bio->io.dev, tl->now_ns, 0, 1);
}

void bio_put(struct timeline *tl, struct bio *bio)
{
	if (!--bio->holds)
		table_release(&tl->bios, &bio->entry);
}

void bio_end(struct timeline *tl, struct bio *origin, const struct io_request *rq)
{
	struct io_bio *io = &origin->io;
	bool end_seen =
		!origin->broken && !origin->end_unknown && (!origin->silent || origin->handed_on);

	origin->ended = true;
	io->completeness = classify(tl, origin->broken, io->queue_ns && !origin->end_unknown,
				    origin->first_ns);
	io->end_ns = end_seen ? tl->now_ns : 0;
	if (origin->open_lower)
		io->lower_ns += tl->now_ns - origin->lower_since_ns;
	else if (unlikely(io->link))
		stack_add_extra_time(tl, origin);
	if (unlikely(origin->extra_of) && io->queue_ns)
		stack_extra_changed(tl, origin->extra_of, -1);
	if (origin->lower_unknown)
		io->link = LINK_NONE;
	if (is_on_bio_based(tl, origin)) {
		TAILQ_REMOVE(&disk_of(tl, io->dev)->open_bios, origin, on_disk);
		if (!origin->silent)
			tl->out.depth(tl->out.ctx, io->dev, tl->now_ns, 0, -1);
	}
	if (!origin->announced)
		tl->out.bio(tl->out.ctx, io, rq);
	if (origin->upper)
		stack_lower_ended(tl, origin);
	bio_put(tl, origin);
}

static void report_piece(struct timeline *tl, const struct bio *bio, const struct io_request *rq)
{
	struct io_bio piece = bio->origin->io;

	piece.sector = bio->sector;
	piece.bytes = bio->bytes;
	piece.nr_pieces = 1;
	piece.end_ns = tl->now_ns;
	piece.completeness = rq->completeness;
	tl->pieces.bio(tl->pieces.ctx, &piece, rq);
}

/* The piece must be in no request's list. */
void bio_end_piece(struct timeline *tl, struct bio *bio, const struct io_request *rq, int error)
{
	struct bio *origin = bio->origin;

	table_remove(&tl->bios, &bio->entry);
	if (bio->sector < origin->last_done_sector)
		origin->io.nr_late_pieces++;
	else
		origin->last_done_sector = bio->sector;
	origin->io.error = origin->io.error ?: error;
	origin->io.had_request |= rq != NULL;
	origin->broken |= rq && rq->completeness == IO_INCOMPLETE;
	if (unlikely(origin->io.nr_pieces > 1) && rq && tl->pieces.bio)
		report_piece(tl, bio, rq);
	if (bio != origin)
		table_release(&tl->bios, &bio->entry);
	if (!--origin->open_pieces)
		bio_end(tl, origin, rq);
}

/* Ends a bio whose real end was not seen, and the request that holds it. */
void bio_give_up(struct timeline *tl, struct bio *bio, enum counter why)
{
	if (bio->rq) {
		request_give_up(tl, bio->rq, why);
		return;
	}
	/* A clone can fail before its Q, which does not mean that events were lost. */
	if (!bio->announced && !bio->silent) {
		counter(tl, bio->origin->io.dev, why, NULL);
		bio->origin->broken = true;
	}
	bio_end_piece(tl, bio, NULL, 0);
}

HOT void bio_on_queue(struct timeline *tl, const struct event *ev)
{
	struct bio *bio = table_find(&tl->bios, ev->bio);

	if (likely(!bio)) {
		bio = bio_new(tl, ev->bio, ev);
	} else if (bio->announced && disk_of(tl, bio->io.dev) == disk_of(tl, ev->dev) &&
		   bio->bytes == ev->bytes && (bio->extra_of || !bio->upper->ended)) {
		/* Since its A, a partition may have moved it, and checks may have removed flags. */
		bio->announced = false;
		bio->sector = bio->io.sector = ev->sector;
		bio->io.dev = ev->dev;
		bio->io.flags = ev->flags;
	} else {
		bio_give_up(tl, bio, COUNTER_CONTRADICTION);
		bio = bio_new(tl, ev->bio, ev);
	}
	bio->io.cookie = ev->cookie;
	bio_begin(tl, bio, ev);
	if (unlikely(tl->held.nr_allocated))
		held_release(tl, bio);
	bio->plain = bio_starts_plain(ev) && bio->io.op == ev->op && !bio->io.held_ns &&
		     !bio->extra_of && !tl->devices[ev->dev].bio_based;
}

/* The bio under this key, if it can still be split or placed on the event's disk. */
static struct bio *find_unplaced(struct timeline *tl, uint64_t key, const struct event *ev)
{
	struct bio *bio = table_find(&tl->bios, key);

	if (bio)
		bio->plain = false;
	if (bio && unlikely(disk_of(tl, bio->origin->io.dev) != disk_of(tl, ev->dev)))
		bio = stack_on_unannounced_move(tl, bio, ev);
	if (bio && unlikely(bio->rq || bio->getrq_ns || bio->merged || bio->announced ||
			    disk_of(tl, bio->origin->io.dev) != disk_of(tl, ev->dev))) {
		bio_give_up(tl, bio, COUNTER_CONTRADICTION);
		return NULL;
	}
	return bio;
}

static void expect_range(struct timeline *tl, struct bio *bio, const struct event *ev, bool fits)
{
	/* An emulated zone append is given its sector on the way. */
	if (likely(fits && (bio->sector == ev->sector || bio->origin->io.op == OP_ZONE_APPEND)))
		return;
	counter(tl, ev->dev, COUNTER_CONTRADICTION, ev);
	bio->origin->broken = true;
}

/* G, M or F. */
HOT void bio_on_placed(struct timeline *tl, const struct event *ev)
{
	if (unlikely(tl->devices[ev->dev].bio_based))
		return;

	struct bio *bio = find_unplaced(tl, ev->bio, ev) ?: bio_new(tl, ev->bio, ev);

	expect_range(tl, bio, ev, bio->bytes == ev->bytes);
	bio->sector = ev->sector;
	bio->bytes = ev->bytes;
	if (ev->type == EV_GETRQ) {
		bio->getrq_ns = tl->now_ns;
		bio->getrq_inferred = ev->marks & MARK_INFERRED;
		return;
	}

	enum counter kind = ev->type == EV_BACK_MERGE ? COUNTER_BACK_MERGE : COUNTER_FRONT_MERGE;

	bio->merged = true;
	bio->origin->io.nr_merges[kind]++;
	if (!(ev->marks & MARK_INFERRED))
		bio->origin->io.merge_ns = bio->origin->io.merge_ns ?: tl->now_ns;
	counter(tl, ev->dev, kind, ev);
}

void bio_on_split(struct timeline *tl, const struct event *ev)
{
	counter(tl, ev->dev, COUNTER_SPLIT, ev);
	/*
	 * On a bio-based device the original ends only after all its pieces, so they need not be
	 * followed.
	 */
	if (tl->devices[ev->dev].bio_based || ev->bio == ev->parent)
		return;

	struct bio *stale = table_find(&tl->bios, ev->bio);

	if (stale)
		bio_give_up(tl, stale, COUNTER_CONTRADICTION);

	struct bio *rest = find_unplaced(tl, ev->parent, ev);
	struct bio *front = bio_new(tl, ev->bio, ev);

	if (!rest)
		return;
	expect_range(tl, rest, ev, ev->bytes < rest->bytes);
	rest->sector = ev->sector + ev->bytes / SECTOR_BYTES;
	rest->bytes -= MIN(ev->bytes, rest->bytes);
	front->origin = rest->origin;
	front->origin->open_pieces++;
	front->origin->io.nr_pieces++;
}

void bio_on_done(struct timeline *tl, const struct event *ev)
{
	struct bio *bio = table_find(&tl->bios, ev->bio);

	/*
	 * An unknown bio is a piece that md or dm cut off, or began before the trace. One in a
	 * request is NVMe multipath's early notice, and its C follows.
	 */
	if (!bio || bio->rq)
		return;
	if (bio->getrq_ns || bio->merged || bio->announced) {
		bio_give_up(tl, bio, COUNTER_CONTRADICTION);
		return;
	}
	bio_end_piece(tl, bio, NULL, ev->error);
}
