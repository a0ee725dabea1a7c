/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Records about bios: Q, X, G, M, F, and C on a device without requests. */
#include "capture/matcher_state.h"

/* These identities are above all that open_ios gives to items. */
#define UNKNOWN_BIO (1ULL << 32)
#define UNFOLLOWED_BIO(dev) (UNKNOWN_BIO + 1 + (dev))

static void send_remap(struct matcher *m, const struct remap *remap, uint64_t id)
{
	const struct match_device *from = table_find(&m->devices, remap->from_device);
	struct event ev = m->ev;

	if (!from || from == m->device)
		return;
	ev.type = EV_REMAP;
	ev.marks = 0;
	ev.bio = id;
	ev.from_dev = from->index;
	ev.from_sector = remap->from_sector;
	event_send(&m->sink, &ev);
}

/* Kernels before 4.12 queue the rest of a split bio a second time. */
static bool is_queued_again(const struct matcher *m, const struct blk_record *record)
{
	const struct item *bio =
		capture_has(m, BLK_SPLIT) ? match_exact(m, record, AT_QUEUED) : NULL;

	return bio && bio->is_rest && bio->pid == record->pid;
}

void match_queue(struct matcher *m, const struct blk_record *record)
{
	struct owner owner = match_owner(m, record);
	const struct remap *remap = take_remap(m->remaps, record);
	bool bio_based = m->device->bio_based;
	uint64_t id;

	if (unlikely(is_queued_again(m, record)))
		return;
	if (unlikely(bio_based && !capture_has(m, BLK_COMPLETE))) {
		id = UNFOLLOWED_BIO(m->ev.dev);
		m->ev.marks = MARK_SILENT_END;
	} else {
		struct item *bio = match_new_item(m, record);

		item_place(&m->open, bio, bio_based ? AT_BIO_END : AT_QUEUED);
		id = bio->id;
	}
	m->ev.owner = &owner;
	if (remap)
		send_remap(m, remap, id);
	match_send_bio(m, EV_QUEUE, id);
	m->ev.owner = NULL;
}

static struct item *orphan_bio(struct matcher *m, const struct blk_record *record)
{
	/* raid0 hands a bio on with an A, and no Q follows. */
	if (!take_remap(m->remaps, record))
		match_orphan(m, BLK_QUEUE);
	return match_new_item(m, record);
}

struct item *match_cut_front(struct matcher *m, struct item *rest, uint32_t bytes)
{
	struct item *front = item_new(&m->open);

	front->sector = rest->sector;
	front->bytes = bytes;
	front->pid = rest->pid;
	front->dev = rest->dev;
	front->op = rest->op;
	front->flags = rest->flags;
	rest->sector = sector_after(rest->sector, bytes);
	rest->bytes -= bytes;
	rest->is_rest = true;
	item_place(&m->open, front, AT_QUEUED);
	item_place(&m->open, rest, AT_QUEUED);

	struct event ev = match_inferred(m, EV_SPLIT, front);

	ev.marks = capture_has(m, BLK_SPLIT) ? 0 : MARK_INFERRED;
	ev.parent = rest->id;
	event_send(&m->sink, &ev);
	return front;
}

static struct item *find_longer(const struct matcher *m, const struct blk_record *record)
{
	if (!m->ev.bytes || m->ev.bytes == UINT32_MAX)
		return NULL;
	return match_find(m, record, AT_QUEUED, m->ev.sector, m->ev.bytes + 1, UINT32_MAX);
}

/* Finds the bio that a G, M or F is about. The X that created it may have been filtered out. */
static struct item *find_bio(struct matcher *m, const struct blk_record *record)
{
	struct item *bio = match_exact(m, record, AT_QUEUED);

	if (likely(bio) || capture_has(m, BLK_SPLIT))
		return bio;
	bio = find_longer(m, record);
	return bio ? match_cut_front(m, bio, m->ev.bytes) : NULL;
}

void match_split(struct matcher *m, const struct blk_record *record)
{
	struct item *rest = find_longer(m, record);

	m->device->has_splits = true;
	if (rest) {
		match_cut_front(m, rest, m->ev.bytes);
		return;
	}
	/*
	 * This event only counts the split. The pieces of a bio from before the trace begin at
	 * their G.
	 */
	m->ev.parent = UNKNOWN_BIO;
	match_send_bio(m, EV_SPLIT, UNKNOWN_BIO);
}

void match_getrq(struct matcher *m, const struct blk_record *record)
{
	struct item *bio = find_bio(m, record);

	/* Old kernels give a SCSI command a G, with no bio behind it. */
	if (!bio && !record->bytes && !(m->ev.flags & IO_PREFLUSH)) {
		m->device->has_bare_getrq |= !record->rare_op;
		return;
	}
	bio = bio ?: orphan_bio(m, record);
	bio->pid = record->pid;
	item_list_self(bio);
	item_place(&m->open, bio, AT_PENDING);
	match_send_bio(m, EV_GETRQ, bio->id);
}

/* Adds merged bios to the request that they touch. If none is known, its I or D will claim them. */
static void join_neighbour(struct matcher *m, const struct blk_record *record, struct item *part)
{
	bool in_front = record->action == BLK_FRONT_MERGE;
	uint32_t room = UINT32_MAX - part->bytes;
	struct item *rq = NULL;

	if (part->bytes >= SECTOR_BYTES)
		rq = in_front ? match_find(m, record, AT_PENDING,
					   sector_after(part->sector, part->bytes), 1, room) :
				match_find(m, record, AT_PENDING_END, part->sector, 1, room);
	if (rq)
		item_join(&m->open, rq, part, in_front);
	else
		part->lacks_request = true;
	item_place(&m->open, rq ?: part, AT_PENDING);
}

/* blktrace also writes an M when a whole request is merged into the one before it. */
void match_merge(struct matcher *m, const struct blk_record *record)
{
	bool back = record->action == BLK_BACK_MERGE;
	struct item *part = match_exact(m, record, AT_QUEUED);

	if (unlikely(!part) && back && (part = match_exact(m, record, AT_PENDING))) {
		m->ev.type = EV_RQ_MERGE;
		match_send_request(m, &m->ev, part);
	} else {
		part = part ?: find_bio(m, record) ?: orphan_bio(m, record);
		item_list_self(part);
		match_send_bio(m, back ? EV_BACK_MERGE : EV_FRONT_MERGE, part->id);
	}
	join_neighbour(m, record, part);
}

/*
 * A driver may have advanced the bio's start before ending it, so only its end sector is reliable.
 * One C covers several bios if the capture of a disk was filtered down to Q and C.
 */
void match_bio_end(struct matcher *m, const struct blk_record *record)
{
	uint32_t left = record->bytes;
	uint64_t end = sector_after(record->sector, left);
	struct item *bio;

	if (m->ev.op == OP_FLUSH)
		m->ev.op = OP_WRITE;
	bio = left ? match_find(m, record, AT_BIO_END, end, left, left) :
		     match_find(m, record, AT_BIO_END, 0, 0, 0);
	if (!bio && m->ev.op == OP_UNKNOWN)
		m->ev.op = OP_READ;
	while ((bio = bio ?: match_find(m, record, AT_BIO_END, end, 1, UINT32_MAX))) {
		m->ev.sector = end = bio->sector;
		m->ev.bytes = bio->bytes;
		left -= MIN(left, bio->bytes);
		match_send_bio(m, EV_BIO_DONE, bio->id);
		item_free(&m->open, bio);
		m->device->whole_ios++;
		if (!left)
			break;
		bio = NULL;
	}
}
