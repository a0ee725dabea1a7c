/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Judges a summary: a verdict, and findings. docs/findings.md gives each rule and threshold. */
#pragma once

#include "summary/summary.h"

/* The culprit or the victim of a finding. Its pid is 0 if the finding has none. */
struct party {
	struct owner owner;
	const char *cgroup; /* its path; empty if that is unknown */
	const char *title;  /* empty if it has none */
};

/* The texts hold names as raw bytes; renderers escape them. */
struct finding {
	const char *id;
	const struct device_summary *device;
	char *summary;
	bool about_calls; /* the summary starts from a program, and needs no device before it */
	char *evidence;
	char *setting,
		*value; /* the one responsible; both NULL if there is none, or it is unknown */
	char *next;	/* a shell command that would test the finding */
	struct party culprit, victim;
	uint64_t from_ns,
		until_ns; /* the part of the trace that it is about, in the stream's time */
	/* The operation that it is about, or NR_CLASSES if it is about none in particular. */
	enum op_class op_class;
	/* Where its time goes. PHASE_Q2D stands for whichever wait before dispatch is longest. */
	enum phase phase;
	double cost_ns;	      /* the waiting that it accounts for, over all I/Os */
	const char *explains; /* the ids of its symptoms, with spaces between them */
	int rank;	      /* enum rank */
};

/* An I/O that took this long, and this many times the median, stalled. */
#define STALL_MIN_NS (100 * NS_PER_MS)
#define STALL_OVER_P50 50

struct diagnosis {
	char *verdict;
	struct finding *findings; /* likeliest cause first */
	size_t count;
};

/* It points into the summary, which must outlive it. */
struct diagnosis diagnose(const struct summary *summary);
void diagnosis_free(struct diagnosis *diagnosis);
