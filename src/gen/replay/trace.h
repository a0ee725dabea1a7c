/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A trace that is ready to be replayed. It is read once, before anything is written, because the
 * guard and the check of offsets need all of it and standard input cannot be read twice. Its I/Os
 * are sorted into streams and kept in a temporary file, so memory does not follow its length.
 */
#pragma once

#include "model/event.h"
#include "model/replay.h"
#include "os/layers.h"
#include "util/error.h"
#include "util/hist.h"

#define MAX_STREAM_DEPTH 4096
#define NR_SHARED_STREAMS 32

/* One I/O of the original, as a reader found it. */
struct traced_io {
	uint64_t start_ns;
	uint64_t end_ns; /* 0 if it is not known */
	uint64_t offset;
	uint32_t bytes;
	uint8_t op, flags;
	/* It is a request with no Q. Those are replayed only if the trace has no bio. */
	bool is_request;
	struct owner owner;
};

/* The same in the temporary file. */
struct stored_io {
	uint64_t time_ns; /* since the first I/O of the trace */
	uint64_t offset;
	uint64_t run_bytes; /* of the sequential run that it continues, before this I/O */
	uint32_t bytes;
	uint16_t depth; /* of its stream once it was queued; 0 if that is not known */
	uint8_t op;	/* an empty flush is OP_FLUSH here */
	uint8_t flags;
};

#define IOS_PER_BLOCK 127

/* The blocks of one stream form a list in the file. */
struct stored_block {
	uint64_t next_position, count;
	struct stored_io ios[IOS_PER_BLOCK];
};

struct trace_stream {
	struct replay_stream info;
	uint64_t first_position;
	/* For reads and for writes: BIT(n) if some I/O needs a buffer of 2^n bytes. */
	uint32_t buffer_orders[CLASS_WRITE + 1];
	struct stream_builder *builder; /* NULL once the trace is finished */
};

struct op_totals {
	uint64_t ios, bytes;
	uint64_t low, high; /* the range of offsets, if there are any bytes */
};

struct replay_trace {
	/* The reader fills in its names and losses. The rest is left to this module and the plan.
	 */
	struct replay_info info;
	bool is_iolog;
	struct store *files; /* that it was read from */
	size_t nr_files;

	struct op_totals ops[NR_OPS];
	uint64_t low, high; /* the range of all offsets */
	uint64_t longest_idle_ns;
	/* By n: the I/Os whose offset and size are multiples of 2^n, and not both of 2^(n+1). */
	uint64_t alignments[64];
	struct trace_stream streams[MAX_REPLAY_STREAMS];
	size_t nr_streams;

	int fd;
	struct trace_builder *builder; /* NULL once the trace is finished */
};

/* Unless max_idle_ns is 0, longer gaps between I/Os are cut to it. Always free the result. */
int replay_trace_new(uint64_t max_idle_ns, struct replay_trace **out, struct error *err);
void replay_trace_free(struct replay_trace **trace); /* accepts NULL */

/* I/Os may come in the order of their ends: they are sorted by their starts. */
void replay_trace_add(struct replay_trace *trace, const struct traced_io *io);

/* Gives the title to the streams that the process has, or will have. */
void replay_trace_set_title(struct replay_trace *trace, const struct process_title *title);

int replay_trace_finish(struct replay_trace *trace, struct error *err);

/* Any thread may call this once the trace is finished. Returns 0 or a negative errno. */
int replay_trace_read(const struct replay_trace *trace, uint64_t position,
		      struct stored_block *block);

/* The least n for which 2^n bytes hold the I/O, even after it is rounded up to a page. */
static inline unsigned int buffer_order(uint32_t bytes)
{
	return 32 - __builtin_clz(MAX(bytes, 4096U) - 1);
}
