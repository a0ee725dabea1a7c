/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The generator's part of the text report. */
#include <inttypes.h>

#include "report/text/sections.h"

static const char *const direction_names[NR_JOB_DIRECTIONS] = { "read", "write", "trim", "sync" };

static void text_speed(struct text_writer *writer, const struct job_summary *job)
{
	const char *separator = " ";

	writer_phrase(writer, "", "  in %s:", text_ns(job->runtime_ns).s);
	for (int op_class = 0; op_class < NR_JOB_DIRECTIONS; op_class++) {
		const struct job_direction *direction = &job->directions[op_class];

		if (!direction->ios)
			continue;
		if (op_class == CLASS_FLUSH)
			writer_phrase(writer, separator, "%" PRIu64 " sync%s", direction->ios,
				      direction->ios > 1 ? "s" : "");
		else
			writer_phrase(writer, separator, "%s %s IOPS, %s/s",
				      direction_names[op_class], text_rate(direction->iops).s,
				      text_bytes(direction->bytes_per_s).s);
		if (direction->runtime_ns != job->runtime_ns)
			writer_phrase(writer, " ", "for %s", text_ns(direction->runtime_ns).s);
		if (direction->short_ios)
			writer_phrase(writer, ", ", "%" PRIu64 " short", direction->short_ios);
		separator = "; ";
	}
	if (job->errors)
		writer_phrase(writer, separator, "%" PRIu64 " failed", job->errors);
	else if (*separator == ' ')
		writer_phrase(writer, separator, "no I/O finished");
	writer_end(writer);
}

static void text_pauses(struct text_writer *writer, const struct job_pauses *pauses)
{
	if (!pauses->count)
		return;
	writer_alert(writer,
		     "  PAUSED for %s of its time, because iolat fell behind: %" PRIu64
		     " pause%s, the longest %s.",
		     text_percent(pauses->share, 1).s, pauses->count, pauses->count > 1 ? "s" : "",
		     text_ns(pauses->longest_ns).s);
	writer_line(writer, "  Its rates count that time. No latency does.");
}

static struct short_text steady_amount(const struct job_steady *steady, uint64_t scaled)
{
	double value = (double)scaled / STEADY_SCALE;
	struct short_text text;

	if (steady->in_percent)
		snprintf(text.s, sizeof(text.s), "%.3g%%", value);
	else if (steady->of_bytes)
		snprintf(text.s, sizeof(text.s), "%.20s/s", text_bytes(value).s);
	else
		snprintf(text.s, sizeof(text.s), "%.20s IOPS", text_decimal(value).s);
	return text;
}

static void text_steady(struct text_writer *writer, const struct job_steady *steady)
{
	if (!steady)
		return;
	writer_phrase(writer, "", "  %s:", steady->attained ? "steady" : "NOT STEADY");
	if (steady->nr_seconds < steady->duration_s) {
		writer_phrase(writer, " ",
			      "the job ended after %u of the %u s that steadystate needs",
			      steady->nr_seconds, steady->duration_s);
	} else if (!steady_was_judged(steady)) {
		writer_phrase(writer, " ", "no I/O finished in the last %u s", steady->duration_s);
	} else {
		writer_phrase(writer, " ", "%s IOPS, %s/s in the last %u s;",
			      text_rate(steady->mean_iops).s,
			      text_bytes(steady->mean_bytes_per_s).s, steady->duration_s);
		writer_phrase(writer, " ", "%s %s %s%s", steady->of_bytes ? "bandwidth" : "IOPS",
			      !steady->of_slope ? "strayed by up to" :
			      steady->falling	? "fell by" :
						  "rose by",
			      steady_amount(steady, steady->criterion).s,
			      steady->of_slope ? " a second" : "");
		writer_phrase(writer, " ", "(limit %s)", steady_amount(steady, steady->limit).s);
	}
	writer_end(writer);
}

static void text_idle_cpus(struct text_writer *writer, const struct jobs_summary *jobs)
{
	if (!jobs->nr_idle_cpus)
		return;
	writer_phrase(writer, "", "The CPUs were %.0f%% idle", jobs->idle_percent);
	for (size_t i = 0; i < jobs->nr_idle_cpus && jobs->idle_cpus[i].listed; i++)
		writer_phrase(writer, i ? ", " : ": ", "cpu%u %.0f%%", jobs->idle_cpus[i].cpu,
			      cpu_idle_percent(&jobs->idle_cpus[i]));
	writer_phrase(writer, "", ".");
	writer_end(writer);
}

static void text_competition(struct text_writer *writer, const struct competition *competition)
{
	const struct job_period *during = &competition->during;
	double cpus_ns = (double)during->busy_ns + during->idle_ns;

	if (!competition->noticeable)
		return;
	writer_phrase(writer, "",
		      "Tracing competed with the load for CPU, and slowed it by roughly %.0f%%:",
		      100 * competition->loss);
	if (competition->shortage == SHORT_OF_CPUS)
		writer_phrase(
			writer, " ",
			"for %s the CPUs were %s idle, and reading the trace took %s of their time.",
			text_ns(during->period_ns).s, text_percent(during->idle_ns, cpus_ns).s,
			text_percent(during->reader_ns, cpus_ns).s);
	else
		writer_phrase(
			writer, " ",
			"the jobs' threads hardly slept, and the BPF programs run inside them.");
	writer_phrase(writer, " ", "--no-trace gives the speed of the load alone.");
	writer_end(writer);
}

