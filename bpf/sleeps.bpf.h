/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Times uninterruptible sleeps. docs/architecture.md describes the design.
 *
 * The scheduler's programs run at every context switch and wake-up of the machine, so they first
 * test the task's state, which turns away all who wait for a pipe, a socket, a futex or a timer.
 */
#pragma once

#include "calls.bpf.h"
#include "files.bpf.h"
#include "filter.bpf.h"
#include "join.bpf.h"
#include "ring.bpf.h"
#include "watch.bpf.h"

#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_DEAD 0x80
#define TASK_NOLOAD 0x400   /* an idle kernel thread */
#define IO_WORKER_FLAG 0x10 /* PF_IO_WORKER */

/* A sleep of this length is worth every check, whatever it costs. */
#define LONG_SLEEP_NS 10000000
/* A completion may have to end many pages before it reaches the one that a task waits for. */
#define MAX_WAKE_DELAY_NS 1000000

#define CALL_NUMBER_UNKNOWN (-2)
#define FREEZE_LEVELS 3

/* Entry 0 is for wake-ups, which run with interrupts off, and entry 1 for the loader's scan. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 2);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct sleep_draft));
} sleep_drafts SEC(".maps");

/* 5.14, "sched: Change task_struct::state". */
static __always_inline __u32 task_state(struct task_struct *task)
{
	if (bpf_core_field_exists(task->__state))
		return task->__state;
	return task->state;
}

