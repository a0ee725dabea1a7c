/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The table of threads for sleeps.bpf.h, and what the block programs note for it. */
#pragma once

#include "compat.bpf.h"
#include "sleep_wire.h"

#define OPF_OP 0xff
#define OPF_READ 0
#define OPF_WRITE 1
#define OPF_META (1U << 12)
#define OPF_IDLE (1U << 15) /* direct writes and log writes have it; writeback does not */

SHARED_ARRAY(sleepers, struct wire_sleeper);

struct sleep_globals sleeps;

struct completion_note {
	__u64 time_ns, sector;
	__u64 task; /* that the CPU was running */
	__u16 dev;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct completion_note));
} last_completion SEC(".maps");

static __always_inline struct wire_sleeper *sleeper_entry(__u32 tid, __u32 way)
{
	__u32 index = (tid ^ way * (WIRE_SLEEPERS / 2)) % WIRE_SLEEPERS;

	return bpf_map_lookup_elem(&sleepers, &index);
}

/* If `add` is set, a new thread takes the place of one that is awake. NULL if there is none. */
static __always_inline struct wire_sleeper *find_sleeper(__u32 tid, bool add)
{
	__u64 key = (__u64)tid + 1;
	struct wire_sleeper *first = sleeper_entry(tid, 0);

	if (!first || first->key == key)
		return first;

	struct wire_sleeper *second = sleeper_entry(tid, 1);

	if (!second || second->key == key)
		return second;
	if (!add)
		return NULL;

	struct wire_sleeper *taken =
		first->since_ns || (first->key && !second->key) ? second : first;

	if (taken->since_ns)
		return NULL;
	*taken = (struct wire_sleeper){ .key = key, .dev = WIRE_NO_DEVICE };
	return taken;
}

static __always_inline struct wire_sleeper *current_sleeper(bool add)
{
	return find_sleeper(bpf_get_current_pid_tgid(), add);
}

/* The current thread has dirtied a page of a traced device. */
static __always_inline void watch_current(__u16 dev)
{
	struct wire_sleeper *sleeper = config.sleeps.on ? current_sleeper(true) : NULL;

	if (sleeper)
		sleeper->dev = dev;
}

/* The current thread queues a bio. One for a device that is not traced turns its sleeps away. */
static __always_inline void watch_queue(struct bio *bio, __u16 dev)
{
	struct wire_sleeper *sleeper =
		config.sleeps.on ? current_sleeper(dev != WIRE_NO_DEVICE) : NULL;

	if (!sleeper)
		return;

	__u32 opf = bio->bi_opf;

	sleeper->dev = dev;
	if ((opf & OPF_OP) == OPF_READ)
		sleeper->queued = WIRE_QUEUED_READ;
	else if ((opf & (OPF_OP | OPF_IDLE | OPF_META)) == (OPF_WRITE | OPF_IDLE))
		sleeper->queued = WIRE_QUEUED_DIRECT_WRITE;
	else
		sleeper->queued = WIRE_QUEUED_OTHER;
}

static __always_inline struct completion_note *completion_note(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&last_completion, &zero);
}

/* A completion's tracepoint fires just before the wake-ups that it causes, on the same CPU. */
static __always_inline void watch_completion(const struct wire_event *ev)
{
	struct completion_note *note = config.sleeps.on ? completion_note() : NULL;

	if (note) {
		note->time_ns = ev->time_ns;
		note->sector = ev->sector;
		note->dev = ev->dev;
		note->task = bpf_get_current_task();
	}
}
