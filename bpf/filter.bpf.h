/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Finds the traced device that a bio, request or queue belongs to. Each function returns its index,
 * or WIRE_NO_DEVICE.
 */
#pragma once

#include "compat.bpf.h"

/* One flag opens and closes the window for all programs at once. */
volatile bool tracing;
struct wire_device devices[WIRE_TABLE_SIZE];

/* The paths of an NVMe multipath disk have no device number that userspace can see. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1); /* set by the loader */
	__type(key, struct wire_name);
	__type(value, __u16);
} hidden_disks SEC(".maps");

static __always_inline struct wire_device find_devt(__u32 devt)
{
#pragma nounroll
	for (__u32 probe = 0; probe < WIRE_TABLE_PROBES; probe++) {
		struct wire_device *entry = &devices[wire_table_slot(devt, probe)];

		if (!entry->devt)
			break;
		if (entry->devt == devt)
			return *entry;
	}
	return (struct wire_device){ .index = WIRE_NO_DEVICE };
}

static __always_inline __u16 find_hidden(struct gendisk *disk)
{
	if (!config.has_hidden_disks)
		return WIRE_NO_DEVICE;

	struct wire_name key = {};

	bpf_core_read_str(key.name, sizeof(key.name), &disk->disk_name);

	__u16 *index = bpf_map_lookup_elem(&hidden_disks, &key);

	return index ? *index : WIRE_NO_DEVICE;
}

/* If a bio is given, it decides which partition of the disk is meant. */
static __always_inline __u16 find_disk(struct gendisk *disk, struct bio *bio)
{
	struct wire_device whole = find_devt(wire_devt(disk->major, disk->first_minor));

	if (whole.index == WIRE_NO_DEVICE)
		return find_hidden(disk);
	if (!whole.has_partitions || !bio)
		return whole.index;

	__u16 part = find_devt(bio_devt(bio)).index;

	return part == WIRE_NO_DEVICE ? whole.index : part;
}

static __always_inline __u16 queue_device(struct request_queue *q)
{
	struct gendisk *disk = tracing ? queue_disk(q) : NULL;

	if (!disk)
		return WIRE_NO_DEVICE;

	__u32 devt = wire_devt(BPF_CORE_READ(disk, major), BPF_CORE_READ(disk, first_minor));
	__u16 index = find_devt(devt).index;

	return index == WIRE_NO_DEVICE ? find_hidden(disk) : index;
}

static __always_inline __u16 bio_device(struct bio *bio)
{
	return tracing ? find_disk(bio_disk(bio), bio) : WIRE_NO_DEVICE;
}

static __always_inline __u16 request_device(struct request *rq)
{
	if (!tracing)
		return WIRE_NO_DEVICE;

	struct gendisk *disk = request_disk(rq);

	return disk ? find_disk(disk, rq->bio) : queue_device(rq->q);
}
