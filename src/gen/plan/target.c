/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "gen/plan/target.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <search.h>
#include <string.h>
#include <sys/ioctl.h>

#include "os/protected.h"
#include "os/usage.h"

/* Returns a number from the device's folder in sysfs, or 0 if it is missing. */
static uint64_t device_number(dev_t dev, const char *name)
{
	int64_t number = sysfs_number(device_folder(dev).s, name);

	return MAX(number, 0);
}

static uint32_t device_block_bytes(dev_t dev)
{
	return device_number(device_disk(dev), "queue/logical_block_size") ?: SECTOR_BYTES;
}

static bool is_below(const char *path, const char *folder)
{
	size_t len = strlen(folder);

	return !strncmp(path, folder, len) && (!path[len] || path[len] == '/');
}

/*
 * real must exist. Comparing device numbers also finds /dev where it is bind-mounted elsewhere, as
 * in a chroot.
 */
static bool is_in_dev(const char *real, const struct stat *st)
{
	struct stat dev, root;

	if (is_below(real, "/dev") && !is_below(real, "/dev/shm"))
		return true;
	return !is_below(real, "/dev/shm") && !stat("/dev", &dev) && !stat("/", &root) &&
	       dev.st_dev != root.st_dev && st->st_dev == dev.st_dev;
}

/* Whether the nearest folder that exists above a missing path is in /dev. */
static bool would_be_in_dev(const char *path)
{
	AUTO_FREE char *folder = folder_of(path), *real = NULL;
	struct stat st;

	while (!(real = realpath(folder, NULL)) && folder[1]) {
		char *above = folder_of(folder);

		free(folder);
		folder = above;
	}
	return real && !stat(real, &st) && is_in_dev(real, &st);
}

static int refuse_dangling(const char *path, struct error *err)
{
	char link[PATH_MAX + 1] = "";
	AUTO_FREE char *folder = folder_of(path);

	if (readlink(path, link, PATH_MAX) < 0)
		return fail(err, errno, "%s: %m", path);

	AUTO_FREE char *aim = *link == '/' ? xstrdup(link) : xasprintf("%s/%s", folder, link);

	if (would_be_in_dev(aim))
		return fail(err, ENODEV, "%s: no such device (it is a link to %s)", path, link);
	return fail(err, ENOENT, "%s is a link to %s, which does not exist", path, link);
}

static int identify_new(struct target *t, struct error *err)
{
	struct stat st;

	if (!lstat(t->path, &st))
		return refuse_dangling(t->path, err);
	if (would_be_in_dev(t->path))
		return fail(err, ENODEV, "%s: no such device; lsblk lists them", t->path);

	AUTO_FREE char *node = xasprintf("/dev/%s", t->path);

	if (!strchr(t->path, '/') && !stat(node, &st) && S_ISBLK(st.st_mode))
		return fail(err, ENODEV,
			    "%s does not exist; write %s for the device, or ./%s for a new file",
			    t->path, node, t->path);

	const char *slash = strrchr(t->path, '/'), *name = slash ? slash + 1 : t->path;
	AUTO_FREE char *folder = folder_of(t->path), *real = realpath(folder, NULL);

	if (!*name || !real || stat(real, &st))
		return fail(err, ENOENT, "%s: no such folder", *name ? folder : t->path);
	if (path_is_kernel_control(real))
		return fail(err, EINVAL, "%s is one of the kernel's folders, not storage", folder);
	t->kind = TARGET_NEW;
	t->real = xasprintf("%s/%s", real[1] ? real : "", name);
	t->dev = st.st_dev;
	return 0;
}

static int identify(struct target *t, struct error *err)
{
	struct stat st;

	if (stat(t->path, &st))
		return errno == ENOENT ? identify_new(t, err) : fail(err, errno, "%s: %m", t->path);
	if (!(t->real = realpath(t->path, NULL)))
		return fail(err, errno, "%s: %m", t->path);
	if (S_ISBLK(st.st_mode)) {
		t->kind = TARGET_DEVICE;
		t->dev = st.st_rdev;
		return 0;
	}
	if (S_ISDIR(st.st_mode))
		return fail(err, EISDIR, "%s is a folder; name it with directory=", t->path);
	if (!S_ISREG(st.st_mode) || path_is_kernel_control(t->real))
		return fail(err, EINVAL, "%s is neither a block device nor an ordinary file",
			    t->path);
	if (is_in_dev(t->real, &st))
		return fail(err, ENODEV, "%s: no such device; it is an ordinary file, left in /dev",
			    t->path);
	t->kind = TARGET_FILE;
	t->dev = st.st_dev;
	t->ino = st.st_ino;
	t->bytes = st.st_size;
	return 0;
}

