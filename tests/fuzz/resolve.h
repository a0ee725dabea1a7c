/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the fuzzers of SPECs and job files share: a script goes on to be planned and described. */
#pragma once

#include <assert.h>
#include <string.h>

#include "gen/run/pattern.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Whatever the options, an I/O stays within its region. */
static inline void walk_pattern(const struct clone *clone)
{
	const struct job_options *job = &clone->job->options;

	for (size_t i = 0; i < clone->nr_extents; i++)
		if ((clone->extents[i].end - clone->extents[i].start) / job_min_bs(job) > 1 << 20)
			return; /* its bitmap could be large */

	struct pattern *pattern = pattern_new(clone);
	struct placement at;

	pattern_rewind(pattern, clone->seed);
	pattern_begin(pattern, true);
	for (int i = 0; i < 100; i++) {
		if (pattern_next(pattern, pattern_direction(pattern), &at) != STEP_IO)
			continue;
		assert(at.bytes && at.bytes <= job_max_bs(job));
		assert(at.offset >= clone->extents[at.file].start);
		assert(at.offset + at.bytes <= clone->extents[at.file].end);
	}
	pattern_free(pattern);
}

/* Planning only looks, and with a target given it looks at nothing that the input names. */
static inline void resolve_job_config(const struct job_config *job_config)
{
	struct plan plan = { 0 };
	struct notes notes = { 0 };
	struct error err = { "" };

	if (plan_build(&plan, job_config, "iolat-fuzz.absent", NS_PER_S, &notes, &err)) {
		assert(*err.text);
	} else {
		plan_describe(&plan, stdout);
		walk_pattern(plan.jobs[0].clones);
	}
	plan_free(&plan);
	notes_free(&notes);
}
