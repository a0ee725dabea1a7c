/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The generator's part of the JSON report. */
#include "report/json/json.h"
#include "report/replay.h"

static void put_percentiles(json_t *array, const struct job_summary *job,
			    const struct job_direction *direction)
{
	for (size_t i = 0; direction->ios && i < job->nr_percentiles; i++) {
		json_t *object = json_append_object(array);

		json_put(object, "percentile",
			 json_real((double)job->info.percentiles[i] / PERCENTILE_SCALE));
		json_put_count(object, "ns", direction->percentiles_ns[i]);
	}
}

static void put_direction(json_t *object, const struct job_summary *job,
			  const struct job_direction *direction)
{
	static const char *const names[NR_JOB_TIMES] = { "slat", "clat", "lat" };

	json_put_count(object, "ios", direction->ios);
	json_put_count(object, "bytes", direction->bytes);
	json_put_count(object, "short_ios", direction->short_ios);
	json_put_count(object, "runtime_ns", direction->runtime_ns);
	json_put(object, "iops", json_real(direction->iops));
	json_put(object, "bytes_per_s", json_real(direction->bytes_per_s));
	for (int time = 0; time < NR_JOB_TIMES; time++)
		json_put(object, names[time], json_stat(&direction->times[time]));
	put_percentiles(json_put_array(object, "clat_percentiles"), job, direction);
}

static void put_depths(json_t *array, const struct job_summary *job)
{
	for (int level = 0; level < NR_JOB_DEPTHS; level++) {
		json_t *object = json_append_object(array);

		json_put_count(object, "from", BIT(level));
		json_put_count(object, "ios", job->depths[level]);
	}
}

static void put_cpu(json_t *object, const struct job_cpu *cpu)
{
	json_put_count(object, "user_ns", cpu->user_ns);
	json_put_count(object, "system_ns", cpu->system_ns);
	json_put_count(object, "wait_ns", cpu->wait_ns);
	json_put(object, "user_percent", json_real(cpu->user_percent));
	json_put(object, "system_percent", json_real(cpu->system_percent));
	json_put_count(object, "context_switches", cpu->context_switches);
	json_put_count(object, "major_faults", cpu->major_faults);
	json_put_count(object, "minor_faults", cpu->minor_faults);
}

static void put_pauses(json_t *object, const struct job_pauses *pauses)
{
	json_put_count(object, "count", pauses->count);
	json_put_count(object, "total_ns", pauses->total_ns);
	json_put_count(object, "longest_ns", pauses->longest_ns);
	json_put(object, "percent", json_real(100 * pauses->share));
}

static json_t *json_competition(const struct competition *competition)
{
	if (!competition->all.period_ns)
		return json_null();

	json_t *object = json_object();

	json_put(object, "competed", json_boolean(competition->noticeable));
	json_put(object, "loss_percent", json_real(100 * competition->loss));
	json_put_count(object, "short_ns", competition->during.period_ns);
	json_put_count(object, "measured_ns", competition->all.period_ns);
	json_put_count(object, "reader_ns", competition->all.reader_ns);
	json_put_count(object, "busy_ns", competition->all.busy_ns);
	json_put_count(object, "idle_ns", competition->all.idle_ns);
	return object;
}

static json_t *json_steady(const struct job_steady *steady)
{
	json_t *object = json_object();

	json_put(object, "attained", json_boolean(steady->attained));
	json_put(object, "criterion", json_string(steady_criterion_name(steady)));
	json_put(object, "in_percent", json_boolean(steady->in_percent));
	json_put(object, "limit", json_real((double)steady->limit / STEADY_SCALE));
	json_put(object, "value",
		 steady_was_judged(steady) ? json_real(steady_figure(steady, steady->criterion)) :
					     json_null());
	json_put_count(object, "duration_ns", steady->duration_s * NS_PER_S);
	json_put_count(object, "measured_ns", steady->nr_seconds * NS_PER_S);
	json_put_count(object, "iops", steady->mean_iops);
	json_put_count(object, "bytes_per_s", steady->mean_bytes_per_s);
	return object;
}

