/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "os/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/loop.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#define ATTEMPTS 16

int scratch_create(struct scratch *scratch, uint64_t size_bytes, struct error *err)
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
