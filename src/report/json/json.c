/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "report/json/json.h"
#include "model/tracer.h"

#include <math.h>

#include "model/event_types.h"
#include "report/renderers.h"
#include "util/text.h"

#define SCHEMA 1

json_t *json_put_object(json_t *object, const char *key)
{
	json_put(object, key, json_object());
	return json_object_get(object, key);
}

json_t *json_put_array(json_t *object, const char *key)
{
	json_put(object, key, json_array());
	return json_object_get(object, key);
}

json_t *json_append_object(json_t *array)
{
	json_array_append_new(array, json_object());
	return json_array_get(array, json_array_size(array) - 1);
}

json_t *json_whole(double number)
{
	return json_integer(number < (double)INT64_MAX ? llround(number) : INT64_MAX);
}

json_t *json_name_or_null(const char *bytes)
{
	return *bytes ? json_name(bytes) : json_null();
}

json_t *json_name(const char *bytes)
{
	AUTO_FREE char *text = text_escape(bytes);

	return json_string(text);
}

json_t *json_brief_stat(const struct dist *dist)
{
	json_t *stat = json_object();

	json_put_count(stat, "count", dist->count);
	if (!dist->count)
		return stat;
	json_put_count(stat, "min_ns", dist->min);
	json_put(stat, "mean_ns", json_real(dist->mean));
	json_put(stat, "stddev_ns", json_real(dist->stddev));
	json_put_count(stat, "p50_ns", dist->p50);
	json_put_count(stat, "p90_ns", dist->p90);
	json_put_count(stat, "p99_ns", dist->p99);
	json_put_count(stat, "p999_ns", dist->p999);
	json_put_count(stat, "max_ns", dist->max);
	return stat;
}

json_t *json_unix_ms(uint64_t unix_ns)
{
	return unix_ns ? json_integer(unix_ns / NS_PER_MS) : json_null();
}

json_t *json_stat(const struct dist *dist)
{
	json_t *stat = json_brief_stat(dist);

	if (!dist->count)
		return stat;

	json_t *buckets = json_put_array(stat, "buckets");

	for (size_t i = 0; i < dist->nr_buckets; i++) {
		json_t *bucket = json_append_object(buckets);

		json_put_count(bucket, "low_ns", dist->buckets[i].low);
		json_put_count(bucket, "high_ns", dist->buckets[i].high);
		json_put_count(bucket, "count", dist->buckets[i].count);
	}
	return stat;
}

static void put_by_event(json_t *object, const uint64_t counts[NR_BLOCK_EVENTS])
{
	for (int type = 0; type < NR_BLOCK_EVENTS; type++)
		if (counts[type])
			json_put_count(object, event_defs[type].name, counts[type]);
}

static void put_loss(json_t *loss, const struct summary *summary)
{
	const struct loss_stats *details = &summary->loss.by_cause;

	json_put(loss, "serious", json_boolean(summary->loss.serious));
	json_put_count(loss, "dropped_events", summary->loss.dropped_events);
	json_put_count(loss, "missed_programs", summary->loss.missed_programs);
	json_put_count(loss, "incomplete_ios", summary->loss.incomplete_ios);
	json_put_count(loss, "contradictions", summary->loss.contradictions);
	json_put_count(loss, "truncated_lists", summary->loss.truncated);
	json_put_count(loss, "evictions", summary->loss.evictions);
	put_by_event(json_put_object(loss, "dropped_by_event"), details->dropped);
	put_by_event(json_put_object(loss, "missed_by_event"), details->missed);

	json_t *cpus = json_put_object(loss, "dropped_by_cpu");

	for (size_t cpu = 0; cpu < details->nr_cpus; cpu++) {
		AUTO_FREE char *key = xasprintf("%zu", cpu);

		if (details->dropped_on_cpu[cpu])
			json_put_count(cpus, key, details->dropped_on_cpu[cpu]);
	}
}

static void put_input(json_t *object, const struct input_info *input)
{
	json_t *absent = json_array();

	json_put(object, "format",
		 json_string(input->by_range ? tracer_defs[input->tracer].name : "recording"));
	for (int type = 0; type < NR_BLOCK_EVENTS; type++)
		if (input->absent & BIT(type))
			json_array_append_new(absent, json_string(event_defs[type].name));
	json_put(object, "absent_events", absent);
	json_put(object, "cut", json_boolean(input->cut));
	json_put_count(object, "damaged", input->damaged);
	json_put(object, "first_fault",
		 input->damaged ? json_name(input->first_fault) : json_null());
	json_put_count(object, "orphans", input->orphans);
	json_put_count(object, "ambiguous", input->ambiguous);
	json_put_count(object, "skipped", input->skipped);
	json_put(object, "hole", *input->hole ? json_string(input->hole) : json_null());
	json_put_count(object, "missing_files", input->missing_files);
	json_put(object, "first_missing",
		 input->missing_files ? json_name(input->first_missing) : json_null());
	json_put_count(object, "losses", input->losses);
	json_put_count(object, "lost_events", input->lost_events);
	json_put_count(object, "overwritten", input->overwritten);
	json_put_count(object, "short_lines", input->short_lines);
	json_put_count(object, "endless_commands", input->endless_commands);
	json_put_count(object, "tick_ns", MAX(input->tick_ns, 1U));
}

