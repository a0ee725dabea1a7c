/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A model of how IOPS depend on the number n of outstanding I/Os:
 * IOPS(n) = n / (n T_issue + T_delay + n (n - 1) / 2 T_move). docs/comparing.md explains the times.
 */
#pragma once

#include "util/base.h"

#define MODEL_MIN_SAMPLES 4
#define MODEL_MAX_RMS_ERROR 0.10
#define MODEL_MAX_ERROR 0.15

enum model_time {
	T_ISSUE,
	T_DELAY,
	T_MOVE,
	NR_MODEL_TIMES
};

struct depth_sample {
	double outstanding, iops;
};

struct depth_model {
	/* None is negative. */
	double times_ns[NR_MODEL_TIMES];
	/* The errors of the predicted IOPS, relative to the measured ones. */
	double rms_error, worst_error;
	bool fits;
};

/* The samples have distinct depths. Fails if too few of them did any I/O. */
bool model_fit(const struct depth_sample *samples, size_t count, struct depth_model *model);
double model_iops(const struct depth_model *model, double outstanding);
