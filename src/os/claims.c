/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "os/claims.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <search.h>
#include <string.h>
#include <sys/file.h>
#include <sys/sysmacros.h>

#include "os/mountinfo.h"
#include "util/clock.h"

#define UDEV_WAIT_NS (2 * NS_PER_S)
#define PROBE_WAIT_NS (300 * NS_PER_MS)
#define QUIET_NS (100 * NS_PER_MS)
#define POLL_NS (10 * NS_PER_MS)
#define MAX_ANCESTORS 64

enum claim_kind {
	CLAIM_MOUNT,
	CLAIM_SWAP,
	CLAIM_MAPPING,
	CLAIM_LOCK,	  /* as /proc/locks lists it */
	CLAIM_DESCRIPTOR, /* of a block device, through any of its nodes */
};

struct claim {
	enum claim_kind kind;
	struct store store;
	int pid;
	char *text; /* the mount point, the type of lock, or the descriptor's number */
};

struct claims {
	struct claim *all;
	size_t count;
	bool has_descriptors;
	uint64_t wait_left_ns;
};

/* In order of increasing strength. */
enum lock {
	LOCK_NONE,
	LOCK_SHARED_FLOCK,
	LOCK_FLOCK,
	LOCK_OTHER,
};

static void add(struct claims *claims, enum claim_kind kind, struct store store, int pid,
		const char *text)
{
	claims->all = xreallocarray(claims->all, claims->count + 1, sizeof(*claims->all));
	claims->all[claims->count++] = (struct claim){ kind, store, pid, xstrdup(text) };
}

/* Uses cached attributes, so that another program's file on a dead server does not stop us. */
static bool identify(const char *path, struct store *store)
{
	struct statx st;

	if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &st))
		return false;
	if (S_ISBLK(st.stx_mode))
		*store = (struct store){ makedev(st.stx_rdev_major, st.stx_rdev_minor), 0 };
	else
		*store = (struct store){ makedev(st.stx_dev_major, st.stx_dev_minor), st.stx_ino };
	return true;
}

static bool leads_to(const char *path, struct store store)
{
	struct store found;

	return identify(path, &found) && store_equal(found, store);
}

static void read_mounts(struct claims *claims)
{
	AUTO_CLOSE_LINES struct line_reader lines = line_reader_open(OWN_MOUNTINFO);
	struct mount_line mount;

	while (mountinfo_next(&lines, &mount)) {
		struct store store = { mountinfo_device(&mount), 0 };

		if (store.dev)
			add(claims, CLAIM_MOUNT, store, 0, mount.point);
	}
}

static void read_swaps(struct claims *claims)
{
	AUTO_CLOSE_LINES struct line_reader lines = line_reader_open("/proc/swaps");
	struct store store;

	while (line_reader_next(&lines)) {
		lines.line[strcspn(lines.line, " \t")] = '\0';
		if (*lines.line == '/' && identify(proc_unescape(lines.line), &store))
			add(claims, CLAIM_SWAP, store, 0, "");
	}
}

/* An NFS delegation is left out: it outlasts the client's use, and the kernel recalls it. */
static void read_locks(struct claims *claims)
{
	AUTO_CLOSE_LINES struct line_reader lines = line_reader_open("/proc/locks");

	while (line_reader_next(&lines)) {
		unsigned int high, low;
		char type[16];
		uint64_t ino;
		int pid;

		if (sscanf(lines.line, "%*s %15s %*s %*s %d %x:%x:%" SCNu64, type, &pid, &high,
			   &low, &ino) == 5 &&
		    strcmp(type, "DELEG") != 0)
			add(claims, CLAIM_LOCK, (struct store){ makedev(high, low), ino }, pid,
			    type);
	}
}

static void reread_locks(struct claims *claims)
{
	size_t kept = 0;

	for (size_t i = 0; i < claims->count; i++) {
		if (claims->all[i].kind == CLAIM_LOCK)
			free(claims->all[i].text);
		else
			claims->all[kept++] = claims->all[i];
	}
	claims->count = kept;
	read_locks(claims);
}

static int compare_stores(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct store));
}

/* `seen` holds the files that are listed already, so that a shared library is looked up once. */
static void read_mappings(struct claims *claims, int pid, void **seen)
{
	AUTO_FREE char *maps = xasprintf("/proc/%d/maps", pid);
	AUTO_CLOSE_LINES struct line_reader lines = line_reader_open(maps);

	while (line_reader_next(&lines)) {
		uint64_t start, end, ino;
		unsigned int high, low;

		if (sscanf(lines.line, "%" SCNx64 "-%" SCNx64 " %*s %*s %x:%x %" SCNu64, &start,
			   &end, &high, &low, &ino) != 5 ||
		    !ino)
			continue;

		struct store store = { makedev(high, low), ino };

		if (tfind(&store, seen, compare_stores))
			continue;
		tsearch(xmemdup(&store, sizeof(store)), seen, compare_stores);

		/* maps gives a device's node, and on btrfs another number than stat() does. */
		AUTO_FREE char *link =
			xasprintf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, start, end);
		char *name = strchr(lines.line, '/');
		struct store named;

		if (!identify(link, &store) && name && identify(strsep(&name, "\n"), &named) &&
		    named.ino == ino)
			store = named; /* map_files needs root */
		add(claims, CLAIM_MAPPING, store, pid, "");
	}
}

