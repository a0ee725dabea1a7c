/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cmd/still_open.h"

#include "loader/topology.h"

/* A younger request is more likely to have ended since the last event was read. */
#define MIN_AGE_NS (50 * NS_PER_MS)

struct listing {
	const struct stats *stats;
	uint64_t now_ns;
	void (*take)(void *ctx, const struct io_open *io);
	void *ctx;
	bool asked[MAX_DEVICES], idle[MAX_DEVICES];
};

static bool is_idle(const struct device_info *device)
{
	AUTO_FREE char *dir = xasprintf("/sys/dev/block/%u:%u", device->major, device->minor);
	struct diskstat stat;

	return device->settings[SETTING_IOSTATS] > 0 && topology_read_diskstat(dir, &stat) &&
	       !stat.field[DS_IN_FLIGHT];
}

static void take_unless_ended(void *ctx, const struct io_open *io)
{
	struct listing *listing = ctx;

	/* The kernel's count leaves out passthrough commands. */
	if (io->last_event == EV_ISSUE && io->op != OP_PASSTHROUGH &&
	    listing->now_ns > io->stage_ns + MIN_AGE_NS) {
		if (!listing->asked[io->dev])
			listing->idle[io->dev] = is_idle(&listing->stats->devices[io->dev]->info);
		listing->asked[io->dev] = true;
		if (listing->idle[io->dev])
			return;
	}
	listing->take(listing->ctx, io);
}

void still_open_list(const struct analysis *analysis, uint64_t now_ns,
		     void (*take)(void *ctx, const struct io_open *io), void *ctx)
{
	struct listing listing = { analysis->stats, now_ns, take, ctx, { false }, { false } };

	timeline_list_open(analysis->timeline, take_unless_ended, &listing);
}
