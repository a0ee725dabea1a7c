/* SPDX-License-Identifier: GPL-2.0-or-later */
#include <stdatomic.h>

#include "os/thread.h"
#include "recording/chunks.h"
#include "recording/recording.h"

#define MAX_WAITING_BYTES (64U << 20)
#define FLUSH_EVERY_NS (500 * NS_PER_MS)

struct recorder {
	/* These belong to the caller's thread. */
	struct chunker chunker;
	uint64_t start_ns, flushed_ns, dropped_chunks;
	uint32_t nr_chunks;

	struct work_queue *queue;
	atomic_int error;

	/* This belongs to the queue's thread. */
	struct chunk_writer writer;
};

static void write_chunk(void *ctx, void *item)
{
	struct recorder *recorder = ctx;
	AUTO_FREE struct chunk *chunk = item;

	if (!recorder->error)
		recorder->error = chunk_write(&recorder->writer, chunk, chunk->number);
}

/* A dropped chunk uses up its number, so a reader of the file sees the gap and reports it. */
static void queue_chunk(struct recorder *recorder, bool may_drop)
{
	struct chunk *chunk = chunker_cut(&recorder->chunker);

	if (!chunk)
		return;
	chunk->number = recorder->nr_chunks++;
	if (may_drop && work_queue_is_full(recorder->queue)) {
		recorder->dropped_chunks++;
		free(chunk);
	} else {
		work_queue_add(recorder->queue, chunk, chunk->size);
	}
}

/*
 * The devices and EV_START, on which all else depends, end a small chunk of their own, which damage
 * is unlikely to hit. A chunk with a device or with the end is never dropped: the events that
 * follow a device could not be read without it.
 */
static __attribute_noinline__ void feed_fact(struct recorder *recorder, const struct event *ev,
					     bool full)
{
	bool late_device = ev->type == EV_DEVICE && recorder->start_ns;
	bool essential = late_device || ev->type == EV_START || ev->type == EV_END;

	if (ev->type == EV_START)
		recorder->start_ns = ev->time_ns;
	if (essential || full)
		queue_chunk(recorder, !essential);
}

static void feed(void *ctx, const struct event *ev)
{
	struct recorder *recorder = ctx;
	bool full = chunker_add(&recorder->chunker, ev);

	if (unlikely(ev->type >= NR_BLOCK_EVENTS || full))
		feed_fact(recorder, ev, full);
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
		queue_chunk(recorder, true);
	}
	return recorder->error;
}

struct recorder *recorder_new(int fd)
{
	struct recorder *recorder = xcalloc(1, sizeof(*recorder));

	recorder->writer.fd = fd;
	recorder->queue = work_queue_new(MAX_WAITING_BYTES, write_chunk, recorder);
	return recorder;
}

uint64_t recorder_drain(struct recorder *recorder, const char *path)
{
	work_queue_drain(recorder->queue, path);
	return recorder->dropped_chunks;
}

int recorder_close(struct recorder *recorder)
{
	queue_chunk(recorder, false);
	work_queue_free(recorder->queue);

	int ret = recorder->error;

	chunk_writer_free(&recorder->writer);
	free(recorder);
	return ret;
}
