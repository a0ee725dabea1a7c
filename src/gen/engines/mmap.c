/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Copies to and from a shared mapping. */
#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#include "gen/engines/engine.h"

/* A failed read or a full disk arrives as SIGBUS. It fails the I/O, not the process. */
static __thread sigjmp_buf *volatile fault_return;

static void on_bus_error(int number)
{
	if (fault_return)
		siglongjmp(*fault_return, 1);
	signal(number, SIG_DFL);
	raise(number);
}

static int mmap_open(const struct job_options *job, void *buffers, size_t slot_bytes, void **state,
		     struct error *err)
{
	struct sigaction action = { .sa_handler = on_bus_error, .sa_flags = SA_NODEFER };

	sigaction(SIGBUS, &action, NULL);
	return 0;
}

static int mmap_attach(const struct job_options *job, struct handle *handle)
{
	int access = PROT_READ | (job_modifies(job) ? PROT_WRITE : 0);
	void *map = mmap(NULL, handle->end, access, MAP_SHARED, handle->fd, 0);

	if (map == MAP_FAILED)
		return -errno;
	if (job->fadvise_hint)
		madvise(map, handle->end, job_hints_random(job) ? MADV_RANDOM : MADV_SEQUENTIAL);
	handle->map = map;
	return 0;
}

static void mmap_detach(struct handle *handle)
{
	munmap(handle->map, handle->end);
	handle->map = NULL;
}

static bool copy(void *to, const void *from, size_t bytes)
{
	sigjmp_buf here;

	if (sigsetjmp(here, 0)) {
		fault_return = NULL;
		return false;
	}
	fault_return = &here;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	memcpy(to, from, bytes);
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	fault_return = NULL;
	return true;
}

static int64_t mmap_transfer(const struct job_options *job, struct slot *slot)
{
	const struct job_io *io = &slot->io;
	uint8_t *at = slot->handle->map + io->offset;

	if (!(io->op == OP_READ ? copy(slot->buffer, at, io->bytes) :
				  copy(at, slot->buffer, io->bytes)))
		return -EIO;
	if (!job->direct)
		return io->bytes;

	/* The nearest that a mapping comes to direct I/O: write the pages now, and keep none. */
	if (io->op == OP_WRITE && msync(at, io->bytes, MS_SYNC))
		return -errno;
	madvise(at, io->bytes, MADV_DONTNEED);
	posix_fadvise(slot->handle->fd, io->offset, io->bytes, POSIX_FADV_DONTNEED);
	return io->bytes;
}

const struct engine mmap_engine = {
	.name = "mmap",
	.maps = true,
	.open = mmap_open,
	.attach = mmap_attach,
	.detach = mmap_detach,
	.transfer = mmap_transfer,
};
