/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Runs the rules, ranks what they find, and gives the verdict. */
#include "diagnose/rules.h"

#define MOSTLY_CACHED 0.9

static const struct rule_def {
	const char *id;
	enum rank rank;
	rule_fn *fn;
} rule_defs[] = {
	{ "stuck-io", RANK_FAULT, rule_stuck_io },
	{ "errors", RANK_FAULT, rule_errors },
	{ "write-amplification", RANK_SOURCE, rule_write_amplification },
	{ "throttled", RANK_CAUSE, rule_throttled },
	{ "requeues", RANK_CAUSE, rule_requeues },
	{ "flush-bound", RANK_CAUSE, rule_flush },
	{ "missed-merges", RANK_CAUSE, rule_missed_merges },
	{ "splits", RANK_CAUSE, rule_splits },
	{ "scheduler-serializes", RANK_CAUSE, rule_scheduler_serializes },
	{ "stacked-delay", RANK_CAUSE, rule_stacked },
	{ "late-reap", RANK_SYMPTOM, rule_late_reap },
	{ "request-starvation", RANK_SYMPTOM, rule_starvation },
	{ "queue-wait", RANK_SYMPTOM, rule_queue_wait },
	{ "slow-device", RANK_SYMPTOM, rule_slow_device },
	{ "device-tail", RANK_SYMPTOM, rule_device_tail },
};

static bool goes_before(const struct finding *a, const struct finding *b)
{
	return a->rank != b->rank ? a->rank < b->rank : a->cost_ns > b->cost_ns;
}

static void insert(struct diagnosis *diagnosis, const struct finding *finding)
{
	size_t at = diagnosis->count++;
	struct finding *all = xreallocarray(diagnosis->findings, diagnosis->count, sizeof(*all));

	for (; at && goes_before(finding, &all[at - 1]); at--)
		all[at] = all[at - 1];
	all[at] = *finding;
	diagnosis->findings = all;
}

static void examine(struct diagnosis *diagnosis, const struct summary *summary,
		    const struct device_summary *dev)
{
	const struct device_summary *disk = dev->disk;
	/* A capture is named after its file, so only the number is sure. */
	bool by_number = summary->input.by_range;
	AUTO_FREE char *name = by_number ? xasprintf("%u:%u", disk->info.major, disk->info.minor) :
					   shell_word(disk->info.name);
	AUTO_FREE char *sysfs = xasprintf(by_number ? "/sys/dev/block/%s" : "/sys/block/%s", name);
	AUTO_FREE char *node = xasprintf(by_number ? "/dev/block/%s" : "/dev/%s", name);
	struct subject subject = {
		summary, dev, disk, &dev->detectors, &dev->shares.all, sysfs, node,
	};

	/* A partition's I/O is judged once, with its disk's if that is reported. */
	if (dev->idle || (disk != dev && disk->info.role != ROLE_CARRIER))
		return;
	for (const struct rule_def *def = rule_defs; def < rule_defs + ARRAY_SIZE(rule_defs);
	     def++) {
		struct finding finding = { .id = def->id, .device = dev, .rank = def->rank };

		if (def->fn(&subject, &finding))
			insert(diagnosis, &finding);
	}
}

static uint64_t samples_of(const struct device_summary *dev)
{
	return MAX(dev->phases[PHASE_Q2C].count, dev->phases[PHASE_D2C].count);
}

/* The jobs' operations, and how many of them the page cache served. */
struct cache_use {
	uint64_t ios, cached;
	double total_ns;
};

static struct cache_use cache_use_of(const struct summary *summary)
{
	struct cache_use use = { .cached = summary->budgets.cached };

	for (size_t i = 0; i < summary->budgets.count; i++) {
		for (int op_class = 0; op_class < NR_JOB_DIRECTIONS; op_class++) {
			const struct job_direction *direction =
				&summary->jobs.jobs[i].directions[op_class];

			use.ios += direction->ios;
			use.total_ns += direction->times[JOB_LAT].mean * direction->ios;
		}
	}
	return use;
}

