/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "compare/run.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "util/text.h"

#define BOM "\xef\xbb\xbf"
#define SCHEMA 1
#define MAX_FIGURE 1e19
#define MAX_BINS 512
#define MAX_MOUNTS 256

/* The phases that are read. Every released report has them; one added later would be optional. */
static const enum phase compared_phases[] = { PHASE_Q2G,     PHASE_G2I,	 PHASE_I2D,	  PHASE_G2D,
					      PHASE_REQUEUE, PHASE_D2C,	 PHASE_POSTFLUSH, PHASE_I2C,
					      PHASE_Q2C,     PHASE_LAYER };

/* The members of a job's "budget", and their labels in a table. */
static const char *const job_parts[NR_JOB_PARTS][2] = {
	{ "before_q", "before Q" }, { "get_request", "get request" },
	{ "queued", "queued" },	    { "device", "device" },
	{ "reap", "reap" },
};

const struct statistic_def statistic_defs[NR_STATISTICS] = {
	[STAT_MEAN] = { "mean", "mean", "mean_ns", 0, 30, 1 },
	[STAT_P50] = { "p50", "p50", "p50_ns", 0.5, 30, 1 },
	[STAT_P90] = { "p90", "p90", "p90_ns", 0.9, 100, 2 },
	[STAT_P99] = { "p99", "p99", "p99_ns", 0.99, 1000, 3 },
	[STAT_P999] = { "p999", "p99.9", "p999_ns", 0.999, 10000, 5 },
};

static size_t bom_length(const char *text, size_t size)
{
	return size >= strlen(BOM) && !memcmp(text, BOM, strlen(BOM)) ? strlen(BOM) : 0;
}

bool run_is_json(const char *text, size_t size)
{
	size_t at = bom_length(text, size);

	while (at < size && text[at] && strchr(" \t\r\n", text[at]))
		at++;
	return at < size && text[at] == '{';
}

/*
 * Escapes every string and drops members with odd names, since the file may come from anywhere.
 * iolat's own reports are unchanged by this. Jansson limits the depth of the recursion.
 */
static void make_printable(json_t *value) // NOLINT(misc-no-recursion)
{
	const char *key;
	json_t *member;
	void *next;

	if (json_is_string(value)) {
		AUTO_FREE char *bytes = text_unescape(json_string_value(value));
		AUTO_FREE char *text = text_escape(bytes);

		json_string_set(value, text);
	}
	for (size_t i = 0; i < json_array_size(value); i++)
		make_printable(json_array_get(value, i));
	json_object_foreach_safe(value, next, key, member) {
		if (key[strspn(key, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				    "0123456789_")])
			json_object_del(value, key);
		else
			make_printable(member);
	}
}

/* Only the first error is kept. Reading goes on with empty values, so callers need no checks. */
struct parser {
	struct run *run;
	const char *name;
	struct error *err;
	int ret;
};

/* A value of the report, with its path for error messages. */
struct node {
	struct parser *parser;
	json_t *json;
	char path[128];
};

static void expect(struct node node, bool valid, const char *kind)
{
	struct parser *parser = node.parser;

	if (!valid && !parser->ret)
		parser->ret =
			fail(parser->err, EINVAL, "%s: the report's %s is %s%s", parser->name,
			     node.path, node.json ? "not " : "missing", node.json ? kind : "");
}

static struct node member(struct node object, const char *key)
{
	struct node node = { object.parser, json_object_get(object.json, key), "" };

	expect(object, json_is_object(object.json), "an object");
	snprintf(node.path, sizeof(node.path), "%.90s%s%.32s", object.path, *object.path ? "." : "",
		 key);
	return node;
}

static struct node element(struct node array, size_t index)
{
	struct node node = { array.parser, json_array_get(array.json, index), "" };

	snprintf(node.path, sizeof(node.path), "%.100s[%zu]", array.path, index);
	return node;
}

static size_t length(struct node array)
{
	expect(array, json_is_array(array.json), "an array");
	return json_array_size(array.json);
}

static double number(struct node node)
{
	double value = json_number_value(node.json);
	bool valid = json_is_number(node.json) && value >= 0 && value < MAX_FIGURE;

	expect(node, valid, "a number from 0 to 1e19");
	return valid ? value : 0;
}

static const char *string(struct node node)
{
	expect(node, json_is_string(node.json), "a string");
	return json_string_value(node.json) ?: "";
}

static bool boolean(struct node node)
{
	expect(node, json_is_boolean(node.json), "true or false");
	return json_is_true(node.json);
}

/*
 * Zeroed memory that lasts as long as the run. Each block begins with a link to the previous one.
 */
