/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A device that is slower under like load: than it was before, or than its peers in an array. */
#include <math.h>

#include "diagnose/rules.h"

#define MIN_SLOWDOWN 3 /* of the latency */
/* The pace is the latency divided by the depth. A deeper queue alone does not make it slower. */
#define MIN_PACE_SLOWDOWN 1.5
/* Dividing by the depth is only a rough allowance, so a far deeper load needs more. */
#define MUCH_DEEPER 4
#define SAME_RATE 0.15
#define MIN_DEEP_PACE_SLOWDOWN 2.5
/* Of the rise over its standard error. It is high, because the stretch was chosen for being slow.
 */
#define MIN_SIGNIFICANCE 5
#define MIN_GROUP 5	/* samples of one load, on each side of a comparison */
#define MIN_MATCHED 0.5 /* of the slow samples, whose load occurs on the other side too */
#define MIN_STRETCH_NS (200 * NS_PER_MS)
#define MIN_TOTAL_NS (500 * NS_PER_MS) /* of all the stretches */
#define STRETCH_END 10 /* a stretch has ended once its score has fallen by this much */
#define MAX_THROUGHPUT_RISE 2
/* The time lost must reach one of these shares. */
#define MIN_IO_TIME_SHARE 0.1  /* of the time of all I/O in the stretches */
#define MIN_STRETCH_SHARE 0.05 /* of their length */
/* Below this share of the I/O's time in its own stretches, other causes may matter more. */
#define LEADING_SHARE 0.25
/* The slowest member of an array takes all the queueing, however little slower it is. */
#define MIN_MEMBER_PACE_SLOWDOWN 2.5
#define MIN_LAG_PACE_SLOWDOWN 1.3
#define MIN_MEMBER_SHARE 0.1 /* of its time, that it loses against its peers */

/* Which I/Os a comparison takes, how it groups them, and which of their times is compared. */
struct measure {
	bool (*takes)(const struct sample *io);
	unsigned int (*group)(const struct sample *io);
	uint64_t (*ns)(const struct sample *io);
};

static uint64_t device_ns(const struct sample *io)
{
	return io->device_ns;
}

/* A flush or a discard can take any time, so the I/O behind one says nothing about the device. */
static bool shows_device(const struct sample *io)
{
	unsigned int unbounded = BIT(CLASS_FLUSH) | BIT(CLASS_DISCARD) | BIT(CLASS_OTHER);

	return io->issue_ns && !(io->classes_ahead & unbounded);
}

static bool is_synchronous(const struct sample *io)
{
	return io->synchronous;
}

static const struct measure in_device_at_like_load = { shows_device, sample_load, device_ns };
static const struct measure whole_wait_by_shape = { is_synchronous, sample_shape, sample_wait_ns };

static double pace_ns(const struct measure *by, const struct sample *io)
{
	return (double)by->ns(io) / MAX(io->depth, 1U);
}

static bool is_first_of_group(const struct samples *set, size_t index, const unsigned int *groups)
{
	for (size_t i = 0; i < index; i++)
		if (groups[i] == groups[index])
			return false;
	return true;
}

static unsigned int *list_groups(const struct samples *set, const struct measure *by)
{
	unsigned int *groups = xcalloc(set->count, sizeof(*groups));

	for (size_t i = 0; i < set->count; i++)
		groups[i] = by->group(set->at[i]);
	return groups;
}

static double log_quartile_range(const struct samples *set, const struct measure *by)
{
	return log1p(SAMPLES_QUANTILE(set, by->ns(io), 0.75)) -
	       log1p(SAMPLES_QUANTILE(set, by->ns(io), 0.25));
}

/*
 * The variance that chance gives to the logarithm of the ratio of two medians. The median of n
 * normal values has a standard error of 0.93 times their interquartile range, over the root of n.
 */
static double ratio_variance(const struct samples *a, const struct samples *b,
			     const struct measure *by)
{
	double range =
		(a->count * log_quartile_range(a, by) + b->count * log_quartile_range(b, by)) /
		(a->count + b->count);

	return pow(0.93 * range, 2) * (1.0 / a->count + 1.0 / b->count);
}

/*
 * Compares each group of `slow` with the same group of `usual`, by their medians. Returns whether
 * the geometric mean of those ratios shows a slowdown that chance does not explain, and if so
 * fills in the two times.
 */
