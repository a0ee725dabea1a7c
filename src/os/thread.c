/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "os/thread.h"

#include <signal.h>

static void *run(void *arg)
{
	struct errand *errand = arg;

	errand->work(errand->ctx);
	return NULL;
}

int errand_start(struct errand *errand, void (*work)(void *ctx), void *ctx)
{
	sigset_t all, before;

	errand->work = work;
	errand->ctx = ctx;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	int code = pthread_create(&errand->thread, NULL, run, errand);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	errand->away = !code;
	return -code;
}

bool errand_is_away(struct errand *errand)
{
	if (errand->away && !pthread_tryjoin_np(errand->thread, NULL))
		errand->away = false;
	return errand->away;
}

void errand_wait(struct errand *errand)
{
	if (errand->away)
		pthread_join(errand->thread, NULL);
	errand->away = false;
}
