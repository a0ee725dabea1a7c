/* SPDX-License-Identifier: GPL-2.0-or-later */
/* More requests than the work needs. */
#include "diagnose/rules.h"

#define UNMERGED_REQUESTS 0.5
#define WAITING_SHARE 0.25
#define SPLIT_BYTES 0.5
#define SPLIT_PIECES 4
#define SMALL_PIECE_BYTES (32U << 10)
#define SPLIT_WAIT_NS NS_PER_MS

bool rule_missed_merges(const struct subject *s, struct finding *f)
{
	const struct detectors *detectors = s->detectors;
	uint64_t requests = s->dev->ops[CLASS_READ].requests + s->dev->ops[CLASS_WRITE].requests;
	double waiting = share_fraction(s->shares, SHARE_GET_REQUEST) +
			 share_fraction(s->shares, SHARE_QUEUED);
	bool forbidden = setting_of(s, SETTING_NOMERGES) > 0;

	/* Pairs are counted as they leave, so where merging works, a few always remain. */
	if (detectors->unmerged < MIN_SAMPLES ||
	    detectors->unmerged < UNMERGED_REQUESTS * requests ||
	    s->dev->counts.merges > detectors->unmerged || (waiting < WAITING_SHARE && !forbidden))
		return false;
	f->cost_ns = waiting * s->shares->total_ns * s->shares->count;
	f->summary = xasprintf("Neighbouring I/Os are not merged%s.",
			       forbidden ? ", because merging is turned off" : "");
	add_evidence(f,
		     "%s of the requests, of %s each, began where the one before ended and waited "
		     "beside it, yet went to the device apart. There were %" PRIu64
		     " merges. Waiting for a request and for dispatch takes %s of the time.",
		     text_percent(detectors->unmerged, requests).s,
		     text_bytes((double)detectors->unmerged_bytes / detectors->unmerged).s,
		     s->dev->counts.merges, percent(waiting).s);
	if (forbidden || !*s->dev->info.scheduler) {
		blame(f, s, SETTING_NOMERGES);
		f->next = command_to_set(s, SETTING_NOMERGES, 0);
	} else {
		blame_scheduler(f, s);
		f->next = command_to_schedule(s, has_scheduler(s, "mq-deadline") ? "bfq" :
										   "mq-deadline");
	}
	return true;
}

static void blame_size_limit(const struct subject *s, struct finding *f)
{
	int64_t most_kb = setting_of(s, SETTING_MAX_SECTORS_KB);
	int64_t hardware_kb = setting_of(s, SETTING_MAX_HW_SECTORS_KB);
	int64_t bio_kb = (s->detectors->split_bytes / s->detectors->split_bios + 1023) >> 10;
	/* A limit is rounded down to whole blocks. */
	bool reached = (int64_t)(s->dev->request_sizes.max >> 10) + 4 > most_kb;

	blame(f, s, reached ? SETTING_MAX_SECTORS_KB : SETTING_MAX_SEGMENTS);
	if (reached && hardware_kb > most_kb)
		f->next = command_to_set(s, SETTING_MAX_SECTORS_KB,
					 MIN(hardware_kb, MAX(bio_kb, 2 * most_kb)));
	else
		f->next = xasprintf("grep . %s/queue/{max_*,chunk_sectors}", s->sysfs);
}

bool rule_splits(const struct subject *s, struct finding *f)
{
	const struct detectors *detectors = s->detectors;
	uint64_t bytes = s->dev->ops[CLASS_READ].bytes + s->dev->ops[CLASS_WRITE].bytes;

	if (detectors->split_bios < MIN_SAMPLES || detectors->split_bytes < SPLIT_BYTES * bytes ||
	    detectors->split_pieces < SPLIT_PIECES * detectors->split_bios)
		return false;

	double piece_bytes = (double)detectors->split_bytes / detectors->split_pieces;
	double wait_ns = (double)detectors->split_wait_ns / detectors->split_bios;
	double q2c_ns = (double)detectors->split_q2c_ns / detectors->split_bios;
	int64_t pool = setting_of(s, SETTING_NR_REQUESTS);
	/* Large I/O is always cut. That hurts if one bio's pieces cannot all be in flight. */
	bool overflows =
		detectors->split_pieces > (uint64_t)s->dev->in_flight.max * detectors->split_bios ||
		(pool > 0 && detectors->split_pieces > (uint64_t)pool * detectors->split_bios);

	if (piece_bytes > SMALL_PIECE_BYTES &&
	    !(overflows && wait_ns >= SPLIT_WAIT_NS && wait_ns >= WAITING_SHARE * q2c_ns))
		return false;
	f->cost_ns = detectors->split_wait_ns;
	f->summary = xasprintf("Each I/O is cut into %.0f requests of %s.",
			       (double)detectors->split_pieces / detectors->split_bios,
			       text_bytes(piece_bytes).s);
	add_evidence(
		f,
		"%" PRIu64 " bios of %s were split. One took %s, of which %s passed before its "
		"last piece was issued; the device took %s for a request.",
		detectors->split_bios,
		text_bytes((double)detectors->split_bytes / detectors->split_bios).s,
		text_ns(q2c_ns).s, text_ns(wait_ns).s, text_ns(s->dev->phases[PHASE_D2C].mean).s);
	blame_size_limit(s, f);
	return true;
}
