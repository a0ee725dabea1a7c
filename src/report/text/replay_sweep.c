/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The table of `iolat sweep --replay`: each owner's synchronous latency under each scheduler. */
#include "report/replay.h"

#define NAME_COLUMNS 28
#define CELL_COLUMNS 18
/* The schedulers that fit beside one another. Any more go into a further table. */
#define MAX_CELLS ((TEXT_COLUMNS - NAME_COLUMNS) / CELL_COLUMNS)
#define MAX_LISTED_STREAMS 12
/* One run of each does not show a smaller difference than this. */
#define MIN_LEAD 1.25
#define MIN_IOS_FOR_P99 100

struct cell {
	char s[64];
};

typedef struct cell cell_fn(const struct replay_point *point, size_t stream);

static struct cell latency_cell(const struct replay_latency *latency)
{
	struct cell cell = { "-" };

	if (latency->count)
		snprintf(cell.s, sizeof(cell.s), "%.8s %8.8s", text_ns(latency->p50_ns).s,
			 text_ns(latency->p99_ns).s);
	return cell;
}

static struct cell text_cell(const char *text)
{
	struct cell cell;

	snprintf(cell.s, sizeof(cell.s), "%.*s", CELL_COLUMNS - 1, text);
	return cell;
}

static struct cell scheduler_cell(const struct replay_point *point, size_t stream)
{
	return text_cell(point->scheduler);
}

static struct cell heading_cell(const struct replay_point *point, size_t stream)
{
	return text_cell("median      p99");
}

static struct cell stream_cell(const struct replay_point *point, size_t stream)
{
	return latency_cell(&point->replay->streams[stream].synchronous);
}

static struct cell all_cell(const struct replay_point *point, size_t stream)
{
	return latency_cell(&point->replay->replayed.synchronous);
}

static struct cell length_cell(const struct replay_point *point, size_t stream)
{
	return text_cell(text_ns(point->replay->replayed.length_ns).s);
}

static struct cell lateness_cell(const struct replay_point *point, size_t stream)
{
	return text_cell(text_ns(point->replay->lateness.p99).s);
}

static void row(struct text_writer *writer, const struct replay_point *points, size_t count,
		const char *label, cell_fn *cell, size_t stream)
{
	char cells[MAX_CELLS * CELL_COLUMNS + 1] = "", *end = cells;

	for (size_t i = 0; i < count; i++)
		end += sprintf(end, "%*.*s", CELL_COLUMNS, CELL_COLUMNS,
			       cell(&points[i], stream).s);
	writer_line(writer, "%-*s%s", NAME_COLUMNS, label, cells);
}

/* A stream of a trace without completions has no latency of its own to go by. */
static bool is_synchronous(const struct replay_summary *replay, size_t stream)
{
	return replay->streams[stream].synchronous.count;
}

static void table(struct text_writer *writer, const struct replay_point *points, size_t count)
{
	const struct replay_summary *first = points->replay;
	size_t nr_streams = 0;

	row(writer, points, count, "Synchronous latency", scheduler_cell, 0);
	row(writer, points, count, "", heading_cell, 0);
	for (size_t i = 0; i < first->nr_streams; i++) {
		if (!is_synchronous(first, i) || nr_streams++ >= MAX_LISTED_STREAMS)
			continue;

		AUTO_FREE char *name = text_stream_name(&first->streams[i].original, NAME_COLUMNS);

		row(writer, points, count, name, stream_cell, i);
	}
	if (nr_streams > MAX_LISTED_STREAMS)
		writer_line(writer, "(--json has %zu more)", nr_streams - MAX_LISTED_STREAMS);
	row(writer, points, count, "all owners", all_cell, 0);
	row(writer, points, count, "length", length_cell, 0);
	if (first->info.timed)
		row(writer, points, count, "99% were issued within", lateness_cell, 0);
	writer_line(writer, "%s", "");
}

static uint64_t p99_ns(const struct replay_point *point)
{
	return point->replay->replayed.synchronous.p99_ns;
}

/* A replay that fell behind put a lighter load on the target, so its latency is not comparable. */
static void text_choice(struct text_writer *writer, const struct replay_point *points, size_t count)
{
	const struct replay_point *best = NULL, *second = NULL;

	if (count < 2 || points->replay->replayed.synchronous.count < MIN_IOS_FOR_P99)
		return;
	for (const struct replay_point *point = points; point < points + count; point++) {
		if (point->replay->delay == DELAYED_BY_CPU)
			return;
		if (point->replay->delay)
			continue;
		if (!best || p99_ns(point) < p99_ns(best)) {
			second = best;
			best = point;
		} else if (!second || p99_ns(point) < p99_ns(second)) {
			second = point;
		}
	}
	if (best && !second)
		writer_line(writer, "Only under %s did the target keep up.", best->scheduler);
	else if (best && p99_ns(second) >= MIN_LEAD * p99_ns(best))
		writer_line(writer,
			    "%s had the lowest p99 over all owners: %s, against %s under %s.",
			    best->scheduler, text_ns(p99_ns(best)).s, text_ns(p99_ns(second)).s,
			    second->scheduler);
	else if (best)
		writer_line(
			writer,
			"%s and %s had the lowest p99 over all owners, too close for one run to tell apart.",
			best->scheduler, second->scheduler);
}

static void text_remarks(struct text_writer *writer, const struct replay_point *point)
{
	const struct replay_summary *replay = point->replay;

	if (replay->delay)
		writer_alert(
			writer,
			"Under %s the %s could not keep up: %s of the I/Os were more than %s late.",
			point->scheduler, replay->delay == DELAYED_BY_CPU ? "CPU" : "target",
			text_percent(replay->late_ios, replay->replayed.all_ios).s,
			text_ns(REPLAY_LATE_NS).s);
	if (!replay_is_complete(replay))
		writer_alert(writer,
			     "Under %s the replay stopped after %" PRIu64 " of %" PRIu64 " I/Os.",
			     point->scheduler, replay->replayed.all_ios, replay->original.all_ios);
	if (*point->finding)
		writer_line(writer, "Under %s the first finding is %s.", point->scheduler,
			    point->finding);
}

void report_replay_sweep_text(const struct replay_point *points, size_t count, size_t nr_planned,
			      FILE *out, bool colour)
{
	struct text_writer writer = { .out = out, .colour = colour };

	for (size_t first = 0; first < count; first += MAX_CELLS)
		table(&writer, points + first, MIN(count - first, MAX_CELLS));
	text_choice(&writer, points, count);
	for (size_t i = 0; i < count; i++)
		text_remarks(&writer, &points[i]);
	if (count)
		text_replay_changes(&writer, points->replay);
	if (count < nr_planned)
		writer_alert(&writer, "The sweep stopped after %zu of its %zu points.", count,
			     nr_planned);
}
