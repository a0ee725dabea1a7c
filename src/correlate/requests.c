/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The life of a request: inserted, issued, requeued, absorbed, completed. */
#include "correlate/state.h"

/* Passthrough commands and clones have bios too, but those were never queued. */
static bool follows_bios(const struct request *rq)
{
	return rq->io.op != OP_PASSTHROUGH && rq->io.op != OP_FLUSH && !rq->io.is_clone &&
	       !rq->lost_track;
}

static bool is_issued(const struct request *rq)
{
	return rq->state >= RQ_ISSUED;
}

static struct sender *sender_of(const struct timeline *tl, const struct request *rq)
{
	return unlikely(rq->io.op == OP_PASSTHROUGH) ? table_find(&tl->senders, rq->entry.key) :
						       NULL;
}

static struct request *request_new(struct timeline *tl, const struct event *ev)
{
	struct request *rq = table_add(&tl->requests, ev->rq, sizeof(*rq));

	rq->first_ns = tl->now_ns;
	rq->io.dev = ev->dev;
	rq->io.op = ev->op;
	rq->io.flags = ev->flags;
	rq->io.sector = ev->sector;
	rq->io.bytes = rq->left_bytes = ev->bytes;
	rq->has_start = !follows_bios(rq) && (ev->type == EV_INSERT || ev->type == EV_ISSUE);
	if (unlikely(ev->op == OP_PASSTHROUGH) && rq->has_start && ev->owner) {
		struct sender *sender = table_add(&tl->senders, ev->rq, sizeof(*sender));

		sender->owner = *ev->owner;
	}
	return rq;
}

static void contradict(struct timeline *tl, struct request *rq)
{
	if (!rq->broken)
		counter(tl, rq->io.dev, COUNTER_CONTRADICTION, NULL);
	rq->broken = true;
}

static void set_state(struct timeline *tl, struct request *rq, enum request_state state)
{
	int queued = (state == RQ_QUEUED) - (rq->state == RQ_QUEUED);
	int in_flight = (state == RQ_ISSUED) - (rq->state == RQ_ISSUED);

	if (state == rq->state)
		return;
	rq->state = state;
	disk_of(tl, rq->io.dev)->in_flight += in_flight;
	tl->out.depth(tl->out.ctx, rq->io.dev, tl->now_ns, queued, in_flight);
}

static void note_event(struct timeline *tl, struct request *rq, const struct event *ev)
{
	rq->last_event = ev->type;
	rq->last_ns = tl->now_ns;
}

static struct bio *pop_bio(struct request *rq)
{
	struct bio *bio = rq->bios;

	if (bio) {
		rq->bios = bio->next_in_rq;
		bio->rq = NULL;
	}
	return bio;
}

static void request_free(struct timeline *tl, struct request *rq)
{
	struct sender *sender = sender_of(tl, rq);

	if (sender)
		table_delete(&tl->senders, &sender->entry);
	set_state(tl, rq, RQ_HELD);
	table_delete(&tl->requests, &rq->entry);
}

/*
 * Ends a request whose last C was not seen. It is not reported, since it may have been merged into
 * another.
 */
void request_give_up(struct timeline *tl, struct request *rq, enum counter why)
{
	counter(tl, rq->io.dev, why, NULL);
	if (!rq->bios)
		counter(tl, rq->io.dev, COUNTER_LOST_COMMAND, NULL);
	rq->io.completeness = IO_INCOMPLETE;
	rq->io.owner = NULL;
	for (struct bio *bio; (bio = pop_bio(rq));)
		bio_end_piece(tl, bio, &rq->io, 0);
	request_free(tl, rq);
}

/* A request only gains bios, at either end, until it is first completed. */
static bool list_continues(const struct request *rq, const struct event *ev)
{
	uint32_t i = 0;

	if (!rq->bios)
		return true;
	while (i < ev->nr_bios && ev->bios[i] != rq->bios->entry.key)
		i++;
	for (const struct bio *bio = rq->bios; bio; bio = bio->next_in_rq, i++)
		if (i >= ev->nr_bios || ev->bios[i] != bio->entry.key)
			return ev->marks & MARK_TRUNCATED && !bio->next_in_rq;
	return true;
}

