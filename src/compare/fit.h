/* SPDX-License-Identifier: GPL-2.0-or-later */
/* IOPS(n) = n / (n T_issue + T_delay + n (n - 1) / 2 T_move), with n I/Os outstanding. */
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
	double times_ns[NR_MODEL_TIMES]; /* none is negative */
	double rms_error, worst_error;	 /* of the IOPS, as a share of what was measured */
	bool fits;
};

/* The samples have distinct depths. Fails if too few of them did any I/O. */
bool model_fit(const struct depth_sample *samples, size_t count, struct depth_model *model);
double model_iops(const struct depth_model *model, double outstanding);
