/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The report's first line: the first finding, or else what was examined and what it showed. */
#include "diagnose/rules.h"

#define MOSTLY_CACHED 0.9
#define LARGE_IO_BYTES (256U << 10)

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

/* "takes 1.2 ms, and 80% of that goes to the device" */
static char *where_time_goes(const struct share_means *means)
{
	enum share largest = share_largest(means);

	return xasprintf("takes %s, and %s of that goes %s", text_ns(means->total_ns).s,
			 percent(share_fraction(means, largest)).s, share_defs[largest].phrase);
}

/* The budget has only the I/O that waited for a device, so its mean is not that of the jobs. */
static char *cached_verdict(const char *opening, const struct summary *summary)
{
	struct cache_use use = cache_use_of(summary);
	AUTO_FREE char *where = where_time_goes(&summary->shares.all);
	AUTO_FREE char *rest = summary->shares_of_jobs ?
				       xasprintf(" One that waits for the device %s.", where) :
				       xstrdup("");

	return xasprintf("%s: an I/O takes %s, and the page cache served %" PRIu64 " of %" PRIu64
			 ".%s",
			 opening, text_ns(use.total_ns / use.ios).s, use.cached, use.ios, rest);
}

static uint64_t nr_timed(const struct device_summary *dev)
{
	return MAX(dev->phases[PHASE_Q2C].count, dev->phases[PHASE_D2C].count);
}

/*
 * A copy has small I/Os too, which wait for all that it sent before: its last one, and the writes
 * of the journal and of metadata. A program that waits for those is judged by its calls.
 */
static bool is_part_of_copy(const struct sample *io)
{
	enum file_kind kind = file_kind_of(io->owner.file);
	uint64_t wait_ns = sample_wait_ns(io);

	if (io->bytes > LARGE_IO_BYTES)
		return true;
	if (io->bytes_ahead * OWN_NS_PER_BYTE < wait_ns || io->nr_overtaking * 8 > io->nr_ahead)
		return false;
	return (io->others_ns - io->siblings_ns) * 2 < wait_ns ||
	       (io->op_class == CLASS_WRITE && (kind == FILE_JOURNAL || kind == FILE_METADATA));
}

static char *describe_stall(const struct subject *s)
{
	const struct device_summary *dev = s->dev;
	const struct dist *whole =
		&dev->phases[dev->phases[PHASE_Q2C].count ? PHASE_Q2C : PHASE_D2C];
	double longest_ns = whole->max, usual_ns = whole->p50;
	bool has_background = s->is_waited_for && s->shares->count < whole->count;

	/*
	 * Background writes may queue for long without holding anyone up, and so may a large copy.
	 */
	if (s->all_samples.count && (has_background || dev->bio_sizes.max > LARGE_IO_BYTES)) {
		SAMPLES waited =
			SAMPLES_WHERE(&s->all_samples, io->synchronous || !s->is_waited_for);

		longest_ns = SAMPLES_QUANTILE(
			&waited, is_part_of_copy(io) ? io->silent_ns : sample_wait_ns(io), 1);
		usual_ns = SAMPLES_MEDIAN(&waited, sample_wait_ns(io));
	}
	if (nr_timed(dev) < MIN_SAMPLES ||
	    longest_ns < MAX(STALL_MIN_NS, STALL_OVER_P50 * usual_ns))
		return NULL;
	return xasprintf("No finding, but a stall: %s I/O on %s took %s, and most take %s.",
			 has_background ? "a synchronous" : "an", s->dev->info.name,
			 text_ns(longest_ns).s, text_ns(usual_ns).s);
}

static char *describe_silence(const struct subject *s)
{
	uint64_t silent_ns = longest_silence_ns(s);

	if (!silent_ns)
		return NULL;
	return xasprintf("No finding, but a stall: %s answered nothing for %s, with I/O in flight.",
			 s->dev->info.name, text_ns(silent_ns).s);
}

static char *describe_slowdown(const struct subject *s)
{
	struct slowdown slow = find_slowdown(&s->all_samples);

	if (!slow.lost_ns)
		return NULL;
	return xasprintf(
		"No finding, but a slowdown: %s %s %s %s, a %s on %s took %s instead of %s.",
		slow.nr_stretches > 1 ? "at times between" : "from",
		text_ns(summary_trace_s(s->summary, slow.from_ns) * NS_PER_S).s,
		slow.nr_stretches > 1 ? "and" : "to",
		text_ns(summary_trace_s(s->summary, slow.until_ns) * NS_PER_S).s,
		class_names[slow.op_class], s->dev->info.name, text_ns(slow.slow_ns).s,
		text_ns(slow.usual_ns).s);
}

static char *describe_lag(const struct subject *s)
{
	struct slowdown lag = find_lag(s);

	if (!lag.lost_ns)
		return NULL;
	return xasprintf("No finding, but %s lags behind the other members of %s: a %s takes it %s "
			 "against %s, with more in flight.",
			 s->dev->info.name, lag.array->info.name, class_names[lag.op_class],
			 text_ns(lag.slow_ns).s, text_ns(lag.usual_ns).s);
}

/* Under a load that is always deep, a slow device and a long queue look the same. */
static char *describe_unknown_service(const struct subject *s)
{
	for (int op_class = CLASS_READ; op_class <= CLASS_WRITE && !s->dev->info.nr_lower;
	     op_class++) {
		struct service service = smallest_common(s, op_class);

		if (service_is_known(&service) || service.usual_bytes > LARGE_IO_BYTES ||
		    !exceeds_limit(s, &service, service.max_ns))
			continue;
		return xasprintf(
			"No finding: a %s on %s takes %s with %.0f in flight, and the trace "
			"cannot tell how much of that is the wait behind the others.",
			class_names[op_class], s->dev->info.name, text_ns(service.usual_ns).s,
			service.usual_depth);
	}
	return NULL;
}

