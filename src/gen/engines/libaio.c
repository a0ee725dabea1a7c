/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Linux's native asynchronous I/O. */
#include <errno.h>
#include <libaio.h>
#include <string.h>
#include <sys/uio.h>

#include "gen/engines/engine.h"

struct aio {
	io_context_t context;
	unsigned int depth;
	struct iocb *iocbs, **batch;
	/* One call fetches all that has finished; events from next to count are not yet reaped. */
	struct io_event *events;
	unsigned int next, count;
};

static int aio_open(const struct job_options *job, void *buffers, size_t slot_bytes, void **state,
		    struct error *err)
{
	io_context_t context = NULL;
	int ret = io_setup(job->depth, &context);

	if (ret == -EAGAIN)
		return fail(err, EAGAIN, "libaio has no room for the depth; raise fs.aio-max-nr");
	if (ret)
		return fail(err, -ret, "cannot set up libaio: %s", strerror(-ret));

	struct aio *aio = *state = xcalloc(1, sizeof(*aio));

	aio->context = context;
	aio->depth = job->depth;
	aio->iocbs = xcalloc(job->depth, sizeof(*aio->iocbs));
	aio->batch = xcalloc(job->depth, sizeof(*aio->batch));
	aio->events = xcalloc(job->depth, sizeof(*aio->events));
	return 0;
}

static void aio_close(void *state)
{
	struct aio *aio = state;

	io_destroy(aio->context);
	free(aio->iocbs);
	free(aio->batch);
	free(aio->events);
	free(aio);
}

static short opcode_of(const struct slot *slot)
{
	if (slot->io.op == OP_FLUSH)
		return slot->data_only ? IO_CMD_FDSYNC : IO_CMD_FSYNC;
	return slot->io.op == OP_READ ? IO_CMD_PREAD : IO_CMD_PWRITE;
}

/* The kernel copies an iocb while it is submitted, so each batch can use the same ones. */
static int aio_submit(void *state, struct slot *const *slots, unsigned int count)
{
	struct aio *aio = state;

	for (unsigned int i = 0; i < count; i++) {
		const struct slot *slot = slots[i];
		struct iocb *iocb = aio->batch[i] = &aio->iocbs[i];

		iocb->data = (void *)(uintptr_t)slot->io.cookie;
		iocb->aio_lio_opcode = opcode_of(slot);
		iocb->aio_rw_flags = slot->dsync ? RWF_DSYNC : 0;
		iocb->aio_fildes = slot->handle->fd;
		iocb->u.c.buf = slot->io.op == OP_FLUSH ? NULL : rest_buffer(slot);
		iocb->u.c.nbytes = rest_bytes(slot);
		iocb->u.c.offset = rest_offset(slot);
	}
	return io_submit(aio->context, count, aio->batch);
}

static int aio_reap(void *state, unsigned int min, unsigned int max, uint64_t timeout_ns,
		    struct completion *out)
{
	struct aio *aio = state;

	if (aio->next == aio->count) {
		struct timespec timeout = to_timespec(min ? timeout_ns : 0);
		int got = io_getevents(aio->context, min, aio->depth, aio->events,
				       min && timeout_ns == FOREVER ? NULL : &timeout);

		if (got < 0)
			return got == -EINTR ? 0 : got;
		aio->next = 0;
		aio->count = got;
	}

	unsigned int count = MIN(max, aio->count - aio->next);

	for (unsigned int i = 0; i < count; i++) {
		const struct io_event *event = &aio->events[aio->next++];

		out[i] = (struct completion){ (uintptr_t)event->data, (long)event->res };
	}
	return count;
}

const struct engine libaio_engine = {
	.name = "libaio",
	.async = true,
	.open = aio_open,
	.close = aio_close,
	.submit = aio_submit,
	.reap = aio_reap,
};
