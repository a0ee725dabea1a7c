/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "report/html/html.h"

#include <string.h>

#include "report/comparison.h"
#include "report/files.h"
#include "report/html/by_owner.h"
#include "report/json/json.h"
#include "report/renderers.h"
#include "report/text/sections.h"

#define MAX_FILES 20
#define MAX_WAITS 20
#define MAX_FINDINGS 32

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name to declare
#define EMBED(symbol, file)                                                                        \
	extern const char symbol[] __attribute__((visibility("hidden")));                          \
	__asm__(".pushsection .rodata\n.globl " #symbol "\n.hidden " #symbol "\n" #symbol          \
		":\n.incbin \"src/report/html/" file "\"\n.byte 0\n.popsection")
// NOLINTEND(bugprone-macro-parentheses)

EMBED(html_style, "page.css");
EMBED(html_plot, "plot.js");
EMBED(html_charts, "charts.js");
EMBED(html_timeline, "timeline.js");
EMBED(html_calls, "calls.js");
EMBED(html_run, "run.js");
EMBED(html_compare, "compare.js");

/* The policy lets the page fetch nothing, whatever a name in it might say. */
static const char head[] = HTML_FIRST_WORDS
	"<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
	"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
	"style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:\">\n"
	"<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
	"<link rel=\"icon\" href=\"data:,\">\n<title>iolat</title>\n";

/* In JSON a '<' can stand only in a string, where it might close the script element. */
static char *embeddable(const json_t *data, size_t *size)
{
	AUTO_FREE char *json = json_dumps(data, JSON_COMPACT | JSON_REAL_PRECISION(15));
	char *text;
	FILE *out = xmemstream(&text, size);

	for (const char *c = json ?: "null"; *c; c++)
		if (*c == '<')
			fputs("\\u003c", out);
		else
			fputc(*c, out);
	fclose(out);
	return text;
}

static size_t weight(const json_t *data)
{
	size_t size;

	free(embeddable(data, &size));
	return size;
}

static size_t room_for_data(void)
{
	size_t markup = sizeof(head) + 4096;

	return HTML_MAX_BYTES - markup - strlen(html_style) - strlen(html_plot) -
	       strlen(html_charts) - strlen(html_timeline) - strlen(html_calls) - strlen(html_run) -
	       strlen(html_compare);
}

/* Takes over the data. */
static void write_page(const char *draw, json_t *data, FILE *out)
{
	size_t size;
	AUTO_FREE char *text = embeddable(data, &size);

	fprintf(out,
		"%s<style>\n%s</style>\n<main><noscript>The charts need JavaScript.</noscript></main>\n"
		"<script id=\"data\" type=\"application/json\">%s</script>\n"
		"<script>\n\"use strict\";\n%s%s%s%s%s%s"
		"%s(JSON.parse(document.getElementById(\"data\").textContent));\n</script>\n</html>\n",
		head, html_style, text, html_plot, html_charts, html_timeline, html_calls, html_run,
		html_compare, draw);
	fflush(out);
	json_decref(data);
}

/* Takes over the item, and adds it if there is room. */
static bool offer(json_t *list, json_t *item, size_t *room)
{
	size_t size = weight(item) + 1;
	bool fits = size <= *room;

	if (fits) {
		*room -= size;
		json_array_append(list, item);
	}
	json_decref(item);
	return fits;
}

static json_t *pick(const json_t *from, const char *const *keys)
{
	json_t *object = json_object();

	for (; *keys; keys++)
		if (json_object_get(from, *keys))
			json_object_set(object, *keys, json_object_get(from, *keys));
	return object;
}

#define PICKED(from, ...) pick(from, (const char *const[]){ __VA_ARGS__, NULL })

/* For each member of `ops` that is named as an operation, the chosen members of its `inner`. */
static json_t *curves_of(const json_t *ops, const char *inner)
{
	json_t *curves = json_object();

	for (int i = 0; i < NR_CLASSES; i++) {
		const json_t *op = json_object_get(ops, class_names[i]);

		if (op)
			json_put(curves, class_names[i],
				 PICKED(inner ? json_object_get(op, inner) : op, "d2c", "i2c",
					"q2c", "clat", "lat"));
	}
	return curves;
}

