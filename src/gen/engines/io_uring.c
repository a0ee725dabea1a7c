/* SPDX-License-Identifier: GPL-2.0-or-later */
/* io_uring, through liburing. */
#include <errno.h>
#include <liburing.h>
#include <poll.h>
#include <string.h>

#include "gen/engines/engine.h"

#define MAX_FIXED_BUFFERS 16384 /* the kernel's limit */

struct uring {
	struct io_uring ring;
	bool fixed, polled;
	unsigned int prepared; /* entries that a short submit left in the submission queue */
};

static int register_buffers(struct uring *u, unsigned int depth, uint8_t *buffers,
			    size_t slot_bytes, struct error *err)
{
	if (depth > MAX_FIXED_BUFFERS)
		return fail(err, EINVAL, "fixedbufs allows a depth of %d", MAX_FIXED_BUFFERS);

	AUTO_FREE struct iovec *vector = xcalloc(depth, sizeof(*vector));

	for (unsigned int i = 0; i < depth; i++)
		vector[i] = (struct iovec){ buffers + i * slot_bytes, slot_bytes };

	int ret = io_uring_register_buffers(&u->ring, vector, depth);

	if (ret)
		return fail(err, -ret, "cannot register buffers for fixedbufs: %s; see ulimit -l",
			    strerror(-ret));
	return 0;
}

static void uring_close(void *state)
{
	struct uring *u = state;

	io_uring_queue_exit(&u->ring);
	free(u);
}

/*
 * Sets up a ring whose completions do not interrupt the thread, if the kernel allows. They are
 * deferred until the thread reaps (since Linux 6.1) or makes any system call (since 5.19).
 */
static int init_quiet_ring(unsigned int depth, struct io_uring *ring)
{
	static const unsigned int choices[] = {
		IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN,
		IORING_SETUP_COOP_TASKRUN | IORING_SETUP_TASKRUN_FLAG,
		0,
	};
	int ret = -EINVAL;

	for (size_t i = 0; ret == -EINVAL && i < ARRAY_SIZE(choices); i++)
		ret = io_uring_queue_init(depth, ring, choices[i]);
	if (!ret)
		io_uring_register_ring_fd(ring); /* saves a little on each call, from 5.18 */
	return ret;
}

static int init_polling_ring(const struct job_options *job, struct io_uring *ring)
{
	struct io_uring_params params = { .flags = job->hipri ? IORING_SETUP_IOPOLL : 0 };

	if (job->sqthread_poll)
		params.flags |= IORING_SETUP_SQPOLL;
	if (job->sqthread_poll && job->sqthread_cpu != UNSET) {
		params.flags |= IORING_SETUP_SQ_AFF;
		params.sq_thread_cpu = job->sqthread_cpu;
	}
	return io_uring_queue_init_params(job->depth, ring, &params);
}

static int uring_open(const struct job_options *job, void *buffers, size_t slot_bytes, void **state,
		      struct error *err)
{
	struct uring *u = xcalloc(1, sizeof(*u));
	int ret = job->sqthread_poll || job->hipri ? init_polling_ring(job, &u->ring) :
						     init_quiet_ring(job->depth, &u->ring);

	if (ret) {
		free(u);
		return fail(err, -ret, "cannot set up io_uring: %s; try ioengine=libaio",
			    strerror(-ret));
	}
	u->fixed = job->fixedbufs && buffers;
	u->polled = job->sqthread_poll;
	if (u->polled && !(u->ring.features & IORING_FEAT_SQPOLL_NONFIXED))
		ret = fail(err, ENOTSUP, "sqthread_poll needs Linux 5.11 or later");
	else if (u->fixed)
		ret = register_buffers(u, job->depth, buffers, slot_bytes, err);
	if (ret)
		uring_close(u);
	else
		*state = u;
	return ret;
}

static void prepare(const struct uring *u, struct io_uring_sqe *sqe, const struct slot *slot)
{
	static const uint8_t opcodes[2][2] = {
		{ IORING_OP_READ, IORING_OP_WRITE },
		{ IORING_OP_READ_FIXED, IORING_OP_WRITE_FIXED },
	};
	const struct job_io *io = &slot->io;

	if (io->op == OP_FLUSH) {
		io_uring_prep_fsync(sqe, slot->handle->fd,
				    slot->data_only ? IORING_FSYNC_DATASYNC : 0);
	} else {
		io_uring_prep_rw(opcodes[u->fixed][io->op == OP_WRITE], sqe, slot->handle->fd,
				 rest_buffer(slot), rest_bytes(slot), rest_offset(slot));
		if (u->fixed)
			sqe->buf_index = io->cookie % BIT(SLOT_BITS);
	}
	sqe->user_data = io->cookie;
}

static int uring_submit(void *state, struct slot *const *slots, unsigned int count)
{
	struct uring *u = state;
	struct io_uring_sqe *sqe;

	/* A polling thread may complete an entry before it gives back the entry's place. */
	while (u->prepared < count && (sqe = io_uring_get_sqe(&u->ring)))
		prepare(u, sqe, slots[u->prepared++]);

	int taken = io_uring_submit(&u->ring);

	if (u->polled && taken >= 0)
		taken = u->prepared;
	u->prepared -= MAX(taken, 0);
	return taken;
}

static int wait_for(struct uring *u, unsigned int min, uint64_t timeout_ns)
{
	struct io_uring_cqe *cqe;
	struct timespec left = to_timespec(timeout_ns);

	if (!min)
		return u->polled ? 0 : io_uring_get_events(&u->ring);
	if (timeout_ns == FOREVER)
		return io_uring_wait_cqe_nr(&u->ring, &cqe, min);
	/* With hipri nothing completes unless it is polled for, so the caller asks until its time.
	 */
	if (u->ring.flags & IORING_SETUP_IOPOLL)
		return u->polled ? 0 : io_uring_get_events(&u->ring);
	if (u->ring.features & IORING_FEAT_EXT_ARG)
		return io_uring_wait_cqe_timeout(
			&u->ring, &cqe, &(struct __kernel_timespec){ left.tv_sec, left.tv_nsec });

	/* Before 5.11 a timed wait on the ring would use up a submission entry. */
	struct pollfd readable = { .fd = u->ring.ring_fd, .events = POLLIN };

	return ppoll(&readable, 1, &left, NULL) < 0 ? -errno : 0;
}

static int uring_reap(void *state, unsigned int min, unsigned int max, uint64_t timeout_ns,
		      struct completion *out)
{
	struct uring *u = state;
	struct io_uring_cqe *cqe;
	unsigned int head, count = 0;

	if (io_uring_cq_ready(&u->ring) < MAX(min, 1)) {
		int ret = wait_for(u, min, timeout_ns);

		if (ret < 0 && ret != -EAGAIN && ret != -EINTR && ret != -ETIME)
			return ret;
	}
	io_uring_for_each_cqe(&u->ring, head, cqe)
	{
		out[count++] = (struct completion){ cqe->user_data, cqe->res };
		if (count == max)
			break;
	}
	io_uring_cq_advance(&u->ring, count);
	return count;
}

const struct engine io_uring_engine = {
	.name = "io_uring",
	.async = true,
	.open = uring_open,
	.close = uring_close,
	.submit = uring_submit,
	.reap = uring_reap,
};