static void *allocate(struct node node, size_t count, size_t size)
{
	void **block = xcalloc(1, sizeof(*block) + count * size);

	*block = node.parser->run->blocks;
	node.parser->run->blocks = block;
	return block + 1;
}

static void read_latency(struct node stat, const char *name, const char *label,
			 struct run_latency *latency)
{
	*latency = (struct run_latency){ name, label, .count = number(member(stat, "count")) };
	if (!latency->count)
		return;

	struct node buckets = member(stat, "buckets");

	latency->max_ns = number(member(stat, "max_ns"));
	for (int i = 0; i < NR_STATISTICS; i++)
		latency->value_ns[i] = number(member(stat, statistic_defs[i].key));
	latency->nr_buckets = length(buckets);
	latency->buckets = allocate(stat, latency->nr_buckets, sizeof(*latency->buckets));
	for (size_t i = 0; i < latency->nr_buckets; i++) {
		struct node bucket = element(buckets, i);

		latency->buckets[i].low_ns = number(member(bucket, "low_ns"));
		latency->buckets[i].high_ns = number(member(bucket, "high_ns"));
		latency->buckets[i].count = number(member(bucket, "count"));
	}
}

static void read_phases(struct node object, struct run_latency phases[NR_PHASES])
{
	for (size_t i = 0; i < ARRAY_SIZE(compared_phases); i++) {
		const struct phase_def *def = &phase_defs[compared_phases[i]];

		read_latency(member(object, def->name), def->name, def->label,
			     &phases[compared_phases[i]]);
	}
}

/* A range of the time slices of a device's series. */
struct slices {
	size_t first, end;
};

/* Leaves out the slices at both ends whose value is 0 or null. */
static struct slices active_slices(struct node values)
{
	struct slices all = { 0, length(values) };

	while (all.first < all.end && !json_number_value(element(values, all.first).json))
		all.first++;
	while (all.first < all.end && !json_number_value(element(values, all.end - 1).json))
		all.end--;
	return all;
}

/* One of MAX_BATCHES nearly equal parts. Some are empty if there are fewer slices than that. */
static struct slices batch_of(struct slices all, size_t index)
{
	size_t count = all.end - all.first;

	return (struct slices){ all.first + count * index / MAX_BATCHES,
				all.first + count * (index + 1) / MAX_BATCHES };
}

static void add_batch(struct batches *batches, double value, double samples, struct node until,
		      struct slices batch)
{
	if (!(value > 0 && isfinite(value)))
		return;
	batches->from_ns[batches->count] =
		batch.first ? number(element(until, batch.first - 1)) : 0;
	batches->until_ns[batches->count] = number(element(until, batch.end - 1));
	batches->samples[batches->count] = samples;
	batches->value[batches->count++] = value;
}

static double value_at_rank(const double bins[MAX_BINS], struct node edges, double rank)
{
	for (size_t bin = 0; bin < MAX_BINS; rank -= bins[bin++]) {
		if (!bins[bin] || rank > bins[bin])
			continue;

		double low = number(element(edges, bin)), high = number(element(edges, bin + 1));

		return low + (high - low) * rank / bins[bin];
	}
	return 0;
}

/* A slice's cell is the index of its first bin, followed by the counts of consecutive bins. */
static void read_latency_batches(struct node phase, struct node series, struct run_latency *latency)
{
	struct node means = member(phase, "mean_ns"), cells = member(phase, "bins");
	struct node edges = member(series, "edges_ns"), until = member(series, "until_ns");
	struct slices all = active_slices(means);

	latency->batches = allocate(phase, NR_STATISTICS, sizeof(*latency->batches));

	for (size_t index = 0; index < MAX_BATCHES; index++) {
		struct slices batch = batch_of(all, index);
		double bins[MAX_BINS] = { 0 }, samples = 0, total_ns = 0;

		for (size_t slice = batch.first; slice < batch.end; slice++) {
			struct node cell = element(cells, slice);
			size_t bin = length(cell) ? MIN(number(element(cell, 0)), MAX_BINS) : 0;

			for (size_t i = 1; i < length(cell) && bin < MAX_BINS; i++, bin++) {
				double count = number(element(cell, i));

				bins[bin] += count;
				samples += count;
				total_ns += count * number(element(means, slice));
			}
		}
		add_batch(&latency->batches[STAT_MEAN], total_ns / samples, samples, until, batch);
		for (int i = STAT_P50; i < NR_STATISTICS; i++)
			add_batch(&latency->batches[i],
				  value_at_rank(bins, edges, statistic_defs[i].quantile * samples),
				  samples, until, batch);
	}
}

