/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "stats/jobs.h"

#include <math.h>
#include <string.h>

#define SAMPLE_NS (500 * NS_PER_MS)

struct samples {
	uint64_t pending; /* in the window that is open */
	double min, max, sum, sum_of_squares;
	double busy_min; /* of the windows that had I/O */
	uint64_t nr_busy;
};

/* A clone's events come in the order of their times; those of different clones need not. */
struct sampler {
	uint64_t window_end_ns, nr_windows;
	struct samples ios[NR_JOB_DIRECTIONS], bytes[NR_JOB_DIRECTIONS];
};

struct direction_stats {
	uint64_t bytes, short_ios;
	uint64_t own_ns; /* under verify, the longest time that a clone spent on this direction */
	struct hist times[NR_JOB_TIMES];
	struct hist blocking; /* calls that wait for their I/O: clat and lat at once */
};

struct job {
	struct job_info info;
	uint64_t first_ns, last_ns;
	uint64_t errors;
	int error;
	struct direction_stats directions[NR_JOB_DIRECTIONS];
	uint64_t depths[NR_JOB_DEPTHS];
	struct job_cpu cpu;
	struct job_pauses pauses;
	struct sampler *samplers;
	size_t nr_samplers;
};

struct job_stats {
	struct job *jobs[MAX_JOBS];
	size_t count, nr_samplers;
	struct competition_stats competition;
	uint64_t ios;
};

struct job_stats *job_stats_new(void)
{
	return xcalloc(1, sizeof(struct job_stats));
}

void job_stats_free(struct job_stats *stats)
{
	for (size_t i = 0; i < stats->count; i++) {
		for (int dir = 0; dir < NR_JOB_DIRECTIONS; dir++) {
			for (int time = 0; time < NR_JOB_TIMES; time++)
				hist_free(&stats->jobs[i]->directions[dir].times[time]);
			hist_free(&stats->jobs[i]->directions[dir].blocking);
		}
		free(stats->jobs[i]->samplers);
		free(stats->jobs[i]);
	}
	free(stats);
}

static void add_job(struct job_stats *stats, const struct job_info *info)
{
	struct job *job = stats->jobs[stats->count++] = xcalloc(1, sizeof(*job));

	job->info = *info;
	job->first_ns = UINT64_MAX;
	job->nr_samplers = MIN(info->nr_clones, MAX_CLONES - stats->nr_samplers);
	job->samplers = xcalloc(job->nr_samplers + 1, sizeof(*job->samplers));
	stats->nr_samplers += job->nr_samplers;
}

static void close_samples(struct samples *samples, bool first, bool then_idle)
{
	double rate = (double)samples->pending * NS_PER_S / SAMPLE_NS;

	samples->min = then_idle ? 0 : first ? rate : MIN(samples->min, rate);
	if (samples->pending)
		samples->busy_min = samples->nr_busy++ ? MIN(samples->busy_min, rate) : rate;
	samples->max = MAX(samples->max, rate);
	samples->sum += rate;
	samples->sum_of_squares += rate * rate;
	samples->pending = 0;
}

/* Closes the windows that ended by now_ns. One in which nothing was reaped is a sample of zero. */
static void advance_sampler(struct sampler *sampler, uint64_t now_ns)
{
	if (!sampler->window_end_ns || now_ns < sampler->window_end_ns)
		return;

	uint64_t nr_idle = (now_ns - sampler->window_end_ns) / SAMPLE_NS;

	for (int dir = 0; dir < NR_JOB_DIRECTIONS; dir++) {
		close_samples(&sampler->ios[dir], !sampler->nr_windows, nr_idle);
		close_samples(&sampler->bytes[dir], !sampler->nr_windows, nr_idle);
	}
	sampler->nr_windows += nr_idle + 1;
	sampler->window_end_ns += (nr_idle + 1) * SAMPLE_NS;
}

