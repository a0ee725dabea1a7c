/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The folder of --flight: the names of its recordings, and the limit on their number. */
#pragma once

#include "util/error.h"

struct flight_folder {
	const char *dir;
	uint64_t max_files;
	bool warned_full;
};

/* Fails unless a file can be made in it. */
int flight_folder_check(const char *dir, struct error *err);

/* If not, it says so once, after `cause`. It reads the folder, so the reader must not call it. */
bool flight_folder_has_room(struct flight_folder *folder, const char *cause);

/* The path for a recording of this time. The caller frees it. */
char *flight_folder_path(const struct flight_folder *folder, uint64_t time_ns);
