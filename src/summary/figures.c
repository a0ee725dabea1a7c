/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "summary/figures.h"

#define MAX_LAYERS 17 /* as many as the correlator links */

const struct layer_def layer_defs[NR_LAYER_METHODS] = {
	[LAYER_UNKNOWN] = { "unknown", "no link to the I/O below" },
	[LAYER_BOTTOM] = { "bottom", "" },
	[LAYER_EXACT] = { "exact", "exact links" },
	[LAYER_INFERRED] = { "inferred", "links inferred from range and time" },
	[LAYER_MEANS] = { "means", "inferred from the means alone" },
};

static void add_kind(struct device_summary *out, size_t slot, unsigned int flags,
		     const struct kind_stats *kind)
{
	enum io_op op = slot == KIND_EMPTY_FLUSH ? OP_WRITE : slot;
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

	out->passthrough += op == OP_PASSTHROUGH ? kind->requests : 0;
	out->zeroed_bytes += op == OP_WRITE_ZEROES ? kind->bytes : 0;
}

static void summarize_class(struct op_summary *op, const struct kind_stats *sum,
			    uint64_t duration_ns)
{
	const struct dist *d2c = &op->phases[PHASE_D2C];
	double per_s = duration_ns ? (double)NS_PER_S / duration_ns : 0;

	for (int phase = 0; phase < NR_PHASES; phase++)
		op->phases[phase] = hist_dist(&sum->phases[phase]);
	op->requests = sum->requests;
	op->bytes = sum->bytes;
	op->ios = op->requests ?: op->phases[PHASE_Q2C].count;
	op->iops = op->requests * per_s;
	op->bytes_per_s = op->bytes * per_s;
	op->mean_in_flight = d2c->mean * d2c->count * per_s / NS_PER_S;
}

static void summarize_ops(struct device_summary *out, uint64_t duration_ns)
{
	const struct device_stats *dev = out->stats;

	FOR_EACH_KIND(slot, flags, dev)
		add_kind(out, slot, flags, dev->kinds[slot][flags]);
	out->loaded = out->in_flight_ns || out->queued_ns;
	if (!out->nr_kinds)
		return;

	CLEANUP(kind_stats_free) struct kind_stats all = device_class_totals(dev, NR_CLASSES);

	for (int phase = 0; phase < NR_PHASES; phase++)
		out->phases[phase] = hist_dist(&all.phases[phase]);
	for (int op_class = 0; op_class < NR_CLASSES; op_class++) {
		CLEANUP(kind_stats_free) struct kind_stats sum = device_class_totals(dev, op_class);

		summarize_class(&out->ops[op_class], &sum, duration_ns);
		out->loaded |= out->ops[op_class].ios != 0;
	}
}

/* The kernel's count of I/O in flight leaves out passthrough commands, and bios with no request. */
static bool stat_counts(const struct io_open *io)
{
	return io->op != OP_PASSTHROUGH && io->last_event != EV_QUEUE;
}