static void sample(struct sampler *sampler, enum op_class op_class, const struct job_io *io)
{
	if (unlikely(io->reaped_ns >= sampler->window_end_ns)) {
		sampler->window_end_ns = sampler->window_end_ns ?: io->start_ns + SAMPLE_NS;
		advance_sampler(sampler, io->reaped_ns);
	}
	sampler->ios[op_class].pending++;
	sampler->bytes[op_class].pending += io->bytes;
}

static void add_io(struct job *job, const struct job_io *io)
{
	enum op_class op_class = io->op < NR_OPS ? op_defs[io->op].op_class : CLASS_OTHER;

	job->first_ns = MIN(job->first_ns, io->start_ns);
	job->last_ns = MAX(job->last_ns, io->reaped_ns);
	job->errors += io->error != 0;
	if (io->error || op_class == CLASS_OTHER)
		return;

	struct direction_stats *direction = &job->directions[op_class];

	direction->bytes += io->bytes;
	if (io->cookie) {
		hist_add(&direction->times[JOB_SLAT], io->submitted_ns - io->start_ns);
		hist_add(&direction->times[JOB_CLAT], io->reaped_ns - io->submitted_ns);
		hist_add(&direction->times[JOB_LAT], io->reaped_ns - io->start_ns);
	} else {
		hist_add(&direction->blocking, io->reaped_ns - io->start_ns);
	}
	if (op_class != CLASS_FLUSH)
		job->depths[MIN(31 - __builtin_clz(io->depth | 1), NR_JOB_DEPTHS - 1)]++;
	if (io->clone < job->nr_samplers)
		sample(&job->samplers[io->clone], op_class, io);
}

static void add_cpu(struct job_cpu *sum, const struct job_cpu *cpu)
{
	sum->thread_ns += cpu->thread_ns;
	sum->user_ns += cpu->user_ns;
	sum->system_ns += cpu->system_ns;
	sum->wait_ns += cpu->wait_ns;
	sum->context_switches += cpu->context_switches;
	sum->major_faults += cpu->major_faults;
	sum->minor_faults += cpu->minor_faults;
}

static void add_direction_end(struct direction_stats *direction, uint64_t own_ns,
			      uint64_t short_ios)
{
	direction->own_ns = MAX(direction->own_ns, own_ns);
	direction->short_ios += short_ios;
}

static void add_end(struct job *job, const struct job_end *end)
{
	job->error = job->error ?: end->error;
	if (!end->start_ns || end->end_ns < end->start_ns)
		return;
	job->first_ns = MIN(job->first_ns, end->start_ns);
	job->last_ns = MAX(job->last_ns, end->end_ns);
	add_direction_end(&job->directions[CLASS_READ], end->read_ns, end->short_ios[0]);
	add_direction_end(&job->directions[CLASS_WRITE], end->write_ns, end->short_ios[1]);
	if (end->clone < job->nr_samplers)
		advance_sampler(&job->samplers[end->clone], end->end_ns);
	add_cpu(&job->cpu, &(struct job_cpu){ .thread_ns = end->end_ns - end->start_ns,
					      .user_ns = end->user_ns,
					      .system_ns = end->system_ns,
					      .wait_ns = end->cpu_wait_ns,
					      .context_switches = end->context_switches,
					      .major_faults = end->major_faults,
					      .minor_faults = end->minor_faults });
}

static void add_pauses(struct job_pauses *sum, const struct job_pauses *pauses)
{
	sum->count += pauses->count;
	sum->total_ns += pauses->total_ns;
	sum->longest_ns = MAX(sum->longest_ns, pauses->longest_ns);
}

static void add_pause(struct job *job, uint64_t ns)
{
	add_pauses(&job->pauses,
		   &(struct job_pauses){ .count = 1, .longest_ns = ns, .total_ns = ns });
}

