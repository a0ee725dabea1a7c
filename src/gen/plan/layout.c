/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Creates, extends and fills the files that jobs need. It never overwrites existing bytes. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/xattr.h>

#include "gen/data.h"
#include "gen/plan/target.h"
#include "util/clock.h"

#define FILL_BYTES (1U << 20)
/* Limits the dirty data, so that the last sync, and thus a Ctrl-C, does not take long. */
#define DIRTY_BYTES (32U << 20)

/* O_EXCL follows no link and opens nothing that appeared after the guard looked. */
static int create(struct target *t, struct error *err)
{
	int fd = open(t->real, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
	struct stat st;

	if (fd < 0)
		return fail(err, errno, "cannot create %s: %m", t->path);
	if (!fstat(fd, &st)) {
		t->dev = st.st_dev;
		t->ino = st.st_ino;
	}
	t->created = true;
	if (!t->named)
		/* If this fails, the next run asks for consent before it uses the file. */
		fsetxattr(fd, SCRATCH_ATTRIBUTE, "", 0, 0);
	return fd;
}

static int fill(const struct target *t, int fd, bool (*cancelled)(void))
{
	AUTO_FREE uint8_t *buffer = xcalloc(FILL_BYTES, 1);
	uint64_t random = clock_now_ns();

	for (uint64_t at = t->bytes, synced = at; at < t->fill_end;) {
		size_t bytes = MIN(FILL_BYTES, t->fill_end - at);

		if (cancelled && cancelled())
			return EINTR;
		buffer_fill(t->layout, buffer, bytes, &random);

		ssize_t done = pwrite(fd, buffer, bytes, at);

		if (done < 0 && errno != EINTR)
			return errno;
		at += MAX(done, 0);
		if (at - synced >= DIRTY_BYTES) {
			sync_file_range(fd, 0, 0,
					SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE);
			posix_fadvise(fd, 0, synced, POSIX_FADV_DONTNEED);
			synced = at;
		}
	}
	return 0;
}

/*
 * Returns a positive errno. The size grows only as data is written, so that a file whose filling
 * was interrupted is not mistaken for a full one. Reads of its unwritten part would never reach the
 * disk.
 */
static int extend(const struct target *t, int fd, bool (*cancelled)(void))
{
	enum allocation how = t->layout->allocation;
	bool reserves = how != ALLOCATE_NONE && how != ALLOCATE_TRUNCATE;
	uint64_t size = how == ALLOCATE_NONE || how == ALLOCATE_KEEP ? t->size_end : t->end;

	if (reserves && fallocate(fd, FALLOC_FL_KEEP_SIZE, t->bytes, t->end - t->bytes) &&
	    errno != EOPNOTSUPP && errno != ENOSYS)
		return errno;

	int code = fill(t, fd, cancelled);

	if (code)
		return code;
	if (size > MAX(t->bytes, t->fill_end) && ftruncate(fd, size))
		return errno;
	return (!t->lazy || t->fill_end) && fsync(fd) ? errno : 0;
}

static int lay_out(struct target *t, bool (*cancelled)(void), struct error *err)
{
	AUTO_CLOSE int fd = t->kind == TARGET_NEW ? create(t, err) : target_open(t, O_WRONLY, err);

	if (fd < 0)
		return fd;

	/* The guard may have waited a long time for its answer. */
	if (lseek(fd, 0, SEEK_END) != (off_t)t->bytes)
		return fail(err, ESTALE, "%s changed its size after it was checked", t->path);

	int code = extend(t, fd, cancelled);

	if (!code)
		return 0;
	if (t->created ? unlink(t->real) : ftruncate(fd, t->bytes))
		notice("cannot undo the laying out of %s: %m", t->path);
	t->created = false;
	return fail(err, code, "cannot lay out %s: %s", t->path, strerror(code));
}

int layout_target(struct target *target, bool (*cancelled)(void), struct error *err)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	int ret = 0;

	if (!target_grows(target))
		return 0;
	pthread_mutex_lock(&lock);
	if (!target->ready)
		ret = lay_out(target, cancelled, err);
	target->ready = !ret;
	pthread_mutex_unlock(&lock);
	return ret;
}

void layout_unlink(const struct target *t)
{
	struct stat st;

	if (t->unlink && (t->kind == TARGET_FILE || t->created) && !stat(t->path, &st) &&
	    st.st_dev == t->dev && st.st_ino == t->ino && unlink(t->path))
		notice("cannot delete %s: %m", t->path);
}
