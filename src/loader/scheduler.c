/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "loader/scheduler.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "os/sysfs.h"

#define VALUE_BYTES 256
#define SCHEDULER "queue/scheduler"

struct disk {
	struct topology_device device;
	/* The disk's files that a change of scheduler resets, and what each held. */
	struct paths names, values;
};

struct schedulers {
	struct disk *disks;
	size_t count;
	pid_t restorer;
	/* The child process waits for this pipe to close. */
	int pipe_fd;
};

static int write_setting(const struct disk *disk, const char *name, const char *value)
{
	AUTO_FREE char *path = xasprintf("%s/%s", disk->device.dir, name);
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);

	return fd < 0 || write(fd, value, strlen(value)) < 0 ? -errno : 0;
}

static bool is_in_use(const struct disk *disk, const char *scheduler)
{
	AUTO_FREE char *marked = xasprintf("[%s]", scheduler);
	char choices[VALUE_BYTES];

	sysfs_text(disk->device.dir, SCHEDULER, choices, sizeof(choices));
	return strstr(choices, marked) || !strcmp(choices, scheduler);
}

static int choose(const struct disk *disk, const char *scheduler, struct error *err)
{
	int ret = is_in_use(disk, scheduler) ? 0 : write_setting(disk, SCHEDULER, scheduler);
	char choices[VALUE_BYTES];

	if (is_in_use(disk, scheduler))
		return 0;
	if (ret && ret != -EINVAL && ret != -ENOENT)
		return fail(err, -ret, "cannot set the scheduler of %s: %s", disk->device.info.name,
			    strerror(-ret));
	sysfs_text(disk->device.dir, SCHEDULER, choices, sizeof(choices));
	return fail(err, EINVAL, "%s has no scheduler %s; it offers: %s", disk->device.info.name,
		    scheduler, choices);
}

static int restore_disk(const struct disk *disk, struct error *err)
{
	/* A new disk of the same name is not ours to change. */
	if (!topology_is_present(&disk->device))
		return 0;

	int ret = choose(disk, disk->device.info.scheduler, err);

	for (size_t i = 0; i < disk->names.count; i++) {
		const char *name = disk->names.path[i], *saved = disk->values.path[i];
		char now[VALUE_BYTES];

		if (sysfs_text(disk->device.dir, name, now, sizeof(now)) &&
		    strcmp(now, saved) != 0 && write_setting(disk, name, saved))
			ret = fail(err, EIO, "cannot set %s of %s back to %s", name,
				   disk->device.info.name, saved);
	}
	return ret;
}

static int restore_all(const struct schedulers *schedulers, struct error *err)
{
	int ret = 0;

	for (size_t i = 0; i < schedulers->count; i++)
		ret = restore_disk(&schedulers->disks[i], err) ?: ret;
	return ret;
}

static void save_disk(struct disk *disk, const struct topology_device *device)
{
	AUTO_FREE char *iosched = xasprintf("%s/queue/iosched", device->dir);
	CLEANUP(paths_free) struct paths files = { 0 };

	*disk = (struct disk){ .device = *device };
	disk->device.dir = xstrdup(device->dir);
	paths_add(&files, xasprintf("%s/queue/nr_requests", device->dir));
	paths_add(&files, xasprintf("%s/queue/wbt_lat_usec", device->dir));
	paths_add_matches(&files, iosched, "*");
	for (size_t i = 0; i < files.count; i++) {
		const char *name = files.path[i] + strlen(device->dir) + 1;
		char value[VALUE_BYTES];

		if (!sysfs_text(device->dir, name, value, sizeof(value)))
			continue;
		paths_add(&disk->names, xstrdup(name));
		paths_add(&disk->values, xstrdup(value));
	}
}

static void free_disks(struct schedulers *schedulers)
{
	for (size_t i = 0; i < schedulers->count; i++) {
		paths_free(&schedulers->disks[i].names);
		paths_free(&schedulers->disks[i].values);
		free(schedulers->disks[i].device.dir);
	}
	free(schedulers->disks);
	free(schedulers);
}

/*
 * The child process that restores the settings if iolat dies. It leaves the process group and
 * blocks signals, so that what ends iolat does not end it too.
 */
static _Noreturn void restore_when_parent_ends(const struct schedulers *schedulers, int pipe_fd)
{
	struct error err;
	sigset_t all;
	char byte;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	setsid();
	dup2(pipe_fd, STDIN_FILENO);
	closefrom(STDERR_FILENO + 1);
	if (read(STDIN_FILENO, &byte, 1) <= 0 && restore_all(schedulers, &err))
		notice("%s", err.text);
	_exit(0);
}

static int start_restorer(struct schedulers *schedulers, struct error *err)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return fail(err, errno, "cannot make a pipe: %m");
	schedulers->restorer = fork();
	if (!schedulers->restorer)
		restore_when_parent_ends(schedulers, ends[0]);
	close(ends[0]);
	schedulers->pipe_fd = ends[1];
	if (schedulers->restorer > 0)
		return 0;
	close(ends[1]);
	return fail(err, EAGAIN, "cannot start the process that restores the scheduler");
}

int schedulers_borrow(const struct topology *topo, struct schedulers **out, struct error *err)
{
	struct schedulers *schedulers = xcalloc(1, sizeof(*schedulers));

	schedulers->disks = xcalloc(topo->count, sizeof(*schedulers->disks));
	for (size_t i = 0; i < topo->count; i++) {
		const struct device_info *info = &topo->devices[i].info;

		if (info->disk == i && !info->bio_based && *info->scheduler)
			save_disk(&schedulers->disks[schedulers->count++], &topo->devices[i]);
	}

	int ret = schedulers->count ?
			  start_restorer(schedulers, err) :
			  fail(err, EINVAL, "the target lies on no disk that has a scheduler");

	if (ret)
		free_disks(schedulers);
	else
		*out = schedulers;
	return ret;
}

int schedulers_set(const struct schedulers *schedulers, const char *name, struct error *err)
{
	int ret = 0;

	for (size_t i = 0; i < schedulers->count && !ret; i++) {
		const struct disk *disk = &schedulers->disks[i];

		/* The disk's own scheduler is measured as its owner tuned it. */
		ret = strcmp(name, disk->device.info.scheduler) != 0 ? choose(disk, name, err) :
								       restore_disk(disk, err);
	}
	return ret;
}

int schedulers_return(struct schedulers *schedulers, struct error *err)
{
	if (!schedulers)
		return 0;

	int ret = restore_all(schedulers, err);

	kill(schedulers->restorer, SIGKILL);
	waitpid(schedulers->restorer, NULL, 0);
	close(schedulers->pipe_fd);
	free_disks(schedulers);
	return ret;
}
