/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Time in the device, in its cache flushes, and in the layers above it. */
#include "diagnose/rules.h"

#define SLOW_NS (8 * NS_PER_MS)
#define SLOW_ROTATING_NS (15 * NS_PER_MS)
#define SLOW_AT_ANY_DEPTH_NS (100 * NS_PER_MS)
#define SLOW_SERVICE_NS (2 * NS_PER_MS)

#define TAIL_SAMPLES 100
#define TAIL_EPISODES 5
#define TAIL_SHARE 0.1
#define TAIL_NS (20 * NS_PER_MS)
#define TAIL_OVER_P50 20
#define OVERTAKEN_NS (3 * NS_PER_MS)
#define OVERTAKEN_OVER_P50 50
#define STALL_NS NS_PER_S

#define MIN_FLUSHES 10
#define FLUSH_SHARE 0.5
#define SLOW_FLUSH_NS (2 * NS_PER_MS)
#define LAYER_SHARE 0.5
#define SLOW_LAYER_NS NS_PER_MS

static double allowance_ns(const struct op_summary *op)
{
	return (double)op->bytes / (op->requests ?: 1) * TRANSFER_NS_PER_BYTE;
}

/* On zram and the like, all from Q on is the device's. */
static const struct dist *time_in_device(const struct subject *s, enum op_class op_class)
{
	const struct device_info *info = &s->dev->info;

	return &s->dev->ops[op_class]
			.phases[info->bio_based && !info->nr_lower ? PHASE_Q2C : PHASE_D2C];
}

/* The mean number in flight, while there was any. */
static double busy_depth(const struct subject *s)
{
	const struct depth_hist *in_flight = &s->dev->in_flight;
	double idle_ns = in_flight->capacity ? in_flight->ns_at[0] : 0;
	double busy_ns = s->summary->duration_ns - idle_ns;

	return busy_ns > 0 ? MAX(s->dev->mean_in_flight * s->summary->duration_ns / busy_ns, 1) : 1;
}

static bool is_slow(const struct subject *s, enum op_class op_class)
{
	const struct dist *d2c = time_in_device(s, op_class);
	double limit_ns = setting_of(s, SETTING_ROTATIONAL) > 0 ? SLOW_ROTATING_NS : SLOW_NS;
	double allowed_ns = allowance_ns(&s->dev->ops[op_class]), depth = busy_depth(s);

	if (d2c->count < MIN_SAMPLES || d2c->p50 < limit_ns + allowed_ns)
		return false;
	/* A fast device is slow to answer when it is given very much at once. */
	return d2c->min >= limit_ns / 2 + allowed_ns ||
	       d2c->p50 / depth >= SLOW_SERVICE_NS + allowed_ns ||
	       d2c->p50 >= SLOW_AT_ANY_DEPTH_NS + allowed_ns * depth;
}

static char *command_for_lone_reads(const struct subject *s)
{
	return xasprintf("iolat --gen randread,bs=4k,qd=1 %s", s->node);
}

bool rule_slow_device(const struct subject *s, struct finding *f)
{
	int slow = -1;

	for (int op_class = CLASS_READ; op_class <= CLASS_WRITE; op_class++) {
		const struct dist *d2c = time_in_device(s, op_class);

		if (is_slow(s, op_class) && d2c->mean * d2c->count > f->cost_ns) {
			f->cost_ns = d2c->mean * d2c->count;
			slow = op_class;
		}
	}
	/* Under dm-multipath, the paths speak for the device. */
	if (slow < 0 || s->dev->info.nr_lower)
		return false;

	const struct dist *d2c = time_in_device(s, slow);
	const struct op_summary *op = &s->dev->ops[slow];

	f->summary = xasprintf("The device is slow: a %s of %s takes it %s.", class_names[slow],
			       text_bytes((double)op->bytes / (op->requests ?: 1)).s,
			       text_ns(d2c->p50).s);
	add_evidence(f,
		     "That is the median of %" PRIu64 ", with %.1f in flight; the fastest took %s.",
		     d2c->count, busy_depth(s), text_ns(d2c->min).s);
	if (s->shares->count)
		add_evidence(f, "The device has %s of the time.",
			     percent(share_fraction(s->shares, SHARE_DEVICE)).s);
	f->next = command_for_lone_reads(s);
	return true;
}

/* The first step from least_ns on, or NR_STALL_STEPS. */
static unsigned int step_from(double least_ns)
{
	unsigned int step = 0;

	while (step < NR_STALL_STEPS && stall_step_ns(step) < least_ns)
		step++;
	return step;
}

/*
 * A machine that stalls delays all that is in flight, now and then. So a tail must recur and be
 * long, or else be overtaken by later requests, which shows that the machine was running.
 */
