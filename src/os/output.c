/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "os/output.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/major.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "os/protected.h"
#include "os/sysfs.h"
#include "os/thread.h"
#include "os/usage.h"
#include "util/text.h"

enum {
	NULL_MINOR = 3,
	ZERO_MINOR = 5,
	FULL_MINOR = 7,
	KMSG_MINOR = 11
};

#define SNIFF_BYTES 4096
#define MAX_MESSAGE_BYTES (1U << 20)
#define CATCH_UP_NS (250 * NS_PER_MS)
#define STANDARD_OUTPUT "standard output"

static bool would_lie_in_dev(const char *path)
{
	AUTO_FREE char *folder = folder_of(path), *dir = realpath(folder, NULL);
	struct stat dev, parent;

	/* /dev/shm is another file system. */
	return dir && !strncmp(dir, "/dev", 4) && (!dir[4] || dir[4] == '/') &&
	       !stat("/dev", &dev) && !stat(dir, &parent) && dev.st_dev == parent.st_dev;
}

/* Other character devices take commands or store data, as /dev/sg0 and a tape do. */
static bool is_harmless_device(dev_t dev)
{
	AUTO_FREE char *link = xasprintf("/sys/dev/char/%u:%u/subsystem", major(dev), minor(dev));
	AUTO_FREE char *subsystem = realpath(link, NULL);

	if (major(dev) == MEM_MAJOR)
		return minor(dev) == NULL_MINOR || minor(dev) == ZERO_MINOR ||
		       minor(dev) == FULL_MINOR || minor(dev) == KMSG_MINOR;
	return major(dev) == TTY_MAJOR || major(dev) == TTYAUX_MAJOR ||
	       major(dev) == UNIX98_PTY_SLAVE_MAJOR ||
	       (subsystem && (!strcmp(subsystem, "/sys/class/tty") ||
			      !strcmp(subsystem, "/sys/class/virtio-ports")));
}

static int check_unused(const struct stat *st, const char *path, struct error *err)
{
	CLEANUP(usage_free) struct usage usage = { 0 };

	return usage_check(&usage, store_of(st), path, err);
}

/*
 * With ">", the shell has emptied the file before iolat starts. With ">>" or "1<>" its data is
 * still there, and refusing protects it.
 */
static int check_standard(struct error *err)
{
	const char *other = protected_find_fd(STDOUT_FILENO, STANDARD_OUTPUT);
	struct stat st;

	if (other)
		return fail(err, EINVAL, STANDARD_OUTPUT " would overwrite %s", other);
	if (fstat(STDOUT_FILENO, &st))
		return 0;
	if (S_ISBLK(st.st_mode))
		return fail(err, EINVAL,
			    STANDARD_OUTPUT " is a block device; output goes to a file");
	protected_add_fd(STDOUT_FILENO, STANDARD_OUTPUT);

	/* Adding to a log is safe, even to one that is locked. */
	bool overwrites = S_ISREG(st.st_mode) && !(fcntl(STDOUT_FILENO, F_GETFL) & O_APPEND) &&
			  lseek(STDOUT_FILENO, 0, SEEK_CUR) < st.st_size;

	return overwrites ? check_unused(&st, "/dev/stdout", err) : 0;
}

static int check_existing(const char *path, const struct stat *st, struct error *err)
{
	if (S_ISBLK(st->st_mode))
		return fail(err, EINVAL, "%s is a block device; output goes to a file", path);
	if (S_ISCHR(st->st_mode) && !is_harmless_device(st->st_rdev))
		return fail(err, EINVAL, "%s is a device and no terminal; output goes to a file",
			    path);
	if (S_ISDIR(st->st_mode))
		return fail(err, EISDIR, "cannot write %s: %s", path, strerror(EISDIR));
	if (S_ISREG(st->st_mode) && path_is_kernel_control(path))
		return fail(err, EINVAL, "%s is one of the kernel's files, not storage", path);
	return S_ISREG(st->st_mode) ? check_unused(st, path, err) : 0;
}

static int check_new(const char *path, struct error *err)
{
	AUTO_FREE char *folder = folder_of(path);

	if (would_lie_in_dev(path))
		return fail(err, EINVAL, "%s: nothing is ever created under /dev", path);
	if (eaccess(folder, W_OK | X_OK))
		return fail(err, errno, "cannot write %s: %m", path);
	return 0;
}

int output_check(const char *path, struct error *err)
{
	if (output_is_standard(path))
		return check_standard(err);

	const char *other = protected_find_path(path);
	struct stat st;

	if (other)
		return fail(err, EINVAL, "the output %s would overwrite %s", path, other);

	int ret = stat(path, &st) ? check_new(path, err) : check_existing(path, &st, err);

	if (!ret)
		protected_add_path(path);
	return ret;
}

int output_check_empty(const char *path, bool may_replace, struct error *err)
{
	struct stat st;

	if (!output_is_standard(path) && !may_replace && !stat(path, &st) && S_ISREG(st.st_mode) &&
	    st.st_size)
		return fail(err, EEXIST, "%s exists; --overwrite replaces it", path);
	return 0;
}

void output_empty(struct output *out)
{
	struct stat st;

	if (out->path && !out->emptied && !fstat(out->fd, &st) && S_ISREG(st.st_mode) &&
	    st.st_size && ftruncate(out->fd, 0))
		out->error = errno;
	out->emptied = true;
}

static void write_now(struct output *out, const char *bytes, size_t size)
{
	output_empty(out);
	if (!out->error)
		out->error = -write_all(out->fd, bytes, size);
}

struct block {
	size_t size;
	char bytes[];
};

