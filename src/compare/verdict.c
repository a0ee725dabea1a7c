/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Decides the outcome of a comparison and writes its first line. docs/comparing.md has the rules.
 */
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

/*
 * Two consecutive batches are a slow stretch if each has this many I/Os and passes the margin by
 * this factor. Competition for the CPU alone can double a fast device's latency for a while.
 */
#define STRETCH_MIN_SAMPLES 5
#define STRETCH_MIN_FACTOR 2
/* An operation is new if it is this many times as frequent, relative to the other operations. */
#define NEW_OP_FACTOR 10
/* A new operation matters if it takes this share of all the time that I/Os wait. */
#define NEW_OP_MIN_SHARE 0.1
/* New flushes that take this share are a regression even if the throughput held. */
#define NEW_FLUSH_SHARE 0.5
#define COLLAPSE_FACTOR 2
/* A part is named only if it accounts for this share of the change. */
#define BLAME_MIN_SHARE 0.25
/* A comparison is inconclusive if a gating mean could rise this much and stay within its margin. */
#define INCONCLUSIVE_FACTOR 3

struct move {
	const struct diff_table *table;
	const struct change *change;
	/* The mean, for a change of IOPS. */
	enum statistic statistic;
	/* The logarithm of the factor by which the change passes its margin. */
	double excess;
};

static void consider(struct move *best, struct move move, enum movement wanted, bool uneven_too)
{
	const struct change *change = move.change;

	if (change->movement != wanted || (change->is_uneven && !uneven_too))
		return;
	move.excess = fabs(log((change->value[AFTER] + 1) / (change->value[BEFORE] + 1))) -
		      log(change->margin);
	if (!best->table || move.excess > best->excess)
		*best = move;
}

/* A device that moved is named before the jobs, whose latency only follows from it. */
static struct move largest_move(const struct diff *diff, enum movement wanted, bool uneven_too)
{
	struct move best = { 0 };

