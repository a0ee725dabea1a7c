/* SPDX-License-Identifier: GPL-2.0-or-later */
/* I/O that hangs, fails or is refused. */
#include "diagnose/rules.h"
#include "model/io.h"

#define STUCK_NS NS_PER_S
#define STUCK_OVER_P99 3
#define MIN_REQUEUED 5
#define REQUEUED_SHARE 0.1
#define REQUEUED_MIN_NS (100 * NS_PER_US)

#define READ_THE_LOG "dmesg -T --level=err,warn | tail -n 20"

bool rule_stuck_io(const struct subject *s, struct finding *f)
{
	const struct device_summary *dev = s->dev;
	const struct io_open *oldest = dev->oldest_open ? &dev->oldest_open->io : NULL;
	uint64_t usual_ns = MAX(dev->phases[PHASE_Q2C].p99, dev->phases[PHASE_D2C].p99);
	uint64_t limit_ns = MAX(STUCK_NS, STUCK_OVER_P99 * usual_ns);
	uint64_t end_ns = s->dev->removed_ns ?: s->summary->end_ns;
	uint64_t age_ns = oldest ? end_ns - MIN(end_ns, oldest->since_ns) : 0;
	uint64_t older =
		MIN(dev->iostat.in_flight_unseen, s->dev->diskstats.first.field[DS_IN_FLIGHT]);

	/* Young I/O whose events were dropped is unseen too. */
	if (s->summary->duration_ns < limit_ns || s->summary->loss.dropped_events)
		older = 0;

	if ((age_ns < limit_ns && !older) || s->summary->input.absent & BIT(EV_COMPLETE))
		return false;
	f->cost_ns = (double)(older ? s->summary->duration_ns : age_ns) * dev->counts.unfinished;
	f->summary = xasprintf("I/O is stuck: some has not finished after %s%s.",
			       older ? "more than " : "",
			       text_ns(older ? s->summary->duration_ns : age_ns).s);
	add_evidence(f, "Unfinished at the end: %" PRIu64 ".", dev->counts.unfinished);
	if (older)
		add_evidence(f, "The kernel has had %" PRIu64 " in flight since before the trace.",
			     older);
	if (oldest && age_ns >= limit_ns) {
		AUTO_FREE char *place = oldest->bytes && oldest->op != OP_PASSTHROUGH ?
						xasprintf(" at sector %" PRIu64, oldest->sector) :
						NULL;

		add_evidence(
			f, "The oldest traced, a %s%s, was last %s.",
			oldest->op == OP_PASSTHROUGH ?
				"passthrough command" :
				class_names[op_classify(oldest->op, oldest->flags, oldest->bytes)],
			place ?: "", open_stage_name(oldest->last_event));
	}
	f->next = xasprintf("cat %s/inflight; " READ_THE_LOG, s->sysfs);
	return true;
}

bool rule_errors(const struct subject *s, struct finding *f)
{
	const struct detectors *detectors = s->detectors;
	uint64_t total = MAX(s->dev->counts.requests, detectors->failures);

	if (!detectors->failures)
		return false;
	/* An error climbs the stack, so the lowest device that has it goes first. */
	f->cost_ns = !s->dev->info.nr_lower;
	f->summary =
		xasprintf("I/O fails: %" PRIu64 " of %" PRIu64 " requests, first with %s (%s).",
			  detectors->failures, total, error_name(detectors->first_error),
			  error_meaning(detectors->first_error));
	add_evidence(f, "%s of the requests ended in an error.",
		     text_percent(detectors->failures, total).s);
	if (detectors->first_failed_sector != UINT64_MAX)
		add_evidence(f, "The first was at sector %" PRIu64 ".",
			     detectors->first_failed_sector);
	f->next = xstrdup(READ_THE_LOG);
	return true;
}

bool rule_requeues(const struct subject *s, struct finding *f)
{
	const struct dist *retry = &s->dev->phases[PHASE_REQUEUE];
	double fraction = share_fraction(s->shares, SHARE_REQUEUED);
	uint64_t refused = s->dev->counters[COUNTER_DRIVER_REJECTED];
	uint64_t timeouts = s->dev->counters[COUNTER_DRIVER_TIMEOUT];
	int64_t depth = setting_of(s, SETTING_DEVICE_DEPTH);

	/* Others wait behind a request that is retried, so its own time is not all of the cost. */
	fraction = MAX(fraction, share_fraction(&s->dev->shares.tail, SHARE_REQUEUED) / 5);
	if (s->shares->count < MIN_SAMPLES || retry->count < MIN_REQUEUED ||
	    retry->count * 1000 < s->dev->counts.requests || retry->mean < REQUEUED_MIN_NS ||
	    fraction < REQUEUED_SHARE)
		return false;
	f->cost_ns = share_cost_ns(s, SHARE_REQUEUED);
	f->summary = xasprintf("The driver sends requests back; retries take %s of the time.",
			       percent(share_fraction(s->shares, SHARE_REQUEUED)).s);
	add_evidence(f,
		     "%" PRIu64 " of %" PRIu64 " requests were requeued, %" PRIu64
		     " times in all, and each lost %s. The last attempt took %s.",
		     s->dev->raw->requeued, s->dev->counts.requests, s->dev->counts.requeues,
		     text_ns(retry->mean).s, text_ns(s->dev->phases[PHASE_D2C].mean).s);
	if (refused)
		add_evidence(f, "The host adapter refused %" PRIu64 " commands.", refused);
	if (timeouts)
		add_evidence(f, "%" PRIu64 " commands timed out.", timeouts);
	/* A lower depth can only help if the depth was used. */
	if (depth > 1 && s->dev->in_flight.max > 2) {
		blame(f, s, SETTING_DEVICE_DEPTH);
		f->next = command_to_set(s, SETTING_DEVICE_DEPTH, s->dev->in_flight.max / 2);
	} else {
		f->next = xstrdup(READ_THE_LOG);
	}
	return true;
}