/*
 * Finds the request that the event is about. If the event contradicts that request, its completion
 * was lost and its address has been reused.
 */
static struct request *find_request(struct timeline *tl, const struct event *ev, bool fits_issued)
{
	struct request *rq = table_find(&tl->requests, ev->rq);

	if (!rq)
		return NULL;
	rq->plain = false;

	bool same_kind = (rq->io.op == OP_PASSTHROUGH) == (ev->op == OP_PASSTHROUGH) &&
			 (rq->io.op == OP_FLUSH) == (ev->op == OP_FLUSH);
	bool same_bios = ev->nr_bios ? list_continues(rq, ev) :
				       !rq->bios || !ev->bio || ev->bio == rq->bios->entry.key ||
					       !is_issued(rq);

	if (likely(same_kind && same_bios && (fits_issued || !is_issued(rq)) &&
		   disk_of(tl, rq->io.dev) == disk_of(tl, ev->dev)))
		return rq;
	request_give_up(tl, rq, COUNTER_CONTRADICTION);
	return NULL;
}

/* Returns the listed bio, detached from any other request, or NULL if the list names it twice. */
static struct bio *claim_bio(struct timeline *tl, struct request *rq, uint64_t key,
			     const struct event *ev)
{
	struct bio *bio = table_find(&tl->bios, key);

	if (bio && bio->rq == rq)
		return NULL;
	if (bio && unlikely(bio->rq || bio->announced ||
			    disk_of(tl, bio->origin->io.dev) != disk_of(tl, ev->dev) ||
			    tl->devices[ev->dev].bio_based)) {
		bio_give_up(tl, bio, COUNTER_CONTRADICTION);
		bio = NULL;
	}
	if (unlikely(!bio)) {
		bio = bio_new(tl, key, ev);
		bio->placeholder = true;
		bio->bytes = bio->io.bytes = 0;
	}
	return bio;
}

/* The request takes its first stages, its kind and its partition from the bio that allocated it. */
static void adopt_lead(struct timeline *tl, struct request *rq, const struct bio *lead)
{
	const struct io_bio *queued = &lead->origin->io;

	rq->io.at[STAGE_QUEUE] = queued->queue_ns;
	rq->io.at[STAGE_GETRQ] = lead->getrq_ns;
	rq->getrq_inferred = lead->getrq_inferred;
	rq->io.flags = queued->flags;
	if (rq->state == RQ_HELD)
		rq->io.dev = queued->dev;
	rq->has_start = queued->queue_ns;
}

/* Makes the request's bios those of the event, and checks that they add up. */
static void set_bios(struct timeline *tl, struct request *rq, const struct event *ev,
		     const uint64_t *keys, uint32_t nr_keys)
{
	const struct bio *lead = NULL;
	struct bio **link = &rq->bios;
	uint32_t nr_leads = 0, nr_before = 0;
	uint64_t bytes = 0;
	bool all_known = true, all_placed = true;

	while (pop_bio(rq))
		nr_before++;
	for (uint32_t i = 0; i < nr_keys; i++) {
		struct bio *bio = claim_bio(tl, rq, keys[i], ev);

		if (unlikely(!bio)) {
			all_placed = false;
			continue;
		}
		bio->rq = rq;
		bio->plain = false;
		bio->next_in_rq = NULL;
		*link = bio;
		link = &bio->next_in_rq;
		bytes += bio->bytes;
		rq->first_ns = MIN(rq->first_ns, bio->origin->first_ns);
		rq->broken |= bio->origin->broken;
		if (bio->placeholder) {
			all_known = false;
		} else if (bio->getrq_ns && !bio->merged) {
			lead = bio;
			nr_leads++;
		} else if (!bio->merged && ev->op == OP_DISCARD && nr_keys > 1) {
			bio->merged = true;
			bio->origin->io.nr_merges[COUNTER_DISCARD_MERGE]++;
			counter(tl, ev->dev, COUNTER_DISCARD_MERGE, ev);
		} else {
			all_placed &= bio->merged;
		}
	}
	rq->io.nr_bios += nr_keys - MIN(nr_before, nr_keys);
	if (lead && !rq->io.at[STAGE_GETRQ])
		adopt_lead(tl, rq, lead);

	if (unlikely(ev->marks & MARK_TRUNCATED)) {
		counter(tl, ev->dev, COUNTER_TRUNCATED, ev);
		rq->broken = true;
	} else if (unlikely(!all_placed || nr_leads > 1 || bytes > ev->bytes ||
			    (all_known && (bytes != ev->bytes || !rq->io.at[STAGE_GETRQ])))) {
		contradict(tl, rq);
	}
	/* After lost events, the first stages may have been taken from the wrong bio. */
	rq->broken |= !all_known && tl->loss_until_ns;
}

