/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Records about requests: I, D, R and C. */
#include "capture/matcher_state.h"

#define MAX_DISCARD_STEPS 1024
#define MAX_SEARCH_STEPS 1024

void match_send_request(struct matcher *m, struct event *ev, const struct item *rq)
{
	size_t count = 0;

	for (const struct item *bio = rq->first; bio; bio = bio->next) {
		if (unlikely(count == m->bios_capacity)) {
			m->bios_capacity = 2 * count + 64;
			m->bios = xreallocarray(m->bios, m->bios_capacity, sizeof(*m->bios));
		}
		m->bios[count++] = bio->id;
	}
	ev->rq = rq->id;
	ev->bio = count ? m->bios[0] : 0;
	ev->bios = m->bios;
	ev->nr_bios = count;
	event_send(&m->sink, ev);
}

/*
 * Handles a bio that appears in a request with no G, M or F. That is normal only for discards and
 * in filtered captures.
 */
static void place_unseen(struct matcher *m, struct item *bio, bool leads)
{
	struct event ev = match_inferred(m, leads ? EV_GETRQ : EV_BACK_MERGE, bio);

	if (leads ? !capture_has(m, BLK_GETRQ) :
		    !capture_has(m, BLK_BACK_MERGE) && bio->op != OP_DISCARD)
		event_send(&m->sink, &ev);
	item_list_self(bio);
}

/* Adds a part to the end of what has been put together so far, which may be nothing. */
static struct item *append_part(struct matcher *m, struct item *rq, struct item *part)
{
	if (part->place == AT_QUEUED) {
		place_unseen(m, part, !rq);
	} else if (rq && !part->lacks_request && rq->lacks_request) {
		item_join(&m->open, part, rq, true);
		rq = NULL;
	} else if (rq && !part->lacks_request) {
		/* Kernels before 5.9 have no record for this. */
		struct event ev = match_inferred(m, EV_RQ_MERGE, part);

		match_send_request(m, &ev, part);
	}
	if (rq)
		item_join(&m->open, rq, part, false);
	/* Move it aside, so that the search for further parts does not find it again. */
	item_place(&m->open, rq ?: part, AT_ISSUED);
	return rq ?: part;
}

/*
 * Finds an I/O that starts at `sector` and fits in `room`. A bio that lay between two requests may
 * have been joined to the wrong one.
 */
static struct item *find_part(struct matcher *m, const struct blk_record *record, uint64_t sector,
			      uint32_t room)
{
	struct item *part = match_find(m, record, AT_PENDING, sector, 1, room);

	part = part ?: match_find(m, record, AT_QUEUED, sector, 1, room);
	if (part)
		return part;
	part = match_find(m, record, AT_PENDING, sector, room, UINT32_MAX);
	if (part && item_cut_tail(&m->open, part, room))
		return part;
	part = match_find(m, record, AT_PENDING_END, sector_after(sector, room), room, UINT32_MAX);
	if (part && (part = item_cut_tail(&m->open, part, part->bytes - room)))
		return part;
	if (capture_has(m, BLK_GETRQ))
		return NULL;
	part = match_find(m, record, AT_QUEUED, sector, room, UINT32_MAX);
	return part ? match_cut_front(m, part, room) : NULL;
}

/*
 * Discards merge without a record and need not be adjacent, so take the next ones that belong to no
 * request.
 */
static void gather_discards(struct matcher *m, struct item *rq)
{
	struct item *part = TAILQ_NEXT(rq, by_age), *next;

	for (int steps = 0; part && steps < MAX_DISCARD_STEPS; steps++, part = next) {
		next = TAILQ_NEXT(part, by_age);
		if (part->dev == rq->dev && part->op == OP_DISCARD &&
		    part->bytes <= m->ev.bytes - rq->bytes &&
		    (part->place == AT_QUEUED ||
		     (part->place == AT_PENDING && part->lacks_request)))
			append_part(m, rq, part);
	}
}

/* A request that began before the trace, or whose beginning is lost or filtered out. */
static struct item *unknown_request(struct matcher *m, const struct blk_record *record)
{
	bool is_command = m->ev.op == OP_FLUSH || m->ev.op == OP_PASSTHROUGH;
	bool begins = record->action == BLK_INSERT || record->action == BLK_ISSUE;
	struct item *rq = match_new_item(m, record);

