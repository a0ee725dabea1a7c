/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "capture/open_ios.h"

#define CHUNK_ITEMS 256
#define BUCKETS_PER_ITEM 4

/* These bound the time for one event, however many I/Os are open on one sector. */
#define MAX_STEPS 2048
#define MAX_CANDIDATES 64
#define MAX_TWIN_STEPS 4

static size_t nr_buckets(const struct open_ios *open)
{
	return 1ULL << (64 - open->shift);
}

static inline void slot_link(struct open_ios *open, struct slot *slot)
{
	struct slot **bucket = slot_bucket(open, slot->sector, slot->tag), *oldest = *bucket;

	if (likely(!oldest)) {
		*bucket = slot->next = slot->prev = slot;
		return;
	}
	slot->next = oldest;
	slot->prev = oldest->prev;
	oldest->prev->next = slot;
	oldest->prev = slot;
}

static inline void slot_unlink(struct open_ios *open, struct slot *slot)
{
	if (!slot->next)
		return;

	struct slot **bucket = slot_bucket(open, slot->sector, slot->tag);

	if (*bucket == slot)
		*bucket = slot->next == slot ? NULL : slot->next;
	slot->prev->next = slot->next;
	slot->next->prev = slot->prev;
	slot->next = NULL;
}

static inline void slot_move(struct open_ios *open, struct slot *slot, uint64_t sector,
			     uint32_t tag)
{
	if (slot->next && slot->sector == sector && slot->tag == tag)
		return;
	slot_unlink(open, slot);
	slot->sector = sector;
	slot->tag = tag;
	slot_link(open, slot);
}

static void rehash(struct open_ios *open, unsigned int shift)
{
	AUTO_FREE struct slot **old = open->buckets;
	size_t nr_old = old ? nr_buckets(open) : 0;

	open->shift = shift;
	open->buckets = xcalloc(nr_buckets(open), sizeof(*open->buckets));
	for (size_t i = 0; i < nr_old; i++) {
		if (old[i])
			old[i]->prev->next = NULL;
		for (struct slot *slot = old[i], *next; slot; slot = next) {
			next = slot->next;
			slot_link(open, slot);
		}
	}
}

void open_ios_init(struct open_ios *open)
{
	*open = (struct open_ios){ 0 };
	TAILQ_INIT(&open->by_age);
	rehash(open, 64 - 10);
}

void open_ios_destroy(struct open_ios *open)
{
	for (size_t i = 0; i < open->capacity / CHUNK_ITEMS; i++)
		free(open->chunks[i]);
	free(open->chunks);
	free(open->buckets);
}

static __attribute_noinline__ struct item *grow(struct open_ios *open)
{
	size_t nr_chunks = open->capacity / CHUNK_ITEMS;
	struct item *chunk = xcalloc(CHUNK_ITEMS, sizeof(*chunk));

	open->chunks = xreallocarray(open->chunks, nr_chunks + 1, sizeof(*open->chunks));
	open->chunks[nr_chunks] = chunk;
	for (size_t i = 0; i < CHUNK_ITEMS; i++) {
		chunk[i].id = ++open->capacity;
		chunk[i].next = i + 1 < CHUNK_ITEMS ? &chunk[i + 1] : NULL;
	}
	if (open->capacity * BUCKETS_PER_ITEM > nr_buckets(open))
		rehash(open, open->shift - 1);
	return chunk;
}

struct item *item_new(struct open_ios *open)
{
	struct item *item = open->spare ?: grow(open);
	uint32_t id = item->id;

	open->spare = item->next;
	open->count++;
	/* A spare item is in no bucket, so its slots are clear already. */
	memset(&item->sector, 0, sizeof(*item) - offsetof(struct item, sector));
	item->id = id;
	item->epoch = open->epoch;
	TAILQ_INSERT_TAIL(&open->by_age, item, by_age);
	return item;
}

static void unplace(struct open_ios *open, struct item *item)
{
	slot_unlink(open, &item->by_start);
	slot_unlink(open, &item->by_end);
	TAILQ_REMOVE(&open->by_age, item, by_age);
}

static void release(struct open_ios *open, struct item *item)
{
	item->next = open->spare;
	open->spare = item;
	open->count--;
}

void item_drop_first_bio(struct open_ios *open, struct item *rq)
{
	struct item *bio = rq->first;

	rq->first = bio->next;
	bio->listed = false;
	if (bio != rq)
		release(open, bio);
}

