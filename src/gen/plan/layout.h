/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Creates, extends and fills the files that jobs need. Existing bytes are never written here. */
#pragma once

#include "gen/plan/target.h"

/* Does nothing for a target that is ready. Any thread may call it. cancelled may be NULL. */
int layout_target(struct target *target, bool (*cancelled)(void), struct error *err);

/* Deletes the file if a job asked for that. */
void layout_unlink(const struct target *target);
