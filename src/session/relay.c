/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "session/relay.h"

#include <errno.h>
#include <semaphore.h>
#include <signal.h>

#include "os/thread.h"

#define BATCH_EVENTS 2048
#define BATCH_BIOS 4096
#define NR_BATCHES 4

struct batch {
	struct event events[BATCH_EVENTS];
	struct owner owners[BATCH_EVENTS];
	uint64_t bios[BATCH_BIOS];
	size_t count, nr_owners, nr_bios;
};

struct relay {
	struct event_sink sink;
	struct batch *batches, *filling;
	size_t nr_given;
	sem_t full, empty; /* batches; the one being filled is in neither */
	struct thread thread;
};

struct relay *relay_new(const struct event_sink *sink)
{
	struct relay *relay = xcalloc(1, sizeof(*relay));

	relay->sink = *sink;
	relay->batches = relay->filling = xcalloc(NR_BATCHES, sizeof(struct batch));
	sem_init(&relay->full, 0, 0);
	sem_init(&relay->empty, 0, NR_BATCHES - 1);
	return relay;
}

static void play(const struct event_sink *sink, struct batch *batch)
{
	for (size_t i = 0, count = batch->count; i < count; i++)
		event_send(sink, &batch->events[i]);
	batch->count = batch->nr_owners = batch->nr_bios = 0;
}

/* An empty batch ends it. */
static void play_all(void *ctx)
{
	struct relay *relay = ctx;
	struct event_sink sink = relay->sink;
	sigset_t broken_pipe;

	/* A sink that prints must end the process when its reader goes, as in the first thread. */
	sigemptyset(&broken_pipe);
	sigaddset(&broken_pipe, SIGPIPE);
	pthread_sigmask(SIG_UNBLOCK, &broken_pipe, NULL);
	for (size_t at = 0;; at++) {
		struct batch *batch = &relay->batches[at % NR_BATCHES];

		TEMP_FAILURE_RETRY(sem_wait(&relay->full));
		if (!batch->count)
			return;
		play(&sink, batch);
		sem_post(&relay->empty);
	}
}

/* The thread starts with the first full batch. Without it, this one does the work. */
static void give(struct relay *relay)
{
	if (!relay->thread.away && thread_start(&relay->thread, play_all, relay)) {
		play(&relay->sink, relay->filling);
		return;
	}
	sem_post(&relay->full);
	TEMP_FAILURE_RETRY(sem_wait(&relay->empty));
	relay->filling = &relay->batches[++relay->nr_given % NR_BATCHES];
}

static void catch_up(struct relay *relay)
{
	for (int i = 1; i < NR_BATCHES; i++)
		TEMP_FAILURE_RETRY(sem_wait(&relay->empty));
	for (int i = 1; i < NR_BATCHES; i++)
		sem_post(&relay->empty);
	play(&relay->sink, relay->filling);
}

static void feed(void *ctx, const struct event *ev)
{
	struct relay *relay = ctx;
	struct batch *batch = relay->filling;

	if (unlikely(ev->type >= NR_BLOCK_EVENTS || ev->nr_bios > BATCH_BIOS / 2)) {
		catch_up(relay);
		event_send(&relay->sink, ev);
		return;
	}

	struct event *copy = &batch->events[batch->count++];

	*copy = *ev;
	copy->bios = &batch->bios[batch->nr_bios];
	for (uint32_t i = 0; i < ev->nr_bios; i++)
		batch->bios[batch->nr_bios++] = ev->bios[i];
	if (ev->owner) {
		batch->owners[batch->nr_owners] = *ev->owner;
		copy->owner = &batch->owners[batch->nr_owners++];
	}
	if (unlikely(batch->count == BATCH_EVENTS || batch->nr_bios >= BATCH_BIOS / 2))
		give(relay);
}

struct event_sink relay_sink(struct relay *relay)
{
	return (struct event_sink){ feed, relay };
}

void relay_free(struct relay *relay)
{
	catch_up(relay);
	sem_post(&relay->full);
	thread_wait(&relay->thread);
	sem_destroy(&relay->full);
	sem_destroy(&relay->empty);
	free(relay->batches);
	free(relay);
}
