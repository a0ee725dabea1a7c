/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One line for each request, or for each bio of a device that has no requests. */
#pragma once

#include "correlate/filter.h"
#include "model/cgroups.h"
#include "model/files.h"

enum ios_form {
	IOS_TEXT,
	IOS_CSV,
	IOS_JSON,
};

struct ios_printer {
	FILE *out;
	enum ios_form form;
	const struct filter *filter;
	char *device_names[MAX_DEVICES];
	struct cgroup_names cgroups;
	struct file_names files;
	bool has_files;
};

/* Takes the whole stream, for the names of devices, cgroups and files. ios_printer_free() frees
 * those. */
void ios_printer_feed(struct ios_printer *printer, const struct event *ev);
void ios_printer_free(struct ios_printer *printer);

void ios_print_head(const struct ios_printer *printer);

/* The observer must be given all I/O, because it applies the filter itself. */
struct io_observer ios_observer(struct ios_printer *printer);