static bool is_slower(const struct samples *slow, const struct samples *usual,
		      const struct measure *by, double min_pace_slowdown, struct slowdown *out)
{
	AUTO_FREE unsigned int *groups = list_groups(slow, by);
	double matched = 0, log_slow = 0, log_usual = 0, log_pace = 0, variance = 0;

	for (size_t i = 0; i < slow->count; i++) {
		if (!is_first_of_group(slow, i, groups))
			continue;

		SAMPLES a = SAMPLES_WHERE(slow, by->group(io) == groups[i]);
		SAMPLES b = SAMPLES_WHERE(usual, by->group(io) == groups[i]);

		if (a.count < MIN_GROUP || b.count < MIN_GROUP)
			continue;
		matched += a.count;
		variance += pow(a.count, 2) * ratio_variance(&a, &b, by);
		log_slow += a.count * log1p(SAMPLES_MEDIAN(&a, by->ns(io)));
		log_usual += a.count * log1p(SAMPLES_MEDIAN(&b, by->ns(io)));
		log_pace += a.count * (log1p(SAMPLES_MEDIAN(&a, pace_ns(by, io))) -
				       log1p(SAMPLES_MEDIAN(&b, pace_ns(by, io))));
	}
	if (matched < MIN_GROUP || matched < MIN_MATCHED * slow->count)
		return false;
	out->slow_ns = exp(log_slow / matched);
	out->usual_ns = exp(log_usual / matched);
	out->lost_ns = SAMPLES_SUM(slow, MIN(by->ns(io), BEYOND_SLOWDOWN * out->slow_ns)) *
		       (1 - out->usual_ns / out->slow_ns);
	return out->slow_ns >= MIN_SLOWDOWN * out->usual_ns &&
	       out->slow_ns >= out->usual_ns + MIN_RISE_NS &&
	       log_slow - log_usual >= MIN_SIGNIFICANCE * sqrt(variance) &&
	       exp(log_pace / matched) >= min_pace_slowdown;
}

/*
 * Gives each sample 1 if it is much slower than the fastest `fraction` of its group, and otherwise
 * -1. That fraction must lie outside the slow stretch.
 */
static int *score_samples(const struct samples *set, const struct measure *by, double fraction)
{
	AUTO_FREE unsigned int *groups = list_groups(set, by);
	int *scores = xcalloc(set->count, sizeof(*scores));

	for (size_t first = 0; first < set->count; first++) {
		if (!is_first_of_group(set, first, groups))
			continue;

		SAMPLES group = SAMPLES_WHERE(set, by->group(io) == groups[first]);
		double slow_ns = MIN_SLOWDOWN * SAMPLES_QUANTILE(&group, by->ns(io), fraction);
		double slow_pace_ns =
			MIN_PACE_SLOWDOWN * SAMPLES_QUANTILE(&group, pace_ns(by, io), fraction);

		for (size_t i = first; i < set->count && group.count >= 2 * MIN_GROUP; i++)
			if (groups[i] == groups[first])
				scores[i] =
					by->ns(set->at[i]) >= slow_ns &&
							pace_ns(by, set->at[i]) >= slow_pace_ns ?
						1 :
						-1;
	}
	return scores;
}

/* The I/Os that are in flight together through one stall are no stretch. */
static void add_stretch(struct slowdown *out, const struct samples *slow, bool is_last)
{
	uint64_t from_ns = slow->at[0]->issue_ns ?: slow->at[0]->queue_ns;
	uint64_t length_ns = samples_until_ns(slow) - from_ns, previous_ns = from_ns, pause_ns = 0;

	FOR_EACH_SAMPLE(io, slow) {
		pause_ns = MAX(pause_ns, io->end_ns - MIN(io->end_ns, previous_ns));
		previous_ns = io->end_ns;
	}
	/* A few slow I/Os in a row may be chance, unless the device never recovers. */
	if (SAMPLES_SUM(slow, 1) < (is_last ? MIN_GROUP : MIN_SAMPLES) ||
	    length_ns < MAX(MIN_STRETCH_NS, 3 * pause_ns))
		return;
	/* The last place takes in all further stretches, and the time between them. */
	if (out->nr_stretches < MAX_STRETCHES)
		out->stretches[out->nr_stretches++].from_ns = from_ns;
	out->from_ns = out->stretches[0].from_ns;
	out->until_ns = out->stretches[out->nr_stretches - 1].until_ns = from_ns + length_ns;
	out->total_ns += length_ns;
}