	for (size_t i = 0; i < diff->nr_tables; i++) {
		const struct diff_table *table = &diff->tables[i];

		if (!table->gates || (table->is_job && best.table && !best.table->is_job))
			continue;
		for (int stat = 0; stat < NR_STATISTICS; stat++)
			consider(&best,
				 (struct move){ table, &table->rows[0].stats[stat], stat, 0 },
				 wanted, uneven_too);
		if (table->is_job)
			consider(&best, (struct move){ table, &table->iops, STAT_MEAN, 0 }, wanted,
				 uneven_too);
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

/* How much more a part contributes to the statistic in the second run. It may be negative. */
static double added_by(const struct diff_row *part, enum statistic statistic)
{
	return part->stats[statistic].judged[AFTER] - part->stats[statistic].judged[BEFORE];
}

/* Finds the part that added most to the change, on the device or on one below it. */
static void blame(struct diff *diff, const struct diff_table *table, enum statistic statistic,
		  enum movement wanted)
{
	AUTO_FREE bool *marked = xcalloc(diff->nr_tables, sizeof(*marked));
	double most = BLAME_MIN_SHARE * fabs(added_by(&table->rows[0], statistic));

	mark_stack(diff, table, marked);
	for (size_t i = 0; i < diff->nr_tables; i++) {
		for (size_t r = 0; marked[i] && r < diff->tables[i].nr_rows; r++) {
			const struct diff_row *row = &diff->tables[i].rows[r];
			double added_ns = added_by(row, statistic);
			double size = wanted == MOVE_WORSE ? added_ns : -added_ns;

			if (!row->is_part || size <= most)
				continue;
			most = size;
			diff->verdict.blamed = &diff->tables[i];
			diff->verdict.part = row;
		}
	}
}

/* Records the outcome, and begins its sentence with the operation that it is about. */
static void conclude(struct diff *diff, enum movement movement, const struct diff_table *table,
		     const char *statistic, FILE *out)
{
	const char *before = table->owner[BEFORE]->name, *after = table->owner[AFTER]->name;

	diff->verdict.outcome = movement == MOVE_WORSE ? OUTCOME_REGRESSION : OUTCOME_IMPROVEMENT;
	diff->verdict.table = table;
	diff->verdict.statistic = statistic;
	fprintf(out, "%s%s: %s %s %s", ftell(out) ? " " : "",
		movement == MOVE_WORSE ? "Regression" : "Improvement", class_names[table->op],
		table->is_job ? "of job" : "on", after);
	if (strcmp(before, after) != 0)
		fprintf(out, " (%s in the first run)", before);
}

static void say_blame(const struct diff *diff, FILE *out)
{
	const struct diff_verdict *verdict = &diff->verdict;

	if (!verdict->blamed)
		return;
	fprintf(out, "; %s", verdict->part->label);
	if (verdict->blamed != verdict->table)
		fprintf(out, " on %s", verdict->blamed->owner[AFTER]->name);
	fputs(" moved most", out);
}

static void say_rates(const struct diff_table *table, FILE *out)
{
	fprintf(out, " went from %s to %s IOPS", text_rate(table->iops.value[BEFORE]).s,
		text_rate(table->iops.value[AFTER]).s);
}

/* A flush that a write carries with it is no operation of its own, and shows only in the budget. */
static void say_new_flushes(const struct diff_table *table, enum side with, FILE *out)
{
	const struct run_subject *has = table->owner[with], *lacks = table->owner[!with];
	double share = has->flush_ns / has->waited_ns;

	if (share >= NEW_OP_MIN_SHARE &&
	    share >= NEW_OP_FACTOR * lacks->flush_ns / lacks->waited_ns)
		fprintf(out, " Cache flushes %s %s of the waiting time.",
			with == AFTER ? "appeared, and take" : "disappeared, and had taken",
			text_percent(has->flush_ns, has->waited_ns).s);
}

static bool judge_move(struct diff *diff, enum movement wanted, bool uneven_too, FILE *out)
{
	struct move move = largest_move(diff, wanted, uneven_too);
	const struct diff_table *table = move.table;

	if (!table)
		return false;

	bool of_rate = move.change == &table->iops;

	conclude(diff, wanted, table, of_rate ? "iops" : statistic_defs[move.statistic].name, out);
	if (of_rate)
		say_rates(table, out);
	else
		fprintf(out, ", %s %s went from %s to %s", table->rows[0].label,
			statistic_defs[move.statistic].label, text_ns(move.change->value[BEFORE]).s,
			text_ns(move.change->value[AFTER]).s);
	if (!of_rate || table->rows[0].stats[STAT_MEAN].movement == wanted)
		blame(diff, table, move.statistic, wanted);
	say_blame(diff, out);
	if (diff->verdict.blamed) {
		double added_ns = added_by(diff->verdict.part, move.statistic);

		fprintf(out, ", by %c%s", added_ns < 0 ? '-' : '+', text_ns(fabs(added_ns)).s);
	}
	fputc('.', out);
	say_new_flushes(table, wanted == MOVE_WORSE ? AFTER : BEFORE, out);
	return true;
}

/* The highest mean that two consecutive batches both reach, or 0. *first is the first of them. */
static double slowest_level(const struct batches *means, size_t *first)
{
	double slowest = 0;

	for (size_t i = 0; i + 1 < means->count; i++) {
		double level = MIN(means->value[i], means->value[i + 1]);

		if (level > slowest &&
		    MIN(means->samples[i], means->samples[i + 1]) >= STRETCH_MIN_SAMPLES) {
			slowest = level;
			*first = i;
		}
	}
	return slowest;
}

/*
 * A slow device completes few I/Os, so a slow stretch hardly shows in the figures of a whole run.
 * The slowest stretch of the second run is therefore compared with the slowest of the first.
 */
static bool judge_stretch_of(struct diff *diff, const struct diff_table *table, FILE *out)
{
	const struct batches *before = table->means[BEFORE], *after = table->means[AFTER];
	double slowest_ns = 0, fastest_ns = INFINITY;
	size_t first = 0;
	double limit_ns = slowest_level(before, &first) * diff_margin_against(diff, before) *
			  STRETCH_MIN_FACTOR;

	if (!limit_ns || slowest_level(after, &first) <= limit_ns)
		return false;
	/* A run that is slow throughout is better described by its whole figures. */
	for (size_t i = 0; i < after->count; i++)
		fastest_ns = MIN(fastest_ns, after->value[i]);
	if (fastest_ns > limit_ns || fastest_ns * STRETCH_MIN_FACTOR > slowest_level(after, &first))
		return false;
	while (first && after->value[first - 1] > limit_ns)
		first--;

	size_t end = first;

	for (; end < after->count && after->value[end] > limit_ns; end++)
		slowest_ns = MAX(slowest_ns, after->value[end]);
	conclude(diff, MOVE_WORSE, table, "stretch", out);
	fprintf(out,
		" was slow between about %s and %s of the second run, with a %s mean of up to %s against %s in the first run",
		text_ns(after->from_ns[first]).s, text_ns(after->until_ns[end - 1]).s,
		table->rows[0].label, text_ns(slowest_ns).s,
		text_ns(table->rows[0].stats[STAT_MEAN].value[BEFORE]).s);
	blame(diff, table, STAT_MEAN, MOVE_WORSE);
	say_blame(diff, out);
	fputc('.', out);
	return true;
}

/* Whether the table can decide the verdict, and both runs have enough of its operation. */
static bool is_judged(const struct diff_table *table)
{
	return table->gates && table->rows[0].stats[STAT_MEAN].movement != MOVE_UNKNOWN;
}

static bool judge_stretch(struct diff *diff, FILE *out)
{
	for (size_t i = 0; i < diff->nr_tables && !diff->jobs_differ; i++) {
		const struct diff_table *table = &diff->tables[i];

		if (is_judged(table) && table->means[BEFORE] && table->means[AFTER] &&
		    judge_stretch_of(diff, table, out))
			return true;
	}
	return false;
}

static double waited_ns(const struct diff_table *table, enum side side)
{
	return table->rows[0].count[side] * table->rows[0].stats[STAT_MEAN].value[side];
}

/* The sums over all operations of one device. */
struct sums {
	double ios[NR_SIDES], waited_ns[NR_SIDES];
	/* These leave out flushes, which move no data. */
	double iops[NR_SIDES], bytes_per_s[NR_SIDES];
	/* The table of its most frequent other operation that is judged, or NULL. */
	const struct diff_table *main;
};

/* The table `except` may be NULL. It is never chosen as the main one. */
static struct sums sums_of(const struct diff *diff, const struct run_subject *owner,
			   const struct diff_table *except)
{
	struct sums sums = { 0 };

	for (size_t i = 0; i < diff->nr_tables; i++) {
		const struct diff_table *table = &diff->tables[i];

		if (table->owner[AFTER] != owner)
			continue;
		for (int side = 0; side < NR_SIDES; side++) {
			const struct run_op *op = &table->owner[side]->ops[table->op];

			sums.ios[side] += table->rows[0].count[side];
			sums.waited_ns[side] += waited_ns(table, side);
			sums.iops[side] += table->op == CLASS_FLUSH ? 0 : op->iops;
			sums.bytes_per_s[side] += op->bytes_per_s;
		}
		if (table != except && table->op != CLASS_FLUSH && is_judged(table) &&
		    (!sums.main || table->rows[0].count[BEFORE] > sums.main->rows[0].count[BEFORE]))
			sums.main = table;
	}
	return sums;
}

/*
 * An operation that one run has and the other nearly lacks has no latency to compare. It counts
 * by what it costs: the other I/O lost throughput, or it is a flush and dominates the waiting.
 */
static bool judge_new_op_of(struct diff *diff, const struct diff_table *table, enum movement wanted,
			    FILE *out)
{
	enum side with = wanted == MOVE_WORSE ? AFTER : BEFORE;
	struct sums sums = sums_of(diff, table->owner[AFTER], table);
	const double *count = table->rows[0].count;
	double share = waited_ns(table, with) / sums.waited_ns[with];

	if (!sums.main || count[with] < statistic_defs[STAT_MEAN].min_samples ||
	    !(share >= NEW_OP_MIN_SHARE) ||
	    count[with] / (sums.ios[with] - count[with]) <
		    NEW_OP_FACTOR * count[!with] / (sums.ios[!with] - count[!with]))
		return false;

	bool rate_moved = sums.main->iops.movement == wanted;

	if (!rate_moved && !(table->op == CLASS_FLUSH && share >= NEW_FLUSH_SHARE))
		return false;
	conclude(diff, wanted, table, "count", out);
	fprintf(out, " %s (%s a second, %s before) and %s %s of the waiting time",
		with == AFTER ? "appeared" : "disappeared", text_rate(table->iops.value[AFTER]).s,
		text_rate(table->iops.value[BEFORE]).s, with == AFTER ? "takes" : "had taken",
		text_percent(waited_ns(table, with), sums.waited_ns[with]).s);
	if (rate_moved) {
		fprintf(out, "; %s", class_names[sums.main->op]);
		say_rates(sums.main, out);
	}
	fputc('.', out);
	return true;
}

static bool judge_new_op(struct diff *diff, enum movement wanted, FILE *out)
{
	for (size_t i = 0; i < diff->nr_tables && !diff->jobs_differ; i++)
		if (diff->tables[i].gates && !diff->tables[i].is_job &&
		    judge_new_op_of(diff, &diff->tables[i], wanted, out))
			return true;
	return false;
}

/*
 * A device does as much I/O as it is given, so a lower rate alone means nothing. It is a collapse
 * if the programs kept as many I/Os waiting as before, wherever the time went.
 */
static bool judge_collapse(struct diff *diff, enum movement wanted, FILE *out)
{
	enum side slow = wanted == MOVE_WORSE ? AFTER : BEFORE;

	for (size_t i = 0; i < diff->nr_tables && !diff->jobs_differ; i++) {
		const struct diff_table *table = &diff->tables[i];

		if (table->is_job || !is_judged(table) || table->iops.movement != wanted)
			continue;

		struct sums sums = sums_of(diff, table->owner[AFTER], NULL);
		double outstanding[NR_SIDES];

		for (int side = 0; side < NR_SIDES; side++)
			outstanding[side] =
				(sums.waited_ns[side] + table->owner[side]->throttled_ns) /
				diff->run[side]->duration_ns;
		if (sums.main != table || sums.iops[slow] * COLLAPSE_FACTOR > sums.iops[!slow] ||
		    sums.bytes_per_s[slow] * COLLAPSE_FACTOR > sums.bytes_per_s[!slow] ||
		    outstanding[slow] * OUTSTANDING_FACTOR < outstanding[!slow])
			continue;
		conclude(diff, wanted, table, "iops", out);
		say_rates(table, out);
		fprintf(out, ", with %.2f and then %.2f I/Os outstanding", outstanding[BEFORE],
			outstanding[AFTER]);
		if (table->owner[slow]->throttled_ns > sums.waited_ns[slow])
			fprintf(out, "; the %s run was throttled",
				slow == AFTER ? "second" : "first");
		fputc('.', out);
		return true;
	}
	return false;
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

		if (!is_judged(table) || whole->max_ns[AFTER] < MAX(min_ns, (double)STALL_MIN_NS))
			continue;
		conclude(diff, MOVE_WORSE, table, "max", out);
		fprintf(out, " stalled; the longest %s went from %s to %s.", whole->label,
			text_ns(whole->max_ns[BEFORE]).s, text_ns(whole->max_ns[AFTER]).s);
		return true;
	}
	return false;
}

/* The gating table whose mean could rise most without being noticed, or NULL. */
static const struct diff_table *noisiest_table(const struct diff *diff)
{
	const struct diff_table *noisiest = NULL;

	for (size_t i = 0; i < diff->nr_tables; i++) {
		const struct diff_table *table = &diff->tables[i];
		const struct change *mean = &table->rows[0].stats[STAT_MEAN];

		if (table->gates && mean->movement == MOVE_NONE &&
		    (!noisiest ||
		     mean->rise_margin > noisiest->rows[0].stats[STAT_MEAN].rise_margin))
			noisiest = table;
	}
	return noisiest;
}

/* A rule that explains a change comes before one that only notices it. */
static bool judge_regression(struct diff *diff, FILE *out)
{
	return judge_faults(diff, out) || judge_new_op(diff, MOVE_WORSE, out) ||
	       judge_stretch(diff, out) || judge_move(diff, MOVE_WORSE, false, out) ||
	       judge_stall(diff, out) || judge_move(diff, MOVE_WORSE, true, out) ||
	       judge_collapse(diff, MOVE_WORSE, out);
}

static void judge_without_regression(struct diff *diff, FILE *out)
{
	const struct diff_table *noisiest = noisiest_table(diff);
	double hidden = noisiest ? noisiest->rows[0].stats[STAT_MEAN].rise_margin : 0;

	diff->verdict.inconclusive = noisiest && hidden >= INCONCLUSIVE_FACTOR;
	if (diff->verdict.inconclusive)
		fprintf(out,
			"The comparison is inconclusive: no regression shows, but noise could hide a rise by a factor of %.1f in the %s mean of %s %s %s. Use longer or steadier runs.",
			hidden, noisiest->rows[0].label, class_names[noisiest->op],
			noisiest->is_job ? "of job" : "on", noisiest->owner[AFTER]->name);

	if (judge_new_op(diff, MOVE_BETTER, out) || judge_move(diff, MOVE_BETTER, true, out) ||
	    judge_collapse(diff, MOVE_BETTER, out))
		return;
	diff->verdict.outcome = noisiest ? OUTCOME_NO_CHANGE : OUTCOME_INCOMPARABLE;
	if (!noisiest)
		fprintf(out, "Nothing to compare: no operation has %.0f I/Os in both runs.",
			statistic_defs[STAT_MEAN].min_samples);
	else if (!diff->verdict.inconclusive)
		fprintf(out,
			"No change beyond the runs' own variation, which hides a factor of up to %.2f in the mean.",
			hidden);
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

	if (!judge_regression(diff, out))
		judge_without_regression(diff, out);
	name_settings(&diff->settings, out);

	/* An operation that appeared changes the mix by itself, and the verdict has said so. */
	bool mix_explained = diff->verdict.statistic && !strcmp(diff->verdict.statistic, "count");

	if (diff->load.count > (mix_explained ? diff->nr_op_shares : 0))
		fputs(" The loads differ.", out);
	fclose(out);
}
