/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The writing side of the rings: ring_begin(), fill in the event, ring_commit().
 *
 * A program owns a ring from begin to commit, so each ring has one writer and is sorted by time.
 * Nothing here wakes the reader, takes a spinlock or needs the fetching atomics that 5.10 lacks.
 */
#pragma once

#include "compat.bpf.h"

SHARED_ARRAY(rings, struct wire_ring);
SHARED_ARRAY(slots, union wire_slot);

#define MAX_PID_LEVELS 33

struct writer {
	struct wire_ring *ring;
	__u32 ring_index;
	__u64 time_ns;
};

static __always_inline union wire_slot *ring_next_slot(struct wire_ring *ring)
{
	__u64 cursor = ring->cursor;
	__u32 key = ring->base + (cursor & ring->mask);

	if (cursor - ONCE(ring->tail) > ring->mask)
		return NULL;
	ring->cursor = cursor + 1;
	return bpf_map_lookup_elem(&slots, &key);
}

/* A plain store: an atomic one would wait for the record to reach the cache. */
static __always_inline void ring_release(struct wire_ring *ring)
{
	barrier();
	ONCE(ring->releases) = ring->releases + 1;
}

static __always_inline void ring_count_drop(struct wire_ring *ring, enum wire_type type)
{
	__sync_fetch_and_add(&ring->drops_by_type[type], 1);
	__sync_fetch_and_add(&ring->drops, 1);
}

/* Drops the event, and counts the drop. */
static __always_inline void ring_abort(struct writer *w, enum wire_type type)
{
	if (w->ring->drops == ONCE(w->ring->drops_seen))
		w->ring->first_drop_ns = w->time_ns;
	ring_count_drop(w->ring, type);
	ring_release(w->ring);
}

static __always_inline void ring_commit(struct writer *w)
{
	barrier();
	ONCE(w->ring->head) = w->ring->cursor;
	ring_release(w->ring);
}

/*
 * All programs that compete for a ring run on the same CPU. Each adds 1 to the claims, and owns the
 * ring if it then counts exactly one user. Otherwise it has interrupted or preempted the owner, so
 * it takes its claim back and tries the next ring.
 */
static __always_inline bool ring_claim(struct writer *w, enum wire_type type)
{
	__u32 first = bpf_get_smp_processor_id() * WIRE_RINGS_PER_CPU;

#pragma nounroll
	for (__u32 level = 0;; level++) {
		__u32 key = first + level;

		w->ring_index = key;
		w->ring = bpf_map_lookup_elem(&rings, &key);
		if (!w->ring)
			return false;
		__sync_fetch_and_add(&w->ring->claims, 1);
		if (wire_ring_users(w->ring) == 1)
			break;
		__sync_fetch_and_add(&w->ring->claims, -1);
		if (level == WIRE_RINGS_PER_CPU - 1) {
			ring_count_drop(w->ring, type);
			return false;
		}
	}
	w->ring->cursor = w->ring->head;
	w->time_ns = bpf_ktime_get_ns();
	return true;
}

/* The number that the loader's PID namespace has for a struct pid; 0 if it lies outside. */
__noinline int visible_number(__u64 address)
{
	struct pid *pid = (struct pid *)address;
	__u32 deepest = BPF_CORE_READ(pid, level);

#pragma nounroll
	for (__u32 level = 1; level < MAX_PID_LEVELS && level <= deepest; level++) {
		struct upid *upid = pid_at_level(pid, level);

		if (BPF_CORE_READ(upid, ns, ns.inum) == config.pid_namespace)
			return BPF_CORE_READ(upid, nr);
	}
	return 0;
}

static __always_inline __u64 visible_pid_tgid(void)
{
	struct task_struct *task = (struct task_struct *)bpf_get_current_task();
	__u64 tgid = visible_number((__u64)BPF_CORE_READ(task, group_leader, thread_pid));

	return tgid << 32 | (__u32)visible_number((__u64)BPF_CORE_READ(task, thread_pid));
}

