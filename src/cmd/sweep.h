/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the sweep of a job and the sweep of a replay share. */
#pragma once

#include "compare/sweep.h"
#include "loader/scheduler.h"
#include "session/live.h"

/* Borrows the disks that the load reaches, if the scheduler varies, and tries each value once. */
int sweep_borrow_schedulers(const struct sweep *sweep, const struct live *live,
			    struct schedulers **schedulers, struct error *err);
