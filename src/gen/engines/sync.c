/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The blocking system calls: psync, pvsync, pvsync2, sync and vsync. */
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "gen/engines/engine.h"

/* Linux moves a little under 2 GiB in one call. */
#define MAX_VECTOR_BYTES MAX_BLOCK_BYTES

_Static_assert(sizeof(long) == sizeof(uint64_t), "an offset is one argument of a system call");

/* This avoids pread(), whose handling of thread cancellation would be timed as latency. */
HOT static int64_t psync_transfer(const struct job_options *job, struct slot *slot)
{
	long done = syscall(slot->io.op == OP_READ ? SYS_pread64 : SYS_pwrite64, slot->handle->fd,
			    rest_buffer(slot), rest_bytes(slot), rest_offset(slot));

	return done < 0 ? -errno : done;
}

const struct engine psync_engine = { .name = "psync", .transfer = psync_transfer };

static int64_t pvsync_transfer(const struct job_options *job, struct slot *slot)
{
	struct iovec vector = { rest_buffer(slot), rest_bytes(slot) };
	ssize_t done = (slot->io.op == OP_READ ? preadv : pwritev)(slot->handle->fd, &vector, 1,
								   rest_offset(slot));

	return done < 0 ? -errno : done;
}

const struct engine pvsync_engine = { .name = "pvsync", .transfer = pvsync_transfer };

static int64_t pvsync2_transfer(const struct job_options *job, struct slot *slot)
{
	struct iovec vector = { rest_buffer(slot), rest_bytes(slot) };
	ssize_t done = (slot->io.op == OP_READ ? preadv2 : pwritev2)(
		slot->handle->fd, &vector, 1, rest_offset(slot), job->hipri ? RWF_HIPRI : 0);

	return done < 0 ? -errno : done;
}

const struct engine pvsync2_engine = { .name = "pvsync2", .transfer = pvsync2_transfer };

static bool seek(struct handle *handle, uint64_t offset)
{
	if (handle->position != offset && lseek(handle->fd, offset, SEEK_SET) < 0)
		return false;
	handle->position = offset;
	return true;
}

static int64_t advance(struct handle *handle, ssize_t done)
{
	if (done < 0)
		return -errno;
	handle->position += done;
	return done;
}

static int64_t sync_transfer(const struct job_options *job, struct slot *slot)
{
	struct handle *handle = slot->handle;

	if (!seek(handle, rest_offset(slot)))
		return -errno;
	return advance(handle, slot->io.op == OP_READ ?
				       read(handle->fd, rest_buffer(slot), rest_bytes(slot)) :
				       write(handle->fd, rest_buffer(slot), rest_bytes(slot)));
}

const struct engine sync_engine = { .name = "sync", .transfer = sync_transfer };

/* vsync joins the adjacent I/Os of a batch into one call, whose results wait here. */
struct vsync {
	struct iovec vector[IOV_MAX];
	struct completion done[IOV_MAX];
	unsigned int nr_done;
};

static int vsync_open(const struct job_options *job, void *buffers, size_t slot_bytes, void **state,
		      struct error *err)
{
	*state = xcalloc(1, sizeof(struct vsync));
	return 0;
}

static bool follows(const struct slot *slot, const struct slot *first, uint64_t bytes)
{
	return slot->handle == first->handle && slot->io.op == first->io.op &&
	       rest_offset(slot) == rest_offset(first) + bytes &&
	       bytes + rest_bytes(slot) <= MAX_VECTOR_BYTES;
}

static int vsync_submit(void *state, struct slot *const *slots, unsigned int count)
{
	struct vsync *v = state;
	struct handle *handle = slots[0]->handle;
	unsigned int run = 0;

	for (uint64_t bytes = 0; run < MIN(count, IOV_MAX) && follows(slots[run], slots[0], bytes);
	     bytes += rest_bytes(slots[run++]))
		v->vector[run] = (struct iovec){ rest_buffer(slots[run]), rest_bytes(slots[run]) };
	if (!seek(handle, rest_offset(slots[0])))
		return -errno;

	int64_t left =
		advance(handle, slots[0]->io.op == OP_READ ? readv(handle->fd, v->vector, run) :
							     writev(handle->fd, v->vector, run));

	/* Slots that a short call did not reach stay queued. An error fails all the slots. */
	for (v->nr_done = 0; v->nr_done < run && (left || !v->nr_done); v->nr_done++) {
		const struct slot *slot = slots[v->nr_done];
		int64_t result = MIN(left, (int64_t)rest_bytes(slot));

		v->done[v->nr_done] = (struct completion){ slot->io.cookie, result };
		left -= MAX(result, 0);
	}
	return v->nr_done;
}

/* The caller of an engine that is not async reaps everything after each submit(). */
static int vsync_reap(void *state, unsigned int min, unsigned int max, uint64_t timeout_ns,
		      struct completion *out)
{
	const struct vsync *v = state;

	memcpy(out, v->done, v->nr_done * sizeof(*out));
	return v->nr_done;
}

const struct engine vsync_engine = {
	.name = "vsync",
	.open = vsync_open,
	.close = free,
	.submit = vsync_submit,
	.reap = vsync_reap,
};