/* At an event that lists the bios: merges may have grown the request since the last one. */
static void update(struct timeline *tl, struct request *rq, const struct event *ev)
{
	if (rq->io.bytes == rq->left_bytes)
		rq->io.sector = ev->sector;
	if (ev->bytes < rq->left_bytes)
		contradict(tl, rq);
	rq->io.bytes += ev->bytes - rq->left_bytes;
	if (follows_bios(rq) && ev->nr_bios &&
	    !(ev->nr_bios == 1 && rq->bios && ev->bytes == rq->left_bytes))
		set_bios(tl, rq, ev, ev->bios, ev->nr_bios);
	rq->left_bytes = ev->bytes;
	note_event(tl, rq, ev);
}

HOT void request_on_insert(struct timeline *tl, const struct event *ev)
{
	struct request *rq = find_request(tl, ev, false);

	if (rq && rq->last_event == EV_INSERT) {
		request_give_up(tl, rq, COUNTER_CONTRADICTION);
		rq = NULL;
	}
	rq = rq ?: request_new(tl, ev);
	update(tl, rq, ev);
	/* Only a G proves that no earlier I was missed. */
	if (!rq->io.at[STAGE_INSERT] && rq->bios && (!rq->io.nr_requeues || rq->io.at[STAGE_GETRQ]))
		rq->io.at[STAGE_INSERT] = tl->now_ns;
	set_state(tl, rq, RQ_QUEUED);
}

HOT void request_on_issue(struct timeline *tl, const struct event *ev)
{
	struct request *rq = find_request(tl, ev, false) ?: request_new(tl, ev);

	update(tl, rq, ev);
	set_state(tl, rq, RQ_ISSUED);
	rq->io.at[STAGE_ISSUE] = tl->now_ns;
	rq->io.depth = disk_of(tl, rq->io.dev)->in_flight;
	if (!rq->was_issued)
		tl->out.issue(tl->out.ctx, &rq->io);
	rq->was_issued = true;
}

/* R and C tell whether the driver holds the request, which exposes a missing D or R. */
static void check_issued(struct timeline *tl, struct request *rq, const struct event *ev)
{
	bool issued = !(ev->marks & MARK_NEVER_ISSUED) && !rq->refused;

	rq->refused = false;
	if (unlikely(issued != is_issued(rq)))
		contradict(tl, rq);
}

/* A request first met at R or C. If it was issued, that was before the trace or the D is lost. */
static struct request *request_met_late(struct timeline *tl, const struct event *ev)
{
	struct request *rq = request_new(tl, ev);
	const struct bio *first =
		ev->bio && follows_bios(rq) ? table_find(&tl->bios, ev->bio) : NULL;

	if (ev->marks & MARK_NEVER_ISSUED) {
		rq->has_start = !follows_bios(rq);
		return rq;
	}
	rq->state = RQ_ISSUED_UNSEEN;
	if (first || tl->loss_until_ns)
		contradict(tl, rq);
	return rq;
}