/* Each stretch runs from where the sum of the scores begins to rise to where it peaks. */
static void find_stretches(const struct samples *set, const struct measure *by, double fraction,
			   struct slowdown *out)
{
	AUTO_FREE int *scores = score_samples(set, by, fraction);
	size_t first = 0, end = 0;
	int total = 0, peak = 0;

	for (size_t i = 0; i < set->count; i++) {
		total += scores[i];
		if (total > peak) {
			peak = total;
			end = i + 1;
		}
		if (total > 0 && total > peak - STRETCH_END && i + 1 < set->count)
			continue;
		if (peak >= MIN_GROUP)
			add_stretch(out, &(struct samples){ set->at + first, end - first },
				    end == set->count);
		first = i + 1;
		total = peak = 0;
	}
}

bool slowdown_covers(const struct slowdown *slowdown, const struct sample *io)
{
	for (size_t i = 0; i < slowdown->nr_stretches; i++)
		if (io->end_ns > slowdown->stretches[i].from_ns &&
		    io->end_ns <= slowdown->stretches[i].until_ns)
			return true;
	return false;
}

/* The reads and writes of a set, or their bytes, for each second of the given time. */
static double throughput(const struct samples *set, uint64_t ns, bool in_bytes)
{
	double amount = SAMPLES_SUM(set, io->op_class > CLASS_WRITE ? 0 : in_bytes ? io->bytes : 1);

	return amount * NS_PER_S / MAX(ns, 1U);
}

static bool has_process(const struct samples *set, uint32_t pid)
{
	FOR_EACH_SAMPLE(io, set)
		if (io->owner.pid == pid)
			return true;
	return false;
}

/* Whether processes that were absent before now have most of the time in the device. */
static bool has_new_owners(const struct samples *during, const struct samples *before)
{
	return SAMPLES_SUM(during, has_process(before, io->owner.pid) ? 0 : io->device_ns) * 2 >
	       SAMPLES_SUM(during, io->device_ns);
}

static struct slowdown find_in_class(const struct samples *all, enum op_class op_class,
				     const struct measure *by, double fraction)
{
	SAMPLES set = SAMPLES_WHERE(all, io->op_class == op_class && by->takes(io));
	struct slowdown found = { .op_class = op_class };

	find_stretches(&set, by, fraction, &found);
	if (found.total_ns < MIN_TOTAL_NS)
		return (struct slowdown){ 0 };

	SAMPLES inside = SAMPLES_WHERE(&set, slowdown_covers(&found, io));
	SAMPLES outside = SAMPLES_WHERE(&set, !slowdown_covers(&found, io));
	SAMPLES before = SAMPLES_WHERE(all, io->end_ns <= found.from_ns);
	SAMPLES during = SAMPLES_WHERE(all, slowdown_covers(&found, io));
	SAMPLES after = SAMPLES_WHERE(&set, io->end_ns > found.until_ns);
	uint64_t before_ns = found.from_ns - MIN(found.from_ns, samples_from_ns(&before));

	found.from_the_start = before.count < MIN_SAMPLES;
	found.recovered = after.count >= MIN_SAMPLES;
	found.iops_before = throughput(&before, before_ns, false);
	found.iops_during = throughput(&during, found.total_ns, false);
	found.more_load = throughput(&during, found.total_ns, true) >
			  MAX_THROUGHPUT_RISE * throughput(&before, before_ns, true);
	found.depth = SAMPLES_MEDIAN(&inside, io->depth);
	found.usual_depth = SAMPLES_MEDIAN(&outside, io->depth);
	found.more_load |= found.depth >= 2 * found.usual_depth && has_new_owners(&during, &before);

	/* Under a fixed rate, the depth rises because the device is slower. */
	bool same_rate =
		fabs(found.iops_during - found.iops_before) <= SAME_RATE * found.iops_before;
	bool much_deeper = by == &in_device_at_like_load && !same_rate &&
			   found.depth >= MUCH_DEEPER * found.usual_depth;

	if (!is_slower(&inside, &outside, by,
		       much_deeper ? MIN_DEEP_PACE_SLOWDOWN : MIN_PACE_SLOWDOWN, &found))
		return (struct slowdown){ 0 };

	/* A flush that takes 150 us instead of 40, after a write of 2 ms, holds nobody up. */
	double during_ns = SAMPLES_SUM(&during, by->ns(io));
	double min_lost_ns = MIN(MIN_IO_TIME_SHARE * during_ns, MIN_STRETCH_SHARE * found.total_ns);
	double typical_lost_ns = SAMPLES_SUM(&inside, 1) * (found.slow_ns - found.usual_ns);

	found.share = found.lost_ns / during_ns;
	return typical_lost_ns >= min_lost_ns ? found : (struct slowdown){ 0 };
}

