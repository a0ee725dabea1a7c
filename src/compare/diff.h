/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What differs between two runs. docs/comparing.md gives the rules. */
#pragma once

#include "compare/run.h"

#define DEFAULT_TOLERANCE 0.1
#define MAX_DIFF_ROWS 10
/* Two loads keep a like number of I/Os outstanding if it differs by less than this factor. */
#define OUTSTANDING_FACTOR 1.5

enum side {
	BEFORE,
	AFTER,
	NR_SIDES
};

enum movement {
	MOVE_UNKNOWN, /* too few samples */
	MOVE_NONE,
	MOVE_BETTER,
	MOVE_WORSE,
};

struct change {
	double value[NR_SIDES];
	/*
	 * What is judged. For a part this is the figure over all I/Os, where those that skip the
	 * part spend no time in it. Otherwise it is `value`.
	 */
	double judged[NR_SIDES];
	/* It moved if one judged figure is more than this many times the other. */
	double margin;
	/* The margin that a rise would have had to pass, whichever way the figure went. */
	double rise_margin;
	/* It moved, but by less than the worse run varies within itself. */
	bool is_uneven;
	enum movement movement;
};

/* One latency in both runs. */
struct diff_row {
	const char *name, *label;
	/* The parts of a table follow one another in time, and add up to its whole latency. */
	bool is_part;
	double count[NR_SIDES], max_ns[NR_SIDES];
	struct change stats[NR_STATISTICS];
};

/* A device or a job of the first run, and the one that stands for it in the second. */
struct pair {
	const struct run_subject *side[NR_SIDES];
};

/* One operation on one device, or of one job. rows[0] is its whole latency. */
struct diff_table {
	const struct run_subject *owner[NR_SIDES];
	enum op_class op;
	bool is_job;
	/* Whether it can decide the verdict: true for a job or a target, not for a lower device. */
	bool gates;
	struct change iops;
	/* The batches of the whole latency's mean. NULL without a time series. */
	const struct batches *means[NR_SIDES];
	struct diff_row rows[MAX_DIFF_ROWS];
	size_t nr_rows;
};

struct pairs {
	struct pair *pair;
	size_t count;
};

/* A setting, or a trait of the load, that is not the same in both runs. */
struct difference {
	char *where; /* a device or a job; "" for the machine */
	char *name;
	char *value[NR_SIDES];
};

struct differences {
	struct difference *item;
	size_t count;
};

enum outcome {
	OUTCOME_INCOMPARABLE,
	OUTCOME_NO_CHANGE,
	OUTCOME_IMPROVEMENT,
	OUTCOME_REGRESSION
};

struct diff_verdict {
	enum outcome outcome;
	/* No regression shows, but the noise could hide a large one. */
	bool inconclusive;
	char *summary;
	/* What moved most, or NULL. */
	const struct diff_table *table;
	/* A statistic's name, a finding's id, "max", "iops", "stretch" or "count". */
	const char *statistic;
	/* The part that accounts for the change, and its table. Both may be NULL. */
	const struct diff_table *blamed;
	const struct diff_row *part;
};

/* All text in it is printable. It points into the runs, which must outlive it. */
struct diff {
	const struct run *run[NR_SIDES];
	const char *label[NR_SIDES];
	double tolerance;
	struct pairs devices, jobs;
	struct diff_table *tables;
	size_t nr_tables;
	struct differences settings, load;
	/* How many of the differences in the load are shares of an operation. */
	size_t nr_op_shares;
	/*
	 * The generator ran different jobs, which explains a change of the mix or the rate, or a
	 * slow stretch.
	 */
	bool jobs_differ;
	struct diff_verdict verdict;
};

/* Fills in the rest, given the runs, their labels and the tolerance. */
void diff_compare(struct diff *diff);
void diff_free(struct diff *diff);

/* The last two steps of diff_compare(): they fill in the tables, and then the verdict. */
void diff_measure(struct diff *diff);
void diff_judge(struct diff *diff);

/* The margin for a change against a run with these batches, if the other run were as steady. */
double diff_margin_against(const struct diff *diff, const struct batches *batches);
