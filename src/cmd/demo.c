/* SPDX-License-Identifier: GPL-2.0-or-later */
/* iolat demo: the main job, on a device that exists only while it runs. */
#include <errno.h>
#include <fcntl.h>
#include <linux/loop.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "cmd/commands.h"

#define SCRATCH_BYTES (256ULL << 20)
#define DEMO_SECONDS 3
#define ATTEMPTS 16

/* A blank loop device in memory. The kernel removes it when its last descriptor is closed. */
struct scratch {
	int fd;
	char path[32];
};

static int scratch_create(struct scratch *scratch, uint64_t size_bytes, struct error *err)
{
	AUTO_CLOSE int control = open("/dev/loop-control", O_RDWR | O_CLOEXEC);

	if (control < 0)
		return fail(err, errno, "cannot open /dev/loop-control (%m); %s",
			    errno == EACCES ? "run as root" : "try modprobe loop");

	AUTO_CLOSE int memory = memfd_create("iolat-scratch", MFD_CLOEXEC);
	struct loop_config config = { .fd = memory, .info.lo_flags = LO_FLAGS_AUTOCLEAR };

	if (memory < 0 || ftruncate(memory, size_bytes))
		return fail(err, errno, "cannot make a scratch file in memory: %m");

	/*
	 * Another program can take the free device first. LOOP_CONFIGURE then fails harmlessly, and
	 * the next free device is tried.
	 */
	int code = EBUSY;

	for (int attempt = 0; attempt < ATTEMPTS && code == EBUSY; attempt++) {
		int number = ioctl(control, LOOP_CTL_GET_FREE);

		if (number < 0)
			return fail(err, errno, "no free loop device: %m");
		snprintf(scratch->path, sizeof(scratch->path), "/dev/loop%d", number);
		scratch->fd = open(scratch->path, O_RDWR | O_CLOEXEC);
		if (scratch->fd >= 0 && !ioctl(scratch->fd, LOOP_CONFIGURE, &config))
			return 0;
		code = errno;
		close_fd(&scratch->fd);
	}
	errno = code;
	return fail(err, code, "cannot set up %s: %m", scratch->path);
}

enum exit_status cmd_demo(const struct options *options)
{
	struct scratch scratch;
	struct error err;

	if (scratch_create(&scratch, SCRATCH_BYTES, &err))
		return exit_with(EXIT_REFUSED, &err);

	const char *spec = "randwrite,bs=4k,qd=4", *target = scratch.path;
	struct options job = *options;

	job.specs = (struct words){ &spec, 1 };
	job.operands = (struct words){ &target, 1 };
	job.duration_ns = job.duration_ns ?: DEMO_SECONDS * NS_PER_S;
	notice("on a scratch device in memory: iolat --gen %s %s", spec, target);

	enum exit_status status = cmd_trace(&job);

	close(scratch.fd);
	return status;
}
