/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What differs between two runs. docs/comparing.md gives the rules. */
#pragma once

#include "compare/run.h"

#define DEFAULT_TOLERANCE 0.1
#define MAX_DIFF_ROWS 10
#define MAX_COMPARED 4096 /* devices, and jobs, of each run: as many as a report can hold */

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
	double margin; /* the factor that a change must pass */
	enum movement movement;
	double added_ns; /* what a part adds to this statistic of the whole; may be negative */
};

struct diff_row {
	const char *name, *label;
	bool is_part; /* the parts follow one another, and make up the whole */
	double count[NR_SIDES], max_ns[NR_SIDES];
	struct change stats[NR_STATISTICS];
};

/* One operation on one device, or of one job. rows[0] is its whole latency. */
struct diff_table {
	bool is_job;
	bool gates; /* a job, or a TARGET */
	const json_t *owner[NR_SIDES];
	const char *op;
	struct change iops;
	struct diff_row rows[MAX_DIFF_ROWS];
	size_t nr_rows;
};

struct pair {
	const json_t *side[NR_SIDES];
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
	const struct diff_table *table;	 /* what moved most, or NULL */
	const char *statistic;		 /* a statistic's name, "max", "iops" or a finding's id */
	const struct diff_table *blamed; /* where the part is that accounts for it, or NULL */
	const struct diff_row *part;
};

/* All text in it is printable. It borrows from the reports. */
struct diff {
	const json_t *report[NR_SIDES];
	const char *label[NR_SIDES];
	double tolerance;
	struct pairs devices, jobs;
	struct diff_table *tables;
	size_t nr_tables;
	struct differences settings, load;
	struct diff_verdict verdict;
};

/* Fills in the rest, given the reports, the labels and the tolerance. */
void diff_compare(struct diff *diff);
void diff_free(struct diff *diff);

static inline const char *diff_table_name(const struct diff_table *table, enum side side)
{
	return run_text(table->owner[side], "name");
}

/* The steps of diff_compare(), in order. */
void diff_pair(struct diff *diff);
void diff_measure(struct diff *diff);
void diff_list_differences(struct diff *diff);
void diff_judge(struct diff *diff);
