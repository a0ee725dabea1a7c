/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Compares each figure of the two runs, and says whether it moved by more than their noise. */
#include <math.h>

#include "compare/diff.h"

/* A change must pass this many standard deviations of the noise. */
#define DEVIATIONS 2
/* A run with fewer batches is too short to show its noise, and ASSUMED_NOISE stands in. */
#define MIN_BATCHES 4
#define ASSUMED_NOISE 0.15
/* A part counts as moved only if its change is this share of the whole latency. */
#define MIN_SHARE_OF_WHOLE 0.1
#define NEARLY_ALL 0.999

/* The standard deviation of the figure's logarithm over the batches: 0.1 is about 10%. */
static double noise_of(const struct batches *batches)
{
	double mean = 0, squares = 0;

	if (batches->count < MIN_BATCHES)
		return ASSUMED_NOISE;
	for (size_t i = 0; i < batches->count; i++)
		mean += log(batches->value[i]) / batches->count;
	for (size_t i = 0; i < batches->count; i++)
		squares += pow(log(batches->value[i]) - mean, 2);
	return sqrt(squares / (batches->count - 1));
}

/*
 * Where the noise of a job is read: the job has no time series, so it uses that of the busiest
 * device for its operation. `op` is NULL if no device was traced.
 */
struct job_noise {
	const struct run_op *op[NR_SIDES];
	enum phase phase;
};

/* A job's latency includes its wait to be reaped, which only the device's rate reflects. */
static double noise_of_job(const struct job_noise *from, enum side side, enum statistic statistic)
{
	const struct run_op *op = from->op[side];

	return op ? hypot(noise_of(&op->phases[from->phase].batches[statistic]),
			  noise_of(&op->rate)) :
		    ASSUMED_NOISE;
}

static double margin_for(double floor, const double noise[NR_SIDES])
{
	return (1 + floor) * exp(DEVIATIONS * hypot(noise[BEFORE], noise[AFTER]));
}

static enum movement movement_of(double before, double after, double margin)
{
	if (after > before * margin)
		return MOVE_WORSE;
	return before > after * margin ? MOVE_BETTER : MOVE_NONE;
}

static double bucket_quantile(const struct run_latency *latency, double quantile)
{
	double rank = quantile * latency->count;

	for (size_t i = 0; i < latency->nr_buckets && rank > 0; i++) {
		const struct run_bucket *bucket = &latency->buckets[i];

		if (rank <= bucket->count)
			return bucket->low_ns +
			       (bucket->high_ns - bucket->low_ns) * rank / bucket->count;
		rank -= bucket->count;
	}
	return 0;
}

/* The statistic over all `total` I/Os, where those that skip the part spend no time in it. */
static double over_all(const struct run_latency *part, double total, enum statistic statistic)
{
	double quantile = statistic_defs[statistic].quantile;
	double share = total ? MIN(part->count / total, 1.0) : 1;

	if (!quantile)
		return part->value_ns[statistic] * share;
	if (share >= NEARLY_ALL)
		return part->value_ns[statistic];
	return share ? bucket_quantile(part, 1 - (1 - quantile) / share) : 0;
}

static void judge_part(struct change *change, const struct change *whole, double before,
		       double after)
{
	double min_ns = MIN_SHARE_OF_WHOLE * MIN(whole->value[BEFORE], whole->value[AFTER]);

	change->added_ns = after - before;
	if (whole->movement == MOVE_UNKNOWN)
		change->movement = MOVE_UNKNOWN;
	else if (fabs(change->added_ns) < min_ns)
		change->movement = MOVE_NONE;
	else
		change->movement = movement_of(before, after, change->margin);
}

/* The first row of a table is the whole latency, and the others are its parts. */
static void add_row(const struct diff *diff, struct diff_table *table,
		    const struct run_latency *before, const struct run_latency *after,
		    const struct job_noise *job)
{
	const struct run_latency *latency[] = { before, after };
	struct diff_row row = { after->name, after->label, .is_part = table->nr_rows,
				.count = { before->count, after->count },
				.max_ns = { before->max_ns, after->max_ns } };

	if (!before->count && !after->count)
		return;
	for (int i = 0; i < NR_STATISTICS; i++) {
		const struct statistic_def *def = &statistic_defs[i];
		struct change *change = &row.stats[i];
		double noise[NR_SIDES] = { 0 }, of_all[NR_SIDES];

		for (int side = 0; side < NR_SIDES; side++) {
			change->value[side] = latency[side]->value_ns[i];
			of_all[side] = over_all(latency[side],
						table->owner[side]->ops[table->op].divided, i);
			if (row.count[side])
				noise[side] = job ? noise_of_job(job, side, i) :
						    noise_of(&latency[side]->batches[i]);
		}
		change->margin = margin_for(diff->tolerance * def->floor_factor, noise);
		if (row.is_part)
			judge_part(change, &table->rows[0].stats[i], of_all[BEFORE], of_all[AFTER]);
		else if (MIN(before->count, after->count) >= def->min_samples)
			change->movement = movement_of(change->value[BEFORE], change->value[AFTER],
						       change->margin);
	}
	table->rows[table->nr_rows++] = row;
}

