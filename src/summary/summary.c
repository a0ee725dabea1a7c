/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Takes a summary from the statistics, subtracts one from another, and frees them. */
#include "summary/summary.h"

#include <stdatomic.h>

#include "stats/btt.h"
#include "stats/spans.h"
#include "stats/stats.h"
#include "summary/figures.h"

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

	figures_derive(summary, state->last_reading_ns - state->first_reading_ns,
		       &state->job_shares);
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