void text_jobs(struct text_writer *writer)
{
	const struct jobs_summary *jobs = &writer->summary->jobs;
	const struct job_summary *job = jobs->jobs;

	for (size_t i = 0; i < jobs->nr_groups; i++) {
		const struct job_summary *group = &jobs->groups[i];

		for (size_t n = 0; n < group->nr_jobs; n++, job++) {
			writer_phrase(writer, "", "job %s: %s", job->info.name, job->info.summary);
			writer_end(writer);
			text_speed(writer, job);
			text_pauses(writer, &job->pauses);
			if (group->nr_jobs == 1 || !group->steady)
				text_steady(writer, job->steady);
		}
		if (group->nr_jobs > 1) {
			writer_line(writer, "group %u: the %zu jobs above together",
				    group->info.group, group->nr_jobs);
			text_speed(writer, group);
			text_steady(writer, group->steady);
		}
	}
	text_idle_cpus(writer, jobs);
	text_competition(writer, &jobs->competition);
}

bool text_jobs_have(const struct text_writer *writer, enum op_class op_class)
{
	const struct jobs_summary *jobs = &writer->summary->jobs;

	for (size_t i = 0; i < jobs->count && op_class < NR_JOB_DIRECTIONS; i++)
		if (jobs->jobs[i].directions[op_class].ios)
			return true;
	return false;
}

/* The caller frees it. */
static char *result_name(const struct jobs_summary *jobs, const struct job_summary *result)
{
	if (result->nr_jobs > 1)
		return xasprintf("group %u", result->info.group);
	return writer_name(jobs->count > 1 ? result->info.name : "job", 12);
}

void text_job_rows(struct text_writer *writer, enum op_class op_class)
{
	static const char *const labels[NR_JOB_TIMES] = { "slat", "clat", "lat" };
	static const char *const meanings[NR_JOB_TIMES] = { "submit call", "until reaped",
							    "in all" };
	const struct jobs_summary *jobs = &writer->summary->jobs;
	bool one_call = op_class > CLASS_WRITE; /* whatever the engine */

	for (size_t i = 0; i < jobs->nr_results && op_class < NR_JOB_DIRECTIONS; i++) {
		const struct job_direction *direction = &jobs->results[i]->directions[op_class];
		AUTO_FREE char *name = result_name(jobs, jobs->results[i]);

		for (int time = one_call ? JOB_LAT : 0; time < NR_JOB_TIMES && direction->ios;
		     time++) {
			AUTO_FREE char *meaning =
				one_call ?
					xasprintf("%s: %s call", name, direction_names[op_class]) :
					xasprintf("%s: %s", name, meanings[time]);

			writer_table_row(writer, labels[time], meaning, &direction->times[time],
					 "none: the call waits for the I/O");
		}
	}
}

static void text_percentiles(struct text_writer *writer, const struct job_summary *job,
			     enum op_class op_class)
{
	const struct job_direction *direction = &job->directions[op_class];

	if (!direction->ios || !job->nr_percentiles)
		return;
	writer_phrase(writer, "", "  %s clat:", direction_names[op_class]);
	for (size_t i = 0; i < job->nr_percentiles; i++)
		writer_phrase(writer, i ? ", " : " ", "p%.8g %s",
			      (double)job->info.percentiles[i] / PERCENTILE_SCALE,
			      text_ns(direction->percentiles_ns[i]).s);
	writer_end(writer);
}

static void text_job_depths(struct text_writer *writer, const struct job_summary *job)
{
	static const char *const levels[NR_JOB_DEPTHS] = { "1",	    "2-3",   "4-7",	  "8-15",
							   "16-31", "32-63", "64 or more" };
	const char *separator = " ";

	for (int level = 0; level < NR_JOB_DEPTHS; level++) {
		if (!job->depths[level])
			continue;
		if (!writer->column)
			writer_phrase(writer, "", "  I/Os submitted at each depth:");
		writer_phrase(writer, separator, "%s at %s",
			      text_percent(job->depth_percents[level], 100).s, levels[level]);
		separator = ", ";
	}
	writer_end(writer);
}

static void text_cpu(struct text_writer *writer, const struct job_cpu *cpu)
{
	if (!cpu->thread_ns)
		return;
	writer_phrase(writer, "", "  CPU for each thread: %.1f%% user, %.1f%% system",
		      cpu->user_percent, cpu->system_percent);
	if (cpu->wait_ns)
		writer_phrase(writer, ", ", "%.1f%% waiting",
			      100.0 * cpu->wait_ns / cpu->thread_ns);
	writer_phrase(writer, "; ", "%" PRIu64 " context switches", cpu->context_switches);
	writer_phrase(writer, "; ", "faults: %" PRIu64 " major, %" PRIu64 " minor",
		      cpu->major_faults, cpu->minor_faults);
	writer_end(writer);
}

