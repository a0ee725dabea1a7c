/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "summary/summary.h"

#define MAX_LAYERS 17 /* as many as the correlator links */

static enum io_op op_of_slot(size_t slot)
{
	return slot == KIND_EMPTY_FLUSH ? OP_WRITE : slot;
}

/* Over the kinds of one class, or of all if that is NR_CLASSES. */
static struct dist merged_phase(const struct device_stats *dev, enum op_class op_class,
				enum phase phase)
{
	CLEANUP(hist_free) struct hist sum = { 0 };

	for (size_t slot = 0; slot < NR_KIND_OPS; slot++)
		for (size_t flags = 0; flags <= NAMED_FLAGS; flags++)
			if (dev->kinds[slot][flags] &&
			    (op_class == NR_CLASSES || op_class == kind_class(slot)))
				hist_merge(&sum, &dev->kinds[slot][flags]->phases[phase]);
	return hist_dist(&sum);
}

static void add_kind(struct device_summary *out, size_t slot, unsigned int flags,
		     const struct kind_stats *kind)
{
	enum io_op op = op_of_slot(slot);
	enum op_class op_class = kind_class(slot);
	bool writes = slot == KIND_EMPTY_FLUSH || op_class == CLASS_WRITE;
	size_t at = out->nr_kinds++;

	out->kinds = xreallocarray(out->kinds, out->nr_kinds, sizeof(*out->kinds));
	for (; at && out->kinds[at - 1].requests < kind->requests; at--)
		out->kinds[at] = out->kinds[at - 1];
	out->kinds[at] = (struct kind_summary){
		.name = slot == KIND_EMPTY_FLUSH ? "empty-flush" : op_defs[op].name,
		.label = op_label(op, flags | (writes ? IO_OUT : 0), op == OP_READ),
		.flags = flags,
		.requests = kind->requests,
		.bytes = kind->bytes,
		.d2c = hist_dist(&kind->phases[PHASE_D2C]),
		.q2c = hist_dist(&kind->phases[PHASE_Q2C]),
	};

	/* The kernel's own flush commands are counts.flushes; they are not requests. */
	if (slot != OP_FLUSH)
		out->ops[op_class].requests += kind->requests;
	out->ops[op_class].bytes += kind->bytes;
	out->passthrough += op == OP_PASSTHROUGH ? kind->requests : 0;
	out->zeroed_bytes += op == OP_WRITE_ZEROES ? kind->bytes : 0;
}

static void summarize_ops(struct device_summary *out, uint64_t duration_ns)
{
	const struct device_stats *dev = out->stats;
	double per_s = duration_ns ? (double)NS_PER_S / duration_ns : 0;

	for (size_t slot = 0; slot < NR_KIND_OPS; slot++)
		for (size_t flags = 0; flags <= NAMED_FLAGS; flags++)
			if (dev->kinds[slot][flags])
				add_kind(out, slot, flags, dev->kinds[slot][flags]);
	for (int phase = 0; phase < NR_PHASES && out->nr_kinds; phase++) {
		out->phases[phase] = merged_phase(dev, NR_CLASSES, phase);
		for (int op_class = 0; op_class < NR_CLASSES; op_class++)
			out->ops[op_class].phases[phase] = merged_phase(dev, op_class, phase);
	}
	for (int op_class = 0; op_class < NR_CLASSES; op_class++) {
		out->ops[op_class].iops = out->ops[op_class].requests * per_s;
		out->ops[op_class].bytes_per_s = out->ops[op_class].bytes * per_s;

		const struct dist *d2c = &out->ops[op_class].phases[PHASE_D2C];

		out->ops[op_class].mean_in_flight = d2c->mean * d2c->count * per_s / NS_PER_S;
	}
}

/* The kernel's count of I/O in flight leaves out passthrough commands, and bios with no request. */
static bool stat_counts(const struct io_open *io)
{
	return io->op != OP_PASSTHROUGH && io->last_event != EV_QUEUE;
}