void request_on_requeue(struct timeline *tl, const struct event *ev)
{
	struct request *rq = find_request(tl, ev, true);

	if (rq)
		check_issued(tl, rq, ev);
	else
		rq = request_met_late(tl, ev);

	uint64_t *at = rq->io.at;

	update(tl, rq, ev);
	if (!rq->io.nr_requeues && at[STAGE_GETRQ])
		at[STAGE_FIRST_TRY] = at[STAGE_ISSUE] ?: tl->now_ns;
	at[STAGE_ISSUE] = at[STAGE_DRIVER_START] = at[STAGE_DRIVER_DONE] = 0;
	rq->io.nr_requeues++;
	set_state(tl, rq, RQ_QUEUED);
	counter(tl, rq->io.dev, COUNTER_REQUEUE, ev);
}

void request_on_merge(struct timeline *tl, const struct event *ev)
{
	struct request *rq = find_request(tl, ev, false) ?: request_new(tl, ev);

	update(tl, rq, ev);
	for (struct bio *bio; (bio = pop_bio(rq));) {
		bio->origin->io.nr_merges[COUNTER_RQ_MERGE] += !bio->merged;
		bio->merged = true;
		if (!(ev->marks & MARK_INFERRED))
			bio->origin->io.merge_ns = bio->origin->io.merge_ns ?: tl->now_ns;
		bio->origin->broken |= rq->broken;
	}
	counter(tl, rq->io.dev, COUNTER_RQ_MERGE, ev);
	request_free(tl, rq);
}

static void classify_request(struct timeline *tl, struct request *rq)
{
	const struct sender *sender = sender_of(tl, rq);
	const struct bio *lead = rq->bios;

	while (lead && lead->merged && lead->next_in_rq)
		lead = lead->next_in_rq;
	rq->io.owner = lead && lead->origin->io.queue_ns ? &lead->origin->io.owner : NULL;
	if (sender)
		rq->io.owner = &sender->owner;
	rq->io.completeness = classify(tl, rq->broken, rq->has_start, rq->first_ns);
}

/* The bios that a partial completion covers end at once, and their addresses may be reused. */
static void end_covered_bios(struct timeline *tl, struct request *rq, const struct event *ev)
{
	uint32_t done = ev->done_bytes;
	struct io_request so_far;

	classify_request(tl, rq);
	so_far = rq->io;
	so_far.at[STAGE_ANSWER] = so_far.at[STAGE_COMPLETE] = tl->now_ns;
	so_far.owner = NULL;
	/* After a bio of unknown size, it is not known which of the following bios have ended. */
	for (const struct bio *bio = rq->bios; bio && done; bio = bio->next_in_rq)
		rq->lost_track |= bio->placeholder;
	while (rq->lost_track && rq->bios) {
		rq->bios->origin->end_unknown = true;
		bio_end_piece(tl, pop_bio(rq), &so_far, 0);
	}
	while (rq->bios && rq->bios->bytes <= done && rq->bios->next_in_rq && done) {
		done -= rq->bios->bytes;
		bio_end_piece(tl, pop_bio(rq), &so_far, ev->error);
	}
	if (rq->bios && done) {
		rq->bios->bytes -= MIN(done, rq->bios->bytes);
		rq->bios->origin->io.error = rq->bios->origin->io.error ?: ev->error;
	}
}

/* NVMe multipath takes the bios back from a failed path, to send them down another. */
static void release_stolen_bios(struct request *rq)
{
	for (struct bio *bio; (bio = pop_bio(rq));) {
		bio->getrq_ns = 0;
		bio->merged = false;
	}
	rq->io.bytes -= rq->left_bytes;
	rq->left_bytes = 0;
}

static void finish(struct timeline *tl, struct request *rq, const struct event *ev)
{
	rq->io.at[STAGE_COMPLETE] = tl->now_ns;
	if (unlikely(rq->getrq_inferred))
		rq->io.at[STAGE_GETRQ] = 0;
	classify_request(tl, rq);
	tl->out.request(tl->out.ctx, &rq->io);
	if (!rq->bios && rq->io.completeness == IO_INCOMPLETE)
		counter(tl, rq->io.dev, COUNTER_LOST_COMMAND, ev);
	rq->io.owner = NULL; /* it points into a bio, which is freed below */
	for (struct bio *bio; (bio = pop_bio(rq));)
		bio_end_piece(tl, bio, &rq->io, ev->error);
	request_free(tl, rq);
}

