/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "gen/replay/trace.h"

#include <fcntl.h>

#include "util/heap.h"
#include "util/random.h"
#include "util/table.h"

/*
 * How many I/Os wait to be sorted. It is more than the correlator holds open, so that all those
 * that it reports at the end of a trace still find their places.
 */
#define SORT_WINDOW (1U << 18)
#define RUN_TABLE_BITS 12
#define MAX_TITLES 4096
#define NR_OWN_STREAMS (MAX_REPLAY_STREAMS - NR_SHARED_STREAMS)

struct waiting_io {
	struct traced_io io;
	uint64_t sequence;
};

struct stream_builder {
	struct stored_block block;
	uint64_t position; /* where that block will be written */
	struct hist synchronous;
	/* The ends of the stream's I/Os that are in flight, in no order. */
	uint64_t *ends_ns;
	size_t nr_open;
};

struct known_stream {
	struct table_entry entry;
	struct trace_stream *stream;
};

struct known_title {
	struct table_entry entry;
	char text[TITLE_BYTES];
};

struct trace_builder {
	const char *folder;
	int error; /* of the first write that failed */
	uint64_t file_bytes;

	struct waiting_io *waiting;
	void **heap;
	uint64_t nr_added;
	bool has_bios;

	uint64_t max_idle_ns, nr_stored, last_start_ns;
	struct table streams, titles;
	struct trace_stream *shared[NR_SHARED_STREAMS];
	size_t nr_own;
	struct hist synchronous;
	/* Sequential runs, by a hash of the offset at which each would go on. */
	struct run {
		uint64_t end, bytes;
	} runs[BIT(RUN_TABLE_BITS)];
};

int replay_trace_new(uint64_t max_idle_ns, struct replay_trace **out, struct error *err)
{
	struct replay_trace *trace = *out = xcalloc(1, sizeof(*trace));
	struct trace_builder *builder = trace->builder = xcalloc(1, sizeof(*builder));
	const char *folder = getenv("TMPDIR");

	/* /tmp is often in memory. */
	builder->folder = folder && *folder ? folder : "/var/tmp";
	builder->max_idle_ns = max_idle_ns;
	builder->waiting = xcalloc(SORT_WINDOW, sizeof(*builder->waiting));
	builder->heap = xcalloc(SORT_WINDOW, sizeof(*builder->heap));
	table_init(&builder->streams, sizeof(struct known_stream));
	table_init(&builder->titles, sizeof(struct known_title));

	AUTO_FREE char *path = xasprintf("%s/iolat-replay-XXXXXX", builder->folder);

	trace->fd = mkostemp(path, O_CLOEXEC);
	if (trace->fd < 0 || unlink(path))
		return fail(err, errno, "cannot make a temporary file in %s: %m; set TMPDIR",
			    builder->folder);
	return 0;
}

static void free_builders(struct replay_trace *trace)
{
	struct trace_builder *builder = trace->builder;

	if (!builder)
		return;
	for (struct trace_stream *s = trace->streams; s < trace->streams + trace->nr_streams; s++) {
		hist_free(&s->builder->synchronous);
		free(s->builder->ends_ns);
		free(s->builder);
		s->builder = NULL;
	}
	hist_free(&builder->synchronous);
	table_destroy(&builder->streams);
	table_destroy(&builder->titles);
	free(builder->waiting);
	free(builder->heap);
	free(builder);
	trace->builder = NULL;
}

void replay_trace_free(struct replay_trace **trace)
{
	if (!*trace)
		return;
	free_builders(*trace);
	close_fd(&(*trace)->fd);
	free((*trace)->files);
	free(*trace);
	*trace = NULL;
}

static uint64_t reserve_block(struct trace_builder *builder)
{
	builder->file_bytes += sizeof(struct stored_block);
	return builder->file_bytes - sizeof(struct stored_block);
}

/* Unless it is the stream's last, the block leads to a new one. */
static void write_block(struct replay_trace *trace, struct stream_builder *stream, bool last)
{
	struct stored_block *block = &stream->block;

	block->next_position = last ? 0 : reserve_block(trace->builder);

	ssize_t done = pwrite(trace->fd, block, sizeof(*block), stream->position);

	if (done != sizeof(*block) && !trace->builder->error)
		trace->builder->error = done < 0 ? errno : ENOSPC;
	stream->position = block->next_position;
	block->count = 0;
}

static struct trace_stream *new_stream(struct replay_trace *trace)
{
	struct trace_stream *stream = &trace->streams[trace->nr_streams++];

	stream->builder = xcalloc(1, sizeof(*stream->builder));
	stream->builder->ends_ns = xcalloc(MAX_STREAM_DEPTH, sizeof(uint64_t));
	stream->first_position = stream->builder->position = reserve_block(trace->builder);
	return stream;
}

static enum replay_lane lane_of(const struct traced_io *io)
{
	if (io->op == OP_DISCARD || io->op == OP_WRITE_ZEROES)
		return LANE_DISCARD;
	return io->op == OP_WRITE && !op_is_synchronous(io->op, io->flags) ? LANE_WRITEBACK :
									     LANE_FOREGROUND;
}

