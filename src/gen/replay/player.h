/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Issues one stream of a trace, in a worker's thread. It has a queue of its own, and not the
 * worker's, because its depth and its sizes change from I/O to I/O and it must tell why it is late.
 */
#pragma once

#include "gen/run/worker.h"

/* Sets w->player, once the target is open. Returns false after a worker_fail(). */
bool player_open(struct worker *w);
void player_run(struct worker *w);
void player_close(struct worker *w); /* accepts a worker that has no player */
