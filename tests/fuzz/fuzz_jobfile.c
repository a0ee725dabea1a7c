/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Job files. A form feed ends the job file, and the rest is the file that it may include. */
#include <fcntl.h>

#include "resolve.h"

static char folder[] = "/tmp/iolat-fuzz.XXXXXX";
static char *job_path, *included_path;

static void remove_files(void)
{
	unlink(job_path);
	unlink(included_path);
	rmdir(folder);
}

static void save(const char *path, const uint8_t *data, size_t size)
{
	unlink(path); /* some file systems flush a file that is truncated and written again */

	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0600);

	if (write(fd, data, size) != (ssize_t)size)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	/* A slash after "include" could lead out of the folder, and so could a variable. */
	const uint8_t *include = memmem(data, size, "include", 7);

	if (memchr(data, '/', size) &&
	    (include || memchr(data, '$', size) || memchr(data, 0, size)))
		return 0;
	if (!job_path) {
		if (!mkdtemp(folder) || clearenv() || setenv("V", "4k", 1))
			abort();
		job_path = xasprintf("%s/job", folder);
		included_path = xasprintf("%s/inc", folder);
		atexit(remove_files);
	}

	const uint8_t *cut = memchr(data, '\f', size) ?: data + size;
	CLEANUP(job_config_free) struct job_config job_config = { 0 };
	struct error err;

	save(job_path, data, cut - data);
	save(included_path, cut, data + size - cut);
	if (!job_config_read_job_file(&job_config, job_path, &err))
		resolve_job_config(&job_config);
	return 0;
}