/*
 * Lists those that no known loss puts in doubt. The kernel may skip a program without counting it:
 * if it has more completions than iolat saw, and fewer I/Os in flight, the oldest have ended.
 */
static uint64_t list_certain(struct device_summary *out)
{
	const struct device_stats *dev = out->stats;
	uint64_t certain = dev->unfinished - dev->uncertain;
	uint64_t ended = MIN(out->iostat.unseen_completions,
			     certain - MIN(certain, out->iostat.in_flight_traced));

	for (size_t i = 0; i < MIN(dev->nr_oldest, certain); i++) {
		if (out->ended_unseen < ended && stat_counts(&dev->oldest[i].io))
			out->ended_unseen++;
		else
			out->listed[out->nr_listed++] = &dev->oldest[i];
	}
	out->oldest_open = out->listed[0];
	return certain - out->ended_unseen;
}

/*
 * What may have lost its completion is unfinished only as far as the kernel has I/O in flight. The
 * youngest are then taken to be those, so that an age is never overstated.
 */
static uint64_t count_unfinished(struct device_summary *out)
{
	const struct device_stats *dev = out->stats;
	bool has_stat = out->iostat.agreement > AGREE_IOSTATS_OFF;
	uint64_t certain = list_certain(out), in_flight = out->iostat.in_flight_traced;
	uint64_t doubtful = has_stat ? MIN(dev->uncertain, in_flight - MIN(certain, in_flight)) :
				       dev->uncertain;

	for (uint64_t i = dev->unfinished - doubtful; i < dev->nr_oldest; i++) {
		const struct open_io *open = out->listed[out->nr_listed++] = &dev->oldest[i];

		if (has_stat &&
		    (!out->oldest_open || open->io.since_ns < out->oldest_open->io.since_ns))
			out->oldest_open = open;
	}
	return certain + doubtful + out->iostat.in_flight_unseen;
}

static void summarize_counts(struct device_summary *out)
{
	const struct device_stats *dev = out->stats;

	out->counts.bios = dev->bios;
	out->counts.requests = diskstat_ios(&dev->diskstats.counted);
	out->counts.merges = diskstat_merges(&dev->diskstats.counted);
	out->counts.splits = dev->counters[COUNTER_SPLIT];
	out->counts.requeues = dev->counters[COUNTER_REQUEUE];
	out->counts.flushes = dev->diskstats.counted.field[DS_FLUSH_IOS];
	for (size_t code = 0; code < NR_ERRNOS; code++)
		out->counts.errors += dev->errors[code];
	out->counts.unfinished = count_unfinished(out);
	out->idle = !out->nr_kinds && !dev->bios && !out->counts.unfinished &&
		    !diskstat_ios(&out->iostat.delta);
}

static void summarize_device(struct device_summary *out, const struct summary *summary)
{
	const struct device_stats *dev = out->stats;
	struct diskstats_context context = {
		.device = &dev->info,
		.window_ns = summary->stats->last_reading_ns - summary->stats->first_reading_ns,
		.lost_events = summary->loss.dropped_events + summary->loss.missed_programs +
			       dev->counters[COUNTER_CONTRADICTION],
		.unfinished = dev->unfinished,
		.is_light = stats_are_light(summary->stats),
	};

	out->iostat = diskstats_compare(&dev->diskstats, &context);
	summarize_ops(out, summary->duration_ns);
	summarize_counts(out);
	if (context.is_light)
		out->counts.merges = diskstat_merges(&out->iostat.delta);
	for (int view = 0; view < NR_OWNERS_VIEWS; view++)
		out->owners[view] = owners_summarize(&dev->owners, view, &summary->stats->cgroups);
	out->mean_in_flight = depth_hist_mean(&dev->in_flight);
	out->mean_queued = depth_hist_mean(&dev->queued);
	out->second_latency = out->phases[PHASE_I2C].count ? PHASE_I2C : PHASE_Q2C;
	chart_latencies(&out->latencies, &out->phases[PHASE_D2C],
			&out->phases[out->second_latency]);
	if (!context.is_light)
		chart_levels(&out->depths, &dev->in_flight, &dev->queued);
}