static void read_rate_batches(struct node requests, struct node until, struct batches *rate)
{
	struct slices all = active_slices(requests);

	if (all.end - all.first <= 2)
		return;
	/* The load covers only a part of its first and last slices. */
	all.first++;
	all.end--;
	for (size_t index = 0; index < MAX_BATCHES; index++) {
		struct slices batch = batch_of(all, index);
		double from_ns = number(element(until, batch.first - 1)), count = 0;

		for (size_t slice = batch.first; slice < batch.end; slice++)
			count += number(element(requests, slice));
		add_batch(rate,
			  count * NS_PER_S / (number(element(until, batch.end - 1)) - from_ns),
			  count, until, batch);
	}
}

/* A series lists only the operations and phases that have samples. */
static void read_series(struct node series, const char *op_name, struct run_op *op)
{
	struct node of_op = member(member(series, "ops"), op_name);

	if (!of_op.json)
		return;
	read_rate_batches(member(of_op, "requests"), member(series, "until_ns"), &op->rate);
	for (size_t i = 0; i < ARRAY_SIZE(compared_phases); i++) {
		struct run_latency *latency = &op->phases[compared_phases[i]];
		struct node phase = member(member(of_op, "phases"), latency->name);

		if (phase.json)
			read_latency_batches(phase, series, latency);
	}
}

/* Keeps the value as text. A setting that is null or empty is unknown, and is left out. */
static void add_setting(struct run_subject *subject, struct node object, const char *name)
{
	struct node node = member(object, name);
	AUTO_FREE char *figure =
		xasprintf("%.15g", json_is_true(node.json) ? 1 : json_number_value(node.json));
	const char *value = json_string_value(node.json) ?: figure;

	expect(node, node.json && !json_is_object(node.json) && !json_is_array(node.json),
	       "a single value");
	if (*value && !json_is_null(node.json))
		subject->settings[subject->nr_settings++] =
			(struct run_setting){ name, memcpy(allocate(node, strlen(value) + 1, 1),
							   value, strlen(value) + 1) };
}

/* Reports of the first release lack "mounts", and so do those of inputs that did not record any. */
static void read_mounts(struct node mounts, struct run_subject *device)
{
	device->nr_mounts = mounts.json ? length(mounts) : 0;
	expect(mounts, device->nr_mounts <= MAX_MOUNTS, "a list of at most 256");
	device->mounts = allocate(mounts, device->nr_mounts, sizeof(*device->mounts));
	for (size_t i = 0; i < device->nr_mounts; i++) {
		device->mounts[i].device = string(member(element(mounts, i), "device"));
		device->mounts[i].type = string(member(element(mounts, i), "type"));
		device->mounts[i].options = string(member(element(mounts, i), "options"));
	}
}

static void read_budget(struct node budget, struct run_subject *device)
{
	double count = number(member(budget, "count"));

	if (!count)
		return;
	device->waited_ns = count * number(member(budget, "mean_ns"));
	device->throttled_ns = count * number(member(member(budget, "parts_ns"), "throttled"));
	device->flush_ns = count * number(member(member(budget, "parts_ns"), "flush"));
}

static void read_device(struct node node, struct run_subject *device)
{
	struct node counts = member(node, "counts"), settings = member(node, "settings");
	struct node lower = member(member(node, "layer"), "lower"),
		    sizes = member(node, "bio_sizes");
	struct node series = member(node, "series");
	const char *key;
	json_t *value;

	device->dev = string(member(node, "dev"));
	device->is_target = boolean(member(node, "target"));
	device->requests = number(member(counts, "requests"));
	device->is_active = device->requests + number(member(counts, "bios")) +
				    number(member(counts, "unfinished")) >
			    0;
	device->sequential = number(member(member(node, "position"), "sequential"));
	device->mean_in_flight = number(member(member(node, "in_flight"), "mean"));
	if (number(member(sizes, "count")))
		device->mean_bio_bytes = number(member(sizes, "mean_bytes"));
	device->nr_lower = length(lower);
	device->lower = allocate(node, device->nr_lower, sizeof(*device->lower));
	for (size_t i = 0; i < device->nr_lower; i++)
		device->lower[i] = string(element(lower, i));
	expect(settings, json_is_object(settings.json), "an object");
	device->settings =
		allocate(node, json_object_size(settings.json), sizeof(*device->settings));
	json_object_foreach(settings.json, key, value)
		add_setting(device, settings, key);
	read_mounts(member(node, "mounts"), device);
	read_budget(member(member(node, "budget"), "all"), device);
	read_phases(member(node, "phases"), device->phases);
	for (int op_class = 0; op_class < NR_CLASSES; op_class++) {
		struct node of_op = member(member(node, "ops"), class_names[op_class]);
		struct run_op *op = &device->ops[op_class];

		op->iops = number(member(of_op, "iops"));
		op->bytes_per_s = number(member(of_op, "bytes_per_s"));
		op->divided = number(member(of_op, "requests"));
		read_phases(member(of_op, "phases"), op->phases);
		if (!json_is_null(series.json))
			read_series(series, class_names[op_class], op);
	}
}

