/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The records of a capture. They are blktrace's, and the lines of the other tracers hold nothing
 * more. They name an I/O by its device and range only.
 */
#pragma once

#include <linux/blktrace_api.h>

#include "model/op.h"
#include "util/table.h"

/* The newest kernels' BLK_TC_ACT() uses this type, which only the kernel itself declares. */
typedef __u64 u64;

/* The first actions have the kernel's own numbers. */
enum blk_action {
	BLK_QUEUE = 1,
	BLK_BACK_MERGE,
	BLK_FRONT_MERGE,
	BLK_GETRQ,
	BLK_SLEEP,
	BLK_REQUEUE,
	BLK_ISSUE,
	BLK_COMPLETE,
	BLK_PLUG,
	BLK_UNPLUG,
	BLK_TIMER_UNPLUG,
	BLK_INSERT,
	BLK_SPLIT,
	BLK_BOUNCE,
	BLK_REMAP,
	BLK_ZONE_PLUG,
	BLK_ZONE_UNPLUG,
	BLK_MESSAGE, /* a scheduler's remark */
	BLK_NAME,    /* from here on, pid is called comm */
	BLK_GAP,     /* something is missing here */
	NR_BLK_ACTIONS
};

/*
 * The operations that blktrace's first version cannot tell from a read, a write or a discard. Up to
 * BLK_WRITE_ZEROES they are in the order of the categories that its version 2 adds.
 */
enum blk_rare_op {
	BLK_COMMON_OP,
	BLK_ZONE_APPEND,
	BLK_ZONE_RESET,
	BLK_ZONE_RESET_ALL,
	BLK_ZONE_FINISH,
	BLK_ZONE_OPEN,
	BLK_ZONE_CLOSE,
	BLK_WRITE_ZEROES,
	BLK_SECURE_ERASE,
	NR_BLK_RARE_OPS
};

extern const struct blk_rare_op_def {
	const char *letters; /* in the RWBS column */
	uint16_t categories;
	enum io_op op;
} blk_rare_op_defs[NR_BLK_RARE_OPS];

struct blk_record {
	uint64_t time_ns;
	uint64_t sector;
	uint64_t cgroup;
	union {
		char comm[16]; /* BLK_NAME; NUL-terminated */
		/* X: where the rest begins. U: how many requests. BLK_GAP: its length in ns. */
		uint64_t number;
		struct {
			uint32_t from_device, to_device;
			uint64_t from_sector;
		};
		struct { /* if blk_has_payload(): a SCSI command, or a message */
			uint8_t *payload;
			size_t payload_bytes;
		};
	};
	union {
		uint32_t bytes;
		uint32_t tgid; /* BLK_NAME: the process that the thread belongs to, or 0 */
	};
	uint32_t pid;
	uint32_t device;
	uint32_t sequence;   /* counts up for each device and CPU */
	uint16_t categories; /* BLK_TC_* */
	uint16_t cpu;
	uint16_t error; /* a negative errno */
	uint8_t action;
	uint8_t rare_op : 6; /* enum blk_rare_op */
	bool unsized : 1;  /* a command that moved data, of which its line does not give the size */
	bool mistimed : 1; /* its time was out of order, and was replaced by its neighbour's */
};

/* The record is valid only during the call. */
struct blk_sink {
	void (*fn)(void *ctx, const struct blk_record *record);
	void *ctx;
};

extern const struct blk_action_def {
	const char *letters; /* as blkparse prints it */
	uint16_t category;   /* that every such record has */
} blk_action_defs[NR_BLK_ACTIONS];

#define BLK_MINOR_BITS 20
#define BLK_MAX_MAJOR 4095
#define BLK_MAX_MINOR (BIT(BLK_MINOR_BITS) - 1)

static inline uint32_t blk_device(uint32_t major, uint32_t minor)
{
	return major << BLK_MINOR_BITS | (minor & BLK_MAX_MINOR);
}

static inline uint32_t blk_major(uint32_t device)
{
	return device >> BLK_MINOR_BITS;
}

static inline uint32_t blk_minor(uint32_t device)
{
	return device & BLK_MAX_MINOR;
}

static inline bool blk_is_event(const struct blk_record *record)
{
	return record->action < BLK_MESSAGE;
}

/* Whether the action is I, D, R or C. */
static inline bool blk_is_request(enum blk_action action)
{
	return BIT(action) &
	       (BIT(BLK_INSERT) | BIT(BLK_ISSUE) | BIT(BLK_REQUEUE) | BIT(BLK_COMPLETE));
}

static inline bool blk_has_payload(const struct blk_record *record)
{
	return record->action == BLK_MESSAGE ||
	       (record->categories & BLK_TC_PC && blk_is_request(record->action));
}

/* Returns the record's flags, as bits of enum io_flag. */
static inline uint8_t blk_flags(const struct blk_record *record)
{
	unsigned int has = record->categories;

	return (has & BLK_TC_SYNC ? IO_SYNC : 0) | (has & BLK_TC_META ? IO_META : 0) |
	       (has & BLK_TC_FUA ? IO_FUA : 0) | (has & BLK_TC_FLUSH ? IO_PREFLUSH : 0) |
	       (has & BLK_TC_AHEAD ? IO_READAHEAD : 0) |
	       (has & (BLK_TC_WRITE | BLK_TC_DISCARD) ? IO_OUT : 0);
}

static inline enum io_op blk_op(const struct blk_record *record)
{
	unsigned int has = record->categories;

	if (unlikely(has & BLK_TC_PC))
		return OP_PASSTHROUGH;
	if (unlikely(record->rare_op))
		return blk_rare_op_defs[record->rare_op].op;
	if (unlikely(has & BLK_TC_DISCARD))
		return OP_DISCARD;
	if (likely(record->bytes))
		return has & BLK_TC_WRITE ? OP_WRITE : OP_READ;
	/* An empty flush is a write until the kernel issues its own flush command for it. */
	if (has & BLK_TC_FLUSH)
		return has & BLK_TC_WRITE && (!blk_is_request(record->action) ||
					      record->action == BLK_INSERT) ?
			       OP_WRITE :
			       OP_FLUSH;
	return has & BLK_TC_WRITE ? OP_WRITE : OP_UNKNOWN;
}

/* The categories that encode an operation and its flags. */
uint16_t blk_categories(enum io_op op, unsigned int flags);

/* One of blktrace's -a names, such as "issue"; 0 if it is none. */
uint16_t blk_category_named(const char *name);

/* The names of processes, as BLK_NAME records give them. Beyond the limit all are forgotten. */
#define BLK_MAX_NAMES 262144

struct blk_name {
	struct table_entry entry; /* by pid */
	char comm[16];
	uint32_t tgid; /* as blk_names_take() last had it */
	uint16_t cpu;  /* likewise */
};

/* `names` is a table of struct blk_name. Returns whether the name differs from the last one. */
bool blk_names_set(struct table *names, uint32_t pid, const char comm[16]);

/* The same for a BLK_NAME record. */
void blk_names_take(struct table *names, const struct blk_record *record);

/* 16 bytes; empty if unknown. */
const char *blk_names_get(const struct table *names, uint32_t pid);

/* Gives the process of an event this name. */
struct blk_record blk_name_record(const struct blk_record *event, const char *comm);

/* Events are numbered from 1, for each device and CPU. This many of those pairs are followed. */
#define BLK_MAX_SEQUENCES 262144

struct blk_sequence {
	struct table_entry entry;
	uint32_t last;
};

/* Finds or adds the entry for the record's device and CPU. Beyond the limit all start again. */
struct blk_sequence *blk_sequence_of(struct table *sequences, const struct blk_record *record);
