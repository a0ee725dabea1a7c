/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The jobs in the layout of fio --output-format=json, for scripts that read fio's output. */
#include <math.h>
#include <string.h>

#include "report/json/json.h"
#include "report/renderers.h"

/* Scripts written in Go decode these into integers, and fail on a fraction. */
static void put_whole(json_t *object, const char *key, double value)
{
	json_put_count(object, key, value < 0x1p63 ? llround(value) : INT64_MAX);
}

static json_t *fio_options(const char *list, size_t size)
{
	json_t *object = json_object();

	for (size_t at = 0, len; at < size && (len = strnlen(list + at, size - at));
	     at += len + 1) {
		AUTO_FREE char *pair = xasprintf("%.*s", (int)len, list + at);
		char *value = pair;
		const char *key = strsep(&value, "=");

		json_put(object, key, json_name(value ?: ""));
	}
	return object;
}

static json_t *fio_latency(const struct dist *dist)
{
	json_t *object = json_object();

	json_put_count(object, "min", dist->min);
	json_put_count(object, "max", dist->max);
	json_put(object, "mean", json_real(dist->mean));
	json_put(object, "stddev", json_real(dist->stddev));
	json_put_count(object, "N", dist->count);
	return object;
}

static json_t *fio_clat(const struct job_summary *job, const struct job_direction *direction)
{
	json_t *object = fio_latency(&direction->times[JOB_CLAT]);

	if (!direction->ios)
		return object;

	json_t *percentiles = json_object();

	for (size_t i = 0; i < job->nr_percentiles; i++) {
		uint32_t point = job->info.percentiles[i];
		AUTO_FREE char *key =
			xasprintf("%u.%06u", point / PERCENTILE_SCALE, point % PERCENTILE_SCALE);

		json_put_count(percentiles, key, direction->percentiles_ns[i]);
	}
	json_put(object, "percentile", percentiles);
	return object;
}

static json_t *fio_direction(const struct job_summary *job, enum op_class op_class)
{
	const struct job_direction *direction = &job->directions[op_class];
	const struct job_rate *speed = &direction->sampled_bytes_per_s,
			      *iops = &direction->sampled_iops;
	json_t *object = json_object();

	json_put_count(object, "io_bytes", direction->bytes);
	json_put_count(object, "io_kbytes", direction->bytes / 1024);
	put_whole(object, "bw_bytes", direction->bytes_per_s);
	put_whole(object, "bw", direction->bytes_per_s / 1024);
	json_put(object, "iops", json_real(direction->iops));
	json_put_count(object, "runtime", howmany(direction->runtime_ns, NS_PER_MS));
	json_put_count(object, "total_ios", direction->ios);
	json_put_count(object, "short_ios", direction->short_ios);
	json_put(object, "slat_ns", fio_latency(&direction->times[JOB_SLAT]));
	json_put(object, "clat_ns", fio_clat(job, direction));
	json_put(object, "lat_ns", fio_latency(&direction->times[JOB_LAT]));
	put_whole(object, "bw_min", speed->min / 1024);
	put_whole(object, "bw_max", speed->max / 1024);
	json_put(object, "bw_mean", json_real(speed->mean / 1024));
	json_put(object, "bw_dev", json_real(speed->stddev / 1024));
	json_put_count(object, "bw_samples", speed->samples);
	put_whole(object, "iops_min", iops->min);
	put_whole(object, "iops_max", iops->max);
	json_put(object, "iops_mean", json_real(iops->mean));
	json_put(object, "iops_stddev", json_real(iops->stddev));
	json_put_count(object, "iops_samples", iops->samples);
	return object;
}

static json_t *fio_job(const struct job_summary *job)
{
	static const char *const levels[NR_JOB_DEPTHS] = { "1", "2", "4", "8", "16", "32", ">=64" };
	const struct job_direction *syncs = &job->directions[CLASS_FLUSH];
	json_t *object = json_object(), *sync = json_object(), *depths = json_object();

	json_put(object, "jobname", json_name(job->info.name));
	json_put_count(object, "groupid", job->info.group);
	json_put(object, "error", json_integer(job->error));
	json_put(object, "job options",
		 fio_options(job->info.own_options, sizeof(job->info.own_options)));
	json_put(object, "read", fio_direction(job, CLASS_READ));
	json_put(object, "write", fio_direction(job, CLASS_WRITE));
	json_put(object, "trim", fio_direction(job, CLASS_DISCARD));
	json_put_count(sync, "total_ios", syncs->ios);
	json_put(sync, "lat_ns", fio_clat(job, syncs));
	json_put(object, "sync", sync);
	json_put_count(object, "job_runtime", job->cpu.thread_ns / NS_PER_MS);
	json_put(object, "usr_cpu", json_real(job->cpu.user_percent));
	json_put(object, "sys_cpu", json_real(job->cpu.system_percent));
	json_put_count(object, "ctx", job->cpu.context_switches);
	json_put_count(object, "majf", job->cpu.major_faults);
	json_put_count(object, "minf", job->cpu.minor_faults);
	for (int level = 0; level < NR_JOB_DEPTHS; level++)
		json_put(depths, levels[level], json_real(job->depth_percents[level]));
	json_put(object, "iodepth_level", depths);
	return object;
}

static json_t *fio_disk(const struct device_summary *dev)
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
	json_t *object = json_object();

	json_put(object, "name", json_name(dev->info.name));
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
		json_put_count(object, columns[i].name, dev->iostat.delta.field[columns[i].field]);
	json_put(object, "util", json_real(dev->iostat.util_percent));
	return object;
}

void render_fio_json(const struct report *report)
{
	const struct summary *summary = report->summary;
	FILE *out = report->out;
	const struct jobs_summary *jobs = &summary->jobs;
	const char *globals = jobs->count ? jobs->jobs[jobs->count - 1].info.global_options : "";
	json_t *root = json_object(), *results = json_array(), *disks = json_array();

	json_put(root, "fio version", json_string("iolat"));
	json_put(root, "global options",
		 fio_options(globals, sizeof(jobs->jobs->info.global_options)));
	for (size_t i = 0; i < jobs->nr_results; i++)
		json_array_append_new(results, fio_job(jobs->results[i]));
	json_put(root, "jobs", results);
	for (size_t i = 0; i < summary->nr_devices; i++)
		json_array_append_new(disks, fio_disk(&summary->devices[i]));
	json_put(root, "disk_util", disks);
	json_dumpf(root, out, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
	fputc('\n', out);
	json_decref(root);
}