static void read_job(struct node node, struct run_subject *job)
{
	static const char *const keys[] = { "engine", "depth", "threads", "direct" };

	job->is_job = true;
	job->outstanding = number(member(node, "depth")) * number(member(node, "threads"));
	job->settings = allocate(node, ARRAY_SIZE(keys), sizeof(*job->settings));
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		add_setting(job, node, keys[i]);
	for (int op_class = 0; op_class <= CLASS_FLUSH; op_class++) {
		struct node of_op = member(node, class_names[op_class]);
		struct run_op *op = &job->ops[op_class];

		op->iops = number(member(of_op, "iops"));
		op->bytes_per_s = number(member(of_op, "bytes_per_s"));
		op->divided = number(member(of_op, "joined"));
		read_latency(member(of_op, "lat"), "lat", "lat", &op->lat);
		for (int i = 0; i < NR_JOB_PARTS; i++)
			read_latency(member(member(of_op, "budget"), job_parts[i][0]),
				     job_parts[i][0], job_parts[i][1], &op->parts[i]);
	}
}

static struct run_subjects read_subjects(struct node array,
					 void (*read_one)(struct node, struct run_subject *))
{
	struct run_subjects list = { 0 };

	expect(array, length(array) <= RUN_MAX_SUBJECTS, "a list of at most 4096");
	if (!array.parser->ret)
		list.item = xcalloc(length(array) + 1, sizeof(*list.item));
	for (; list.item && list.count < length(array) && !array.parser->ret; list.count++) {
		struct node node = element(array, list.count);

		list.item[list.count].json = node.json;
		list.item[list.count].name = string(member(node, "name"));
		read_one(node, &list.item[list.count]);
	}
	return list;
}

int run_from_json(struct run *run, json_t *report, const char *name, struct error *err)
{
	struct parser parser = { run, name, err, 0 };
	struct node root = { &parser, report, "" }, findings = member(root, "findings");
	double schema = json_number_value(member(root, "schema").json);

	run->report = report;
	if (member(root, "fio version").json)
		return fail(err, EINVAL, "%s is in fio's layout; give the output of iolat --json",
			    name);
	if (schema > SCHEMA)
		return fail(err, EINVAL, "%s is the report of a later iolat, in schema %.0f", name,
			    schema);
	if (schema != SCHEMA || !member(root, "devices").json)
		return fail(err, EINVAL, "%s is JSON, but not the report of a run of iolat", name);
	make_printable(report);
	run->kernel = string(member(root, "kernel"));
	run->duration_ns = number(member(root, "duration_ns"));
	run->exact = boolean(member(root, "exact"));
	run->lossy = boolean(member(member(root, "loss"), "serious"));
	run->nr_findings = length(findings);
	run->findings = allocate(root, run->nr_findings, sizeof(*run->findings));
	for (size_t i = 0; i < run->nr_findings; i++) {
		run->findings[i].id = string(member(element(findings, i), "id"));
		run->findings[i].summary = string(member(element(findings, i), "summary"));
	}
	run->devices = read_subjects(member(root, "devices"), read_device);
	run->jobs = read_subjects(member(root, "jobs"), read_job);
	return parser.ret;
}

int run_parse(struct run *run, const char *text, size_t size, const char *name, struct error *err)
{
	size_t bom = bom_length(text, size);
	json_error_t fault;

	if (size > RUN_MAX_JSON_BYTES)
		return fail(err, EFBIG, "%s: a JSON report may be at most %u MiB", name,
			    RUN_MAX_JSON_BYTES >> 20);

	json_t *report = json_loadb(text + bom, size - bom, 0, &fault);

	if (report)
		return run_from_json(run, report, name, err);
	if (json_error_code(&fault) == json_error_end_of_input_expected)
		return fail(
			err, EINVAL,
			"%s goes on after its first object; after -i or SIGUSR1, the report is what tail -n 1 gives",
			name);
	return fail(err, EINVAL, "%s:%d: not one JSON report: %s", name, fault.line, fault.text);
}

enum phase run_whole_phase(const struct run_op *a, const struct run_op *b)
{
	static const enum phase wholes[] = { PHASE_Q2C, PHASE_I2C, PHASE_D2C };

	for (size_t i = 0; i < ARRAY_SIZE(wholes); i++)
		if (a->phases[wholes[i]].count && b->phases[wholes[i]].count)
			return wholes[i];
	return NR_PHASES;
}

void run_free(struct run *run)
{
	for (void **block; (block = run->blocks); free(block))
		run->blocks = *block;
	json_decref(run->report);
	free(run->devices.item);
	free(run->jobs.item);
}
