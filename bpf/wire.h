/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the BPF programs and the loader share. docs/architecture.md explains the rings. */
#pragma once

#ifndef __VMLINUX_H__
#include <linux/types.h>
#endif

#include "files_wire.h"

/* The block events have the numbers of enum event_type. */
enum wire_type {
	WIRE_QUEUE,
	WIRE_GETRQ,
	WIRE_INSERT,
	WIRE_ISSUE,
	WIRE_COMPLETE,
	WIRE_REQUEUE,
	WIRE_SPLIT,
	WIRE_BACK_MERGE,
	WIRE_FRONT_MERGE,
	WIRE_RQ_MERGE,
	WIRE_BIO_DONE,
	WIRE_REMAP,
	WIRE_RQ_REMAP,
	WIRE_PLUG,
	WIRE_UNPLUG,
	WIRE_DRIVER_START,
	WIRE_DRIVER_DONE,
	WIRE_DRIVER_FAULT,
	WIRE_THROTTLE,
	WIRE_NR_EVENTS,
	WIRE_OWNER = WIRE_NR_EVENTS, /* holds for the ring's later events */
	WIRE_SLEEP,		     /* sleep_wire.h */
};

/* As in enum event_mark and enum driver_fault. */
#define WIRE_TRUNCATED 0x01
#define WIRE_NEVER_ISSUED 0x02
#define WIRE_FLUSH_STEP 0x04
#define WIRE_FORWARDED 0x08
#define WIRE_TIMER 0x10
#define WIRE_SILENT_END 0x20
#define WIRE_FAULT_ERROR 0
#define WIRE_FAULT_REJECTED 1
#define WIRE_FAULT_TIMEOUT 2

#define WIRE_FLAGS_SHIFT 11 /* REQ_SYNC: the lowest request flag that is reported */
#define WIRE_NO_DEVICE 0xffff
#define WIRE_MAX_DEVICES 4096

struct wire_event {
	__u64 time_ns;
	__u8 type;
	__u8 marks;
	__u16 dev;
	__u8 op;     /* the kernel's number */
	__u8 status; /* blk_status_t; an errno where the tracepoint passes one; or a fault */
	__u16 flags; /* the kernel's, from WIRE_FLAGS_SHIFT up */
	__u64 sector;
	__u64 bio;
	union {
		__u64 rq;
		__u64 cookie;	   /* Q */
		__u64 parent;	   /* X, and a forwarding A */
		__u64 from_sector; /* any other A */
	};
	__u32 bytes;
	union {
		__u32 done_bytes; /* C, unless it was never issued: it then completes whole */
		__u32 nr_more;	  /* I, D, R, rq_merge, C never issued: bios in the next slots */
		__u32 from_dev;	  /* A */
		__u32 file;	  /* Q and WIRE_THROTTLE: a tag */
	};
};

struct wire_task {
	__u64 pid_tgid;
	__u64 cgroup;
	__u64 comm[2];
};

struct wire_owner {
	__u64 time_ns;
	__u8 type;
	__u8 unused[7];
	struct wire_task task;
};

#define WIRE_BIOS_PER_SLOT 6
#define WIRE_MAX_MORE_BIOS (WIRE_BIOS_PER_SLOT * 32 * 48)

union wire_slot {
	struct wire_event event;
	struct wire_owner owner;
	__u64 bios[WIRE_BIOS_PER_SLOT];
	__u32 link; /* see WIRE_CHUNK_SLOTS */
};

_Static_assert(sizeof(union wire_slot) == 48 && sizeof(struct wire_event) == 48, "slot size");

/* A program takes the first ring of its CPU that no program it interrupted is writing to. */
#define WIRE_RINGS_PER_CPU 4

/*
 * The slots are cut into chunks, which all rings share. A ring is a list of chunks: the programs
 * add a free one when the last is full, and the loader frees those that it has read.
 *
 * The first slot of a chunk holds no record, but a link: the position of the next chunk's second
 * slot, or 0 if there is no next chunk yet. A position is an index into the slots. One that is a
 * multiple of WIRE_CHUNK_SLOTS always means the end of a chunk, and never the start of another.
 */
#define WIRE_CHUNK_SLOTS 256

struct wire_ring {
	/* Written by the programs. */
	__u32 claims;	       /* atomically, by all who try to take the ring */
	__u16 releases;	       /* by its owner alone */
	__u16 walked;	       /* bios listed so far for the event being written */
	__u32 head;	       /* the position behind the last complete record */
	__u32 cursor;	       /* the position behind the record being written */
	__u64 drops;	       /* events that found no room */
	__u64 next_bio;	       /* of the list being written */
	struct wire_task task; /* the last WIRE_OWNER */

