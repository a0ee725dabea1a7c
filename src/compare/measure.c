/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Compares each figure of the two runs, and says whether it moved by more than their noise. */
#include <math.h>

#include "compare/diff.h"

/* A change must pass this many standard deviations of the noise. */
#define DEVIATIONS 2
/* A run with fewer batches is too short to show its noise, and ASSUMED_NOISE stands in. */
#define MIN_BATCHES 4
#define ASSUMED_NOISE 0.15
/*
 * The worse run's noise counts only up to this, or up to the better run's noise. The percentiles
 * multiply it by their floor_factor, since a tail varies more.
 */
#define NOISE_CAP 0.15
/* For p99 and above, the cap applies only if this many batches of the worse run are slow. */
#define TAIL_MIN_BATCHES 3
/* A part counts as moved only if its change is this share of the whole latency. */
#define MIN_SHARE_OF_WHOLE 0.1
#define NEARLY_ALL 0.999

/* The standard deviation of the figure's logarithm over the batches: 0.1 is about 10%. */
static double noise_of(const struct batches *batches)
{
	double mean = 0, squares = 0;

	if (!batches || batches->count < MIN_BATCHES)
		return ASSUMED_NOISE;
	for (size_t i = 0; i < batches->count; i++)
		mean += log(batches->value[i]) / batches->count;
	for (size_t i = 0; i < batches->count; i++)
		squares += pow(log(batches->value[i]) - mean, 2);
	return sqrt(squares / (batches->count - 1));
}

static double noise_of_latency(const struct run_latency *latency, enum statistic statistic)
{
	return noise_of(latency->batches ? &latency->batches[statistic] : NULL);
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

	return op ? hypot(noise_of_latency(&op->phases[from->phase], statistic),
			  noise_of(&op->rate)) :
		    ASSUMED_NOISE;
}

static double margin_for(double floor, double noise, double other_noise)
{
	return (1 + floor) * exp(DEVIATIONS * hypot(noise, other_noise));
}

double diff_margin_against(const struct diff *diff, const struct batches *batches)
{
	return margin_for(diff->tolerance, noise_of(batches), noise_of(batches));
}

/*
 * A fault that lasts for a part of a run looks like noise in that run. The cap keeps it from
 * widening the margin by which the run is found to be worse.
 */
static double capped_margin(double tolerance, double floor_factor, const double noise[NR_SIDES],
			    enum side worse)
{
	double cap = MAX(noise[!worse], NOISE_CAP * floor_factor);

	return margin_for(tolerance * floor_factor, noise[!worse], MIN(noise[worse], cap));
}

