/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Takes a summary from the statistics, and derives its figures. */
#include "summary/summary.h"

#include <stdatomic.h>

#include "stats/btt.h"
#include "stats/spans.h"
#include "stats/stats.h"

#define MAX_LAYERS 17 /* as many as the correlator links */

const struct layer_def layer_defs[NR_LAYER_METHODS] = {
	[LAYER_UNKNOWN] = { "unknown", "no link to the I/O below" },
	[LAYER_BOTTOM] = { "bottom", "" },
	[LAYER_EXACT] = { "exact", "exact links" },
	[LAYER_INFERRED] = { "inferred", "links inferred from range and time" },
	[LAYER_MEANS] = { "means", "inferred from the means alone" },
};

struct summary_state {
	atomic_uint references;
	bool finished;
	uint64_t first_reading_ns, last_reading_ns; /* of the devices' stat */
	struct device_stats **devices;		    /* the copies, by the index in the stream */
	struct positions **positions;		    /* likewise */
	struct breakdown_hist job_shares;
	struct waits waits; /* as they were taken, which is what an interval subtracts */
	/* Of an interval: the later summary, which owns the jobs and the budgets. */
	struct summary *whole;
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

static struct summary *summary_alloc(size_t nr_indexes, uint64_t start_ns, uint64_t end_ns)
{
	struct summary *summary = xcalloc(1, sizeof(*summary));

	summary->start_ns = summary->trace_start_ns = start_ns;
	summary->end_ns = MAX(start_ns, end_ns);
	summary->duration_ns = summary->end_ns - start_ns;
	summary->nr_indexes = nr_indexes;
	summary->state = xcalloc(1, sizeof(*summary->state));
	summary->state->references = 1;
	summary->state->devices = xcalloc(nr_indexes, sizeof(struct device_stats *));
	summary->state->positions = xcalloc(nr_indexes, sizeof(struct positions *));
	return summary;
}

static struct loss_stats loss_copy(const struct loss_stats *loss)
{
	struct loss_stats copy = *loss;

	copy.dropped_on_cpu = xmemdup(loss->dropped_on_cpu, loss->nr_cpus * sizeof(uint64_t));
	return copy;
}

static void copy_spans(struct summary *summary, const struct spans *spans)
{
	summary->slow_spans = xmemdup(spans_slowest(spans), sizeof(*summary->slow_spans));
	for (size_t i = 0; i < summary->nr_indexes; i++) {
		const struct positions *positions = spans_positions(spans, i);

		if (positions)
			summary->state->positions[i] = xmemdup(positions, sizeof(*positions));
	}
}

/* Copies all but the devices. */
static struct summary *take_run(const struct stats *stats, uint64_t now_ns, unsigned int parts)
{
	struct summary *summary = summary_alloc(stats->nr_devices, stats->start_ns, now_ns);
	struct summary_state *state = summary->state;

	summary->trace = stats->trace;
	summary->input = stats->input;
	summary->trigger = stats->trigger;
	summary->selection = stats->selection ? xstrdup(stats->selection) : NULL;
	summary->only_slow = stats->only_slow;
	summary->unnamed_bios = stats->unnamed_bios;
	summary->loss.by_cause = loss_copy(&stats->loss);
	state->first_reading_ns = stats->first_reading_ns;
	state->last_reading_ns = stats->last_reading_ns;
	if (parts & SUMMARY_DETAILS) {
		summary->titles = titles_copy(&stats->titles);
		summary->files = file_names_copy(&stats->files);
		summary->slow_files = file_names_copy(&stats->slow_files);
		state->waits = call_stats_copy(&stats->calls);
	}
	if (parts & SUMMARY_HISTORY && stats->spans)
		copy_spans(summary, stats->spans);
	if (parts & SUMMARY_HISTORY && stats->btt)
		summary->btt = btt_tables_new(stats->btt);
	if (parts & SUMMARY_JOBS) {
		summary->jobs = job_stats_summarize(stats->jobs);
		summary->budgets = budget_stats_summarize(stats->budgets);
		state->job_shares = breakdown_hist_copy(budget_stats_shares(stats->budgets));
	}
	return summary;
}

struct summary *summary_take(const struct stats *stats, uint64_t now_ns, unsigned int parts)
{
	struct summary *summary = take_run(stats, now_ns, parts);
	struct device_copy_parts device_parts = {
		.details = parts & SUMMARY_DETAILS,
		.series = parts & SUMMARY_HISTORY,
		.cgroups = parts & SUMMARY_DETAILS ? &stats->cgroups : NULL,
	};

