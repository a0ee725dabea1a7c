/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Which of the generator's I/Os a bio belongs to. None of this runs unless iolat generates load.
 *
 * Direct I/O keeps its kiocb near the bio, in one of a few places, and the kiocb is the start of
 * the aio or io_uring request that holds the generator's cookie. The bio does not say which place
 * applies, so each is read safely, and only a value with the generator's tag is accepted.
 */
#pragma once

#include "compat.bpf.h"

static __always_inline __u64 peek(__u64 address)
{
	__u64 value;

	bpf_probe_read_kernel(&value, sizeof(value), (void *)address); /* zeroes it on failure */
	return value;
}

static __always_inline __u64 tagged_at(__u64 base, __s32 offset)
{
	__u64 value = offset < 0 ? 0 : peek(base + offset);

	return value >> WIRE_COOKIE_TAG_SHIFT == config.join.cookie_tag ? value : 0;
}

/* Every kind of struct *_dio starts with the pointer to its kiocb. */
static __always_inline __u64 dio_cookie(__u64 dio)
{
	__u64 kiocb = dio ? peek(dio) : 0;

	if ((__s64)kiocb >= 0) /* not a kernel address */
		return 0;
	return tagged_at(kiocb, config.join.aio_cookie) ?:
							  tagged_at(kiocb, config.join.uring_cookie);
}

static __always_inline __u64 enclosing_dio_cookie(struct bio *bio, __s32 bio_offset)
{
	__u64 address = (__u64)bio;

	barrier_var(address);
	return bio_offset < 0 ? 0 : dio_cookie(address - bio_offset);
}

/* The task's number in its own PID namespace, if that is the generator's; otherwise 0. */
static __always_inline __u32 local_number(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid *upid = pid_at_level(pid, BPF_CORE_READ(pid, level));

	return BPF_CORE_READ(upid, ns, ns.inum) == config.join.pid_namespace ?
		       BPF_CORE_READ(upid, nr) :
		       0;
}

static __always_inline __u64 thread_cookie(__u64 address)
{
	struct task_struct *task = (struct task_struct *)address;

	if (!task || local_number(BPF_CORE_READ(task, group_leader)) != config.join.pid)
		return 0;
	return WIRE_COOKIE_THREAD | local_number(task);
}

static __always_inline __u64 bio_cookie(struct bio *bio)
{
	if (!config.join.cookie_tag)
		return 0;

	__u64 private = (__u64)BPF_CORE_READ(bio, bi_private);
	__u64 cookie = dio_cookie(private)					     ?:
			       enclosing_dio_cookie(bio, config.join.blkdev_dio_bio) ?:
			       enclosing_dio_cookie(bio, config.join.simple_dio_bio) ?:
			       thread_cookie(bpf_get_current_task());

	/* A throttled bio is queued by a worker, but iomap remembers who waits for it. */
	if (!cookie && private && config.join.iomap_waiter >= 0)
		cookie = thread_cookie(peek(private + config.join.iomap_waiter));
	return cookie;
}