static unsigned int find_tail(const struct subject *s, enum op_class op_class)
{
	const struct dist *d2c = &s->dev->ops[op_class].phases[PHASE_D2C];
	const struct stalls *stalls = s->detectors->stalls[op_class];
	double least_sum_ns = TAIL_SHARE * d2c->mean * d2c->count, p50 = d2c->p50;
	unsigned int step = step_from(MAX(TAIL_NS, TAIL_OVER_P50 * p50));

	if (step < NR_STALL_STEPS && stalls[step].episodes >= TAIL_EPISODES &&
	    stalls[step].d2c_ns >= least_sum_ns)
		return step;
	step = step_from(MAX(OVERTAKEN_NS, OVERTAKEN_OVER_P50 * p50));
	if (step < NR_STALL_STEPS && stalls[step].overtaken >= TAIL_EPISODES &&
	    stalls[step].overtaken * 2 > stalls[step].episodes &&
	    stalls[step].d2c_ns >= least_sum_ns)
		return step;
	step = step_from(MAX(STALL_NS, OVERTAKEN_OVER_P50 * p50));
	return step < NR_STALL_STEPS && stalls[step].count ? step : NR_STALL_STEPS;
}

bool rule_device_tail(const struct subject *s, struct finding *f)
{
	enum op_class worst = CLASS_READ;
	unsigned int worst_step = NR_STALL_STEPS;

	for (int op_class = CLASS_READ; op_class <= CLASS_WRITE && !s->dev->info.nr_lower;
	     op_class++) {
		unsigned int step = find_tail(s, op_class);

		if (s->dev->ops[op_class].phases[PHASE_D2C].count < TAIL_SAMPLES ||
		    step == NR_STALL_STEPS ||
		    s->detectors->stalls[op_class][step].d2c_ns <= f->cost_ns)
			continue;
		f->cost_ns = s->detectors->stalls[op_class][step].d2c_ns;
		worst = op_class;
		worst_step = step;
	}
	if (worst_step == NR_STALL_STEPS)
		return false;

	const struct stalls *tail = &s->detectors->stalls[worst][worst_step];
	const struct dist *d2c = &s->dev->ops[worst].phases[PHASE_D2C];
	struct short_text limit = text_ns(stall_step_ns(worst_step));

	f->summary = xasprintf("The device has a tail: %s of %ss take it %s, and most take %s.",
			       text_percent(tail->count, d2c->count).s, class_names[worst],
			       text_ns((double)tail->d2c_ns / tail->count).s, text_ns(d2c->p50).s);
	add_evidence(f,
		     "D2C was over %s for %" PRIu64 " of %" PRIu64 ", on %" PRIu64
		     " occasions and at a depth of %.1f; they hold %s of the time in the device.",
		     limit.s, tail->count, d2c->count, tail->episodes,
		     (double)tail->depth / tail->count,
		     text_percent(tail->d2c_ns, d2c->mean * d2c->count).s);
	if (tail->overtaken)
		add_evidence(f, "%" PRIu64 " times, later requests finished first.",
			     tail->overtaken);
	f->next = xasprintf("iolat ios --slower-than %gms %s",
			    (double)stall_step_ns(worst_step) / NS_PER_MS, s->node);
	return true;
}

bool rule_flush(const struct subject *s, struct finding *f)
{
	const struct dist *flush = &s->dev->ops[CLASS_FLUSH].phases[PHASE_D2C];
	const struct dist *write = &s->dev->ops[CLASS_WRITE].phases[PHASE_D2C];
	double fraction = share_fraction(s->shares, SHARE_FLUSH);

	if (flush->count < MIN_FLUSHES || fraction < FLUSH_SHARE || flush->mean < SLOW_FLUSH_NS ||
	    flush->mean < write->mean * 1.5)
		return false;
	f->cost_ns = share_cost_ns(s, SHARE_FLUSH);
	f->summary = xasprintf("I/O waits for cache flushes, which take %s of the time.",
			       percent(fraction).s);
	add_evidence(f, "The device took %s for each of %" PRIu64 " flushes.",
		     text_ns(flush->mean).s, flush->count);
	if (write->count)
		add_evidence(f,
			     "It took %s for a write, and there were %.1f writes for each flush.",
			     text_ns(write->mean).s, (double)write->count / flush->count);
	if (*s->dev->info.write_cache) {
		f->setting = xstrdup("write_cache");
		f->value = xstrdup(s->dev->info.write_cache);
	}
	/* Writing to write_cache would drop the flushes, and with them the safety of the data. */
	f->next = xasprintf("iolat ios --op flush %s", s->node);
	return true;
}

bool rule_stacked(const struct subject *s, struct finding *f)
{
	const struct device_summary *dev = s->dev;
	const struct device_info *info = &s->dev->info;
	uint64_t count = dev->phases[PHASE_Q2C].count;

	if (!info->nr_lower || count < MIN_SAMPLES || dev->layer_ns < SLOW_LAYER_NS ||
	    dev->layer_ns < LAYER_SHARE * dev->total_ns)
		return false;
	f->cost_ns = dev->layer_ns * count;
	f->summary =
		xasprintf("This layer holds each I/O for %s, which is %s of the time.",
			  text_ns(dev->layer_ns).s, text_percent(dev->layer_ns, dev->total_ns).s);
	add_evidence(f, "An I/O took %s here, and only %s of that on the devices below%s.",
		     text_ns(dev->total_ns).s, text_ns(dev->total_ns - dev->layer_ns).s,
		     dev->layer_method == LAYER_EXACT ? "" : ", as far as can be inferred");
	if (!strncmp(info->name, "dm-", 3))
		f->next = xasprintf("dmsetup table -j %u -m %u", info->major, info->minor);
	else
		f->next = xasprintf("cat /proc/mdstat; lsblk -st %s", s->node);
	return true;
}
