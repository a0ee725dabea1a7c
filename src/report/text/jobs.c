/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The generator's part of the text report. */
#include <inttypes.h>

#include "report/text/sections.h"

static const char *const direction_names[NR_JOB_DIRECTIONS] = { "read", "write", "trim", "sync" };

static void text_speed(struct page *page, const struct job_summary *job)
{
	const char *separator = " ";

	page_phrase(page, "", "  in %s:", text_ns(job->runtime_ns).s);
	for (int class = 0; class < NR_JOB_DIRECTIONS; class ++) {
		const struct job_direction *direction = &job->directions[class];

		if (!direction->ios)
			continue;
		if (class == CLASS_FLUSH)
			page_phrase(page, separator, "%" PRIu64 " sync%s", direction->ios,
				    direction->ios > 1 ? "s" : "");
		else
			page_phrase(page, separator, "%s %s IOPS, %s/s", direction_names[class],
				    text_rate(direction->iops).s,
				    text_bytes(direction->bytes_per_s).s);
		if (direction->runtime_ns != job->runtime_ns)
			page_phrase(page, " ", "for %s", text_ns(direction->runtime_ns).s);
		if (direction->short_ios)
			page_phrase(page, ", ", "%" PRIu64 " short", direction->short_ios);
		separator = "; ";
	}
	if (job->errors)
		page_phrase(page, separator, "%" PRIu64 " failed", job->errors);
	else if (*separator == ' ')
		page_phrase(page, separator, "no I/O finished");
	page_end(page);
}

static void text_pauses(struct page *page, const struct job_pauses *pauses)
{
	if (!pauses->count)
		return;
	page_alert(page,
		   "  PAUSED for %s of its time, because iolat fell behind: %" PRIu64
		   " pause%s, the longest %s.",
		   text_percent(pauses->share, 1).s, pauses->count, pauses->count > 1 ? "s" : "",
		   text_ns(pauses->longest_ns).s);
	page_line(page, "  Its rates count that time. No latency does.");
}

static void text_competition(struct page *page, const struct competition *competition)
{
	const struct job_period *during = &competition->during;
	double cpus_ns = (double)during->busy_ns + during->idle_ns;

	if (!competition->noticeable)
		return;
	page_phrase(page, "",
		    "Tracing competed with the load for CPU, and slowed it by roughly %.0f%%:",
		    100 * competition->loss);
	if (competition->shortage == SHORT_OF_CPUS)
		page_phrase(
			page, " ",
			"for %s the CPUs were %s idle, and reading the trace took %s of their time.",
			text_ns(during->period_ns).s, text_percent(during->idle_ns, cpus_ns).s,
			text_percent(during->reader_ns, cpus_ns).s);
	else
		page_phrase(
			page, " ",
			"the jobs' threads hardly slept, and the BPF programs run inside them.");
	page_phrase(page, " ", "--no-trace gives the speed of the load alone.");
	page_end(page);
}

void text_jobs(struct page *page)
{
	const struct jobs_summary *jobs = &page->summary->jobs;
	const struct job_summary *job = jobs->jobs;

	for (size_t i = 0; i < jobs->nr_groups; i++) {
		const struct job_summary *group = &jobs->groups[i];

		for (size_t n = 0; n < group->nr_jobs; n++, job++) {
			page_phrase(page, "", "job %s: %s", job->info.name, job->info.summary);
			page_end(page);
			text_speed(page, job);
			text_pauses(page, &job->pauses);
		}
		if (group->nr_jobs > 1) {
			page_line(page, "group %u: the %zu jobs above together", group->info.group,
				  group->nr_jobs);
			text_speed(page, group);
		}
	}
	text_competition(page, &jobs->competition);
}

bool text_jobs_have(const struct page *page, enum op_class class)
{
	const struct jobs_summary *jobs = &page->summary->jobs;

	for (size_t i = 0; i < jobs->count && class < NR_JOB_DIRECTIONS; i++)
		if (jobs->jobs[i].directions[class].ios)
			return true;
	return false;
}

