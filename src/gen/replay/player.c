/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "gen/replay/player.h"

#include <linux/fs.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "gen/data.h"
#include "gen/replay/replay.h"
#include "os/cpu.h"

/* The first I/O is due this long after the first thread has begun, so that all are ready. */
#define LEAD_NS (5 * NS_PER_MS)
#define LEAD_NS_PER_STREAM (100 * NS_PER_US)
#define MAX_BATCH 32
/* I/Os that follow one another this closely were most likely plugged, and so merged. */
#define PLUG_GAP_NS (5 * NS_PER_US)
#define MAX_PLUG_NS (50 * NS_PER_US)
/* A submit call that takes longer may have slept, waiting for a tag. */
#define SLOW_SUBMIT_NS (100 * NS_PER_US)
/* Reading how long the thread has waited for a CPU takes several microseconds. */
#define CPU_WAIT_EVERY_NS NS_PER_MS
#define RETRY_NS (100 * NS_PER_US)
/* An I/O leaves a record of itself, one of its operation, and one of any flush before that. */
#define RECORDS_PER_IO 3

#define NR_BUFFER_ORDERS 32
/* For all streams: the buffers that are made beforehand, and those that are made at all. */
#define PREPARED_BUFFER_BYTES (256U << 20)
#define MAX_BUFFER_BYTES (1ULL << 30)
#define PREPARED_BYTES_PER_ORDER (4U << 20)

_Static_assert(RECORDS_PER_IO < RING_ROOM_AFTER_PAUSE, "a pause makes room for one I/O");

/* Reads and writes have separate buffers, so that no write carries what a read has found. */
struct buffer {
	struct buffer *next, **list;
	uint8_t *data;
};

/* One I/O of the original, while it is in flight. */
struct entry {
	struct slot slot; /* the operation that the engine has for it */
	struct stored_io original;
	struct placed_io place;
	struct replay_io record;
	struct buffer *buffer;
};

/* How a stream has spent its time since it was last ahead of its trace. */
struct backlog {
	uint64_t since_ns;
	/* It waited, and the target had I/O of the stream to work on throughout. */
	uint64_t busy_ns;
	/* It slept until the target was done, and may then have waited for a CPU. */
	uint64_t blocked_ns;
	uint64_t cpu_wait_before_ns; /* the thread's total at since_ns */
};

struct player {
	struct worker *w;
	struct replay *replay;
	struct stored_block block;
	size_t next_in_block;
	struct stored_io next; /* valid if has_next */
	bool has_next;

	void *engine_state;
	unsigned int limit, nr_idle, nr_queued, nr_in_flight;
	struct entry *entries, **idle;
	struct slot **queued;
	struct completion *completions;
	struct buffer *spare[CLASS_WRITE + 1][NR_BUFFER_ORDERS];

	struct backlog backlog;
	uint64_t cpu_wait_ns, cpu_wait_read_ns;
};

static void advance(struct player *p)
{
	do {
		if (p->next_in_block == p->block.count) {
			uint64_t position = p->block.next_position;
			int ret = position ?
					  replay_trace_read(p->replay->trace, position, &p->block) :
					  0;

			if (ret)
				worker_fail(p->w, -ret, "cannot read the temporary file: %s",
					    strerror(-ret));
			p->has_next = position && !ret;
			if (!p->has_next)
				return;
			p->next_in_block = 0;
		}
		p->next = p->block.ios[p->next_in_block++];
		p->has_next = true;
	} while (p->replay->unsupported_ops & BIT(p->next.op));
}

static bool add_buffer(struct player *p, enum op_class op_class, unsigned int order)
{
	struct buffer **list = &p->spare[op_class][order];
	size_t bytes = (size_t)1 << order;
	void *data;

	if (posix_memalign(&data, sysconf(_SC_PAGESIZE), bytes))
		return worker_fail(p->w, ENOMEM, "no memory for a buffer of %zu bytes", bytes);
	if (op_class == CLASS_WRITE)
		buffer_fill(p->w->job, data, bytes, &p->w->data_random);
	else
		memset(data, 0, bytes);
	*list = xmemdup(&(struct buffer){ *list, list, data }, sizeof(struct buffer));
	p->replay->buffer_bytes += bytes;
	return true;
}

