/* SPDX-License-Identifier: GPL-2.0-or-later */
/* throttled, by the controllers that put the submitting task to sleep: io.cost, io.latency, wbt. */
#include "diagnose/rules.h"

#define MIN_HELD 5
#define MIN_HELD_NS (250 * NS_PER_MS)
#define HELD_SHARE 0.25	 /* of the time from the program's first sleep to its last */
#define MAJOR_SHARE 0.25 /* of the time that the most held program lost */

/* The controller may be on a disk below the device that the task uses. */
static bool passes_through(const struct subject *s, const struct wait_row *row)
{
	const struct device_summary *dev = summary_device(s->summary, row->dev);

	return row_is_on(s, row) || (dev && lies_below(s->summary, s->dev, dev));
}

static double held_ns(const struct subject *s, const struct wait_row *row, enum wait_cause cause)
{
	uint64_t ns = row->sums.causes[cause];

	return passes_through(s, row) && row->sums.sleeps[cause] >= MIN_HELD && ns >= MIN_HELD_NS &&
			       ns >= HELD_SHARE * (row->last_ns - row->first_ns) ?
		       ns :
		       0;
}

static double each_ns(const struct wait_row *row, enum wait_cause cause)
{
	return (double)row->sums.causes[cause] / row->sums.sleeps[cause];
}

/* Programs that are held all the time lose the same time, so the length of one wait decides. */
static const struct wait_row *most_held(const struct subject *s, enum wait_cause cause)
{
	const struct wait_row *worst = NULL;
	double most_ns = 0;

	FOR_EACH_PROGRAM(row, s->summary)
	most_ns = MAX(most_ns, held_ns(s, row, cause));
	FOR_EACH_PROGRAM(row, s->summary)
	{
		if (!most_ns || held_ns(s, row, cause) < MAJOR_SHARE * most_ns)
			continue;
		if (!worst ||
		    (row->role != worst->role ? row->role == TASK_PROCESS :
						each_ns(row, cause) > each_ns(worst, cause)))
			worst = row;
	}
	return worst;
}

/* From the first sleep of any program that is held, to the last. There must be such a program. */
static struct stretch held_stretch(const struct subject *s, enum wait_cause cause)
{
	struct stretch stretch = { UINT64_MAX, 0 };

	FOR_EACH_PROGRAM(row, s->summary)
	{
		if (!held_ns(s, row, cause))
			continue;
		stretch.from_ns = MIN(stretch.from_ns, row->first_ns);
		stretch.until_ns = MAX(stretch.until_ns, row->last_ns);
	}
	return stretch;
}

static void describe_held(const struct subject *s, struct finding *f, const struct wait_row *row,
			  enum wait_cause cause)
{
	f->victim = party_of_row(s, row);
	f->phase = PHASE_Q2G;
	f->from_ns = held_stretch(s, cause).from_ns;
	f->until_ns = held_stretch(s, cause).until_ns;
	f->explains = "dirty-throttled journal-wait request-starvation";
	f->cost_ns = 0;
	FOR_EACH_PROGRAM(other, s->summary)
	f->cost_ns += passes_through(s, other) ? other->sums.causes[cause] : 0;

	AUTO_FREE char *name = party_name(&f->victim, true);

	add_evidence(f, "%s held %s %" PRIu64 " times, for %s in all.", cause_defs[cause].label,
		     name, row->sums.sleeps[cause], text_ns(row->sums.causes[cause]).s);
}

static const char *tunable_of(const struct subject *s, const char *name, const char *cgroup)
{
	return waits_tunable(&s->summary->waits, s->disk->index, name, cgroup);
}

static void describe_cgroup_limit(const struct subject *s, struct finding *f,
				  const struct wait_row *row, enum wait_cause cause)
{
	bool has_cgroup = strlen(row->cgroup) > 1;

	describe_held(s, f, row, cause);
	f->summary =
		xasprintf("%s throttles %s%s%s: it waits %s before an I/O may start.",
			  cause_defs[cause].label, row->task.comm, has_cgroup ? " in cgroup " : "",
			  has_cgroup ? row->cgroup : "", text_ns(each_ns(row, cause)).s);
	if (s->dev->phases[PHASE_D2C].count)
		add_evidence(f, "The device takes %s.", text_ns(s->dev->phases[PHASE_D2C].p50).s);
}