/* The clones of dm-multipath have no Q, so their whole life is D2C. */
static const struct dist *whole_life(const struct device_summary *dev)
{
	return &dev->phases[dev->phases[PHASE_Q2C].count ? PHASE_Q2C : PHASE_D2C];
}

static void summarize_layer(struct device_summary *out, const struct summary *summary)
{
	const struct device_stats *dev = out->stats;
	double lower_ns = 0;
	uint64_t lower_count = 0;

	for (size_t i = 0; i < dev->info.nr_lower; i++) {
		const struct device_summary *lower = summary_device(summary, dev->info.lower[i]);

		lower_ns += lower ? whole_life(lower)->mean * whole_life(lower)->count : 0;
		lower_count += lower ? whole_life(lower)->count : 0;
	}
	out->total_ns = whole_life(out)->mean;
	if (out->phases[PHASE_LAYER].count * 2 > out->phases[PHASE_Q2C].count) {
		out->layer_method = dev->links[LINK_INFERRED] ? LAYER_INFERRED : LAYER_EXACT;
		out->layer_ns = out->phases[PHASE_LAYER].mean;
	} else if (!dev->info.nr_lower) {
		out->layer_method = LAYER_BOTTOM;
		out->layer_ns = out->total_ns;
	} else if (lower_count && out->total_ns >= lower_ns / lower_count) {
		out->layer_method = LAYER_MEANS;
		out->layer_ns = out->total_ns - lower_ns / lower_count;
	}
}

static struct shares shares_below(const struct summary *summary, const struct device_summary *dev)
{
	const struct device_info *info = &dev->stats->info;
	struct shares below = { 0 };

	for (size_t i = 0; i < info->nr_lower; i++) {
		const struct device_summary *lower = summary_device(summary, info->lower[i]);

		if (lower)
			shares_merge(&below, &lower->shares);
	}
	return below;
}

static double time_waited(const struct device_summary *dev)
{
	return dev->shares.all.count ? dev->shares.all.total_ns * dev->shares.all.count :
				       dev->phases[PHASE_D2C].mean * dev->phases[PHASE_D2C].count;
}

static void summarize_shares(struct summary *summary)
{
	struct shares below_targets = { 0 };

	/* Each pass settles one more layer, from the bottom up. */
	for (int pass = 0; pass < MAX_LAYERS; pass++) {
		for (size_t i = 0; i < summary->nr_devices; i++) {
			struct device_summary *dev = &summary->devices[i];
			struct shares below = shares_below(summary, dev);

			if (!pass || below.all.count)
				dev->shares = shares_of(&dev->stats->shares, &below);
		}
	}
	for (size_t i = 0; i < summary->nr_devices; i++) {
		const struct device_summary *dev = &summary->devices[i];
		struct shares below = shares_below(summary, dev);

		if (dev->idle || dev->stats->info.role != ROLE_TARGET)
			continue;
		shares_merge(&below_targets, &below);
		if (!summary->busiest || time_waited(dev) > time_waited(summary->busiest))
			summary->busiest = dev;
	}
	summary->shares = shares_of(budget_stats_shares(summary->stats->budgets), &below_targets);
	summary->shares_of_jobs = summary->shares.all.count;
	if (!summary->shares_of_jobs && summary->busiest)
		summary->shares = summary->busiest->shares;
}