/* Making a buffer takes long enough to make an I/O late. */
static bool prepare_buffers(struct player *p, const struct trace_stream *stream)
{
	size_t depth = MIN(MAX(stream->info.max_depth, p->replay->settings.depth) + 1, p->limit);

	for (enum op_class op_class = CLASS_READ; op_class <= CLASS_WRITE; op_class++) {
		for (unsigned int order = 0; order < NR_BUFFER_ORDERS; order++) {
			size_t count = MIN(depth, MAX(PREPARED_BYTES_PER_ORDER >> order, 1));

			while (stream->buffer_orders[op_class] & BIT(order) && count-- &&
			       p->replay->buffer_bytes < PREPARED_BUFFER_BYTES)
				if (!add_buffer(p, op_class, order))
					return false;
		}
	}
	return true;
}

/* The report's tables and findings then tell the original's programs apart. */
static void name_thread(const struct replay_stream *stream)
{
	AUTO_FREE char *name = xasprintf("re:%s", stream->shared ? "others" : stream->comm);

	prctl(PR_SET_NAME, name);
}

bool player_open(struct worker *w)
{
	struct player *p = w->player = xcalloc(1, sizeof(*p));
	struct replay *replay = w->clone->job->replay;
	const struct trace_stream *stream = &replay->trace->streams[w->clone->index];
	struct error err;

	name_thread(&stream->info);
	p->w = w;
	p->replay = replay;
	p->limit = replay_depth_limit(replay, stream);
	p->entries = xcalloc(p->limit, sizeof(*p->entries));
	p->idle = xcalloc(p->limit, sizeof(*p->idle));
	p->queued = xcalloc(p->limit, sizeof(*p->queued));
	p->completions = xcalloc(p->limit, sizeof(*p->completions));
	for (; p->nr_idle < p->limit; p->nr_idle++)
		p->idle[p->nr_idle] = &p->entries[p->nr_idle];

	int ret = replay_trace_read(replay->trace, stream->first_position, &p->block);

	if (ret)
		return worker_fail(w, -ret, "cannot read the temporary file: %s", strerror(-ret));
	advance(p);
	ret = libaio_engine.open(&(struct job_options){ .depth = p->limit }, NULL, 0,
				 &p->engine_state, &err);
	return ret ? worker_fail(w, -ret, "%s", err.text) : prepare_buffers(p, stream);
}

static void free_buffers(struct buffer *buffer)
{
	for (struct buffer *next; buffer; buffer = next) {
		next = buffer->next;
		free(buffer->data);
		free(buffer);
	}
}

void player_close(struct worker *w)
{
	struct player *p = w->player;

	if (!p)
		return;
	if (p->engine_state)
		libaio_engine.close(p->engine_state);
	for (enum op_class op_class = CLASS_READ; op_class <= CLASS_WRITE; op_class++)
		for (unsigned int order = 0; order < NR_BUFFER_ORDERS; order++)
			free_buffers(p->spare[op_class][order]);
	free(p->entries);
	free(p->idle);
	free(p->queued);
	free(p->completions);
	free(p);
}

static unsigned int nr_open(const struct player *p)
{
	return p->limit - p->nr_idle;
}

static void release(struct player *p, struct entry *entry)
{
	struct buffer *buffer = entry->buffer;

	if (buffer) {
		buffer->next = *buffer->list;
		*buffer->list = buffer;
	}
	p->idle[p->nr_idle++] = entry;
}

/* Begins one operation for the entry: its own, or the flush before it. */
static void begin_operation(struct player *p, struct entry *entry, enum io_op op)
{
	struct worker *w = p->w;
	struct slot *slot = &entry->slot;

	*slot = (struct slot){ .io = w->blank, .handle = &w->files[0].handle, .data_only = true };
	slot->io.op = op;
	slot->io.target = w->files[0].target_index;
	slot->io.depth = nr_open(p);
	slot->io.start_ns = slot->io.submitted_ns = w->now;
	if (op == OP_FLUSH)
		return;
	slot->io.offset = entry->place.offset;
	slot->io.bytes = entry->place.bytes;
	slot->buffer = entry->buffer ? entry->buffer->data : NULL;
	slot->dsync = op == OP_WRITE && entry->original.flags & IO_FUA;
}