static struct slowdown find(const struct samples *all, const struct measure *by)
{
	static const enum op_class classes[] = { CLASS_READ, CLASS_WRITE, CLASS_FLUSH };
	struct slowdown worst = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(classes); i++) {
		struct slowdown found = find_in_class(all, classes[i], by, 0.25);

		/* Under a fixed rate, a slow stretch may have most of the I/Os. */
		if (!found.lost_ns)
			found = find_in_class(all, classes[i], by, 0.04);
		if (found.lost_ns > worst.lost_ns)
			worst = found;
	}
	return worst;
}

struct slowdown find_degradation(const struct samples *all)
{
	struct slowdown found = find(all, &in_device_at_like_load);

	return found.from_the_start || found.more_load ? (struct slowdown){ 0 } : found;
}

struct slowdown find_slowdown(const struct samples *all)
{
	return find(all, &whole_wait_by_shape);
}

bool rule_degraded(const struct subject *s, struct finding *f)
{
	const struct slowdown *slow = &s->degradation;

	if (!slow->lost_ns)
		return false;
	/* A queue that a known program has made deeper does not show a slower device. */
	if (slow->depth >= 2 * slow->usual_depth &&
	    neighbour_delays_calls(s, slow->from_ns, slow->until_ns))
		return false;
	if (slow->share < LEADING_SHARE)
		f->rank = RANK_CAUSE;
	f->cost_ns = slow->lost_ns;
	f->op_class = slow->op_class;
	f->from_ns = slow->from_ns;
	f->until_ns = slow->until_ns;
	if (slow->nr_stretches > 1)
		f->summary = xasprintf(
			"The device was slower %s%zu times, for %s in all: a %s took %s instead of %s.",
			slow->nr_stretches == MAX_STRETCHES ? "at least " : "", slow->nr_stretches,
			text_ns(slow->total_ns).s, class_names[slow->op_class],
			text_ns(slow->slow_ns).s, text_ns(slow->usual_ns).s);
	else if (slow->recovered)
		f->summary = xasprintf("The device was slower for %s: a %s took %s instead of %s.",
				       text_ns(slow->until_ns - slow->from_ns).s,
				       class_names[slow->op_class], text_ns(slow->slow_ns).s,
				       text_ns(slow->usual_ns).s);
	else
		f->summary =
			xasprintf("The device got slower after %s: a %s went from %s to %s.",
				  text_ns(summary_trace_s(s->summary, slow->from_ns) * NS_PER_S).s,
				  class_names[slow->op_class], text_ns(slow->usual_ns).s,
				  text_ns(slow->slow_ns).s);
	add_evidence(
		f,
		"These are medians of I/Os that were alike in size and in what was ahead of "
		"them. The device went from about %s IOPS with %.0f in flight to %s with %.0f.",
		text_rate(slow->iops_before).s, slow->usual_depth, text_rate(slow->iops_during).s,
		slow->depth);
	add_evidence(f,
		     "Usual causes are a burst allowance or a write cache that has run out, heat, "
		     "a rebuild, or another user of shared storage.");
	f->next = xasprintf("iolat -i 1 %s", s->node);
	return true;
}

static bool has_member(const struct summary *summary, const struct device_summary *array,
		       const struct device_summary *dev)
{
	const struct device_info *info = &array->info;

	for (size_t i = 0; i < info->nr_lower; i++)
		if (summary_device(summary, info->lower[i]) == dev)
			return true;
	return false;
}

/* A cache or a thin pool's metadata is meant to be faster, and lies on a different kind of disk. */
static bool are_peers(const struct device_info *array, const struct device_info *a,
		      const struct device_info *b)
{
	return !strncmp(array->name, "md", strlen("md")) ||
	       (a->settings[SETTING_ROTATIONAL] == b->settings[SETTING_ROTATIONAL] &&
		a->driver == b->driver && a->nr_sectors / 4 <= b->nr_sectors &&
		b->nr_sectors / 4 <= a->nr_sectors);
}

