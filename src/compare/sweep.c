/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The grid of a sweep, the figures of each point, and the knee of each curve. */
#include "compare/sweep.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "gen/config/options.h"
#include "util/text.h"

#define KNEE_SHARE 0.9
#define KEEPS_UP_SHARE 0.98
/* Under a rate limit, a disk that has changed shows only in the latency. */
#define DRIFT_LATENCY_FACTOR 1.5
/* One pause in a short run lowers its IOPS too, but leaves its median latency as it is. */
#define DRIFT_MEDIAN_FACTOR 1.05

const char *const sweep_key_names[NR_SWEEP_KEYS] = {
	"scheduler", "rw", "rwmixread", "bs", "numjobs", "qd", "rate_iops",
};

static enum sweep_key find_key(const char *name)
{
	enum sweep_key key = 0;

	if (!strcmp(name, "iodepth"))
		return VARY_QD;
	while (key < NR_SWEEP_KEYS && strcmp(name, sweep_key_names[key]) != 0)
		key++;
	return key;
}

static bool only(const char *text, const char *allowed)
{
	return !text[strspn(text, allowed)];
}

static uint64_t pattern_rank(const struct pattern_def *pattern)
{
	if (pattern->directions & BIT(DIR_READ))
		return pattern->directions != BIT(DIR_READ);
	return pattern->directions == BIT(DIR_WRITE) ? 2 : 3;
}

/* Returns NULL, or what the text should have been. */
static const char *parse_value(enum sweep_key key, const char *text, struct sweep_value *value)
{
	bool fits = *text && strlen(text) < sizeof(value->text);
	bool is_number = fits && parse_bytes(text, &value->number);

	snprintf(value->text, sizeof(value->text), "%s", text);
	value->rank = value->number;
	switch (key) {
	case VARY_SCHEDULER:
		value->rank = value->number = 0;
		return fits && only(text, "abcdefghijklmnopqrstuvwxyz0123456789-_") ?
			       NULL :
			       "the name of a scheduler";
	case VARY_RW:
		if (!pattern_named(text))
			return "a pattern such as randread";
		value->rank = pattern_rank(pattern_named(text));
		return NULL;
	case VARY_RWMIXREAD:
		value->rank = 100 - value->number;
		return is_number && only(text, "0123456789") && value->number <= 100 ?
			       NULL :
			       "a number from 0 to 100";
	case VARY_BS:
		return is_number && value->number ? NULL : "a size such as 4k";
	default:
		return is_number && only(text, "0123456789") && value->number ?
			       NULL :
			       "a number above zero";
	}
}

static int add_value(struct sweep_axis *axis, enum sweep_key key, const char *text,
		     struct error *err)
{
	struct sweep_value value = { 0 };
	size_t at = axis->count;
	const char *expected = parse_value(key, text, &value);

	if (expected)
		return fail(err, EINVAL, "--vary %s: '%s' is not %s", sweep_key_names[key], text,
			    expected);
	if (axis->count == MAX_SWEEP_POINTS)
		return fail(err, E2BIG, "a sweep has at most %d points", MAX_SWEEP_POINTS);
	for (size_t i = 0; i < axis->count; i++)
		if (sweep_key_is_name(key) ? !strcmp(axis->values[i].text, text) :
					     axis->values[i].number == value.number)
			return fail(err, EINVAL, "--vary %s has %s twice", sweep_key_names[key],
				    text);
	for (; at && axis->values[at - 1].rank > value.rank; at--)
		axis->values[at] = axis->values[at - 1];
	axis->values[at] = value;
	axis->count++;
	return 0;
}

static int add_axis(struct sweep *sweep, const char *word, struct error *err)
{
	AUTO_FREE char *copy = xstrdup(word);
	char *rest = copy;
	enum sweep_key key = find_key(strsep(&rest, "="));
	int ret = 0;

	if (key == NR_SWEEP_KEYS || !rest)
		return fail(err, EINVAL,
			    "--vary takes qd, bs, numjobs, rate_iops, rw, rwmixread or scheduler "
			    "with values, as in qd=1,4,16; not '%s'",
			    word);
	if (sweep->axes[key].count)
		return fail(err, EINVAL, "--vary %s is given twice", sweep_key_names[key]);
	while (rest && !ret)
		ret = add_value(&sweep->axes[key], key, strsep(&rest, ","), err);
	sweep->inner = MAX(sweep->inner, key);
	sweep->nr_points *= sweep->axes[key].count;
	return ret;
}

