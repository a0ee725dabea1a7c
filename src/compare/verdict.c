/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Picks what moved most between two runs, and the part of the path that accounts for it. */
#include <math.h>
#include <string.h>

#include "compare/diff.h"
#include "util/text.h"

#define MAX_LAYERS 8
#define SETTINGS_NAMED 3
/* A stall is an I/O that passes all three of these. */
#define STALL_MIN_NS (100 * NS_PER_MS)
#define STALL_OVER_P50 50
#define STALL_OVER_EARLIER_MAX 10

struct move {
	const struct diff_table *table;
	const struct change *change;
	/* The mean, for a change of IOPS. */
	enum statistic statistic;
	/* The logarithm of the factor by which the change passes its margin. */
	double excess;
};

static void consider(struct move *best, struct move move, enum movement wanted)
{
	const struct change *change = move.change;

	if (change->movement != wanted)
		return;
	move.excess = fabs(log((change->value[AFTER] + 1) / (change->value[BEFORE] + 1))) -
		      log(change->margin);
	if (!best->table || move.excess > best->excess)
		*best = move;
}

/* A device that moved is named before the jobs, whose latency only follows from it. */
static struct move largest_move(const struct diff *diff, enum movement wanted)
{
	struct move best = { 0 };

	for (size_t i = 0; i < diff->nr_tables; i++) {
		const struct diff_table *table = &diff->tables[i];

		if (!table->gates || (table->is_job && best.table && !best.table->is_job))
			continue;
		for (int stat = 0; stat < NR_STATISTICS; stat++)
			consider(&best,
				 (struct move){ table, &table->rows[0].stats[stat], stat, 0 },
				 wanted);
		if (table->is_job)
			consider(&best, (struct move){ table, &table->iops, STAT_MEAN, 0 }, wanted);
	}
	return best;
}

static bool lies_on(const struct run_subject *upper, const struct run_subject *lower)
{
	for (size_t i = 0; i < upper->nr_lower; i++)
		if (!strcmp(upper->lower[i], lower->name))
			return true;
	return false;
}

/* Marks the table and those of the same operation on the devices under it. */
static void mark_stack(const struct diff *diff, const struct diff_table *top, bool *marked)
{
	marked[top - diff->tables] = true;
	for (int layer = 0; layer < MAX_LAYERS && !top->is_job; layer++)
		for (size_t up = 0; up < diff->nr_tables; up++)
			for (size_t down = 0; marked[up] && down < diff->nr_tables; down++)
				marked[down] |= !diff->tables[down].is_job &&
						diff->tables[down].op == top->op &&
						lies_on(diff->tables[up].owner[AFTER],
							diff->tables[down].owner[AFTER]);
}

/* Finds the part that added most to the change, on the device or on one below it. */
static void blame(struct diff *diff, const struct move *move)
{
	AUTO_FREE bool *marked = xcalloc(diff->nr_tables, sizeof(*marked));
	enum movement wanted = move->change->movement;
	double most = 0;

	mark_stack(diff, move->table, marked);
	for (size_t i = 0; i < diff->nr_tables; i++) {
		for (size_t r = 0; marked[i] && r < diff->tables[i].nr_rows; r++) {
			const struct diff_row *row = &diff->tables[i].rows[r];
			double added_ns = row->stats[move->statistic].added_ns;
			double size = wanted == MOVE_WORSE ? added_ns : -added_ns;

			if (!row->is_part || size <= most)
				continue;
			most = size;
			diff->verdict.blamed = &diff->tables[i];
			diff->verdict.part = row;
		}
	}
}

static void say_subject(const struct diff_table *table, FILE *out)
{
	fprintf(out, table->is_job ? "%s of job %s" : "%s on %s", class_names[table->op],
		table->owner[AFTER]->name);
}

static void say_move(const struct diff *diff, const struct move *move, FILE *out)
{
	const struct diff_table *table = move->table, *blamed = diff->verdict.blamed;
	const double *value = move->change->value;

	say_subject(table, out);
	if (move->change == &table->iops)
		fprintf(out, " went from %s to %s IOPS", text_rate(value[BEFORE]).s,
			text_rate(value[AFTER]).s);
	else
		fprintf(out, ", %s %s went from %s to %s", table->rows[0].label,
			statistic_defs[move->statistic].label, text_ns(value[BEFORE]).s,
			text_ns(value[AFTER]).s);
	if (!blamed)
		return;

	double added_ns = diff->verdict.part->stats[move->statistic].added_ns;

	fprintf(out, "; %s%s%s moved most, by %c%s", diff->verdict.part->label,
		blamed == table ? "" : " on ", blamed == table ? "" : blamed->owner[AFTER]->name,
		added_ns < 0 ? '-' : '+', text_ns(fabs(added_ns)).s);
}

