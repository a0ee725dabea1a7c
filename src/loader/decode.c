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

HOT void decode_record(void *ctx, const struct ring_record *record)
{
	struct loader *loader = ctx;
	const struct kernel *kernel = &loader->kernel;
	const struct wire_event *wire = record->wire;
	struct event ev = {
		.time_ns = record->time_ns,
		.type = wire->type,
		.op = kernel->op[wire->op],
		.flags = decode_flags(kernel, wire->op, wire->flags),
		.marks = wire->marks,
		.dev = wire->dev,
		.cpu = record->cpu,
		.sector = wire->sector,
		.bytes = wire->bytes,
		.nr_bios = record->nr_bios,
		.bios = record->bios,
		.bio = wire->bio,
		.rq = wire->rq,
		.owner = kernel->config.every_owner ? record->owner : NULL,
	};

	switch (wire->type) {
	case WIRE_COMPLETE:
		ev.done_bytes = wire->marks & WIRE_NEVER_ISSUED ?
					wire->bytes :
					MIN(wire->done_bytes, wire->bytes);
		ev.error = decode_completion_error(kernel, wire->status);
		break;
	case WIRE_BIO_DONE:
		ev.error = kernel->error[wire->status];
		break;
	case WIRE_DRIVER_FAULT:
		ev.error = wire->status;
		break;
	case WIRE_SPLIT:
		ev.parent = wire->parent;
		ev.rq = 0;
		break;
	case WIRE_RQ_REMAP:
		ev.from_dev = NO_DEVICE;
		break;
	case WIRE_REMAP:
		if (wire->marks & WIRE_FORWARDED)
			ev.parent = wire->parent;
		else
			ev.from_sector = wire->from_sector;
		ev.from_dev = wire->from_dev;
		ev.rq = 0;
		ev.owner = record->owner;
		resolver_note_owner(loader->resolver, ev.owner, ev.time_ns);
		break;
	case WIRE_QUEUE:
	case WIRE_THROTTLE:
		ev.cookie = wire->cookie;
		title_finder_note(&loader->titles, record->owner->pid, ev.time_ns);
		ev.rq = 0;
		ev.owner = record->owner;
		resolver_note_owner(loader->resolver, ev.owner, ev.time_ns);
		break;
	}
	if (unlikely(loader->partition_by_sector))
		ev.dev = partition_at(loader->topo, &ev);
	event_send(&loader->resolver->input, &ev);
}
