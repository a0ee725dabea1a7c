/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "os/cgroup.h"

#include <dirent.h>
#include <fcntl.h>
#include <mntent.h>
#include <string.h>
#include <sys/stat.h>

#include "os/sysfs.h"
#include "util/clock.h"

#define FILEID_KERNFS 0xfe
#define MAX_DEPTH 32

/* The mount points of version 1's blkio hierarchy and of version 2. An absent one is empty. */
struct hierarchies {
	char blkio[PATH_MAX], unified[PATH_MAX];
};

static struct hierarchies find_hierarchies(void)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	struct hierarchies found = { 0 };

	if (!mounts)
		return found;
	for (struct mntent *mount; (mount = getmntent(mounts));) {
		if (!strcmp(mount->mnt_type, "cgroup") && hasmntopt(mount, "blkio"))
			snprintf(found.blkio, sizeof(found.blkio), "%s", mount->mnt_dir);
		else if (!*found.unified && !strcmp(mount->mnt_type, "cgroup2"))
			snprintf(found.unified, sizeof(found.unified), "%s", mount->mnt_dir);
	}
	endmntent(mounts);
	return found;
}

int cgroup_open_root(void)
{
	struct hierarchies found = find_hierarchies();

	return open(*found.blkio ? found.blkio : found.unified, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static bool cgroup_has(const char *root, const char *path, const char *file)
{
	AUTO_FREE char *dir = xasprintf("%s/%s", root, path);

	return *root && sysfs_has(dir, file);
}

char *cgroup_explain_no_controller(const char *path)
{
	struct hierarchies found = find_hierarchies();

	if (!*path || cgroup_has(found.blkio, path, ".") || !cgroup_has(found.unified, path, ".") ||
	    cgroup_has(found.unified, path, "io.stat"))
		return NULL;
	if (*found.blkio)
		return xasprintf("cgroup /%s has no io controller: on this machine I/O is charged "
				 "to the cgroups below %s; name one of those, or use --pid",
				 path, found.blkio);

	AUTO_FREE char *charged = xstrdup(path);

	while (*charged && !cgroup_has(found.unified, charged, "io.stat"))
		*(strrchr(charged, '/') ?: charged) = '\0';
	return xasprintf("cgroup /%s has no io controller, so its I/O is charged to /%s; write +io "
			 "to cgroup.subtree_control in each cgroup above it, or use --pid",
			 path, charged);
}

static char *path_of_fd(int fd)
{
	AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", fd);

	return realpath(link, NULL);
}

/* A cgroup's id is its file handle. Opening one needs CAP_DAC_READ_SEARCH. */
static char *path_by_handle(int root_fd, uint64_t id)
{
	AUTO_FREE struct file_handle *handle = xcalloc(1, sizeof(*handle) + sizeof(id));

	handle->handle_bytes = sizeof(id);
	handle->handle_type = FILEID_KERNFS;
	memcpy(handle->f_handle, &id, sizeof(id));

	AUTO_CLOSE int fd = open_by_handle_at(root_fd, handle, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return NULL;

	AUTO_FREE char *root = path_of_fd(root_fd);
	AUTO_FREE char *path = path_of_fd(fd);

	if (!root || !path || strncmp(path, root, strlen(root)) != 0)
		return NULL;
	return xstrdup(path[strlen(root)] ? path + strlen(root) : "/");
}

/* Tries the cgroups that a process is in. A cgroup's id is also its folder's inode number. */
static char *path_by_process(int root_fd, uint64_t id, uint32_t pid)
{
	AUTO_FREE char *name = xasprintf("/proc/%u/cgroup", pid);
	AUTO_CLOSE_LINES struct line_reader lines = line_reader_open(name);

	while (line_reader_next(&lines)) {
		char *path = strstr(lines.line, ":/");
		struct stat st;

		lines.line[strcspn(lines.line, "\n")] = '\0';
		if (path && !strstr(path, "/..") &&
		    !fstatat(root_fd, path + 2, &st, AT_EMPTY_PATH) && st.st_ino == id)
			return xstrdup(path + 1);
	}
	return NULL;
}

static char *search_below(int parent_fd, const char *name, uint64_t id, uint64_t deadline_ns,
			  int depth)
{
	int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *dir = fd < 0 ? NULL : fdopendir(fd);
	char *found = NULL;

	if (!dir) {
		close_fd(&fd);
		return NULL;
	}
	for (const struct dirent *entry; !found && (entry = readdir(dir));) {
		if (entry->d_type != DT_DIR || !strcmp(entry->d_name, ".") ||
		    !strcmp(entry->d_name, ".."))
			continue;

		bool descends =
			entry->d_ino != id && depth < MAX_DEPTH && clock_now_ns() < deadline_ns;
		AUTO_FREE char *rest =
			descends ? search_below(fd, entry->d_name, id, deadline_ns, depth + 1) :
				   NULL;

		if (rest || entry->d_ino == id)
			found = xasprintf("/%s%s", entry->d_name, rest ?: "");
	}
	closedir(dir);
	return found;
}

char *cgroup_find(int root_fd, uint64_t id, uint32_t pid, uint64_t deadline_ns)
{
	struct stat root;

	if (root_fd < 0 || fstat(root_fd, &root))
		return NULL;
	if (root.st_ino == id)
		return xstrdup("/");

	char *path = path_by_handle(root_fd, id);
	AUTO_FREE char *root_path = path ? NULL : path_by_handle(root_fd, root.st_ino);

	/* If the root can be opened by its handle and this cgroup cannot, it has been removed. */
	if (path || root_path)
		return path;
	path = pid ? path_by_process(root_fd, id, pid) : NULL;
	if (!path && clock_now_ns() < deadline_ns)
		path = search_below(root_fd, ".", id, deadline_ns, 0);
	return path;
}
