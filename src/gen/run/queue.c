/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Opens a worker's targets, issues its I/Os through its engine, and times them as fio does. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "gen/data.h"
#include "gen/run/worker.h"
#include "util/random.h"
#include "util/text.h"

#define RETRY_NS (100 * NS_PER_US)

_Static_assert(MAX_CLONES <= BIT(CLONE_BITS), "a cookie names its clone");

void handle_invalidate(struct worker *w, size_t file)
{
	const struct handle *h = &w->files[file].handle;

	if (h->fd < 0 || !w->job->invalidate)
		return;
	/*
	 * Direct reads of a device bypass its page cache, so leave that alone: a mounted file
	 * system keeps its metadata there.
	 */
	if (w->clone->job->info.direct && w->clone->job->info.on_devices && !job_modifies(w->job))
		return;
	if (h->map)
		madvise(h->map, h->end, MADV_DONTNEED);
	posix_fadvise(h->fd, h->start, h->end - h->start, POSIX_FADV_DONTNEED);
}

static int open_flags(const struct job_options *job)
{
	return (job_modifies(job) ? O_RDWR : O_RDONLY) | job->sync_flags |
	       (job->direct && !job->engine->maps ? O_DIRECT : 0);
}

bool handle_open(struct worker *w, size_t file)
{
	struct target *target = w->clone->extents[file].target;
	struct handle *h = &w->files[file].handle;
	struct error err;
	int ret =
		layout_target(target, NULL, &err) ?: target_open(target, open_flags(w->job), &err);

	if (ret < 0)
		return worker_fail(w, -ret, "%s", err.text);
	h->fd = ret;
	h->position = 0;
	handle_invalidate(w, file);
	if (w->job->fadvise_hint)
		posix_fadvise(h->fd, h->start, h->end - h->start,
			      job_hints_random(w->job) ? POSIX_FADV_RANDOM : POSIX_FADV_SEQUENTIAL);
	if (w->engine->attach && (ret = w->engine->attach(w->job, h)))
		return worker_fail(w, -ret, "%s cannot use %s: %s", w->engine->name, target->path,
				   strerror(-ret));
	return true;
}

void handle_close(struct worker *w, size_t file)
{
	const struct target *target = w->clone->extents[file].target;
	struct handle *h = &w->files[file].handle;

	if (h->fd < 0 || target->kind == TARGET_DEVICE)
		return;
	if (h->map)
		w->engine->detach(h);
	if (close(h->fd))
		worker_fail(w, errno, "closing %s failed: %m", target->path);
	h->fd = -1;
}

