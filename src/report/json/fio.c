/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The jobs in the layout of fio --output-format=json, for scripts that read fio's output. */
#include <string.h>
#include <time.h>

#include "report/json/json.h"
#include "report/renderers.h"

static void put_options(json_t *object, const char *list, size_t size)
{
	for (size_t at = 0, len; at < size && (len = strnlen(list + at, size - at));
	     at += len + 1) {
		AUTO_FREE char *pair = xasprintf("%.*s", (int)len, list + at);
		char *value = pair;
		const char *key = strsep(&value, "=");

		json_put(object, key, json_name(value ?: ""));
	}
}

static void put_latency(json_t *object, const struct dist *dist)
{
	json_put_count(object, "min", dist->min);
	json_put_count(object, "max", dist->max);
	json_put(object, "mean", json_real(dist->mean));
	json_put(object, "stddev", json_real(dist->stddev));
	json_put_count(object, "N", dist->count);
}

static void put_clat(json_t *object, const struct job_summary *job,
		     const struct job_direction *direction)
{
	put_latency(object, &direction->times[JOB_CLAT]);
	if (!direction->ios)
		return;

	json_t *percentiles = json_put_object(object, "percentile");

	for (size_t i = 0; i < job->nr_percentiles; i++) {
		uint32_t point = job->info.percentiles[i];
		AUTO_FREE char *key =
			xasprintf("%u.%06u", point / PERCENTILE_SCALE, point % PERCENTILE_SCALE);

		json_put_count(percentiles, key, direction->percentiles_ns[i]);
	}
}

static double group_share_percent(const struct jobs_summary *jobs, const struct job_summary *job,
				  enum op_class op_class)
{
	double whole = 0;

	for (size_t i = 0; i < jobs->nr_results; i++)
		if (jobs->results[i]->info.group == job->info.group)
			whole += jobs->results[i]->directions[op_class].bytes_per_s;
	return whole ? 100 * job->directions[op_class].bytes_per_s / whole : 0;
}

/* Some rates are rounded, because scripts written in Go decode them into integers. */
static void put_direction(json_t *object, const struct jobs_summary *jobs,
			  const struct job_summary *job, enum op_class op_class)
{
	const struct job_direction *direction = &job->directions[op_class];
	const struct job_rate *speed = &direction->sampled_bytes_per_s,
			      *iops = &direction->sampled_iops;

	json_put_count(object, "io_bytes", direction->bytes);
	json_put_count(object, "io_kbytes", direction->bytes / 1024);
	json_put(object, "bw_bytes", json_whole(direction->bytes_per_s));
	json_put(object, "bw", json_whole(direction->bytes_per_s / 1024));
	json_put(object, "iops", json_real(direction->iops));
	json_put_count(object, "runtime", howmany(direction->runtime_ns, NS_PER_MS));
	json_put_count(object, "total_ios", direction->ios);
	json_put_count(object, "short_ios", direction->short_ios);
	json_put_count(object, "drop_ios", 0);
	put_latency(json_put_object(object, "slat_ns"), &direction->times[JOB_SLAT]);
	put_clat(json_put_object(object, "clat_ns"), job, direction);
	put_latency(json_put_object(object, "lat_ns"), &direction->times[JOB_LAT]);
	json_put(object, "bw_min", json_whole(speed->min / 1024));
	json_put(object, "bw_max", json_whole(speed->max / 1024));
	json_put(object, "bw_agg", json_real(group_share_percent(jobs, job, op_class)));
	json_put(object, "bw_mean", json_real(speed->mean / 1024));
	json_put(object, "bw_dev", json_real(speed->stddev / 1024));
	json_put_count(object, "bw_samples", speed->samples);
	json_put(object, "iops_min", json_whole(iops->min));
	json_put(object, "iops_max", json_whole(iops->max));
	json_put(object, "iops_mean", json_real(iops->mean));
	json_put(object, "iops_stddev", json_real(iops->stddev));
	json_put_count(object, "iops_samples", iops->samples);
}

static uint64_t count_ios(const struct job_summary *job)
{
	return job->directions[CLASS_READ].ios + job->directions[CLASS_WRITE].ios +
	       job->directions[CLASS_DISCARD].ios;
}