static json_t *json_means(const struct share_means *means)
{
	json_t *object = json_object();

	json_put_count(object, "count", means->count);
	if (!means->count)
		return object;

	json_put(object, "mean_ns", json_real(means->total_ns));

	json_t *parts = json_put_object(object, "parts_ns");

	for (int share = 0; share < NR_SHARES; share++)
		if (means->ns[share] || !share_is_from_sleeps(share))
			json_put(parts, share_defs[share].name, json_real(means->ns[share]));
	return object;
}

json_t *json_shares(const struct shares *shares)
{
	return json_pack("{so so}", "all", json_means(&shares->all), "slowest",
			 json_means(&shares->tail));
}

static json_t *json_party(const struct party *party)
{
	if (!party->owner.pid)
		return json_null();
	return json_pack("{so so sI so}", "comm", json_name(party->owner.comm), "title",
			 *party->title ? json_name(party->title) : json_null(), "pid",
			 (json_int_t)party->owner.pid, "cgroup", json_name_or_null(party->cgroup));
}

static void put_finding(json_t *object, const struct finding *finding, uint64_t start_ns)
{
	json_put(object, "id", json_string(finding->id));
	json_put(object, "device", json_name(finding->device->info.name));
	json_put(object, "summary", json_name(finding->summary));
	json_put(object, "evidence", json_name(finding->evidence));
	json_put(object, "setting",
		 finding->setting ? json_pack("{so so}", "name", json_name(finding->setting),
					      "value", json_name(finding->value)) :
				    json_null());
	json_put(object, "next", json_name(finding->next));
	json_put(object, "culprit", json_party(&finding->culprit));
	json_put(object, "victim", json_party(&finding->victim));
	json_put_count(object, "from_ns", finding->from_ns - MIN(finding->from_ns, start_ns));
	json_put_count(object, "until_ns", finding->until_ns - MIN(finding->until_ns, start_ns));
}

static void put_verdict(json_t *root, const struct summary *summary,
			const struct diagnosis *diagnosis)
{
	json_t *budget = json_shares(&summary->shares), *findings = json_array();
	bool of_device = summary->busiest && !summary->shares_of_jobs;

	json_put(budget, "device",
		 of_device ? json_name(summary->busiest->info.name) : json_null());
	for (size_t i = 0; i < diagnosis->count; i++)
		put_finding(json_append_object(findings), &diagnosis->findings[i],
			    summary->trace_start_ns);
	json_put(root, "verdict", json_name(diagnosis->verdict));
	json_put(root, "budget", budget);
	json_put(root, "findings", findings);
}

/* The report, with an empty list of devices. */
static json_t *report_frame(const struct summary *summary, const struct diagnosis *diagnosis)
{
	json_t *root = json_object();

	json_put_count(root, "schema", SCHEMA);
	if (summary->trigger.io.since_ns)
		json_put(root, "trigger", json_trigger(summary));
	json_put(root, "kernel", json_name(summary->trace.kernel));
	json_put(root, "started_unix_ms",
		 json_unix_ms(summary_unix_ns(summary, summary->start_ns)));
	json_put_count(root, "duration_ns", summary->duration_ns);
	json_put(root, "exact", json_boolean(summary->exact));
	put_loss(json_put_object(root, "loss"), summary);
	put_verdict(root, summary, diagnosis);
	if (summary->input.by_range || summary->input.damaged)
		put_input(json_put_object(root, "input"), &summary->input);
	if (summary->selection)
		json_put(root, "selection", json_name(summary->selection));
	if (summary->unnamed_bios)
		json_put_count(root, "unnamed_bios", summary->unnamed_bios);
	json_put(root, "devices", json_array());
	json_put_waits(root, summary);
	json_put_generator(root, summary);
	return root;
}

json_t *json_report(const struct summary *summary, const struct diagnosis *diagnosis)
{
	json_t *root = report_frame(summary, diagnosis),
	       *devices = json_object_get(root, "devices");

	for (size_t i = 0; i < summary->nr_devices; i++)
		json_put_device(json_append_object(devices), summary, &summary->devices[i]);
	return root;
}

static void write_value(const json_t *value, FILE *out)
{
	json_dumpf(value, out, JSON_COMPACT | JSON_REAL_PRECISION(15) | JSON_ENCODE_ANY);
}

void json_write_line(const json_t *value, FILE *out)
{
	write_value(value, out);
	fputc('\n', out);
}

/* The tree of a device takes several times the memory of its figures, so only one exists at once.
 */
static void write_devices(const struct summary *summary, FILE *out)
{
	fputc('[', out);
	for (size_t i = 0; i < summary->nr_devices; i++) {
		json_auto_t *device = json_object();

		json_put_device(device, summary, &summary->devices[i]);
		fputs(i ? "," : "", out);
		write_value(device, out);
	}
	fputc(']', out);
}

void render_json(const struct report *report)
{
	json_auto_t *root = report_frame(report->summary, report->diagnosis);
	const char *key, *before = "{";
	json_t *value;

	json_object_foreach(root, key, value) {
		fprintf(report->out, "%s\"%s\":", before, key);
		if (strcmp(key, "devices") != 0)
			write_value(value, report->out);
		else
			write_devices(report->summary, report->out);
		before = ",";
	}
	fputs("}\n", report->out);
}