void job_stats_feed(struct job_stats *stats, const struct event *ev)
{
	if (ev->type == EV_JOB_IO && ev->job_io->job < stats->count) {
		stats->ios++;
		if (!ev->job_io->ramp)
			add_io(stats->jobs[ev->job_io->job], ev->job_io);
	} else if (ev->type == EV_JOB && stats->count < MAX_JOBS) {
		add_job(stats, ev->job);
	} else if (ev->type == EV_JOB_END && ev->job_end->job < stats->count) {
		add_end(stats->jobs[ev->job_end->job], ev->job_end);
	} else if (ev->type == EV_JOB_PAUSE && ev->job_pause->job < stats->count) {
		add_pause(stats->jobs[ev->job_pause->job], ev->job_pause->paused_ns);
	} else if (ev->type == EV_JOB_PERIOD) {
		competition_add(&stats->competition, ev->job_period);
	}
}

uint64_t job_stats_ios(const struct job_stats *stats)
{
	return stats->ios;
}

/* Where the directions take turns, a window in which one had no I/O is no sample of it. */
static void add_rate(struct job_rate *rate, const struct samples *samples, uint64_t nr_windows,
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

static void summarize_rates(struct job *const *jobs, enum op_class op_class,
			    struct job_summary *out)
{
	struct job_direction *direction = &out->directions[op_class];
	double per_s = direction->runtime_ns ? (double)NS_PER_S / direction->runtime_ns : 0;
	double iops = direction->iops = direction->ios * per_s;
	double speed = direction->bytes_per_s = direction->bytes * per_s;

	for (size_t i = 0; direction->ios && i < out->nr_jobs; i++) {
		for (size_t clone = 0; clone < jobs[i]->nr_samplers; clone++) {
			const struct sampler *s = &jobs[i]->samplers[clone];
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

static void summarize_direction(struct job *const *jobs, enum op_class op_class,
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
}

static double percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * part / whole : 0;
}

/* A clone's own run time is known only once it has ended, so the job's stands for it. */
static struct job_pauses summarize_pauses(struct job *const *jobs, size_t count)
{
	struct job_pauses sum = { 0 };
	double thread_ns = 0;

	for (size_t i = 0; i < count; i++) {
		const struct job *job = jobs[i];

		add_pauses(&sum, &job->pauses);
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
		add_cpu(&cpu, &stats->jobs[i]->cpu);
	return competition_judge(&stats->competition, cpu.thread_ns, cpu.user_ns + cpu.system_ns,
				 cpu.wait_ns);
}

static void summarize(struct job *const *jobs, size_t count, struct job_summary *out)
{
	uint64_t first_ns = UINT64_MAX, last_ns = 0, nr_ios = 0;

	*out = (struct job_summary){ .info = jobs[0]->info, .nr_jobs = count };
	for (size_t i = 0; i < count; i++) {
		first_ns = MIN(first_ns, jobs[i]->first_ns);
		last_ns = MAX(last_ns, jobs[i]->last_ns);
		out->errors += jobs[i]->errors;
		out->error = out->error ?: jobs[i]->error;
		add_cpu(&out->cpu, &jobs[i]->cpu);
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
	struct job *const *jobs = stats->jobs;
	struct jobs_summary summary = {
		.jobs = xcalloc(stats->count + 1, sizeof(*summary.jobs)),
		.groups = xcalloc(stats->count + 1, sizeof(*summary.groups)),
		.results = xcalloc(stats->count + 1, sizeof(*summary.results)),
		.count = stats->count,
		.pauses = summarize_pauses(jobs, stats->count),
		.competition = summarize_competition(stats),
	};

	for (size_t first = 0, end = 0; first < stats->count; first = end) {
		struct job_summary *group = &summary.groups[summary.nr_groups++];
		bool as_one = jobs[first]->info.group_reporting;

		for (; end < stats->count && jobs[end]->info.group == jobs[first]->info.group;
		     end++) {
			summarize(&jobs[end], 1, &summary.jobs[end]);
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
	for (size_t i = 0; i < count; i++)
		for (int dir = 0; dir < NR_JOB_DIRECTIONS; dir++)
			for (int time = 0; time < NR_JOB_TIMES; time++)
				dist_free(&summaries[i].directions[dir].times[time]);
	free(summaries);
}

void jobs_summary_free(struct jobs_summary *summary)
{
	free_summaries(summary->jobs, summary->count);
	free_summaries(summary->groups, summary->nr_groups);
	free(summary->results);
}
