/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The waits of processes and their slowest calls, in the text and the JSON report. */
#include "diagnose/chain.h"
#include "report/json/json.h"
#include "report/text/sections.h"

#define ROWS_SHOWN 6
#define CALLS_SHOWN 3
#define NAME_COLUMNS 24
#define MIN_SHOWN_SHARE 0.001 /* of the longest row */

bool waits_row_is_shown(const struct wait_row *row)
{
	enum wait_cause cause = main_cause(row->sums.causes);

	return row->role == TASK_PROCESS || cause == CAUSE_IOCOST || cause == CAUSE_IOLATENCY;
}

char *waits_process_name(const struct summary *summary, const struct wait_row *row)
{
	return owners_process_name(summary, &(struct owners_row){ .owner = row->task });
}

bool text_waits_lead(const struct summary *summary)
{
	const struct wait_rows *rows = &summary->waits.programs;

	for (size_t i = 0; i < rows->count; i++)
		if (waits_row_is_shown(&rows->row[i]))
			return !waits_are_plain(&rows->row[i]);
	return false;
}

static void text_row(struct text_writer *writer, const struct wait_row *row)
{
	AUTO_FREE char *raw = waits_process_name(writer->summary, row);
	AUTO_FREE char *name = writer_name(raw, 256);
	AUTO_FREE char *causes = causes_in_words(row->sums.causes, 2);
	int padding = NAME_COLUMNS;

	for (const char *c = name; *c; c++)
		padding -= (*c & 0xc0) != 0x80;
	if (padding < 0) {
		writer_phrase(writer, "", "  %s", raw);
		writer_end(writer);
	}
	writer_line(writer, "  %s%*s %-10s %7" PRIu64 " %8s %8s  %s", padding < 0 ? "" : name,
		    padding < 0 ? NAME_COLUMNS : padding, "", wait_call_names[row->call],
		    row->sums.count, text_ns(row->sums.ns).s,
		    row->max_ns ? text_ns(row->max_ns).s : "-", causes);
}

void text_waits(struct text_writer *writer)
{
	const struct waits *waits = &writer->summary->waits;
	const struct wait_rows *rows = &waits->processes;
	size_t shown = 0, left_out = 0;
	uint64_t first_ns = 0, left_out_ns = 0;

	for (size_t i = 0; i < rows->count; i++) {
		const struct wait_row *row = &rows->row[i];

		if (!waits_row_is_shown(row))
			continue;
		if (!shown) {
			first_ns = row->sums.ns;
			writer_heading(writer, "%-*s %-10s %7s %8s %8s  %s", NAME_COLUMNS + 2,
				       "Waits by process", "call", "calls", "in all", "longest",
				       "for");
		}
		if (shown < ROWS_SHOWN && row->sums.ns >= MIN_SHOWN_SHARE * first_ns) {
			text_row(writer, row);
			shown++;
		} else {
			left_out++;
			left_out_ns += row->sums.ns;
		}
	}
	if (left_out)
		writer_line(writer, "  --json lists %zu more, with %s in all.", left_out,
			    text_ns(left_out_ns).s);
	if (waits->lost_sleeps)
		writer_line(writer, "%" PRIu64 " sleeps were lost, and are not among the waits.",
			    waits->lost_sleeps);
}

void text_slow_calls(struct text_writer *writer)
{
	const struct summary *summary = writer->summary;
	const struct waits *waits = &summary->waits;

	for (size_t i = 0; i < MIN(waits->nr_slowest, (size_t)CALLS_SHOWN); i++) {
		const struct call *call = &waits->slowest[i];
		AUTO_FREE char *story = call_story(summary, call, true);
		AUTO_FREE char *chain = call_chain(summary, call);

		if (!i)
			writer_heading(writer, "Slowest calls");
		writer_phrase(writer, "", "  At %.3f s, %s%s%s",
			      summary_trace_s(summary, call->from_ns), story, *chain ? " " : "",
			      chain);
		writer_end(writer);
	}
}

static json_t *json_causes(const uint64_t causes[NR_CAUSES])
{
	json_t *object = json_object();

	for (int cause = 0; cause < NR_CAUSES; cause++)
		if (causes[cause])
			json_put_count(object, wait_cause_names[cause], causes[cause]);
	return object;
}

