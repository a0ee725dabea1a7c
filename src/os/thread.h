/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Work done in a thread of its own, so that a slow disk does not hold up the reading of events. */
#pragma once

#include <pthread.h>

#include "util/base.h"

/* Starts zeroed. */
struct thread {
	pthread_t thread;
	void (*work)(void *ctx);
	void *ctx;
	bool away;
};

/*
 * Returns 0 or a negative errno. The thread takes no signal: a closed pipe or a file size limit
 * becomes an error of its write.
 */
int thread_start(struct thread *thread, void (*work)(void *ctx), void *ctx);

/* Once this returns false, or thread_wait() returns, all that the work wrote may be read. */
bool thread_is_running(struct thread *thread);
void thread_wait(struct thread *thread);