static void summarize_loss(struct summary *summary)
{
	const struct stats *stats = summary->stats;
	struct loss_summary *loss = &summary->loss;
	uint64_t ios = 0, unseen = 0;
	bool agrees = true;

	for (size_t i = 0; i < summary->nr_devices; i++) {
		const struct device_summary *out = &summary->devices[i];
		const struct device_stats *dev = out->stats;
		const struct device_stats *disk = stats->devices[dev->info.disk];
		uint64_t delta = diskstat_ios(&out->iostat.delta);

		agrees &= out->iostat.agreement != AGREE_NOT;
		if (disk != dev && disk->info.role != ROLE_CARRIER)
			continue; /* counted with its disk */
		loss->incomplete_ios += dev->incomplete_bios + dev->counters[COUNTER_LOST_COMMAND] +
					dev->uncertain + out->ended_unseen;
		loss->contradictions += dev->counters[COUNTER_CONTRADICTION];
		loss->truncated += dev->counters[COUNTER_TRUNCATED];
		loss->evictions += dev->counters[COUNTER_EVICTION];
		ios += MAX(dev->bios ?: out->counts.requests, delta);
		if (out->iostat.agreement == AGREE_NOT)
			unseen += delta - MIN(delta, out->counts.requests);
	}
	unseen += stats->loss.dropped[stats_are_light(stats) ? EV_COMPLETE : EV_QUEUE];
	unseen += stats->input.orphans;
	loss->serious = MAX(loss->incomplete_ios, unseen) * 1000 > ios || stats->input.damaged ||
			stats->input.lacks_cpu_0;
	summary->exact = agrees && !stats->input.damaged && !stats->input.orphans &&
			 !stats->input.missing_files && !*stats->input.hole &&
			 !loss->dropped_events && !loss->missed_programs && !loss->incomplete_ios &&
			 !loss->contradictions;
}

struct summary *summary_new(const struct stats *stats)
{
	struct summary *summary = xcalloc(1, sizeof(*summary));

	summary->stats = stats;
	summary->duration_ns = stats->end_ns - stats->start_ns;
	summary->loss.dropped_events = loss_total(stats->loss.dropped);
	summary->loss.missed_programs = loss_total(stats->loss.missed);
	summary->jobs = job_stats_summarize(stats->jobs);
	summary->budgets = budget_stats_summarize(stats->budgets);
	summary->devices = xcalloc(stats->nr_devices, sizeof(*summary->devices));
	for (enum device_role role = ROLE_TARGET; role <= ROLE_LOWER; role++)
		for (size_t i = 0; i < stats->nr_devices; i++)
			if (stats->devices[i]->info.role == role)
				summary->devices[summary->nr_devices++].stats = stats->devices[i];
	for (size_t i = 0; i < summary->nr_devices; i++)
		summarize_device(&summary->devices[i], summary);
	for (size_t i = 0; i < summary->nr_devices; i++)
		summarize_layer(&summary->devices[i], summary);
	summarize_shares(summary);
	summarize_loss(summary);
	return summary;
}

static void free_device(struct device_summary *dev)
{
	for (int phase = 0; phase < NR_PHASES; phase++) {
		dist_free(&dev->phases[phase]);
		for (int op_class = 0; op_class < NR_CLASSES; op_class++)
			dist_free(&dev->ops[op_class].phases[phase]);
	}
	for (size_t i = 0; i < dev->nr_kinds; i++) {
		dist_free(&dev->kinds[i].d2c);
		dist_free(&dev->kinds[i].q2c);
	}
	free(dev->kinds);
	for (int view = 0; view < NR_OWNERS_VIEWS; view++)
		owners_rows_free(&dev->owners[view]);
}

void summary_free(struct summary *summary)
{
	if (!summary)
		return;
	for (size_t i = 0; i < summary->nr_devices; i++)
		free_device(&summary->devices[i]);
	jobs_summary_free(&summary->jobs);
	budget_summary_free(&summary->budgets);
	free(summary->devices);
	free(summary);
}

const struct device_summary *summary_device(const struct summary *summary, uint16_t dev)
{
	for (size_t i = 0; i < summary->nr_devices; i++)
		if (summary->devices[i].stats == summary->stats->devices[dev])
			return &summary->devices[i];
	return NULL;
}