/*
 * Lists the open I/Os that no known loss puts in doubt. The kernel may skip a BPF program without
 * counting the skip. So if it counts more completions than iolat saw, and fewer I/Os in flight, the
 * oldest are taken to have ended.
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
 * I/Os whose completion may have been lost count as unfinished only up to the number that the
 * kernel has in flight. The youngest are chosen, so that an age is never overstated.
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
	const struct diskstat *counted = &dev->diskstats.counted,
			      *earlier = &dev->diskstats.earlier;

	out->counts.bios = dev->raw.bios;
	out->counts.requests = diskstat_ios(counted) - diskstat_ios(earlier);
	out->counts.merges = diskstat_merges(counted) - diskstat_merges(earlier);
	out->counts.splits = dev->counters[COUNTER_SPLIT];
	out->counts.requeues = dev->counters[COUNTER_REQUEUE];
	out->counts.flushes = counted->field[DS_FLUSH_IOS] - earlier->field[DS_FLUSH_IOS];
	out->counts.errors = dev->raw.errors;
	out->counts.unfinished = count_unfinished(out);
	out->idle = !out->nr_kinds && !dev->raw.bios && !out->counts.unfinished &&
		    !diskstat_ios(&out->iostat.delta);
}

static void summarize_device(struct device_summary *out, const struct summary *summary,
			     uint64_t readings_ns)
{
	const struct device_stats *dev = out->stats;
	uint64_t lost_events = summary_lost_events(summary) + dev->counters[COUNTER_CONTRADICTION];
	bool is_light = summary_is_light(summary);

	out->iostat = iostat_of(dev, readings_ns, lost_events, is_light);
	summarize_ops(out, summary->duration_ns);
	summarize_counts(out);
	if (is_light)
		out->counts.merges = diskstat_merges(&out->iostat.delta);
	out->samples = dev->samples;
	out->nr_samples = dev->nr_samples;
	out->second_latency = out->phases[PHASE_I2C].count ? PHASE_I2C : PHASE_Q2C;
	chart_latencies(&out->latencies, &out->phases[PHASE_D2C],
			&out->phases[out->second_latency]);
	if (!is_light)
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
		out->layer_method = dev->raw.links[LINK_INFERRED] ? LAYER_INFERRED : LAYER_EXACT;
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
	const struct device_info *info = &dev->info;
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

static void summarize_device_shares(struct device_summary *dev, const struct shares *below)
{
	CLEANUP(breakdown_hist_free)
	struct breakdown_hist all = breakdown_hist_copy(&dev->stats->synchronous_shares);

	dev->synchronous_shares = shares_of(&all, below);
	breakdown_hist_merge(&all, &dev->stats->background_shares);
	dev->shares = shares_of(&all, below);
}

static void summarize_shares(struct summary *summary, const struct breakdown_hist *job_shares)
{
	struct shares below_targets = { 0 };

	/* Each pass settles one more layer, from the bottom up. */
	for (int pass = 0; pass < MAX_LAYERS; pass++) {
		for (size_t i = 0; i < summary->nr_devices; i++) {
			struct device_summary *dev = &summary->devices[i];
			struct shares below = shares_below(summary, dev);

			if (!pass || below.all.count)
				summarize_device_shares(dev, &below);
		}
	}
	for (size_t i = 0; i < summary->nr_devices; i++) {
		const struct device_summary *dev = &summary->devices[i];
		struct shares below = shares_below(summary, dev);

		if (dev->idle || dev->info.role != ROLE_TARGET)
			continue;
		shares_merge(&below_targets, &below);
		if (!summary->busiest || time_waited(dev) > time_waited(summary->busiest))
			summary->busiest = dev;
	}
	summary->shares = shares_of(job_shares, &below_targets);
	summary->shares_of_jobs = summary->shares.all.count;
	if (!summary->shares_of_jobs && summary->busiest) {
		summary->shares = summary->busiest->shares;
		summary->synchronous_shares = summary->busiest->synchronous_shares;
	}
}

static void summarize_loss(struct summary *summary)
{
	struct loss_summary *loss = &summary->loss;
	uint64_t ios = 0, unseen = 0;
	bool agrees = true;

	for (size_t i = 0; i < summary->nr_devices; i++) {
		const struct device_summary *out = &summary->devices[i];
		const struct device_stats *dev = out->stats;
		uint64_t delta = diskstat_ios(&out->iostat.delta);

		agrees &= out->iostat.agreement != AGREE_NOT;
		if (out->disk != out && out->disk->info.role != ROLE_CARRIER)
			continue; /* counted with its disk */
		loss->incomplete_ios += dev->raw.incomplete_bios +
					dev->counters[COUNTER_LOST_COMMAND] + dev->uncertain +
					out->ended_unseen;
		loss->contradictions += dev->counters[COUNTER_CONTRADICTION];
		loss->truncated += dev->counters[COUNTER_TRUNCATED];
		loss->evictions += dev->counters[COUNTER_EVICTION];
		ios += MAX(dev->raw.bios ?: out->counts.requests, delta);
		if (out->iostat.agreement == AGREE_NOT)
			unseen += delta - MIN(delta, out->counts.requests);
	}
	unseen += loss->by_cause.dropped[summary_is_light(summary) ? EV_COMPLETE : EV_QUEUE];
	unseen += summary->input.orphans;
	loss->serious = MAX(loss->incomplete_ios, unseen) * 1000 > ios || summary->input.damaged ||
			summary->input.lacks_cpu_0 || summary->input.losses;
	summary->exact = agrees && !summary->input.damaged && !summary->input.orphans &&
			 !summary->input.missing_files && !*summary->input.hole &&
			 !summary->input.losses && !loss->dropped_events &&
			 !loss->missed_programs && !loss->incomplete_ios && !loss->contradictions;
}

void figures_derive(struct summary *summary, uint64_t readings_ns,
		    const struct breakdown_hist *job_shares)
{
	summary->loss.dropped_events = loss_total(summary->loss.by_cause.dropped);
	summary->loss.missed_programs = loss_total(summary->loss.by_cause.missed);
	for (size_t i = 0; i < summary->nr_devices; i++)
		summarize_device(&summary->devices[i], summary, readings_ns);
	for (size_t i = 0; i < summary->nr_devices; i++)
		summarize_layer(&summary->devices[i], summary);
	summarize_shares(summary, job_shares);
	summarize_loss(summary);
}
