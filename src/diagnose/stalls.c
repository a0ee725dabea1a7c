/* SPDX-License-Identifier: GPL-2.0-or-later */
/* I/Os that take the device far longer than most: at even intervals, or as a tail. */
#include <math.h>

#include "diagnose/rules.h"

#define STALL_RATIO 10		      /* to the usual time */
#define MIN_STALL_NS (10 * NS_PER_MS) /* a busy CPU makes shorter ones, and evenly too */
#define MIN_STALLS 4
#define MAX_SAMPLES_BETWEEN 1  /* of the usual kind, between the slow ones of one episode */
#define MIN_PERIODIC_SHARE 0.6 /* of the time in all episodes */
#define PERIOD_TOLERANCE 0.15
#define MIN_ON_TIME 0.75 /* of the intervals */
#define MAX_MISSED 2	 /* stalls in a row, that the sample or a pause in the load may lack */
#define MIN_IOS_PER_PERIOD 200
#define LONG_PERIOD_NS NS_PER_S

#define MIN_TAIL_SAMPLES 100
#define MIN_TAIL_EPISODES 5
#define TAIL_SHARE 0.1 /* of the time in the device */
#define TAIL_RATIO 20
#define MIN_TAIL_NS (20 * NS_PER_MS)
#define SHORT_TAIL_RATIO 50
#define MIN_SHORT_TAIL_NS NS_PER_MS
#define COMMON_TAIL 0.005      /* of the I/Os */
#define COMMON_TAIL_SHARE 0.25 /* of the time in the device */
#define MIN_TAIL_OUTSIDE 0.3   /* of its frequency in the whole run, outside degraded stretches */
#define SLOW_RATIO 4
#define MIN_SILENCE_NS (50 * NS_PER_MS)
#define SILENT_SHARE 0.1 /* of the run, if each silence is too short to count by itself */
#define LONG_STALL_NS NS_PER_S

/* Slow I/Os that were in the device together, or one right after another. */
struct episode {
	uint64_t from_ns, until_ns;
	uint64_t first_until_ns; /* when the first of them ended */
	uint64_t silent_ns;	 /* the longest time in which the device answered nothing */
	uint32_t depth;
	bool overtaken;
};

struct episodes {
	struct episode *at;
	size_t count;
};

static void episodes_free(struct episodes *episodes)
{
	free(episodes->at);
}

static uint64_t length_ns(const struct episode *episode)
{
	return episode->until_ns - episode->from_ns;
}

/*
 * Whether an I/O took `ratio` times the usual time, and min_ns, beyond what its size and the I/Os
 * ahead of it explain. Behind a deep queue a stall adds little to the latency, but still shows as a
 * silence that is far longer than the service time.
 */
static bool is_slow(const struct subject *s, const struct sample *io, double ratio, double min_ns)
{
	const struct service *service = &s->service.of_kind[sample_kind(io)];
	double transfer_ns = (double)(io->bytes + io->bytes_ahead) * TRANSFER_NS_PER_BYTE;
	double queue_ns = service->usual_ns * MAX(io->depth / MAX(service->usual_depth, 1) - 1, 0);

	if (!io->issue_ns || io->op_class == CLASS_DISCARD || io->op_class == CLASS_OTHER ||
	    service->count < MIN_SAMPLES)
		return false;
	/* Filters may hide I/O that was ahead of it. */
	if (s->summary->selection && io->depth > io->nr_ahead + 1)
		return false;
	/* A seek is slow beside a sequential stream by nature. */
	if (!io->sequential)
		ratio *= MAX(service->usual_seek_ns / MAX(service->usual_ns, 1), 1);
	if (io->silent_ns >= MAX(ratio * service->max_ns, min_ns) + transfer_ns &&
	    !(io->classes_ahead & BIT(CLASS_DISCARD)))
		return true;
	return !(io->classes_ahead & ~(BIT(CLASS_READ) | BIT(CLASS_WRITE))) &&
	       io->device_ns >= MAX(ratio * service->usual_ns, min_ns) + transfer_ns + 2 * queue_ns;
}