bool queue_open(struct worker *w)
{
	const struct job_options *job = w->job;
	struct error err;

	w->slot_bytes = job_does(job, DIR_TRIM) ? 1 : job->max_bs;
	w->slot_bytes = roundup(w->slot_bytes, (size_t)sysconf(_SC_PAGESIZE));

	void *buffers = mmap(NULL, w->slot_bytes * job->depth, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	if (buffers == MAP_FAILED)
		return worker_fail(w, errno, "no memory for %s of buffers",
				   text_bytes(w->slot_bytes * job->depth).s);
	w->buffers = buffers;
	w->cookie_prefix = ((uint64_t)job_cookie_tag(getpid()) << CLONE_BITS | w->clone->number)
			   << (SEQUENCE_BITS + SLOT_BITS);
	w->slots = xcalloc(job->depth, sizeof(*w->slots));
	w->idle = xcalloc(job->depth, sizeof(*w->idle));
	w->queued = xcalloc(job->depth, sizeof(*w->queued));
	w->completions = xcalloc(job->depth, sizeof(*w->completions));
	w->data_random = random_derive(w->pool->nonce, w->clone->number);
	for (; w->nr_idle < job->depth; w->nr_idle++) {
		struct slot *slot = w->idle[w->nr_idle] = &w->slots[w->nr_idle];

		slot->buffer = w->buffers + w->nr_idle * w->slot_bytes;
		if (job_does(job, DIR_WRITE))
			buffer_fill(job, slot->buffer, w->slot_bytes, &w->data_random);
	}

	int ret = w->engine->open ?
			  w->engine->open(job, w->buffers, w->slot_bytes, &w->engine_state, &err) :
			  0;

	if (ret)
		worker_fail(w, -ret, "%s", err.text);
	return w->engine_open = !ret;
}

void queue_close(struct worker *w)
{
	if (w->engine_open && w->engine->close)
		w->engine->close(w->engine_state);
	if (w->buffers)
		munmap(w->buffers, w->slot_bytes * w->job->depth);
	free(w->slots);
	free(w->idle);
	free(w->queued);
	free(w->completions);
}

static const struct target *target_of(const struct worker *w, const struct slot *slot)
{
	return w->clone->extents[slot->file].target;
}

/*
 * Returns the stamp for verify. Writers that share a target use the same stamp in every pass, so
 * that one does not make another's check fail.
 */
static uint64_t stamp_of(const struct worker *w, const struct target *target)
{
	uint64_t seed = random_derive(w->pool->nonce, target->index);

	if (!job_modifies(w->job))
		return ANY_STAMP;
	return random_derive(seed, target->nr_writers > 1 ? 0 : w->pass) | 1;
}

static void check_data(struct worker *w, const struct slot *slot)
{
	const struct target *target = target_of(w, slot);
	uint64_t offset;
	const char *fault = verify_check(w->job->verify, slot->buffer, slot->io.bytes,
					 slot->io.offset, stamp_of(w, target), &offset);

	if (fault)
		worker_fail(w, EILSEQ, "verify=%s failed at offset %" PRIu64 " of %s: %s",
			    w->job->verify->name, offset, target->path, fault);
}

static void report_failure(struct worker *w, struct slot *slot, int64_t result)
{
	struct job_io *io = &slot->io;
	const char *path = target_of(w, slot)->path;
	const char *verb = io->op == OP_READ  ? "reading" :
			   io->op == OP_WRITE ? "writing" :
						"trimming";

	io->error = result < 0 ? -result : EIO;
	if (io->op == OP_FLUSH)
		worker_fail(w, io->error, "syncing %s failed: %s", path, strerror(io->error));
	else if (result < 0)
		worker_fail(w, io->error, "%s %u bytes at offset %" PRIu64 " of %s failed: %s",
			    verb, io->bytes, io->offset, path, strerror(io->error));
	else
		worker_fail(w, io->error,
			    "%s %u bytes at offset %" PRIu64 " of %s ended after %u: it %s", verb,
			    io->bytes, io->offset, path, slot->done_bytes,
			    io->op == OP_READ ? "has shrunk" : "has shrunk or is full");
}

static inline void release(struct worker *w, struct slot *slot)
{
	w->nr_syncs -= slot->io.op == OP_FLUSH;
	w->idle[w->nr_idle++] = slot;
}

__attribute__((always_inline)) static inline void finish(struct worker *w, struct slot *slot,
							 int64_t result)
{
	slot->io.reaped_ns = w->now;
	if (unlikely(result != (int64_t)rest_bytes(slot)))
		report_failure(w, slot, result);
	else if (unlikely(slot->check))
		check_data(w, slot);
	if (unlikely(ring_push(&w->ring, &slot->io)))
		eventfd_write(w->pool->wake_fd, 1);
	release(w, slot);
}

/* Counts a transfer that moved some of its bytes but not all. The caller submits the rest. */
static inline bool was_short(struct worker *w, struct slot *slot, int64_t result)
{
	if (likely(result >= (int64_t)rest_bytes(slot)) || result <= 0)
		return false;
	slot->done_bytes += result;
	w->end.short_ios[slot->io.op == OP_WRITE] += !slot->io.ramp;
	return true;
}

/* Returns how many operations finished. One that was short goes back into the queue. */
static unsigned int take_completions(struct worker *w, unsigned int min, unsigned int max,
				     uint64_t timeout_ns)
{
	int count = w->engine->reap(w->engine_state, min, max, timeout_ns, w->completions);
	unsigned int nr_finished = 0;

	w->now = clock_now_ns();
	if (unlikely(count < 0)) {
		worker_fail(w, -count, "%s cannot reap: %s", w->engine->name, strerror(-count));
		w->nr_in_flight = 0;
		return 0;
	}
	w->nr_in_flight -= count;
	w->end.reaps[job_batch_level(count)]++;
	for (const struct completion *c = w->completions; c < w->completions + count; c++) {
		struct slot *slot = &w->slots[c->cookie % BIT(SLOT_BITS)];

		if (was_short(w, slot, c->result)) {
			w->queued[w->nr_queued++] = slot;
			continue;
		}
		if (!w->engine->async)
			slot->io.cookie = 0;
		finish(w, slot, c->result);
		nr_finished++;
	}
	return nr_finished;
}

/*
 * Empties the queue when submission cannot go on. The first I/O fails with this code, unless the
 * code is EAGAIN, which means that the worker is stopping. The others are dropped.
 */
static void abandon_queued(struct worker *w, int code)
{
	struct slot **slots = w->queued;

	if (code != EAGAIN) {
		(*slots)->io.submitted_ns = w->engine->async ? w->now : (*slots)->io.start_ns;
		finish(w, *slots++, -code);
		w->nr_queued--;
	}
	for (; w->nr_queued; w->nr_queued--)
		release(w, *slots++);
}

/* Takes slots off the queue. The rest of a short I/O keeps the submit time of its first part. */
static void mark_submitted(struct worker *w, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		struct slot *slot = w->queued[i];

		if (w->engine->async && !slot->done_bytes)
			slot->io.submitted_ns = w->now;
	}
	w->end.submits[job_batch_level(count)]++;
	w->nr_queued -= count;
	w->nr_in_flight += count;
	if (unlikely(w->nr_queued))
		memmove(w->queued, w->queued + count, w->nr_queued * sizeof(*w->queued));
}

