/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "report/text/devices.h"

#define MAX_ROWS 24
#define MAX_DETAILED 6
#define NAME_COLUMNS 20

/* Why a device comes before others in the table, from the least reason to the greatest. */
enum interest {
	INTEREST_NONE,
	INTEREST_SLOWEST,
	INTEREST_BUSIEST,
	INTEREST_UNFINISHED,
	INTEREST_DIFFERS,
	INTEREST_ERRORS,
	INTEREST_FINDING,
};

struct row {
	const struct device_summary *dev;
	enum interest interest;
	size_t finding; /* the index of its first, or the number of findings */
	double waited_ns;
};

/* A light trace has no Q2C, and neither have the clones of dm-multipath. */
static const struct dist *latency_of(const struct device_summary *dev)
{
	return &dev->phases[dev->phases[PHASE_Q2C].count ? PHASE_Q2C : PHASE_D2C];
}

/* Any busy device has I/O in flight when a trace ends, so only an old one counts. */
static bool has_stuck_io(const struct summary *summary, const struct device_summary *dev)
{
	return dev->iostat.in_flight_unseen ||
	       (dev->oldest_open &&
		summary->end_ns >= dev->oldest_open->io.since_ns + STALL_MIN_NS);
}

static struct row row_of(const struct summary *summary, const struct device_summary *dev,
			 const struct diagnosis *diagnosis)
{
	struct row row = { dev, .waited_ns = latency_of(dev)->sum };

	while (row.finding < diagnosis->count && diagnosis->findings[row.finding].device != dev)
		row.finding++;
	if (row.finding < diagnosis->count)
		row.interest = INTEREST_FINDING;
	else if (dev->counts.errors)
		row.interest = INTEREST_ERRORS;
	else if (dev->iostat.agreement == AGREE_NOT)
		row.interest = INTEREST_DIFFERS;
	else if (has_stuck_io(summary, dev))
		row.interest = INTEREST_UNFINISHED;
	else if (dev == summary->busiest)
		row.interest = INTEREST_BUSIEST;
	return row;
}

static int by_interest(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	if (a->interest != b->interest)
		return a->interest > b->interest ? -1 : 1;
	if (a->finding != b->finding)
		return a->finding < b->finding ? -1 : 1;
	if (a->waited_ns != b->waited_ns)
		return a->waited_ns > b->waited_ns ? -1 : 1;
	return a->dev->index - b->dev->index;
}

/* The figures of one device, or of several. */
struct figures {
	double iops, bytes_per_s, in_flight, waited_ns;
	uint64_t count, p99_ns, max_ns;
};

static void add_figures(struct figures *sum, const struct device_summary *dev)
{
	const struct dist *latency = latency_of(dev);

	for (int op_class = 0; op_class < NR_CLASSES; op_class++)
		sum->iops += dev->ops[op_class].iops;
	sum->bytes_per_s += dev->ops[CLASS_READ].bytes_per_s + dev->ops[CLASS_WRITE].bytes_per_s;
	sum->in_flight += dev->mean_in_flight;
	sum->waited_ns += latency->sum;
	sum->count += latency->count;
	sum->p99_ns = MAX(sum->p99_ns, latency->p99);
	sum->max_ns = MAX(sum->max_ns, latency->max);
}

static void write_figures(struct text_writer *writer, const char *title, const struct figures *sum,
			  const char *note)
{
	AUTO_FREE char *name = writer_name(title, NAME_COLUMNS);
	struct dist timed = { .count = sum->count };

	writer_line(writer, "  %-*s %7s %10s %6.2f %9s %9s %9s  %s", NAME_COLUMNS, name,
		    text_rate(sum->iops).s, text_bytes(sum->bytes_per_s).s, sum->in_flight,
		    brief_figure(&timed, sum->waited_ns / MAX(sum->count, 1U)).s,
		    brief_figure(&timed, sum->p99_ns).s, brief_figure(&timed, sum->max_ns).s, note);
}

static void write_row(struct text_writer *writer, const struct row *row,
		      const struct diagnosis *diagnosis)
{
	static const char *const notes[] = {
		[INTEREST_NONE] = "",
		[INTEREST_SLOWEST] = "slowest I/O",
		[INTEREST_BUSIEST] = "most time waited",
		[INTEREST_UNFINISHED] = "unfinished I/O",
		[INTEREST_DIFFERS] = "differs from stat",
		[INTEREST_ERRORS] = "errors",
	};
	AUTO_FREE char *title = xasprintf("%s %s", row->dev->info.name, row->dev->info.alias);
	struct figures figures = { 0 };

	add_figures(&figures, row->dev);
	write_figures(writer, title, &figures,
		      row->interest == INTEREST_FINDING ? diagnosis->findings[row->finding].id :
							  notes[row->interest]);
}

static void write_others(struct text_writer *writer, const struct row *rows, size_t count)
{
	AUTO_FREE char *title = xasprintf("%zu others", count);
	struct figures sum = { 0 };
	size_t in_trouble = 0;

	for (size_t i = 0; i < count; i++) {
		add_figures(&sum, rows[i].dev);
		in_trouble += rows[i].interest > INTEREST_BUSIEST;
	}
	write_figures(writer, title, &sum, "their highest p99");
	if (in_trouble)
		writer_alert(writer,
			     "  %zu of those have a finding, errors, unfinished I/O or counts that "
			     "differ from stat.",
			     in_trouble);
}

/* Fills in a row for each device that had I/O, and returns their number. */
static size_t list_rows(struct row *rows, const struct summary *summary,
			const struct diagnosis *diagnosis)
{
	struct row *slowest = rows;
	size_t count = 0;

	for (size_t i = 0; i < summary->nr_devices; i++) {
		if (summary->devices[i].idle)
			continue;
		rows[count] = row_of(summary, &summary->devices[i], diagnosis);
		if (latency_of(rows[count].dev)->max > latency_of(slowest->dev)->max)
			slowest = &rows[count];
		count++;
	}
	if (count && latency_of(slowest->dev)->count)
		slowest->interest = MAX(slowest->interest, INTEREST_SLOWEST);
	qsort(rows, count, sizeof(*rows), by_interest);
	return count;
}

bool *text_device_table(struct text_writer *writer, const struct diagnosis *diagnosis)
{
	const struct summary *summary = writer->summary;
	AUTO_FREE struct row *rows = xcalloc(summary->nr_devices, sizeof(*rows));
	size_t count = list_rows(rows, summary, diagnosis), nr_detailed = 0;

	if (count <= TEXT_FEW_DEVICES)
		return NULL;

	AUTO_FREE char *title =
		xasprintf("%zu devices, %s", count, text_ns(summary->duration_ns).s);
	bool *detailed = xcalloc(summary->nr_devices, sizeof(*detailed));
	size_t nr_rows = count > MAX_ROWS + 1 ? MAX_ROWS : count;

	writer_line(writer, "%-*s %7s %10s %6s %9s %9s %9s", NAME_COLUMNS + 2, title, "IOPS",
		    "bytes/s", "depth", "mean", "p99", "max");
	for (size_t i = 0; i < nr_rows; i++)
		write_row(writer, &rows[i], diagnosis);
	if (nr_rows < count)
		write_others(writer, rows + nr_rows, count - nr_rows);

	for (size_t i = 0; i < MAX_DETAILED && (!i || rows[i].interest); i++, nr_detailed++)
		detailed[rows[i].dev - summary->devices] = true;
	writer_line(writer, "Details follow for the first %zu. --json has those of every device.",
		    nr_detailed);
	return detailed;
}