/* Others were answered in the second half of its time, so the machine was running. */
static bool was_overtaken(const struct sample *io)
{
	return io->nr_overtaking > 1 && io->silent_ns < io->device_ns / 2;
}

static struct episodes list_episodes(const struct samples *slow, bool join_consecutive)
{
	struct episodes list = { xcalloc(slow->count, sizeof(*list.at)), 0 };
	const struct sample *previous = NULL;

	FOR_EACH_SAMPLE(io, slow) {
		uint64_t until_ns = io->issue_ns + io->device_ns;
		struct episode *last = list.count ? &list.at[list.count - 1] : NULL;
		/*
		 * The I/Os that one stall holds up end together. I/Os that are each slow for a
		 * reason of their own end at different times, and count as separate episodes.
		 */
		bool overlaps = last && until_ns - io->device_ns / 2 <= last->until_ns &&
				(join_consecutive || !was_overtaken(io) ||
				 until_ns <= last->first_until_ns + io->device_ns / 10);
		bool follows = join_consecutive && last && io - previous <= MAX_SAMPLES_BETWEEN + 1;

		previous = io;
		if (!overlaps && !follows) {
			last = &list.at[list.count++];
			last->from_ns = io->issue_ns;
			last->first_until_ns = until_ns;
		}
		last->from_ns = MIN(last->from_ns, io->issue_ns);
		last->until_ns = MAX(last->until_ns, until_ns);
		last->silent_ns = MAX(last->silent_ns, io->silent_ns);
		last->depth = MAX(last->depth, io->depth);
		last->overtaken |= was_overtaken(io) && last->silent_ns < io->device_ns / 2;
	}
	return list;
}

#define EPISODES_MEDIAN(list, count, value)                                                        \
	({                                                                                         \
		AUTO_FREE struct weighted *values_ = xcalloc(count, sizeof(*values_));             \
                                                                                                   \
		for (size_t i = 0; i < (count); i++)                                               \
			values_[i] = (struct weighted){ (value), 1 };                              \
		weighted_quantile(values_, count, 0.5);                                            \
	})

/* The time from one episode to the next if that is even, and otherwise 0. */
static double find_period_ns(const struct subject *s, const struct episodes *list)
{
	if (list->count < MIN_STALLS - 1)
		return 0;

	const struct episode *at = list->at;
	size_t nr_intervals = list->count - 1, on_time = 0, next_in_turn = 0;
	double period_ns = EPISODES_MEDIAN(list, nr_intervals, at[i + 1].until_ns - at[i].until_ns);
	/*
	 * Three stalls can be evenly spaced by chance. They count only if their intervals agree
	 * closely, and the run is too short to have held a fourth.
	 */
	bool few = list->count < MIN_STALLS;
	/*
	 * Stalls of equal length that follow one another closely also end at even intervals. So the
	 * tolerance applies to the pause between stalls, and not to the whole period.
	 */
	double pause_ns = period_ns - EPISODES_MEDIAN(list, list->count, length_ns(&at[i]));
	double tolerance = PERIOD_TOLERANCE * pause_ns / period_ns / (few ? 3 : 1);

	for (size_t i = 0; i < nr_intervals; i++) {
		double periods = (at[i + 1].until_ns - at[i].until_ns) / period_ns;
		bool even = fabs(periods - round(periods)) <= tolerance;

		on_time += even && round(periods) >= 1 && round(periods) <= 1 + MAX_MISSED;
		next_in_turn += even && round(periods) == 1;
	}
	if (few && (next_in_turn < nr_intervals ||
		    samples_until_ns(&s->samples) - samples_from_ns(&s->samples) > 4.2 * period_ns))
		return 0;
	return on_time >= MIN_ON_TIME * nr_intervals && next_in_turn * 3 >= nr_intervals * 2 ?
		       period_ns :
		       0;
}

static double total_ns(const struct episodes *list)
{
	double ns = 0;

	for (size_t i = 0; i < list->count; i++)
		ns += length_ns(&list->at[i]);
	return ns;
}

