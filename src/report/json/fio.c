/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The jobs in the layout of fio --output-format=json, for scripts that read fio's output. */
#include <string.h>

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

/* Some rates are rounded, because scripts written in Go decode them into integers. */
static void put_direction(json_t *object, const struct job_summary *job, enum op_class op_class)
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
	put_latency(json_put_object(object, "slat_ns"), &direction->times[JOB_SLAT]);
	put_clat(json_put_object(object, "clat_ns"), job, direction);
	put_latency(json_put_object(object, "lat_ns"), &direction->times[JOB_LAT]);
	json_put(object, "bw_min", json_whole(speed->min / 1024));
	json_put(object, "bw_max", json_whole(speed->max / 1024));
	json_put(object, "bw_mean", json_real(speed->mean / 1024));
	json_put(object, "bw_dev", json_real(speed->stddev / 1024));
	json_put_count(object, "bw_samples", speed->samples);
	json_put(object, "iops_min", json_whole(iops->min));
	json_put(object, "iops_max", json_whole(iops->max));
	json_put(object, "iops_mean", json_real(iops->mean));
	json_put(object, "iops_stddev", json_real(iops->stddev));
	json_put_count(object, "iops_samples", iops->samples);
}

static void put_job(json_t *object, const struct job_summary *job)
{
	static const char *const levels[NR_JOB_DEPTHS] = { "1", "2", "4", "8", "16", "32", ">=64" };
	const struct job_direction *syncs = &job->directions[CLASS_FLUSH];

	json_put(object, "jobname", json_name(job->info.name));
	json_put_count(object, "groupid", job->info.group);
	json_put(object, "error", json_integer(job->error));
	put_options(json_put_object(object, "job options"), job->info.own_options,
		    sizeof(job->info.own_options));
	put_direction(json_put_object(object, "read"), job, CLASS_READ);
	put_direction(json_put_object(object, "write"), job, CLASS_WRITE);
	put_direction(json_put_object(object, "trim"), job, CLASS_DISCARD);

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
	put_options(json_put_object(root, "global options"), globals,
		    sizeof(jobs->jobs->info.global_options));
	for (size_t i = 0; i < jobs->nr_results; i++)
		put_job(json_append_object(results), jobs->results[i]);
	json_put(root, "jobs", results);
	for (size_t i = 0; i < summary->nr_devices; i++)
		put_disk(json_append_object(disks), &summary->devices[i]);
	json_put(root, "disk_util", disks);
	json_dumpf(root, out, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
	fputc('\n', out);
	json_decref(root);
}