/* The caller frees it. */
static char *result_name(const struct jobs_summary *jobs, const struct job_summary *result)
{
	if (result->nr_jobs > 1)
		return xasprintf("group %u", result->info.group);
	return page_name(jobs->count > 1 ? result->info.name : "job", 12);
}

void text_job_rows(struct page *page, enum op_class class)
{
	static const char *const labels[NR_JOB_TIMES] = { "slat", "clat", "lat" };
	static const char *const meanings[NR_JOB_TIMES] = { "submit call", "until reaped",
							    "in all" };
	const struct jobs_summary *jobs = &page->summary->jobs;
	bool one_call = class > CLASS_WRITE; /* whatever the engine */

	for (size_t i = 0; i < jobs->nr_results && class < NR_JOB_DIRECTIONS; i++) {
		const struct job_direction *direction = &jobs->results[i]->directions[class];
		AUTO_FREE char *name = result_name(jobs, jobs->results[i]);

		for (int time = one_call ? JOB_LAT : 0; time < NR_JOB_TIMES && direction->ios;
		     time++) {
			AUTO_FREE char *meaning =
				one_call ? xasprintf("%s: %s call", name, direction_names[class]) :
					   xasprintf("%s: %s", name, meanings[time]);

			page_table_row(page, labels[time], meaning, &direction->times[time],
				       "none: the call waits for the I/O");
		}
	}
}

static void text_percentiles(struct page *page, const struct job_summary *job, enum op_class class)
{
	const struct job_direction *direction = &job->directions[class];

	if (!direction->ios || !job->nr_percentiles)
		return;
	page_phrase(page, "", "  %s clat:", direction_names[class]);
	for (size_t i = 0; i < job->nr_percentiles; i++)
		page_phrase(page, i ? ", " : " ", "p%.8g %s",
			    (double)job->info.percentiles[i] / PERCENTILE_SCALE,
			    text_ns(direction->percentiles_ns[i]).s);
	page_end(page);
}

static void text_job_depths(struct page *page, const struct job_summary *job)
{
	static const char *const levels[NR_JOB_DEPTHS] = { "1",	    "2-3",   "4-7",	  "8-15",
							   "16-31", "32-63", "64 or more" };
	const char *separator = " ";

	for (int level = 0; level < NR_JOB_DEPTHS; level++) {
		if (!job->depths[level])
			continue;
		if (!page->column)
			page_phrase(page, "", "  I/Os submitted at each depth:");
		page_phrase(page, separator, "%s at %s",
			    text_percent(job->depth_percents[level], 100).s, levels[level]);
		separator = ", ";
	}
	page_end(page);
}

static void text_cpu(struct page *page, const struct job_cpu *cpu)
{
	if (!cpu->thread_ns)
		return;
	page_phrase(page, "", "  CPU for each thread: %.1f%% user, %.1f%% system",
		    cpu->user_percent, cpu->system_percent);
	if (cpu->wait_ns)
		page_phrase(page, ", ", "%.1f%% waiting", 100.0 * cpu->wait_ns / cpu->thread_ns);
	page_phrase(page, "; ", "%" PRIu64 " context switches", cpu->context_switches);
	page_phrase(page, "; ", "faults: %" PRIu64 " major, %" PRIu64 " minor", cpu->major_faults,
		    cpu->minor_faults);
	page_end(page);
}

void text_job_details(struct page *page)
{
	const struct jobs_summary *jobs = &page->summary->jobs;

	for (size_t i = 0; i < jobs->nr_results; i++) {
		const struct job_summary *result = jobs->results[i];
		AUTO_FREE char *name = page_name(result->info.name, 80);

		if (!result->runtime_ns)
			continue;
		if (result->nr_jobs > 1)
			page_heading(page, "Group %u", result->info.group);
		else
			page_heading(page, "Job %s", name);
		for (int class = 0; class < NR_JOB_DIRECTIONS; class ++)
			text_percentiles(page, result, class);
		text_job_depths(page, result);
		text_cpu(page, &result->cpu);
	}
}
