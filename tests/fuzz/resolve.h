/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Shared by the fuzzers of SPECs and job files: plans and describes the parsed jobs. */
#pragma once

#include <assert.h>
#include <string.h>

#include "gen/run/source.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Whatever the options, an I/O stays within its region. */
static inline void walk_pattern(const struct clone *clone)
{
	const struct job_options *job = &clone->job->options;

	for (size_t i = 0; i < clone->nr_extents; i++)
		if ((clone->extents[i].end - clone->extents[i].start) / job->min_bs > 1 << 20)
			return; /* its bitmap could be large */

	void *pattern = pattern_source.open(clone);
	struct source_io at;

	pattern_source.rewind(pattern, clone->seed);
	pattern_source.begin_pass(pattern, PASS_ENDLESS);
	for (int i = 0; i < 100; i++) {
		if (pattern_source.next(pattern, UINT64_MAX, &at) != STEP_IO)
			continue;
		assert(at.bytes && at.bytes <= job->max_bs);
		assert(at.offset >= clone->extents[at.file].start);
		assert(at.offset + at.bytes <= clone->extents[at.file].end);
	}
	pattern_source.close(pattern);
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
