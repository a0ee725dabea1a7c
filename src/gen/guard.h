/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The write guard: nothing in use is ever changed, and nothing that holds data without consent. */
#pragma once

#include "gen/plan/target.h"

/* Marks the files that iolat has made and named itself, which it may use again unasked. */
#define SCRATCH_ATTRIBUTE "user.iolat.scratch"

/*
 * Checks that every target can be opened as the jobs need it, and claims each device that will
 * change. Without consent it asks at a terminal, or else refuses. It writes nothing.
 * What `earlier`, which may be NULL, has claimed or had consent for is not asked for again.
 */
int guard_pass(struct targets *targets, const struct targets *earlier, bool consent,
	       struct error *err);

/* Notes what guard_pass() would object to. Asks nothing, and gives up its claims at once. */
void guard_preview(struct targets *targets, bool consent, struct notes *notes);
