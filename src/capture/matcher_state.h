/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the matcher's parts share. */
#pragma once

#include "capture/matcher.h"
#include "capture/open_ios.h"

#define REMAP_SLOTS 256

struct match_device {
	struct table_entry entry; /* by blktrace's number */
	uint64_t whole_ios;
	uint32_t seen; /* BIT(action) for each that the capture is known to have for it */
	uint16_t index;
	bool bio_based;
	/* What the capture shows of commands that move no data. */
	bool empty_commands_end, has_bare_getrq, has_splits;
	uint32_t nr_empty_commands; /* issued, among the surveyed records */
	uint16_t nr_lower;
	uint16_t lower[MAX_LOWER];
};

/* An A, or a chain of them, that waits for the same task's Q. */
struct remap {
	uint64_t sector, from_sector;
	uint32_t pid, bytes;
	uint32_t from_device;
	bool valid;
};

struct matcher {
	struct event_sink sink;
	struct input_info *input;
	const char *name;
	struct table names; /* of struct blk_name */
	struct open_ios open;
	uint64_t now_ns; /* in the stream; 0 before EV_START */

	struct table devices;
	struct match_device *device; /* of the record at hand */
	size_t nr_devices;
	uint32_t seen; /* on any device */

	struct blk_record *held; /* while a new device is surveyed */
	size_t nr_held;

	struct remap remaps[REMAP_SLOTS]; /* by pid */
	uint64_t *bios;			  /* room for an event's list */
	size_t bios_capacity;

	/* Of the last read or write of some bytes, since most records repeat them. */
	uint16_t usual_categories;
	uint8_t usual_op, usual_flags;

	struct event ev; /* for the record at hand, without identities */
};

static inline bool capture_has(const struct matcher *m, enum blk_action action)
{
	return m->device->seen & BIT(action);
}

/* Looks for I/O of the record's device and operation. */
static inline struct item *match_find(const struct matcher *m, const struct blk_record *record,
				      enum place place, uint64_t sector, uint32_t min_bytes,
				      uint32_t max_bytes)
{
	struct query query = {
		.sector = sector,
		.min_bytes = min_bytes,
		.max_bytes = max_bytes,
		.pid = record->pid,
		.dev = m->ev.dev,
		.op = m->ev.op,
		.place = place,
		.by_pid = record->action != BLK_COMPLETE && place != AT_ISSUED,
		.not_inserted = record->action == BLK_INSERT,
	};

	return open_ios_find(&m->open, &query);
}

static __always_inline struct item *match_exact(const struct matcher *m,
						const struct blk_record *record, enum place place)
{
	struct item *item = open_ios_find_alone(&m->open, m->ev.sector, m->ev.dev, m->ev.op, place);

	if (likely(item && item->bytes == m->ev.bytes &&
		   !(item->inserted && record->action == BLK_INSERT)))
		return item;
	return match_find(m, record, place, m->ev.sector, m->ev.bytes, m->ev.bytes);
}

/* Creates an item with the range of the current record. */
static inline struct item *match_new_item(struct matcher *m, const struct blk_record *record)
{
	struct item *item = item_new(&m->open);

	item->sector = m->ev.sector;
	item->bytes = m->ev.bytes;
	item->pid = record->pid;
	item->dev = m->ev.dev;
	item->op = m->ev.op;
	item->flags = m->ev.flags;
	return item;
}

/* Sends the event of the record at hand, for this bio. */
static inline void match_send_bio(struct matcher *m, enum event_type type, uint64_t id)
{
	m->ev.type = type;
	m->ev.bio = id;
	event_send(&m->sink, &m->ev);
}

/* Returns an event about this item that must have happened, although the capture lacks it. */
static inline struct event match_inferred(const struct matcher *m, enum event_type type,
					  const struct item *item)
{
	return (struct event){
		.time_ns = m->now_ns,
		.type = type,
		.op = item->op,
		.flags = item->flags,
		.marks = MARK_INFERRED,
		.dev = item->dev,
		.cpu = m->ev.cpu,
		.sector = item->sector,
		.bytes = item->bytes,
		.bio = item->id,
	};
}

/* The task that is running at this record. */
static inline struct owner match_owner(const struct matcher *m, const struct blk_record *record)
{
	const struct blk_name *name = table_find(&m->names, record->pid);
	struct owner owner = { .pid = record->pid, .tid = record->pid, .cgroup = record->cgroup };

	if (likely(name)) {
		memcpy(owner.comm, name->comm, sizeof(owner.comm));
		owner.pid = name->tgid ?: record->pid;
	}
	return owner;
}

/* matcher.c */
void match_orphan(struct matcher *m, enum blk_action missing);
const struct remap *take_remap(struct remap *remaps, const struct blk_record *record);

/* matcher_bios.c */
void match_queue(struct matcher *m, const struct blk_record *record);
void match_getrq(struct matcher *m, const struct blk_record *record);
void match_merge(struct matcher *m, const struct blk_record *record);
void match_split(struct matcher *m, const struct blk_record *record);
void match_bio_end(struct matcher *m, const struct blk_record *record);
struct item *match_cut_front(struct matcher *m, struct item *rest, uint32_t bytes);

/* matcher_requests.c */
void match_note_command(struct match_device *device, const struct blk_record *record);
void match_send_request(struct matcher *m, struct event *ev, const struct item *rq);
void match_dispatch(struct matcher *m, const struct blk_record *record);
void match_requeue(struct matcher *m, const struct blk_record *record);
void match_complete(struct matcher *m, const struct blk_record *record);