/* `worse` is the run with the worse figure. The higher figure must lead by `min_gap` too. */
static void judge(const struct diff *diff, struct change *change, enum side worse,
		  double floor_factor, const double noise[NR_SIDES], double min_gap)
{
	double low = MIN(change->judged[BEFORE], change->judged[AFTER]);
	double high = MAX(change->judged[BEFORE], change->judged[AFTER]);

	change->rise_margin = capped_margin(diff->tolerance, floor_factor, noise, AFTER);
	change->margin = capped_margin(diff->tolerance, floor_factor, noise, worse);
	if (low)
		change->margin = MAX(change->margin, 1 + min_gap / low);
	change->movement = MOVE_NONE;
	if (high <= low * change->margin || high - low < min_gap)
		return;
	change->movement = worse == AFTER ? MOVE_WORSE : MOVE_BETTER;
	change->is_uneven = high <= low * margin_for(diff->tolerance * floor_factor, noise[BEFORE],
						     noise[AFTER]);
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

/* One pause of the machine moves a high percentile, so a rise in one or two batches is noise. */
static bool is_brief_tail(const struct change *change,
			  const struct run_latency *const latency[NR_SIDES],
			  enum statistic statistic)
{
	enum side worse = change->movement == MOVE_WORSE ? AFTER : BEFORE;
	const struct batches *batches = latency[worse]->batches;
	size_t slow = 0;

	if (statistic < STAT_P99 || !change->is_uneven)
		return false;
	for (size_t i = 0; batches && i < batches[statistic].count; i++)
		slow += batches[statistic].value[i] > change->value[!worse] * change->margin;
	return slow < TAIL_MIN_BATCHES;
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
		const struct change *whole = row.is_part ? &table->rows[0].stats[i] : NULL;
		double noise[NR_SIDES] = { 0 };

		for (int side = 0; side < NR_SIDES; side++) {
			double ios = table->owner[side]->ops[table->op].divided;

			change->value[side] = latency[side]->value_ns[i];
			change->judged[side] =
				whole ? over_all(latency[side], ios, i) : change->value[side];
			if (row.count[side])
				noise[side] = job ? noise_of_job(job, side, i) :
						    noise_of_latency(latency[side], i);
		}
		judge(diff, change,
		      change->judged[AFTER] >= change->judged[BEFORE] ? AFTER : BEFORE,
		      def->floor_factor, noise,
		      whole ? MIN_SHARE_OF_WHOLE * MIN(whole->value[BEFORE], whole->value[AFTER]) :
			      0);
		if (is_brief_tail(change, latency, i)) {
			change->margin = margin_for(diff->tolerance * def->floor_factor,
						    noise[BEFORE], noise[AFTER]);
			change->movement = MOVE_NONE;
		}
		if (whole ? whole->movement == MOVE_UNKNOWN :
			    MIN(before->count, after->count) < def->min_samples)
			change->movement = MOVE_UNKNOWN;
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
		iops->judged[side] = iops->value[side] = table->owner[side]->ops[table->op].iops;
		noise[side] = device[side] ? noise_of(&device[side]->rate) : ASSUMED_NOISE;
	}
	judge(diff, iops, iops->value[AFTER] <= iops->value[BEFORE] ? AFTER : BEFORE, 1, noise, 0);
	if (table->rows[0].stats[STAT_MEAN].movement == MOVE_UNKNOWN)
		iops->movement = MOVE_UNKNOWN;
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

/* An operation that only one run has is shown if that run has enough of it to judge. */
static enum phase phase_to_show(const struct pair *pair, enum op_class op)
{
	const struct run_op *before = &pair->side[BEFORE]->ops[op],
			    *after = &pair->side[AFTER]->ops[op];
	enum phase of_before = run_whole_phase(before, before),
		   of_after = run_whole_phase(after, after);
	enum phase only = MIN(of_before, of_after);

	if ((of_before == NR_PHASES) == (of_after == NR_PHASES))
		return run_whole_phase(before, after);
	if (!pair->side[BEFORE]->is_active || !pair->side[AFTER]->is_active ||
	    before->phases[only].count + after->phases[only].count <
		    statistic_defs[STAT_MEAN].min_samples)
		return NR_PHASES;
	return only;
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
	enum phase whole = phase_to_show(pair, op);

	if (whole == NR_PHASES)
		return;

	struct diff_table *table = add_table(diff, pair, op);

	table->means[BEFORE] = before->phases[whole].batches;
	table->means[AFTER] = after->phases[whole].batches;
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

		if (table->is_job || table->op != op || !table->rows[0].count[BEFORE] ||
		    table->rows[0].count[AFTER] <= most)
			continue;
		most = table->rows[0].count[AFTER];
		for (int side = 0; side < NR_SIDES; side++)
			noise.op[side] = &table->owner[side]->ops[op];
		noise.phase = run_whole_phase(noise.op[BEFORE], noise.op[AFTER]);
	}
	return noise;
}

static void measure_job(struct diff *diff, const struct pair *pair, enum op_class op)
{
	const struct run_op *before = &pair->side[BEFORE]->ops[op],
			    *after = &pair->side[AFTER]->ops[op];

	if (!(before->lat.count && after->lat.count) &&
	    before->lat.count + after->lat.count < statistic_defs[STAT_MEAN].min_samples)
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