/* Without the right to open the device, sysfs still lets a dry run go on. */
static int measure_device(struct target *t, struct error *err)
{
	AUTO_CLOSE int fd = open(t->real, O_RDONLY | O_CLOEXEC);
	int block_bytes, read_only;

	if (fd < 0 && (errno == EACCES || errno == EPERM)) {
		t->bytes = device_number(t->dev, "size") * SECTOR_BYTES;
		block_bytes = device_block_bytes(t->dev);
		read_only = device_number(t->dev, "ro");
	} else if (fd < 0 || ioctl(fd, BLKGETSIZE64, &t->bytes) ||
		   ioctl(fd, BLKSSZGET, &block_bytes) || ioctl(fd, BLKROGET, &read_only)) {
		return errno == ENXIO ? fail(err, ENODEV, "%s: no such device", t->path) :
					fail(err, errno, "cannot open %s: %m", t->path);
	}
	if (!t->bytes)
		return fail(err, ENODEV, "%s has a size of 0: nothing is attached to it", t->path);
	t->block_bytes = block_bytes;
	t->read_only = read_only;
	return 0;
}

uint64_t target_first_hole(const struct target *t)
{
	AUTO_CLOSE int fd = t->bytes ? open(t->real, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;

	return MIN((uint64_t)lseek(fd, 0, SEEK_HOLE), t->bytes);
}

/* Does not open the file, which would break a lease before the guard has seen it. */
static void measure_file(struct target *t)
{
	t->block_bytes = device_block_bytes(t->dev);
#ifdef STATX_DIOALIGN
	struct statx st;

	if (t->kind == TARGET_FILE && !statx(AT_FDCWD, t->real, 0, STATX_DIOALIGN, &st) &&
	    st.stx_mask & STATX_DIOALIGN)
		t->block_bytes = st.stx_dio_offset_align;
#endif
}

static int compare(const void *left, const void *right)
{
	const struct target *a = left, *b = right;

	if (a->kind != b->kind)
		return a->kind < b->kind ? -1 : 1;
	if (a->kind == TARGET_NEW)
		return strcmp(a->real, b->real);
	if (a->dev != b->dev)
		return a->dev < b->dev ? -1 : 1;
	return a->ino < b->ino ? -1 : a->ino > b->ino;
}

static void free_target(void *target)
{
	struct target *t = target;

	close_fd(&t->claim_fd);
	free(t->contents);
	free(t->path);
	free(t->real);
	free(t);
}

int targets_add(struct targets *targets, const char *path, struct target **out, struct error *err)
{
	struct target *t = xcalloc(1, sizeof(*t));

	*t = (struct target){ .index = targets->count, .path = xstrdup(path), .claim_fd = -1 };

	int ret = *path ? identify(t, err) : fail(err, ENOENT, "a target's name is empty");
	struct target **found = ret ? NULL : tsearch(t, &targets->tree, compare);

	if (!found) {
		free_target(t);
		return ret ?: fail(err, ENOMEM, "out of memory");
	}
	*out = *found;
	if (*found != t) {
		free_target(t);
		return 0;
	}
	if (targets->count % 256 == 0)
		targets->all = xreallocarray(targets->all, targets->count + 256, sizeof(t));
	targets->all[targets->count++] = t;
	if (t->kind == TARGET_DEVICE)
		return measure_device(t, err);
	protected_add_path(t->path);
	measure_file(t);
	return 0;
}

void targets_free(struct targets *targets)
{
	tdestroy(targets->tree, free_target);
	free(targets->all);
	*targets = (struct targets){ 0 };
}

static int explain_open(const struct target *t, int flags, int code, struct error *err)
{
	if (code == EINVAL && flags & O_DIRECT)
		return fail(err, code, "%s: its file system has no direct I/O; use direct=0",
			    t->path);
	if (code == EACCES && t->kind == TARGET_DEVICE)
		return fail(err, code, "cannot open %s: permission denied; use sudo", t->path);
	if (code == EMFILE)
		return fail(err, code, "cannot open %s: too many open files; set openfiles",
			    t->path);
	return fail(err, code, "cannot open %s: %s", t->path, strerror(code));
}

int target_open(const struct target *t, int flags, struct error *err)
{
	int fd = open(t->real, flags | O_CLOEXEC | O_NOFOLLOW | O_NOCTTY);
	struct stat st;

	if (fd < 0)
		return explain_open(t, flags, errno, err);
	if (!fstat(fd, &st) &&
	    (t->kind == TARGET_DEVICE ?
		     S_ISBLK(st.st_mode) && st.st_rdev == t->dev :
		     S_ISREG(st.st_mode) && st.st_dev == t->dev && st.st_ino == t->ino))
		return fd;
	close(fd);
	return fail(err, ESTALE, "%s was replaced after it was checked", t->path);
}