static void submit(struct worker *w)
{
	for (unsigned int i = 0; i < w->nr_queued; i++)
		if (!w->queued[i]->done_bytes)
			w->queued[i]->io.depth = w->nr_queued + w->nr_in_flight;
	while (w->nr_queued) {
		int taken = w->engine->submit(w->engine_state, w->queued, w->nr_queued);

		if (w->engine->async || taken < 0)
			w->now = clock_now_ns();
		if (unlikely(taken <= 0)) {
			bool busy =
				!taken || taken == -EAGAIN || taken == -EBUSY || taken == -EINTR;

			if (!busy || worker_pool_stopping(w->pool))
				abandon_queued(w, busy ? EAGAIN : -taken);
			else if (!w->nr_in_flight)
				worker_sleep(w, w->now + RETRY_NS);
			else
				take_completions(w, 1, w->job->depth, RETRY_NS);
			continue;
		}
		mark_submitted(w, taken);
		if (!w->engine->async)
			take_completions(w, taken, taken, 0);
	}
}

/* Returns how many operations finished, and submits the rest of any that was short. */
static unsigned int reap(struct worker *w, unsigned int min, unsigned int max, uint64_t timeout_ns)
{
	unsigned int nr_queued = w->nr_queued;
	unsigned int count = take_completions(w, min, max, timeout_ns);

	if (unlikely(w->nr_queued > nr_queued))
		submit(w);
	return count;
}

void queue_reap_until(struct worker *w, uint64_t until_ns)
{
	submit(w);
	while (w->nr_in_flight && w->now < until_ns)
		reap(w, 1, w->job->depth, until_ns == FOREVER ? FOREVER : until_ns - w->now);
}

/*
 * Reserves a record in the ring before an operation starts, so that reaping never has to wait. If
 * the consumer falls behind, the load pauses with nothing in flight, and no latency includes the
 * pause.
 */
__attribute__((always_inline)) static inline bool make_room(struct worker *w)
{
	return likely(ring_has_room(&w->ring, w->nr_queued + w->nr_in_flight + 1)) ||
	       worker_await_room(w);
}