/* A blocking call is not among the counted calls. It submits and reaps one I/O. */
static void put_batches(json_t *object, const uint64_t *calls, const struct job_summary *job)
{
	static const char *const levels[NR_BATCH_LEVELS] = {
		"0", "4", "8", "16", "32", "64", ">=64"
	};
	bool blocking = count_ios(job) && !job->info.async;
	double total = 0;

	for (int level = 0; level < NR_BATCH_LEVELS; level++)
		total += calls[level];
	for (int level = 0; level < NR_BATCH_LEVELS; level++)
		json_put(object, levels[level],
			 json_real(100 * (total ? calls[level] / total : blocking && level == 1)));
}

/* The share of the reads, writes and trims whose clat is in the range. As in fio, any is 0.01%. */
static json_t *json_clat_share(const struct job_summary *job, uint64_t from_ns, uint64_t below_ns)
{
	double count = 0;

	for (int op_class = CLASS_READ; op_class < CLASS_FLUSH; op_class++) {
		const struct dist *clat = &job->directions[op_class].times[JOB_CLAT];

		for (size_t i = 0; i < clat->nr_buckets; i++) {
			const struct bucket *bucket = &clat->buckets[i];
			uint64_t middle_ns = bucket->low + (bucket->high - bucket->low) / 2;

			count += middle_ns >= from_ns && middle_ns < below_ns ? bucket->count : 0;
		}
	}
	return json_real(count ? MAX(100 * count / count_ios(job), 0.01) : 0);
}

/* Each key is the upper bound of a range that starts at the key before. */
static void put_latency_shares(json_t *object, const struct job_summary *job)
{
	static const char *const names[] = { "latency_ns", "latency_us", "latency_ms" };
	static const char *const bounds[] = { "2",   "4",   "10",  "20",  "50",
					      "100", "250", "500", "750", "1000" };
	uint64_t unit_ns = 1, from_ns = 0;
	json_t *shares = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++, unit_ns *= 1000) {
		shares = json_put_object(object, names[i]);
		for (size_t j = 0; j < ARRAY_SIZE(bounds); j++) {
			uint64_t below_ns = strtoull(bounds[j], NULL, 10) * unit_ns;

			json_put(shares, bounds[j], json_clat_share(job, from_ns, below_ns));
			from_ns = below_ns;
		}
	}
	json_put(shares, "2000", json_clat_share(job, from_ns, 2 * NS_PER_S));
	json_put(shares, ">=2000", json_clat_share(job, 2 * NS_PER_S, UINT64_MAX));

	/* These are about latency_target, and have the values that fio gives without it. */
	json_put_count(object, "latency_depth", job->info.depth);
	json_put_count(object, "latency_target", 0);
	json_put(object, "latency_percentile", json_real(100));
	json_put_count(object, "latency_window", 0);
}

static void put_samples(json_t *array, const struct job_steady *steady, const uint64_t *samples)
{
	for (size_t i = 0; i < MIN(steady->nr_seconds, MAX_STEADY_SAMPLES); i++)
		json_array_append_new(array, json_integer(MIN(samples[i], (uint64_t)INT64_MAX)));
}

static void put_steady_state(json_t *object, const struct job_steady *steady)
{
	const char *unit = steady->in_percent ? "%" : "";
	double measure = steady_figure(steady, steady->measure);

	json_put(object, "ss",
		 json_sprintf("%s:%f%s", steady_criterion_name(steady),
			      (double)steady->limit / STEADY_SCALE, unit));
	json_put_count(object, "duration", steady->duration_s);
	json_put_count(object, "attained", steady->attained);
	json_put(object, "criterion",
		 json_sprintf("%f%s", steady_figure(steady, steady->criterion), unit));
	json_put(object, "max_deviation", json_real(steady->of_slope ? 0 : measure));
	json_put(object, "slope", json_real(steady->of_slope ? measure : 0));

	json_t *data = json_put_object(object, "data");

	json_put_count(data, "bw_mean", steady->mean_bytes_per_s);
	json_put_count(data, "iops_mean", steady->mean_iops);
	put_samples(json_put_array(data, "iops"), steady, steady->iops);
	put_samples(json_put_array(data, "bw"), steady, steady->bytes_per_s);
}

