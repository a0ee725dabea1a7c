/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * slow_disk FOLDER MIB: mounts a FUSE file system with the one file FOLDER/disk, which is held in
 * memory. A loop device over that file plays a disk of any speed that serves one I/O at a time.
 *
 * The file's extended attributes set its speed, at any time: user.io_ns for each read and write,
 * user.byte_ns for each of their bytes, user.flush_ns for a cache flush, user.cached_byte_ns for
 * each byte written since the last flush, and user.discard_ns. All begin as 0. Setting
 * user.stall_ns stops the whole disk for so long.
 */
#define FUSE_USE_VERSION 31

#include <errno.h>
#include <fuse3/fuse.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>

#include "util/base.h"

static char *bytes;
static off_t size;
static double cached_bytes;
static double io_ns, byte_ns, flush_ns, cached_byte_ns, discard_ns;

static void take(double ns)
{
	struct timespec time = { (time_t)(ns / 1e9), (long)((uint64_t)ns % NS_PER_S) };

	if (ns > 0)
		nanosleep(&time, NULL);
}

static int disk_getattr(const char *path, struct stat *stat, struct fuse_file_info *file)
{
	bool is_root = !strcmp(path, "/");

	*stat = (struct stat){
		.st_mode = is_root ? S_IFDIR | 0700 : S_IFREG | 0600,
		.st_nlink = 1,
		.st_size = size,
	};
	return is_root || !strcmp(path, "/disk") ? 0 : -ENOENT;
}

static int disk_open(const char *path, struct fuse_file_info *file)
{
	file->direct_io = 1; /* or the page cache would answer in the disk's place */
	return 0;
}

static int disk_read(const char *path, char *to, size_t count, off_t at,
		     struct fuse_file_info *file)
{
	count = MIN(count, (size_t)MAX(size - at, 0));
	memcpy(to, bytes + at, count);
	take(io_ns + byte_ns * count);
	return (int)count;
}

static int disk_write(const char *path, const char *from, size_t count, off_t at,
		      struct fuse_file_info *file)
{
	count = MIN(count, (size_t)MAX(size - at, 0));
	memcpy(bytes + at, from, count);
	cached_bytes += count;
	take(io_ns + byte_ns * count);
	return (int)count;
}

static int disk_fsync(const char *path, int data_only, struct fuse_file_info *file)
{
	take(flush_ns + cached_byte_ns * cached_bytes);
	cached_bytes = 0;
	return 0;
}

/* A loop device discards and zeroes by punching holes. */
static int disk_fallocate(const char *path, int mode, off_t at, off_t count,
			  struct fuse_file_info *file)
{
	const off_t page = 4096;
	off_t end = MIN(at + count, size);
	off_t first = MIN((at + page - 1) / page * page, end), last = MAX(end / page * page, first);

	memset(bytes + at, 0, first - at);
	madvise(bytes + first, last - first, MADV_DONTNEED);
	memset(bytes + last, 0, end - last);
	take(discard_ns);
	return 0;
}

static int disk_setxattr(const char *path, const char *name, const char *value, size_t length,
			 int flags)
{
	static const struct {
		const char *name;
		double *ns;
	} settings[] = {
		{ "user.io_ns", &io_ns },	    { "user.byte_ns", &byte_ns },
		{ "user.flush_ns", &flush_ns },	    { "user.cached_byte_ns", &cached_byte_ns },
		{ "user.discard_ns", &discard_ns },
	};
	char text[32] = "";

	memcpy(text, value, MIN(length, sizeof(text) - 1));
	if (!strcmp(name, "user.stall_ns")) {
		take(strtod(text, NULL));
		return 0;
	}
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		if (!strcmp(name, settings[i].name)) {
			*settings[i].ns = strtod(text, NULL);
			return 0;
		}
	}
	return -EINVAL;
}

int main(int argc, char **argv)
{
	static const struct fuse_operations operations = {
		.getattr = disk_getattr,
		.open = disk_open,
		.read = disk_read,
		.write = disk_write,
		.fsync = disk_fsync,
		.fallocate = disk_fallocate,
		.setxattr = disk_setxattr,
	};

	if (argc != 3) {
		fputs("usage: slow_disk FOLDER MIB\n", stderr);
		return 2;
	}
	size = strtol(argv[2], NULL, 10) << 20;
	bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (bytes == MAP_FAILED) {
		perror("slow_disk");
		return 1;
	}
	prctl(PR_SET_TIMERSLACK, 1);

	char single_thread[] = "-s";
	char *arguments[] = { argv[0], single_thread, argv[1], NULL };

	return fuse_main(3, arguments, &operations, NULL);
}
