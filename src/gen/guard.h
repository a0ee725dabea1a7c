/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The write guard. It never allows a change to a device or file that is in use, and it allows a
 * change to one that holds data only with the user's consent.
 */
#pragma once

#include "gen/plan/target.h"

/*
 * Checks that every target can be opened as the jobs need it, and claims each device that will
 * change by opening it with O_EXCL. If a target holds data and `consent` is false, it asks at a
 * terminal, or else refuses. It writes nothing.
 *
 * Targets that were already claimed or agreed to in `earlier`, which may be NULL, are not asked
 * about again.
 */
int guard_pass(struct targets *targets, const struct targets *earlier, bool consent,
	       struct error *err);

/*
 * For --dry-run: adds a note for each objection that guard_pass() would have. It asks nothing, and
 * releases its claims before it returns.
 */
void guard_preview(struct targets *targets, bool consent, struct notes *notes);
