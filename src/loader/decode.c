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

/* What lasts from one record to the next. */
struct decoder {
	struct loader *loader;
	struct merge *merge;
	/* The op and flags of ev, as wire_kind() gives them. Most records repeat them. */
	uint32_t kind;
	uint32_t kind_mask; /* leaves out the flags that have no name */
	bool adjusts;	    /* events need more than their own record */
	struct event ev;
};

static inline uint32_t wire_kind(const struct wire_event *wire)
{
	return wire->op | wire->status << 8 | (uint32_t)wire->flags << 16;
}

static __attribute_noinline__ void decode_kind(struct decoder *decoder,
					       const struct wire_event *wire)
{
	const struct kernel *kernel = &decoder->loader->kernel;

	decoder->kind = wire_kind(wire) & decoder->kind_mask;
	decoder->ev.op = kernel->op[wire->op];
	decoder->ev.flags = decode_flags(kernel, wire->op, wire->flags);
}

static __attribute_noinline__ void adjust(struct decoder *decoder, const struct ring_cursor *ring)
{
	if (decoder->loader->kernel.config.every_owner)
		decoder->ev.owner = &ring->owner;
	if (decoder->loader->partition_by_sector)
		decoder->ev.dev = partition_at(decoder->loader->topo, &decoder->ev);
}

static __always_inline void decode_bios(struct decoder *decoder, struct ring_cursor *ring,
					const struct wire_event *wire)
{
	struct event *ev = &decoder->ev;

	ev->nr_bios = wire->bio != 0;
	ev->bios = &ev->bio;
	if (unlikely(wire->nr_more) && wire->bio) {
		ev->nr_bios = merge_read_bios(decoder->merge, ring, wire);
		ev->bios = decoder->merge->bios;
	}
}

/* For an event at which a bio arrives, whose owner is always known. */
static __always_inline void decode_owner(struct decoder *decoder, const struct ring_cursor *ring)
{
	decoder->ev.owner = &ring->owner;
	resolver_note_owner(decoder->loader->resolver, &ring->owner, decoder->ev.time_ns);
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

static __always_inline void decode_record(void *ctx, struct ring_cursor *ring,
					  const struct wire_event *wire, uint64_t time_ns)
{
	struct decoder *decoder = ctx;
	struct loader *loader = decoder->loader;
	const struct kernel *kernel = &loader->kernel;
	struct event *ev = &decoder->ev;

	if (unlikely((wire_kind(wire) & decoder->kind_mask) != decoder->kind))
		decode_kind(decoder, wire);
	memset(&ev->done_bytes, 0, sizeof(*ev) - offsetof(struct event, done_bytes));
	ev->time_ns = time_ns;
	ev->type = wire->type;
	ev->marks = wire->marks;
	ev->dev = wire->dev;
	ev->cpu = ring->cpu;
	ev->sector = wire->sector;
	ev->bytes = wire->bytes;
	ev->bio = wire->bio;
	ev->rq = wire->rq;

	switch (wire->type) {
	case WIRE_QUEUE:
	case WIRE_THROTTLE:
		ev->cookie = wire->cookie;
		ev->rq = 0;
		title_finder_note(&loader->titles, ring->owner.pid, time_ns);
		ring->owner.file =
			file_finder_id(&loader->files, wire->file, ring->owner.pid, time_ns);
		decode_owner(decoder, ring);
		break;
	case WIRE_INSERT:
	case WIRE_ISSUE:
		if (unlikely(ev->op == OP_PASSTHROUGH)) {
			ring->owner.file = 0;
			ev->owner = &ring->owner;
		}
		decode_bios(decoder, ring, wire);
		break;
	case WIRE_REQUEUE:
	case WIRE_RQ_MERGE:
		decode_bios(decoder, ring, wire);
		break;
	case WIRE_COMPLETE:
		ev->done_bytes = MIN(wire->done_bytes, wire->bytes);
		if (unlikely(wire->marks & WIRE_NEVER_ISSUED)) {
			ev->done_bytes = wire->bytes;
			decode_bios(decoder, ring, wire);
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
		decode_owner(decoder, ring);
		break;
	}
	if (unlikely(decoder->adjusts))
		adjust(decoder, ring);
	event_send(&loader->resolver->input, ev);
}

HOT void decode_records(struct loader *loader, struct merge *merge)
{
	uint16_t flags = OPF_NAMED >> WIRE_FLAGS_SHIFT | loader->kernel.polled_flag;
	struct decoder decoder = {
		.loader = loader,
		.merge = merge,
		.kind = UINT32_MAX,
		.kind_mask = wire_kind(&(struct wire_event){ .op = UINT8_MAX, .flags = flags }),
		.adjusts = loader->kernel.config.every_owner || loader->partition_by_sector,
	};

	merge_run(merge, decode_record, &decoder);
}
