/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Finds the traced device that a bio, request or queue belongs to. Each function returns its index,
 * or WIRE_NO_DEVICE.
 */
#pragma once

#include "compat.bpf.h"

_Static_assert(sizeof(struct wire_device) == 8 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
	       "find_disk() reads an entry as one number");

/* One flag opens and closes the window for all programs at once. */
volatile bool tracing;
struct wire_device devices[WIRE_TABLE_SIZE] __attribute__((aligned(8)));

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
	for (__u64 probe = 0; probe < WIRE_TABLE_PROBES; probe++) {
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
static __always_inline __u16 search_disk(struct gendisk *disk, __u32 devt, struct bio *bio)
{
	struct wire_device whole = find_devt(devt);

	if (whole.index == WIRE_NO_DEVICE)
		return find_hidden(disk);
	if (!whole.has_partitions || !bio)
		return whole.index;

	__u16 part = find_devt(bio_devt(bio)).index;

	return part == WIRE_NO_DEVICE ? whole.index : part;
}

/* The first place in the table nearly always has the answer, and one load fetches all of it. */
static __always_inline __u16 find_disk(struct gendisk *disk, struct bio *bio)
{
	__u64 devt = (__u64)(__u32)disk->major << 20 | (__u32)disk->first_minor;
	__u64 first = *(__u64 *)&devices[wire_table_slot(devt, 0)];

	if (!first)
		return find_hidden(disk);
	/* It is this disk, and none of its partitions is traced. */
	if (likely((first & 0xffff0000ffffffff) == devt))
		return first >> 32;
	return search_disk(disk, devt, bio);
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
