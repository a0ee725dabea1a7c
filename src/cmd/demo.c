/* SPDX-License-Identifier: GPL-2.0-or-later */
/* iolat demo: the main job, on a device that exists only while it runs. */
#include "cmd/commands.h"
#include "os/scratch.h"

#define SCRATCH_BYTES (256ULL << 20)
#define DEMO_SECONDS 3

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