	__u64 drops_seen;    /* written by the loader */
	__u64 first_drop_ns; /* no later than the first drop beyond drops_seen */
	/* Room for all 32 types of block event, padded to whole cache lines. */
	__u64 drops_by_type[38];
};

/* These count chunks since the start. The free ones themselves are in the map free_chunks. */
struct wire_pool {
	__u64 taken;	/* by the programs */
	__u64 supplied; /* by the loader */
	__u64 wake_at;	/* the programs wake the loader once this many are taken */
};

_Static_assert(sizeof(struct wire_ring) == 384, "rings must not share cache lines");

/* The traced devices: an open-addressed table. */
#define WIRE_TABLE_BITS 14
#define WIRE_TABLE_SIZE (1U << WIRE_TABLE_BITS)
#define WIRE_TABLE_PROBES 16

struct wire_device {
	__u32 devt;	      /* the kernel's encoding; 0 marks a free entry */
	__u16 index;	      /* WIRE_NO_DEVICE once removed */
	__u16 has_partitions; /* some partition of this disk is in the table too */
};

static inline __u32 wire_devt(__u32 major, __u32 minor)
{
	return major << 20 | minor;
}

/* In 64 bits, because BPF takes two more instructions to cut a result to 32. */
static inline __u64 wire_table_slot(__u64 devt, __u64 probe)
{
	return ((devt * 0x61c88647 >> (32 - WIRE_TABLE_BITS)) + probe) & (WIRE_TABLE_SIZE - 1);
}

struct wire_name {
	char name[32];
};

/* As in model/job.h. */
#define WIRE_COOKIE_TAG_SHIFT 48
#define WIRE_COOKIE_THREAD (1ULL << 63)

/* For bpf/join.bpf.h. An offset is -1 if this kernel has no such member. */
struct wire_join {
	__u32 cookie_tag; /* 0 if there is no generator */
	__u32 pid, pid_namespace;
	__s32 aio_cookie, uring_cookie; /* from the kiocb */
	__s32 blkdev_dio_bio, simple_dio_bio;
	__s32 iomap_waiter;
};

#define WIRE_NR_SYSCALLS 512

/* For bpf/sleeps.bpf.h. The offsets differ between architectures. */
struct wire_sleep_config {
	__u32 on;
	__u32 has_registers_helper;
	__u32 stack_bytes, registers_bytes;
	__s32 saved_sp;			   /* in struct task_struct */
	__s32 call_number, first_argument; /* in struct pt_regs */
	/* The bits of the word at this offset in struct pt_regs that mark a 64-bit program. */
	__s32 mode;
	__u32 mode_mask, native_mode;
	__u32 sb_alignment, sb_semaphores, semaphore_bytes;
	__u8 calls[WIRE_NR_SYSCALLS];
};

#define WIRE_LIGHT_PARTITIONS 64

struct wire_partition {
	__u64 start_sector, nr_sectors;
	__u32 disk, index;
};

/* For bpf/light.bpf.h. */
struct wire_light {
	__u32 set_mask, row_mask;
	__u32 stores_keep_order; /* see STORES_KEEP_ORDER */
	__u32 named_flags;	 /* those of wire_event.flags that tell kinds of I/O apart */
	/* The number of partitions that must be recognized by sector. */
	__u32 nr_partitions;
	struct wire_partition partitions[WIRE_LIGHT_PARTITIONS];
};

/*
 * What the loader found in the kernel's BTF. It is constant, so the verifier removes the branches
 * that do not apply.
 */
struct wire_config {
	__u32 queue_first; /* 1 << type, for each tracepoint whose first argument is the queue */
	__u32 merge_bio_third; /* the bio merge tracepoints pass (queue, request, bio) */
	__u32 complete_has_errno;
	__u32 bio_traced_flag;	  /* BIO_TRACE_COMPLETION, as a mask */
	__u32 bio_chain_flag;	  /* BIO_CHAIN */
	__u32 rq_flush_seq_flag;  /* RQF_FLUSH_SEQ */
	__s32 scsi_result_offset; /* in struct scsi_cmnd; -1 if unknown */
	__s32 nvme_status_offset; /* in struct nvme_request; -1 if unknown */
	/* The offset of the struct device within struct gendisk and block_device, or -1. */
	__s32 disk_device_offset, bdev_device_offset;
	__u32 has_hidden_disks;
	/* Report the current task at every event, and not only when a bio arrives. */
	__u32 every_owner;
	/* The loader's PID namespace, or 0 if that is the initial one. */
	__u32 pid_namespace;
	struct wire_join join;
	struct wire_files files;
	struct wire_sleep_config sleeps;
	struct wire_light light;
};
