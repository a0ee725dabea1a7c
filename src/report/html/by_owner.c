/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "report/html/by_owner.h"

#include <math.h>

#define MAX_NAMED 5 /* owners, unless the findings name more */

/* A line of the chart: a program, or one process of it. */
struct line {
	struct owner owner;
	const char *role; /* "culprit", "victim" or NULL */
	bool one_process;
	uint32_t pid;	   /* of its first sample */
	bool many_pids;	   /* its samples are of several processes */
	double ios, bytes; /* in the whole run */
};

struct lines {
	struct line *at;
	size_t count;
};

/* The first line that takes the owner's I/O, or lines->count if none does. */
static size_t find_line(const struct lines *lines, const struct owner *owner)
{
	for (size_t i = 0; i < lines->count; i++) {
		const struct line *line = &lines->at[i];

		if (line->one_process ? owner_same_process(owner, &line->owner) :
					owner_same_program(owner, &line->owner))
			return i;
	}
	return lines->count;
}

static void add_parties(struct lines *lines, const struct finding *finding)
{
	const struct owner *culprit = &finding->culprit.owner, *victim = &finding->victim.owner;

	if (culprit->pid && find_line(lines, culprit) == lines->count)
		lines->at[lines->count++] = (struct line){
			.owner = *culprit,
			.role = "culprit",
			.one_process = victim->pid && owner_same_program(culprit, victim),
		};
	if (victim->pid && find_line(lines, victim) == lines->count)
		lines->at[lines->count++] = (struct line){ .owner = *victim, .role = "victim" };
}

static void add_sample(struct lines *lines, const struct sample *io)
{
	struct line *line = &lines->at[find_line(lines, &io->owner)];

	if (line == lines->at + lines->count)
		lines->at[lines->count++].owner = io->owner;
	if (!line->ios)
		line->pid = io->owner.pid;
	line->many_pids |= line->pid != io->owner.pid;
	line->ios += io->weight;
	line->bytes += (double)io->weight * io->bytes;
}

/* A few large I/Os make a program as busy as many small ones do. */
static double share_of(const struct line *line, const struct line *total)
{
	return line->ios / total->ios + line->bytes / MAX(total->bytes, 1);
}

static int busiest_first(const void *a, const void *b, void *total)
{
	double x = share_of(a, total), y = share_of(b, total);

	return (x < y) - (x > y);
}

/* The caller frees `at`. */
static struct lines choose_lines(const struct diagnosis *diagnosis,
				 const struct device_summary *dev)
{
	struct lines lines = { xcalloc(dev->nr_samples + 2 * diagnosis->count, sizeof(*lines.at)),
			       0 };
	struct line total = { 0 };

	for (size_t i = 0; i < diagnosis->count; i++)
		if (diagnosis->findings[i].device == dev)
			add_parties(&lines, &diagnosis->findings[i]);

	size_t nr_parties = lines.count;

	for (const struct sample *io = dev->samples; io < dev->samples + dev->nr_samples; io++) {
		add_sample(&lines, io);
		total.ios += io->weight;
		total.bytes += (double)io->weight * io->bytes;
	}
	qsort_r(lines.at + nr_parties, lines.count - nr_parties, sizeof(*lines.at), busiest_first,
		&total);
	lines.count = MIN(lines.count, MAX(nr_parties, (size_t)MAX_NAMED));
	return lines;
}

static json_t *json_cgroup(const struct device_summary *dev, uint64_t cgroup)
{
	const struct owners_rows *rows = &dev->owners[OWNERS_BY_CGROUP];

	for (size_t i = 0; cgroup && i < rows->count; i++)
		if (rows->row[i].owner.cgroup == cgroup)
			return json_name(rows->row[i].cgroup);
	return json_null();
}

static json_t *json_line(const struct summary *summary, const struct device_summary *dev,
			 const struct line *line)
{
	struct owner owner = line->owner;

	owner.pid = line->pid ?: owner.pid;
	return json_pack("{so so so sb sb so ss?}", "comm", json_name(owner.comm), "title",
			 line->many_pids ? json_null() : json_title(summary, &owner), "pid",
			 line->many_pids ? json_null() : json_integer(owner.pid), "kworker",
			 owner_is_kworker(&owner), "apart", line->one_process, "cgroup",
			 json_cgroup(dev, owner.cgroup), "role", line->role);
}

static json_t *json_rounded(const double *amounts, size_t count)
{
	json_t *list = json_array();

	for (size_t i = 0; i < count; i++)
		json_array_append_new(list, json_integer(llround(amounts[i])));
	return list;
}

json_t *json_by_owner(const struct summary *summary, const struct diagnosis *diagnosis,
		      const struct device_summary *dev)
{
	const struct series *series = &dev->series;
	const struct sample *end = dev->samples + dev->nr_samples;
	bool estimated = false, has_others = false;

	if (!dev->nr_samples || !series->count)
		return json_null();
	for (const struct sample *io = dev->samples; io < end; io++)
		estimated |= io->weight > 1;

	/* An estimate joins the series' slices in pairs, so that each has more samples. */
	size_t joined = estimated ? 2 : 1, nr_slices = (series->count + joined - 1) / joined;
	struct lines lines = choose_lines(diagnosis, dev);
	AUTO_FREE double *ios = xcalloc((lines.count + 1) * nr_slices, sizeof(*ios));
	AUTO_FREE double *bytes = xcalloc((lines.count + 1) * nr_slices, sizeof(*bytes));
	json_t *until = json_array(), *owners = json_array();

	for (const struct sample *io = dev->samples; io < end; io++) {
		size_t line = find_line(&lines, &io->owner), slice = 0;

		while (slice + 1 < series->count && io->end_ns >= series->slices[slice].until_ns)
			slice++;
		ios[line * nr_slices + slice / joined] += io->weight;
		bytes[line * nr_slices + slice / joined] += (double)io->weight * io->bytes;
		has_others |= line == lines.count;
	}
	for (size_t i = 1; i <= nr_slices; i++) {
		uint64_t until_ns = series_from_ns(series, MIN(i * joined, series->count));

		json_array_append_new(until,
				      json_integer((json_int_t)(until_ns - series->start_ns)));
	}
	for (size_t i = 0; i < lines.count + has_others; i++) {
		json_t *owner = i < lines.count ? json_line(summary, dev, &lines.at[i]) :
						  json_pack("{ss}", "role", "others");

		json_put(owner, "ios", json_rounded(&ios[i * nr_slices], nr_slices));
		json_put(owner, "bytes", json_rounded(&bytes[i * nr_slices], nr_slices));
		json_array_append_new(owners, owner);
	}
	free(lines.at);
	return json_pack("{sb so so}", "estimated", estimated, "until_ns", until, "owners", owners);
}
