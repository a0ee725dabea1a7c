/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * n / IOPS is linear in the three times, so least squares finds them directly. Each sample is
 * divided by its own value, which weighs relative errors alike. To keep the times from going
 * negative, every subset of them is fitted, and the best with no negative time wins.
 */
#include "compare/fit.h"

#include <math.h>

#define TIMES NR_MODEL_TIMES

static double factor_of(enum model_time time, double n)
{
	return time == T_ISSUE ? n : time == T_DELAY ? 1 : n * (n - 1) / 2;
}

double model_iops(const struct depth_model *model, double outstanding)
{
	double round_ns = 0;

	for (int time = 0; time < TIMES; time++)
		round_ns += factor_of(time, outstanding) * model->times_ns[time];
	return outstanding * NS_PER_S / round_ns;
}

/* The normal equations are positive definite, so elimination needs no pivoting. */
static void eliminate(double rows[TIMES][TIMES + 1])
{
	for (int pivot = 0; pivot < TIMES; pivot++) {
		for (int row = 0; row < TIMES; row++) {
			double factor = rows[row][pivot] / rows[pivot][pivot];

			for (int column = 0; row != pivot && column <= TIMES; column++)
				rows[row][column] -= factor * rows[pivot][column];
		}
	}
}

static bool solve(const struct depth_sample *samples, size_t count, unsigned int subset,
		  struct depth_model *model)
{
	double rows[TIMES][TIMES + 1] = { 0 };

	for (const struct depth_sample *s = samples; s < samples + count; s++) {
		double terms[TIMES + 1] = { [TIMES] = 1 };

		for (int time = 0; time < TIMES; time++)
			if (subset & BIT(time))
				terms[time] = factor_of(time, s->outstanding) * s->iops /
					      (s->outstanding * NS_PER_S);
		for (int row = 0; row < TIMES; row++)
			for (int column = 0; column <= TIMES; column++)
				rows[row][column] += terms[row] * terms[column];
	}
	for (int time = 0; time < TIMES; time++)
		if (!(subset & BIT(time)))
			rows[time][time] = 1;
	eliminate(rows);
	for (int time = 0; time < TIMES; time++) {
		model->times_ns[time] = rows[time][TIMES] / rows[time][time];
		if (!isfinite(model->times_ns[time]) || model->times_ns[time] < 0)
			return false;
	}
	return true;
}

static void measure_errors(const struct depth_sample *samples, size_t count,
			   struct depth_model *model)
{
	double squares = 0;

	for (const struct depth_sample *s = samples; s < samples + count; s++) {
		double error = fabs(model_iops(model, s->outstanding) / s->iops - 1);

		squares += error * error;
		model->worst_error = MAX(model->worst_error, error);
	}
	model->rms_error = sqrt(squares / count);
	model->fits =
		model->rms_error <= MODEL_MAX_RMS_ERROR && model->worst_error <= MODEL_MAX_ERROR;
}

bool model_fit(const struct depth_sample *samples, size_t count, struct depth_model *model)
{
	*model = (struct depth_model){ .rms_error = INFINITY };
	for (size_t i = 0; i < count; i++)
		if (samples[i].iops <= 0 || samples[i].outstanding < 1)
			return false;
	for (unsigned int subset = 1; subset < BIT(TIMES) && count >= MODEL_MIN_SAMPLES; subset++) {
		struct depth_model tried = { 0 };

		if (!solve(samples, count, subset, &tried))
			continue;
		measure_errors(samples, count, &tried);
		if (tried.rms_error < model->rms_error)
			*model = tried;
	}
	return isfinite(model->rms_error);
}
