/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "loader/decode.h"

SAME(WIRE_COMPLETE, EV_COMPLETE);
SAME(WIRE_REMAP, EV_REMAP);
SAME(WIRE_NR_EVENTS, NR_BLOCK_EVENTS);
SAME(WIRE_NO_DEVICE, NO_DEVICE);
SAME(WIRE_TRUNCATED, MARK_TRUNCATED);
SAME(WIRE_NEVER_ISSUED, MARK_NEVER_ISSUED);
SAME(WIRE_FLUSH_STEP, MARK_FLUSH_STEP);
SAME(WIRE_FORWARDED, MARK_FORWARDED);
SAME(WIRE_TIMER, MARK_TIMER);
SAME(WIRE_SILENT_END, MARK_SILENT_END);
SAME(WIRE_FAULT_REJECTED, FAULT_REJECTED);
SAME(WIRE_FAULT_TIMEOUT, FAULT_TIMEOUT);
SAME(WIRE_COOKIE_TAG_SHIFT, JOB_COOKIE_TAG_SHIFT);

uint8_t decode_flags(const struct kernel *kernel, uint8_t op, uint16_t flags)
{
	uint32_t opf = (uint32_t)flags << WIRE_FLAGS_SHIFT;

	return (opf & OPF_SYNC ? IO_SYNC : 0) | (opf & OPF_META ? IO_META : 0) |
	       (opf & OPF_FUA ? IO_FUA : 0) | (opf & OPF_PREFLUSH ? IO_PREFLUSH : 0) |
	       (opf & OPF_READAHEAD ? IO_READAHEAD : 0) |
	       (flags & kernel->polled_flag ? IO_POLLED : 0) | (op & 1 ? IO_OUT : 0);
}

/*
 * On old kernels a bio does not say which partition it is for, so its sector decides. Those kernels
 * charge a partition's `stat` in the same way.
 */
static uint16_t partition_at(const struct topology *topo, const struct event *ev)
{
	if (!ev->bio || ev->op == OP_PASSTHROUGH)
		return ev->dev;
	for (size_t i = 0; i < topo->count; i++) {
		const struct device_info *part = &topo->devices[i].info;

		if (i != ev->dev && part->disk == ev->dev &&
		    ev->sector - part->start_sector < part->nr_sectors)
			return i;
	}
	return ev->dev;
}

/* The last event of one type. Most records differ from the last of their type in few fields. */
struct last_event {
	uint64_t
		header; /* of its record, if the next may reuse what that says; see wire_header() */
	struct event ev;
};

/* What lasts from one record to the next. */
struct decoder {
	struct loader *loader;
	struct merge *merge;
	const struct event_sink *sink;
	uint64_t header_mask; /* leaves out the flags that have no name */
	bool adjusts;	      /* events need more than their own record */
	struct last_event last[WIRE_COMPLETE + 1];
	struct event other;
};

#define NO_HEADER UINT64_MAX

/* The record's type, marks, device, op, status and flags, as one number. */
static inline uint64_t wire_header(const struct wire_event *wire)
{
	uint64_t header;

	memcpy(&header, (const char *)wire + offsetof(struct wire_event, type), sizeof(header));
	return header;
}

static __always_inline void decode_position(struct event *ev, const struct ring_cursor *ring,
					    const struct wire_event *wire, uint64_t time_ns)
{
	ev->time_ns = time_ns;
	ev->cpu = ring->cpu;
	ev->sector = wire->sector;
	ev->bytes = wire->bytes;
	ev->bio = wire->bio;
}

static __always_inline void decode_bios(struct merge *merge, struct event *ev,
					struct ring_cursor *ring, const struct wire_event *wire)
{
	ev->nr_bios = wire->bio != 0;
	ev->bios = &ev->bio;
	if (unlikely(wire->nr_more) && wire->bio) {
		ev->nr_bios = merge_read_bios(merge, ring, wire);
		ev->bios = merge->bios;
	}
}

/* For an event at which a bio arrives, whose owner is always known. */
static __always_inline void decode_owner(struct loader *loader, struct event *ev,
					 const struct ring_cursor *ring)
{
	ev->owner = &ring->owner;
	resolver_note_owner(loader->resolver, &ring->owner, ev->time_ns);
}

static __always_inline void decode_new_bio(struct loader *loader, struct event *ev,
					   struct ring_cursor *ring, const struct wire_event *wire)
{
	ev->cookie = wire->cookie;
	title_finder_note(&loader->titles, ring->owner.pid, ev->time_ns);
	ring->owner.file = file_finder_id(&loader->files, wire->file, ring->owner.pid, ev->time_ns);
	decode_owner(loader, ev, ring);
}

static __attribute__((noinline)) void decode_sleep(struct loader *loader, struct ring_cursor *ring,
						   const struct wire_event *wire, uint64_t time_ns)
{
	union {
		struct wire_sleep sleep;
		union wire_slot slots[WIRE_SLEEP_SLOTS];
	} copy;

	for (size_t i = 0; i < MIN(wire->nr_more, WIRE_SLEEP_SLOTS); i++)
		copy.slots[i] = *cursor_take(ring);
	sleep_reader_decode(loader->sleeps, wire, &copy.sleep, time_ns);
}

