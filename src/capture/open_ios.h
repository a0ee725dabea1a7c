/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The I/Os of a capture that have begun and not ended, indexed by their sector ranges. */
#pragma once

#include <sys/queue.h>

#include "util/base.h"

enum place {
	AT_QUEUED,	/* a bio that has no request yet, by its start */
	AT_BIO_END,	/* a bio of a device without requests, by its end */
	AT_PENDING,	/* a request that the driver does not hold, by its start */
	AT_PENDING_END, /* the same, by its end */
	AT_ISSUED,
	AT_FLUSHING, /* its data is written, and a flush must follow */
};

struct slot {
	struct slot *next, *prev; /* a ring, oldest first; NULL while not in the index */
	uint64_t sector;
	uint32_t tag;
};

/* A bio, which becomes a request at its G or else joins another's list of bios. */
struct item {
	struct slot by_start, by_end;
	TAILQ_ENTRY(item) by_age; /* until it joins a list */
	uint64_t sector;
	uint32_t bytes;
	uint32_t id; /* of the bio and of the request */
	uint32_t pid;
	uint32_t epoch;
	uint16_t dev;
	uint8_t op, flags;
	uint8_t place;
	bool is_rest;	    /* what a split left over */
	bool lacks_request; /* merged bios whose request is not known */
	bool waits;	    /* in a queue, after I or R */
	bool inserted;	    /* its last event was I */
	bool listed;	    /* as a bio, in its own list or another's */

	struct item *first, *last; /* as a request */
	struct item *next;	   /* as a bio in a list, or when spare */
	uint32_t bio_bytes;
};

struct open_ios {
	struct slot **buckets;
	unsigned int shift;
	uint32_t epoch; /* goes up at each loss: older items may have ended unseen */
	size_t count, capacity;
	struct item *spare;
	struct item **chunks;
	TAILQ_HEAD(, item) by_age;
};

struct query {
	uint64_t sector;
	uint32_t min_bytes, max_bytes;
	uint32_t pid; /* whose I/O it most likely is, if by_pid */
	uint16_t dev;
	uint8_t op;
	uint8_t place;
	bool by_pid;
	bool not_inserted;
};

void open_ios_init(struct open_ios *open);
void open_ios_destroy(struct open_ios *open);

/* Returns an item that is zeroed except for its id, and is in no index yet. */
struct item *item_new(struct open_ios *open);

/* Frees a request and its bios, or a lone bio. */
void item_free(struct open_ios *open, struct item *item);

/* Indexes the item under its current range. */
void item_place(struct open_ios *open, struct item *item, enum place place);

/* Makes a bio the only one in its own list. */
void item_list_self(struct item *item);

/* Moves the bios and the range of `other` to one end of the request, which must be placed anew. */
void item_join(struct open_ios *open, struct item *rq, struct item *other, bool in_front);

void item_drop_first_bio(struct open_ios *open, struct item *rq);

/*
 * Detaches the bios beyond keep_bytes as an item with no known request. Returns NULL unless those
 * are whole, merged bios.
 */
struct item *item_cut_tail(struct open_ios *open, struct item *rq, uint32_t keep_bytes);

/*
 * Returns the most likely match. It prefers one from after the last loss, then one of the same
 * process, then the oldest.
 */
struct item *open_ios_find(const struct open_ios *open, const struct query *query);

static inline uint32_t slot_tag(uint16_t dev, uint8_t op, enum place place)
{
	return (uint32_t)dev << 16 | op << 8 | place;
}

static inline struct slot **slot_bucket(const struct open_ios *open, uint64_t sector, uint32_t tag)
{
	uint64_t key = sector ^ (uint64_t)tag << 32;

	return &open->buckets[key * 0x9e3779b97f4a7c15ULL >> open->shift];
}

/* A quick search by the start: it finds an item only if no other could match as well. */
static inline struct item *open_ios_find_alone(const struct open_ios *open, uint64_t sector,
					       uint16_t dev, uint8_t op, enum place place)
{
	uint32_t tag = slot_tag(dev, op, place);
	struct slot *slot = *slot_bucket(open, sector, tag);

	return slot && slot->next == slot && slot->sector == sector && slot->tag == tag ?
		       (struct item *)slot :
		       NULL;
}

/* Whether a younger item is in the same index with the same range. */
bool item_has_twin(const struct item *item);

static inline uint64_t sector_after(uint64_t sector, uint32_t bytes)
{
	return sector + bytes / SECTOR_BYTES;
}