	for (size_t i = 0; i < stats->nr_devices; i++)
		summary->state->devices[i] =
			device_stats_copy(stats->devices[i], now_ns, device_parts);
	return summary;
}

static void expose_stats(struct device_summary *out, const struct device_stats *dev)
{
	static const uint64_t no_errors[NR_ERRNOS];

	out->stats = dev;
	out->errors = dev->errors ?: no_errors;
	out->raw = &dev->raw;
	out->info = dev->info;
	out->removed_ns = dev->removed_ns;
	out->changes = dev->changes;
	out->nr_changes = MIN(dev->nr_changes, MAX_NOTED_CHANGES);
	out->nr_changes_left_out = dev->nr_changes - out->nr_changes;
	out->counters = dev->counters;
	out->diskstats = dev->diskstats;
	out->queued = dev->queued;
	out->in_flight = dev->in_flight;
	out->bio_sizes = dev->bio_sizes;
	out->request_sizes = dev->request_sizes;
	out->seeks = dev->seeks;
	out->next_sector = dev->next_sector;
	out->region_sectors = dev->region_sectors;
	out->detectors = dev->detectors;
	out->limits = dev->limits;
	out->nr_limits = dev->nr_limits;
	out->limits_left_out = dev->limits_left_out;
	out->senders = dev->senders;
	out->slowest = dev->slowest;
	out->nr_slowest = dev->nr_slowest;
	out->rewrites = detectors_rewrites(&dev->detectors);
	out->series = dev->series.done;
	out->in_flight_ns = depth_hist_area(&dev->in_flight, 0);
	out->queued_ns = depth_hist_area(&dev->queued, 0);
	out->mean_in_flight = depth_hist_mean(&dev->in_flight);
	out->mean_queued = depth_hist_mean(&dev->queued);
}

/* Lays the devices out by their roles, with the carriers behind the reported ones. */
static void place_devices(struct summary *summary)
{
	struct device_stats **counted = summary->state->devices;
	struct device_summary *next = xcalloc(summary->nr_indexes, sizeof(*next));

	summary->devices = next;
	summary->by_index = xcalloc(summary->nr_indexes, sizeof(struct device_summary *));
	for (enum device_role role = ROLE_TARGET; role <= ROLE_CARRIER; role++) {
		for (size_t i = 0; i < summary->nr_indexes; i++) {
			if (counted[i]->info.role != role)
				continue;
			expose_stats(next, counted[i]);
			next->index = i;
			next->positions = summary->state->positions[i];
			summary->by_index[i] = next++;
			summary->nr_devices += role != ROLE_CARRIER;
		}
	}
	for (size_t i = 0; i < summary->nr_indexes; i++)
		summary->by_index[i]->disk = summary->by_index[counted[i]->info.disk];
}

static void summarize_owners(struct device_summary *out, const struct device_stats *dev,
			     const struct device_stats *before, uint64_t since_ns)
{
	for (int view = 0; view < NR_OWNERS_VIEWS; view++)
		out->owners[view] = owners_summarize(&dev->owners, view,
						     before ? &before->owners : NULL, since_ns);
}

static void derive_figures(struct summary *summary)
{
	struct summary_state *state = summary->state;

	summary->loss.dropped_events = loss_total(summary->loss.by_cause.dropped);
	summary->loss.missed_programs = loss_total(summary->loss.by_cause.missed);
	for (size_t i = 0; i < summary->nr_devices; i++)
		summarize_device(&summary->devices[i], summary,
				 state->last_reading_ns - state->first_reading_ns);
	for (size_t i = 0; i < summary->nr_devices; i++)
		summarize_layer(&summary->devices[i], summary);
	summarize_shares(summary, &state->job_shares);
	summarize_loss(summary);
	waits_finish(&summary->waits);
	state->finished = true;
}

void summary_finish(struct summary *summary)
{
	if (summary->state->finished)
		return;
	place_devices(summary);
	summary->waits = waits_copy(&summary->state->waits);
	for (size_t i = 0; i < summary->nr_devices; i++)
		summarize_owners(&summary->devices[i], summary->devices[i].stats, NULL, 0);
	derive_figures(summary);
}

struct summary *summary_new(const struct stats *stats)
{
	struct summary *summary = summary_take(stats, stats->end_ns, SUMMARY_ALL);

	summary_finish(summary);
	return summary;
}

struct summary *summary_take_over(struct stats *stats)
{
	struct summary *summary = take_run(stats, stats->end_ns, SUMMARY_ALL);

