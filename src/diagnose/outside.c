/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Time that is lost outside the block layer: before Q, and after the completion. */
#include "diagnose/rules.h"

#define HELD_SHARE 0.25
#define MIN_HELD 5
#define NEAR_LIMIT 0.85
#define MIN_LIMITED_NS (500 * NS_PER_MS)
#define REAP_SHARE 0.5
#define LATE_REAP_NS (2 * NS_PER_MS)
#define BUSY_CPU_PERCENT 25

static bool binds(const struct io_limit *limit, const char *cgroup)
{
	size_t len = strlen(limit->cgroup);

	if (strncmp(cgroup, limit->cgroup, len) != 0)
		return false;
	return !cgroup[len] || (!limit->version_1 && (len == 1 || cgroup[len] == '/'));
}

/* The I/O under one cgroup's limits, and the one of those that it comes nearest to. */
struct usage {
	const struct io_limit *limit; /* NULL if held bios are all that is known */
	const char *cgroup;
	struct owners_totals totals;
	uint64_t bios;
	double q2c_ns;	 /* the sum */
	double fraction; /* of the limit */
	enum op_class op_class;
	bool in_bytes;
};

static void add_row(struct usage *usage, const struct owners_row *row)
{
	owners_totals_add(&usage->totals, &row->totals);
	usage->bios += row->bios;
	usage->q2c_ns += row->q2c.mean * row->q2c.count;
}

static uint64_t span_ns(const struct usage *usage)
{
	return usage->totals.last_ns - MIN(usage->totals.last_ns, usage->totals.first_ns);
}

static uint64_t limit_value(const struct usage *usage)
{
	return (usage->in_bytes ? usage->limit->bytes : usage->limit->ios)[usage->op_class];
}

static struct usage usage_under(const struct io_limit *limit, const struct owners_rows *cgroups)
{
	struct usage usage = { .limit = limit, .cgroup = limit->cgroup };

	for (size_t i = 0; i < cgroups->count; i++)
		if (binds(limit, cgroups->row[i].cgroup))
			add_row(&usage, &cgroups->row[i]);

	struct usage nearest = usage;

	for (int i = 0; i < 4 && span_ns(&usage); i++) {
		usage.op_class = i / 2;
		usage.in_bytes = i % 2;

		double used =
			(usage.in_bytes ? usage.totals.bytes : usage.totals.bios)[usage.op_class];

		if (!limit_value(&usage))
			continue;
		usage.fraction = used * NS_PER_S / span_ns(&usage) / limit_value(&usage);
		if (usage.fraction > nearest.fraction)
			nearest = usage;
	}
	return nearest;
}

static bool is_throttled(const struct subject *s, const struct usage *usage)
{
	const struct owners_totals *totals = &usage->totals;

	if (usage->bios < MIN_SAMPLES)
		return false;
	if (s->summary->trace.features & FEATURE_THROTTLE)
		return totals->held_bios >= MIN_HELD &&
		       totals->held_ns >= HELD_SHARE * (totals->held_ns + usage->q2c_ns);
	return usage->fraction >= NEAR_LIMIT && span_ns(usage) >= MIN_LIMITED_NS;
}

static void blame_limit(struct finding *f, const struct subject *s, const struct usage *usage)
{
	AUTO_FREE char *path = shell_word(strcmp(usage->cgroup, "/") ? usage->cgroup : "");
	const char *unit = usage->in_bytes ? "bps" : "iops", *op = class_names[usage->op_class];
	double rate = usage->fraction * limit_value(usage);
	bool version_1 = usage->limit->version_1;
	AUTO_FREE char *key = version_1 ? xasprintf("blkio.throttle.%s_%s_device", op, unit) :
					  xasprintf("%c%s", *op, unit);

	add_evidence(f, "Its %ss ran at %s%s, which is %s of the limit.", op,
		     usage->in_bytes ? text_bytes(rate).s : text_rate(rate).s,
		     usage->in_bytes ? "/s" : " IOPS", percent(usage->fraction).s);
	f->setting = xasprintf("%s%s of %s", version_1 ? "" : "io.max ", key, usage->cgroup);
	f->value = xasprintf("%" PRIu64, limit_value(usage));
	if (version_1)
		f->next = xasprintf("echo %u:%u 0 >/sys/fs/cgroup/blkio%s/%s", s->disk->info.major,
				    s->disk->info.minor, path, key);
	else
		f->next = xasprintf("echo %u:%u %s=max >/sys/fs/cgroup%s/io.max",
				    s->disk->info.major, s->disk->info.minor, key, path);
}

