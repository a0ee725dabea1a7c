/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sets each figure of one run against the other's, and says whether it moved. */
#include <math.h>

#include "compare/diff.h"
#include "compare/noise.h"
#include "model/io.h"
#include "report/names.h"

#define DEVIATIONS 2
#define MIN_SHARE_OF_WHOLE 0.1
#define NEARLY_ALL 0.999

/* Where the noise of a row is read. A job has no series, and borrows its busiest device's. */
struct noise_source {
	const json_t *device[NR_SIDES];
	const char *op, *phase;
	bool is_borrowed;
};

/* A job's latency also holds its wait to be reaped, which the device shows only through its rate.
 */
static double noise_of(const struct noise_source *from, enum side side, enum statistic statistic)
{
	double noise = noise_of_latency(from->device[side], from->op, from->phase, statistic);

	return from->is_borrowed ? hypot(noise, noise_of_rate(from->device[side], from->op)) :
				   noise;
}

static double margin_for(double floor, const double noise[NR_SIDES])
{
	return (1 + floor) * exp(DEVIATIONS * hypot(noise[BEFORE], noise[AFTER]));
}

static enum movement movement_of(double before, double after, double margin)
{
	return after > before * margin ? MOVE_WORSE :
	       before > after * margin ? MOVE_BETTER :
					 MOVE_NONE;
}

static double bucket_quantile(const json_t *stat, double quantile)
{
	const json_t *buckets = run_get(stat, "buckets");
	double rank = quantile * run_number(stat, "count");

	for (size_t i = 0; i < json_array_size(buckets) && rank > 0; i++) {
		const json_t *bucket = json_array_get(buckets, i);
		double count = run_number(bucket, "count"), low = run_number(bucket, "low_ns");

		if (rank <= count)
			return low + (run_number(bucket, "high_ns") - low) * rank / count;
		rank -= count;
	}
	return 0;
}

/* The statistic over all `total` I/Os, where those that skip the phase spend no time in it. */
static double over_all(const json_t *stat, double total, enum statistic statistic)
{
	const struct statistic_def *def = &statistic_defs[statistic];
	double share = total ? MIN(run_number(stat, "count") / total, 1.0) : 1;

	if (!def->quantile)
		return run_number(stat, def->key) * share;
	if (share >= NEARLY_ALL)
		return run_number(stat, def->key);
	return share ? bucket_quantile(stat, 1 - (1 - def->quantile) / share) : 0;
}

static void judge_part(struct change *change, const struct change *whole, double before,
		       double after)
{
	double least = MIN_SHARE_OF_WHOLE * MIN(whole->value[BEFORE], whole->value[AFTER]);

	change->added_ns = after - before;
	if (whole->movement == MOVE_UNKNOWN)
		change->movement = MOVE_UNKNOWN;
	else if (fabs(change->added_ns) < least)
		change->movement = MOVE_NONE;
	else
		change->movement = movement_of(before, after, change->margin);
}

struct row_source {
	const char *name, *label;
	const json_t *stat[NR_SIDES];
	const double *total; /* for a part: the I/Os of each run that could have passed it */
};

static void add_row(const struct diff *diff, struct diff_table *table,
		    const struct row_source *from, const struct noise_source *noise)
{
	struct diff_row row = { from->name, from->label, .is_part = from->total };

	for (int side = 0; side < NR_SIDES; side++) {
		row.count[side] = run_number(from->stat[side], "count");
		row.max_ns[side] = run_number(from->stat[side], "max_ns");
	}
	if (!row.count[BEFORE] && !row.count[AFTER])
		return;
	for (int i = 0; i < NR_STATISTICS; i++) {
		const struct statistic_def *def = &statistic_defs[i];
		struct change *change = &row.stats[i];
		double log2_hist[NR_SIDES] = { 0 };

		for (int side = 0; side < NR_SIDES; side++) {
			change->value[side] = run_number(from->stat[side], def->key);
			if (row.count[side])
				log2_hist[side] = noise_of(noise, side, i);
		}
		change->margin = margin_for(diff->tolerance * def->floor_factor, log2_hist);
		if (from->total)
			judge_part(change, &table->rows[0].stats[i],
				   over_all(from->stat[BEFORE], from->total[BEFORE], i),
				   over_all(from->stat[AFTER], from->total[AFTER], i));
		else if (MIN(row.count[BEFORE], row.count[AFTER]) >= def->least_samples)
			change->movement = movement_of(change->value[BEFORE], change->value[AFTER],
						       change->margin);
	}
	table->rows[table->nr_rows++] = row;
}

static void measure_rate(const struct diff *diff, struct diff_table *table,
			 const json_t *const of_op[NR_SIDES], const struct noise_source *noise)
{
	struct change *iops = &table->iops;
	double log2_hist[NR_SIDES];

	for (int side = 0; side < NR_SIDES; side++) {
		iops->value[side] = run_number(of_op[side], "iops");
		log2_hist[side] = noise_of_rate(noise->device[side], noise->op);
	}
	iops->margin = margin_for(diff->tolerance, log2_hist);
	if (table->rows[0].stats[STAT_MEAN].movement != MOVE_UNKNOWN)
		iops->movement = movement_of(iops->value[AFTER], iops->value[BEFORE], iops->margin);
}

static struct diff_table *add_table(struct diff *diff, const struct pair *pair, const char *op)
{
	diff->tables = xreallocarray(diff->tables, diff->nr_tables + 1, sizeof(*diff->tables));
	diff->tables[diff->nr_tables] = (struct diff_table){
		.owner = { pair->side[BEFORE], pair->side[AFTER] },
		.op = op,
	};
	return &diff->tables[diff->nr_tables++];
}