static json_t *writer_device(const json_t *device)
{
	json_t *object =
		PICKED(device, "name", "alias", "size_bytes", "settings", "counts", "budget",
		       "in_flight", "bio_sizes", "request_sizes", "series", "unfinished");

	json_put(object, "curves", curves_of(json_object_get(device, "ops"), "phases"));
	return object;
}

static json_t *writer_job(const json_t *job)
{
	json_t *object = PICKED(job, "name", "engine", "depth", "threads");

	json_put(object, "curves", curves_of(job, NULL));
	return object;
}

static double waited_ns(const struct device_summary *dev)
{
	return dev->total_ns * MAX(dev->counts.bios, dev->counts.requests);
}

/* The place of the device's first finding, or the number of findings if it has none. */
static size_t first_finding(const struct diagnosis *diagnosis, const struct device_summary *dev)
{
	size_t at = 0;

	while (at < diagnosis->count && diagnosis->findings[at].device != dev)
		at++;
	return at;
}

static int by_interest(const void *a, const void *b, void *ctx)
{
	const struct report *report = ctx;
	const struct device_summary *devices = report->summary->devices;
	const struct device_summary *x = &devices[*(const size_t *)a];
	const struct device_summary *y = &devices[*(const size_t *)b];
	size_t x_at = first_finding(report->diagnosis, x),
	       y_at = first_finding(report->diagnosis, y);

	if (x_at != y_at)
		return x_at < y_at ? -1 : 1;
	if (x->info.role != y->info.role)
		return x->info.role < y->info.role ? -1 : 1;
	return (waited_ns(x) < waited_ns(y)) - (waited_ns(x) > waited_ns(y)) ?: (x > y) - (x < y);
}

static json_int_t as_integer(uint64_t number)
{
	return (json_int_t)number;
}

static json_int_t since(uint64_t time_ns, uint64_t start_ns)
{
	return as_integer(time_ns - start_ns);
}

/*
 * Each position is [time of Q, Q2C, offset, bytes, kind]. The kind is 0 for a read, 1 for a write,
 * and 2 for a write over a recent one.
 */
static json_t *json_position_list(const struct position *positions, size_t count, uint64_t start_ns)
{
	json_t *list = json_array();

	for (size_t i = 0; i < count; i++) {
		const struct position *position = &positions[i];

		json_array_append_new(list,
				      json_pack("[IIIIi]", since(position->queue_ns, start_ns),
						(json_int_t)position->q2c_ns,
						as_integer(position->sector * SECTOR_BYTES),
						(json_int_t)position->bytes,
						position->write + position->again));
	}
	return list;
}

static json_t *json_positions(const struct positions *positions, uint64_t start_ns)
{
	if (!positions)
		return json_null();
	return json_pack("{sI so so}", "seen", (json_int_t)positions->seen, "samples",
			 json_position_list(positions->samples, positions->nr_samples, start_ns),
			 "burst",
			 json_position_list(positions->burst, positions->nr_burst, start_ns));
}

/* Null if the I/O is not known to be for any file or kind. */
static json_t *json_file_label(const struct summary *summary, uint64_t id)
{
	AUTO_FREE char *label = file_label(id, summary_file(summary, id));

	return id && id != FILE_NO_DATA ? json_name(label) : json_null();
}

/* Each row is [label, bios, bytes read, bytes written, share of the wait, mean Q2C, longest]. */
static json_t *json_file_rows(const struct owners_rows *rows)
{
	struct owners_row rest = { 0 };
	json_t *list = json_array();

	for (size_t i = 0; files_tell_something(rows) && i <= rows->count; i++) {
		const struct owners_row *row = i < rows->count ? &rows->row[i] : &rest;

		if (row != &rest && (!row->owner.file || json_array_size(list) == MAX_FILES)) {
			owners_add_to_rest(&rest, row);
		} else if (row->bios) {
			AUTO_FREE char *label = files_row_name(row);

			json_array_append_new(list,
					      json_pack("[oIIIfoI]", json_name(label),
							as_integer(row->bios),
							as_integer(row->totals.bytes[CLASS_READ]),
							as_integer(row->totals.bytes[CLASS_WRITE]),
							row->wait_share, json_whole(row->q2c.mean),
							as_integer(row->q2c.max)));
		}
	}
	return list;
}