void item_free(struct open_ios *open, struct item *item)
{
	while (item->first)
		item_drop_first_bio(open, item);
	unplace(open, item);
	release(open, item);
}

void item_place(struct open_ios *open, struct item *item, enum place place)
{
	uint64_t end = sector_after(item->sector, item->bytes);

	item->place = place;
	slot_move(open, &item->by_start, place == AT_BIO_END ? end : item->sector,
		  slot_tag(item->dev, item->op, place));
	if (place == AT_PENDING)
		slot_move(open, &item->by_end, end, slot_tag(item->dev, item->op, AT_PENDING_END));
	else
		slot_unlink(open, &item->by_end);
}

void item_list_self(struct item *item)
{
	item->first = item->last = item;
	item->bio_bytes = item->bytes;
	item->listed = true;
}

void item_join(struct open_ios *open, struct item *rq, struct item *other, bool in_front)
{
	if (in_front)
		rq->sector = other->sector;
	rq->bytes += other->bytes;
	if (!rq->first) {
		rq->first = other->first;
		rq->last = other->last;
	} else if (other->first && in_front) {
		other->last->next = rq->first;
		rq->first = other->first;
	} else if (other->first) {
		rq->last->next = other->first;
		rq->last = other->last;
	}
	unplace(open, other);
	if (!other->listed)
		release(open, other);
}

struct item *item_cut_tail(struct open_ios *open, struct item *rq, uint32_t keep_bytes)
{
	struct item *last = NULL;
	uint64_t bytes = 0;
	bool keeps_own = false;

	for (struct item *bio = rq->first; bio && bytes < keep_bytes; bio = bio->next) {
		bytes += bio->bio_bytes;
		keeps_own |= bio == rq;
		last = bio;
	}
	if (bytes != keep_bytes || !keeps_own || !last->next)
		return NULL;

	struct item *tail = item_new(open);

	tail->sector = sector_after(rq->sector, keep_bytes);
	tail->bytes = rq->bytes - keep_bytes;
	tail->dev = rq->dev;
	tail->op = rq->op;
	tail->lacks_request = true;
	tail->first = last->next;
	tail->last = rq->last;
	last->next = NULL;
	rq->last = last;
	rq->bytes = keep_bytes;
	item_place(open, rq, AT_PENDING);
	item_place(open, tail, AT_PENDING);
	return tail;
}

enum likelihood {
	LIKELY_WAITING = 1,
	LIKELY_OWN = 2, /* a task issues or adds to what it has just allocated */
	LIKELY_FRESH = 4,
};

__attribute_noinline__ struct item *open_ios_find(const struct open_ios *open,
						  const struct query *query)
{
	uint32_t tag = slot_tag(query->dev, query->op, query->place);
	struct slot *oldest = *slot_bucket(open, query->sector, tag), *slot = oldest;
	size_t offset = query->place == AT_PENDING_END ? offsetof(struct item, by_end) : 0;
	int best_score = -1, enough = LIKELY_FRESH | (query->by_pid ? LIKELY_OWN : 0);
	struct item *best = NULL;

	for (int steps = 0, candidates = 0; slot && steps < MAX_STEPS; steps++) {
		struct item *item = (struct item *)((char *)slot - offset);

		if (slot->sector == query->sector && slot->tag == tag &&
		    item->bytes >= query->min_bytes && item->bytes <= query->max_bytes &&
		    !(query->not_inserted && item->inserted)) {
			int score = (item->epoch == open->epoch ? LIKELY_FRESH : 0) |
				    (item->waits	     ? LIKELY_WAITING :
				     item->pid == query->pid ? enough & LIKELY_OWN :
							       0);

			if (score > best_score) {
				best = item;
				best_score = score;
			}
			if (score >= enough || ++candidates == MAX_CANDIDATES)
				break;
		}
		slot = slot->next == oldest ? NULL : slot->next;
	}
	return best;
}

bool item_has_twin(const struct item *item)
{
	const struct slot *own = &item->by_start, *slot = own->next;

	for (int steps = 0; slot != own && steps < MAX_TWIN_STEPS; steps++, slot = slot->next)
		if (slot->sector == own->sector && slot->tag == own->tag &&
		    ((const struct item *)slot)->bytes == item->bytes)
			return true;
	return false;
}