static __attribute_noinline__ HOT void decode_any(struct decoder *decoder, struct ring_cursor *ring,
						  const struct wire_event *wire, uint64_t time_ns)
{
	struct loader *loader = decoder->loader;
	const struct kernel *kernel = &loader->kernel;
	struct event *ev = &decoder->other;

	if (wire->type <= WIRE_COMPLETE) {
		struct last_event *last = &decoder->last[wire->type];
		bool is_usual = !decoder->adjusts && !(wire->marks & WIRE_NEVER_ISSUED) &&
				kernel->op[wire->op] != OP_PASSTHROUGH;

		last->header = is_usual ? wire_header(wire) & decoder->header_mask : NO_HEADER;
		ev = &last->ev;
	}
	event_clear(ev);
	ev->type = wire->type;
	ev->op = kernel->op[wire->op];
	ev->flags = decode_flags(kernel, wire->op, wire->flags);
	ev->marks = wire->marks;
	ev->dev = wire->dev;
	ev->rq = wire->rq;
	decode_position(ev, ring, wire, time_ns);

	switch (wire->type) {
	case WIRE_QUEUE:
	case WIRE_THROTTLE:
		ev->rq = 0;
		decode_new_bio(loader, ev, ring, wire);
		break;
	case WIRE_INSERT:
	case WIRE_ISSUE:
		if (unlikely(ev->op == OP_PASSTHROUGH)) {
			ring->owner.file = 0;
			ev->owner = &ring->owner;
		}
		decode_bios(decoder->merge, ev, ring, wire);
		break;
	case WIRE_REQUEUE:
	case WIRE_RQ_MERGE:
		decode_bios(decoder->merge, ev, ring, wire);
		break;
	case WIRE_COMPLETE:
		ev->done_bytes = MIN(wire->done_bytes, wire->bytes);
		if (unlikely(wire->marks & WIRE_NEVER_ISSUED)) {
			ev->done_bytes = wire->bytes;
			decode_bios(decoder->merge, ev, ring, wire);
		}
		if (unlikely(wire->status))
			ev->error = decode_completion_error(kernel, wire->status);
		break;
	case WIRE_SLEEP:
		decode_sleep(loader, ring, wire, time_ns);
		return;
	case WIRE_BIO_DONE:
		ev->error = kernel->error[wire->status];
		break;
	case WIRE_DRIVER_FAULT:
		ev->error = wire->status;
		break;
	case WIRE_SPLIT:
		ev->parent = wire->parent;
		ev->rq = 0;
		break;
	case WIRE_RQ_REMAP:
		ev->from_dev = NO_DEVICE;
		break;
	case WIRE_REMAP:
		if (wire->marks & WIRE_FORWARDED)
			ev->parent = wire->parent;
		else
			ev->from_sector = wire->from_sector;
		ev->from_dev = wire->from_dev;
		ev->rq = 0;
		ring->owner.file = 0; /* the correlator knows the bio from above */
		decode_owner(loader, ev, ring);
		break;
	}
	if (kernel->config.every_owner)
		ev->owner = &ring->owner;
	if (loader->partition_by_sector)
		ev->dev = partition_at(loader->topo, ev);
	event_send(decoder->sink, ev);
}

/*
 * Brings the last event of the type up to date and sends it, if the record has the same header.
 * `type` is a constant, so that each call is left with its own fields.
 */
static __always_inline bool decode_repeat(struct decoder *decoder, enum wire_type type,
					  struct ring_cursor *ring, const struct wire_event *wire,
					  uint64_t time_ns)
{
	struct event *ev = &decoder->last[type].ev;

	if (unlikely((wire_header(wire) & decoder->header_mask) != decoder->last[type].header))
		return false;
	decode_position(ev, ring, wire, time_ns);
	if (type == WIRE_QUEUE)
		decode_new_bio(decoder->loader, ev, ring, wire);
	else if (type != WIRE_GETRQ)
		ev->rq = wire->rq;
	if (type == WIRE_INSERT || type == WIRE_ISSUE)
		decode_bios(decoder->merge, ev, ring, wire);
	if (type == WIRE_COMPLETE)
		ev->done_bytes = MIN(wire->done_bytes, wire->bytes);
	event_send(decoder->sink, ev);
	return true;
}

static __always_inline void decode_record(void *ctx, struct ring_cursor *ring,
					  const struct wire_event *wire, uint64_t time_ns)
{
	bool is_done = false;

	if (wire->type == WIRE_QUEUE)
		is_done = decode_repeat(ctx, WIRE_QUEUE, ring, wire, time_ns);
	else if (wire->type == WIRE_GETRQ)
		is_done = decode_repeat(ctx, WIRE_GETRQ, ring, wire, time_ns);
	else if (wire->type == WIRE_ISSUE)
		is_done = decode_repeat(ctx, WIRE_ISSUE, ring, wire, time_ns);
	else if (wire->type == WIRE_COMPLETE)
		is_done = decode_repeat(ctx, WIRE_COMPLETE, ring, wire, time_ns);
	else if (wire->type == WIRE_INSERT)
		is_done = decode_repeat(ctx, WIRE_INSERT, ring, wire, time_ns);
	if (unlikely(!is_done))
		decode_any(ctx, ring, wire, time_ns);
}

HOT void decode_records(struct loader *loader, struct merge *merge)
{
	struct wire_event named = {
		.type = UINT8_MAX,
		.marks = UINT8_MAX,
		.dev = UINT16_MAX,
		.op = UINT8_MAX,
		.status = UINT8_MAX,
		.flags = OPF_NAMED >> WIRE_FLAGS_SHIFT | loader->kernel.polled_flag,
	};
	struct decoder decoder = {
		.loader = loader,
		.merge = merge,
		.sink = &loader->resolver->input,
		.header_mask = wire_header(&named),
		.adjusts = loader->kernel.config.every_owner || loader->partition_by_sector,
	};

	for (size_t type = 0; type < ARRAY_SIZE(decoder.last); type++)
		decoder.last[type].header = NO_HEADER;
	merge_run(merge, decode_record, &decoder);
}
