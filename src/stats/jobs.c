/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "stats/jobs.h"

#define SAMPLE_NS (500 * NS_PER_MS)
#define MAX_IDLE 0.25 /* of the CPUs' time, in a period that counts as saturated */

struct job_stats *job_stats_new(void)
{
	return xcalloc(1, sizeof(struct job_stats));
}

void job_stats_free(struct job_stats *stats)
{
	for (size_t i = 0; i < stats->count; i++) {
		for (int dir = 0; dir < NR_JOB_DIRECTIONS; dir++) {
			struct direction_stats *direction = &stats->jobs[i]->directions[dir];

			for (int time = 0; time < NR_JOB_TIMES; time++)
				hist_free(&direction->times[time]);
			for (int part = 0; part < NR_BUDGET_PARTS; part++)
				hist_free(&direction->parts[part]);
			hist_free(&direction->blocking);
			breakdown_hist_free(&direction->by_latency);
		}
		free(stats->jobs[i]->steady);
		replay_stats_free(stats->jobs[i]->replay);
		free(stats->jobs[i]->samplers);
		free(stats->jobs[i]);
	}
	free(stats->idle_cpus);
	free(stats);
}

static void add_job(struct job_stats *stats, const struct job_info *info)
{
	struct job_totals *job = stats->jobs[stats->count++] = xcalloc(1, sizeof(*job));

	job->info = *info;
	job->first_ns = UINT64_MAX;
	job->nr_samplers = MIN(info->nr_clones, MAX_CLONES - stats->nr_samplers);
	job->samplers = xcalloc(job->nr_samplers + 1, sizeof(*job->samplers));
	stats->nr_samplers += job->nr_samplers;
}

static void close_samples(struct rate_samples *samples, bool first, bool then_idle)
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
static void advance_sampler(struct rate_sampler *sampler, uint64_t now_ns)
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

static void sample(struct rate_sampler *sampler, enum op_class op_class, const struct job_io *io)
{
	if (unlikely(io->reaped_ns >= sampler->window_end_ns)) {
		sampler->window_end_ns = sampler->window_end_ns ?: io->start_ns + SAMPLE_NS;
		advance_sampler(sampler, io->reaped_ns);
	}
	sampler->ios[op_class].pending++;
	sampler->bytes[op_class].pending += io->bytes;
}

static void add_io(struct job_totals *job, const struct job_io *io)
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

void job_cpu_add(struct job_cpu *sum, const struct job_cpu *cpu)
{
	sum->thread_ns += cpu->thread_ns;
	sum->user_ns += cpu->user_ns;
	sum->system_ns += cpu->system_ns;
	sum->wait_ns += cpu->wait_ns;
	sum->context_switches += cpu->context_switches;
	sum->major_faults += cpu->major_faults;
	sum->minor_faults += cpu->minor_faults;
}

static void add_end(struct job_totals *job, const struct job_end *end)
{
	job->error = job->error ?: end->error;
	if (!end->start_ns || end->end_ns < end->start_ns)
		return;
	job->first_ns = MIN(job->first_ns, end->start_ns);
	job->last_ns = MAX(job->last_ns, end->end_ns);
	for (int dir = CLASS_READ; dir <= CLASS_WRITE; dir++) {
		struct direction_stats *direction = &job->directions[dir];

		direction->own_ns =
			MAX(direction->own_ns, dir == CLASS_READ ? end->read_ns : end->write_ns);
		direction->short_ios += end->short_ios[dir];
	}
	for (int level = 0; level < NR_BATCH_LEVELS; level++) {
		job->submits[level] += end->submits[level];
		job->reaps[level] += end->reaps[level];
	}
	if (end->clone < job->nr_samplers)
		advance_sampler(&job->samplers[end->clone], end->end_ns);
	job_cpu_add(&job->cpu, &(struct job_cpu){ .thread_ns = end->end_ns - end->start_ns,
						  .user_ns = end->user_ns,
						  .system_ns = end->system_ns,
						  .wait_ns = end->cpu_wait_ns,
						  .context_switches = end->context_switches,
						  .major_faults = end->major_faults,
						  .minor_faults = end->minor_faults });
}

void job_pauses_add(struct job_pauses *sum, const struct job_pauses *pauses)
{
	sum->count += pauses->count;
	sum->total_ns += pauses->total_ns;
	sum->longest_ns = MAX(sum->longest_ns, pauses->longest_ns);
}

static void add_period(struct job_period *sum, const struct job_period *period)
{
	sum->period_ns += period->period_ns;
	sum->reader_ns += period->reader_ns;
	sum->busy_ns += period->busy_ns;
	sum->idle_ns += period->idle_ns;
}

void competition_add(struct competition_stats *stats, const struct job_period *period)
{
	add_period(&stats->all, period);
	if (period->idle_ns < MAX_IDLE * ((double)period->busy_ns + period->idle_ns))
		add_period(&stats->saturated, period);
}

static void set_steady(struct job_totals *job, const struct job_steady *steady)
{
	job->steady = job->steady ?: xcalloc(1, sizeof(*steady));
	*job->steady = *steady;
}

static void add_idle_cpu(struct job_stats *stats, const struct cpu_idle *idle)
{
	if (stats->nr_idle_cpus == MAX_IDLE_CPUS || !idle->period_ns ||
	    idle->idle_ns > idle->period_ns)
		return;
	stats->idle_cpus = stats->idle_cpus ?: xcalloc(MAX_IDLE_CPUS, sizeof(*idle));
	stats->idle_cpus[stats->nr_idle_cpus++] = *idle;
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
		uint64_t ns = ev->job_pause->paused_ns;

		job_pauses_add(
			&stats->jobs[ev->job_pause->job]->pauses,
			&(struct job_pauses){ .count = 1, .longest_ns = ns, .total_ns = ns });
	} else if (replay_job_of(ev) < stats->count) {
		replay_stats_feed(&stats->jobs[replay_job_of(ev)]->replay, ev);
	} else if (ev->type == EV_JOB_PERIOD) {
		competition_add(&stats->competition, ev->job_period);
	} else if (ev->type == EV_JOB_STEADY && ev->job_steady->job < stats->count) {
		set_steady(stats->jobs[ev->job_steady->job], ev->job_steady);
	} else if (ev->type == EV_CPU_IDLE) {
		add_idle_cpu(stats, ev->cpu_idle);
	}
}
