/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Copies of a device's accumulators, and the difference of two, for summary/. */
#include "stats/device.h"

static void subtract(uint64_t *counts, const uint64_t *before, size_t count)
{
	for (size_t i = 0; i < count; i++)
		counts[i] -= MIN(counts[i], before[i]);
}

/* For a member that is a uint64_t, or that consists of nothing else. */
#define SUBTRACT(now, before, member)                                                              \
	subtract((uint64_t *)&(now)->member, (const uint64_t *)&(before)->member,                  \
		 sizeof((now)->member) / (sizeof(uint64_t)))

/* For the counters with which a struct begins. `member` is the first that is not one of them. */
#define SUBTRACT_UP_TO(now, before, member)                                                        \
	subtract((uint64_t *)(now), (const uint64_t *)(before),                                    \
		 offsetof(typeof(*(now)), member) / sizeof(uint64_t))

void breakdown_hist_merge(struct breakdown_hist *into, const struct breakdown_hist *from)
{
	for (unsigned int row = 0; row < HIST_ROWS; row++) {
		for (unsigned int i = 0; from->rows[row] && i < HIST_ROW_BUCKETS; i++) {
			const struct breakdown_bucket *more = from->rows[row][i];

			if (!more)
				continue;

			struct breakdown_bucket *sum =
				breakdown_hist_use(into, (struct hist_place){ row, i });

			sum->count += more->count;
			for (int part = 0; part < NR_SUMMED_PARTS; part++)
				sum->part_ns[part] += more->part_ns[part];
		}
	}
}

struct breakdown_hist breakdown_hist_copy(const struct breakdown_hist *hist)
{
	struct breakdown_hist copy = { 0 };

	breakdown_hist_merge(&copy, hist);
	return copy;
}

void breakdown_hist_subtract(struct breakdown_hist *hist, const struct breakdown_hist *before)
{
	for (size_t row = 0; row < HIST_ROWS; row++)
		for (size_t i = 0; hist->rows[row] && before->rows[row] && i < HIST_ROW_BUCKETS;
		     i++)
			if (hist->rows[row][i] && before->rows[row][i])
				SUBTRACT(hist, before, rows[row][i][0]);
}

static void copy_kinds(struct device_stats *copy, const struct device_stats *dev)
{
	memset(copy->kinds, 0, sizeof(copy->kinds));
	FOR_EACH_KIND(slot, flags, dev) {
		const struct kind_stats *from = dev->kinds[slot][flags];
		struct kind_stats *to = device_kind_at(copy, slot, flags);

		to->requests = from->requests;
		to->bytes = from->bytes;
		for (int phase = 0; phase < NR_PHASES; phase++)
			hist_merge(&to->phases[phase], &from->phases[phase]);
	}
}

static void unshare_depths(struct depth_hist *depths, uint64_t now_ns)
{
	depths->ns_at = xmemdup(depths->ns_at, depths->capacity * sizeof(*depths->ns_at));
	depth_hist_move(depths, now_ns, 0);
}

static void settle_plain_sizes(struct device_stats *dev)
{
	log2_hist_merge(&dev->bio_sizes, &dev->plain_sizes);
	log2_hist_merge(&dev->request_sizes, &dev->plain_sizes);
	dev->plain_sizes = (struct log2_hist){ 0 };
}

struct device_stats *device_stats_copy(const struct device_stats *dev, uint64_t now_ns,
				       struct device_copy_parts parts)
{
	struct device_stats *copy = xmemdup(dev, sizeof(*dev));

	copy_kinds(copy, dev);
	settle_plain_sizes(copy);
	if (dev->errors)
		copy->errors = xmemdup(dev->errors, NR_ERRNOS * sizeof(*dev->errors));
	unshare_depths(&copy->queued, now_ns);
	unshare_depths(&copy->in_flight, now_ns);
	if (!parts.details)
		copy->nr_limits = copy->nr_slowest = copy->nr_oldest = 0;
	copy->limits = xmemdup(dev->limits, copy->nr_limits * sizeof(*dev->limits));
	copy->changes = xmemdup(dev->changes,
				MIN(dev->nr_changes, MAX_NOTED_CHANGES) * sizeof(*dev->changes));
	copy->slowest = xmemdup(dev->slowest, copy->nr_slowest * sizeof(*dev->slowest));
	copy->oldest = xmemdup(dev->oldest, copy->nr_oldest * sizeof(*dev->oldest));
	copy->synchronous_shares = copy->background_shares = (struct breakdown_hist){ 0 };
	copy->sampler = NULL;
	copy->samples = NULL;
	copy->detectors.pages_read = NULL;
	if (parts.details) {
		copy->synchronous_shares = breakdown_hist_copy(&dev->synchronous_shares);
		copy->background_shares = breakdown_hist_copy(&dev->background_shares);
		copy->samples = dev->sampler ? sampler_copy(dev->sampler, &copy->nr_samples) :
					       xmemdup(dev->samples,
						       dev->nr_samples * sizeof(*dev->samples));
	}
	copy->series = parts.series ? series_copy(&dev->series) : (struct series_stats){ 0 };
	copy->owners =
		parts.cgroups ? owners_copy(&dev->owners, parts.cgroups) : (struct owners){ 0 };
	return copy;
}

void device_stats_finish(struct device_stats *dev, const struct cgroup_names *cgroups)
{
	struct owners owners = owners_copy(&dev->owners, cgroups);

	owners_free(&dev->owners);
	dev->owners = owners;
	settle_plain_sizes(dev);
	dev->samples = sampler_finish(dev->sampler, &dev->nr_samples);
	dev->sampler = NULL;
}

/*
 * hist_difference() keeps its min and max within those of the later histogram. Intervals are
 * reported by class, so the range of the whole class is the bound for each of its kinds.
 */