static bool judge_move(struct diff *diff, enum movement wanted, FILE *out)
{
	struct move move = largest_move(diff, wanted);
	struct diff_verdict *verdict = &diff->verdict;

	if (!move.table)
		return false;

	bool of_rate = move.change == &move.table->iops;

	verdict->outcome = wanted == MOVE_WORSE ? OUTCOME_REGRESSION : OUTCOME_IMPROVEMENT;
	verdict->table = move.table;
	verdict->statistic = of_rate ? "iops" : statistic_defs[move.statistic].name;
	if (!of_rate || move.table->rows[0].stats[STAT_MEAN].movement == wanted)
		blame(diff, &move);
	fputs(wanted == MOVE_WORSE ? "Regression: " : "Improvement: ", out);
	say_move(diff, &move, out);
	fputc('.', out);
	return true;
}

static const struct run_finding *find_finding(const struct run *run, const char *id)
{
	for (size_t i = 0; i < run->nr_findings; i++)
		if (!strcmp(run->findings[i].id, id))
			return &run->findings[i];
	return NULL;
}

/* I/O that fails or hangs has no latency to compare, and may even look fast. */
static bool judge_faults(struct diff *diff, FILE *out)
{
	static const char *const faults[] = { "stuck-io", "errors" };

	for (size_t i = 0; i < ARRAY_SIZE(faults); i++) {
		const struct run_finding *finding = find_finding(diff->run[AFTER], faults[i]);

		if (!finding || find_finding(diff->run[BEFORE], faults[i]))
			continue;
		diff->verdict.outcome = OUTCOME_REGRESSION;
		diff->verdict.statistic = faults[i];
		fprintf(out, "Regression, new in the second run: %s", finding->summary);
		return true;
	}
	return false;
}

/* One long stall is too rare to move a percentile, so the longest I/O is judged by itself. */
static bool judge_stall(struct diff *diff, FILE *out)
{
	for (size_t i = 0; i < diff->nr_tables; i++) {
		const struct diff_table *table = &diff->tables[i];
		const struct diff_row *whole = &table->rows[0];
		double min_ns = MAX(STALL_OVER_P50 * whole->stats[STAT_P50].value[AFTER],
				    STALL_OVER_EARLIER_MAX * whole->max_ns[BEFORE]);

		if (!table->gates || whole->stats[STAT_MEAN].movement == MOVE_UNKNOWN ||
		    whole->max_ns[AFTER] < MAX(min_ns, (double)STALL_MIN_NS))
			continue;
		diff->verdict.outcome = OUTCOME_REGRESSION;
		diff->verdict.table = table;
		diff->verdict.statistic = "max";
		fputs("Regression: ", out);
		say_subject(table, out);
		fprintf(out, " stalled; the longest %s went from %s to %s.", whole->label,
			text_ns(whole->max_ns[BEFORE]).s, text_ns(whole->max_ns[AFTER]).s);
		return true;
	}
	return false;
}

static void judge_no_change(struct diff *diff, FILE *out)
{
	const struct change *widest = NULL;

	for (size_t i = 0; i < diff->nr_tables; i++) {
		const struct change *mean = &diff->tables[i].rows[0].stats[STAT_MEAN];

		if (diff->tables[i].gates && mean->movement != MOVE_UNKNOWN &&
		    (!widest || mean->margin > widest->margin))
			widest = mean;
	}
	diff->verdict.outcome = widest ? OUTCOME_NO_CHANGE : OUTCOME_INCOMPARABLE;
	if (widest)
		fprintf(out,
			"No change beyond the runs' own variation, which hides a factor of up to %.2f in the mean.",
			widest->margin);
	else
		fprintf(out, "Nothing to compare: no operation has %.0f I/Os in both runs.",
			statistic_defs[STAT_MEAN].min_samples);
}

static void name_settings(const struct differences *settings, FILE *out)
{
	for (size_t i = 0; i < MIN(settings->count, (size_t)SETTINGS_NAMED); i++) {
		const struct difference *item = &settings->item[i];

		fprintf(out, "%s%s from %s to %s", i ? ", " : " Changed: ", item->name,
			item->value[BEFORE], item->value[AFTER]);
	}
	if (settings->count > SETTINGS_NAMED)
		fprintf(out, ", and %zu more", settings->count - SETTINGS_NAMED);
	if (settings->count)
		fputc('.', out);
}

void diff_judge(struct diff *diff)
{
	size_t size;
	FILE *out = xmemstream(&diff->verdict.summary, &size);

	if (judge_faults(diff, out) || judge_move(diff, MOVE_WORSE, out) ||
	    judge_stall(diff, out) || judge_move(diff, MOVE_BETTER, out))
		name_settings(&diff->settings, out);
	else
		judge_no_change(diff, out);
	if (diff->load.count)
		fputs(" The loads differ.", out);
	fclose(out);
}