	if (begins && !is_command && take_remap(m->remaps, record)) {
		struct event clone = match_inferred(m, EV_RQ_REMAP, rq);

		clone.from_dev = NO_DEVICE;
		match_send_request(m, &clone, rq);
		return rq;
	}
	if (!begins && capture_has(m, BLK_ISSUE))
		match_orphan(m, BLK_ISSUE);
	else if (!is_command)
		match_orphan(m, BLK_QUEUE);
	/* One bio of unknown size stands for those that were not seen. */
	if (!is_command && capture_has(m, BLK_QUEUE)) {
		item_list_self(rq);
		rq->bio_bytes = 0;
	}
	return rq;
}

/* Puts the request together from whatever lies in its range. NULL if nothing does. */
static struct item *assemble(struct matcher *m, const struct blk_record *record)
{
	uint64_t start = m->ev.sector;
	uint32_t bytes = m->ev.bytes, have = 0;
	struct item *rq = NULL, *part = match_exact(m, record, AT_QUEUED);

	if (part)
		return append_part(m, NULL, part);
	if (m->ev.op == OP_PASSTHROUGH || !bytes)
		return NULL;
	while (have < bytes &&
	       (part = find_part(m, record, sector_after(start, have), bytes - have))) {
		rq = append_part(m, rq, part);
		have = rq->bytes;
	}
	if (rq && have < bytes && m->ev.op == OP_DISCARD)
		gather_discards(m, rq);
	if (rq && rq->bytes == bytes)
		return rq;

	/* The rest was queued before the trace, but later bios may have joined it at the end. */
	have = rq ? rq->bytes : 0;
	part = match_find(m, record, AT_PENDING_END, sector_after(start, bytes), 1, bytes - have);
	if (part && !part->lacks_request)
		part = NULL;
	if (!rq && !part)
		return NULL;

	struct item *unknown = unknown_request(m, record);

	unknown->bytes = bytes - have - (part ? part->bytes : 0);
	unknown->lacks_request = true;
	unknown->place = AT_PENDING;
	rq = append_part(m, rq, unknown);
	return part ? append_part(m, rq, part) : rq;
}

/* The request that the record is about, among those that the driver does not hold. */
static struct item *find_pending(struct matcher *m, const struct blk_record *record)
{
	struct item *rq = match_exact(m, record, AT_PENDING);

	if (unlikely(!rq))
		rq = assemble(m, record);
	if (likely(rq))
		rq->lacks_request = false;
	return rq;
}

static inline void dispatch(struct matcher *m, const struct blk_record *record, struct item *rq)
{
	rq = rq ?: unknown_request(m, record);
	rq->waits = rq->inserted = record->action == BLK_INSERT;
	item_place(&m->open, rq, rq->inserted ? AT_PENDING : AT_ISSUED);
	m->ev.type = rq->inserted ? EV_INSERT : EV_ISSUE;
	match_send_request(m, &m->ev, rq);
}

/* In text, the C of a command that writes has a W whether it has data or not. */
static bool is_empty_command(const struct blk_record *record)
{
	return !record->bytes && !record->unsized &&
	       (record->action != BLK_COMPLETE || !(record->categories & BLK_TC_WRITE));
}

/* Learns from a surveyed record of a passthrough command. */
void match_note_command(struct match_device *device, const struct blk_record *record)
{
	if (is_empty_command(record)) {
		device->empty_commands_end |= record->action == BLK_COMPLETE;
		device->nr_empty_commands += record->action == BLK_ISSUE;
	}
}

/*
 * Old kernels give no C to a command without data. They are those that give it a G. If the G was
 * filtered out, a second such command shows that the first did not hang.
 */
static bool never_ends(const struct match_device *device, const struct blk_record *record)
{
	return is_empty_command(record) && !device->empty_commands_end &&
	       (device->has_bare_getrq || device->nr_empty_commands > 1);
}

/* A command has no Q, so it belongs to the task that inserts it, or else to the one that issues it.
 */
