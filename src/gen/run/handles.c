/* SPDX-License-Identifier: GPL-2.0-or-later */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "gen/plan/layout.h"
#include "gen/run/worker.h"

void handle_invalidate(struct worker *w, size_t file)
{
	const struct handle *h = &w->files[file].handle;

	if (h->fd < 0 || !w->job->invalidate)
		return;
	/* Direct reads gain nothing by it, and a mounted file system keeps its metadata there. */
	if (w->clone->job->info.direct && w->clone->job->info.on_devices && !job_modifies(w->job))
		return;
	if (h->map)
		madvise(h->map, h->end, MADV_DONTNEED);
	posix_fadvise(h->fd, h->start, h->end - h->start, POSIX_FADV_DONTNEED);
}

static int open_flags(const struct job_options *job)
{
	return (job_modifies(job) ? O_RDWR : O_RDONLY) | job->sync_flags |
	       (job->direct && !job->engine->maps ? O_DIRECT : 0);
}

bool handle_open(struct worker *w, size_t file)
{
	struct target *target = w->clone->extents[file].target;
	struct handle *h = &w->files[file].handle;
	struct error err;
	int ret =
		layout_target(target, NULL, &err) ?: target_open(target, open_flags(w->job), &err);

	if (ret < 0) {
		worker_fail(w, -ret, "%s", err.text);
		return false;
	}
	h->fd = ret;
	h->position = 0;
	handle_invalidate(w, file);
	if (w->job->fadvise_hint)
		posix_fadvise(h->fd, h->start, h->end - h->start,
			      w->job->pattern->random ? POSIX_FADV_RANDOM : POSIX_FADV_SEQUENTIAL);
	if (w->engine->attach && (ret = w->engine->attach(w->job, h))) {
		worker_fail(w, -ret, "%s cannot use %s: %s", w->engine->name, target->path,
			    strerror(-ret));
		return false;
	}
	return true;
}

void handle_close(struct worker *w, size_t file)
{
	const struct target *target = w->clone->extents[file].target;
	struct handle *h = &w->files[file].handle;

	if (h->fd < 0 || target->kind == TARGET_DEVICE)
		return;
	if (h->map)
		w->engine->detach(h);
	if (close(h->fd))
		worker_fail(w, errno, "closing %s failed: %m", target->path);
	h->fd = -1;
}
