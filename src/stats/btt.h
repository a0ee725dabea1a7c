/* SPDX-License-Identifier: GPL-2.0-or-later */
/* btt's figures, from whole timelines. docs/from-blktrace.md defines them, and where they differ.
 */
#pragma once

#include "correlate/filter.h"
#include "stats/seeks.h"

/* Of different names. Further processes share one row. */
#define BTT_MAX_PROCESSES 4096

/* In the order of btt's tables. */
enum btt_phase {
	BTT_Q2Q_DM, /* these two are for devices without requests */
	BTT_Q2C_DM,
	BTT_Q2Q,
	BTT_Q2G,
	BTT_G2I,
	BTT_Q2M,
	BTT_I2D,
	BTT_M2D,
	BTT_D2C,
	BTT_Q2C,
	NR_BTT_PHASES
};

struct btt_average {
	uint64_t count, min, max;
	unsigned __int128 sum;
};

/* The phases of one process, of one device or of all. */
struct btt_row {
	struct btt_average phases[NR_BTT_PHASES];
	double pieces_ns; /* from Q to C, of the pieces of split bios that did not end them */
	uint64_t last_queue_ns[2]; /* by whether the device is bio-based */
};

struct btt_process {
	struct table_entry entry;
	char name[16];
	struct btt_row row;
};

/* Times during which some request was between D and C. */
struct btt_periods {
	uint64_t count, live_ns;
	uint64_t since_ns, last_end_ns;
	uint32_t in_flight;
};

struct btt_plugs {
	uint64_t since_ns; /* 0 while not plugged */
	uint64_t plugged_ns;
	uint64_t ended[2];		  /* plugs, by whether a timer ended them */
	uint64_t unplugs[2], released[2]; /* likewise: U records, and their requests */
};

struct btt_device {
	uint32_t major, minor;
	uint16_t disk;
	bool bio_based;
	struct btt_row row;
	uint64_t first_ns, last_ns; /* 0 if it was idle */
	uint64_t data_bios;
	struct btt_average sectors; /* of requests */
	struct seeks queue_seeks, issue_seeks;
	struct btt_plugs plugs;
	uint64_t waiting;		 /* bios and requests that the driver has yet to get */
	uint64_t nr_queued, waiting_sum; /* over the Qs */
	struct btt_periods periods;
};

struct btt {
	const struct filter *filter;
	uint64_t window_ns; /* the first event in the window */
	struct btt_row all;
	struct btt_periods periods;
	struct btt_device *devices[MAX_DEVICES];
	size_t nr_devices;
	struct table process_table;
	struct btt_process *processes[BTT_MAX_PROCESSES + 1]; /* by name, after EV_END */
	size_t nr_processes;
	size_t nr_distances;

	/* The D2C of the request that just ended, until its bios have said whose they were. */
	struct {
		const struct io_request *rq;
		struct btt_row *lead;
		struct btt_row *device;
		uint64_t ns, q2c_ns;
		uint32_t left;
	} unclaimed;
};

struct btt *btt_new(const struct filter *filter);
void btt_free(struct btt *btt); /* accepts NULL */

/* It takes the whole stream and all I/O, and asks the filter itself. */
struct event_sink btt_sink(struct btt *btt);
struct io_observer btt_observer(struct btt *btt);

double btt_mean_s(const struct btt_average *average);

/* A phase's total time, as a percentage of that from Q to C. Each piece of a bio counts. */
double btt_overhead(const struct btt_row *row, enum btt_phase phase);

struct btt_activity {
	double live_s, lull_s; /* means */
	double percent;
};

struct btt_activity btt_activity(const struct btt *btt, const struct btt_periods *periods);