static struct usage most_throttled(const struct subject *s)
{
	const struct owners_rows *cgroups = &s->dev->owners[OWNERS_BY_CGROUP];
	struct usage worst = { 0 };

	for (size_t i = 0; i < s->disk->nr_limits; i++) {
		struct usage usage = usage_under(&s->disk->limits[i], cgroups);

		if (is_throttled(s, &usage) && usage.fraction > worst.fraction)
			worst = usage;
	}
	/* Its limits may have been set after they were read, or be out of sight. */
	for (size_t i = 0; i < cgroups->count && !worst.limit; i++) {
		struct usage usage = { .cgroup = cgroups->row[i].cgroup };

		add_row(&usage, &cgroups->row[i]);
		if (is_throttled(s, &usage) && usage.totals.held_ns > worst.totals.held_ns)
			worst = usage;
	}
	return worst;
}

bool rule_throttled(const struct subject *s, struct finding *f)
{
	struct usage usage = most_throttled(s);

	if (!usage.cgroup)
		return find_controller(s, f);

	const char *cgroup = *usage.cgroup ? usage.cgroup : "(unnamed)";
	uint64_t held_ns = usage.totals.held_ns;

	/* At its limit, at least one bio is held all the time. */
	f->cost_ns = held_ns ?: span_ns(&usage);
	if (held_ns) {
		f->summary = xasprintf("cgroup %s is throttled, which takes %s of its I/O's time.",
				       cgroup, text_percent(held_ns, held_ns + usage.q2c_ns).s);
		add_evidence(f,
			     "%" PRIu64 " of its %" PRIu64 " bios were held before Q, for %s each.",
			     usage.totals.held_bios, usage.bios,
			     text_ns((double)held_ns / usage.totals.held_bios).s);
	} else {
		f->summary = xasprintf("cgroup %s is throttled: it runs at its limit.", cgroup);
		add_evidence(
			f, "The wait comes before Q, and this kernel does not let iolat time it.");
	}
	add_evidence(f, "From Q on, a bio took %s.", text_ns(usage.q2c_ns / usage.bios).s);
	if (usage.limit)
		blame_limit(f, s, &usage);
	else
		f->next = xasprintf("grep -rs '^%u:%u ' --include=io.max /sys/fs/cgroup",
				    s->disk->info.major, s->disk->info.minor);
	return true;
}

/* A thread that is busy with its other I/Os reaps late too, and that is its own doing. */
static bool reaps_late(const struct job_summary *job, const struct budget *budget)
{
	const struct dist *reap = &budget->parts[BUDGET_REAP];

	return reap->count >= MIN_SAMPLES && reap->mean >= LATE_REAP_NS &&
	       reap->mean >= REAP_SHARE * budget->lat_ns &&
	       job->cpu.user_percent + job->cpu.system_percent < BUSY_CPU_PERCENT;
}

bool rule_late_reap(const struct subject *s, struct finding *f)
{
	const struct summary *summary = s->summary;
	const struct job_summary *job = NULL;
	const struct budget *budget = NULL;

	for (size_t i = 0; s->dev == summary->busiest && i < summary->budgets.count; i++) {
		for (int dir = CLASS_READ; i < summary->jobs.count && dir <= CLASS_WRITE; dir++) {
			const struct budget *candidate =
				&summary->jobs.jobs[i].directions[dir].budget;
			const struct dist *reap = &candidate->parts[BUDGET_REAP];

			if (!reaps_late(&summary->jobs.jobs[i], candidate) ||
			    reap->mean * reap->count <= f->cost_ns)
				continue;
			f->cost_ns = reap->mean * reap->count;
			job = &summary->jobs.jobs[i];
			budget = candidate;
		}
	}
	if (!job)
		return false;

	double reap_ns = budget->parts[BUDGET_REAP].mean;

	f->summary = xasprintf("Finished I/O waits for the program, which takes %s of the time.",
			       text_percent(reap_ns, budget->lat_ns).s);
	add_evidence(
		f,
		"Job %s reaped an I/O %s after it had completed; the device took %s. The job "
		"ran for only %s of the time, so it was kept off its CPU, or waited for a batch.",
		job->info.name, text_ns(reap_ns).s, text_ns(budget->parts[BUDGET_DEVICE].mean).s,
		text_percent(job->cpu.user_ns + job->cpu.system_ns, job->cpu.thread_ns).s);
	f->next = xstrdup("ps -eLo psr,cls,rtprio,pcpu,comm --sort=-pcpu | head");
	return true;
}