static void put_job(json_t *object, const struct summary *summary, const struct job_summary *job)
{
	const struct jobs_summary *jobs = &summary->jobs;
	static const char *const levels[NR_JOB_DEPTHS] = { "1", "2", "4", "8", "16", "32", ">=64" };
	const struct job_direction *syncs = &job->directions[CLASS_FLUSH];

	json_put(object, "jobname", json_name(job->info.name));
	json_put_count(object, "groupid", job->info.group);
	json_put(object, "error", json_integer(job->error));
	json_put_count(object, "eta", 0);
	json_put_count(object, "elapsed", howmany(summary->duration_ns, NS_PER_S));
	put_options(json_put_object(object, "job options"), job->info.own_options,
		    sizeof(job->info.own_options));
	put_direction(json_put_object(object, "read"), jobs, job, CLASS_READ);
	put_direction(json_put_object(object, "write"), jobs, job, CLASS_WRITE);
	put_direction(json_put_object(object, "trim"), jobs, job, CLASS_DISCARD);

	json_t *sync = json_put_object(object, "sync");

	json_put_count(sync, "total_ios", syncs->ios);
	put_clat(json_put_object(sync, "lat_ns"), job, syncs);
	json_put_count(object, "job_runtime", job->cpu.thread_ns / NS_PER_MS);
	json_put(object, "usr_cpu", json_real(job->cpu.user_percent));
	json_put(object, "sys_cpu", json_real(job->cpu.system_percent));
	json_put_count(object, "ctx", job->cpu.context_switches);
	json_put_count(object, "majf", job->cpu.major_faults);
	json_put_count(object, "minf", job->cpu.minor_faults);

	json_t *depths = json_put_object(object, "iodepth_level");

	for (int level = 0; level < NR_JOB_DEPTHS; level++)
		json_put(depths, levels[level], json_real(job->depth_percents[level]));
	put_batches(json_put_object(object, "iodepth_submit"), job->submits, job);
	put_batches(json_put_object(object, "iodepth_complete"), job->reaps, job);
	put_latency_shares(object, job);
	if (job->steady)
		put_steady_state(json_put_object(object, "steadystate"), job->steady);
}

/* The end of the run. A recording from before iolat kept the wall clock gives 1970. */
static void put_time(json_t *root, uint64_t unix_ns)
{
	time_t seconds = unix_ns / NS_PER_S;
	struct tm local;
	char text[64];

	strftime(text, sizeof(text), "%a %b %e %T %Y", localtime_r(&seconds, &local));
	json_put_count(root, "timestamp", seconds);
	json_put_count(root, "timestamp_ms", unix_ns / NS_PER_MS);
	json_put(root, "time", json_string(text));
}

static void put_idleness(json_t *object, const struct jobs_summary *jobs)
{
	json_put(object, "system", json_real(jobs->idle_percent));
	for (size_t i = 0; i < jobs->nr_idle_cpus && jobs->idle_cpus[i].listed; i++) {
		AUTO_FREE char *key = xasprintf("cpu-%u", jobs->idle_cpus[i].cpu);

		json_put(object, key, json_real(cpu_idle_percent(&jobs->idle_cpus[i])));
	}
}

static void put_disk(json_t *object, const struct device_summary *dev)
{
	static const struct {
		const char *name;
		enum diskstat_field field;
	} columns[] = {
		{ "read_ios", DS_READ_IOS },	   { "write_ios", DS_WRITE_IOS },
		{ "read_merges", DS_READ_MERGES }, { "write_merges", DS_WRITE_MERGES },
		{ "read_ticks", DS_READ_MS },	   { "write_ticks", DS_WRITE_MS },
		{ "in_queue", DS_QUEUE_MS },
	};

	json_put(object, "name", json_name(dev->info.name));
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
		json_put_count(object, columns[i].name, dev->iostat.delta.field[columns[i].field]);
	json_put(object, "util", json_real(dev->iostat.util_percent));
}

void render_fio_json(const struct report *report)
{
	const struct summary *summary = report->summary;
	FILE *out = report->out;
	const struct jobs_summary *jobs = &summary->jobs;
	const char *globals = jobs->count ? jobs->jobs[jobs->count - 1].info.global_options : "";
	json_t *root = json_object(), *results = json_array(), *disks = json_array();

	json_put(root, "fio version", json_string("iolat"));
	put_time(root, summary_unix_ns(summary, summary->end_ns));
	put_options(json_put_object(root, "global options"), globals,
		    sizeof(jobs->jobs->info.global_options));
	for (size_t i = 0; i < jobs->nr_results; i++)
		put_job(json_append_object(results), summary, jobs->results[i]);
	json_put(root, "jobs", results);
	for (size_t i = 0; i < summary->nr_devices; i++)
		put_disk(json_append_object(disks), &summary->devices[i]);
	json_put(root, "disk_util", disks);
	if (jobs->nr_idle_cpus)
		put_idleness(json_put_object(root, "cpu_idleness"), jobs);
	json_dumpf(root, out, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
	fputc('\n', out);
	json_decref(root);
}
