/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A device's bios by process, by name and by cgroup, in the text and the JSON report. */
#include <inttypes.h>

#include "report/files.h"
#include "report/json/json.h"
#include "report/text/sections.h"

#define ROWS_SHOWN 6
#define NAME_COLUMNS 36

static const struct view_def {
	const char *name, *title;
} view_defs[NR_OWNERS_VIEWS] = {
	[OWNERS_BY_PROCESS] = { "processes", "By process" },
	[OWNERS_BY_NAME] = { "names", "By name" },
	[OWNERS_BY_CGROUP] = { "cgroups", "By cgroup" },
	[OWNERS_BY_FILE] = { "files", NULL },
	[OWNERS_NEIGHBOURS] = { "neighbours", "Neighbours, left out of the rest" },
};

static bool is_named(const struct owner *owner)
{
	return owner->pid || *owner->comm;
}

char *owners_process_name(const struct summary *summary, const struct owners_row *row)
{
	if (!is_named(&row->owner))
		return xstrdup("(others)");
	return row->owner.pid ? xasprintf("%s (%u)", title_or_comm(&summary->titles, &row->owner),
					  row->owner.pid) :
				xstrdup(row->owner.comm);
}

static char *name_of(const struct summary *summary, const struct owners_row *row,
		     enum owners_view view)
{
	if (view != OWNERS_BY_CGROUP)
		return owners_process_name(summary, row);
	if (*row->cgroup)
		return xstrdup(row->cgroup);
	return row->owner.cgroup ? xasprintf("(id %" PRIu64 ")", row->owner.cgroup) :
				   xstrdup("(others)");
}

static void text_row(struct text_writer *writer, const struct owners_row *row,
		     enum owners_view view)
{
	AUTO_FREE char *raw = name_of(writer->summary, row, view);
	AUTO_FREE char *name = writer_name(raw, 256);
	int padding = NAME_COLUMNS;

	for (const char *c = name; *c; c++)
		padding -= (*c & 0xc0) != 0x80;
	/* Cgroups differ in their last characters, so a long name has a line of its own. */
	if (padding < 0) {
		writer_phrase(writer, "", "  %s", raw);
		writer_end(writer);
	}

	AUTO_FREE char *bios = xasprintf("%s%" PRIu64, row->missed_bios ? ">=" : "", row->bios);

	writer_line(writer, "  %s%*s %10s %10s %7s %9s %9s %9s", padding < 0 ? "" : name,
		    padding < 0 ? NAME_COLUMNS : padding, "", bios, text_bytes(row->bytes).s,
		    text_percent(row->wait_share, 1).s, brief_figure(&row->q2c, row->q2c.mean).s,
		    row->q2c.p99 ? text_ns(row->q2c.p99).s : "-",
		    brief_figure(&row->q2c, row->q2c.max).s);
}

static bool is_others(const struct owners_row *row, enum owners_view view)
{
	return view == OWNERS_BY_CGROUP ? !row->owner.cgroup : !is_named(&row->owner);
}

static bool tells_nothing(const struct device_summary *dev, enum owners_view view)
{
	const struct owners_rows *rows = &dev->owners[view];

	if (view == OWNERS_BY_NAME)
		return rows->count == dev->owners[OWNERS_BY_PROCESS].count ||
		       dev->owners[OWNERS_BY_PROCESS].count <= ROWS_SHOWN;
	if (rows->count != 1)
		return !rows->count;
	if (view == OWNERS_BY_CGROUP)
		return strlen(rows->row->cgroup) <= 1;
	return !is_named(&rows->row->owner);
}

/* Percentiles cannot be combined across rows, so those of the sum stay 0. */
void owners_add_to_rest(struct owners_row *rest, const struct owners_row *row)
{
	struct dist *q2c = &rest->q2c;
	double sum_ns = q2c->mean * q2c->count + row->q2c.mean * row->q2c.count;

	q2c->p99 = rest->bios ? 0 : row->q2c.p99;
	q2c->count += row->q2c.count;
	q2c->mean = q2c->count ? sum_ns / q2c->count : 0;
	q2c->max = MAX(q2c->max, row->q2c.max);
	owners_totals_add(&rest->totals, &row->totals);
	rest->bios += row->bios;
	rest->bytes += row->bytes;
	rest->wait_share += row->wait_share;
}

