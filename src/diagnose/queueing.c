/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Waiting for a request, and for dispatch. */
#include "diagnose/rules.h"

#define QUEUED_SHARE 0.5
#define ALONE 0.8 /* of the waiting */
#define FULL 0.5
#define SHORT_WAIT_NS (100 * NS_PER_US) /* counts if what the I/O waited for is plain */
#define Q2G_SHARE 0.15
#define Q2G_SHARE_UNEXPLAINED 0.5
#define STARVED_SHARE 0.01
#define BLOCKED 0.5 /* of the device's busy time */

/* The part of the waiting in queues during which the number in flight was within these levels. */
static double waited_between(const struct detectors *detectors, unsigned int low, unsigned int high)
{
	double within = 0, total = 0;

	for (unsigned int level = 0; level < NR_WAIT_LEVELS; level++) {
		total += detectors->waited_at[level];
		within += level >= low && level <= high ? detectors->waited_at[level] : 0;
	}
	return total ? within / total : 0;
}

/* The setting that bounds the requests in flight. */
static enum setting depth_setting(const struct subject *s)
{
	int64_t device = setting_of(s, SETTING_DEVICE_DEPTH);

	return device > 0 && device <= setting_of(s, SETTING_HW_DEPTH) ? SETTING_DEVICE_DEPTH :
									 SETTING_HW_DEPTH;
}

/* A mean may come from a few pauses of the machine, so a short one needs the median behind it. */
static bool is_long(const struct subject *s, const struct dist *wait, double mean_ns)
{
	return mean_ns >= 2 * NS_PER_MS || MIN(mean_ns, wait->p50) >= noticeable_ns(s);
}

static bool waits_in_queue(const struct subject *s, bool cause_is_plain)
{
	const struct dist *i2d = &s->dev->phases[PHASE_I2D];
	double queued_ns = s->shares->ns[SHARE_QUEUED];

	return s->is_waited_for && !s->dev->info.bio_based && i2d->count >= MIN_SAMPLES &&
	       (cause_is_plain ? queued_ns >= SHORT_WAIT_NS : is_long(s, i2d, queued_ns)) &&
	       queued_ns >= s->shares->ns[SHARE_DEVICE] &&
	       share_fraction(s->shares, SHARE_QUEUED) +
			       share_fraction(s->shares, SHARE_GET_REQUEST) >=
		       QUEUED_SHARE;
}

static bool is_serialised(const struct subject *s)
{
	int64_t depth = setting_of(s, depth_setting(s));
	/* Only BFQ does this by design. A driver that finishes each request inline looks alike. */
	bool by_design =
		has_scheduler(s, "bfq") && s->dev->phases[PHASE_D2C].p50 >= SHORT_WAIT_NS / 2;

	return waits_in_queue(s, by_design) && !has_scheduler(s, "none") && depth != 1 &&
	       waited_between(s->detectors, 0, 1) >= ALONE;
}

static size_t busy_rows(const struct owners_rows *rows, uint64_t bios)
{
	size_t count = 0;

	/* One that is starved does little I/O, and much waiting. */
	for (size_t i = 0; i < rows->count; i++)
		count +=
			rows->row[i].bios * 100 >= bios || rows->row[i].wait_share >= STARVED_SHARE;
	return count;
}

static void blame_serialiser(const struct subject *s, struct finding *f)
{
	enum setting culprit = setting_of(s, SETTING_STRICT_GUARANTEES) > 0 ?
				       SETTING_STRICT_GUARANTEES :
				       SETTING_SLICE_IDLE;

	if (setting_of(s, culprit) > 0) {
		blame(f, s, culprit);
		f->next = command_to_set(s, culprit, 0);
	} else {
		blame_scheduler(f, s);
		f->next = command_to_schedule(s, "none");
	}
}

bool rule_scheduler_serializes(const struct subject *s, struct finding *f)
{
	const struct device_summary *dev = s->dev;
	size_t cgroups = busy_rows(&dev->owners[OWNERS_BY_CGROUP], dev->counts.bios);
	size_t processes = busy_rows(&dev->owners[OWNERS_BY_PROCESS], dev->counts.bios);

	if (!is_serialised(s))
		return false;

	AUTO_FREE char *whom = cgroups > 1   ? xasprintf("%zu cgroups", cgroups) :
			       processes > 1 ? xasprintf("%zu processes", processes) :
					       xstrdup("the requests");

	f->cost_ns = share_cost_ns(s, SHARE_QUEUED);
	f->summary = xasprintf("The scheduler serialises %s; the disk is fine.", whom);
	add_evidence(f, "I2C is %s, far above the D2C of %s.",
		     text_ns(dev->phases[PHASE_I2C].mean).s,
		     text_ns(dev->phases[PHASE_D2C].mean).s);
	if (s->dev->in_flight.max == 1)
		add_evidence(f, "Never more than one request was in flight, with up to %u waiting.",
			     s->dev->queued.max);
	else
		add_evidence(f, "For %s of the waiting, at most one request was in flight.",
			     percent(waited_between(s->detectors, 0, 1)).s);
	add_evidence(f, "So together they get the IOPS of one, which is at most %s.",
		     text_rate(NS_PER_S / MAX(dev->phases[PHASE_D2C].mean, 1)).s);
	blame_serialiser(s, f);
	return true;
}