/* `device` gives the noise of the rate. */
static void measure_rate(const struct diff *diff, struct diff_table *table,
			 const struct run_op *const device[NR_SIDES])
{
	struct change *iops = &table->iops;
	double noise[NR_SIDES];

	for (int side = 0; side < NR_SIDES; side++) {
		iops->value[side] = table->owner[side]->ops[table->op].iops;
		noise[side] = device[side] ? noise_of(&device[side]->rate) : ASSUMED_NOISE;
	}
	iops->margin = margin_for(diff->tolerance, noise);
	if (table->rows[0].stats[STAT_MEAN].movement != MOVE_UNKNOWN)
		iops->movement = movement_of(iops->value[AFTER], iops->value[BEFORE], iops->margin);
}

static struct diff_table *add_table(struct diff *diff, const struct pair *pair, enum op_class op)
{
	const struct run_subject *before = pair->side[BEFORE], *after = pair->side[AFTER];

	diff->tables = xreallocarray(diff->tables, diff->nr_tables + 1, sizeof(*diff->tables));
	diff->tables[diff->nr_tables] = (struct diff_table){
		.owner = { before, after },
		.op = op,
		.is_job = after->is_job,
		.gates = after->is_job || before->is_target || after->is_target,
	};
	return &diff->tables[diff->nr_tables++];
}

/* The longest phase that both runs measured, or NR_PHASES. */
static enum phase whole_phase(const struct run_op *before, const struct run_op *after)
{
	static const enum phase wholes[] = { PHASE_Q2C, PHASE_I2C, PHASE_D2C };

	for (size_t i = 0; i < ARRAY_SIZE(wholes); i++)
		if (before->phases[wholes[i]].count && after->phases[wholes[i]].count)
			return wholes[i];
	return NR_PHASES;
}

static bool is_inside(enum phase part, enum phase whole)
{
	if (whole == PHASE_I2C)
		return part == PHASE_I2D || part == PHASE_REQUEUE || part == PHASE_D2C;
	return whole == PHASE_Q2C;
}

static void measure_device(struct diff *diff, const struct pair *pair, enum op_class op)
{
	static const enum phase parts[] = {
		PHASE_Q2G,     PHASE_G2I, PHASE_I2D,	   PHASE_G2D,
		PHASE_REQUEUE, PHASE_D2C, PHASE_POSTFLUSH, PHASE_LAYER
	};
	const struct run_op *before = &pair->side[BEFORE]->ops[op],
			    *after = &pair->side[AFTER]->ops[op];
	enum phase whole = whole_phase(before, after);

	if (whole == NR_PHASES)
		return;

	struct diff_table *table = add_table(diff, pair, op);

	add_row(diff, table, &before->phases[whole], &after->phases[whole], NULL);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		if (is_inside(parts[i], whole))
			add_row(diff, table, &before->phases[parts[i]], &after->phases[parts[i]],
				NULL);
	measure_rate(diff, table, (const struct run_op *[]){ before, after });
}

static struct job_noise busiest_device(const struct diff *diff, enum op_class op)
{
	struct job_noise noise = { 0 };
	double most = 0;

	for (size_t i = 0; i < diff->nr_tables; i++) {
		const struct diff_table *table = &diff->tables[i];

		if (table->is_job || table->op != op || table->rows[0].count[AFTER] <= most)
			continue;
		most = table->rows[0].count[AFTER];
		for (int side = 0; side < NR_SIDES; side++)
			noise.op[side] = &table->owner[side]->ops[op];
		noise.phase = whole_phase(noise.op[BEFORE], noise.op[AFTER]);
	}
	return noise;
}

static void measure_job(struct diff *diff, const struct pair *pair, enum op_class op)
{
	const struct run_op *before = &pair->side[BEFORE]->ops[op],
			    *after = &pair->side[AFTER]->ops[op];

	if (!before->lat.count || !after->lat.count)
		return;

	struct job_noise noise = busiest_device(diff, op);
	struct diff_table *table = add_table(diff, pair, op);

	add_row(diff, table, &before->lat, &after->lat, &noise);
	for (int i = 0; i < NR_JOB_PARTS && before->divided && after->divided; i++)
		add_row(diff, table, &before->parts[i], &after->parts[i], &noise);
	measure_rate(diff, table, noise.op);
}

void diff_measure(struct diff *diff)
{
	for (size_t i = 0; i < diff->devices.count; i++)
		for (enum op_class op = 0; op < NR_CLASSES; op++)
			measure_device(diff, &diff->devices.pair[i], op);
	for (size_t i = 0; i < diff->jobs.count; i++)
		for (enum op_class op = 0; op < NR_CLASSES; op++)
			measure_job(diff, &diff->jobs.pair[i], op);
}
