/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "summary/snapshot.h"

static void bring_up(struct depth_hist *depth_hist, uint64_t now_ns)
{
	const uint64_t *shared = depth_hist->ns_at;

	depth_hist->ns_at = xcalloc(depth_hist->capacity, sizeof(*shared));
	if (shared)
		memcpy(depth_hist->ns_at, shared, depth_hist->capacity * sizeof(*shared));
	depth_hist_move(depth_hist, now_ns, 0);
}

struct stats *stats_so_far(const struct stats *stats, uint64_t now_ns)
{
	struct stats *view = xcalloc(1, sizeof(*view));

	*view = *stats;
	view->end_ns = MAX(stats->start_ns, now_ns);
	for (size_t i = 0; i < stats->nr_devices; i++) {
		struct device_stats *dev = view->devices[i] = xcalloc(1, sizeof(*dev));

		*dev = *stats->devices[i];
		bring_up(&dev->queued, now_ns);
		bring_up(&dev->in_flight, now_ns);
	}
	return view;
}

void stats_so_far_free(struct stats *view)
{
	for (size_t i = 0; i < view->nr_devices; i++) {
		depth_hist_free(&view->devices[i]->queued);
		depth_hist_free(&view->devices[i]->in_flight);
		free(view->devices[i]);
	}
	free(view);
}