static const json_t *op_of(const json_t *device, const char *op)
{
	return json_object_get(run_get(device, "ops"), op);
}

static const json_t *phase_of(const json_t *device, const char *op, enum phase phase)
{
	return json_object_get(run_get(op_of(device, op), "phases"), phase_defs[phase].name);
}

/* The longest span that both runs measured, or NR_PHASES. */
static enum phase whole_phase(const json_t *const device[NR_SIDES], const char *op)
{
	static const enum phase wholes[] = { PHASE_Q2C, PHASE_I2C, PHASE_D2C };

	for (size_t i = 0; i < ARRAY_SIZE(wholes); i++)
		if (run_number(phase_of(device[BEFORE], op, wholes[i]), "count") &&
		    run_number(phase_of(device[AFTER], op, wholes[i]), "count"))
			return wholes[i];
	return NR_PHASES;
}

static void add_phase(const struct diff *diff, struct diff_table *table, enum phase phase,
		      const double *total)
{
	const json_t *const *device = table->owner;
	struct noise_source noise = {
		{ device[BEFORE], device[AFTER] }, table->op, phase_defs[phase].name, false
	};
	struct row_source from = {
		phase_defs[phase].name,
		phase_defs[phase].label,
		{ phase_of(device[BEFORE], table->op, phase),
		  phase_of(device[AFTER], table->op, phase) },
		total,
	};

	add_row(diff, table, &from, &noise);
}

static bool is_inside(enum phase part, enum phase whole)
{
	if (whole == PHASE_I2C)
		return part == PHASE_I2D || part == PHASE_REQUEUE || part == PHASE_D2C;
	return whole == PHASE_Q2C;
}

static void measure_device(struct diff *diff, const struct pair *pair, const char *op)
{
	static const enum phase parts[] = {
		PHASE_Q2G,     PHASE_G2I, PHASE_I2D,	   PHASE_G2D,
		PHASE_REQUEUE, PHASE_D2C, PHASE_POSTFLUSH, PHASE_LAYER
	};
	const json_t *of_op[] = { op_of(pair->side[BEFORE], op), op_of(pair->side[AFTER], op) };
	struct noise_source noise = { { pair->side[BEFORE], pair->side[AFTER] }, .op = op };
	double requests[] = { run_number(of_op[BEFORE], "requests"),
			      run_number(of_op[AFTER], "requests") };
	enum phase whole = whole_phase(pair->side, op);

	if (whole == NR_PHASES)
		return;

	struct diff_table *table = add_table(diff, pair, op);

	table->gates = json_is_true(run_get(pair->side[BEFORE], "target")) ||
		       json_is_true(run_get(pair->side[AFTER], "target"));
	add_phase(diff, table, whole, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		if (is_inside(parts[i], whole))
			add_phase(diff, table, parts[i], requests);
	measure_rate(diff, table, of_op, &noise);
}

static struct noise_source busiest_device(const struct diff *diff, const char *op)
{
	struct noise_source noise = { .op = op, .phase = "" };
	double most = 0;

	for (size_t i = 0; i < diff->devices.count; i++) {
		const json_t *const *side = diff->devices.pair[i].side;
		enum phase whole = whole_phase(side, op);

		if (whole == NR_PHASES ||
		    run_number(phase_of(side[AFTER], op, whole), "count") <= most)
			continue;
		most = run_number(phase_of(side[AFTER], op, whole), "count");
		noise = (struct noise_source){
			{ side[BEFORE], side[AFTER] }, op, phase_defs[whole].name, true
		};
	}
	return noise;
}

static struct row_source job_row(const json_t *const of_op[NR_SIDES], const char *path)
{
	return (struct row_source){
		path, path, { run_get(of_op[BEFORE], path), run_get(of_op[AFTER], path) }, NULL
	};
}

static void measure_job(struct diff *diff, const struct pair *pair, const char *op)
{
	const json_t *of_op[] = { run_get(pair->side[BEFORE], op), run_get(pair->side[AFTER], op) };
	const json_t *budget[] = { run_get(of_op[BEFORE], "budget"),
				   run_get(of_op[AFTER], "budget") };
	double joined[] = { run_number(of_op[BEFORE], "joined"),
			    run_number(of_op[AFTER], "joined") };

	if (!run_number(of_op[BEFORE], "lat.count") || !run_number(of_op[AFTER], "lat.count"))
		return;

	struct noise_source noise = busiest_device(diff, op);
	struct diff_table *table = add_table(diff, pair, op);
	struct row_source from = job_row(of_op, "lat");

	table->is_job = table->gates = true;
	add_row(diff, table, &from, &noise);
	for (int part = 0; part < NR_BUDGET_PARTS && joined[BEFORE] && joined[AFTER]; part++) {
		from = job_row(budget, budget_defs[part].name);
		from.label = budget_defs[part].label;
		from.total = joined;
		add_row(diff, table, &from, &noise);
	}
	measure_rate(diff, table, of_op, &noise);
}

void diff_measure(struct diff *diff)
{
	for (size_t i = 0; i < diff->devices.count; i++)
		for (int op_class = 0; op_class < NR_CLASSES; op_class++)
			measure_device(diff, &diff->devices.pair[i], class_names[op_class]);
	for (size_t i = 0; i < diff->jobs.count; i++)
		for (int op_class = 0; op_class < NR_CLASSES; op_class++)
			measure_job(diff, &diff->jobs.pair[i], class_names[op_class]);
}