static void put_idle_cpus(json_t *array, const struct jobs_summary *jobs)
{
	for (size_t i = 0; i < jobs->nr_idle_cpus; i++) {
		json_t *object = json_append_object(array);

		json_put_count(object, "cpu", jobs->idle_cpus[i].cpu);
		json_put(object, "idle_percent", json_real(cpu_idle_percent(&jobs->idle_cpus[i])));
	}
}

/* What jobs and groups both have. */
static void put_figures(json_t *object, const struct job_summary *job)
{
	json_put_count(object, "group", job->info.group);
	json_put_count(object, "runtime_ns", job->runtime_ns);
	json_put_count(object, "errors", job->errors);
	for (int op_class = 0; op_class < NR_JOB_DIRECTIONS; op_class++)
		put_direction(json_put_object(object, class_names[op_class]), job,
			      &job->directions[op_class]);
	put_depths(json_put_array(object, "depths"), job);
	put_cpu(json_put_object(object, "cpu"), &job->cpu);
	put_pauses(json_put_object(object, "pauses"), &job->pauses);
	if (job->steady)
		json_put(object, "steady_state", json_steady(job->steady));
}

static void put_budget(json_t *direction, const struct budget *budget)
{
	json_t *parts = json_object(), *in_slat = json_object(), *slat_ends = json_object();
	json_t *tail = json_object();

	for (int part = 0; part < NR_BUDGET_PARTS; part++) {
		const char *name = budget_defs[part].name;

		if (part == BUDGET_FILE_SYSTEM && !budget->parts[part].mean)
			continue;
		json_put(parts, name, json_stat(&budget->parts[part]));
		json_put(in_slat, name, json_real(budget->in_slat_ns[part]));
		json_put_count(slat_ends, name, budget->slat_ends_in[part]);
		json_put(tail, name, json_real(budget->tail_ns[part]));
	}
	json_put_count(direction, "joined", budget->outcomes[JOIN_FOUND]);
	json_put_count(direction, "cached", budget->outcomes[JOIN_CACHED]);
	json_put_count(direction, "unjoined", budget->outcomes[JOIN_MISSED]);
	json_put_count(direction, "device_bytes", budget->claimed.data_bytes);
	json_put_count(direction, "metadata_bytes", budget->claimed.metadata_bytes);
	json_put(direction, "budget", parts);
	json_put(direction, "budget_in_slat_ns", in_slat);
	json_put(direction, "slat_ends_in", slat_ends);
	json_put_count(direction, "tail_count", budget->tail_count);
	json_put(direction, "tail_budget_ns", tail);
}

static void put_job(json_t *object, const struct job_summary *job)
{
	json_put(object, "name", json_name(job->info.name));
	json_put(object, "engine", json_name(job->info.engine));
	json_put_count(object, "depth", job->info.depth);
	json_put_count(object, "threads", job->info.nr_clones);
	json_put(object, "direct", json_boolean(job->info.direct));
	if (job->replay)
		json_put(object, "replay", json_replay(job->replay));
	put_figures(object, job);
	for (int op_class = 0; op_class < NR_JOB_DIRECTIONS; op_class++)
		put_budget(json_object_get(object, class_names[op_class]),
			   &job->directions[op_class].budget);
}

void json_put_generator(json_t *root, const struct summary *summary)
{
	json_t *jobs = json_put_array(root, "jobs"), *groups = json_put_array(root, "groups");
	json_t *other = json_put_object(root, "other_io");

	for (size_t i = 0; i < summary->jobs.count; i++)
		put_job(json_append_object(jobs), &summary->jobs.jobs[i]);
	for (size_t i = 0; i < summary->jobs.nr_groups; i++) {
		json_t *group = json_append_object(groups);

		json_put_count(group, "jobs", summary->jobs.groups[i].nr_jobs);
		put_figures(group, &summary->jobs.groups[i]);
	}
	json_put_count(other, "bios", summary->budgets.other_bios);
	json_put_count(other, "bytes", summary->budgets.other_bytes);
	json_put(root, "tracing_cost", json_competition(&summary->jobs.competition));
	if (summary->jobs.nr_idle_cpus)
		put_idle_cpus(json_put_array(root, "idle_cpus"), &summary->jobs);
}