/* Where the trace shows both service times, depth need not be allowed for. */
static bool serves_slower(const struct service_times *own, const struct service_times *peers,
			  enum op_class op_class)
{
	for (unsigned int kind = kind_of(op_class, 0); kind < kind_of(op_class + 1, 0); kind++)
		if (own->of_kind[kind].count >= MIN_SAMPLES &&
		    peers->of_kind[kind].count >= MIN_SAMPLES)
			return own->of_kind[kind].min_ns >=
			       MIN_SLOWDOWN * peers->of_kind[kind].max_ns;
	return false;
}

static struct samples samples_of_peers(const struct subject *s, const struct device_info *array)
{
	struct samples peers = { 0 };

	for (size_t i = 0; i < array->nr_lower; i++) {
		const struct device_summary *peer = summary_device(s->summary, array->lower[i]);

		if (!peer || peer == s->dev || !are_peers(array, &s->dev->info, &peer->info))
			continue;
		for (size_t at = 0; at < peer->nr_samples; at++)
			if (peer->samples[at].issue_ns)
				samples_add(&peers, &peer->samples[at]);
	}
	return peers;
}

static struct slowdown compare_with_peers(const struct subject *s,
					  const struct device_summary *array,
					  double min_pace_slowdown)
{
	SAMPLES peers = samples_of_peers(s, &array->info);
	struct service_times peer_service = service_times_learn(&peers);
	struct slowdown worst = { 0 };

	for (int op_class = CLASS_READ; op_class <= CLASS_FLUSH; op_class++) {
		SAMPLES own = SAMPLES_WHERE(&s->samples, io->issue_ns && io->op_class == op_class);
		struct slowdown found = { .op_class = op_class, .array = array };
		bool proven = serves_slower(&s->service, &peer_service, op_class);

		if (is_slower(&own, &peers, &in_device_at_like_load, proven ? 0 : min_pace_slowdown,
			      &found) &&
		    found.lost_ns > worst.lost_ns)
			worst = found;
	}
	/* A member that is slow only at what it rarely does holds nothing up. */
	return worst.lost_ns >= MIN_MEMBER_SHARE * SAMPLES_SUM(&s->samples, io->device_ns) ?
		       worst :
		       (struct slowdown){ 0 };
}

static struct slowdown find_as_member(const struct subject *s, double min_pace_slowdown)
{
	struct slowdown found = { 0 };

	for (size_t i = 0; i < s->summary->nr_devices && !found.lost_ns; i++) {
		const struct device_summary *array = &s->summary->devices[i];

		if (array->info.nr_lower > 1 && has_member(s->summary, array, s->dev))
			found = compare_with_peers(s, array, min_pace_slowdown);
	}
	return found;
}

struct slowdown find_lag(const struct subject *s)
{
	return find_as_member(s, MIN_LAG_PACE_SLOWDOWN);
}

bool rule_slow_member(const struct subject *s, struct finding *f)
{
	struct slowdown slow = find_as_member(s, MIN_MEMBER_PACE_SLOWDOWN);

	if (!slow.array)
		return false;

	const struct device_info *array = &slow.array->info;

	f->cost_ns = slow.lost_ns;
	f->op_class = slow.op_class;
	f->summary = xasprintf("This member of %s is slow: a %s takes it %s, and the %s %s.",
			       array->name, class_names[slow.op_class], text_ns(slow.slow_ns).s,
			       array->nr_lower == 2 ? "other" : "others", text_ns(slow.usual_ns).s);
	add_evidence(f,
		     "These are medians of I/Os that were alike in size and in what was ahead of "
		     "them, and its depth does not explain the difference.");
	if (slow.array->phases[PHASE_Q2C].count)
		add_evidence(f, "An I/O on %s took %s.", array->name,
			     text_ns(slow.array->phases[PHASE_Q2C].mean).s);
	if (reads_before_writing(s->summary, slow.array))
		add_evidence(
			f,
			"Its small writes read old data and parity first (read-modify-write), so "
			"each waits for its members twice.");
	f->next = xasprintf("iolat --gen randread,bs=4k,qd=1 %s", s->node);
	return true;
}