static void enqueue(struct player *p, struct entry *entry, enum io_op op)
{
	begin_operation(p, entry, op);
	entry->slot.io.cookie = worker_next_cookie(p->w, entry - p->entries);
	p->queued[p->nr_queued++] = &entry->slot;
}

static void push_record(struct worker *w, const struct job_io *record)
{
	if (ring_push(&w->ring, record))
		eventfd_write(w->pool->wake_fd, 1);
}

static void report_failure(struct worker *w, struct job_io *io, int64_t result)
{
	const char *path = w->clone->extents[0].target->path;

	io->error = result < 0 ? -result : EIO;
	if (io->op == OP_FLUSH)
		worker_fail(w, io->error, "flushing %s failed: %s", path, strerror(io->error));
	else
		worker_fail(w, io->error, "a %s of %u bytes at offset %" PRIu64 " of %s failed: %s",
			    op_defs[io->op].name, io->bytes, io->offset, path,
			    result < 0 ? strerror(io->error) : "only a part was transferred");
}

/* If the operation was the flush before a write, this queues the write. */
static void end_operation(struct player *p, struct entry *entry, int64_t result)
{
	struct worker *w = p->w;
	struct job_io *io = &entry->slot.io;

	io->reaped_ns = w->now;
	if (result != io->bytes)
		report_failure(w, io, result);
	push_record(w, io);
	if (!io->error && io->op != entry->original.op) {
		enqueue(p, entry, entry->original.op);
		return;
	}
	if (!io->error) {
		entry->record.latency_ns = w->now - entry->record.start_ns;

		struct job_io packed = ring_pack_replay(&entry->record);

		push_record(w, &packed);
	}
	release(p, entry);
}

/* Waits for up to timeout_ns for one completion, and takes all that there are. */
static void reap(struct player *p, uint64_t timeout_ns)
{
	int count = libaio_engine.reap(p->engine_state, timeout_ns != 0, p->limit, timeout_ns,
				       p->completions);

	p->w->now = clock_now_ns();
	if (count < 0) {
		worker_fail(p->w, -count, "libaio cannot reap: %s", strerror(-count));
		p->nr_in_flight = 0;
	}
	for (int i = 0; i < count; i++, p->nr_in_flight--)
		end_operation(p, &p->entries[p->completions[i].cookie % BIT(SLOT_BITS)],
			      p->completions[i].result);
}

static uint64_t cpu_wait_ns(struct player *p)
{
	if (p->w->now - p->cpu_wait_read_ns >= CPU_WAIT_EVERY_NS) {
		p->cpu_wait_ns = cpu_thread_wait_ns();
		p->cpu_wait_read_ns = p->w->now;
	}
	return p->cpu_wait_ns;
}

static void clear_backlog(struct player *p, uint64_t due_ns)
{
	p->backlog = (struct backlog){ .since_ns = due_ns, .cpu_wait_before_ns = cpu_wait_ns(p) };
}

/* The lateness is divided as the time has been since the stream was last ahead. */
static uint64_t held_by_target_ns(struct player *p, uint64_t late_ns)
{
	const struct backlog *backlog = &p->backlog;

	if (late_ns <= REPLAY_LATE_NS)
		return 0;

	uint64_t now_wait_ns = cpu_wait_ns(p);
	uint64_t for_cpu_ns = now_wait_ns - MIN(now_wait_ns, backlog->cpu_wait_before_ns);
	uint64_t target_ns =
		backlog->busy_ns + backlog->blocked_ns - MIN(backlog->blocked_ns, for_cpu_ns);

	return (unsigned __int128)late_ns * target_ns /
	       MAX(p->w->now - backlog->since_ns, MAX(target_ns, 1));
}

static long nr_sleeps(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw;
}