static struct episodes longer_than(const struct episodes *all, double min_ns)
{
	struct episodes list = { xcalloc(all->count, sizeof(*list.at)), 0 };

	for (size_t i = 0; i < all->count; i++)
		if (length_ns(&all->at[i]) >= min_ns)
			list.at[list.count++] = all->at[i];
	return list;
}

static bool describe_periodic(const struct subject *s, struct finding *f,
			      const struct episodes *list, double period_ns)
{
	const struct episode *at = list->at;
	double stall_ns = EPISODES_MEDIAN(list, list->count, length_ns(&at[i]));
	double silent_ns = EPISODES_MEDIAN(list, list->count, at[i].silent_ns);
	double depth = EPISODES_MEDIAN(list, list->count, at[i].depth);
	bool stopped =
		silent_ns * 2 >= stall_ns || silent_ns >= STALL_RATIO * s->service_ns * depth;
	uint64_t from_ns = at[0].from_ns, until_ns = at[list->count - 1].until_ns;
	double ios =
		SAMPLES_SUM(&s->samples, io->end_ns > at[0].until_ns && io->end_ns <= until_ns);

	/* One slow I/O in every hundred is a tail, however evenly it comes. */
	if (!(stopped && depth > 1) && period_ns < LONG_PERIOD_NS &&
	    ios < MIN_IOS_PER_PERIOD * (list->count - 1))
		return false;
	stopped &= silent_ns * 4 >= stall_ns;
	double typical_ns = stopped ? silent_ns : stall_ns, longest_ns = 0;

	/* Under a sparse load, an I/O meets only the end of a stall. */
	for (size_t i = 0; i < list->count; i++)
		longest_ns = MAX(longest_ns, stopped ? at[i].silent_ns : length_ns(&at[i]));

	bool varies = longest_ns > 1.5 * typical_ns;

	f->cost_ns = stall_ns * depth * list->count;
	f->from_ns = from_ns;
	f->until_ns = until_ns;
	f->summary = xasprintf("The device %s every %s, for %s%s.",
			       stopped ? "stalls" : "slows down", text_ns(period_ns).s,
			       varies ? "up to " : "", text_ns(varies ? longest_ns : typical_ns).s);
	add_evidence(f, "That happened %zu times; otherwise it serves an I/O in %s.", list->count,
		     text_ns(s->service_ns).s);
	if (!stopped)
		add_evidence(f, "The whole disk did not stop: it went on answering meanwhile.");
	else if (depth > 1)
		add_evidence(f,
			     "The whole disk stopped: it answered none of the %.0f I/Os in flight.",
			     depth);
	else
		add_evidence(
			f, "Only one I/O was in flight, so the trace cannot tell whether the whole "
			   "disk stopped.");
	add_evidence(f,
		     "Look for something that runs at that interval: snapshots, health polls, or "
		     "the device's own housekeeping.");
	f->next = xasprintf("iolat ios --slower-than %.0fms %s", MAX(silent_ns / 2 / NS_PER_MS, 1),
			    s->node);
	return true;
}

static bool ended_a_silence(const struct subject *s, const struct sample *io)
{
	const struct service *service = &s->service.of_kind[sample_kind(io)];
	/* Behind a deep queue, only the lower bound is near the service time. */
	double usual_ns =
		MAX(service->min_ns, service->usual_seek_ns / MAX(service->usual_depth, 1));
	double transfer_ns = (double)io->bytes * TRANSFER_NS_PER_BYTE;

	return io->op_class <= CLASS_WRITE && service->count >= MIN_SAMPLES &&
	       io->silent_ns >= MAX(MIN_SILENCE_NS, STALL_OVER_P50 * usual_ns) + transfer_ns;
}

uint64_t longest_silence_ns(const struct subject *s)
{
	SAMPLES ended = SAMPLES_WHERE(&s->all_samples, ended_a_silence(s, io));
	uint64_t longest_ns = SAMPLES_QUANTILE(&ended, io->silent_ns, 1);
	bool often = ended.count > 1 &&
		     SAMPLES_SUM(&ended, io->silent_ns) >= SILENT_SHARE * s->summary->duration_ns;

	return longest_ns >= STALL_MIN_NS || often ? longest_ns : 0;
}