static void dispatch_command(struct matcher *m, const struct blk_record *record)
{
	if (never_ends(m->device, record)) {
		m->input->endless_commands += record->action == BLK_ISSUE;
		return;
	}

	struct item *rq = find_pending(m, record);
	struct owner owner = match_owner(m, record);

	m->ev.owner = rq || !(owner.pid || *owner.comm) ? NULL : &owner;
	dispatch(m, record, rq);
	m->ev.owner = NULL;
}

/* I or D. */
void match_dispatch(struct matcher *m, const struct blk_record *record)
{
	if (unlikely(m->ev.op == OP_PASSTHROUGH))
		dispatch_command(m, record);
	else
		dispatch(m, record, find_pending(m, record));
}

/* Text gives no size when a command is requeued or completed, and at most says that it has one. */
static struct item *find_issued_command(const struct matcher *m, const struct blk_record *record)
{
	struct item *rq = record->unsized ? NULL : match_exact(m, record, AT_ISSUED);

	return rq ?: match_find(m, record, AT_ISSUED, 0, record->unsized, UINT32_MAX);
}

/* An append is issued at the start of its zone, and completes at the sector that it was given. */
static struct item *find_issued_append(const struct matcher *m)
{
	struct item *best = NULL, *rq = TAILQ_FIRST(&m->open.by_age);

	for (int steps = 0; rq && steps < MAX_SEARCH_STEPS; steps++, rq = TAILQ_NEXT(rq, by_age))
		if (rq->place == AT_ISSUED && rq->dev == m->ev.dev && rq->op == OP_ZONE_APPEND &&
		    rq->bytes == m->ev.bytes && rq->sector <= m->ev.sector &&
		    (!best || rq->sector > best->sector))
			best = rq;
	return best;
}

/* blkparse 1.3 prints the C of a piece of a split bio as if it began where the whole bio did. */
static struct item *find_issued_piece(const struct matcher *m)
{
	uint64_t end = sector_after(m->ev.sector, m->ev.bytes);
	struct item *rq = m->device->has_splits ? TAILQ_FIRST(&m->open.by_age) : NULL;

	for (int steps = 0; rq && steps < MAX_SEARCH_STEPS; steps++, rq = TAILQ_NEXT(rq, by_age))
		if (rq->place == AT_ISSUED && rq->dev == m->ev.dev && rq->op == m->ev.op &&
		    rq->bytes && rq->sector > m->ev.sector &&
		    sector_after(rq->sector, rq->bytes) == end)
			return rq;
	return NULL;
}

static struct item *find_issued(const struct matcher *m, const struct blk_record *record)
{
	if (unlikely(m->ev.op == OP_PASSTHROUGH))
		return find_issued_command(m, record);

	struct item *rq = match_exact(m, record, AT_ISSUED);

	return unlikely(!rq) && m->ev.op == OP_ZONE_APPEND ? find_issued_append(m) : rq;
}

void match_requeue(struct matcher *m, const struct blk_record *record)
{
	struct item *rq = find_issued(m, record);

	if (!rq && (rq = find_pending(m, record)))
		m->ev.marks = MARK_NEVER_ISSUED;
	rq = rq ?: unknown_request(m, record);
	rq->waits = true;
	rq->inserted = false;
	item_place(&m->open, rq, AT_PENDING);
	m->ev.type = EV_REQUEUE;
	m->ev.bytes = rq->bytes;
	match_send_request(m, &m->ev, rq);
}

/* The request keeps its last bio until it ends, as it does in the correlator. */
static void complete_part(struct matcher *m, struct item *rq, uint32_t done)
{
	rq->sector = sector_after(rq->sector, done);
	rq->bytes -= done;
	while (done && rq->first && rq->first->bio_bytes <= done && rq->first->next) {
		done -= rq->first->bio_bytes;
		item_drop_first_bio(&m->open, rq);
	}
	if (rq->first)
		rq->first->bio_bytes -= MIN(done, rq->first->bio_bytes);
	item_place(&m->open, rq, AT_ISSUED);
}

/*
 * The kernel's flush sequence strips the flags that it handles itself, and completes the request
 * twice.
 */
static bool flush_follows(const struct matcher *m, const struct item *rq)
{
	return rq->bytes && rq->flags & ~m->ev.flags & (IO_PREFLUSH | IO_FUA);
}

