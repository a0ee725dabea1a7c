/* SPDX-License-Identifier: GPL-2.0-or-later */
#include <errno.h>
#include <stdatomic.h>

#include "os/thread.h"
#include "recording/chunks.h"
#include "recording/recording.h"

#define MAX_WAITING_BYTES (64U << 20)
#define FLUSH_EVERY_NS (500 * NS_PER_MS)

struct recorder {
	/* The caller's thread. */
	struct chunker chunker;
	uint64_t start_ns, flushed_ns;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	STAILQ_HEAD(, chunk) waiting;
	size_t waiting_bytes;
	bool closing;
	atomic_int error;

	/* The writing thread. */
	struct thread thread;
	struct chunk_writer writer;
};

/* NULL once all is written. */
static struct chunk *take_chunk(struct recorder *recorder)
{
	struct chunk *chunk;

	pthread_mutex_lock(&recorder->lock);
	while (!(chunk = STAILQ_FIRST(&recorder->waiting)) && !recorder->closing)
		pthread_cond_wait(&recorder->changed, &recorder->lock);
	if (chunk) {
		STAILQ_REMOVE_HEAD(&recorder->waiting, next);
		recorder->waiting_bytes -= chunk->size;
		pthread_cond_signal(&recorder->changed);
	}
	pthread_mutex_unlock(&recorder->lock);
	return chunk;
}

static void write_chunks(void *arg)
{
	struct recorder *recorder = arg;

	for (struct chunk *chunk; (chunk = take_chunk(recorder)); free(chunk))
		if (!recorder->error)
			recorder->error = chunk_write(&recorder->writer, chunk);
}

/* If this has to wait for long, the rings overflow, and the recording says so. */
static void pass_on(struct recorder *recorder)
{
	struct chunk *chunk = chunker_cut(&recorder->chunker);

	if (!chunk)
		return;
	pthread_mutex_lock(&recorder->lock);
	while (recorder->waiting_bytes > MAX_WAITING_BYTES)
		pthread_cond_wait(&recorder->changed, &recorder->lock);
	STAILQ_INSERT_TAIL(&recorder->waiting, chunk, next);
	recorder->waiting_bytes += chunk->size;
	pthread_cond_signal(&recorder->changed);
	pthread_mutex_unlock(&recorder->lock);
}

static void feed(void *ctx, const struct event *ev)
{
	struct recorder *recorder = ctx;
	bool full = chunker_add(&recorder->chunker, ev);

	if (unlikely(ev->type == EV_START))
		recorder->start_ns = ev->time_ns;
	/* What all else depends on has small chunks of its own, which damage is unlikely to hit. */
	if (unlikely(ev->type == EV_START || full))
		pass_on(recorder);
}

struct event_sink recorder_sink(struct recorder *recorder)
{
	return (struct event_sink){ feed, recorder };
}

int recorder_tick(struct recorder *recorder, uint64_t elapsed_ns)
{
	if (elapsed_ns - recorder->flushed_ns >= FLUSH_EVERY_NS) {
		recorder->flushed_ns = elapsed_ns;
		feed(recorder, &(struct event){ .type = RECORD_CLOCK,
						.time_ns = recorder->start_ns + elapsed_ns });
		pass_on(recorder);
	}
	return recorder->error;
}

static void recorder_free(struct recorder *recorder)
{
	chunk_writer_free(&recorder->writer);
	chunker_free(&recorder->chunker);
	free(recorder);
}

int recorder_open(int fd, struct recorder **out, struct error *err)
{
	struct recorder *recorder = xcalloc(1, sizeof(*recorder));

	chunker_init(&recorder->chunker);
	chunk_writer_init(&recorder->writer, fd);
	pthread_mutex_init(&recorder->lock, NULL);
	pthread_cond_init(&recorder->changed, NULL);
	STAILQ_INIT(&recorder->waiting);

	int code = -thread_start(&recorder->thread, write_chunks, recorder);

	if (code) {
		recorder_free(recorder);
		return fail(err, code, "cannot start recording: %s", strerror(code));
	}
	*out = recorder;
	return 0;
}

int recorder_close(struct recorder *recorder)
{
	pass_on(recorder);
	pthread_mutex_lock(&recorder->lock);
	recorder->closing = true;
	pthread_cond_signal(&recorder->changed);
	pthread_mutex_unlock(&recorder->lock);
	thread_wait(&recorder->thread);

	int ret = recorder->error;

	recorder_free(recorder);
	return ret;
}
