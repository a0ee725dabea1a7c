/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kernel's counters of a device as iostat shows them, and compared with iolat's own counts. */
#pragma once

#include "model/counts.h"

enum agreement {
	AGREE_UNKNOWN, /* no two readings to compare with */
	AGREE_IOSTATS_OFF,
	AGREE_EQUAL,
	AGREE_EDGES,
	AGREE_PASSTHROUGH,
	AGREE_LOSS,
	AGREE_DRIVER,
	AGREE_NOT_COUNTED,
	AGREE_NOT,
	NR_AGREEMENTS
};

extern const struct agreement_def {
	const char *name;
	const char *sentence; /* follows "iolat's counts" */
} agreement_defs[NR_AGREEMENTS];

/* One direction's columns of iostat -x. */
struct iostat_row {
	double per_s, kb_per_s, merges_per_s, merged_percent, await_ms, request_kb;
};

#define NR_IOSTAT_ROWS (CLASS_FLUSH + 1)

struct iostat {
	enum agreement agreement;
	struct diskstat delta;			/* in_flight is the last reading */
	struct iostat_row rows[NR_IOSTAT_ROWS]; /* by enum op_class */
	double queue_size, util_percent;
	/* The kernel's in-flight count, less the I/Os that were seen to end after it was read. */
	uint64_t in_flight_traced;
	uint64_t unseen_completions; /* that the kernel counted, and iolat did not */
	/* The part of the kernel's in-flight count that no traced I/O accounts for. */
	uint64_t in_flight_unseen;
};

struct device_stats;

/* window_ns is the time between the two readings. A light trace counts neither merges nor bios. */
struct iostat iostat_of(const struct device_stats *dev, uint64_t window_ns, uint64_t lost_events,
			bool is_light);

bool diskstat_is_merges(enum diskstat_field field);

/* The fields that iolat counts too. */
#define NR_COMPARED_FIELDS 10
extern const enum diskstat_field compared_fields[NR_COMPARED_FIELDS];
extern const char *const diskstat_names[NR_DS_FIELDS];

uint64_t diskstat_merges(const struct diskstat *stat);
