/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A sweep: the grid of settings, and what was measured at each point. */
#pragma once

#include "compare/fit.h"
#include "compare/run.h"

#define MAX_SWEEP_POINTS 256

/* From the outermost loop to the innermost. */
enum sweep_key {
	VARY_SCHEDULER,
	VARY_RW,
	VARY_RWMIXREAD,
	VARY_BS,
	VARY_NUMJOBS,
	VARY_QD,
	VARY_RATE_IOPS,
	NR_SWEEP_KEYS
};

extern const char *const sweep_key_names[NR_SWEEP_KEYS];

static inline bool sweep_key_is_name(enum sweep_key key)
{
	return key == VARY_SCHEDULER || key == VARY_RW;
}

/* Whether a larger value asks more of the disk. Only then does a curve have a knee. */
static inline bool sweep_key_is_load(enum sweep_key key)
{
	return key >= VARY_BS;
}

struct sweep_value {
	char text[32];
	uint64_t number; /* 0 for a name */
	uint64_t rank;
};

/*
 * The values are in the order of their ranks. Loads rise. Reads come before writes, and those
 * before trims, so that a new file is filled before it is read and nothing reads what was trimmed.
 */
struct sweep_axis {
	struct sweep_value values[MAX_SWEEP_POINTS];
	size_t count; /* 0 if the key does not vary */
};

enum sweep_figure {
	FIGURE_IOPS,
	FIGURE_BANDWIDTH,
	FIGURE_LAT,
	FIGURE_Q2G,
	FIGURE_QUEUED,
	FIGURE_D2C,
	FIGURE_Q2C,
	FIGURE_Q2C_P99,
	FIGURE_IN_FLIGHT,
	FIGURE_OUTSTANDING, /* depth times threads, over all jobs */
	NR_SWEEP_FIGURES
};

struct sweep_point {
	/* NAN where a figure was not measured. */
	double figures[NR_SWEEP_FIGURES];
	double median_ns; /* of the jobs' latencies; their mean if there are several */
	/* The id of the run's first finding, or "". */
	char finding[32];
	bool exact;
};

/* The points that differ only in the innermost key. */
struct sweep_curve {
	size_t first, count;
	/* The first point that gives 90% of the best throughput, counted from `first`. */
	size_t knee;
	bool still_rising;
	/* Whether another point gives 90% of the best too. */
	bool is_close;
	bool has_model;
	struct depth_model model;
};

struct sweep {
	struct sweep_axis axes[NR_SWEEP_KEYS];
	enum sweep_key inner;
	size_t nr_points, nr_measured;
	struct sweep_point points[MAX_SWEEP_POINTS];
	/* The first point, measured again after the last. */
	bool has_repeat;
	struct sweep_point repeat;
};

/* Builds the grid from the arguments of --vary, each of the form KEY=V1,V2,... */
int sweep_plan(struct sweep *sweep, const char *const *words, size_t count, struct error *err);

/* NULL if the key does not vary. */
const struct sweep_value *sweep_value_at(const struct sweep *sweep, size_t point,
					 enum sweep_key key);

/* "scheduler=bfq qd=4", of the keys before `end`. The caller frees it. */
char *sweep_describe(const struct sweep *sweep, size_t point, enum sweep_key end);

/* The first point at which rw is a pattern that changes the target; otherwise 0. */
size_t sweep_first_writer(const struct sweep *sweep);

/* One run for each point. If there are several, one more repeats the first. */
static inline size_t sweep_count_runs(const struct sweep *sweep)
{
	return sweep->nr_points + (sweep->nr_points > 1);
}

/* Takes the figures of the next run. */
void sweep_add(struct sweep *sweep, const struct run *run);

/* Whether the repeat differs so much from the first point that the disk must have changed. */
bool sweep_has_drifted(const struct sweep *sweep);

/* Only the points measured so far count, so the last curve may be incomplete. */
size_t sweep_count_curves(const struct sweep *sweep);
struct sweep_curve sweep_curve(const struct sweep *sweep, size_t index);

/* Bandwidth if the size varies along a curve, else IOPS. */
enum sweep_figure sweep_throughput(const struct sweep *sweep);