static void text_rows(struct text_writer *writer, const struct owners_rows *rows,
		      enum owners_view view)
{
	struct owners_row rest = { .cgroup = "" };
	size_t nr_own = 0;
	uint64_t missed_bios = 0;

	for (const struct owners_row *row = rows->row; row < rows->row + rows->count; row++) {
		if (is_others(row, view) || ++nr_own > ROWS_SHOWN) {
			owners_add_to_rest(&rest, row);
			continue;
		}
		text_row(writer, row, view);
		missed_bios = MAX(missed_bios, row->missed_bios);
	}
	if (rest.bios)
		text_row(writer, &rest, view);
	if (nr_own > ROWS_SHOWN)
		writer_line(writer, "  --json lists %zu of the others.", nr_own - ROWS_SHOWN);
	if (missed_bios)
		writer_line(writer,
			    "  A row with >= was listed late: up to %" PRIu64
			    " more of its bios are among the others.",
			    missed_bios);
}

void text_owners(struct text_writer *writer, const struct device_summary *dev)
{
	for (int view = 0; view < NR_OWNERS_VIEWS; view++) {
		if (view == OWNERS_BY_FILE)
			text_files(writer, dev);
		if (view == OWNERS_BY_FILE || tells_nothing(dev, view))
			continue;
		writer_heading(writer, "%-*s %10s %10s %7s %9s %9s %9s", NAME_COLUMNS + 2,
			       view_defs[view].title, "bios", "bytes", "of wait", "mean Q2C", "p99",
			       "max");
		text_rows(writer, &dev->owners[view], view);
	}
}

static void put_owner(json_t *object, const struct summary *summary, const struct owners_row *row,
		      enum owners_view view)
{
	bool named = is_named(&row->owner);

	if (view != OWNERS_BY_CGROUP)
		json_put(object, "comm", named ? json_name(row->owner.comm) : json_null());
	if (view != OWNERS_BY_CGROUP && view != OWNERS_BY_NAME) {
		json_put(object, "title", json_title(summary, &row->owner));
		json_put(object, "pid", named ? json_integer(row->owner.pid) : json_null());
	}
	if (view != OWNERS_BY_NAME) {
		json_put(object, "cgroup", json_name_or_null(row->cgroup));
		json_put_count(object, "cgroup_id", row->owner.cgroup);
	}
}

static void put_row(json_t *object, const struct summary *summary, const struct owners_row *row,
		    enum owners_view view)
{
	if (view == OWNERS_BY_FILE)
		json_put_file_row(object, row);
	else
		put_owner(object, summary, row, view);
	json_put_count(object, "bios", row->bios);
	json_put_count(object, "bytes", row->bytes);
	json_put_count(object, "missed_bios", row->missed_bios);

	json_t *ops = json_put_object(object, "ops");

	for (int i = 0; i < NR_CLASSES; i++) {
		json_t *op = json_put_object(ops, class_names[i]);

		json_put_count(op, "bios", row->totals.bios[i]);
		json_put_count(op, "bytes", row->totals.bytes[i]);
	}
	json_put_count(object, "held_bios", row->totals.held_bios);
	json_put_count(object, "held_ns", row->totals.held_ns);
	json_put(object, "wait_share", json_real(row->wait_share));
	json_put(object, "q2c", json_brief_stat(&row->q2c));
}

void json_put_owners(json_t *owners, const struct summary *summary,
		     const struct device_summary *dev)
{
	for (int view = 0; view < NR_OWNERS_VIEWS; view++) {
		json_t *rows = json_put_array(owners, view_defs[view].name);

		for (size_t i = 0; i < dev->owners[view].count; i++)
			put_row(json_append_object(rows), summary, &dev->owners[view].row[i], view);
	}
}
