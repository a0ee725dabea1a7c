/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Changes the scheduler of disks for a while, and puts back all that the change resets. */
#pragma once

#include "loader/topology.h"

struct schedulers;

/*
 * Saves the settings of the topology's disks that have a scheduler, and leaves a process behind
 * that restores them when this one ends, however it ends. Call it while there is only one thread.
 */
int schedulers_borrow(const struct topology *topo, struct schedulers **out, struct error *err);

int schedulers_set(const struct schedulers *schedulers, const char *name, struct error *err);

/* Restores the settings. Accepts NULL. */
int schedulers_return(struct schedulers *schedulers, struct error *err);
