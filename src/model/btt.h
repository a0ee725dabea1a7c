/* SPDX-License-Identifier: GPL-2.0-or-later */
/* btt's figures. docs/from-blktrace.md defines them, and says where they differ from btt's own. */
#pragma once

#include "util/base.h"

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

/* Times during which some request was between D and C. */
struct btt_periods {
	uint64_t count, live_ns;
	uint64_t since_ns, last_end_ns;
	uint32_t in_flight;
	double mean_live_s, mean_lull_s, live_percent;
};

struct btt_plugs {
	uint64_t since_ns; /* 0 while not plugged */
	uint64_t plugged_ns;
	uint64_t ended[2];		  /* plugs, by whether a timer ended them */
	uint64_t unplugs[2], released[2]; /* likewise: U records, and their requests */
};

/* Seek distances in sectors. */
struct seek_figures {
	uint64_t count;
	double mean;
	uint64_t median;
	uint64_t mode, mode_count; /* the least of the commonest */
	uint64_t other_modes, second_mode;
	bool estimated;
};

struct btt_device {
	uint32_t major, minor;
	uint16_t disk;
	bool bio_based;
	struct btt_row row;
	uint64_t first_ns, last_ns; /* 0 if it was idle */
	uint64_t data_bios;
	struct btt_average sectors;   /* of requests */
	struct seek_figures seeks[2]; /* by Q, and by D */
	struct btt_plugs plugs;
	uint64_t waiting;		 /* bios and requests that the driver has yet to get */
	uint64_t nr_queued, waiting_sum; /* over the Qs */
	struct btt_periods periods;
};

struct btt_process {
	char name[16];
	struct btt_row row;
};

/* The means, percentages and seek figures in these types are filled in only here. */
struct btt_tables {
	struct btt_row all;
	struct btt_periods periods;
	struct seek_figures seeks[2];
	struct btt_device *devices;
	size_t nr_devices;
	struct btt_process *processes; /* sorted by name */
	size_t nr_processes;
};
