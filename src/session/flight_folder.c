/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "session/flight_folder.h"

#include <sys/stat.h>
#include <time.h>

#include "os/output.h"
#include "os/sysfs.h"
#include "util/clock.h"

#define FILE_PATTERN "iolat-*.iolat"

int flight_folder_check(const char *dir, struct error *err)
{
	AUTO_FREE char *path = xasprintf("%s/.iolat-%d", dir, getpid());
	struct output probe;
	struct stat st;

	if (stat(dir, &st))
		return fail(err, errno, "--flight %s: %m", dir);
	if (!S_ISDIR(st.st_mode))
		return fail(err, ENOTDIR, "--flight %s: not a folder", dir);

	int ret = output_check(path, err) ?: output_open(&probe, path, err);

	return ret ?: output_close(&probe, err);
}

/* Files of earlier runs count too, so that restarts cannot fill the disk. None is ever removed. */
bool flight_folder_has_room(struct flight_folder *folder, const char *cause)
{
	CLEANUP(paths_free) struct paths files = { 0 };

	paths_add_matches(&files, folder->dir, FILE_PATTERN);

	bool full = files.count >= folder->max_files;

	if (full && !folder->warned_full)
		notice("%s; %s has its %" PRIu64 " recordings, so no more are saved until one goes",
		       cause, folder->dir, folder->max_files);
	folder->warned_full = full;
	return !full;
}

char *flight_folder_path(const struct flight_folder *folder, uint64_t time_ns)
{
	uint64_t unix_ns = clock_to_unix_ns(time_ns);
	time_t seconds = unix_ns / NS_PER_S;
	struct tm utc;
	char stamp[32];

	strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%S", gmtime_r(&seconds, &utc));
	return xasprintf("%s/iolat-%s.%03lluZ.iolat", folder->dir, stamp,
			 unix_ns % NS_PER_S / NS_PER_MS);
}
