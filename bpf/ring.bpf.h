/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writes events to the rings: ring_begin(), fill in the event, ring_commit(). */
#pragma once

#include "compat.bpf.h"

SHARED_ARRAY(rings, struct wire_ring);
SHARED_ARRAY(slots, union wire_slot);
SHARED_ARRAY(pool, struct wire_pool);

/* Holds links. The chunk that was freed last is the most likely to be in a cache. */
struct {
	__uint(type, BPF_MAP_TYPE_STACK);
	__uint(max_entries, 1); /* set by the loader */
	__uint(value_size, sizeof(__u32));
} free_chunks SEC(".maps");

/* It carries no data, and only ends the loader's poll(). */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 65536); /* the largest page */
} doorbell SEC(".maps");

#define RING_FUNCTION __noinline
#define RING_LOAD(x) ONCE(x)
#define RING_STORE(x, value) (ONCE(x) = (value))
#define RING_ADD(x, value) __sync_fetch_and_add(&(x), value)

#include "ring_writer.h"

#define MAX_PID_LEVELS 33

/* The loader runs this on a CPU to order that CPU's stores. ring_writer.h says why. */
SEC("raw_tp")
int fence(void *ctx)
{
	return 0;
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

/* 5.11, "bpf: Implement get_current_task_btf and RET_PTR_TO_BTF_ID". It saves a copy by a helper.
 */
static __always_inline void read_current_comm(__u64 *comm)
{
	if (!bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_get_current_task_btf)) {
		bpf_get_current_comm(comm, 2 * sizeof(*comm));
		return;
	}

	__u64 *words = (__u64 *)bpf_get_current_task_btf()->comm;

	comm[0] = words[0];
	comm[1] = words[1];
}

static __always_inline void read_current_owner(struct wire_task *task, struct bio *bio,
					       __u64 last_cgroup)
{
	task->pid_tgid = bpf_get_current_pid_tgid();
	/*
	 * Without this, clang merges the two loads into one, and 5.10 refuses a load that can be
	 * from two kinds of pointer.
	 */
	barrier_var(last_cgroup);
	task->cgroup = bio ? bio_cgroup(bio) : last_cgroup;
	read_current_comm(task->comm);
}

/* Announces an owner, unless the ring's last one is the same. */
static __always_inline bool ring_put_owner(struct writer *w, struct bio *bio,
					   const struct wire_task *other)
{
	struct wire_task *last = &w->ring->task;
	struct wire_task task;

	if (other)
		task = *other;
	else
		read_current_owner(&task, bio, last->cgroup);
	if (likely(task.pid_tgid == last->pid_tgid && task.cgroup == last->cgroup &&
		   task.comm[0] == last->comm[0] && task.comm[1] == last->comm[1]))
		return true;

	union wire_slot *slot = ring_next_slot(w->ring);

	if (!slot)
		return false;
	slot->owner.time_ns = w->time_ns;
	slot->owner.type = WIRE_OWNER;
	slot->owner.task = task;
	if (config.pid_namespace && !other)
		slot->owner.task.pid_tgid = visible_pid_tgid();
	*last = task;
	/*
	 * Publish the owner at once. It must stay in the ring even if the event does not fit, since
	 * later events rely on it.
	 */
	ring_publish(w->ring);
	/* An idle loader must look up the names of a new process and its cgroup before they go. */
	ring_wake_if_due();
	return true;
}

/*
 * Returns a zeroed event, or NULL if it was dropped. If a bio is given, a record of its owner is
 * written first: the current task and the bio's cgroup, or else `other`. The numbers in `other` are
 * those of the loader's PID namespace. An I or a D has no bio to give, and may give `other` alone.
 */
static __always_inline struct wire_event *ring_begin_as(struct writer *w, enum wire_type type,
							__u16 dev, struct bio *owned,
							const struct wire_task *other)
{
	if (dev == WIRE_NO_DEVICE || !ring_claim(w, type))
		return NULL;

	/* `type` is constant, so this tests one pointer. 5.10 refuses the OR of two. */
	bool of_request = type == WIRE_INSERT || type == WIRE_ISSUE;
	bool needs_owner = (of_request ? !!other : !!owned) || unlikely(config.every_owner);
	union wire_slot *slot =
		!needs_owner || ring_put_owner(w, owned, other) ? ring_next_slot(w->ring) : NULL;

	if (unlikely(!slot)) {
		ring_abort(w, type);
		return NULL;
	}
	/* Left to itself, clang zeroes it four bytes at a time. */
	for (int word = 1; word < sizeof(*slot) / sizeof(__u64); word++)
		ONCE(slot->bios[word]) = 0;
	slot->event.time_ns = w->time_ns;
	slot->event.type = type;
	slot->event.dev = dev;
	return &slot->event;
}

static __always_inline struct wire_event *ring_begin(struct writer *w, enum wire_type type,
						     __u16 dev, struct bio *owned)
{
	return ring_begin_as(w, type, dev, owned, NULL);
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

	if (unlikely(first != rq->biotail) && first && first->bi_next) {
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