static void widen_to_classes(struct device_stats *dev)
{
	struct {
		uint64_t min, max;
	} ranges[NR_CLASSES][NR_PHASES] = { 0 }, *range;

	for (int pass = 0; pass < 2; pass++) {
		FOR_EACH_KIND(slot, flags, dev) {
			for (int phase = 0; phase < NR_PHASES; phase++) {
				struct hist *hist = &dev->kinds[slot][flags]->phases[phase];

				if (!hist->count)
					continue;
				range = &ranges[kind_class(slot)][phase];
				hist->min = range->min =
					range->max ? MIN(range->min, hist->min) : hist->min;
				hist->max = range->max = MAX(range->max, hist->max);
			}
		}
	}
}

/* Frees a kind that has had no I/O since. */
static void subtract_kind(struct kind_stats **kind, const struct kind_stats *before)
{
	struct kind_stats added = { .requests = (*kind)->requests - before->requests,
				    .bytes = (*kind)->bytes - before->bytes };
	bool used = added.requests;

	for (int phase = 0; phase < NR_PHASES; phase++) {
		added.phases[phase] =
			hist_difference(&(*kind)->phases[phase], &before->phases[phase]);
		used |= added.phases[phase].count != 0;
	}
	kind_stats_free(*kind);
	**kind = added;
	if (!used) {
		free(*kind);
		*kind = NULL;
	}
}

static void subtract_depths(struct depth_hist *depths, const struct depth_hist *before)
{
	subtract(depths->ns_at, before->ns_at, MIN(depths->capacity, before->capacity));
	while (depths->max > depths->level && !depths->ns_at[depths->max])
		depths->max--;
}

/* The least and the greatest value are then only as precise as the bins. */
static void subtract_log2_hist(struct log2_hist *hist, const struct log2_hist *before)
{
	unsigned int first = 0, last = LOG2_HIST_BINS - 1;

	SUBTRACT(hist, before, count);
	SUBTRACT(hist, before, bin);
	hist->sum -= before->sum;
	while (last && !hist->bin[last])
		last--;
	while (first < last && !hist->bin[first])
		first++;
	hist->max = MIN(hist->max, 1ULL << last);
	hist->min = MIN(MAX(hist->min, (1ULL << first) / 2), hist->max);
}

/* The earlier copy's last reading of the kernel's counters becomes the first. */
static void subtract_diskstats(struct diskstats *diskstats, const struct diskstats *before)
{
	const uint64_t *base = before->at_closing.field;
	uint64_t in_flight_at_start = diskstats->first.field[DS_IN_FLIGHT];

	diskstats->at_opening = before->counted;
	subtract(diskstats->at_opening.field, base, NR_DS_FIELDS);
	diskstats->earlier = diskstats->at_opening;
	subtract(diskstats->at_closing.field, base, NR_DS_FIELDS);
	subtract(diskstats->counted.field, base, NR_DS_FIELDS);
	SUBTRACT(diskstats, before, passthrough);
	if (!before->nr_readings)
		return;
	diskstats->first = before->last;
	/* This one bounds the I/Os that are older than the whole trace. */
	diskstats->first.field[DS_IN_FLIGHT] = in_flight_at_start;
	diskstats->nr_readings -= before->nr_readings - 1;
}

/* The first failure and the extent of the rewrites remain those of the whole trace. */
static void subtract_detectors(struct detectors *detectors, const struct detectors *before)
{
	struct rewrites earlier = detectors_rewrites(before);

	SUBTRACT_UP_TO(detectors, before, waited_at);
	for (int level = 0; level < NR_WAIT_LEVELS; level++)
		detectors->waited_at[level] -= before->waited_at[level];
	detectors->retired = detectors_rewrites(detectors);
	memset(detectors->streams, 0, sizeof(detectors->streams));
	SUBTRACT_UP_TO(&detectors->retired, &earlier, start);
}

void device_stats_subtract(struct device_stats *dev, const struct device_stats *before,
			   uint64_t since_ns)
{
	static const struct kind_stats none;
	size_t nr_recent = 0;

	widen_to_classes(dev);
	FOR_EACH_KIND(slot, flags, dev)
		subtract_kind(&dev->kinds[slot][flags],
			      device_find_kind(before, slot, flags) ?: &none);
	subtract_diskstats(&dev->diskstats, &before->diskstats);
	subtract_depths(&dev->queued, &before->queued);
	subtract_depths(&dev->in_flight, &before->in_flight);
	subtract_log2_hist(&dev->bio_sizes, &before->bio_sizes);
	subtract_log2_hist(&dev->request_sizes, &before->request_sizes);
	subtract_log2_hist(&dev->seeks, &before->seeks);
	subtract_detectors(&dev->detectors, &before->detectors);
	breakdown_hist_subtract(&dev->synchronous_shares, &before->synchronous_shares);
	breakdown_hist_subtract(&dev->background_shares, &before->background_shares);
	SUBTRACT(dev, before, counters);
	SUBTRACT(dev, before, raw);
	for (size_t i = 0; i < NR_COMMAND_SENDERS; i++)
		dev->senders[i].count -= before->senders[i].count;
	if (dev->errors && before->errors)
		subtract(dev->errors, before->errors, NR_ERRNOS);
	for (size_t i = 0; i < dev->nr_slowest; i++)
		if (dev->slowest[i].bio.end_ns > since_ns)
			dev->slowest[nr_recent++] = dev->slowest[i];
	dev->nr_slowest = nr_recent;
	nr_recent = 0;
	for (size_t i = 0; i < dev->nr_samples; i++)
		if (dev->samples[i].end_ns > since_ns)
			dev->samples[nr_recent++] = dev->samples[i];
	dev->nr_samples = nr_recent;
}
