/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The sleeps of tasks in storage, and the settings that can cause them. */
#pragma once

#include "model/event.h"

/* Recordings hold the numbers of these three enums, so only append to them. */

/* What the task had asked the kernel for. */
enum wait_call {
	CALL_OTHER,
	CALL_FSYNC,
	CALL_FDATASYNC,
	CALL_WRITE,
	CALL_READ,
	CALL_FAULT, /* a page fault, outside any system call */
	CALL_SYNC,  /* and syncfs */
	CALL_SYNC_FILE_RANGE,
	CALL_MSYNC,
	CALL_OPEN,
	CALL_CLOSE,
	CALL_STAT,
	CALL_READDIR,
	CALL_UNLINK, /* and rmdir */
	CALL_RENAME,
	CALL_MKDIR,
	CALL_TRUNCATE,
	CALL_FALLOCATE,
	CALL_COPY, /* sendfile, splice and copy_file_range */
	CALL_IO_SUBMIT,
	CALL_IO_URING,
	CALL_IOCTL,
	CALL_KERNEL, /* a kernel thread makes no calls */
	NR_CALLS
};

enum wait_cause {
	CAUSE_OTHER,
	CAUSE_JOURNAL,	 /* a commit, or room in the journal or log */
	CAUSE_WRITEBACK, /* cached pages or metadata being written */
	CAUSE_READ,	 /* of data or metadata */
	CAUSE_WRITE,	 /* a direct write or a discard */
	CAUSE_FLUSH,
	CAUSE_DIRTY_THROTTLE,
	CAUSE_FROZEN,
	CAUSE_LOCK,
	CAUSE_WBT,
	CAUSE_IOCOST,
	CAUSE_IOLATENCY,
	CAUSE_TAGS,
	NR_CAUSES
};

enum task_role {
	TASK_PROCESS,
	TASK_JOURNAL, /* a kernel thread that commits a journal, or pushes a log */
	TASK_KERNEL,  /* any other kernel thread */
	NR_TASK_ROLES
};

/* The names in reports: "fdatasync", "dirty_throttle". */
extern const char *const wait_call_names[NR_CALLS];
extern const char *const wait_cause_names[NR_CAUSES];

/*
 * A stack costs microseconds, so a thread's sleeps are summed until they reach a quantum. The sleep
 * that reaches it is sent, and carries the sum of the others. A sleep of a quantum or more is
 * therefore always sent, and the shorter ones are sampled in proportion to their length.
 */
#define SLEEP_QUANTUM_NS 250000
/* Sleeps for a read or a direct write that the thread has just queued have a sum of their own. */
#define OWN_IO_QUANTUM_NS 4000000

/*
 * An uninterruptible sleep for the event's device. One that lasts is sent in pieces, which do not
 * overlap, so that the times of all events can simply be added.
 */
struct sleep {
	uint64_t since_ns, until_ns; /* of this piece */
	uint64_t began_ns;	     /* of the whole sleep: since_ns in its first piece */
	/* The shorter sleeps since the thread's last event, which count as this call and cause. */
	uint64_t brief_ns;
	uint32_t nr_brief;

	uint8_t call;	    /* enum wait_call */
	uint8_t cause;	    /* enum wait_cause */
	uint8_t role;	    /* enum task_role */
	bool unfinished;    /* the task is still asleep at until_ns */
	bool began_earlier; /* it was already asleep when the trace began */

	/* Equal for the sleeps of one call, and never used for another. It is not 0. */
	uint64_t call_id;
	/* The start of an fsync or fdatasync, if it was seen; otherwise of the call's first sleep.
	 */
	uint64_t call_since_ns;

	/* The cgroup is the task's own. The file is the one that the call was given, if known. */
	struct owner task;
	struct owner waker; /* zeroed for an interrupt, and while unfinished. It has no cgroup */

	/* The completion just before the wake-up, on the same CPU. done_ns is 0 if there was none.
	 */
	struct {
		uint64_t done_ns;
		uint64_t sector;
		uint16_t dev;
	} request;

	char frame[48]; /* the function that slept, if the cause is other or a lock */
};

/* All the time that the event accounts for. */
static inline uint64_t sleep_total_ns(const struct sleep *sleep)
{
	return sleep->until_ns - sleep->since_ns + sleep->brief_ns;
}

/* Sleeps that found no room in a table or buffer, since the last such fact. */
struct lost_sleeps {
	uint64_t count;
};

/*
 * A setting outside the device's queue, by the name of its file: "vm.dirty_bytes", "io.cost.qos",
 * "io.weight". It replaces an earlier one with the same name, device and cgroup.
 */
struct tunable {
	uint16_t dev; /* the whole disk; NO_DEVICE for one of the machine */
	char name[32];
	char value[160];       /* as the file has it, without the device's number */
	char cgroup[PATH_MAX]; /* its path; empty for a setting of the machine or the disk */
};
