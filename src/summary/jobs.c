/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "summary/jobs.h"

#include <math.h>
#include <string.h>

#include "stats/jobs.h"

#define MIN_RUNNABLE 0.9 /* of the threads' time, if the CPU is their limit */
#define MIN_LOSS 0.02	 /* that the report mentions */

/*
 * The BPF programs run inside the I/O path, and the kernel times them only if a system-wide setting
 * is on. Their cost follows the number of events, as the reader's does, and is of the same order.
 */
#define BPF_PER_READER 1.0

struct competition competition_judge(const struct competition_stats *stats, uint64_t thread_ns,
				     uint64_t running_ns, uint64_t waiting_ns)
{
	const struct job_period *all = &stats->all, *saturated = &stats->saturated;
	struct competition out = { .all = *all };

	if (saturated->busy_ns) {
		/* Whatever tracing used, the other work on those CPUs had to give up. */
		out.shortage = SHORT_OF_CPUS;
		out.during = *saturated;
		out.loss = (1 + BPF_PER_READER) * saturated->reader_ns / saturated->busy_ns;
	} else if (all->period_ns && running_ns &&
		   (double)running_ns + waiting_ns >= MIN_RUNNABLE * thread_ns) {
		/* The reader had a CPU to itself, so only the programs slowed the threads. */
		out.shortage = SHORT_OF_THREADS;
		out.during = *all;
		out.loss = BPF_PER_READER * all->reader_ns / running_ns;
	}
	out.loss = MIN(out.loss, 1.0);
	out.noticeable = out.loss >= MIN_LOSS;
	return out;
}

/* Under verify, reads and writes take turns, so a window without I/O is not a sample. */
static void add_rate(struct job_rate *rate, const struct rate_samples *samples, uint64_t nr_windows,
		     bool takes_turns)
{
	uint64_t count = takes_turns ? samples->nr_busy : nr_windows;

	if (!count)
		return;

	double mean = samples->sum / count;
	double variance =
		count > 1 ? (samples->sum_of_squares - mean * samples->sum) / (count - 1) : 0;

	rate->min += takes_turns ? samples->busy_min : samples->min;
	rate->mean += mean;
	rate->max += samples->max;
	rate->stddev = sqrt(rate->stddev * rate->stddev + MAX(variance, 0));
	rate->samples += count;
}

static void summarize_rates(struct job_totals *const *jobs, enum op_class op_class,
			    struct job_summary *out)
{
	struct job_direction *direction = &out->directions[op_class];
	double per_s = direction->runtime_ns ? (double)NS_PER_S / direction->runtime_ns : 0;
	double iops = direction->iops = direction->ios * per_s;
	double speed = direction->bytes_per_s = direction->bytes * per_s;

	for (size_t i = 0; direction->ios && i < out->nr_jobs; i++) {
		for (size_t clone = 0; clone < jobs[i]->nr_samplers; clone++) {
			const struct rate_sampler *s = &jobs[i]->samplers[clone];
			bool takes_turns = jobs[i]->directions[op_class].own_ns;

			add_rate(&direction->sampled_iops, &s->ios[op_class], s->nr_windows,
				 takes_turns);
			add_rate(&direction->sampled_bytes_per_s, &s->bytes[op_class],
				 s->nr_windows, takes_turns);
		}
	}
	if (direction->sampled_iops.samples)
		return;
	direction->sampled_iops = (struct job_rate){ .min = iops, .mean = iops, .max = iops };
	direction->sampled_bytes_per_s =
		(struct job_rate){ .min = speed, .mean = speed, .max = speed };
}

static struct budget summarize_budget(const struct direction_stats *direction)
{
	struct budget out = direction->sums;
	struct breakdown_means tail = slowest_percent_means(&direction->by_latency);

	out.tail_count = tail.count;
	for (int part = 0; out.outcomes[JOIN_FOUND] && part < NR_BUDGET_PARTS; part++) {
		out.parts[part] = hist_dist(&direction->parts[part]);
		out.in_slat_ns[part] /= out.outcomes[JOIN_FOUND];
		out.lat_ns += out.parts[part].mean;
		out.slat_ns += out.in_slat_ns[part];
		out.tail_ns[part] = tail.part_ns[part];
		out.tail_lat_ns += out.tail_ns[part];
	}
	return out;
}

static void summarize_direction(struct job_totals *const *jobs, enum op_class op_class,
				struct job_summary *out)
{
	struct job_direction *direction = &out->directions[op_class];

	for (int time = 0; time < NR_JOB_TIMES; time++) {
		CLEANUP(hist_free) struct hist all = { 0 };

		for (size_t i = 0; i < out->nr_jobs; i++) {
			hist_merge(&all, &jobs[i]->directions[op_class].times[time]);
			if (time != JOB_SLAT)
				hist_merge(&all, &jobs[i]->directions[op_class].blocking);
		}
		direction->times[time] = hist_dist(&all);
		for (size_t i = 0; time == JOB_CLAT && i < out->nr_percentiles; i++)
			direction->percentiles_ns[i] = hist_quantile(&all, out->info.percentiles[i],
								     100 * PERCENTILE_SCALE);
	}
	direction->ios = direction->times[JOB_LAT].count;
	for (size_t i = 0; i < out->nr_jobs; i++) {
		const struct direction_stats *part = &jobs[i]->directions[op_class];

		direction->bytes += part->bytes;
		direction->short_ios += part->short_ios;
		if (part->times[JOB_LAT].count || part->blocking.count)
			direction->runtime_ns =
				MAX(direction->runtime_ns, part->own_ns ?: out->runtime_ns);
	}
	summarize_rates(jobs, op_class, out);
	if (out->nr_jobs == 1)
		direction->budget = summarize_budget(&jobs[0]->directions[op_class]);
}

