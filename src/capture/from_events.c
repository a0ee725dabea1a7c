/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "capture/from_events.h"

struct to_blk *to_blk_new(const struct blk_sink *sink)
{
	struct to_blk *converter = xcalloc(1, sizeof(*converter));

	converter->sink = *sink;
	table_init(&converter->names, sizeof(struct blk_name));
	table_init(&converter->sequences, sizeof(struct blk_sequence));
	return converter;
}

void to_blk_free(struct to_blk *converter)
{
	table_destroy(&converter->names);
	table_destroy(&converter->sequences);
	free(converter);
}

/* The SCSI and NVMe events have no counterpart. */
static const uint8_t actions[NR_BLOCK_EVENTS] = {
	[EV_QUEUE] = BLK_QUEUE,
	[EV_GETRQ] = BLK_GETRQ,
	[EV_INSERT] = BLK_INSERT,
	[EV_ISSUE] = BLK_ISSUE,
	[EV_COMPLETE] = BLK_COMPLETE,
	[EV_REQUEUE] = BLK_REQUEUE,
	[EV_SPLIT] = BLK_SPLIT,
	[EV_BACK_MERGE] = BLK_BACK_MERGE,
	[EV_FRONT_MERGE] = BLK_FRONT_MERGE,
	[EV_RQ_MERGE] = BLK_BACK_MERGE,
	[EV_BIO_DONE] = BLK_COMPLETE,
	[EV_REMAP] = BLK_REMAP,
	[EV_RQ_REMAP] = BLK_REMAP,
	[EV_PLUG] = BLK_PLUG,
	[EV_UNPLUG] = BLK_UNPLUG,
};

/* Sectors count from the start of the disk, so the records are the disk's. */
static uint32_t disk_number(const struct to_blk *converter, uint16_t dev)
{
	return converter->devices[converter->devices[dev].disk].number;
}

static uint32_t queued_by(struct to_blk *converter, uint64_t bio)
{
	const struct bio_owner *slot = &converter->owners[bio % TO_BLK_OWNER_SLOTS];

	return slot->bio == bio ? slot->tid : 0;
}

static uint32_t find_pid(struct to_blk *converter, const struct event *ev)
{
	if (ev->type == EV_QUEUE || ev->type == EV_REMAP || ev->type == EV_SPLIT) {
		uint32_t tid = ev->owner ? ev->owner->tid : queued_by(converter, ev->parent);

		converter->owners[ev->bio % TO_BLK_OWNER_SLOTS] =
			(struct bio_owner){ ev->bio, tid };
	}
	if (ev->owner)
		return ev->owner->tid;
	return actions[ev->type] == BLK_COMPLETE ? 0 : queued_by(converter, ev->bio);
}

static void send_name(struct to_blk *converter, const struct blk_record *event, const char *comm)
{
	struct blk_record record = blk_name_record(event, comm);

	if (blk_names_set(&converter->names, record.pid, record.comm))
		converter->sink.fn(converter->sink.ctx, &record);
}

static void describe_io(const struct to_blk *converter, const struct event *ev,
			struct blk_record *record)
{
	bool is_command = ev->op == OP_PASSTHROUGH;

	record->categories |= blk_categories(ev->op, ev->flags);
	record->sector = is_command || ev->sector == UINT64_MAX ? 0 : ev->sector;
	record->bytes = ev->type == EV_COMPLETE ? ev->done_bytes : ev->bytes;
	record->error = -(uint32_t)ev->error;
	if (ev->rq && record->action != BLK_REMAP)
		record->categories |= is_command ? BLK_TC_PC : BLK_TC_FS;
	if (ev->type == EV_SPLIT)
		record->number = ev->sector + ev->bytes / SECTOR_BYTES;
	if (record->action == BLK_REMAP) {
		record->to_device = record->device;
		record->from_sector = ev->from_sector;
		if (ev->from_dev != NO_DEVICE)
			record->from_device = converter->devices[ev->from_dev].number;
	}
}

static void convert(struct to_blk *converter, const struct event *ev)
{
	struct blk_record record = {
		.time_ns = ev->time_ns - MIN(ev->time_ns, converter->start_ns),
		.pid = find_pid(converter, ev),
		.device = disk_number(converter, ev->dev),
		.categories = blk_action_defs[actions[ev->type]].category,
		.cpu = ev->cpu,
		.action = actions[ev->type],
	};

	if (ev->type == EV_PLUG || ev->type == EV_UNPLUG) {
		record.categories |= BLK_TC_READ;
		record.number = ev->bytes;
		if (ev->marks & MARK_TIMER)
			record.action = BLK_TIMER_UNPLUG;
	} else {
		describe_io(converter, ev, &record);
	}
	if (ev->owner)
		send_name(converter, &record, ev->owner->comm);
	record.sequence = ++blk_sequence_of(&converter->sequences, &record)->last;
	converter->sink.fn(converter->sink.ctx, &record);
}

static void feed(void *ctx, const struct event *ev)
{
	struct to_blk *converter = ctx;

	if (likely(ev->type < NR_BLOCK_EVENTS)) {
		if (actions[ev->type])
			convert(converter, ev);
	} else if (ev->type == EV_DEVICE) {
		const struct device_info *info = ev->device;

		/* A hidden NVMe path has no number, but must differ from the other paths. */
		converter->devices[ev->dev].number =
			blk_device(info->major, info->major ? info->minor : ev->dev + 1U);
		converter->devices[ev->dev].disk = info->disk;
	} else if (ev->type == EV_START) {
		converter->start_ns = ev->time_ns;
	} else if (ev->type == EV_LOSS) {
		for (int type = 0; type < NR_BLOCK_EVENTS; type++)
			converter->lost_events += ev->loss->dropped[type] + ev->loss->missed[type];
	}
}

struct event_sink to_blk_sink(struct to_blk *converter)
{
	return (struct event_sink){ feed, converter };
}
