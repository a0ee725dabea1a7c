/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "os/thread.h"

#include <signal.h>

static void *run(void *arg)
{
	struct thread *thread = arg;

	thread->work(thread->ctx);
	return NULL;
}

int thread_start(struct thread *thread, void (*work)(void *ctx), void *ctx)
{
	sigset_t all, before;

	thread->work = work;
	thread->ctx = ctx;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	int code = pthread_create(&thread->thread, NULL, run, thread);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	thread->away = !code;
	return -code;
}

bool thread_is_running(struct thread *thread)
{
	if (thread->away && !pthread_tryjoin_np(thread->thread, NULL))
		thread->away = false;
	return thread->away;
}

void thread_wait(struct thread *thread)
{
	if (thread->away)
		pthread_join(thread->thread, NULL);
	thread->away = false;
}