static double percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * part / whole : 0;
}

/* A clone's own run time is known only once it has ended, so the job's stands for it. */
static struct job_pauses summarize_pauses(struct job_totals *const *jobs, size_t count)
{
	struct job_pauses sum = { 0 };
	double thread_ns = 0;

	for (size_t i = 0; i < count; i++) {
		const struct job_totals *job = jobs[i];

		job_pauses_add(&sum, &job->pauses);
		thread_ns += (double)(job->last_ns - MIN(job->first_ns, job->last_ns)) *
			     job->info.nr_clones;
	}
	if (sum.total_ns)
		sum.share = sum.total_ns / MAX(thread_ns, (double)sum.total_ns);
	return sum;
}

static struct competition summarize_competition(const struct job_stats *stats)
{
	struct job_cpu cpu = { 0 };

	for (size_t i = 0; i < stats->count; i++)
		job_cpu_add(&cpu, &stats->jobs[i]->cpu);
	return competition_judge(&stats->competition, cpu.thread_ns, cpu.user_ns + cpu.system_ns,
				 cpu.wait_ns);
}

static void summarize(struct job_totals *const *jobs, size_t count, struct job_summary *out)
{
	uint64_t first_ns = UINT64_MAX, last_ns = 0, nr_ios = 0;

	*out = (struct job_summary){ .info = jobs[0]->info, .nr_jobs = count };
	for (size_t i = 0; i < count; i++) {
		first_ns = MIN(first_ns, jobs[i]->first_ns);
		last_ns = MAX(last_ns, jobs[i]->last_ns);
		out->errors += jobs[i]->errors;
		out->error = out->error ?: jobs[i]->error;
		job_cpu_add(&out->cpu, &jobs[i]->cpu);
		if (jobs[i]->steady && !out->steady && (count == 1 || out->info.group_reporting))
			out->steady = memcpy(xcalloc(1, sizeof(*out->steady)), jobs[i]->steady,
					     sizeof(*out->steady));
		for (int level = 0; level < NR_BATCH_LEVELS; level++) {
			out->submits[level] += jobs[i]->submits[level];
			out->reaps[level] += jobs[i]->reaps[level];
		}
		for (int level = 0; level < NR_JOB_DEPTHS; level++) {
			out->depths[level] += jobs[i]->depths[level];
			nr_ios += jobs[i]->depths[level];
		}
	}
	out->runtime_ns = last_ns - MIN(first_ns, last_ns);
	out->pauses = summarize_pauses(jobs, count);
	out->cpu.user_percent = percent(out->cpu.user_ns, out->cpu.thread_ns);
	out->cpu.system_percent = percent(out->cpu.system_ns, out->cpu.thread_ns);
	for (int level = 0; level < NR_JOB_DEPTHS; level++)
		out->depth_percents[level] = percent(out->depths[level], nr_ios);
	while (out->nr_percentiles < MAX_JOB_PERCENTILES &&
	       out->info.percentiles[out->nr_percentiles])
		out->nr_percentiles++;
	for (int op_class = 0; op_class < NR_JOB_DIRECTIONS; op_class++)
		summarize_direction(jobs, op_class, out);
}

struct jobs_summary job_stats_summarize(const struct job_stats *stats)
{
	struct job_totals *const *jobs = stats->jobs;
	struct jobs_summary summary = {
		.jobs = xcalloc(stats->count + 1, sizeof(*summary.jobs)),
		.groups = xcalloc(stats->count + 1, sizeof(*summary.groups)),
		.results = xcalloc(stats->count + 1, sizeof(*summary.results)),
		.count = stats->count,
		.pauses = summarize_pauses(jobs, stats->count),
		.competition = summarize_competition(stats),
		.idle_cpus = xcalloc(stats->nr_idle_cpus + 1, sizeof(*summary.idle_cpus)),
		.nr_idle_cpus = stats->nr_idle_cpus,
	};

	for (size_t i = 0; i < stats->nr_idle_cpus; i++) {
		summary.idle_cpus[i] = stats->idle_cpus[i];
		summary.idle_percent +=
			cpu_idle_percent(&stats->idle_cpus[i]) / stats->nr_idle_cpus;
	}
	for (size_t first = 0, end = 0; first < stats->count; first = end) {
		struct job_summary *group = &summary.groups[summary.nr_groups++];
		bool as_one = jobs[first]->info.group_reporting;

		for (; end < stats->count && jobs[end]->info.group == jobs[first]->info.group;
		     end++) {
			summarize(&jobs[end], 1, &summary.jobs[end]);
			summary.jobs[end].replay = replay_summarize(jobs[end]->replay);
			if (!as_one)
				summary.results[summary.nr_results++] = &summary.jobs[end];
		}
		summarize(&jobs[first], end - first, group);
		if (as_one)
			summary.results[summary.nr_results++] =
				end - first > 1 ? group : &summary.jobs[first];
	}
	return summary;
}

static void free_summaries(struct job_summary *summaries, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		free(summaries[i].steady);
		replay_summary_free(summaries[i].replay);
		for (int dir = 0; dir < NR_JOB_DIRECTIONS; dir++) {
			for (int time = 0; time < NR_JOB_TIMES; time++)
				dist_free(&summaries[i].directions[dir].times[time]);
			for (int part = 0; part < NR_BUDGET_PARTS; part++)
				dist_free(&summaries[i].directions[dir].budget.parts[part]);
		}
	}
	free(summaries);
}

void jobs_summary_free(struct jobs_summary *summary)
{
	free_summaries(summary->jobs, summary->count);
	free_summaries(summary->groups, summary->nr_groups);
	free(summary->results);
	free(summary->idle_cpus);
}
