/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Operations and flags, in numbers that are the same on every kernel. Never renumber them. */
#pragma once

#include "util/base.h"

enum io_op {
	OP_READ,
	OP_WRITE,
	OP_FLUSH, /* the cache flush that the kernel sends, not the empty write that asks for one */
	OP_DISCARD,
	OP_SECURE_ERASE,
	OP_WRITE_ZEROES,
	OP_WRITE_SAME,
	OP_ZONE_APPEND,
	OP_ZONE_MANAGE,
	OP_PASSTHROUGH,
	OP_UNKNOWN,
	NR_OPS
};

enum io_flag {
	IO_SYNC = BIT(0),
	IO_META = BIT(1),
	IO_FUA = BIT(2),
	IO_PREFLUSH = BIT(3),
	IO_READAHEAD = BIT(4),
	IO_POLLED = BIT(5),
	IO_OUT = BIT(6), /* the kernel's number for the op is odd: it counts as a write */
};

#define NR_NAMED_FLAGS 6
#define NAMED_FLAGS (BIT(NR_NAMED_FLAGS) - 1)

/* The rows of the report. */
enum op_class {
	CLASS_READ,
	CLASS_WRITE,
	CLASS_DISCARD,
	CLASS_FLUSH,
	CLASS_OTHER,
	NR_CLASSES
};

struct op_def {
	const char *name;
	enum op_class op_class;
};

extern const struct op_def op_defs[NR_OPS];
extern const char *const class_names[NR_CLASSES];
extern const char *const flag_names[NR_NAMED_FLAGS];

/* A write of no bytes with a preflush: how fsync asks for a cache flush. */
static inline bool op_is_empty_flush(enum io_op op, unsigned int flags, uint64_t bytes)
{
	return op == OP_WRITE && (flags & IO_PREFLUSH) && !bytes;
}

static inline enum op_class op_classify(enum io_op op, unsigned int flags, uint64_t bytes)
{
	return op_is_empty_flush(op, flags, bytes) ? CLASS_FLUSH : op_defs[op].op_class;
}

/*
 * Whether something waits for the I/O. Nobody waits for background writeback or for read-ahead,
 * unless it falls far behind.
 */
static inline bool op_is_synchronous(enum io_op op, unsigned int flags)
{
	if (op == OP_READ)
		return !(flags & IO_READAHEAD);
	return op == OP_FLUSH || (flags & (IO_SYNC | IO_FUA | IO_PREFLUSH));
}

struct op_label {
	char s[8];
};

/* blkparse's RWBS column: "WS", "FWFS", "RA". */
struct op_label op_label(enum io_op op, unsigned int flags, bool has_bytes);
