/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "loader/mount_table.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "os/mountinfo.h"
#include "util/clock.h"

/* Each kind of reading may take 2% of the thread's time, after a first 20 ms. */
#define TIME_SHARE 50
#define BURST_NS (20 * NS_PER_MS)
#define MAX_SEARCH_NS (10 * NS_PER_MS)
#define SEARCH_EVERY_NS (100 * NS_PER_MS)

/* A file system's last writes follow its unmounting, so its mounts are kept for a while. */
#define STALE_MOUNT_NS (60 * NS_PER_S)
#define MAX_STALE_MOUNTS 4096

static bool has_time(uint64_t until_ns)
{
	return until_ns < clock_now_ns() + BURST_NS * TIME_SHARE;
}

static void spend_time(uint64_t *until_ns, uint64_t since_ns)
{
	*until_ns = MAX(*until_ns, since_ns) + (clock_now_ns() - since_ns) * TIME_SHARE;
}

/* "/" becomes empty, so that paths concatenate. */
static const char *as_prefix(const char *path)
{
	return strcmp(path, "/") ? path : "";
}

static void remove_mount(struct mount_table *table, size_t index)
{
	struct mount *mount = &table->mounts[index];

	free(mount->root);
	free(mount->point);
	memmove(mount, mount + 1, (--table->count - index) * sizeof(*mount));
}

void mount_table_read(struct mount_table *table, const char *mountinfo, uint32_t seen_by)
{
	AUTO_CLOSE_LINES struct line_reader lines = line_reader_open(mountinfo);
	uint64_t stale_ns = seen_by ? clock_now_ns() : 0;
	size_t first = table->count;
	struct mount_line line;

	while (mountinfo_next(&lines, &line)) {
		const char *place = as_prefix(line.point);
		bool btrfs = !strcmp(line.type, "btrfs");

		/* A later mount in the same place hides an earlier one. */
		for (size_t i = table->count; i-- > first;)
			if (!strcmp(table->mounts[i].point, place))
				remove_mount(table, i);
		if (!major(line.file_system) && !btrfs)
			continue;
		table->mounts =
			xreallocarray(table->mounts, table->count + 1, sizeof(struct mount));
		table->mounts[table->count++] = (struct mount){
			line.file_system,
			btrfs && !seen_by ? mountinfo_device(&line) : 0,
			xstrdup(as_prefix(line.root)),
			xstrdup(place),
			seen_by,
			stale_ns,
		};
	}
}

static bool is_mounted_here(const struct mount_table *table, dev_t file_system)
{
	for (size_t i = 0; i < table->count; i++)
		if (table->mounts[i].file_system == file_system && !table->mounts[i].stale_ns)
			return true;
	return false;
}

static void forget_stale_mounts(struct mount_table *table, uint64_t now_ns)
{
	size_t nr_stale = 0;

	for (size_t i = table->count; i--;) {
		const struct mount *mount = &table->mounts[i];

		if (mount->stale_ns &&
		    (mount->stale_ns + STALE_MOUNT_NS < now_ns || ++nr_stale > MAX_STALE_MOUNTS ||
		     (!mount->seen_by && is_mounted_here(table, mount->file_system))))
			remove_mount(table, i);
	}
}

static void read_own_mounts(struct mount_table *table)
{
	uint64_t now_ns = clock_now_ns();

	for (size_t i = 0; i < table->count; i++)
		table->mounts[i].stale_ns = table->mounts[i].stale_ns ?: now_ns;
	mount_table_read(table, OWN_MOUNTINFO, 0);
	forget_stale_mounts(table, now_ns);
	spend_time(&table->own_until_ns, now_ns);
	table->changed = false;
}

void mount_table_open(struct mount_table *table)
{
	*table = (struct mount_table){ .changes_fd = open(OWN_MOUNTINFO, O_RDONLY | O_CLOEXEC) };
	read_own_mounts(table);
}

void mount_table_free(struct mount_table *table)
{
	while (table->count)
		remove_mount(table, table->count - 1);
	free(table->mounts);
	close_fd(&table->changes_fd);
}

bool mount_table_update(struct mount_table *table)
{
	struct pollfd changes = { .fd = table->changes_fd, .events = POLLPRI };

	table->changed |= poll(&changes, 1, 0) > 0;
	if (!table->changed || !has_time(table->own_until_ns))
		return false;
	read_own_mounts(table);
	return true;
}

static bool is_within(const char *path, const char *folder)
{
	size_t length = strlen(folder);

	return !strncmp(path, folder, length) && (!path[length] || path[length] == '/');
}

/* `part` is a file or a folder of the file system that `known` mounts. */
static void add_other_paths(const struct mount_table *table, const struct mount *known,
			    const char *part, struct paths *paths)
{
	for (const struct mount *mount = table->mounts; mount < table->mounts + table->count;
	     mount++) {
		if (mount == known || mount->file_system != known->file_system)
			continue;
		if (is_within(part, mount->root))
			paths_add(paths,
				  xasprintf("%s%s", mount->point, part + strlen(mount->root)));
		else if (is_within(mount->root, part))
			paths_add(paths, xstrdup(mount->point));
	}
}