static void list_descriptors(int pid, struct paths *links)
{
	AUTO_FREE char *folder = xasprintf("/proc/%d/fd", pid);

	paths_add_matches(links, folder, "*");
}

static void read_descriptors(struct claims *claims, int pid)
{
	CLEANUP(paths_free) struct paths links = { 0 };
	struct store store;

	list_descriptors(pid, &links);
	for (size_t i = 0; i < links.count; i++)
		if (identify(links.path[i], &store) && !store.ino)
			add(claims, CLAIM_DESCRIPTOR, store, pid, basename(links.path[i]));
}

static void read_processes(struct claims *claims, enum claim_kind kind)
{
	CLEANUP(paths_free) struct paths folders = { 0 };
	void *seen = NULL;

	paths_add_matches(&folders, "/proc", "[0-9]*");
	for (size_t i = 0; i < folders.count; i++) {
		int pid = strtol(basename(folders.path[i]), NULL, 10);

		if (kind == CLAIM_MAPPING)
			read_mappings(claims, pid, &seen);
		else
			read_descriptors(claims, pid);
	}
	tdestroy(seen, free);
}

struct claims *claims_new(void)
{
	struct claims *claims = xcalloc(1, sizeof(*claims));

	claims->wait_left_ns = UDEV_WAIT_NS;
	read_mounts(claims);
	read_swaps(claims);
	read_locks(claims);
	read_processes(claims, CLAIM_MAPPING);
	return claims;
}

void claims_free(struct claims *claims)
{
	for (size_t i = 0; claims && i < claims->count; i++)
		free(claims->all[i].text);
	if (claims)
		free(claims->all);
	free(claims);
}

/*
 * A busy server has very many open descriptors, so they are listed only when a device is checked.
 */
static void need_descriptors(struct claims *claims)
{
	if (!claims->has_descriptors)
		read_processes(claims, CLAIM_DESCRIPTOR);
	claims->has_descriptors = true;
}

/* Builds the clause "PATH is STATE by NAME (pid N)". */
static char *by_process(const char *path, const char *state, int pid)
{
	AUTO_FREE char *folder = xasprintf("/proc/%d", pid);
	char name[32];

	if (pid <= 0 || !sysfs_text(folder, "comm", name, sizeof(name)))
		return xasprintf("%s is %s by another program", path, state);
	return xasprintf("%s is %s by %s (pid %d)", path, state, name, pid);
}

struct descriptor {
	enum lock lock;
	bool writes;
};

static struct descriptor read_descriptor(const struct claim *claim)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/fdinfo/%s", claim->pid, claim->text);
	AUTO_CLOSE_LINES struct line_reader lines = line_reader_open(path);
	struct descriptor descriptor = { LOCK_NONE, false };
	unsigned int flags;

	while (line_reader_next(&lines)) {
		if (sscanf(lines.line, "flags: %o", &flags) == 1)
			descriptor.writes = (flags & O_ACCMODE) != O_RDONLY;
		if (strncmp(lines.line, "lock:", 5) != 0)
			continue;

		enum lock lock = strstr(lines.line, " READ ") ? LOCK_SHARED_FLOCK : LOCK_FLOCK;

		if (!strstr(lines.line, " FLOCK "))
			lock = LOCK_OTHER;
		descriptor.lock = MAX(descriptor.lock, lock);
	}
	return descriptor;
}

static int open_store(struct store store, const char *path, int flags)
{
	if (!leads_to(path, store))
		return -ENOENT;

	int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY | flags);

	return fd < 0 ? -errno : fd;
}

/*
 * Testing the lock on the file itself finds holders that /proc hides: those in another PID
 * namespace, or on another host.
 */
static enum lock probe_lock(struct store store, const char *path)
{
	AUTO_CLOSE int fd = open_store(store, path, 0);
	struct flock lock = { .l_type = F_WRLCK };