static void put_task(json_t *object, const struct summary *summary, const struct owner *task)
{
	bool named = task->pid || *task->comm;

	json_put(object, "comm", named ? json_name(task->comm) : json_null());
	json_put(object, "title", json_title(summary, task));
	json_put(object, "pid", named ? json_integer(task->pid) : json_null());
}

static json_t *json_device_name(const struct summary *summary, uint16_t dev)
{
	return dev < summary->nr_indexes ? json_name(summary->by_index[dev]->info.name) :
					   json_null();
}

static void put_row(json_t *object, const struct summary *summary, const struct wait_row *row)
{
	put_task(object, summary, &row->task);
	json_put(object, "cgroup", json_name_or_null(row->cgroup));
	json_put(object, "device", json_device_name(summary, row->dev));
	json_put(object, "call", json_string(wait_call_names[row->call]));
	json_put_count(object, "count", row->sums.count);
	json_put_count(object, "ns", row->sums.ns);
	json_put_count(object, "max_ns", row->max_ns);
	json_put(object, "causes", json_causes(row->sums.causes));
	json_put(object, "journal_causes", json_causes(row->sums.journal_causes));
}

static void put_file(json_t *object, const struct file *file)
{
	json_put(object, "path", file ? json_name_or_null(file->path) : json_null());
	json_put(object, "inode", file ? json_whole(file->name.inode) : json_null());
}

static json_t *json_ahead(const struct summary *summary, const struct call *call)
{
	if (!call_is_delayed(call))
		return json_null();

	json_t *object = json_object();

	put_task(object, summary, &call->ahead.owner);
	put_file(object, call->ahead_file);
	json_put(object, "op", json_string(call->ahead.reads ? "read" : "write"));
	json_put_count(object, "bytes", load_bytes(&call->ahead));
	json_put_count(object, "ns", MIN(call->ahead.busy_ns, call->slept_ns));
	return object;
}

static void put_call(json_t *object, const struct summary *summary, const struct call *call)
{
	AUTO_FREE char *story = call_story(summary, call, true);
	AUTO_FREE char *chain = call_chain(summary, call);
	AUTO_FREE char *text = xasprintf("%s%s%s", story, *chain ? " " : "", chain);

	put_task(object, summary, &call->task);
	json_put(object, "device", json_device_name(summary, call->dev));
	json_put(object, "call", json_string(wait_call_names[call->call]));
	put_file(object, call->file);
	json_put_count(object, "from_ns",
		       call->from_ns - MIN(call->from_ns, summary->trace_start_ns));
	json_put_count(object, "took_ns", call_took_ns(call));
	json_put_count(object, "ns", call->slept_ns);
	json_put(object, "unfinished", json_boolean(call->unfinished));
	json_put(object, "causes", json_causes(call->causes));
	json_put(object, "frame", json_name_or_null(call->frame));

	json_t *links = json_put_array(object, "chain");

	for (int i = 0; i < NR_CHAIN_LINKS && call->links[i].task.tid; i++) {
		json_t *link = json_append_object(links);

		put_task(link, summary, &call->links[i].task);
		json_put(link, "ended", json_string(wait_cause_names[call->links[i].ended]));
		json_put_count(link, "ns", call->links[i].ended_ns);
		json_put(link, "causes", json_causes(call->links[i].causes));
	}
	json_put(object, "behind", json_ahead(summary, call));
	json_put(object, "summary", json_name(text));
}

void json_put_waits(json_t *root, const struct summary *summary)
{
	const struct waits *waits = &summary->waits;
	json_t *rows = json_put_array(root, "waits");

	if (!(summary->trace.features & FEATURE_WAITS))
		return;
	for (size_t i = 0; i < waits->processes.count; i++)
		put_row(json_append_object(rows), summary, &waits->processes.row[i]);

	json_t *calls = json_put_array(root, "slowest_calls");

	for (size_t i = 0; i < waits->nr_slowest; i++)
		put_call(json_append_object(calls), summary, &waits->slowest[i]);
	json_put_count(json_object_get(root, "loss"), "lost_sleeps", waits->lost_sleeps);
}