/* The first of the shared streams takes the discards, so that they block no other I/O. */
static struct trace_stream *shared_stream(struct replay_trace *trace, uint64_t key,
					  enum replay_lane lane)
{
	size_t index = lane == LANE_DISCARD ? 0 : 1 + random_mix(key) % (NR_SHARED_STREAMS - 1);
	struct trace_stream **stream = &trace->builder->shared[index];

	if (!*stream) {
		*stream = new_stream(trace);
		(*stream)->info.shared = true;
		(*stream)->info.lane = index ? LANE_FOREGROUND : LANE_DISCARD;
	}
	trace->info.shared_ios++;
	return *stream;
}

static struct trace_stream *stream_of(struct replay_trace *trace, const struct traced_io *io)
{
	struct trace_builder *builder = trace->builder;
	enum replay_lane lane = lane_of(io);
	uint64_t key = (uint64_t)io->owner.tid * NR_LANES + lane;
	struct known_stream *known = table_find(&builder->streams, key);

	if (known)
		return known->stream;
	if (builder->nr_own == NR_OWN_STREAMS)
		return shared_stream(trace, key, lane);

	struct trace_stream *stream = new_stream(trace);

	builder->nr_own++;
	stream->info =
		(struct replay_stream){ .lane = lane, .pid = io->owner.pid, .tid = io->owner.tid };
	memcpy(stream->info.comm, io->owner.comm, sizeof(stream->info.comm));
	known = table_add(&builder->streams, key, sizeof(*known));
	return known->stream = stream;
}

static uint16_t depth_of(struct stream_builder *stream, const struct traced_io *io)
{
	size_t nr_open = 0;

	if (!io->end_ns)
		return 0;
	for (size_t i = 0; i < stream->nr_open; i++)
		if (stream->ends_ns[i] > io->start_ns)
			stream->ends_ns[nr_open++] = stream->ends_ns[i];
	if (nr_open < MAX_STREAM_DEPTH)
		stream->ends_ns[nr_open++] = io->end_ns;
	return stream->nr_open = nr_open;
}

static struct run *run_at(struct trace_builder *builder, uint64_t offset)
{
	return &builder->runs[random_mix(offset) % ARRAY_SIZE(builder->runs)];
}

/* A run may pass from owner to owner, as a database's log does. */
static uint64_t continue_run(struct trace_builder *builder, const struct traced_io *io)
{
	const struct run *before = run_at(builder, io->offset);
	uint64_t bytes = before->end == io->offset ? before->bytes : 0;
	uint64_t end = io->offset + io->bytes;

	*run_at(builder, end) = (struct run){ end, bytes + io->bytes };
	return bytes;
}

/* Returns the I/O's time in the replay. One that was too late to be sorted keeps its place. */
static uint64_t advance_time(struct replay_trace *trace, uint64_t start_ns)
{
	struct trace_builder *builder = trace->builder;
	uint64_t idle_ns = start_ns - MIN(start_ns, builder->last_start_ns);

	builder->last_start_ns += idle_ns;
	if (!builder->nr_stored++)
		return 0;

	uint64_t kept_ns = MIN(idle_ns, builder->max_idle_ns ?: idle_ns);

	trace->longest_idle_ns = MAX(trace->longest_idle_ns, kept_ns);
	trace->info.idle_cut_ns += idle_ns - kept_ns;
	return trace->info.length_ns += kept_ns;
}

static void count_range(struct replay_trace *trace, const struct traced_io *io)
{
	struct op_totals *totals = &trace->ops[io->op];

	totals->ios++;
	if (!io->bytes)
		return;
	totals->low = totals->bytes ? MIN(totals->low, io->offset) : io->offset;
	totals->high = MAX(totals->high, io->offset + io->bytes);
	totals->bytes += io->bytes;
	trace->low = trace->high ? MIN(trace->low, io->offset) : io->offset;
	trace->high = MAX(trace->high, totals->high);
	trace->alignments[__builtin_ctzll(io->offset | io->bytes)]++;
}

static void count_io(struct replay_trace *trace, struct trace_stream *stream,
		     const struct traced_io *io, const struct stored_io *stored)
{
	struct replay_info *info = &trace->info;
	bool synchronous = op_is_synchronous(io->op, io->flags);

	count_range(trace, io);
	stream->info.ios++;
	stream->info.bytes += io->bytes;
	stream->info.max_depth = MAX(stream->info.max_depth, stored->depth);
	info->max_depth = MAX(info->max_depth, stored->depth);
	if (io->op == OP_READ || io->op == OP_WRITE) {
		stream->buffer_orders[op_defs[io->op].op_class] |= BIT(buffer_order(io->bytes));
		info->background_ios += !synchronous;
	}
	if (!io->end_ns)
		return;

	uint64_t latency_ns = io->end_ns - MIN(io->end_ns, io->start_ns);

	info->in_flight_ns += latency_ns;
	info->end_ns = MAX(info->end_ns, stored->time_ns + latency_ns);
	if (synchronous) {
		hist_add(&stream->builder->synchronous, latency_ns);
		hist_add(&trace->builder->synchronous, latency_ns);
	}
}