void text_job_details(struct text_writer *writer)
{
	const struct jobs_summary *jobs = &writer->summary->jobs;

	for (size_t i = 0; i < jobs->nr_results; i++) {
		const struct job_summary *result = jobs->results[i];
		AUTO_FREE char *name = writer_name(result->info.name, 80);

		if (!result->runtime_ns)
			continue;
		if (result->nr_jobs > 1)
			writer_heading(writer, "Group %u", result->info.group);
		else
			writer_heading(writer, "Job %s", name);
		for (int op_class = 0; op_class < NR_JOB_DIRECTIONS; op_class++)
			text_percentiles(writer, result, op_class);
		text_job_depths(writer, result);
		text_cpu(writer, &result->cpu);
	}
}

static struct short_text in_slat(const struct budget *budget, double ns)
{
	return budget->slat_ns > 0 ? text_ns(ns) : (struct short_text){ "" };
}

static void text_parts(struct text_writer *writer, const struct budget *budget)
{
	int slat_end = 0;

	for (int part = 0; part < NR_BUDGET_PARTS; part++) {
		double mean = budget->parts[part].mean;

		if (part == BUDGET_FILE_SYSTEM && !mean)
			continue;
		writer_line(writer, "  %-38s %9s %7s %10s %13s %7s", budget_defs[part].phrase,
			    text_ns(mean).s, text_percent(mean, budget->lat_ns).s,
			    in_slat(budget, budget->in_slat_ns[part]).s,
			    text_ns(budget->tail_ns[part]).s,
			    text_percent(budget->tail_ns[part], budget->tail_lat_ns).s);
		if (budget->slat_ends_in[part] > budget->slat_ends_in[slat_end])
			slat_end = part;
	}
	writer_line(writer, "  %-38s %9s %7s %10s %13s", "lat", text_ns(budget->lat_ns).s, "",
		    in_slat(budget, budget->slat_ns).s, text_ns(budget->tail_lat_ns).s);
	if (budget->slat_ns > 0)
		writer_line(
			writer, "  for %s of the I/Os, the submit call returned during \"%s\"",
			text_percent(budget->slat_ends_in[slat_end], budget->outcomes[JOIN_FOUND])
				.s,
			budget_defs[slat_end].phrase);
}

static void text_outcomes(struct text_writer *writer, const struct budget *budget,
			  const struct job_direction *direction)
{
	const uint64_t *outcomes = budget->outcomes;

	writer_phrase(writer, "", "  %" PRIu64 " of %" PRIu64 " joined to their bios",
		      outcomes[JOIN_FOUND], direction->ios);
	if (outcomes[JOIN_CACHED])
		writer_phrase(writer, ", ", "%" PRIu64 " never reached the device",
			      outcomes[JOIN_CACHED]);
	if (outcomes[JOIN_MISSED])
		writer_phrase(writer, ", ", "%" PRIu64 " could not be joined",
			      outcomes[JOIN_MISSED]);
	writer_phrase(writer, "; ", "%s asked for, %s on the device",
		      text_bytes(direction->bytes).s, text_bytes(budget->claimed.data_bytes).s);
	if (budget->claimed.metadata_bytes)
		writer_phrase(writer, " ", "with %s of metadata",
			      text_bytes(budget->claimed.metadata_bytes).s);
	writer_end(writer);
}

void text_budgets(struct text_writer *writer)
{
	const struct summary *summary = writer->summary;

	for (size_t i = 0; i < summary->budgets.count; i++) {
		const struct job_summary *job = &summary->jobs.jobs[i];
		AUTO_FREE char *name = writer_name(job->info.name, 20);

		for (int op_class = 0; op_class < NR_JOB_DIRECTIONS; op_class++) {
			const struct budget *budget = &job->directions[op_class].budget;
			AUTO_FREE char *title =
				xasprintf("Budget of %s, %s", name, class_names[op_class]);

			if (!job->directions[op_class].ios)
				continue;
			if (budget->outcomes[JOIN_FOUND]) {
				writer_heading(writer, "%-40s %9s %7s %10s %13s %7s", title, "mean",
					       "share", budget->slat_ns > 0 ? "in slat" : "",
					       "slowest 1%", "share");
				text_parts(writer, budget);
			} else {
				writer_heading(writer, "%s", title);
			}
			text_outcomes(writer, budget, &job->directions[op_class]);
		}
	}
	if (summary->budgets.count && summary->budgets.other_bios)
		writer_line(writer,
			    "  Not in any budget: %" PRIu64
			    " bios, %s, from other programs or the kernel.",
			    summary->budgets.other_bios,
			    text_bytes(summary->budgets.other_bytes).s);
}