static void submit(struct player *p)
{
	struct worker *w = p->w;

	while (p->nr_queued) {
		long slept = nr_sleeps();
		uint64_t from_ns = w->now;
		int taken = libaio_engine.submit(p->engine_state, p->queued, p->nr_queued);
		struct slot *first = p->queued[0];

		w->now = clock_now_ns();
		if (w->now - from_ns > SLOW_SUBMIT_NS && nr_sleeps() != slept)
			p->backlog.blocked_ns += w->now - from_ns;
		if ((!taken || taken == -EAGAIN) && !worker_must_end(w)) {
			worker_sleep(w, w->now + RETRY_NS);
			continue;
		}

		unsigned int count = MAX(taken, 1);

		for (unsigned int i = 0; i < count; i++)
			p->queued[i]->io.submitted_ns = w->now;
		p->nr_queued -= count;
		memmove(p->queued, p->queued + count, p->nr_queued * sizeof(*p->queued));
		if (taken > 0)
			p->nr_in_flight += count;
		else
			end_operation(p, (struct entry *)first, taken ?: -EAGAIN);
	}
}

/* Waits until no more than `count` I/Os are open. */
static void await_target(struct player *p, unsigned int count)
{
	if (nr_open(p) <= count)
		return;
	for (submit(p); nr_open(p) > count && p->nr_in_flight; submit(p)) {
		uint64_t from_ns = p->w->now;

		reap(p, FOREVER);
		*(p->nr_in_flight ? &p->backlog.busy_ns : &p->backlog.blocked_ns) +=
			p->w->now - from_ns;
	}
}

/* Completions are reaped meanwhile, so that the wait adds to no latency. */
static void await_time(struct player *p, uint64_t due_ns)
{
	struct worker *w = p->w;

	if (p->nr_queued && due_ns <= w->now + PLUG_GAP_NS &&
	    due_ns <= p->queued[0]->io.start_ns + MAX_PLUG_NS)
		while (w->now < due_ns)
			w->now = clock_now_ns();
	if (w->now >= due_ns)
		return;
	for (submit(p); w->now < due_ns && !worker_must_end(w); submit(p)) {
		clear_backlog(p, due_ns);
		w->now = clock_now_ns();
		if (p->nr_in_flight)
			reap(p, due_ns - MIN(due_ns, w->now));
		else
			worker_sleep(w, due_ns);
	}
}

static bool is_flush_first(const struct stored_io *io)
{
	return io->op == OP_FLUSH || (io->op == OP_WRITE && io->flags & IO_PREFLUSH);
}

/* How many of the stream's I/Os may still be open when this one is issued. */
static unsigned int allowed_open(const struct player *p, const struct stored_io *io)
{
	/* A flush that followed the end of the stream's writes does so again. */
	if (is_flush_first(io) && io->depth <= 1)
		return 0;
	if (!p->replay->info.timed && !p->replay->settings.depth)
		return MIN(MAX(io->depth, 1), p->limit) - 1;
	return p->limit - 1;
}

/* At the limit of memory, a stream waits for its own buffers to come back. */
static struct buffer *take_buffer(struct player *p, enum op_class op_class, uint32_t bytes)
{
	unsigned int order = buffer_order(bytes);
	struct buffer **list = &p->spare[op_class][order];

	while (!*list && nr_open(p) && p->replay->buffer_bytes > MAX_BUFFER_BYTES &&
	       !worker_must_end(p->w))
		await_target(p, nr_open(p) - 1);
	if (!*list)
		add_buffer(p, op_class, order);
	if (!*list)
		return NULL;

	struct buffer *buffer = *list;

	*list = buffer->next;
	if (op_class == CLASS_WRITE)
		buffer_refresh(p->w->job, buffer->data, bytes, &p->w->data_random);
	return buffer;
}