bool rule_periodic_stall(const struct subject *s, struct finding *f)
{
	SAMPLES slow = SAMPLES_WHERE(&s->all_samples, is_slow(s, io, STALL_RATIO, MIN_STALL_NS));
	CLEANUP(episodes_free) struct episodes all = list_episodes(&slow, true);
	double longest_ns = 0;

	for (size_t i = 0; i < all.count; i++)
		longest_ns = MAX(longest_ns, length_ns(&all.at[i]));
	/* Shorter stalls of other causes may lie between them, so the longest are tried first. */
	for (int halvings = 1; halvings <= 4; halvings++) {
		CLEANUP(episodes_free)
		struct episodes list = longer_than(&all, ldexp(longest_ns, -halvings));
		double period_ns = find_period_ns(s, &list);

		if (period_ns && total_ns(&list) >= MIN_PERIODIC_SHARE * total_ns(&all))
			return describe_periodic(s, f, &list, period_ns);
	}
	return false;
}

struct tail {
	enum op_class op_class;
	double count, device_ns, depth; /* sums over its I/Os */
	double count_outside;		/* the degraded stretches */
	double all_count, all_device_ns, usual_ns;
	double least_ns, longest_ns, silent_ns;
	size_t nr_episodes, nr_overtaken;
	uint64_t from_ns, until_ns;
};

static struct tail measure_tail(const struct subject *s, const struct samples *set, double ratio,
				double min_ns)
{
	double degraded_ns = BEYOND_SLOWDOWN * s->degradation.slow_ns;
	SAMPLES slow =
		SAMPLES_WHERE(set, io->device_ns > degraded_ns && is_slow(s, io, ratio, min_ns));
	CLEANUP(episodes_free) struct episodes episodes = list_episodes(&slow, false);
	struct tail tail = {
		.count = SAMPLES_SUM(&slow, 1),
		.count_outside = SAMPLES_SUM(&slow, !slowdown_covers(&s->degradation, io)),
		.device_ns = SAMPLES_SUM(&slow, io->device_ns),
		.depth = SAMPLES_SUM(&slow, io->depth),
		.all_count = SAMPLES_SUM(set, 1),
		.all_device_ns = SAMPLES_SUM(set, io->device_ns),
		.least_ns = SAMPLES_QUANTILE(&slow, io->device_ns, 0),
		.longest_ns = SAMPLES_QUANTILE(&slow, io->device_ns, 1),
		.silent_ns = SAMPLES_QUANTILE(&slow, io->silent_ns, 1),
		.nr_episodes = episodes.count,
		.from_ns = samples_from_ns(&slow),
		.until_ns = samples_until_ns(&slow),
	};

	for (size_t i = 0; i < episodes.count; i++)
		tail.nr_overtaken += episodes.at[i].overtaken;
	return tail;
}

static bool recurs(const struct tail *tail)
{
	return tail->nr_episodes >= MIN_TAIL_EPISODES &&
	       tail->device_ns >= TAIL_SHARE * tail->all_device_ns;
}

/* Whether the device usually has several I/Os, and serves them side by side. */
static bool could_overtake(const struct subject *s, const struct samples *set)
{
	return SAMPLES_MEDIAN(set, io->depth * s->service.of_kind[sample_kind(io)].min_ns /
					   MAX(io->device_ns, 1U)) > 1.5;
}

/* A machine's pauses come in all lengths, so most of them lie between the median and the tail. */
static bool stands_apart(const struct subject *s, const struct samples *set,
			 const struct tail *tail)
{
	return SAMPLES_SUM(set, is_slow(s, io, SLOW_RATIO, 0)) <= 1.25 * tail->count;
}

/*
 * A busy or stalling machine delays all that is in flight for some milliseconds, now and then. So a
 * short tail counts if later requests overtook it. Where none could have, it counts if it is common
 * and stands apart from the other I/Os. A loop device's I/O is done by a thread, so there a busy
 * CPU makes even a common one.
 */