int sweep_plan(struct sweep *sweep, const char *const *words, size_t count, struct error *err)
{
	int ret = count ? 0 : fail(err, EINVAL, "sweep needs --vary, such as --vary qd=1,2,4,8,16");

	sweep->nr_points = 1;
	for (size_t i = 0; i < count && !ret; i++)
		ret = add_axis(sweep, words[i], err);
	if (!ret && sweep->nr_points > MAX_SWEEP_POINTS)
		return fail(err, E2BIG, "a sweep has at most %d points, and this one has %zu",
			    MAX_SWEEP_POINTS, sweep->nr_points);
	return ret;
}

const struct sweep_value *sweep_value_at(const struct sweep *sweep, size_t point,
					 enum sweep_key key)
{
	const struct sweep_axis *axis = &sweep->axes[key];

	for (enum sweep_key inner = key + 1; inner < NR_SWEEP_KEYS; inner++)
		point /= sweep->axes[inner].count ?: 1;
	return axis->count ? &axis->values[point % axis->count] : NULL;
}

size_t sweep_first_writer(const struct sweep *sweep)
{
	for (size_t point = 0; sweep->axes[VARY_RW].count && point < sweep->nr_points; point++)
		if (pattern_named(sweep_value_at(sweep, point, VARY_RW)->text)->directions !=
		    BIT(DIR_READ))
			return point;
	return 0;
}

char *sweep_describe(const struct sweep *sweep, size_t point, enum sweep_key end)
{
	char *text;
	size_t size;
	FILE *out = xmemstream(&text, &size);

	for (enum sweep_key key = 0; key < end; key++) {
		const struct sweep_value *value = sweep_value_at(sweep, point, key);

		if (value)
			fprintf(out, "%s%s=%s", ftell(out) ? " " : "", sweep_key_names[key],
				value->text);
	}
	fclose(out);
	return text;
}

static double total_ns(const struct run_latency *latency)
{
	return latency->count * latency->value_ns[STAT_MEAN];
}

static void add_jobs(struct sweep_point *point, const struct run_subjects *jobs)
{
	double *figures = point->figures, ios = 0, lat_ns = 0, median_ns = 0;

	for (size_t i = 0; i < jobs->count; i++) {
		figures[FIGURE_OUTSTANDING] += jobs->item[i].outstanding;
		for (int op_class = 0; op_class < CLASS_FLUSH; op_class++) {
			const struct run_op *op = &jobs->item[i].ops[op_class];

			figures[FIGURE_IOPS] += op->iops;
			figures[FIGURE_BANDWIDTH] += op->bytes_per_s;
			ios += op->lat.count;
			lat_ns += total_ns(&op->lat);
			median_ns += op->lat.count * op->lat.value_ns[STAT_P50];
		}
	}
	figures[FIGURE_LAT] = ios ? lat_ns / ios : NAN;
	point->median_ns = ios ? median_ns / ios : NAN;
}

/* Q2C is the busiest target's. The requests are those of the disks at the bottom of the stack. */
static void add_devices(double *figures, const struct run_subjects *devices)
{
	double requests = 0, most_bios = 0;

	figures[FIGURE_Q2C] = figures[FIGURE_Q2C_P99] = NAN;
	for (size_t i = 0; i < devices->count; i++) {
		const struct run_subject *device = &devices->item[i];
		const struct run_latency *phases = device->phases;

		if (device->is_target && phases[PHASE_Q2C].count > most_bios) {
			most_bios = phases[PHASE_Q2C].count;
			figures[FIGURE_Q2C] = phases[PHASE_Q2C].value_ns[STAT_MEAN];
			figures[FIGURE_Q2C_P99] = phases[PHASE_Q2C].value_ns[STAT_P99];
		}
		if (device->nr_lower || !phases[PHASE_D2C].count)
			continue;
		requests += phases[PHASE_D2C].count;
		figures[FIGURE_Q2G] += total_ns(&phases[PHASE_Q2G]);
		figures[FIGURE_QUEUED] +=
			total_ns(&phases[PHASE_G2I]) + total_ns(&phases[PHASE_I2D]) +
			total_ns(&phases[PHASE_G2D]) + total_ns(&phases[PHASE_REQUEUE]);
		figures[FIGURE_D2C] += total_ns(&phases[PHASE_D2C]);
		figures[FIGURE_IN_FLIGHT] += device->mean_in_flight;
	}
	for (int figure = FIGURE_Q2G; figure <= FIGURE_D2C; figure++)
		figures[figure] = requests ? figures[figure] / requests : NAN;
	if (!requests)
		figures[FIGURE_IN_FLIGHT] = NAN;
}

