/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "model/calls.h"

/* Less than this is a turn at the device, and not a load. */
#define MIN_LOAD_BYTES (256U << 10)
#define MIN_LOAD_BIOS 16
#define LOAD_OVER_OWN 4

/* An I/O that takes this many times as long as any of a load's is not in the same queue. */
#define OVERTAKEN 4

const struct cause_def cause_defs[NR_CAUSES] = {
	[CAUSE_OTHER] = { "other", "for something else" },
	[CAUSE_JOURNAL] = { "journal", "for the journal" },
	[CAUSE_WRITEBACK] = { "writeback", "for writeback" },
	[CAUSE_READ] = { "read", "for reads" },
	[CAUSE_WRITE] = { "write", "for writes" },
	[CAUSE_FLUSH] = { "flush", "for cache flushes" },
	[CAUSE_DIRTY_THROTTLE] = { "dirty limit", "at the limit on dirty pages" },
	[CAUSE_FROZEN] = { "frozen", "for a frozen file system" },
	[CAUSE_LOCK] = { "lock", "for a lock" },
	[CAUSE_WBT] = { "wbt", "in writeback throttling (wbt)" },
	[CAUSE_IOCOST] = { "io.cost", "for its io.cost budget" },
	[CAUSE_IOLATENCY] = { "io.latency", "in io.latency throttling" },
	[CAUSE_TAGS] = { "tags", "for a free request" },
};

enum wait_cause main_cause(const uint64_t causes[NR_CAUSES])
{
	enum wait_cause largest = CAUSE_OTHER;

	for (int cause = 0; cause < NR_CAUSES; cause++)
		if (causes[cause] > causes[largest])
			largest = cause;
	return largest;
}

bool call_is_sync(enum wait_call call)
{
	return call == CALL_FSYNC || call == CALL_FDATASYNC || call == CALL_SYNC ||
	       call == CALL_SYNC_FILE_RANGE || call == CALL_MSYNC;
}

bool call_is_delayed(const struct call *call)
{
	const struct load_ahead *ahead = &call->ahead;

	return ahead->busy_ns > call->slept_ns / 2 &&
	       ahead->longest_ns >= call->awaited_ns / OVERTAKEN &&
	       (load_bytes(ahead) >= MIN_LOAD_BYTES || ahead->bios >= MIN_LOAD_BIOS) &&
	       load_bytes(ahead) / LOAD_OVER_OWN >= call->own_bytes;
}

/* The mean of the bin that holds the median. */
double wait_usual_ns(const struct wait_sums *sums)
{
	uint64_t count = 0, passed = 0;

	for (int bin = 0; bin < NR_CALL_BINS; bin++)
		count += sums->bin_count[bin];
	for (int bin = 0; count && bin < NR_CALL_BINS; bin++) {
		passed += sums->bin_count[bin];
		if (passed >= count - count / 2)
			return (double)sums->bin_ns[bin] / sums->bin_count[bin];
	}
	return 0;
}

const char *waits_tunable(const struct waits *waits, uint16_t dev, const char *name,
			  const char *cgroup)
{
	for (size_t i = 0; i < waits->nr_tunables; i++) {
		const struct known_tunable *known = &waits->tunables[i];

		if (known->dev == dev && !strcmp(known->name, name) &&
		    !strcmp(known->cgroup, cgroup))
			return known->value;
	}
	return NULL;
}