static bool find_iocost(const struct subject *s, struct finding *f)
{
	const struct wait_row *row = most_held(s, CAUSE_IOCOST);
	const char *qos = tunable_of(s, "io.cost.qos", "");
	const char *model = tunable_of(s, "io.cost.model", "");

	if (!row || s->dev->info.nr_lower || (!qos && !row_is_on(s, row)))
		return false;

	const char *weight =
		tunable_of(s, "io.weight", row->cgroup) ?:
			waits_tunable(&s->summary->waits, NO_DEVICE, "io.weight", row->cgroup);
	bool by_model = model && strstr(model, "ctrl=user");

	describe_cgroup_limit(s, f, row, CAUSE_IOCOST);
	if (weight)
		add_evidence(f, "The cgroups share the disk by io.weight, and this one has %s.",
			     weight);
	if (by_model && qos)
		add_evidence(f, "io.cost.qos is %s.", qos);
	if (by_model || qos) {
		f->setting = xstrdup(by_model ? "io.cost.model" : "io.cost.qos");
		f->value = xstrdup(by_model ? model : qos);
	}
	f->next = xasprintf("echo %u:%u enable=0 >/sys/fs/cgroup/io.cost.qos", s->disk->info.major,
			    s->disk->info.minor);
	return true;
}

/* The setting belongs to the cgroup that is protected, which is the one with the lowest target. */
static const struct known_tunable *lowest_latency_target(const struct subject *s)
{
	const struct waits *waits = &s->summary->waits;
	const struct known_tunable *lowest = NULL;
	uint64_t lowest_us = UINT64_MAX, us;

	for (size_t i = 0; i < waits->nr_tunables; i++) {
		const struct known_tunable *known = &waits->tunables[i];

		if (known->dev != s->disk->index || strcmp(known->name, "io.latency") != 0 ||
		    sscanf(known->value, "target=%" SCNu64, &us) != 1 || us >= lowest_us)
			continue;
		lowest = known;
		lowest_us = us;
	}
	return lowest;
}

static bool find_iolatency(const struct subject *s, struct finding *f)
{
	const struct wait_row *row = most_held(s, CAUSE_IOLATENCY);
	const struct known_tunable *target = lowest_latency_target(s);

	if (!row || s->dev->info.nr_lower || (!target && !row_is_on(s, row)))
		return false;
	describe_cgroup_limit(s, f, row, CAUSE_IOLATENCY);
	add_evidence(f, "The kernel does this while another cgroup misses its latency target.");
	if (target) {
		f->setting = xasprintf("io.latency of %s", target->cgroup);
		f->value = xstrdup(target->value);
	}
	f->next = xasprintf("grep -rs '^%u:%u ' --include=io.latency /sys/fs/cgroup",
			    s->disk->info.major, s->disk->info.minor);
	return true;
}

/*
 * wbt holds any heavy writeback, and the disk stays full. It is a finding only if reads cannot meet
 * its target even on an idle disk, since it then cuts writeback further and further to no avail.
 */
static bool find_wbt(const struct subject *s, struct finding *f)
{
	const struct wait_row *row = most_held(s, CAUSE_WBT);
	int64_t target_us = setting_of(s, SETTING_WBT_LAT_US);
	struct service read = smallest_common(s, CLASS_READ);

	if (!row || target_us <= 0 || read.count < MIN_SAMPLES)
		return false;

	struct stretch held = held_stretch(s, CAUSE_WBT);
	SAMPLES reads = SAMPLES_WHERE(&s->all_samples, io->op_class == CLASS_READ);
	SAMPLES meanwhile =
		SAMPLES_WHERE(&reads, io->end_ns >= held.from_ns && io->end_ns <= held.until_ns);
	double fastest_ns = SAMPLES_QUANTILE(&reads, io->device_ns, 0.05);

	if (SAMPLES_SUM(&meanwhile, 1) < MIN_SAMPLES ||
	    MIN(fastest_ns, read.max_ns) <= (double)target_us * NS_PER_US)
		return false;

	SAMPLES writes = SAMPLES_WHERE(&s->all_samples, io->op_class == CLASS_WRITE &&
								io->end_ns >= held.from_ns &&
								io->end_ns <= held.until_ns);

	describe_held(s, f, row, CAUSE_WBT);
	f->op_class = CLASS_WRITE;
	f->summary =
		xasprintf("wbt throttles writeback: it aims at reads of %s, and the disk needs "
			  "%s for one.",
			  text_ns((double)target_us * NS_PER_US).s, text_ns(fastest_ns).s);
	add_evidence(f,
		     "While reads miss the target, wbt lets fewer and fewer writes into the disk. "
		     "A typical write made %.0f requests in flight, reads included.",
		     SAMPLES_MEDIAN(&writes, io->depth));
	blame(f, s, SETTING_WBT_LAT_US);
	f->next = command_to_set(s, SETTING_WBT_LAT_US, 0);
	return true;
}

bool find_controller(const struct subject *s, struct finding *f)
{
	return find_iocost(s, f) || find_iolatency(s, f) || find_wbt(s, f);
}