static void write_block(void *ctx, void *item)
{
	AUTO_FREE struct block *block = item;

	write_now(ctx, block->bytes, block->size);
}

static void spool_bytes(struct work_queue *spool, const char *bytes, size_t size)
{
	struct block *block = xreallocarray(NULL, sizeof(*block) + size, 1);

	block->size = size;
	memcpy(block->bytes, bytes, size);
	work_queue_add(spool, block, size);
}

/* stdio remembers that a write failed, but not why, so the output keeps the errno itself. */
static ssize_t write_from_stdio(void *ctx, const char *bytes, size_t size)
{
	struct output *out = ctx;

	if (out->spool)
		spool_bytes(out->spool, bytes, size);
	else
		write_now(out, bytes, size);
	return (ssize_t)size;
}

/* Linux opens the file behind such a name anew, without the O_APPEND of the shell's ">>". */
static bool names_appending_fd(const char *path)
{
	int fd = -1;

	if (!strcmp(path, "/dev/stdout"))
		fd = STDOUT_FILENO;
	else if (!strcmp(path, "/dev/stderr"))
		fd = STDERR_FILENO;
	else if (sscanf(path, "/dev/fd/%d", &fd) != 1 && sscanf(path, "/proc/self/fd/%d", &fd) != 1)
		return false;

	int flags = fcntl(fd, F_GETFL);

	return flags >= 0 && (flags & O_APPEND);
}

int output_open(struct output *out, const char *path, struct error *err)
{
	*out = (struct output){ .fd = STDOUT_FILENO };
	if (!output_is_standard(path)) {
		bool appends = names_appending_fd(path);

		out->path = path;
		out->created = access(path, F_OK);
		out->emptied = appends;
		out->fd = open(path,
			       O_WRONLY | O_CLOEXEC | O_NOCTTY | (appends ? O_APPEND : 0) |
				       (out->created ? O_CREAT | O_EXCL : 0),
			       0666);
	}
	if (out->fd < 0)
		return fail(err, errno, "cannot write %s: %m", path);
	out->file = xcookiestream(out, write_from_stdio);
	if (isatty(out->fd))
		setlinebuf(out->file);
	return 0;
}

FILE *output_begin(struct output *out)
{
	out->begun = true;
	return out->file;
}

void output_spool(struct output *out)
{
	if (!out->file)
		return;
	out->spool = work_queue_new(OUTPUT_MAX_SPOOLED_BYTES, write_block, out);
	/* A block for each line of a terminal would wake the thread too often. */
	setvbuf(out->file, NULL, _IOFBF, 0);
}

bool output_is_full(const struct output *out)
{
	return out->spool && work_queue_is_full(out->spool);
}

void output_drain(struct output *out)
{
	if (out->file)
		fflush(out->file);
	if (out->spool)
		work_queue_drain(out->spool, out->path);
}

int output_close(struct output *out, struct error *err)
{
	if (!out->file)
		return 0;
	fclose(out->file);
	work_queue_free(out->spool);
	if (out->spool && out->error == EPIPE)
		raise(SIGPIPE);
	out->file = NULL;
	out->spool = NULL;
	if (out->begun)
		output_empty(out);
	if (out->path && close(out->fd) && !out->error)
		out->error = errno;
	if (out->path && out->created && !out->begun)
		unlink(out->path);
	if (out->error)
		return fail(err, out->error, "cannot write %s: %s", out->path ?: STANDARD_OUTPUT,
			    strerror(out->error));
	return 0;
}

bool output_wants_colour(const struct output *out)
{
	const char *no_colour = getenv("NO_COLOR");

	return text_is_terminal(out->fd) && !(no_colour && *no_colour);
}

/* The spool is never freed, because any thread may be about to add a message to it. */
static struct output standard_error = { .fd = STDERR_FILENO };
static atomic_size_t dropped_messages;

static void spool_message(const char *text)
{
	if (output_is_full(&standard_error))
		dropped_messages++;
	else
		spool_bytes(standard_error.spool, text, strlen(text));
}

/* Unlike a report, a message is worth writing even if an earlier one could not be written. */
static void write_message(void *ctx, void *item)
{
	standard_error.error = 0;
	write_block(&standard_error, item);
}

void stderr_spool(void)
{
	if (!standard_error.spool)
		standard_error.spool = work_queue_new(MAX_MESSAGE_BYTES, write_message, NULL);
	stderr_redirect(spool_message);
}

void stderr_catch_up(void)
{
	if (standard_error.spool)
		work_queue_wait(standard_error.spool, CATCH_UP_NS);
}

void stderr_unspool(void)
{
	stderr_redirect(NULL);
	output_drain(&standard_error);

	size_t dropped = atomic_exchange(&dropped_messages, 0);

	if (dropped)
		notice("%zu messages were dropped, because standard error was not being read",
		       dropped);
}

int write_all(int fd, const void *data, size_t size)
{
	for (const char *at = data; size;) {
		ssize_t done = TEMP_FAILURE_RETRY(write(fd, at, size));

		if (done <= 0)
			return done ? -errno : -ENOSPC;
		at += done;
		size -= done;
	}
	return 0;
}

bool file_holds_other_than(const char *path, const char *first_words)
{
	char start[SNIFF_BYTES + 1] = "";
	struct stat st;

	if (output_is_standard(path) || stat(path, &st) || !S_ISREG(st.st_mode) || !st.st_size)
		return false;

	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t size = read(fd, start, SNIFF_BYTES);

	return size != (ssize_t)strlen(start) ||
	       strncmp(start, first_words, strlen(first_words)) != 0;
}
