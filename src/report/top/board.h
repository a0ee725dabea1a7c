/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What `iolat top` shows: each device's last interval and its history, and the latest findings. */
#pragma once

#include "summary/summary.h"

#define BOARD_HISTORY 256 /* intervals */
#define BOARD_BINS 32	  /* powers of two, from 1 us */
#define BOARD_ROWS 16
#define BOARD_FINDINGS 4
#define BOARD_WAIT_ROW "  %7s %10s %-10.10s %-29s %s"

enum heat_phase {
	HEAT_Q2C,
	HEAT_D2C,
	HEAT_I2C,
	NR_HEAT_PHASES
};

extern const enum phase heat_phases[NR_HEAT_PHASES];

struct board_row {
	char *name; /* printable */
	double ios_per_s, bytes_per_s, wait_share;
	uint64_t p99_ns;
};

/* A device's busiest processes or files. */
struct board_table {
	struct board_row rows[BOARD_ROWS];
	size_t count;
	struct board_row others; /* all that are not among those; it has no name or p99 */
};

struct board_device {
	char *name; /* printable */
	uint16_t index;
	const struct device_summary *latest; /* in the board's interval */
	uint32_t heat[BOARD_HISTORY][NR_HEAT_PHASES][BOARD_BINS];
	struct board_table processes, files; /* files is empty if there are none to tell apart */
	uint64_t round;			     /* in which it was last updated */
};

/* Starts zeroed. */
struct board {
	struct board_device *devices[MAX_DEVICES]; /* those that are named, or have done I/O */
	size_t nr_devices;
	struct board_device *by_index[MAX_DEVICES];
	bool shows_idle;
	uint64_t rounds, elapsed_ns, lost_events;
	char *findings[BOARD_FINDINGS]; /* printable */
	size_t nr_findings;
	char *waits[BOARD_ROWS]; /* printable rows, the longest first */
	size_t nr_waits;
	struct summary *interval;     /* the last one */
	struct summary *previous;     /* where the next interval starts */
	struct summary *recent_start; /* the processes and findings cover the time since this one */
};

void board_free(struct board *board);

/* Adds the interval up to this summary, which has SUMMARY_DIAGNOSIS and may be unfinished. */
void board_add(struct board *board, const struct summary *summary);

/* The sum of all but the first `shown` rows. It has no name or p99. */
struct board_row board_others(const struct board_table *table, size_t shown);

/* What the keys choose. Starts zeroed. */
struct view {
	size_t device;
	enum heat_phase phase;
	bool paused, quit;
};

/* Does not wait. Returns whether the screen must be drawn again. */
bool screen_read_keys(struct view *view, const struct board *board);
void screen_draw(const struct view *view, const struct board *board);

/* The least latency in a bin. The first holds all below it as well. */
static inline uint64_t board_bin_ns(int bin)
{
	return 1024ULL << bin;
}
