/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What bpf/sleeps.bpf.h and the loader share. */
#pragma once

#include "wire.h"

/* As in model/wait.h. */
#define WIRE_SLEEP_QUANTUM_NS 250000
#define WIRE_OWN_IO_QUANTUM_NS 4000000

/* What a thread last did with the block layer. */
enum wire_queued {
	WIRE_QUEUED_NOTHING, /* since it last slept, or nothing that it is likely to wait for */
	WIRE_QUEUED_READ,
	WIRE_QUEUED_DIRECT_WRITE,
	WIRE_QUEUED_OTHER,
};

/* Facts about one sleep. */
#define WIRE_SLEEP_IOWAIT 0x01
#define WIRE_SLEEP_SUBMITTING 0x02 /* inside submit_bio() */
#define WIRE_SLEEP_EARLIER 0x04	   /* it began before the trace */
#define WIRE_SLEEP_UNFINISHED 0x08
#define WIRE_SLEEP_KERNEL_THREAD 0x10
#define WIRE_SLEEP_DEVICE_GUESSED 0x20 /* it is only the one that the thread used last */
#define WIRE_SLEEP_IGNORED 0x40	       /* a scan has found that it is not for a traced device */
#define WIRE_SLEEP_KERNEL_WAKER 0x80

/* The table of threads. A thread is in the entry that its id gives, or in that one's neighbour. */
#define WIRE_SLEEPERS 16384

struct wire_sleeper {
	__u64 key;	/* the thread's id plus 1; 0 if the entry is free */
	__u64 since_ns; /* 0 while it is awake */
	__u64 sync_ns;	/* when it last entered a file system's fsync method */
	__u32 switches; /* its number of context switches at since_ns */
	__u32 nr_sleeps;
	/* The sleeps that have not been sent. Index 1 is for those for the thread's own I/O. */
	__u32 brief_ns[2], nr_brief[2];
	__u16 dev;    /* that it used last, even if that is WIRE_NO_DEVICE */
	__u8 queued;  /* enum wire_queued */
	__u8 awaited; /* `queued`, when this sleep began */
	__u8 flags;   /* of this sleep */
	__u8 unused[11];
};

_Static_assert(sizeof(struct wire_sleeper) == 64, "one cache line");

/* wire_sleep_config.calls has an enum wait_call and these bits for each system call. */
#define WIRE_CALL_MASK 0x3f
#define WIRE_CALL_HAS_FILE 0x40 /* its first argument is a descriptor */
#define WIRE_CALL_READS 0x80

#define WIRE_SLEEP_FRAMES 30
#define WIRE_WAKER_FRAMES 12

/* It follows a WIRE_SLEEP record, in as many slots as its frames need. The record's cookie is the
 * thread's key. */
struct wire_sleep {
	struct wire_task task, waker;
	__u64 began_ns, sync_ns;
	__u64 request_ns, request_sector;

	/* These stay the same during one system call. */
	__u64 registers; /* a hash of user space's */
	__u32 transfers; /* the thread's finished calls of read() and write() */
	__u32 other_switches;
	__u32 faults;
	__s32 call_number; /* -1 for a fault, and -2 if it is not known */

	__u32 brief_ns, nr_brief;
	__u32 file, fs_magic;
	__u16 request_dev;
	__u8 flags, awaited;
	__u8 nr_frames, nr_waker_frames;
	__u8 unused[2];

	/* The sleeper's, from the innermost. They leave out the scheduler's own functions. */
	__u64 frames[WIRE_SLEEP_FRAMES];
	__u64 waker_frames[WIRE_WAKER_FRAMES];
};

#define WIRE_SLEEP_SLOTS (sizeof(struct wire_sleep) / sizeof(union wire_slot))
#define WIRE_SLEEP_HEAD_SLOTS 3

_Static_assert(sizeof(struct wire_sleep) % sizeof(union wire_slot) == 0, "whole slots");
_Static_assert(__builtin_offsetof(struct wire_sleep, frames) ==
		       WIRE_SLEEP_HEAD_SLOTS * sizeof(union wire_slot),
	       "the frames start a slot");

struct sleep_globals {
	__u64 lost;
	__u64 address;	/* that the program name_address is to name */
	__u32 at_start; /* the scan is the one for threads that are already asleep */
	__u32 unused;
};
