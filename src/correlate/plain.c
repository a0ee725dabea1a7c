/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The short path for a plain I/O: one read or write, as one bio in one request, with the events Q,
 * G, perhaps I, D and C. Almost every I/O is like that.
 *
 * Each function here checks that the event is the expected one, and then leaves the state that the
 * general handler would have left. So any event can go to the general handler in its place, and
 * there is nothing to convert. A general handler clears the `plain` flag of what it touches.
 * tests/unit/test_plain_path.c checks that the two paths agree.
 *
 * An object is only taken from a table's spares. If there is none, the general path grows the table
 * and enforces its bound.
 */
#include "correlate/state.h"

HOT void plain_on_queue(struct timeline *tl, const struct event *ev)
{
	if (unlikely(table_find(&tl->bios, ev->bio) || !tl->bios.spare || tl->held.nr_allocated ||
		     tl->devices[ev->dev].bio_based || !ev->owner)) {
		timeline_handle(tl, ev);
		return;
	}

	struct bio *bio = bio_new(tl, ev->bio, ev);

	bio->io.queue_ns = tl->now_ns;
	bio->io.cookie = ev->cookie;
	bio->io.owner = *ev->owner;
	bio->plain = bio_starts_plain(ev);
}

HOT void plain_on_getrq(struct timeline *tl, const struct event *ev)
{
	struct bio *bio = table_find(&tl->bios, ev->bio);

	if (likely(bio && bio->plain && !bio->getrq_ns && !ev->marks && bio->io.dev == ev->dev &&
		   bio->sector == ev->sector && bio->bytes == ev->bytes))
		bio->getrq_ns = tl->now_ns;
	else
		timeline_handle(tl, ev);
}

/* Makes the request for its first event, if that lists one plain bio that has had its G. */
static __always_inline struct request *begin_request(struct timeline *tl, const struct event *ev)
{
	struct bio *bio = table_find(&tl->bios, ev->bios[0]);

	if (unlikely(!bio || !bio->plain || !bio->getrq_ns || bio->io.dev != ev->dev ||
		     bio->io.op != ev->op || bio->bytes != ev->bytes || !tl->requests.spare))
		return NULL;

	struct request *rq = table_add(&tl->requests, ev->rq, sizeof(*rq));

	bio->rq = rq;
	bio->plain = false;
	rq->bios = bio;
	rq->first_ns = bio->first_ns;
	rq->has_start = rq->plain = true;
	rq->io.at[STAGE_QUEUE] = bio->io.queue_ns;
	rq->io.at[STAGE_GETRQ] = bio->getrq_ns;
	rq->io.bytes = rq->left_bytes = ev->bytes;
	rq->io.nr_bios = 1;
	rq->io.dev = ev->dev;
	rq->io.op = ev->op;
	rq->io.flags = bio->io.flags;
	return rq;
}

/* Whether the event is about this request, and the request is as it was. */
static __always_inline bool is_unchanged(const struct request *rq, const struct event *ev,
					 uint64_t bio, enum request_state state)
{
	return rq->plain && rq->state == state && rq->bios->entry.key == bio &&
	       rq->io.bytes == ev->bytes && rq->io.dev == ev->dev && rq->io.op == ev->op;
}

HOT void plain_on_insert(struct timeline *tl, const struct event *ev)
{
	struct request *rq = NULL;

	if (likely(ev->nr_bios == 1 && !ev->marks && !table_find(&tl->requests, ev->rq)))
		rq = begin_request(tl, ev);
	if (unlikely(!rq)) {
		timeline_handle(tl, ev);
		return;
	}
	rq->io.sector = ev->sector;
	rq->io.at[STAGE_INSERT] = rq->last_ns = tl->now_ns;
	rq->last_event = EV_INSERT;
	rq->state = RQ_QUEUED;
	tl->out.depth(tl->out.ctx, ev->dev, tl->now_ns, 1, 0);
}

HOT void plain_on_issue(struct timeline *tl, const struct event *ev)
{
	struct request *rq = table_find(&tl->requests, ev->rq);

	if (unlikely(ev->nr_bios != 1 || ev->marks) ||
	    (rq ? !is_unchanged(rq, ev, ev->bios[0], RQ_QUEUED) : !(rq = begin_request(tl, ev)))) {
		timeline_handle(tl, ev);
		return;
	}
	rq->io.sector = ev->sector;
	rq->io.at[STAGE_ISSUE] = rq->last_ns = tl->now_ns;
	rq->io.depth = ++disk_of(tl, ev->dev)->in_flight;
	rq->last_event = EV_ISSUE;
	rq->state = RQ_ISSUED;
	rq->was_issued = true;
	tl->plain.issue(tl->plain.ctx, &rq->io);
}

HOT void plain_on_complete(struct timeline *tl, const struct event *ev)
{
	struct request *rq = table_find(&tl->requests, ev->rq);

	if (unlikely(!rq || !is_unchanged(rq, ev, ev->bio, RQ_ISSUED) || ev->marks || ev->error ||
		     ev->nr_bios || ev->done_bytes != ev->bytes ||
		     rq->first_ns <= tl->distrust_until_ns)) {
		timeline_handle(tl, ev);
		return;
	}

	struct bio *bio = rq->bios;

	disk_of(tl, ev->dev)->in_flight--;
	rq->io.at[STAGE_ANSWER] = rq->io.at[STAGE_COMPLETE] = bio->io.end_ns = tl->now_ns;
	rq->io.owner = &bio->io.owner;
	bio->io.had_request = true;
	tl->plain.end(tl->plain.ctx, &bio->io, &rq->io);
	if (unlikely(bio->upper))
		stack_lower_ended(tl, bio);
	table_delete(&tl->requests, &rq->entry);
	table_delete(&tl->bios, &bio->entry);
}

static void expand_issue(void *ctx, const struct io_request *rq)
{
	const struct io_observer *out = ctx;

	out->depth(out->ctx, rq->dev, rq->at[STAGE_ISSUE], -(rq->at[STAGE_INSERT] != 0), 1);
	out->issue(out->ctx, rq);
}

static void expand_end(void *ctx, const struct io_bio *bio, const struct io_request *rq)
{
	const struct io_observer *out = ctx;

	out->depth(out->ctx, rq->dev, bio->end_ns, 0, -1);
	out->request(out->ctx, rq);
	out->bio(out->ctx, bio, rq);
}

struct plain_observer plain_expand(struct io_observer *observer)
{
	return (struct plain_observer){ observer, expand_issue, expand_end };
}