static __always_inline bool is_uninterruptible(__u32 state)
{
	return (state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE;
}

static __always_inline __u32 task_switches(struct task_struct *task)
{
	return task->nvcsw + task->nivcsw;
}

static __always_inline void begin_sleep(struct wire_sleeper *sleeper, struct task_struct *task)
{
	__u8 flags = BPF_CORE_READ_BITFIELD(task, in_iowait) ? WIRE_SLEEP_IOWAIT : 0;

	sleeper->awaited = sleeper->queued;
	if (task->bio_list)
		flags |= WIRE_SLEEP_SUBMITTING;
	else if (flags)
		sleeper->queued = WIRE_QUEUED_NOTHING;
	sleeper->flags = flags;
	sleeper->switches = task_switches(task);
	sleeper->nr_sleeps++;
	sleeper->since_ns = bpf_ktime_get_ns();
}

/*
 * A wake-up can come just before the switch of the sleep that it ends. since_ns then stays set
 * while the task runs, and must not be taken for the start of a later sleep.
 */
static __always_inline bool is_same_sleep(struct wire_sleeper *sleeper, struct task_struct *task)
{
	return sleeper->switches == task_switches(task) &&
	       !(bpf_core_field_exists(task->on_cpu) && task->on_cpu);
}

static __always_inline bool awaits_own_io(const struct wire_sleeper *sleeper)
{
	return sleeper->flags == WIRE_SLEEP_IOWAIT &&
	       (sleeper->awaited == WIRE_QUEUED_READ ||
		sleeper->awaited == WIRE_QUEUED_DIRECT_WRITE);
}

SEC("tp_btf/sched_switch")
int on_switch(__u64 *ctx)
{
	struct task_struct *task = (struct task_struct *)ctx[1];
	__u32 state = task_state(task);

	if (!(state & (TASK_UNINTERRUPTIBLE | TASK_DEAD)) || state & TASK_NOLOAD || (__u8)ctx[0] ||
	    !tracing)
		return 0;

	struct wire_sleeper *sleeper = find_sleeper(task->pid, !(state & TASK_DEAD));

	if (state & TASK_DEAD) {
		if (sleeper)
			sleeper->key = sleeper->since_ns = 0;
	} else if (sleeper) {
		begin_sleep(sleeper, task);
	} else {
		__sync_fetch_and_add(&sleeps.lost, 1);
	}
	return 0;
}

/* The tracepoints are those of modules, whose BTF 5.10 lacks. None of their arguments is needed. */
static __always_inline int enter_sync(void)
{
	struct wire_sleeper *sleeper = tracing ? current_sleeper(true) : NULL;

	if (sleeper) {
		sleeper->sync_ns = bpf_ktime_get_ns();
		sleeper->queued = WIRE_QUEUED_NOTHING;
	}
	return 0;
}

SEC("raw_tp/ext4_sync_file_enter")
int on_ext4_sync(void *ctx)
{
	return enter_sync();
}

SEC("raw_tp/xfs_file_fsync")
int on_xfs_sync(void *ctx)
{
	return enter_sync();
}

SEC("raw_tp/xfs_dir_fsync")
int on_xfs_dir_sync(void *ctx)
{
	return enter_sync();
}

SEC("raw_tp/btrfs_sync_file")
int on_btrfs_sync(void *ctx)
{
	return enter_sync();
}

/*
 * Whether an address lies within the semaphores that freeze a file system. Returns that file
 * system's device plus 1, or 0. kmalloc() aligns a super block to its size, rounded up.
 */
__noinline int frozen_device_at(__u64 address)
{
	struct super_block *sb = (void *)(address & ~(__u64)(config.sleeps.sb_alignment - 1));

	if (address - (__u64)sb - config.sleeps.sb_semaphores >=
		    FREEZE_LEVELS * config.sleeps.semaphore_bytes ||
	    (__s64)address >= 0 || BPF_CORE_READ(sb, s_root, d_sb) != sb)
		return 0;
	return device_of_number(BPF_CORE_READ(sb, s_dev)) + 1;
}

/* Nothing leads from a task to the semaphore that it sleeps on or releases, except its stack. */
__noinline int frozen_device_on_stack(__u64 address)
{
	int found = 0;

#pragma nounroll
	for (int i = 0; i < 96 && !found; i++)
		found = frozen_device_at(peek(address + i * sizeof(__u64)));
	return found;
}

static __always_inline __u64 visible_ids(struct task_struct *task)
{
	if (!config.pid_namespace)
		return (__u64)BPF_CORE_READ(task, tgid) << 32 | (__u32)BPF_CORE_READ(task, pid);

	__u64 tgid = visible_number((__u64)BPF_CORE_READ(task, group_leader, thread_pid));

	return tgid << 32 | (__u32)visible_number((__u64)BPF_CORE_READ(task, thread_pid));
}

static __always_inline void read_task(struct wire_task *into, struct task_struct *task)
{
	into->pid_tgid = visible_ids(task);
	bpf_core_read(into->comm, sizeof(into->comm), &task->comm);
}

/* A program's context lies on the stack in use. An interrupt of kernel code has its own stack. */
static __always_inline bool is_in_task(void *ctx, struct task_struct *current)
{
	return address_of(ctx) - (__u64)BPF_CORE_READ(current, stack) < config.sleeps.stack_bytes;
}

static __always_inline bool is_jbd2(const struct wire_task *task)
{
	return (task->comm[0] & 0xffffffffff) == 0x2f3264626a; /* "jbd2/" */
}

static __always_inline void read_waker(struct wire_sleep *sleep, void *ctx, __u64 now_ns)
{
	__u64 current = bpf_get_current_task();
	struct completion_note *note = completion_note();

	if (is_in_task(ctx, (void *)current)) {
		read_task(&sleep->waker, (void *)current);
		if (in_kernel_thread())
			sleep->flags |= WIRE_SLEEP_KERNEL_WAKER;
	}
	if (note && note->task == current && note->time_ns >= sleep->began_ns &&
	    now_ns - note->time_ns < MAX_WAKE_DELAY_NS) {
		sleep->request_ns = note->time_ns;
		sleep->request_sector = note->sector;
		sleep->request_dev = note->dev;
	}
}

/* The sleep's traced device, from the best evidence that there is. waking is NULL in a scan. */
static __always_inline __u16 sleep_device(struct wire_sleep *sleep, struct wire_sleeper *sleeper,
					  int file_dev, __u64 task, void *waking, bool is_long)
{
	bool iowait = sleep->flags & WIRE_SLEEP_IOWAIT;

	if (sleep->flags & WIRE_SLEEP_SUBMITTING && sleeper->dev != WIRE_NO_DEVICE)
		return sleeper->dev;
	if (file_dev >= 0 && file_dev != WIRE_NO_DEVICE)
		return file_dev;
	/* A call on another file system can still need this device, as for swap or a mapping. */
	if (iowait && sleep->awaited)
		return sleeper->dev;
	if (file_dev >= 0)
		return WIRE_NO_DEVICE;
	if (waking && is_jbd2(&sleep->waker)) {
		struct wire_sleeper *journal = current_sleeper(false);

		return journal ? journal->dev : WIRE_NO_DEVICE;
	}
	sleep->flags |= WIRE_SLEEP_DEVICE_GUESSED;

	int frozen = iowait || !is_long ?
			     0 :
			     frozen_device_on_stack(waking ? address_of(waking) :
							     saved_stack_pointer(task));

	return frozen ? frozen - 1 : sleeper->dev;
}

__noinline int put_sleep_slot(__u32 ring_index, __u32 draft_index, __u64 at)
{
	struct wire_ring *ring = bpf_map_lookup_elem(&rings, &ring_index);
	struct sleep_draft *draft = bpf_map_lookup_elem(&sleep_drafts, &draft_index);
	union wire_slot *slot = ring ? ring_next_slot(ring) : NULL;

	if (!slot || !draft || at >= WIRE_SLEEP_SLOTS)
		return false;
	*slot = draft->slots[at];
	return true;
}

__noinline int put_sleep(__u32 draft_index, __u32 dev, __u32 nr_slots, __u64 key)
{
	struct writer w;
	struct wire_event *ev = ring_begin(&w, WIRE_SLEEP, dev, NULL);

	if (!ev)
		return false;
	ev->nr_more = nr_slots;
	ev->cookie = key;
#pragma nounroll
	for (__u32 i = 0; i < WIRE_SLEEP_SLOTS && i < nr_slots; i++) {
		if (!put_sleep_slot(w.ring_index, draft_index, i)) {
			ring_abort(&w, WIRE_SLEEP);
			return false;
		}
	}
	ring_commit(&w);
	return true;
}

static __always_inline __u8 nr_frames(long bytes)
{
	return bytes > 0 ? bytes / sizeof(__u64) : 0;
}

/* Returns the number of slots that the record then needs. */
static __always_inline __u32 read_stacks(struct wire_sleep *sleep, struct task_struct *task,
					 void *waking)
{
	sleep->nr_frames =
		nr_frames(bpf_get_task_stack(task, sleep->frames, sizeof(sleep->frames), 0));

	/* The functions that take a lock count as the scheduler's, so only its release shows. */
	if (waking && !(sleep->flags & WIRE_SLEEP_IOWAIT) && sleep->waker.comm[0] &&
	    !is_jbd2(&sleep->waker)) {
		sleep->nr_waker_frames = nr_frames(
			bpf_get_stack(waking, sleep->waker_frames, sizeof(sleep->waker_frames), 0));
		return WIRE_SLEEP_SLOTS;
	}
	return WIRE_SLEEP_HEAD_SLOTS +
	       (sleep->nr_frames + WIRE_BIOS_PER_SLOT - 1) / WIRE_BIOS_PER_SLOT;
}

/*
 * Sends a sleep, unless it is not for a traced device: it then returns false. waking is the context
 * of the wake-up, or NULL if the sleep goes on.
 */
static __always_inline bool send_sleep(struct wire_sleeper *sleeper, struct task_struct *task,
				       void *waking, __u64 since_ns, __u64 now_ns, __u32 brief_ns,
				       __u32 nr_brief)
{
	__u32 draft_index = !waking;
	struct sleep_draft *draft = bpf_map_lookup_elem(&sleep_drafts, &draft_index);

	if (!draft)
		return false;

	struct wire_sleep *sleep = &draft->sleep;
	bool is_long = !waking || now_ns - since_ns >= LONG_SLEEP_NS;
	int file_dev = -1;
	__u8 call = 0;

	__builtin_memset(sleep, 0, __builtin_offsetof(struct wire_sleep, frames));
	sleep->began_ns = since_ns;
	sleep->brief_ns = brief_ns;
	sleep->nr_brief = nr_brief;
	sleep->sync_ns = sleeper->sync_ns;
	sleep->awaited = sleeper->awaited;
	sleep->flags = sleeper->flags | (waking ? 0 : WIRE_SLEEP_UNFINISHED);
	sleep->other_switches = task->nvcsw - sleeper->nr_sleeps;
	sleep->call_number = CALL_NUMBER_UNKNOWN;
	if (task->flags & KERNEL_THREAD_FLAG) {
		sleep->flags |= WIRE_SLEEP_KERNEL_THREAD;
	} else if (!(task->flags & IO_WORKER_FLAG)) {
		/* A worker of io_uring has only a copy of its creator's registers. */
		__u64 registers = user_registers(task);

		call = read_call(draft, task, registers);
		if (call & WIRE_CALL_HAS_FILE)
			file_dev = call_device(sleep, call_file(task, registers));
	}
	if (waking)
		read_waker(sleep, waking, now_ns);

	__u16 dev = sleep_device(sleep, sleeper, file_dev, address_of(task), waking, is_long);

	if (dev == WIRE_NO_DEVICE)
		return false;
	read_task(&sleep->task, task);
	sleep->task.cgroup = task_io_cgroup(task);

	/* The commonest sleep needs no stack: a read() that waits for the bio that it queued. */
	bool is_plain = !is_long && call & WIRE_CALL_READS && awaits_own_io(sleeper) &&
			sleeper->awaited == WIRE_QUEUED_READ;

	if (!put_sleep(draft_index, dev,
		       is_plain ? WIRE_SLEEP_HEAD_SLOTS : read_stacks(sleep, task, waking),
		       sleeper->key))
		__sync_fetch_and_add(&sleeps.lost, 1 + nr_brief);
	return true;
}

/* It runs in the waker's context, and the sleeper cannot run before it returns. */
SEC("tp_btf/sched_waking")
int on_waking(__u64 *ctx)
{
	struct task_struct *task = (struct task_struct *)ctx[0];

	if (!is_uninterruptible(task_state(task)))
		return 0;

	struct wire_sleeper *sleeper = find_sleeper(task->pid, false);
	__u64 since_ns = sleeper ? sleeper->since_ns : 0;

	if (!since_ns)
		return 0;
	sleeper->since_ns = 0;
	if (!tracing || !is_same_sleep(sleeper, task))
		return 0;

	__u64 now_ns = bpf_ktime_get_ns(), sum = awaits_own_io(sleeper);
	__u32 brief_ns = sleeper->brief_ns[sum], nr_brief = sleeper->nr_brief[sum];
	__u64 total_ns = now_ns - since_ns + brief_ns;

	if (total_ns < (sum ? WIRE_OWN_IO_QUANTUM_NS : WIRE_SLEEP_QUANTUM_NS)) {
		sleeper->brief_ns[sum] = total_ns;
		sleeper->nr_brief[sum] = nr_brief + 1;
		return 0;
	}
	sleeper->brief_ns[sum] = sleeper->nr_brief[sum] = 0;
	send_sleep(sleeper, task, ctx, since_ns, now_ns, brief_ns, nr_brief);
	return 0;
}

/* The loader runs this over all tasks. */
SEC("iter/task")
int scan_sleepers(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;

	if (!task)
		return 0;

	bool asleep = is_uninterruptible(task_state(task));
	struct wire_sleeper *sleeper = find_sleeper(task->pid, asleep && sleeps.at_start);

	if (!sleeper)
		return 0;

	__u64 since_ns = ONCE(sleeper->since_ns), now_ns = bpf_ktime_get_ns();

	if (sleeps.at_start) {
		if (asleep && !since_ns) {
			begin_sleep(sleeper, task);
			sleeper->flags |= WIRE_SLEEP_EARLIER;
		}
	} else if (!since_ns || now_ns - since_ns < LONG_SLEEP_NS) {
		return 0;
	} else if (!asleep || !is_same_sleep(sleeper, task)) {
		sleeper->since_ns = 0;
	} else if (!send_sleep(sleeper, task, NULL, since_ns, now_ns, 0, 0)) {
		sleeper->flags |= WIRE_SLEEP_IGNORED;
	}
	return 0;
}

/*
 * The kernel names an address itself, which spares the loader reading all of /proc/kallsyms.
 * On 5.10 only an iterator can print. It stops after a task or two, once the loader's buffer is
 * full.
 */
SEC("iter/task")
int name_address(struct bpf_iter__task *ctx)
{
	char format[] = "%pB ";
	__u64 address = sleeps.address;

	if (ctx->task)
		bpf_seq_printf(ctx->meta->seq, format, sizeof(format), &address, sizeof(address));
	return 0;
}
