/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Work done in a thread of its own, so that a slow disk does not hold up the reading of events. */
#pragma once

#include <pthread.h>

#include "util/base.h"

/* Starts zeroed. */
struct errand {
	pthread_t thread;
	void (*work)(void *ctx);
	void *ctx;
	bool away;
};

/*
 * Returns 0 or a negative errno. The thread takes no signal: a closed pipe or a file size limit
 * becomes an error of its write.
 */
int errand_start(struct errand *errand, void (*work)(void *ctx), void *ctx);

/* Once this returns false, or errand_wait() returns, all that the work wrote may be read. */
bool errand_is_away(struct errand *errand);
void errand_wait(struct errand *errand);