	for (size_t i = 0; i < stats->nr_devices; i++) {
		device_stats_finish(stats->devices[i], &stats->cgroups);
		summary->state->devices[i] = stats->devices[i];
		stats->devices[i] = NULL;
	}
	stats->nr_devices = 0;
	summary_finish(summary);
	return summary;
}

static void subtract_summary(struct summary *summary, const struct summary *before)
{
	struct summary_state *state = summary->state;
	struct loss_stats *loss = &summary->loss.by_cause;
	const struct loss_stats *earlier = &before->loss.by_cause;

	for (size_t i = 0; i < before->nr_indexes; i++)
		device_stats_subtract(state->devices[i], before->state->devices[i], before->end_ns);
	for (int type = 0; type < NR_BLOCK_EVENTS; type++) {
		loss->dropped[type] -= earlier->dropped[type];
		loss->missed[type] -= earlier->missed[type];
	}
	for (size_t cpu = 0; cpu < earlier->nr_cpus; cpu++)
		loss->dropped_on_cpu[cpu] -= earlier->dropped_on_cpu[cpu];
	waits_subtract(&summary->waits, &before->state->waits, before->end_ns);
	summary->unnamed_bios -= before->unnamed_bios;
	state->first_reading_ns = before->state->last_reading_ns ?: state->first_reading_ns;
	breakdown_hist_subtract(&state->job_shares, &before->state->job_shares);
}

/* Depth times time within the interval. A light trace may revise a level that a summary assumed. */
static double depth_area(const struct depth_hist *depths, const struct depth_hist *before)
{
	return MAX(depth_hist_area(depths, 0) - (before ? depth_hist_area(before, 0) : 0), 0);
}

struct summary *summary_between(const struct summary *before, const struct summary *after)
{
	struct summary *summary = summary_alloc(
		after->nr_indexes, before ? before->end_ns : after->start_ns, after->end_ns);
	struct summary_state *state = summary->state;

	state->whole = summary_ref(after);
	summary->trace_start_ns = after->trace_start_ns;
	summary->trace = after->trace;
	summary->input = after->input;
	summary->selection = after->selection;
	summary->only_slow = after->only_slow;
	summary->unnamed_bios = after->unnamed_bios;
	summary->titles = after->titles;
	summary->files = after->files;
	summary->slow_files = after->slow_files;
	summary->waits = waits_copy(&after->state->waits);
	summary->jobs = after->jobs;
	summary->budgets = after->budgets;
	summary->loss.by_cause = loss_copy(&after->loss.by_cause);
	state->first_reading_ns = after->state->first_reading_ns;
	state->last_reading_ns = after->state->last_reading_ns;
	state->job_shares = breakdown_hist_copy(&after->state->job_shares);
	for (size_t i = 0; i < after->nr_indexes; i++)
		state->devices[i] = device_stats_copy(
			after->state->devices[i], 0, (struct device_copy_parts){ .details = true });
	if (before)
		subtract_summary(summary, before);
	place_devices(summary);
	for (struct device_summary *out = summary->devices;
	     out < summary->devices + summary->nr_devices; out++) {
		const struct device_stats *now = after->state->devices[out->index], *then = NULL;

		if (before && out->index < before->nr_indexes)
			then = before->state->devices[out->index];
		summarize_owners(out, now, then, summary->start_ns);
		out->in_flight_ns = depth_area(&now->in_flight, then ? &then->in_flight : NULL);
		out->queued_ns = depth_area(&now->queued, then ? &then->queued : NULL);
		out->mean_in_flight = summary_rate(summary, out->in_flight_ns) / NS_PER_S;
		out->mean_queued = summary_rate(summary, out->queued_ns) / NS_PER_S;
	}
	derive_figures(summary);
	return summary;
}

const struct file *summary_file(const struct summary *summary, uint64_t id)
{
	const struct summary *whole = summary->state->whole ?: summary;
	const struct file *file = file_names_find(&summary->files, id);

	for (size_t i = 0; !file && id & FILE_HAS_INODE && i < whole->nr_indexes; i++)
		file = owners_file(&whole->state->devices[i]->owners, id);
	return file ?: file_names_find(&summary->slow_files, id);
}

struct summary *summary_ref(const struct summary *summary)
{
	summary->state->references++;
	return (struct summary *)summary;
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
	if (!summary || --summary->state->references)
		return;

	struct summary_state *state = summary->state;

	for (size_t i = 0; i < summary->nr_devices; i++)
		free_device(&summary->devices[i]);
	for (size_t i = 0; i < summary->nr_indexes; i++) {
		device_stats_free(state->devices[i]);
		free(state->positions[i]);
	}
	if (state->whole) {
		summary_free(state->whole);
	} else {
		titles_free(&summary->titles);
		file_names_free(&summary->files);
		file_names_free(&summary->slow_files);
		jobs_summary_free(&summary->jobs);
		free(summary->selection);
	}
	waits_free(&summary->waits);
	waits_free(&state->waits);
	breakdown_hist_free(&state->job_shares);
	free(summary->loss.by_cause.dropped_on_cpu);
	free(summary->by_index);
	free(summary->devices);
	btt_tables_free(summary->btt);
	free(summary->slow_spans);
	free(state->positions);
	free(state->devices);
	free(state);
	free(summary);
}
