/* SPDX-License-Identifier: GPL-2.0-or-later */
#include <string.h>

#include "report/comparison.h"
#include "report/text/text_writer.h"

static const char *const marks[] = {
	[MOVE_UNKNOWN] = "?",
	[MOVE_NONE] = "",
	[MOVE_BETTER] = "better",
	[MOVE_WORSE] = "WORSE",
};

/* The comparison's text is escaped already, and writer_phrase() would do so again. */
static void paragraph(struct text_writer *writer, const char *text)
{
	AUTO_FREE char *bytes = text_unescape(text);

	writer_phrase(writer, "", "%s", bytes);
	writer_end(writer);
}

static void show_side(struct text_writer *writer, const struct diff *diff, enum side side)
{
	const struct run *run = diff->run[side];
	AUTO_FREE char *line = xasprintf(
		"%s %s, %s%s%s%s", side == BEFORE ? "Before:" : "After: ", diff->label[side],
		text_ns(run->duration_ns).s, *run->kernel ? ", kernel " : "", run->kernel,
		run->exact ? "" : ", NOT EXACT");

	paragraph(writer, line);
}

static void show_differences(struct text_writer *writer, const struct differences *list,
			     const char *title, const char *otherwise)
{
	writer_heading(writer, "%s", list->count ? title : otherwise);
	for (size_t i = 0; i < list->count; i++) {
		const struct difference *item = &list->item[i];
		AUTO_FREE char *line =
			xasprintf("  %s%s%s: %s -> %s", item->where, *item->where ? " " : "",
				  item->name, item->value[BEFORE], item->value[AFTER]);

		paragraph(writer, line);
	}
}

static void show_change(struct text_writer *writer, const char *label, const char *statistic,
			const struct short_text value[NR_SIDES], const struct change *change)
{
	struct short_text factor = { "" }, margin = { "" };

	if (change->judged[BEFORE] && change->judged[AFTER]) {
		snprintf(factor.s, sizeof(factor.s), "%.2fx",
			 change->judged[AFTER] / change->judged[BEFORE]);
		if (change->movement != MOVE_UNKNOWN && change->margin)
			snprintf(margin.s, sizeof(margin.s), "%.2fx", change->margin);
	}

	AUTO_FREE char *line =
		xasprintf("  %-18s %-6s %10s %10s %9s %8s  %s", label, statistic, value[BEFORE].s,
			  value[AFTER].s, factor.s, margin.s, marks[change->movement]);

	for (size_t end = strlen(line); end && line[end - 1] == ' '; end--)
		line[end - 1] = '\0';
	if (change->movement == MOVE_WORSE)
		writer_alert(writer, "%s", line);
	else
		writer_line(writer, "%s", line);
}

/* A part shows its mean and whatever moved. The whole shows each statistic that was judged. */
static void show_row(struct text_writer *writer, const struct diff_row *row)
{
	AUTO_FREE char *label = xasprintf("%s%s", row->is_part ? "  " : "", row->label);

	for (int i = 0; i < NR_STATISTICS; i++) {
		const struct change *change = &row->stats[i];
		struct short_text value[NR_SIDES] = { { "-" }, { "-" } };

		if (i != STAT_MEAN && (change->movement == MOVE_UNKNOWN ||
				       (row->is_part && change->movement == MOVE_NONE)))
			continue;
		for (int side = 0; side < NR_SIDES; side++)
			if (row->count[side])
				value[side] = text_ns(change->judged[side]);
		show_change(writer, i == STAT_MEAN ? label : "", statistic_defs[i].label, value,
			    change);
	}
}

static void show_table(struct text_writer *writer, const struct diff_table *table)
{
	const char *before = table->owner[BEFORE]->name, *after = table->owner[AFTER]->name;
	bool renamed = strcmp(before, after) != 0;
	struct short_text iops[] = { text_rate(table->iops.value[BEFORE]),
				     text_rate(table->iops.value[AFTER]) };
	struct change rate = table->iops;

	/*
	 * A device does as many I/Os as it is given, so a lower rate is neither better nor worse.
	 */
	if (!table->is_job) {
		rate.movement = MOVE_NONE;
		rate.margin = 0;
	}
	writer_heading(writer, "%s%s%s%s %s", table->is_job ? "job " : "", renamed ? before : "",
		       renamed ? " -> " : "", after, class_names[table->op]);
	writer_line(writer, "  %-25s %10s %10s %9s %8s", "", "before", "after", "factor", "margin");
	show_change(writer, "IOPS", "", iops, &rate);
	for (size_t i = 0; i < table->nr_rows; i++)
		show_row(writer, &table->rows[i]);
}

void report_diff_text(const struct diff *diff, FILE *out, bool colour)
{
	struct text_writer writer = { .out = out, .colour = colour };

	paragraph(&writer, diff->verdict.summary);
	writer_line(&writer, "%s", "");
	show_side(&writer, diff, BEFORE);
	show_side(&writer, diff, AFTER);
	show_differences(&writer, &diff->settings, "Settings that changed",
			 "No setting that both runs hold changed.");
	show_differences(&writer, &diff->load, "How the loads differ", "The loads are alike.");
	for (size_t i = 0; i < diff->nr_tables; i++)
		show_table(&writer, &diff->tables[i]);
	if (!diff->nr_tables)
		return;
	writer_line(&writer, "%s", "");
	paragraph(
		&writer,
		"A figure is marked if it rose or fell by more than its margin, which grows with the "
		"variation within the runs. A figure without a margin is not judged by its factor. "
		"A ? marks too few samples. The indented parts are taken over all I/Os, including "
		"those that skip them.");
}
