/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Counts calls into a struct waits, in bounded memory; copies one, and subtracts two. */
#pragma once

#include "model/calls.h"
#include "model/cgroups.h"

/* Beyond these the row with the least time is dropped, and its calls count among the others. */
#define MAX_PROCESS_ROWS 512
#define MAX_PROGRAM_ROWS 256
#define MAX_TUNABLES 1024

/* A call, with what goes into its row and is not kept for a single call. */
struct counted_call {
	struct call call;
	uint64_t sleeps[NR_CAUSES], journal_causes[NR_CAUSES];
	/* Earlier calls that were too short to be sent. They count with the same kind and cause. */
	uint64_t brief_ns, nr_brief;
	uint8_t brief_cause;
	uint16_t process_row, program_row; /* where the thread's rows were last time */
};

/* With `forgetful`, a row's examples give way to newer ones, so that an interval has some. */
void waits_add_call(struct waits *waits, struct counted_call *counted,
		    const struct cgroup_names *cgroups, bool forgetful);
void waits_set_tunable(struct waits *waits, const struct tunable *tunable);

struct waits waits_copy(const struct waits *waits);

/* Leaves what was added since `before`, which is an earlier copy, taken at since_ns. */
void waits_subtract(struct waits *waits, const struct waits *before, uint64_t since_ns);

/* Adds the rows of the others to a copy, and sorts it. No call may be added afterwards. */
void waits_finish(struct waits *waits);

void waits_free(struct waits *waits);
void call_release(struct call *call);