static inline struct slot *take_slot(struct worker *w, enum io_op op, const struct source_io *io)
{
	struct slot *slot = w->idle[--w->nr_idle];

	slot->file = io->file;
	slot->handle = &w->files[io->file].handle;
	slot->done_bytes = 0;
	slot->check = false;
	slot->io = w->blank;
	slot->io.op = op;
	slot->io.target = w->files[io->file].target_index;
	slot->io.offset = io->offset;
	slot->io.bytes = io->bytes;
	return slot;
}

static struct slot *take_sync_slot(struct worker *w, size_t file)
{
	w->nr_syncs++;
	return take_slot(w, OP_FLUSH, &(struct source_io){ .file = file });
}

static inline void start(struct worker *w, struct slot *slot)
{
	slot->io.start_ns = slot->io.submitted_ns = w->now = clock_now_ns();
}

static int64_t trim(const struct slot *slot)
{
	uint64_t range[2] = { slot->io.offset, slot->io.bytes };

	return ioctl(slot->handle->fd, BLKDISCARD, range) ? -errno : (int64_t)slot->io.bytes;
}

static void make_space_in_queue(struct worker *w)
{
	const struct job_options *job = w->job;

	do {
		unsigned int min = MIN(MAX(job->min_reap, 1), w->nr_in_flight);

		for (unsigned int got = 0; got < min && w->nr_in_flight;)
			got += reap(w, MIN(min - got, w->nr_in_flight), job->max_reap - got,
				    FOREVER);
	} while (w->nr_in_flight > job->depth_low);
}

static void enqueue(struct worker *w, struct slot *slot)
{
	slot->io.cookie = worker_next_cookie(w, slot - w->slots);
	w->queued[w->nr_queued++] = slot;
	if (w->nr_queued >= w->job->submit_batch || !w->nr_idle)
		submit(w);
	if (!w->nr_idle)
		make_space_in_queue(w);
	else if (w->job->polls && w->nr_in_flight)
		reap(w, 0, w->job->max_reap, 0);
}

void queue_sync(struct worker *w, size_t file, bool data_only)
{
	queue_drain(w);
	if (worker_pool_stopping(w->pool) || !make_room(w))
		return;

	struct slot *slot = take_sync_slot(w, file);

	start(w, slot);

	int result = (data_only ? fdatasync : fsync)(slot->handle->fd) ? -errno : 0;

	w->now = clock_now_ns();
	w->files[file].dirty = false;
	finish(w, slot, result);
}

void queue_sync_among_ios(struct worker *w, size_t file, bool data_only)
{
	if (!job_queues_syncs(w->job)) {
		queue_sync(w, file, data_only);
		return;
	}
	if (!make_room(w))
		return;

	/* The file stays dirty, since the sync need not cover the writes that are in flight. */
	struct slot *slot = take_sync_slot(w, file);

	slot->data_only = data_only;
	start(w, slot);
	enqueue(w, slot);
}

HOT void queue_io(struct worker *w, const struct source_io *io, bool check)
{
	static const uint8_t ops[NR_DIRECTIONS] = {
		[DIR_READ] = OP_READ,
		[DIR_WRITE] = OP_WRITE,
		[DIR_TRIM] = OP_DISCARD,
	};
	enum direction dir = io->dir;
	const struct job_options *job = w->job;

	if (!make_room(w))
		return;

	struct slot *slot = take_slot(w, ops[dir], io);

	slot->check = check;
	if (dir == DIR_WRITE && job->verify)
		verify_fill(job, slot->buffer, io->bytes, io->offset,
			    stamp_of(w, target_of(w, slot)));
	else if (dir == DIR_WRITE)
		buffer_refresh(job, slot->buffer, io->bytes, &w->data_random);
	if (dir != DIR_READ)
		w->files[io->file].dirty = true;

	start(w, slot);
	if (w->engine->submit && dir != DIR_TRIM) {
		enqueue(w, slot);
		return;
	}

	int64_t result;

	do
		result = dir == DIR_TRIM ? trim(slot) : w->engine->transfer(job, slot);
	while (was_short(w, slot, result));
	w->now = clock_now_ns();
	finish(w, slot, result);
}