static struct tail find_tail(const struct subject *s, const struct samples *set)
{
	struct tail tail = measure_tail(s, set, TAIL_RATIO, MIN_TAIL_NS);

	if (recurs(&tail))
		return tail;
	tail = measure_tail(s, set, SHORT_TAIL_RATIO, MIN_SHORT_TAIL_NS);
	if (recurs(&tail) && tail.nr_overtaken * 2 > tail.nr_episodes)
		return tail;
	if (recurs(&tail) && !could_overtake(s, set) &&
	    strncmp(s->dev->info.name, "loop", strlen("loop")) != 0 && !s->dev->info.bio_based &&
	    tail.count >= COMMON_TAIL * tail.all_count &&
	    tail.device_ns >= COMMON_TAIL_SHARE * tail.all_device_ns && stands_apart(s, set, &tail))
		return tail;
	return measure_tail(s, set, SHORT_TAIL_RATIO, LONG_STALL_NS);
}

/* A tail that comes mostly while the device is degraded is a part of that. */
static bool is_part_of_degradation(const struct subject *s, const struct samples *set,
				   const struct tail *tail)
{
	double all_outside = SAMPLES_SUM(set, !slowdown_covers(&s->degradation, io));

	return tail->count_outside * tail->all_count <=
	       MIN_TAIL_OUTSIDE * tail->count * all_outside;
}

bool rule_device_tail(const struct subject *s, struct finding *f)
{
	struct tail worst = { 0 };

	for (int op_class = CLASS_READ; op_class <= CLASS_WRITE && !s->dev->info.nr_lower;
	     op_class++) {
		SAMPLES set =
			SAMPLES_WHERE(&s->all_samples, io->issue_ns && io->op_class == op_class);
		struct tail tail = find_tail(s, &set);

		if (tail.all_count < MIN_TAIL_SAMPLES || tail.device_ns <= worst.device_ns ||
		    is_part_of_degradation(s, &set, &tail))
			continue;
		worst = tail;
		worst.op_class = op_class;
		worst.usual_ns = SAMPLES_MEDIAN(&set, io->device_ns);
	}
	if (!worst.count)
		return false;
	f->cost_ns = worst.device_ns;
	f->op_class = worst.op_class;
	f->from_ns = worst.from_ns;
	f->until_ns = worst.until_ns;
	f->next = xasprintf("iolat ios --slower-than %.0fms %s",
			    MAX(floor(worst.least_ns / NS_PER_MS), 1), s->node);
	/* Beside a degraded stretch, whichever cost more comes first. */
	if (worst.silent_ns >= LONG_STALL_NS ||
	    (s->degradation.lost_ns && worst.device_ns > s->degradation.lost_ns))
		f->rank = RANK_CULPRIT;
	if (worst.nr_episodes < MIN_TAIL_EPISODES) {
		f->summary = xasprintf("The device stalled: a %s took it %s, and most take %s.",
				       class_names[worst.op_class], text_ns(worst.longest_ns).s,
				       text_ns(worst.usual_ns).s);
		add_evidence(
			f,
			"The trace has %zu such stall%s. The device answered nothing for up to %s.",
			worst.nr_episodes, worst.nr_episodes == 1 ? "" : "s",
			text_ns(worst.silent_ns).s);
		return true;
	}
	f->summary =
		xasprintf("The device has a tail: %s of %ss take it %s, and most take %s.",
			  text_percent(worst.count, worst.all_count).s, class_names[worst.op_class],
			  text_ns(worst.device_ns / worst.count).s, text_ns(worst.usual_ns).s);
	add_evidence(
		f,
		"D2C was %s or more for about %.0f of them, on at least %zu occasions and at a "
		"depth of %.1f; they hold %s of the time in the device.",
		text_ns(worst.least_ns).s, worst.count, worst.nr_episodes,
		worst.depth / worst.count, text_percent(worst.device_ns, worst.all_device_ns).s);
	if (worst.nr_overtaken)
		add_evidence(f, "%zu times, later requests finished first.", worst.nr_overtaken);
	return true;
}
