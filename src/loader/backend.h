/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The interface between the loader and its two back ends. The rings (full.c) carry every block
 * event to user space. A light trace (light.c) counts in the kernel and sends only totals.
 */
#pragma once

#include "loader.h"
#include "loader/cgroups.h"
#include "loader/files.h"
#include "loader/programs.h"
#include "loader/sleeps.h"
#include "loader/titles.h"
#include "util/clock.h"

/* The most by which the clock of the BPF programs may differ from ours. */
#define CLOCK_SKEW_NS (10 * NS_PER_US)

/* The kernel updates a device's `stat` within this time after a C event. */
#define ACCOUNTING_NS NS_PER_MS

/* The last reading of a device's `stat`. */
struct device_state {
	struct diskstat stat;
	bool has_stat;
};

/* It belongs to the reader's thread. */
struct loader {
	struct topology *topo;
	uint32_t nr_cpus; /* all possible ones */
	struct kernel kernel;
	bool partition_by_sector;
	struct programs *programs;
	struct resolver *resolver;
	struct file_finder files;
	struct sleep_reader *sleeps; /* NULL unless sleeps are traced */
	/* Everything before this time has been read. The resolver may still hold some of it. */
	uint64_t read_ns;
	/* The end of the last period in which events may have been lost. */
	uint64_t loss_until_ns;
	/* The last read found nothing, so the next can wait longer. */
	bool is_idle;
	int wake_fd; /* see loader_wake_fd() */
	void *state; /* the back end's own */

	/* Only loader.c uses the rest. */
	const struct backend *backend;
	struct watcher *watcher;
	struct device_state *devices;
	/* The targets that have not been removed. */
	size_t nr_targets;
	/* When this thread last finished reading every device's `stat`. */
	uint64_t diskstats_read_ns;
	struct title_finder titles;
};

struct backend {
	/* Calls loader_probe_kernel() and programs_open(). close() follows even if it fails. */
	int (*open)(struct loader *loader, const struct loader_options *options, struct error *err);
	void (*close)(struct loader *loader);
	/* Called just before the programs are switched on, with read_ns set to the present. */
	void (*begin)(struct loader *loader);
	/* Sends what the programs have written, and any losses, and advances read_ns. */
	void (*read)(struct loader *loader);
	/* The same, with all else that a report needs. It follows the closing `stat` readings. */
	void (*read_all)(struct loader *loader);
	/* Whether a program is in the middle of a write. */
	bool (*is_busy)(const struct loader *loader);
	/* How often to read while there is I/O. */
	uint64_t read_every_ns;
	/* How long it takes until a request that `stat` shows in flight is visible here. */
	uint64_t request_visible_ns;
};

extern const struct backend rings_backend, light_backend;

int loader_probe_kernel(struct loader *loader, const struct kernel_needs *needs, struct error *err);

/* Sends a fact at the time read_ns. */
void loader_send_fact(struct loader *loader, struct event ev);

/* Sends a loss that lasts until now, unless it is empty. */
void loader_send_loss(struct loader *loader, struct loss *loss);

/* Sends the runs of programs that the kernel has skipped since the last call, as a loss. */
void loader_send_misses(struct loader *loader);
