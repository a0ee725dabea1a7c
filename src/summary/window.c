/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "summary/window.h"

#include "stats/stats.h"

void window_free(struct window *window)
{
	for (int i = 0; i < NR_CLASSES; i++)
		for (int phase = 0; phase < NR_PHASES; phase++)
			hist_free(&window->ops[i].phases[phase]);
}

static void add_kind(struct window *window, size_t slot, const struct kind_stats *kind)
{
	struct window_op *op = &window->ops[kind_class(slot)];

	op->requests += slot == OP_FLUSH ? 0 : kind->requests;
	op->bytes += kind->bytes;
	for (int phase = 0; phase < NR_PHASES; phase++)
		hist_merge(&op->phases[phase], &kind->phases[phase]);
}

struct window window_totals(const struct device_stats *dev, uint64_t start_ns, uint64_t now_ns)
{
	struct window window = {
		.from_ns = start_ns,
		.until_ns = now_ns,
		.in_flight_ns = depth_hist_area(&dev->in_flight, now_ns),
		.queued_ns = depth_hist_area(&dev->queued, now_ns),
	};

	for (size_t slot = 0; slot < NR_KIND_OPS; slot++)
		for (size_t flags = 0; flags <= NAMED_FLAGS; flags++)
			if (dev->kinds[slot][flags])
				add_kind(&window, slot, dev->kinds[slot][flags]);
	for (size_t code = 0; code < NR_ERRNOS; code++)
		window.errors += dev->errors[code];
	return window;
}

struct window window_next(struct window *totals, const struct device_stats *dev, uint64_t now_ns)
{
	struct window now = window_totals(dev, totals->from_ns, now_ns);
	struct window delta = {
		.from_ns = totals->until_ns,
		.until_ns = now_ns,
		.errors = now.errors - totals->errors,
		.in_flight_ns = MAX(now.in_flight_ns - totals->in_flight_ns, 0),
		.queued_ns = MAX(now.queued_ns - totals->queued_ns, 0),
	};

	for (int i = 0; i < NR_CLASSES; i++) {
		delta.ops[i].requests = now.ops[i].requests - totals->ops[i].requests;
		delta.ops[i].bytes = now.ops[i].bytes - totals->ops[i].bytes;
		for (int phase = 0; phase < NR_PHASES; phase++)
			delta.ops[i].phases[phase] = hist_difference(&now.ops[i].phases[phase],
								     &totals->ops[i].phases[phase]);
	}
	window_free(totals);
	*totals = now;
	return delta;
}

void window_round(struct window_totals *totals, const struct stats *stats, uint64_t now_ns,
		  void (*take)(void *ctx, uint16_t dev, const struct window *window), void *ctx)
{
	for (size_t i = 0; i < stats->nr_devices; i++) {
		const struct device_stats *dev = stats->devices[i];

		if (dev->info.role == ROLE_CARRIER ||
		    (dev->removed_ns && dev->removed_ns < totals->until_ns))
			continue;
		if (!totals->of_device[i]) {
			totals->of_device[i] = xcalloc(1, sizeof(struct window));
			totals->of_device[i]->until_ns = totals->until_ns ?: stats->start_ns;
		}

		CLEANUP(window_free)
		struct window delta = window_next(totals->of_device[i], dev, now_ns);

		take(ctx, i, &delta);
	}
	totals->until_ns = now_ns;
}

void window_totals_free(struct window_totals *totals)
{
	for (size_t i = 0; i < MAX_DEVICES; i++) {
		if (totals->of_device[i])
			window_free(totals->of_device[i]);
		free(totals->of_device[i]);
	}
}

struct hist window_phase(const struct window *window, enum phase phase)
{
	struct hist all = { 0 };

	for (int i = 0; i < NR_CLASSES; i++)
		hist_merge(&all, &window->ops[i].phases[phase]);
	return all;
}

bool window_is_idle(const struct window *window)
{
	for (int i = 0; i < NR_CLASSES; i++)
		if (window_ios(&window->ops[i]))
			return false;
	return !window->in_flight_ns && !window->queued_ns;
}