static json_t *json_span(const struct span *span, const struct summary *summary)
{
	json_t *bars = json_array();
	uint64_t at = span->start_ns;
	struct owner owner = { .pid = span->pid };

	memcpy(owner.comm, span->comm, sizeof(owner.comm));
	for (int bar = 0; bar < NR_BARS; at = span->until_ns[bar++])
		if (span->until_ns[bar] > at)
			json_array_append_new(bars, json_pack("[sI]", bar_names[bar],
							      since(span->until_ns[bar], at)));
	return json_pack("{sI so so ss sI sI so so sI so}", "start_ns",
			 since(span->start_ns, summary->start_ns), "legs", bars, "device",
			 json_name(summary->by_index[span->dev]->info.name), "op",
			 op_label(span->op, span->flags, span->bytes).s, "sector",
			 (json_int_t)span->sector, "bytes", (json_int_t)span->bytes, "comm",
			 json_name(span->comm), "title", json_title(summary, &owner), "pid",
			 (json_int_t)span->pid, "file", json_file_label(summary, span->file));
}

static json_t *json_slow_spans(const struct slow_spans *slow_spans, const struct summary *summary)
{
	json_t *list = json_array();

	for (size_t i = 0; i < slow_spans->count; i++) {
		const struct slow_span *slow = &slow_spans->all[i];
		json_t *object = json_span(&slow->own, summary), *neighbours = json_array();

		for (size_t n = 0; n < MIN(slow->nr_overlapping, (uint64_t)SPANS_NEIGHBOURS); n++)
			json_array_append_new(neighbours, json_span(&slow->neighbours[n], summary));
		json_put(object, "neighbours", neighbours);
		json_put_count(object, "overlapping", slow->nr_overlapping);
		json_put(object, "undercounted", json_boolean(slow->undercounted));
		json_array_append_new(list, object);
	}
	return json_pack("{sb so}", "of_jobs", slow_spans->of_jobs, "ios", list);
}

/* The names of the devices that lie directly below this one. */
static json_t *json_members(const struct summary *summary, const struct device_info *info)
{
	json_t *names = json_array();

	for (size_t i = 0; i < info->nr_lower; i++) {
		const struct device_summary *member = summary_device(summary, info->lower[i]);

		if (member)
			json_array_append_new(names, json_name(member->info.name));
	}
	return names;
}

/* Adds to a finding's JSON where the page shows it: on which heat map, and in which stretch. */
static json_t *placed_finding(json_t *object, const struct finding *finding,
			      const struct summary *summary)
{
	uint64_t from_ns = MAX(finding->from_ns, summary->start_ns);
	uint64_t until_ns = MIN(finding->until_ns, summary->end_ns);

	if (from_ns < until_ns && until_ns - from_ns < summary->duration_ns)
		json_put(object, "stretch",
			 json_pack("[II]", since(from_ns, summary->start_ns),
				   since(until_ns, summary->start_ns)));
	if (finding->op_class != NR_CLASSES)
		json_put(object, "op", json_string(class_names[finding->op_class]));
	json_put(object, "phase", json_string(phase_defs[finding->phase].name));
	return json_incref(object);
}

/*
 * Adds devices while there is room: those with findings, then the busiest. Returns how many were
 * left out.
 */
static size_t add_devices(json_t *list, const json_t *root, const struct report *report,
			  size_t *room)
{
	const struct summary *summary = report->summary;
	AUTO_FREE size_t *order = xcalloc(summary->nr_devices, sizeof(*order));
	size_t omitted = 0;

	for (size_t i = 0; i < summary->nr_devices; i++)
		order[i] = i;
	qsort_r(order, summary->nr_devices, sizeof(*order), by_interest, (void *)report);
	for (size_t i = 0; i < summary->nr_devices; i++) {
		const struct device_summary *dev = &summary->devices[order[i]];

		if (dev->idle)
			continue;

		json_t *device =
			writer_device(json_array_get(json_object_get(root, "devices"), order[i]));

		json_put(device, "spots", json_positions(dev->positions, summary->start_ns));
		json_put(device, "members", json_members(summary, &dev->info));
		json_put(device, "files", json_file_rows(&dev->owners[OWNERS_BY_FILE]));
		json_put(device, "by_owner", json_by_owner(summary, report->diagnosis, dev));
		omitted += !offer(list, device, room);
	}
	return omitted;
}

