/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "session/relay.h"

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
	size_t nr_handed_over;
	sem_t full, empty; /* count batches, apart from the one being filled */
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

static void send_batch(const struct event_sink *sink, struct batch *batch)
{
	for (size_t i = 0, count = batch->count; i < count; i++)
		event_send(sink, &batch->events[i]);
	batch->count = batch->nr_owners = batch->nr_bios = 0;
}

/* The relay's thread. It ends when it is given an empty batch. */
static void send_batches(void *ctx)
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
		send_batch(&sink, batch);
		sem_post(&relay->empty);
	}
}

/* The thread starts with the first full batch. If it cannot start, the caller does the work. */
static __attribute_noinline__ void hand_over(struct relay *relay)
{
	if (!relay->thread.joinable && thread_start(&relay->thread, send_batches, relay)) {
		send_batch(&relay->sink, relay->filling);
		return;
	}
	sem_post(&relay->full);
	TEMP_FAILURE_RETRY(sem_wait(&relay->empty));
	relay->filling = &relay->batches[++relay->nr_handed_over % NR_BATCHES];
}

static void catch_up(struct relay *relay)
{
	for (int i = 1; i < NR_BATCHES; i++)
		TEMP_FAILURE_RETRY(sem_wait(&relay->empty));
	for (int i = 1; i < NR_BATCHES; i++)
		sem_post(&relay->empty);
	send_batch(&relay->sink, relay->filling);
}

static __attribute_noinline__ void send_directly(struct relay *relay, const struct event *ev)
{
	catch_up(relay);
	event_send(&relay->sink, ev);
}

static __attribute_noinline__ void copy_list(struct relay *relay, struct event *copy)
{
	struct batch *batch = relay->filling;

	copy->bios =
		memcpy(&batch->bios[batch->nr_bios], copy->bios, copy->nr_bios * sizeof(uint64_t));
	batch->nr_bios += copy->nr_bios;
	if (batch->count == BATCH_EVENTS || batch->nr_bios >= BATCH_BIOS / 2)
		hand_over(relay);
}

/* Every call that it makes is its last step, so it needs no stack frame. */
static HOT void feed(void *ctx, const struct event *restrict ev)
{
	struct relay *relay = ctx;
	struct batch *batch = relay->filling;

	if (unlikely(ev->type >= NR_BLOCK_EVENTS || ev->nr_bios > BATCH_BIOS / 2)) {
		send_directly(relay, ev);
		return;
	}

	struct event *copy = &batch->events[batch->count++];

	*copy = *ev;
	if (ev->owner) {
		batch->owners[batch->nr_owners] = *ev->owner;
		copy->owner = &batch->owners[batch->nr_owners++];
	}
	if (ev->nr_bios && unlikely(ev->nr_bios > 1 || ev->bios[0] != ev->bio)) {
		copy_list(relay, copy);
		return;
	}
	copy->bios = &copy->bio;
	if (unlikely(batch->count == BATCH_EVENTS))
		hand_over(relay);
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
