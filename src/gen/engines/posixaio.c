/* SPDX-License-Identifier: GPL-2.0-or-later */
/* POSIX asynchronous I/O. The C library does it in helper threads, one for each busy descriptor. */
#include <aio.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>

#include "gen/engines/engine.h"

struct request {
	struct aiocb control; /* first, so that its address is the request's */
	uint64_t cookie;
};

/* aio_suspend() takes some of the thread's small stack for each request that it waits for. */
#define MAX_AWAITED 1024

struct posix {
	struct request *requests; /* one for each slot */
	struct aiocb **in_flight; /* oldest first */
	unsigned int nr_in_flight;
	/* Those that may finish next, as take_finished() found them. */
	const struct aiocb *awaited[MAX_AWAITED];
	unsigned int nr_awaited;
};

/* The default is 20 threads for the whole process. Each of fio's jobs has that many of its own. */
static void allow_enough_threads(void)
{
	aio_init(&(struct aioinit){ .aio_threads = 20 * MAX_CLONES, .aio_num = MAX_CLONES });
}

static int posix_open(const struct job_options *job, void *buffers, size_t slot_bytes, void **state,
		      struct error *err)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct posix *posix = *state = xcalloc(1, sizeof(*posix));

	pthread_once(&once, allow_enough_threads);
	posix->requests = xcalloc(job->depth, sizeof(*posix->requests));
	posix->in_flight = xcalloc(job->depth, sizeof(*posix->in_flight));
	return 0;
}

static void posix_close(void *state)
{
	struct posix *posix = state;

	free(posix->requests);
	free(posix->in_flight);
	free(posix);
}

static int start_request(struct aiocb *control, const struct slot *slot)
{
	*control = (struct aiocb){
		.aio_fildes = slot->handle->fd,
		.aio_buf = rest_buffer(slot),
		.aio_nbytes = rest_bytes(slot),
		.aio_offset = rest_offset(slot),
		.aio_sigevent.sigev_notify = SIGEV_NONE,
	};
	if (slot->io.op == OP_FLUSH)
		return aio_fsync(slot->data_only ? O_DSYNC : O_SYNC, control);
	return slot->io.op == OP_READ ? aio_read(control) : aio_write(control);
}

static int posix_submit(void *state, struct slot *const *slots, unsigned int count)
{
	struct posix *posix = state;

	for (unsigned int i = 0; i < count; i++) {
		struct request *request = &posix->requests[slots[i]->io.cookie % BIT(SLOT_BITS)];

		request->cookie = slots[i]->io.cookie;
		if (start_request(&request->control, slots[i]))
			return i ? (int)i : -errno;
		posix->in_flight[posix->nr_in_flight++] = &request->control;
	}
	return count;
}

/*
 * Asking about a request takes a lock that all jobs share. The library does a descriptor's requests
 * in order, so there is no need to ask about those behind an unfinished one.
 */
static unsigned int take_finished(struct posix *posix, unsigned int max, struct completion *out)
{
	unsigned int count = 0, kept = 0;
	int busy_fd = -1;

	posix->nr_awaited = 0;
	for (unsigned int i = 0; i < posix->nr_in_flight; i++) {
		struct aiocb *control = posix->in_flight[i];
		bool asks = count < max && control->aio_fildes != busy_fd;
		int code = asks ? aio_error(control) : EINPROGRESS;

		if (code == EINPROGRESS) {
			if (asks && posix->nr_awaited < MAX_AWAITED)
				posix->awaited[posix->nr_awaited++] = control;
			busy_fd = control->aio_fildes;
			posix->in_flight[kept++] = control;
			continue;
		}

		ssize_t done = aio_return(control);

		out[count++] = (struct completion){ ((struct request *)control)->cookie,
						    code ? -code : done };
	}
	posix->nr_in_flight = kept;
	return count;
}

static int posix_reap(void *state, unsigned int min, unsigned int max, uint64_t timeout_ns,
		      struct completion *out)
{
	struct posix *posix = state;
	struct timespec timeout = to_timespec(timeout_ns);
	unsigned int count = take_finished(posix, max, out);

	if (count || !min)
		return count;
	if (aio_suspend(posix->awaited, posix->nr_awaited,
			timeout_ns == FOREVER ? NULL : &timeout) &&
	    errno != EAGAIN && errno != EINTR)
		return -errno;
	return take_finished(posix, max, out);
}

const struct engine posixaio_engine = {
	.name = "posixaio",
	.async = true,
	.open = posix_open,
	.close = posix_close,
	.submit = posix_submit,
	.reap = posix_reap,
};
