/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The figures of one run that `iolat diff` and `iolat sweep` use. They are parsed once from the
 * run's JSON report, so a saved report and a trace are compared by the same code.
 */
#pragma once

#include <jansson.h>

#include "model/io.h"
#include "util/error.h"

#define RUN_MAX_JSON_BYTES (256U << 20)
#define RUN_MAX_SUBJECTS 4096 /* devices, and jobs: as many as a report can hold */
#define MAX_BATCHES 8
#define NR_JOB_PARTS 5

enum statistic {
	STAT_MEAN,
	STAT_P50,
	STAT_P90,
	STAT_P99,
	STAT_P999,
	NR_STATISTICS
};

extern const struct statistic_def {
	const char *name, *label, *key;
	/* 0 for the mean. */
	double quantile;
	/* With fewer samples in either run, the statistic is not judged. */
	double min_samples;
	/* The smallest change that counts, as a multiple of --tolerance. */
	double floor_factor;
} statistic_defs[NR_STATISTICS];

/*
 * A figure over consecutive parts of the run, which shows how much it varies. Parts without a
 * sample are left out, and so is the idle time before and after the load.
 */
struct batches {
	double value[MAX_BATCHES];
	/* The I/Os in each batch, and its bounds as times since the start of the trace. */
	double samples[MAX_BATCHES], from_ns[MAX_BATCHES], until_ns[MAX_BATCHES];
	size_t count;
};

struct run_bucket {
	double low_ns, high_ns, count;
};

/* The distribution of one latency. Without samples, its figures are 0. */
struct run_latency {
	const char *name, *label;
	double count, max_ns, value_ns[NR_STATISTICS];
	struct run_bucket *buckets;
	size_t nr_buckets;
	/* One for each statistic. NULL without a time series, which a job never has. */
	struct batches *batches;
};

/* One class of operation on a device or in a job. */
struct run_op {
	double iops, bytes_per_s;
	/* The I/Os whose latency is divided into parts: requests, or a job's joined operations. */
	double divided;
	/* Of a device. Only the phases that are compared are filled in. */
	struct run_latency phases[NR_PHASES];
	struct batches rate;
	/* Of a job. */
	struct run_latency lat, parts[NR_JOB_PARTS];
};

struct run_setting {
	const char *name, *value;
};

/* A file system on a device or on one of its partitions. */
struct run_mount {
	const char *device, *type, *options;
};

/* A device, or a job of the generator. */
struct run_subject {
	/* Its element of the report, which the HTML page embeds. */
	const json_t *json;
	const char *name;
	bool is_job;
	/* A device's known queue settings, or a job's engine, depth, threads and `direct`. */
	struct run_setting *settings;
	size_t nr_settings;
	struct run_op ops[NR_CLASSES];
	/* Of a job: its depth times its threads. */
	double outstanding;

	/* The rest is of a device. `dev` is "MAJOR:MINOR". */
	const char *dev, **lower;
	size_t nr_lower;
	bool is_target, is_active;
	double requests, sequential, mean_bio_bytes, mean_in_flight;
	/* From its budget, summed over all I/Os: the whole wait, and two parts of it. */
	double waited_ns, throttled_ns, flush_ns;
	/* None if the input did not record them. */
	struct run_mount *mounts;
	size_t nr_mounts;
	struct run_latency phases[NR_PHASES];
};

struct run_subjects {
	struct run_subject *item;
	size_t count;
};

struct run_finding {
	const char *id, *summary;
};

/* Every string in it is safe to print, whatever the file held. */
struct run {
	const char *kernel;
	double duration_ns;
	bool exact, lossy;
	struct run_subjects devices, jobs;
	struct run_finding *findings;
	size_t nr_findings;
	/* These two own all that the run points to. */
	json_t *report;
	void *blocks;
};

/* The longest of Q2C, I2C and D2C that both have samples of, or NR_PHASES. */
enum phase run_whole_phase(const struct run_op *a, const struct run_op *b);

/* Whether the bytes begin as a JSON object does. */
bool run_is_json(const char *text, size_t size);

/*
 * Both fill in a zeroed run, which needs run_free() even if they fail. A member that every
 * released report has must be there, or the error names it. run_from_json() takes over `report`.
 */
int run_parse(struct run *run, const char *text, size_t size, const char *name, struct error *err);
int run_from_json(struct run *run, json_t *report, const char *name, struct error *err);
void run_free(struct run *run);