static void call_and_wait(struct player *p, struct entry *entry, enum io_op op)
{
	uint64_t range[2] = { entry->place.offset, entry->place.bytes };
	uint64_t from_ns = p->w->now;
	int fd = p->w->files[0].handle.fd;

	begin_operation(p, entry, op);

	int failed = op == OP_FLUSH ? fdatasync(fd) :
				      ioctl(fd, op == OP_DISCARD ? BLKDISCARD : BLKZEROOUT, range);
	int64_t result = failed ? -errno : (int64_t)entry->slot.io.bytes;

	p->w->now = clock_now_ns();
	p->backlog.blocked_ns += p->w->now - from_ns;
	end_operation(p, entry, result);
}

/*
 * A flush is a blocking call if the original's thread did nothing else meanwhile. Otherwise it is
 * queued, and a kernel worker then makes the call.
 */
static void start_entry(struct player *p, struct entry *entry)
{
	enum io_op op = is_flush_first(&entry->original) ? OP_FLUSH : entry->original.op;
	bool alone = nr_open(p) == 1 && (!p->has_next || p->next.depth <= 1);

	if (op == OP_DISCARD || op == OP_WRITE_ZEROES || (op == OP_FLUSH && alone))
		call_and_wait(p, entry, op);
	else
		enqueue(p, entry, op);
}

static void issue(struct player *p, const struct stored_io *io, uint64_t due_ns)
{
	struct worker *w = p->w;
	enum op_class op_class = op_defs[io->op].op_class;
	struct placed_io place = io->bytes ? replay_place(p->replay, io) : (struct placed_io){ 0 };
	bool moves_data = io->op == OP_READ || io->op == OP_WRITE;
	struct buffer *buffer = moves_data ? take_buffer(p, op_class, place.bytes) : NULL;

	if (moves_data && !buffer)
		return;
	w->now = clock_now_ns();

	struct entry *entry = p->idle[--p->nr_idle];
	uint64_t late_ns = p->replay->info.timed ? w->now - due_ns : 0;

	entry->original = *io;
	entry->place = place;
	entry->buffer = buffer;
	entry->record = (struct replay_io){
		.job = w->blank.job,
		.stream = w->blank.clone,
		.op_class = op_class,
		.synchronous = op_is_synchronous(io->op, io->flags),
		.realigned = place.realigned,
		.depth = nr_open(p),
		.bytes = place.bytes,
		.start_ns = w->now,
		.late_ns = late_ns,
		.held_ns = held_by_target_ns(p, late_ns),
	};
	start_entry(p, entry);
}

static uint64_t agree_on_origin(struct replay *replay, uint64_t now_ns)
{
	uint64_t origin_ns = now_ns + LEAD_NS + replay->trace->nr_streams * LEAD_NS_PER_STREAM;
	uint64_t agreed_ns = 0;

	return atomic_compare_exchange_strong(&replay->origin_ns, &agreed_ns, origin_ns) ?
		       origin_ns :
		       agreed_ns;
}

static void await_room(struct player *p)
{
	struct worker *w = p->w;

	if (ring_has_room(&w->ring, (uint64_t)RECORDS_PER_IO * (nr_open(p) + 1)))
		return;

	/* This wait is iolat's own fault, and not the target's. */
	struct backlog before = p->backlog;

	await_target(p, 0);
	p->backlog = before;
	worker_await_room(w);
}

void player_run(struct worker *w)
{
	struct player *p = w->player;
	uint64_t origin_ns = agree_on_origin(p->replay, w->now = clock_now_ns());
	uint64_t deadline_ns = w->job->runtime_ns ? origin_ns + w->job->runtime_ns : FOREVER;

	clear_backlog(p, origin_ns);
	worker_sleep(w, origin_ns);
	w->end.start_ns = w->now;
	while (p->has_next && !worker_must_end(w)) {
		struct stored_io io = p->next;
		uint64_t due_ns = origin_ns + replay_due_ns(p->replay, io.time_ns);

		advance(p);
		await_time(p, MIN(due_ns, deadline_ns));
		await_target(p, allowed_open(p, &io));
		await_room(p);
		if (w->now >= deadline_ns || worker_must_end(w))
			break;
		issue(p, &io, due_ns);
		/* I/Os that are due together are submitted together, and can merge as they did. */
		if (p->nr_queued >= MAX_BATCH) {
			submit(p);
			reap(p, 0);
		}
	}
	await_target(p, 0);
}
