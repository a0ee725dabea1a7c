/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Counts the completions for which the kernel runs BPF programs. It shares no code with bpf/, and
 * keeps nothing about single requests, so that a fault in iolat cannot be repeated here.
 */
#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "counts.h"

#define OP_FLUSH 2
#define OP_DISCARD 3
#define OP_FIRST_PASSTHROUGH 32
#define MAX_BIOS 1024

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct gendisk {
	char disk_name[32];
};

struct request_queue {
	struct gendisk *disk;
};

struct bio {
	struct bio *bi_next;
};

struct request {
	struct request_queue *q;
	struct gendisk *rq_disk;
	unsigned int cmd_flags, __data_len;
	struct bio *bio;
	void *end_io;
};
#pragma clang attribute pop

char LICENSE[] SEC("license") = "GPL";

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 4096);
	__type(key, char[NAME_BYTES]);
	__type(value, struct counts);
} disks SEC(".maps");

static __always_inline struct counts *counts_of(struct request *rq)
{
	struct gendisk *disk = bpf_core_field_exists(rq->rq_disk) ? rq->rq_disk : rq->q->disk;
	char name[NAME_BYTES] = { 0 };

	if (!disk || (__u8)rq->cmd_flags >= OP_FIRST_PASSTHROUGH)
		return NULL;
	__builtin_memcpy(name, disk->disk_name, NAME_BYTES - 1);

	struct counts *counts = bpf_map_lookup_elem(&disks, name);

	if (counts)
		return counts;
	bpf_map_update_elem(&disks, name, &(struct counts){ 0 }, BPF_NOEXIST);
	return bpf_map_lookup_elem(&disks, name);
}

/* The block layer takes over end_io while a write is in a flush sequence. */
static __always_inline int in_sequence(struct request *rq)
{
	return rq->end_io && (__u8)rq->cmd_flags != OP_FLUSH;
}

SEC("tp_btf/block_rq_issue")
int witness_issue(__u64 *ctx)
{
	struct request *rq = (struct request *)ctx[0];
	struct counts *counts = counts_of(rq);

	if (counts)
		__sync_fetch_and_add(in_sequence(rq) ? &counts->open_in_sequence : &counts->open,
				     1);
	return 0;
}

SEC("tp_btf/block_rq_complete")
int witness_complete(__u64 *ctx)
{
	struct request *rq = (struct request *)ctx[0];
	struct counts *counts = counts_of(rq);
	__u32 done_bytes = ctx[2];
	__u8 op = rq->cmd_flags;
	enum group group = op == OP_FLUSH ? FLUSH : op == OP_DISCARD ? DISCARD : op & 1;

	if (!counts)
		return 0;
	__sync_fetch_and_add(&counts->sectors[group], done_bytes / 512);
	if (in_sequence(rq)) {
		__sync_fetch_and_add(&counts->open_in_sequence, -1);
		return 0;
	}
	/* The end of a flush sequence has no data left, and had no issue of its own. */
	if (rq->__data_len || group == FLUSH)
		__sync_fetch_and_add(&counts->open, -1);
	if (done_bytes < rq->__data_len)
		return 0;

	__u64 merges = 0;

	for (struct bio *bio = rq->bio; bio && merges < MAX_BIOS && (bio = bio->bi_next);)
		merges++;
	__sync_fetch_and_add(&counts->merges[group], merges);
	__sync_fetch_and_add(&counts->ios[group], 1);
	return 0;
}