static void complete(struct matcher *m, struct item *rq, uint32_t done, bool was_issued)
{
	bool step = flush_follows(m, rq);
	struct event *ev = &m->ev;

	ev->type = EV_COMPLETE;
	ev->op = rq->op;
	ev->sector = rq->sector;
	ev->bytes = rq->bytes;
	ev->done_bytes = done;
	if (likely(was_issued)) {
		ev->marks = step ? MARK_FLUSH_STEP : 0;
		ev->rq = rq->id;
		ev->bio = rq->first ? rq->first->id : 0;
		event_send(&m->sink, ev);
	} else {
		/* If the preflush fails, this is the only C. */
		step &= !ev->error;
		ev->marks = MARK_NEVER_ISSUED | (step ? MARK_FLUSH_STEP : 0);
		match_send_request(m, ev, rq);
	}

	if (unlikely(done < rq->bytes)) {
		complete_part(m, rq, done);
	} else if (unlikely(step)) {
		rq->bytes = 0;
		item_place(&m->open, rq, AT_FLUSHING);
	} else {
		m->device->whole_ios++;
		item_free(&m->open, rq);
	}
}

/* Returns whether a C of no bytes was about a request that has data. */
static bool complete_nothing(struct matcher *m, const struct blk_record *record)
{
	struct item *rq = match_find(m, record, AT_FLUSHING, record->sector, 0, 0);
	enum io_op op = m->ev.op;

	if (rq) {
		complete(m, rq, 0, false);
		return true;
	}
	if (!record->sector || record->sector == UINT64_MAX)
		return false;

	/* SCSI completes zero bytes before it retries a command or fails it. */
	m->ev.op = op == OP_UNKNOWN ? OP_READ : op;
	rq = match_find(m, record, AT_ISSUED, record->sector, 1, UINT32_MAX);
	m->ev.op = op;
	if (rq)
		complete(m, rq, 0, true);
	return rq;
}

static void complete_unknown(struct matcher *m, const struct blk_record *record)
{
	bool is_command = m->ev.op == OP_FLUSH || m->ev.op == OP_PASSTHROUGH;

	/* This kernel ends them after all. The survey came too early to show it. */
	if (m->ev.op == OP_PASSTHROUGH && m->input->endless_commands &&
	    never_ends(m->device, record)) {
		m->device->empty_commands_end = true;
		m->input->endless_commands--;
	}

	if (!record->bytes && !is_command) {
		/* With a sector, it is the second C of a request that has been counted. */
		if (m->ev.op != OP_WRITE || (record->sector && record->sector != UINT64_MAX))
			return;
		m->ev.flags |= IO_PREFLUSH;
	}

	struct item *rq = unknown_request(m, record);

	/* The correlator ignores a C with no bytes and no bio. */
	if (!record->bytes && !is_command && !rq->first)
		item_list_self(rq);
	complete(m, rq, rq->bytes, true);
}

void match_complete(struct matcher *m, const struct blk_record *record)
{
	struct item *rq;

	m->ev.error = abs((int16_t)record->error);
	if (unlikely(m->device->bio_based)) {
		match_bio_end(m, record);
	} else if (likely(rq = find_issued(m, record))) {
		m->input->ambiguous += item_has_twin(rq);
		complete(m, rq, rq->bytes, true);
	} else if (!record->bytes && complete_nothing(m, record)) {
		return;
	} else if (record->bytes &&
		   (rq = match_find(m, record, AT_ISSUED, m->ev.sector, m->ev.bytes, UINT32_MAX))) {
		complete(m, rq, record->bytes, true);
	} else if ((rq = find_issued_piece(m))) {
		complete(m, rq, rq->bytes, true);
	} else if (record->error && (rq = match_exact(m, record, AT_QUEUED))) {
		match_send_bio(m, EV_BIO_DONE, rq->id);
		item_free(&m->open, rq);
	} else if ((rq = find_pending(m, record))) {
		/*
		 * Only a failed request or an empty flush ends without being issued. For any other,
		 * the D was lost.
		 */
		bool lost_issue = rq->bytes && !record->error && capture_has(m, BLK_ISSUE);

		if (lost_issue)
			m->open.epoch++;
		complete(m, rq, rq->bytes, lost_issue);
	} else {
		complete_unknown(m, record);
	}
}