void sweep_add(struct sweep *sweep, const struct run *run)
{
	sweep->has_repeat = sweep->nr_measured == sweep->nr_points;

	struct sweep_point *point =
		sweep->has_repeat ? &sweep->repeat : &sweep->points[sweep->nr_measured++];

	add_jobs(point, &run->jobs);
	add_devices(point->figures, &run->devices);
	point->exact = run->exact;
	if (run->nr_findings)
		snprintf(point->finding, sizeof(point->finding), "%s", run->findings[0].id);
}

static bool differ_by(double factor, double a, double b)
{
	return a > factor * b || b > factor * a;
}

bool sweep_has_drifted(const struct sweep *sweep)
{
	const double *first = sweep->points[0].figures, *again = sweep->repeat.figures;

	bool median_moved =
		differ_by(DRIFT_MEDIAN_FACTOR, sweep->points[0].median_ns, sweep->repeat.median_ns);

	return sweep->has_repeat &&
	       ((median_moved &&
		 differ_by(1 / KNEE_SHARE, first[FIGURE_IOPS], again[FIGURE_IOPS])) ||
		differ_by(DRIFT_LATENCY_FACTOR, first[FIGURE_LAT], again[FIGURE_LAT]));
}

enum sweep_figure sweep_throughput(const struct sweep *sweep)
{
	return sweep->inner == VARY_BS ? FIGURE_BANDWIDTH : FIGURE_IOPS;
}

size_t sweep_count_curves(const struct sweep *sweep)
{
	return howmany(sweep->nr_measured, sweep->axes[sweep->inner].count);
}

/* Whether the job reached its highest rate limit about as well as its lowest. */
static bool keeps_up(const struct sweep *sweep, const struct sweep_curve *curve)
{
	const struct sweep_value *rates = sweep->axes[VARY_RATE_IOPS].values;
	const struct sweep_point *points = &sweep->points[curve->first];
	size_t last = curve->count - 1;

	return points[last].figures[FIGURE_IOPS] / rates[last].number >=
	       KEEPS_UP_SHARE * points[0].figures[FIGURE_IOPS] / rates[0].number;
}

struct sweep_curve sweep_curve(const struct sweep *sweep, size_t index)
{
	size_t length = sweep->axes[sweep->inner].count, first = index * length;
	struct sweep_curve curve = { .first = first,
				     .count = MIN(length, sweep->nr_measured - first) };
	const struct sweep_point *points = &sweep->points[first];
	enum sweep_figure throughput = sweep_throughput(sweep);
	struct depth_sample samples[MAX_SWEEP_POINTS];
	double best = 0;

	for (size_t i = 0; i < curve.count; i++) {
		best = MAX(best, points[i].figures[throughput]);
		samples[i] = (struct depth_sample){ points[i].figures[FIGURE_OUTSTANDING],
						    points[i].figures[FIGURE_IOPS] };
	}

	/* Where the values are not more or less of a load, the knee is simply the best. */
	double enough = sweep_key_is_load(sweep->inner) ? KNEE_SHARE * best : best;

	while (points[curve.knee].figures[throughput] < enough)
		curve.knee++;
	if (sweep->inner == VARY_RATE_IOPS && keeps_up(sweep, &curve))
		curve.knee = curve.count - 1;
	for (size_t i = 0; i < curve.count; i++)
		curve.is_close |=
			i != curve.knee && points[i].figures[throughput] >= KNEE_SHARE * best;
	curve.still_rising = sweep_key_is_load(sweep->inner) && curve.knee == curve.count - 1;
	if (sweep->inner == VARY_QD || sweep->inner == VARY_NUMJOBS)
		curve.has_model = model_fit(samples, curve.count, &curve.model);
	return curve;
}