bool rule_queue_wait(const struct subject *s, struct finding *f)
{
	uint32_t most = s->dev->in_flight.max;
	enum setting depth = depth_setting(s);
	int64_t room = setting_of(s, depth);
	double at_most = waited_between(s->detectors, wait_level(most - most / 4), NR_WAIT_LEVELS);
	bool full = room > 0 && most >= room && at_most >= FULL;

	if (!waits_in_queue(s, full) || is_serialised(s))
		return false;
	f->cost_ns = share_cost_ns(s, SHARE_QUEUED);
	f->summary = xasprintf("Requests wait for dispatch, which takes %s of the time%s.",
			       percent(share_fraction(s->shares, SHARE_QUEUED)).s,
			       full ? ": the device is full" : "");
	add_evidence(f, "I2D is %s and D2C %s. Up to %u requests were queued and %u in flight.",
		     text_ns(s->dev->phases[PHASE_I2D].mean).s,
		     text_ns(s->dev->phases[PHASE_D2C].mean).s, s->dev->queued.max, most);
	if (full) {
		add_evidence(f, "The load is deeper than the %" PRId64 " that the device takes.",
			     room);
		blame(f, s, depth);
	} else {
		blame_scheduler(f, s);
	}
	if (full && depth == SETTING_DEVICE_DEPTH)
		f->next = command_to_set(s, depth, 2 * room);
	else if (full || has_scheduler(s, "none"))
		f->next = xasprintf("iolat sweep --vary qd=1,%u,%u --gen randread %s",
				    MAX(most, 2U), 4 * MAX(most, 2U), s->node);
	else
		f->next = command_to_schedule(s, "none");
	return true;
}

static double busy_ns(const struct subject *s)
{
	const struct depth_hist *in_flight = &s->dev->in_flight;

	return (double)s->summary->duration_ns - (in_flight->capacity ? in_flight->ns_at[0] : 0);
}

/* Q2G holds waits of several kinds, so this names one only if it can show it. */
static void explain_q2g(const struct subject *s, struct finding *f, bool exhausted)
{
	const struct dist *reads = &s->dev->ops[CLASS_READ].phases[PHASE_Q2G];
	const struct dist *writes = &s->dev->ops[CLASS_WRITE].phases[PHASE_Q2G];
	int64_t pool = setting_of(s, SETTING_NR_REQUESTS);

	if (exhausted) {
		add_evidence(f, "All %" PRId64 " requests of the queue were in use.", pool);
		blame(f, s, SETTING_NR_REQUESTS);
		/* Without a scheduler there are only as many requests as the device has tags. */
		f->next = has_scheduler(s, "none") ?
				  command_to_schedule(s, "mq-deadline") :
				  command_to_set(s, SETTING_NR_REQUESTS, 2 * pool);
	} else if (setting_of(s, SETTING_NR_ZONES) > 0 && writes->mean > 10 * reads->mean) {
		add_evidence(f,
			     "Requests never ran out. Only writes waited, and a zoned disk takes "
			     "one write at a time for each zone, so that is likely.");
		f->next = xasprintf("blkzone report %s", s->node);
	} else if (setting_of(s, SETTING_WBT_LAT_US) > 0 && writes->mean > 10 * reads->mean) {
		add_evidence(f, "Requests never ran out. Only writes waited, and writeback "
				"throttling is on, so that is likely; iocost looks the same.");
		blame(f, s, SETTING_WBT_LAT_US);
		f->next = command_to_set(s, SETTING_WBT_LAT_US, 0);
	} else {
		add_evidence(f,
			     "The trace cannot tell why: tags, writeback throttling, iocost and a "
			     "frozen queue look alike here.");
		f->next = xasprintf("grep -s . %s/queue/{nr_requests,wbt_lat_usec} "
				    "/sys/fs/cgroup/io.cost.qos",
				    s->sysfs);
	}
}

bool rule_starvation(const struct subject *s, struct finding *f)
{
	const struct dist *q2g = &s->dev->phases[PHASE_Q2G];
	double fraction = share_fraction(s->shares, SHARE_GET_REQUEST);
	int64_t pool = setting_of(s, SETTING_NR_REQUESTS);
	bool exhausted = pool > 0 && s->dev->in_flight.max + s->dev->queued.max >= pool;
	/* One thread that submits for many waits for each request in turn, and for little time. */
	double blocked = q2g->mean * q2g->count / MAX(busy_ns(s), 1);

	if (q2g->count < MIN_SAMPLES || !s->is_waited_for)
		return false;
	if (exhausted ? q2g->mean < SHORT_WAIT_NS || (fraction < Q2G_SHARE && blocked < BLOCKED) :
			!is_long(s, q2g, 2 * q2g->mean) || fraction < Q2G_SHARE_UNEXPLAINED)
		return false;
	f->cost_ns = share_cost_ns(s, SHARE_GET_REQUEST);
	f->summary = fraction >= Q2G_SHARE ?
			     xasprintf("I/O waits to get a request, which takes %s of the time.",
				       percent(fraction).s) :
			     xstrdup("Requests run out, so that submitting blocks.");
	add_evidence(f,
		     "Q2G is %s and D2C %s. While the device was busy, %.1f bios on average "
		     "were waiting for a request.",
		     text_ns(q2g->mean).s, text_ns(s->dev->phases[PHASE_D2C].mean).s, blocked);
	explain_q2g(s, f, exhausted);
	return true;
}
