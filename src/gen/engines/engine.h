/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The ways of handing an I/O to the kernel. An engine is used by one thread. */
#pragma once

#include <string.h>

#include "gen/config/options.h"
#include "util/clock.h"

#define ENGINE_NAMES "sync psync vsync pvsync pvsync2 mmap libaio io_uring posixaio "
#define SLOT_BITS 16 /* the low bits of a cookie are the index of its slot */
#define FOREVER UINT64_MAX

/* A target, as one clone has it open. */
struct handle {
	int fd;
	uint64_t start, end; /* the clone's region */
	uint64_t position;   /* of fd, for the engines that seek */
	uint8_t *map;	     /* of the bytes before end, for mmap */
};

/* One read, write or sync, with the buffer that it keeps for the whole run. */
struct slot {
	struct job_io io;
	size_t file; /* the index of its extent */
	struct handle *handle;
	uint8_t *buffer;
	/* The bytes moved by earlier, short transfers. The engine transfers the rest. */
	uint32_t done_bytes;
	bool check;	/* verify what was read */
	bool data_only; /* the sync is an fdatasync */
	bool dsync;	/* the write is durable when it ends; only libaio heeds this */
};

static inline uint8_t *rest_buffer(const struct slot *slot)
{
	return slot->buffer + slot->done_bytes;
}

static inline uint64_t rest_offset(const struct slot *slot)
{
	return slot->io.offset + slot->done_bytes;
}

static inline size_t rest_bytes(const struct slot *slot)
{
	return slot->io.bytes - slot->done_bytes;
}

struct completion {
	uint64_t cookie;
	int64_t result; /* bytes, or a negative errno */
};

/* An engine has either transfer(), or submit() and reap(). The rest is optional. */
struct engine {
	const char *name;
	bool async; /* submit() returns before the I/O is done, and takes syncs too */
	bool maps;  /* it reaches the target through the page cache, and needs it at full size */

	/*
	 * buffers is one block with the buffers of all slots. close() is only called after a
	 * successful open().
	 */
	int (*open)(const struct job_options *job, void *buffers, size_t slot_bytes, void **state,
		    struct error *err);
	void (*close)(void *state);

	/* After a handle is opened, and before it is closed. */
	int (*attach)(const struct job_options *job, struct handle *handle);
	void (*detach)(struct handle *handle);

	/* Returns bytes, or a negative errno. */
	int64_t (*transfer)(const struct job_options *job, struct slot *slot);

	/* Submits the first of the slots, or all. Returns how many, or a negative errno. */
	int (*submit)(void *state, struct slot *const *slots, unsigned int count);

	/*
	 * Waits for min completions, or for timeout_ns, and returns up to max of them, or a
	 * negative errno. It may return early with fewer.
	 */
	int (*reap)(void *state, unsigned int min, unsigned int max, uint64_t timeout_ns,
		    struct completion *out);
};

extern const struct engine sync_engine, psync_engine, vsync_engine, mmap_engine, libaio_engine,
	io_uring_engine, pvsync_engine, pvsync2_engine, posixaio_engine;

/*
 * Whether syncs go through the engine like other I/Os. At depth 1 a blocking call is used instead:
 * it keeps the same order, and the trace can tell which bios belong to it. A polled ring takes no
 * syncs.
 */
static inline bool job_queues_syncs(const struct job_options *job)
{
	return job->engine->async && job->depth > 1 && !job->hipri;
}

/* Returns NULL for an unknown name. */
static inline const struct engine *engine_named(const char *name)
{
	static const struct engine *const engines[] = {
		&sync_engine,	  &psync_engine,  &vsync_engine,   &mmap_engine,     &libaio_engine,
		&io_uring_engine, &pvsync_engine, &pvsync2_engine, &posixaio_engine,
	};

	for (size_t i = 0; i < ARRAY_SIZE(engines); i++)
		if (!strcmp(engines[i]->name, name))
			return engines[i];
	return NULL;
}