/* Announces the current task and the bio's cgroup, unless the ring's last owner is the same. */
static __always_inline bool ring_put_owner(struct writer *w, struct bio *bio)
{
	struct wire_task *last = &w->ring->task;
	struct wire_task task = { .pid_tgid = bpf_get_current_pid_tgid(), .cgroup = last->cgroup };

	/*
	 * Without this, clang merges the two loads into one, and 5.10 refuses a load that can be
	 * from two kinds of pointer.
	 */
	barrier_var(task.cgroup);
	if (bio)
		task.cgroup = bio_cgroup(bio);
	bpf_get_current_comm(task.comm, sizeof(task.comm));
	if (task.pid_tgid == last->pid_tgid && task.cgroup == last->cgroup &&
	    task.comm[0] == last->comm[0] && task.comm[1] == last->comm[1])
		return true;

	union wire_slot *slot = ring_next_slot(w->ring);

	if (!slot)
		return false;
	slot->owner.time_ns = w->time_ns;
	slot->owner.type = WIRE_OWNER;
	slot->owner.task = task;
	if (config.pid_namespace)
		slot->owner.task.pid_tgid = visible_pid_tgid();
	*last = task;
	/*
	 * Publish the owner at once. It must stay in the ring even if the event does not fit, since
	 * later events rely on it.
	 */
	barrier();
	ONCE(w->ring->head) = w->ring->cursor;
	return true;
}

/*
 * Returns a zeroed event, or NULL if it was dropped. If a bio is given, a record of its owner is
 * written first.
 */
static __always_inline struct wire_event *ring_begin(struct writer *w, enum wire_type type,
						     __u16 dev, struct bio *owned)
{
	if (dev == WIRE_NO_DEVICE || !ring_claim(w, type))
		return NULL;

	bool needs_owner = owned || config.every_owner;
	union wire_slot *slot =
		!needs_owner || ring_put_owner(w, owned) ? ring_next_slot(w->ring) : NULL;

	if (!slot) {
		ring_abort(w, type);
		return NULL;
	}
	slot->event = (struct wire_event){ .time_ns = w->time_ns, .type = type, .dev = dev };
	return &slot->event;
}

enum walk {
	WALK_MORE,
	WALK_DONE,
	WALK_FULL,
};

/*
 * A request can hold thousands of bios, and 5.10 has no bpf_loop(). The verifier checks a global
 * function once however often it is called, so nesting them keeps loading quick.
 */
__noinline int walk_slot(__u32 ring_index)
{
	struct wire_ring *ring = bpf_map_lookup_elem(&rings, &ring_index);
	union wire_slot *slot = ring ? ring_next_slot(ring) : NULL;

	if (!slot)
		return WALK_FULL;
	for (int i = 0; i < WIRE_BIOS_PER_SLOT; i++) {
		struct bio *bio = (struct bio *)ring->next_bio;

		slot->bios[i] = (__u64)bio;
		ring->walked++;
		ring->next_bio = (__u64)BPF_CORE_READ(bio, bi_next);
		if (!ring->next_bio)
			return WALK_DONE;
	}
	return WALK_MORE;
}

__noinline int walk_32_slots(__u32 ring_index)
{
	int state = WALK_MORE;

	for (int i = 0; i < 32 && state == WALK_MORE; i++)
		state = walk_slot(ring_index);
	return state;
}

__noinline int walk_all_slots(__u32 ring_index)
{
	int state = WALK_MORE;

	for (int i = 0; i < WIRE_MAX_MORE_BIOS / WIRE_BIOS_PER_SLOT / 32 && state == WALK_MORE; i++)
		state = walk_32_slots(ring_index);
	return state;
}

/* Lists the request's bios after the first, and commits. */
static __always_inline void ring_commit_with_bios(struct writer *w, struct wire_event *ev,
						  enum wire_type type, struct request *rq)
{
	struct bio *first = rq->bio;

	if (first && first != rq->biotail && first->bi_next) {
		w->ring->next_bio = (__u64)first->bi_next;
		w->ring->walked = 0;

		int state = walk_all_slots(w->ring_index);

		if (state == WALK_FULL) {
			ring_abort(w, type);
			return;
		}
		ev->nr_more = w->ring->walked;
		if (state == WALK_MORE)
			ev->marks |= WIRE_TRUNCATED;
	}
	ring_commit(w);
}