/* Returns NR_OMISSIONS for an I/O that can be replayed. */
static enum replay_omission omission_of(const struct replay_trace *trace,
					const struct traced_io *io)
{
	bool moves_data = io->op == OP_READ || io->op == OP_WRITE;

	if (io->op != OP_FLUSH &&
	    (!io->bytes || (!moves_data && io->op != OP_DISCARD && io->op != OP_WRITE_ZEROES)))
		return OMITTED_COMMANDS;
	if (io->is_request && trace->builder->has_bios)
		return OMITTED_NO_START;
	if ((moves_data && io->bytes > MAX_REPLAY_BYTES) || io->offset > INT64_MAX)
		return OMITTED_TOO_LARGE;
	return NR_OMISSIONS;
}

static void store(struct replay_trace *trace, const struct traced_io *io)
{
	enum replay_omission omission = omission_of(trace, io);

	/* The kernel made this request for the flushes that the bios asked for. */
	if (omission == OMITTED_NO_START && io->op == OP_FLUSH)
		return;
	if (omission != NR_OMISSIONS) {
		trace->info.omitted[omission]++;
		return;
	}

	struct trace_stream *stream = stream_of(trace, io);
	struct stored_block *block = &stream->builder->block;

	if (block->count == IOS_PER_BLOCK)
		write_block(trace, stream->builder, false);

	struct stored_io *stored = &block->ios[block->count++];

	*stored = (struct stored_io){
		.time_ns = advance_time(trace, io->start_ns),
		.offset = io->offset,
		.run_bytes = io->bytes ? continue_run(trace->builder, io) : 0,
		.bytes = io->bytes,
		.depth = depth_of(stream->builder, io),
		.op = io->op,
		.flags = io->flags,
	};
	trace->info.of_requests = io->is_request;
	count_io(trace, stream, io, stored);
}

static bool starts_before(const void *left, const void *right)
{
	const struct waiting_io *a = left, *b = right;

	return a->io.start_ns != b->io.start_ns ? a->io.start_ns < b->io.start_ns :
						  a->sequence < b->sequence;
}

void replay_trace_add(struct replay_trace *trace, const struct traced_io *io)
{
	struct trace_builder *builder = trace->builder;
	struct waiting_io added = { *io, builder->nr_added++ };

	if (io->op == OP_FLUSH || op_is_empty_flush(io->op, io->flags, io->bytes)) {
		added.io.op = OP_FLUSH;
		added.io.offset = added.io.bytes = 0;
	}
	builder->has_bios |= !io->is_request;
	if (added.sequence < SORT_WINDOW) {
		builder->waiting[added.sequence] = added;
		builder->heap[added.sequence] = &builder->waiting[added.sequence];
		return;
	}
	if (added.sequence == SORT_WINDOW)
		heap_build(builder->heap, SORT_WINDOW, starts_before);

	struct waiting_io *first = builder->heap[0];

	if (starts_before(&added, first)) {
		store(trace, &added.io);
		return;
	}
	store(trace, &first->io);
	*first = added;
	heap_sift_down(builder->heap, SORT_WINDOW, 0, starts_before);
}

void replay_trace_set_title(struct replay_trace *trace, const struct process_title *title)
{
	struct table *titles = &trace->builder->titles;
	struct known_title *known = table_find(titles, title->pid);

	if (!*title->text || (!known && titles->nr_allocated == MAX_TITLES))
		return;
	known = known ?: table_add(titles, title->pid, sizeof(*known));
	memcpy(known->text, title->text, sizeof(known->text));
}

int replay_trace_finish(struct replay_trace *trace, struct error *err)
{
	struct trace_builder *builder = trace->builder;
	size_t count = MIN(builder->nr_added, SORT_WINDOW);

	heap_build(builder->heap, count, starts_before);
	while (count) {
		store(trace, &((struct waiting_io *)builder->heap[0])->io);
		builder->heap[0] = builder->heap[--count];
		heap_sift_down(builder->heap, count, 0, starts_before);
	}
	for (struct trace_stream *s = trace->streams; s < trace->streams + trace->nr_streams; s++) {
		const struct known_title *title = table_find(&builder->titles, s->info.pid);

		write_block(trace, s->builder, true);
		s->info.synchronous = replay_latency_of(&s->builder->synchronous);
		if (title)
			snprintf(s->info.title, sizeof(s->info.title), "%s", title->text);
	}
	trace->info.synchronous = replay_latency_of(&builder->synchronous);

	/* Otherwise the kernel would write the file back in the middle of the replay. */
	int code = builder->error ?: fdatasync(trace->fd) ? errno : 0;
	int ret = code ? fail(err, code, "cannot write a temporary file in %s: %s; set TMPDIR",
			      builder->folder, strerror(code)) :
			 0;

	free_builders(trace);
	return ret;
}

int replay_trace_read(const struct replay_trace *trace, uint64_t position,
		      struct stored_block *block)
{
	ssize_t done = pread(trace->fd, block, sizeof(*block), position);

	return done == sizeof(*block) ? 0 : done < 0 ? -errno : -EIO;
}