char *reservation_about(const struct subject *s)
{
	return describe_stalled_call(s)	    ?:
		       describe_stall(s)    ?:
		       describe_silence(s)  ?:
		       describe_slowdown(s) ?:
		       describe_lag(s)	    ?:
					      describe_unknown_service(s);
}

/* What "Healthy" rests on. */
static char *describe_examination(const struct summary *summary)
{
	const struct device_summary *busiest = summary->busiest;
	uint64_t ios = 0;
	size_t nr_targets = 0;
	bool has_members = false;

	for (size_t i = 0; i < summary->nr_devices; i++) {
		const struct device_summary *dev = &summary->devices[i];
		const struct device_info *info = &dev->info;
		const struct device_summary *disk = summary_device(summary, info->disk);

		has_members |= !dev->idle && info->nr_lower > 1;
		if (dev->idle || info->role != ROLE_TARGET || (disk && disk != dev))
			continue;
		ios += nr_timed(dev);
		nr_targets++;
	}

	AUTO_FREE char *where =
		nr_targets > 1 ? xasprintf("%zu devices", nr_targets) : xstrdup(busiest->info.name);

	return xasprintf(
		" Examined: %" PRIu64 " I/Os on %s in %s, for errors, stalls, slowdowns%s and "
		"waits behind other programs.%s",
		ios, where, text_ns(summary->duration_ns).s, has_members ? ", slow members" : "",
		reads_before_writing(summary, busiest) ?
			" Small writes to this array read old data and parity first "
			"(read-modify-write), so each waits for its members twice." :
			"");
}

static char *verdict_without_finding(const struct summary *summary)
{
	const struct device_summary *dev = summary->busiest;
	const struct share_means *all = &summary->shares.all;
	const struct share_means *waited = &summary->synchronous_shares.all;

	if (!dev && summary->budgets.cached)
		return cached_verdict("No I/O reached the device", summary);
	if (!dev)
		return xstrdup(summary->nr_devices ? "No I/O to judge." : "Nothing was traced.");

	bool few = nr_timed(dev) < MIN_SAMPLES;
	/* Only a whole view can show health. */
	bool whole = all->count && !summary->loss.serious && !summary->selection &&
		     !summary->input.absent && !summary->input.missing_files &&
		     !*summary->input.hole && !summary->jobs.pauses.count &&
		     !jobs_unfaithful_replay(&summary->jobs);
	const char *opening = few ? "Too little I/O to judge" : whole ? "Healthy" : "No finding";
	bool mixed = summary_is_mixed(summary);

	if (summary->budgets.cached)
		return cached_verdict(opening, summary);
	if (all->count) {
		AUTO_FREE char *where = where_time_goes(mixed ? waited : all);
		AUTO_FREE char *examined = whole && !few ? describe_examination(summary) : NULL;
		AUTO_FREE char *calls =
			summary->shares_of_jobs ? NULL : describe_main_calls(summary);

		return xasprintf("%s: %s%s%s I/O %s.%s", opening, calls ?: "", calls ? " A" : "a",
				 mixed ? " synchronous" : "n", where, examined ?: "");
	}
	if (dev->phases[PHASE_D2C].count)
		return xasprintf(
			"%s: a request takes %s in the device; what came before is not known.",
			opening, text_ns(dev->phases[PHASE_D2C].mean).s);
	return xstrdup("No I/O was timed, so there is nothing to judge.");
}

static char *verdict_of_trace(const struct summary *summary, const struct finding *first,
			      const char *reservation)
{
	struct cache_use cache = cache_use_of(summary);

	if (!first)
		return reservation ? xstrdup(reservation) : verdict_without_finding(summary);

	const char *name = first->device->info.name;

	if (first->about_calls)
		return xstrdup(first->summary);
	if (cache.cached <= MOSTLY_CACHED * cache.ios)
		return xasprintf("%s: %s", name, first->summary);

	/* A finding is about the device, which little of such a load reaches. */
	AUTO_FREE char *opening = xasprintf("%s: %s For the jobs", name, first->summary);

	return cached_verdict(opening, summary);
}

/* The load was then not the original's, so this precedes whatever the trace shows. */
static char *with_replay_flaw(const struct replay_summary *replay, char *verdict)
{
	if (!replay)
		return verdict;

	AUTO_FREE char *rest = verdict;

	if (!replay_is_complete(replay))
		return xasprintf("The replay stopped after %" PRIu64 " of %" PRIu64 " I/Os. %s",
				 replay->replayed.all_ios, replay->original.all_ios, rest);
	return xasprintf(
		"The %s could not keep up with the replay: %s of the I/Os were issued more "
		"than %llu ms late, and the worst %s late. %s",
		replay->delay == DELAYED_BY_CPU ? "CPU" : "target",
		text_percent(replay->late_ios, replay->replayed.all_ios).s,
		REPLAY_LATE_NS / NS_PER_MS, text_ns(replay->lateness.max).s, rest);
}

char *verdict_of(const struct summary *summary, const struct finding *first,
		 const char *reservation)
{
	char *verdict = verdict_of_trace(summary, first, reservation);

	verdict = with_replay_flaw(jobs_unfaithful_replay(&summary->jobs), verdict);
	if (!summary->jobs.pauses.count)
		return verdict;

	/* This comes first, since the rates are wrong by that much whatever else is found. */
	AUTO_FREE char *rest = verdict;

	return xasprintf("iolat fell behind, and paused the load for %s of its time. %s",
			 percent(summary->jobs.pauses.share).s, rest);
}
