/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Runs the rules, ranks what they find, and gives the verdict. */
#include "diagnose/rules.h"

/* The findings that say only where time goes, and so follow from any cause of queueing. */
#define QUEUEING "request-starvation queue-wait"

static const struct rule_def {
	const char *id;
	enum rank rank;
	enum phase phase; /* unless the rule sets another */
	rule_fn *fn;
	/* The findings that are its symptoms, on its own device or in the same stack. */
	const char *explains;
} rule_defs[] = {
	{ "stuck-io", RANK_FAULT, PHASE_Q2C, rule_stuck_io, "journal-wait" },
	{ "fs-frozen", RANK_FAULT, PHASE_Q2C, rule_fs_frozen, "" },
	{ "errors", RANK_FAULT, PHASE_Q2C, rule_errors, "" },
	{ "write-amplification", RANK_SOURCE, PHASE_Q2C, rule_write_amplification,
	  "stacked-delay" },
	{ "read-amplification", RANK_SOURCE, PHASE_Q2C, rule_read_amplification,
	  "splits " QUEUEING },
	{ "misaligned", RANK_SOURCE, PHASE_Q2C, rule_misaligned, "misaligned" },
	{ "throttled", RANK_LIMIT, PHASE_Q2C, rule_throttled, "dirty-throttled journal-wait" },
	{ "requeues", RANK_LIMIT, PHASE_REQUEUE, rule_requeues, QUEUEING },
	{ "scheduler-serializes", RANK_LIMIT, PHASE_Q2D, rule_scheduler_serializes,
	  "noisy-neighbour " QUEUEING },
	{ "slow-member", RANK_CULPRIT, PHASE_D2C, rule_slow_member,
	  "slow-device stacked-delay journal-wait " QUEUEING },
	{ "noisy-neighbour", RANK_CULPRIT, PHASE_Q2C, rule_noisy_neighbour,
	  "noisy-neighbour periodic-stall device-tail journal-wait " QUEUEING },
	{ "periodic-stall", RANK_CULPRIT, PHASE_D2C, rule_periodic_stall,
	  "periodic-stall degraded device-tail journal-wait" },
	{ "degraded", RANK_CULPRIT, PHASE_D2C, rule_degraded, "degraded journal-wait " QUEUEING },
	{ "dirty-throttled", RANK_CALLS, PHASE_Q2C, rule_dirty_throttled, QUEUEING },
	{ "journal-wait", RANK_CALLS, PHASE_Q2C, rule_journal_wait, "" },
	{ "flush-bound", RANK_CAUSE, PHASE_D2C, rule_flush, "" },
	{ "missed-merges", RANK_CAUSE, PHASE_Q2D, rule_missed_merges, QUEUEING },
	{ "splits", RANK_CAUSE, PHASE_Q2C, rule_splits, QUEUEING },
	{ "stacked-delay", RANK_CAUSE, PHASE_LAYER, rule_stacked, "" },
	{ "late-reap", RANK_SYMPTOM, PHASE_Q2C, rule_late_reap, "" },
	{ "request-starvation", RANK_SYMPTOM, PHASE_Q2G, rule_starvation, "" },
	{ "queue-wait", RANK_SYMPTOM, PHASE_Q2D, rule_queue_wait, "" },
	{ "slow-device", RANK_SYMPTOM, PHASE_D2C, rule_slow_device, "" },
	{ "device-tail", RANK_SYMPTOM, PHASE_D2C, rule_device_tail, "" },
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

static void finding_free(struct finding *f)
{
	free(f->summary);
	free(f->evidence);
	free(f->setting);
	free(f->value);
	free(f->next);
}

static double smallest_service_ns(const struct service_times *times)
{
	for (int size = 0; size < NR_SIZE_CLASSES; size++) {
		const struct service *read = &times->of_kind[kind_of(CLASS_READ, 0) + size];
		const struct service *write = &times->of_kind[kind_of(CLASS_WRITE, 0) + size];
		const struct service *commoner = read->count > write->count ? read : write;

		if (commoner->count >= MIN_SAMPLES / 2.0)
			return commoner->max_ns;
	}
	return 0;
}

static void subject_free(struct subject *s)
{
	samples_free(&s->all_samples);
	samples_free(&s->samples);
	free(s->sysfs);
	free(s->node);
}

static struct subject subject_of(const struct summary *summary, const struct device_summary *dev)
{
	const struct device_summary *disk = dev->disk;
	/* A capture is named after its file, so only the number is sure. */
	bool by_number = summary->input.by_range;
	AUTO_FREE char *name = by_number ? xasprintf("%u:%u", disk->info.major, disk->info.minor) :
					   shell_word(disk->info.name);
	struct subject s = {
		.summary = summary,
		.dev = dev,

		.disk = disk,
		.detectors = &dev->detectors,

		.sysfs = xasprintf(by_number ? "/sys/dev/block/%s" : "/sys/block/%s", name),
		.node = xasprintf(by_number ? "/dev/block/%s" : "/dev/%s", name),
		.is_waited_for = dev->synchronous_shares.all.count >= MIN_SAMPLES,
	};

	s.shares = s.is_waited_for ? &dev->synchronous_shares.all : &dev->shares.all;
	for (size_t i = 0; i < dev->nr_samples && !summary->only_slow; i++)
		samples_add(&s.all_samples, &dev->samples[i]);
	s.degradation = find_degradation(&s.all_samples);
	s.samples = SAMPLES_WHERE(&s.all_samples, !slowdown_covers(&s.degradation, io));
	s.service = service_times_learn(&s.samples);
	s.service_ns = smallest_service_ns(&s.service);
	return s;
}

static void examine(struct diagnosis *diagnosis, const struct subject *s)
{
	/* A partition's I/O is judged once, with its disk's if that is reported. */
	if (s->disk != s->dev && s->disk->info.role != ROLE_CARRIER)
		return;
	for (const struct rule_def *def = rule_defs; def < rule_defs + ARRAY_SIZE(rule_defs);
	     def++) {
		struct finding finding = {
			.id = def->id,
			.device = s->dev,
			.rank = def->rank,
			.op_class = NR_CLASSES,
			.phase = def->phase,
			.explains = def->explains,
			.from_ns = s->summary->start_ns,
			.until_ns = s->summary->end_ns,
		};

		if (def->fn(s, &finding))
			insert(diagnosis, &finding);
	}
}

static bool explains(const struct summary *summary, const struct finding *cause,
		     const struct finding *symptom)
{
	if (cause == symptom || !strstr(cause->explains, symptom->id) ||
	    cause->from_ns > symptom->until_ns || cause->until_ns < symptom->from_ns)
		return false;
	/* What shows on several layers of a stack belongs to the lowest. */
	if (cause->id == symptom->id)
		return lies_below(summary, cause->device, symptom->device);
	/* A small cause does not account for a large symptom. */
	if (cause->rank >= symptom->rank && cause->cost_ns * 2 < symptom->cost_ns)
		return false;
	return cause->device == symptom->device ||
	       lies_below(summary, cause->device, symptom->device);
}

/* A symptom of a named cause is part of that finding's evidence. */
static void absorb_symptoms(struct diagnosis *diagnosis, const struct summary *summary)
{
	struct finding *all = diagnosis->findings;

	for (size_t i = diagnosis->count; i-- > 0;) {
		struct finding *cause = all;

		while (cause < all + diagnosis->count && !explains(summary, cause, &all[i]))
			cause++;
		if (cause == all + diagnosis->count)
			continue;
		if (cause->id != all[i].id)
			add_evidence(cause, "It also shows as %s on %s.", all[i].id,
				     all[i].device->info.name);
		finding_free(&all[i]);
		memmove(&all[i], &all[i + 1], (--diagnosis->count - i) * sizeof(*all));
	}
}

static bool has_waits(const struct summary *summary, const struct device_summary *dev)
{
	FOR_EACH_PROGRAM(row, summary)
	if (row_is_on(&(struct subject){ .summary = summary, .dev = dev }, row))
		return true;
	return false;
}

struct diagnosis diagnose(const struct summary *summary)
{
	struct diagnosis diagnosis = { 0 };
	AUTO_FREE char *reservation = NULL;

	for (const struct device_summary *dev = summary->devices;
	     dev < summary->devices + summary->nr_devices; dev++) {
		if (dev->idle && !has_waits(summary, dev))
			continue;

		CLEANUP(subject_free) struct subject s = subject_of(summary, dev);

		examine(&diagnosis, &s);
		if (!diagnosis.count && !reservation)
			reservation = reservation_about(&s);
	}
	absorb_symptoms(&diagnosis, summary);
	diagnosis.verdict =
		verdict_of(summary, diagnosis.count ? diagnosis.findings : NULL, reservation);
	return diagnosis;
}

void diagnosis_free(struct diagnosis *diagnosis)
{
	for (size_t i = 0; i < diagnosis->count; i++)
		finding_free(&diagnosis->findings[i]);
	free(diagnosis->findings);
	free(diagnosis->verdict);
}
