/* SPDX-License-Identifier: GPL-2.0-or-later */
/* SPECs and pasted fio command lines. */
#include "resolve.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	/* A word of a command line may name a job file, and with a slash that could be a device. */
	if (memchr(data, '/', size) && (memchr(data, '-', size) || memmem(data, size, "fio", 3)))
		return 0;

	AUTO_FREE char *text = memcpy(xcalloc(size + 1, 1), data, size);
	CLEANUP(job_config_free) struct job_config job_config = { 0 };
	struct error err;

	if (!job_config_read_spec(&job_config, text, &err))
		resolve_job_config(&job_config);
	return 0;
}
