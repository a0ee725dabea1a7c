/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What differs between two runs. docs/comparing.md gives the rules. */
#pragma once

#include "compare/run.h"

#define DEFAULT_TOLERANCE 0.1
#define MAX_DIFF_ROWS 10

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
	/* The factor that a change must pass to count. */
	double margin;
	enum movement movement;
	/* For a part: how much it adds to this statistic of the whole. It may be negative. */
	double added_ns;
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
	char *summary;
	/* What moved most, or NULL. */
	const struct diff_table *table;
	/* A statistic's name, "max", "iops" or a finding's id. */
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
	struct diff_verdict verdict;
};

/* Fills in the rest, given the runs, their labels and the tolerance. */
void diff_compare(struct diff *diff);
void diff_free(struct diff *diff);

/* The last two steps of diff_compare(): they fill in the tables, and then the verdict. */
void diff_measure(struct diff *diff);
void diff_judge(struct diff *diff);
