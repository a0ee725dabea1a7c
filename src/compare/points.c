/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The figures of each point of a sweep, and the knee and the model of each curve. */
#include <math.h>

#include "compare/run.h"
#include "compare/sweep.h"
#include "model/op.h"

#define KNEE_SHARE 0.9

static void add_jobs(double *figures, const json_t *jobs)
{
	double ios = 0, total_ns = 0;

	for (size_t i = 0; i < json_array_size(jobs); i++) {
		const json_t *job = json_array_get(jobs, i);

		figures[FIGURE_OUTSTANDING] +=
			run_number(job, "depth") * run_number(job, "threads");
		for (int op_class = 0; op_class < CLASS_FLUSH; op_class++) {
			const json_t *op = run_get(job, class_names[op_class]);

			figures[FIGURE_IOPS] += run_number(op, "iops");
			figures[FIGURE_BANDWIDTH] += run_number(op, "bytes_per_s");
			ios += run_number(op, "lat.count");
			total_ns += run_number(op, "lat.count") * run_number(op, "lat.mean_ns");
		}
	}
	figures[FIGURE_LAT] = ios ? total_ns / ios : NAN;
}

static double total_ns(const json_t *device, const char *phase)
{
	const json_t *stat = json_object_get(run_get(device, "phases"), phase);

	return run_number(stat, "count") * run_number(stat, "mean_ns");
}

/* Q2C is the busiest target's. The requests are those of the disks at the bottom of the stack. */
static void add_devices(double *figures, const json_t *devices)
{
	double requests = 0, most_bios = 0;

	figures[FIGURE_Q2C] = figures[FIGURE_Q2C_P99] = NAN;
	for (size_t i = 0; i < json_array_size(devices); i++) {
		const json_t *device = json_array_get(devices, i);

		if (json_is_true(run_get(device, "target")) &&
		    run_number(device, "phases.q2c.count") > most_bios) {
			most_bios = run_number(device, "phases.q2c.count");
			figures[FIGURE_Q2C] = run_number(device, "phases.q2c.mean_ns");
			figures[FIGURE_Q2C_P99] = run_number(device, "phases.q2c.p99_ns");
		}
		if (json_array_size(run_get(device, "layer.lower")) ||
		    !run_number(device, "phases.d2c.count"))
			continue;
		requests += run_number(device, "phases.d2c.count");
		figures[FIGURE_Q2G] += total_ns(device, "q2g");
		figures[FIGURE_QUEUED] += total_ns(device, "g2i") + total_ns(device, "i2d") +
					  total_ns(device, "g2d") + total_ns(device, "requeue");
		figures[FIGURE_D2C] += total_ns(device, "d2c");
		figures[FIGURE_IN_FLIGHT] += run_number(device, "in_flight.mean");
	}
	for (int figure = FIGURE_Q2G; figure <= FIGURE_D2C; figure++)
		figures[figure] = requests ? figures[figure] / requests : NAN;
	if (!requests)
		figures[FIGURE_IN_FLIGHT] = NAN;
}

void sweep_add(struct sweep *sweep, const json_t *report)
{
	struct sweep_point *point = &sweep->points[sweep->nr_measured++];

	add_jobs(point->figures, run_get(report, "jobs"));
	add_devices(point->figures, run_get(report, "devices"));
	point->exact = json_is_true(run_get(report, "exact"));
	snprintf(point->finding, sizeof(point->finding), "%s",
		 run_text(json_array_get(run_get(report, "findings"), 0), "id"));
}

enum sweep_figure sweep_throughput(const struct sweep *sweep)
{
	return sweep->inner == VARY_BS ? FIGURE_BANDWIDTH : FIGURE_IOPS;
}

size_t sweep_count_curves(const struct sweep *sweep)
{
	return howmany(sweep->nr_measured, sweep->axes[sweep->inner].count);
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

	/* Schedulers have no order, so that their knee is simply the best. */
	double enough = sweep->inner == VARY_SCHEDULER ? best : KNEE_SHARE * best;

	while (points[curve.knee].figures[throughput] < enough)
		curve.knee++;
	for (size_t i = 0; i < curve.count; i++)
		curve.is_close |=
			i != curve.knee && points[i].figures[throughput] >= KNEE_SHARE * best;
	curve.still_rising = sweep->inner != VARY_SCHEDULER && curve.knee == curve.count - 1;
	if (sweep->inner == VARY_QD || sweep->inner == VARY_NUMJOBS)
		curve.has_model = model_fit(samples, curve.count, &curve.model);
	return curve;
}