HOT void request_on_complete(struct timeline *tl, const struct event *ev)
{
	struct request *rq = find_request(tl, ev, true);
	bool is_command = ev->op == OP_FLUSH || ev->op == OP_PASSTHROUGH;

	if (unlikely(!rq)) {
		/* dm-multipath completes a request once more, after its last byte. */
		bool is_empty = !ev->bio && !ev->bytes && !is_command;

		if (is_empty && tl->devices[ev->dev].driver != DRIVER_NVME)
			return;
		rq = request_met_late(tl, ev);
		/* An NVMe path that is down has given its bios back. */
		rq->has_start |= is_empty && (ev->marks & MARK_NEVER_ISSUED);
	} else if (!rq->data_done) {
		check_issued(tl, rq, ev);
	}

	if (ev->nr_bios && !rq->data_done)
		update(tl, rq, ev);
	else if (unlikely(!ev->bio && !ev->bytes && rq->bios))
		release_stolen_bios(rq);
	else if (unlikely(!rq->bios && ev->bio && follows_bios(rq)))
		set_bios(tl, rq, ev, &ev->bio, 1);
	if (unlikely(ev->bytes != rq->left_bytes))
		contradict(tl, rq);
	rq->left_bytes = ev->bytes - MIN(ev->done_bytes, ev->bytes);
	rq->io.error = rq->io.error ?: ev->error;
	note_event(tl, rq, ev);

	/* The flush request itself carries the mark too. */
	bool in_sequence = (ev->marks & MARK_FLUSH_STEP) && ev->op != OP_FLUSH;

	if (unlikely(rq->left_bytes)) {
		if (ev->done_bytes)
			counter(tl, rq->io.dev, COUNTER_PARTIAL, ev);
		if (!in_sequence)
			end_covered_bios(tl, rq, ev);
		return;
	}
	if (rq->state == RQ_ISSUED)
		rq->io.at[STAGE_ANSWER] = tl->now_ns;
	rq->data_done = true;
	set_state(tl, rq, RQ_HELD);
	if (!in_sequence)
		finish(tl, rq, ev);
}

void request_on_clone(struct timeline *tl, const struct event *ev)
{
	struct request *rq = table_find(&tl->requests, ev->rq);

	/* A clone that the path refuses ends without an event. */
	if (rq && rq->io.is_clone && rq->state != RQ_ISSUED)
		request_free(tl, rq);
	else if (rq)
		request_give_up(tl, rq, COUNTER_CONTRADICTION);
	rq = request_new(tl, ev);
	rq->io.is_clone = rq->has_start = true;
	note_event(tl, rq, ev);
}

void request_on_driver(struct timeline *tl, const struct event *ev)
{
	struct request *rq = table_find(&tl->requests, ev->rq);

	if (ev->type == EV_DRIVER_FAULT) {
		/* After a requeue, the request's own state no longer shows that it was refused. */
		if (rq && rq->io.nr_requeues && !is_issued(rq))
			rq->refused = tl->devices[ev->dev].driver == DRIVER_NVME;
		if ((uint32_t)ev->error < NR_FAULTS)
			counter(tl, rq ? rq->io.dev : ev->dev, COUNTER_DRIVER_ERROR + ev->error,
				ev);
		return;
	}
	if (!rq || rq->state != RQ_ISSUED)
		return;
	if (ev->type == EV_DRIVER_START)
		rq->io.at[STAGE_DRIVER_START] = tl->now_ns;
	else if (rq->io.at[STAGE_DRIVER_START] || tl->devices[ev->dev].driver != DRIVER_SCSI)
		rq->io.at[STAGE_DRIVER_DONE] = tl->now_ns;
	note_event(tl, rq, ev);
}