static void add_waits(json_t *data, const json_t *root, const struct summary *summary)
{
	const struct wait_rows *rows = &summary->waits.processes;

	if (!summary->waits.nr_slowest)
		return;

	json_t *list = json_put_array(data, "waits");
	json_t *calls = json_object_get(root, "slowest_calls");

	for (size_t i = 0; i < rows->count && json_array_size(list) < MAX_WAITS; i++)
		if (waits_row_is_shown(&rows->row[i]))
			json_array_append(list, json_array_get(json_object_get(root, "waits"), i));
	json_object_set(data, "slowest_calls", calls);
	json_put(data, "waits_lead", json_boolean(text_waits_lead(summary)));
}

void render_html(const struct report *report)
{
	const struct summary *summary = report->summary;
	const struct diagnosis *diagnosis = report->diagnosis;
	json_t *root = json_report(summary, diagnosis), *all_jobs = json_object_get(root, "jobs");
	json_t *data = PICKED(root, "started_unix_ms", "kernel", "duration_ns", "exact", "verdict",
			      "budget", "selection");
	json_t *findings = json_array(), *devices = json_array(), *jobs = json_array();
	size_t omitted = 0;

	json_put(data, "loss",
		 PICKED(json_object_get(root, "loss"), "dropped_events", "missed_programs",
			"incomplete_ios"));
	json_put(data, "origin_s", json_real(summary_trace_s(summary, summary->start_ns)));
	if (summary_is_mixed(summary))
		json_put(data, "synchronous_budget", json_shares(&summary->synchronous_shares));
	json_put(data, "slowest", json_slow_spans(summary->slow_spans, summary));
	add_waits(data, root, summary);

	size_t room = room_for_data() - weight(data), for_jobs = room / 4;

	for (size_t i = 0; i < diagnosis->count; i++)
		omitted +=
			i >= MAX_FINDINGS ||
			!offer(findings,
			       placed_finding(json_array_get(json_object_get(root, "findings"), i),
					      &diagnosis->findings[i], summary),
			       &room);
	room -= for_jobs;
	for (size_t i = 0; i < json_array_size(all_jobs); i++)
		omitted += !offer(jobs, writer_job(json_array_get(all_jobs, i)), &for_jobs);
	room += for_jobs;
	omitted += add_devices(devices, root, report, &room);
	json_put(data, "findings", findings);
	json_put(data, "devices", devices);
	json_put(data, "jobs", jobs);
	json_put_count(data, "omitted", omitted);
	write_page("drawRun", data, report->out);
	json_decref(root);
}

static size_t add_pairs(json_t *list, const struct pairs *pairs, json_t *(*shape)(const json_t *),
			size_t *room)
{
	size_t omitted = 0;

	for (size_t i = 0; i < pairs->count; i++) {
		const struct pair *pair = &pairs->pair[i];

		omitted += !offer(list,
				  json_pack("[oo]", shape(pair->side[BEFORE]->json),
					    shape(pair->side[AFTER]->json)),
				  room);
	}
	return omitted;
}

static size_t add_members(json_t *data, const json_t *from, const char *key, size_t *room)
{
	json_t *list = json_array();
	size_t omitted = 0;

	for (size_t i = 0; i < json_array_size(json_object_get(from, key)); i++)
		omitted += !offer(list, json_incref(json_array_get(json_object_get(from, key), i)),
				  room);
	json_put(data, key, list);
	return omitted;
}

void report_html_diff(const struct diff *diff, FILE *out)
{
	json_t *comparison = json_diff(diff), *devices = json_array(), *jobs = json_array();
	json_t *data = PICKED(comparison, "verdict", "before", "after");
	size_t room = room_for_data() - MIN(weight(data), room_for_data());
	size_t for_tables = room / 4, omitted = 0;

	room -= for_tables;
	omitted += add_members(data, comparison, "settings", &for_tables);
	omitted += add_members(data, comparison, "load", &for_tables);
	omitted += add_members(data, comparison, "measures", &for_tables);
	omitted += add_pairs(devices, &diff->devices, writer_device, &room);
	omitted += add_pairs(jobs, &diff->jobs, writer_job, &room);
	json_put(data, "devices", devices);
	json_put(data, "jobs", jobs);
	json_put_count(data, "omitted", omitted);
	write_page("drawDiff", data, out);
	json_decref(comparison);
}

void report_html_sweep(json_t *sweep, FILE *out)
{
	write_page("drawSweep", json_incref(sweep), out);
}
