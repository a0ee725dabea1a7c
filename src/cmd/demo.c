/* SPDX-License-Identifier: GPL-2.0-or-later */
/* iolat demo: the main job, on a device that exists only while it runs. */
#include <fcntl.h>
#include <linux/loop.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "cmd/commands.h"

#define SCRATCH_BYTES (256ULL << 20)
#define DEMO_SECONDS 3
#define ATTEMPTS 16

/*
 * Makes a blank loop device in memory, and returns its descriptor or a negative errno. The kernel
 * removes the device when its last descriptor is closed.
 */
static int scratch_create(char *path, size_t path_size, struct error *err)
{
	AUTO_CLOSE int control = open("/dev/loop-control", O_RDWR | O_CLOEXEC);

	if (control < 0)
		return fail(err, errno, "cannot open /dev/loop-control (%m); %s",
			    errno == EACCES ? "run as root" : "try modprobe loop");

	AUTO_CLOSE int memory = memfd_create("iolat-scratch", MFD_CLOEXEC);
	struct loop_config config = { .fd = memory, .info.lo_flags = LO_FLAGS_AUTOCLEAR };

	if (memory < 0 || ftruncate(memory, SCRATCH_BYTES))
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
		snprintf(path, path_size, "/dev/loop%d", number);

		int fd = open(path, O_RDWR | O_CLOEXEC);

		if (fd >= 0 && !ioctl(fd, LOOP_CONFIGURE, &config))
			return fd;
		code = errno;
		close_fd(&fd);
	}
	errno = code;
	return fail(err, code, "cannot set up %s: %m", path);
}

enum exit_status cmd_demo(const struct options *options)
{
	char path[32];
	struct error err;
	AUTO_CLOSE int scratch = scratch_create(path, sizeof(path), &err);

	if (scratch < 0)
		return exit_with(EXIT_REFUSED, &err);

	const char *spec = "randwrite,bs=4k,qd=4", *target = path;
	struct options job = *options;

	job.specs = (struct words){ &spec, 1 };
	job.operands = (struct words){ &target, 1 };
	job.duration_ns = job.duration_ns ?: DEMO_SECONDS * NS_PER_S;
	notice("on a scratch device in memory: iolat --gen %s %s", spec, target);
	return cmd_trace(&job);
}