	if (fd < 0)
		return fd == -EWOULDBLOCK ? LOCK_OTHER : LOCK_NONE; /* a write lease */
	if (!fcntl(fd, F_OFD_GETLK, &lock) && lock.l_type != F_UNLCK)
		return LOCK_OTHER;
	if (flock(fd, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK)
		return LOCK_FLOCK;
	return flock(fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK ? LOCK_SHARED_FLOCK : LOCK_NONE;
}

static bool has_open(int pid, struct store store)
{
	CLEANUP(paths_free) struct paths links = { 0 };

	list_descriptors(pid, &links);
	for (size_t i = 0; i < links.count; i++)
		if (leads_to(links.path[i], store))
			return true;
	return false;
}

/*
 * On btrfs, /proc/locks gives another device number than stat(), so the holder's open files are
 * checked.
 */
static bool concerns(const struct claim *claim, struct store store)
{
	return claim->store.ino == store.ino &&
	       (claim->store.dev == store.dev ||
		(claim->kind == CLAIM_LOCK && has_open(claim->pid, store)));
}

static enum lock lock_of(const struct claim *claim, struct store store)
{
	if (claim->kind == CLAIM_LOCK && concerns(claim, store))
		return strcmp(claim->text, "FLOCK") ? LOCK_OTHER : LOCK_FLOCK;
	if (claim->kind == CLAIM_DESCRIPTOR && store_equal(claim->store, store))
		return read_descriptor(claim).lock;
	return LOCK_NONE;
}

/* A lock belongs to one node of a device, so the node that the holder has open is tested too. */
static enum lock find_lock(const struct claims *claims, struct store store, const char *path,
			   int *pid)
{
	enum lock strongest = LOCK_NONE;

	for (size_t i = 0; i < claims->count; i++) {
		enum lock lock = lock_of(&claims->all[i], store);

		if (lock > strongest) {
			strongest = lock;
			*pid = claims->all[i].pid;
		}
	}
	return strongest ?: probe_lock(store, path);
}

/*
 * udev holds a shared flock on a disk while it probes it, as it does after every write, and another
 * iolat holds one for an instant in probe_lock(). A flock that goes and stays away is no claim.
 */
static char *find_lasting_lock(struct claims *claims, struct store store, const char *path)
{
	int pid = 0;
	enum lock lock = find_lock(claims, store, path, &pid);
	uint64_t quiet_ns = lock ? 0 : QUIET_NS;

	for (uint64_t waited_ns = 0; quiet_ns < QUIET_NS; waited_ns += POLL_NS) {
		if (lock == LOCK_SHARED_FLOCK && !store.ino && claims->wait_left_ns)
			claims->wait_left_ns -= POLL_NS;
		else if (lock == LOCK_OTHER || (lock && waited_ns >= PROBE_WAIT_NS))
			return by_process(path, "locked", pid);
		clock_sleep_ns(POLL_NS);
		reread_locks(claims);
		lock = find_lock(claims, store, path, &pid);
		quiet_ns = lock ? 0 : quiet_ns + POLL_NS;
	}
	return NULL;
}

char *claims_find(struct claims *claims, struct store store, const char *path)
{
	for (size_t i = 0; i < claims->count; i++) {
		const struct claim *claim = &claims->all[i];

		if (!concerns(claim, store))
			continue;
		if (claim->kind == CLAIM_MOUNT)
			return xasprintf("%s is mounted on %s", path, claim->text);
		if (claim->kind == CLAIM_SWAP)
			return xasprintf("%s is active swap", path);
		if (claim->kind == CLAIM_MAPPING)
			return by_process(path, "run or mapped into memory", claim->pid);
		if (claim->kind == CLAIM_LOCK && !strcmp(claim->text, "LEASE"))
			return by_process(path, "leased", claim->pid);
	}
	if (!store.ino)
		need_descriptors(claims);
	return find_lasting_lock(claims, store, path);
}

static int parent_of(int pid)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/status", pid);
	AUTO_CLOSE_LINES struct line_reader lines = line_reader_open(path);
	int parent;

	while (line_reader_next(&lines))
		if (sscanf(lines.line, "PPid: %d", &parent) == 1)
			return parent;
	return 0;
}

/* A program that makes a scratch device for iolat may have to keep it open. */
static bool is_self_or_ancestor(int pid)
{
	for (int own = getpid(), steps = 0; own && steps < MAX_ANCESTORS; steps++) {
		if (own == pid)
			return true;
		own = parent_of(own);
	}
	return false;
}

char *claims_find_writer(struct claims *claims, struct store store, const char *path)
{
	if (store.ino)
		return NULL;
	need_descriptors(claims);
	for (size_t i = 0; i < claims->count; i++) {
		const struct claim *claim = &claims->all[i];

		if (claim->kind == CLAIM_DESCRIPTOR && store_equal(claim->store, store) &&
		    read_descriptor(claim).writes && !is_self_or_ancestor(claim->pid))
			return by_process(path, "held open for writing", claim->pid);
	}
	return NULL;
}

char *claims_find_exclusive(struct store store, const char *path)
{
	AUTO_CLOSE int fd = store.ino ? -1 : open_store(store, path, O_EXCL);

	if (fd != -EBUSY)
		return NULL;
	return xasprintf("%s is held by the kernel, another program or another job", path);
}