struct paths mount_table_other_paths(const struct mount_table *table, const char *path)
{
	const struct mount *holder = NULL;
	struct paths paths = { 0 };

	for (const struct mount *mount = table->mounts; mount < table->mounts + table->count;
	     mount++) {
		if (!is_within(path, mount->point)) {
			if (is_within(mount->point, path))
				add_other_paths(table, mount, mount->root, &paths);
		} else if (!holder || strlen(mount->point) > strlen(holder->point)) {
			holder = mount;
		}
	}
	if (holder) {
		AUTO_FREE char *part =
			xasprintf("%s%s", holder->root, path + strlen(holder->point));

		add_other_paths(table, holder, part, &paths);
	}
	return paths;
}

enum mounts_wanted {
	CURRENT,
	OF_OTHERS,
	UNMOUNTED
};

/* The earliest mount wins, since later ones tend to be bind mounts of it. */
static const struct mount *find_mount(const struct mount_table *table, size_t first,
				      enum mounts_wanted wanted, dev_t file_system,
				      const char *path)
{
	for (const struct mount *mount = table->mounts + first;
	     mount < table->mounts + table->count; mount++) {
		if (mount->file_system != file_system || wanted != (mount->seen_by  ? OF_OTHERS :
								    mount->stale_ns ? UNMOUNTED :
										      CURRENT))
			continue;
		if (is_within(path, mount->root))
			return mount;
	}
	return NULL;
}

/* Keeps the process's mount that leads to the file, if it has one. */
static bool learn_from(struct mount_table *table, uint32_t pid, dev_t file_system, const char *path)
{
	AUTO_FREE char *mountinfo = xasprintf("/proc/%u/mountinfo", pid);
	size_t first = table->count;

	mount_table_read(table, mountinfo, pid);

	const struct mount *found = find_mount(table, first, OF_OTHERS, file_system, path);
	size_t kept = found ? (size_t)(found - table->mounts) : SIZE_MAX;

	for (size_t i = table->count; i-- > first;)
		if (i != kept)
			remove_mount(table, i);
	return found;
}

static ino_t namespace_of(const char *pid)
{
	AUTO_FREE char *link = xasprintf("/proc/%s/ns/mnt", pid);
	struct stat st;

	return stat(link, &st) ? 0 : st.st_ino;
}

/* The owner of the I/O has gone, but others may be left in its namespace. */
static void search_processes(struct mount_table *table, dev_t file_system, const char *path)
{
	uint64_t give_up_ns = clock_now_ns() + MAX_SEARCH_NS;
	ino_t own = namespace_of("self"), last = own;
	DIR *processes = opendir("/proc");

	table->next_search_ns = clock_now_ns() + SEARCH_EVERY_NS;
	if (!processes)
		return;
	for (struct dirent *entry; clock_now_ns() < give_up_ns && (entry = readdir(processes));) {
		uint32_t pid = strtoul(entry->d_name, NULL, 10);
		ino_t namespace = pid ? namespace_of(entry->d_name) : 0;

		if (!namespace || namespace == own || namespace == last)
			continue;
		last = namespace;
		if (learn_from(table, pid, file_system, path))
			break;
	}
	closedir(processes);
}

static const struct mount *find_elsewhere(struct mount_table *table, dev_t file_system,
					  const char *path, uint32_t pid)
{
	const struct mount *mount = find_mount(table, 0, OF_OTHERS, file_system, path);
	uint64_t now_ns = clock_now_ns();

	if ((mount && mount->stale_ns + STALE_MOUNT_NS >= now_ns) ||
	    !has_time(table->others_until_ns))
		return mount;
	forget_stale_mounts(table, now_ns);
	if (!(pid && learn_from(table, pid, file_system, path)) && now_ns >= table->next_search_ns)
		search_processes(table, file_system, path);
	spend_time(&table->others_until_ns, now_ns);
	return find_mount(table, 0, OF_OTHERS, file_system, path);
}

char *mount_table_find(struct mount_table *table, dev_t file_system, const char *path, uint32_t pid,
		       uint32_t *seen_by)
{
	const struct mount *mount = find_mount(table, 0, CURRENT, file_system, path);

	if (!mount && mount_table_update(table))
		mount = find_mount(table, 0, CURRENT, file_system, path);
	mount = mount ?: find_elsewhere(table, file_system, path, pid);
	mount = mount ?: find_mount(table, 0, UNMOUNTED, file_system, path);
	if (!mount)
		return NULL;
	*seen_by = mount->seen_by;
	path += strlen(mount->root);
	return xasprintf("%s%s", mount->point, *mount->point || *path ? path : "/");
}
