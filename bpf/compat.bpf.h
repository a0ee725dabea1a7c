/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One accessor for each difference between kernels.
 *
 * Never load directly through a pointer that may be NULL, although the verifier allows it. On 5.10
 * that is a page fault, and the kernel can crash as it looks for the fix-up of a program that has
 * subprograms. Test the pointer, or use BPF_CORE_READ().
 */
#pragma once

#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "wire.h"

const volatile struct wire_config config;

#define ONCE(x) (*(volatile typeof(x) *)&(x))
#ifndef likely
#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)
#endif

/* An array that the loader sizes and maps. */
#define SHARED_ARRAY(name, element)                                                                \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_ARRAY);                                                  \
		__uint(map_flags, BPF_F_MMAPABLE);                                                 \
		__uint(max_entries, 1);                                                            \
		__uint(key_size, sizeof(__u32));                                                   \
		__uint(value_size, sizeof(element));                                               \
	} name SEC(".maps")

/*
 * Argument n, or n + skip if the condition holds. The verifier only allows constant offsets into
 * the context, so the compiler must not fold the two loads into one.
 */
#define ARG_IF(ctx, n, skip, condition)                                                            \
	({                                                                                         \
		__u64 arg_;                                                                        \
		if (condition)                                                                     \
			asm volatile("%0 = *(u64 *)(%1 + %2)"                                      \
				     : "=r"(arg_)                                                  \
				     : "r"(ctx), "i"(((n) + (skip)) * 8));                         \
		else                                                                               \
			asm volatile("%0 = *(u64 *)(%1 + %2)"                                      \
				     : "=r"(arg_)                                                  \
				     : "r"(ctx), "i"(8 * (n)));                                    \
		arg_;                                                                              \
	})

/* 5.11 dropped a leading queue argument, and 5.10.137 did so for the request tracepoints only. */
#define ARG(ctx, type, n) ARG_IF(ctx, n, 1, (config.queue_first >> (type)) % 2)

/* Until 5.11 the merge tracepoints passed the queue and the request too. */
#define MERGED_BIO(ctx) ((struct bio *)ARG_IF(ctx, 0, 2, config.merge_bio_third))

/* 5.12, "block: store a block_device pointer in struct bio". */
static __always_inline struct gendisk *bio_disk(struct bio *bio)
{
	if (bpf_core_field_exists(bio->bi_bdev))
		return bio->bi_bdev->bd_disk;
	return bio->bi_disk;
}

/*
 * Returns the partition or disk that was opened. Before 5.12 the bio no longer records that at Q,
 * and this returns 0.
 */
static __always_inline __u32 bio_devt(struct bio *bio)
{
	struct block_device *bdev = bpf_core_field_exists(bio->bi_bdev) ? bio->bi_bdev : NULL;

	return bdev ? bdev->bd_dev : 0;
}

/*
 * Before 5.14, "block: fix trace completion for chained bio", bio_endio() passed over the
 * tracepoint for a bio that is chained to another. That matters only on a disk without requests.
 * The same release removed bd_mutex, which therefore stands for the old behaviour.
 *
 * The address of bio_chain_endio() may be hidden, so a chained bio is known by its parent: a bio
 * that waits for it and for itself, on the same disk or on none yet.
 */
static __always_inline bool bio_ends_silently(struct bio *bio)
{
	if (!bpf_core_field_exists(struct block_device, bd_mutex) || bio_disk(bio)->queue->mq_ops)
		return false;

	struct bio *parent = BPF_CORE_READ(bio, bi_private);

	if (!parent || !(BPF_CORE_READ(parent, bi_flags) & config.bio_chain_flag) ||
	    BPF_CORE_READ(parent, __bi_remaining.counter) < 2 ||
	    BPF_CORE_READ(parent, __bi_cnt.counter) != 1)
		return false;

	struct gendisk *disk = bpf_core_field_exists(bio->bi_bdev) ?
				       BPF_CORE_READ(parent, bi_bdev, bd_disk) :
				       BPF_CORE_READ(parent, bi_disk);

	return !disk || disk == bio_disk(bio);
}

/*
 * 0 without CONFIG_BLK_CGROUP, and for a bio that belongs to no cgroup. A proposed change replaces
 * bi_blkg with bi_blkcg.
 */
static __always_inline __u64 bio_cgroup(struct bio *bio)
{
	struct blkcg *blkcg = NULL;

	if (bpf_core_field_exists(bio->bi_blkg)) {
		struct blkcg_gq *blkg = bio->bi_blkg;

		blkcg = blkg ? blkg->blkcg : NULL;
	} else if (bpf_core_field_exists(bio->bi_blkcg)) {
		blkcg = bio->bi_blkcg;
	}
	return blkcg ? blkcg->css.cgroup->kn->id : 0;
}

/*
 * 5.15, "block: add an explicit ->disk backpointer to the request_queue". Before that, the queue's
 * kobject hangs below that of the disk's struct device, which 5.11 moved from the gendisk to its
 * block_device. The result is only fit for bpf_probe_read_kernel().
 */
static __always_inline struct gendisk *queue_disk(struct request_queue *q)
{
	if (bpf_core_field_exists(q->disk))
		return BPF_CORE_READ(q, disk);

	char *kobj = (char *)BPF_CORE_READ(q, kobj.parent);

	if (kobj && config.disk_device_offset >= 0)
		return (void *)(kobj - config.disk_device_offset);
	if (!kobj || config.bdev_device_offset < 0)
		return NULL;

	struct block_device *bdev = (void *)(kobj - config.bdev_device_offset);

	return BPF_CORE_READ(bdev, bd_disk);
}

/*
 * Before 5.15 a passthrough command may name no disk, or a dummy disk of the sg driver. This then
 * returns NULL, and the caller must use queue_disk().
 */
static __always_inline struct gendisk *request_disk(struct request *rq)
{
	if (bpf_core_field_exists(struct request_queue, disk))
		return rq->q->disk;

	struct gendisk *disk = rq->rq_disk;

	return disk && disk->queue == rq->q ? disk : NULL;
}

/*
 * Whether the driver holds the request. From 5.12, NVMe marks a request as complete when it refuses
 * it for a path that is down; only starting it would have set its deadline.
 */
static __always_inline bool request_is_issued(struct request *rq)
{
	return rq->state != MQ_RQ_IDLE && rq->deadline;
}

/* The completion tracepoint passed a negative errno before it passed a blk_status_t. */
static __always_inline __u8 completion_status(__u64 arg)
{
	return config.complete_has_errno ? -(int)arg : arg;
}

/* SCSI and NVMe keep their state for a request directly behind it. */
static __always_inline __u64 request_size(void)
{
	return bpf_core_type_size(struct request);
}

static __always_inline struct upid *pid_at_level(struct pid *pid, __u32 level)
{
	return (void *)((__u64)pid + bpf_core_field_offset(struct pid, numbers) +
			(__u64)level * bpf_core_type_size(struct upid));
}