/* The budget has only the I/O that waited for a device, so its mean is not that of the jobs. */
static char *cached_verdict(const char *opening, const struct summary *summary)
{
	const struct share_means *all = &summary->shares.all;
	struct cache_use use = cache_use_of(summary);
	enum share largest = share_largest(all);
	AUTO_FREE char *rest =
		!summary->shares_of_jobs ?
			xstrdup("") :
			xasprintf(
				" One that waits for the device takes %s, and %s of that goes %s.",
				text_ns(all->total_ns).s, percent(share_fraction(all, largest)).s,
				share_defs[largest].phrase);

	return xasprintf("%s: an I/O takes %s, and the page cache served %" PRIu64 " of %" PRIu64
			 ".%s",
			 opening, text_ns(use.total_ns / use.ios).s, use.cached, use.ios, rest);
}

static char *quiet_verdict(const struct summary *summary)
{
	const struct share_means *all = &summary->shares.all;
	const struct device_summary *dev = summary->busiest;

	if (!dev && summary->budgets.cached)
		return cached_verdict("No I/O reached the device", summary);
	if (!dev)
		return xstrdup(summary->nr_devices ? "No I/O to judge." : "Nothing was traced.");

	bool few = samples_of(dev) < MIN_SAMPLES;
	/* Only a whole view can show health. */
	bool whole = all->count && !summary->loss.serious && !summary->selection &&
		     !summary->input.absent && !summary->jobs.pauses.count;
	const char *opening = few ? "Too little I/O to judge" : whole ? "Healthy" : "No finding";
	enum share largest = share_largest(all);
	const struct dist *whole_time = &dev->phases[all->count ? PHASE_Q2C : PHASE_D2C];

	if (!few && whole_time->max >= MAX(STALL_MIN_NS, STALL_OVER_P50 * whole_time->p50))
		return xasprintf("No finding, but a stall: an I/O on %s took %s, and most take %s.",
				 dev->info.name, text_ns(whole_time->max).s,
				 text_ns(whole_time->p50).s);
	if (summary->budgets.cached)
		return cached_verdict(opening, summary);
	if (all->count)
		return xasprintf("%s: an I/O takes %s, and %s of that goes %s.", opening,
				 text_ns(all->total_ns).s, percent(share_fraction(all, largest)).s,
				 share_defs[largest].phrase);
	if (dev->phases[PHASE_D2C].count)
		return xasprintf(
			"%s: a request takes %s in the device; what came before is not known.",
			opening, text_ns(dev->phases[PHASE_D2C].mean).s);
	return xstrdup("No I/O was timed, so there is nothing to judge.");
}

/* It comes first, since the rates are wrong by that much whatever else is found. */
static char *after_pauses(const struct job_pauses *pauses, const char *verdict)
{
	return xasprintf("iolat fell behind, and paused the load for %s of its time. %s",
			 percent(pauses->share).s, verdict);
}

struct diagnosis diagnose(const struct summary *summary)
{
	struct diagnosis diagnosis = { 0 };

	for (size_t i = 0; i < summary->nr_devices; i++)
		examine(&diagnosis, summary, &summary->devices[i]);
	if (diagnosis.count)
		diagnosis.verdict = xasprintf("%s: %s", diagnosis.findings->device->info.name,
					      diagnosis.findings->summary);
	else
		diagnosis.verdict = quiet_verdict(summary);

	struct cache_use cache = cache_use_of(summary);

	/* A finding is about the device, which little of such a load reaches. */
	if (diagnosis.count && cache.cached > MOSTLY_CACHED * cache.ios) {
		AUTO_FREE char *opening = xasprintf("%s For the jobs", diagnosis.verdict);

		free(diagnosis.verdict);
		diagnosis.verdict = cached_verdict(opening, summary);
	}
	if (summary->jobs.pauses.count) {
		AUTO_FREE char *rest = diagnosis.verdict;

		diagnosis.verdict = after_pauses(&summary->jobs.pauses, rest);
	}
	return diagnosis;
}

void diagnosis_free(struct diagnosis *diagnosis)
{
	for (size_t i = 0; i < diagnosis->count; i++) {
		struct finding *f = &diagnosis->findings[i];

		free(f->summary);
		free(f->evidence);
		free(f->setting);
		free(f->value);
		free(f->next);
	}
	free(diagnosis->findings);
	free(diagnosis->verdict);
}
