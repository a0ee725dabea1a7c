/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Remembers which task last dirtied each part of a file, for when the part is written back. */
#pragma once

#include "filter.bpf.h"
#include "join.bpf.h"
#include "ring.bpf.h"
#include "watch.bpf.h"

#define PART_PAGES_SHIFT 8 /* 1 MiB, with pages of 4 KiB */
#define ROOT_CGROUP 1
#define KERNEL_THREAD_FLAG 0x00200000 /* PF_KTHREAD */
#define MODE_TYPE 0170000
#define MODE_FILE 0100000
#define MODE_BLOCK_DEVICE 0060000

/* An inode stays at its address while it has dirty pages. */
struct file_part {
	__u64 inode;
	__u32 generation, part;
};

struct dirtier {
	__u64 pid_tgid;	       /* in the initial PID namespace */
	struct wire_task task; /* as the loader is to see it */
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1); /* set by the loader */
	__type(key, struct file_part);
	__type(value, struct dirtier);
} dirtiers SEC(".maps");

/*
 * From a device number that is not traced itself to the traced device below it: for dm and md
 * devices above the targets, and for the numbers that btrfs gives its file systems.
 */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1); /* set by the loader */
	__type(key, __u32);
	__type(value, __u16);
} upper_devices SEC(".maps");

static __always_inline __u16 device_below(__u32 devt)
{
	__u16 *index = bpf_map_lookup_elem(&upper_devices, &devt);

	return index ? *index : WIRE_NO_DEVICE;
}

static __always_inline bool in_kernel_thread(void)
{
	return BPF_CORE_READ((struct task_struct *)bpf_get_current_task(), flags) &
	       KERNEL_THREAD_FLAG;
}

static __always_inline __u64 task_io_cgroup(struct task_struct *task)
{
	struct css_set *set = BPF_CORE_READ(task, cgroups);

	if (config.files.io_controller < 0)
		return 0;

	__u64 all = (__u64)set + bpf_core_field_offset(struct css_set, subsys);
	struct cgroup_subsys_state *css = (void *)peek(all + 8ULL * config.files.io_controller);

	return BPF_CORE_READ(css, cgroup, kn, id);
}

static __always_inline __u64 page_index(__u64 page)
{
	return peek(page + config.files.page_index);
}

/* The traced device on which an inode's pages lie. The loader lists partitions as upper devices. */
static __always_inline __u16 inode_device(struct inode *inode)
{
	__u32 type = inode->i_mode & MODE_TYPE, devt = inode->i_rdev;

	if (type != MODE_FILE && type != MODE_BLOCK_DEVICE)
		return WIRE_NO_DEVICE;
	barrier_var(devt);
	if (type == MODE_FILE)
		devt = inode->i_sb->s_dev;

	__u16 dev = find_devt(devt).index;

	return dev == WIRE_NO_DEVICE ? device_below(devt) : dev;
}

/* A page has gone from clean to dirty. This runs in the dirtier, with interrupts off. */
static __always_inline int note_dirtier(__u64 *ctx)
{
	struct address_space *mapping = (struct address_space *)ctx[1];
	struct inode *inode = tracing && mapping ? mapping->host : NULL;
	__u16 dev = inode ? inode_device(inode) : WIRE_NO_DEVICE;

	if (dev == WIRE_NO_DEVICE)
		return 0;
	watch_current(dev);

	struct file_part key = { (__u64)inode, inode->i_generation,
				 page_index(ctx[0]) >> PART_PAGES_SHIFT };
	struct dirtier *last = bpf_map_lookup_elem(&dirtiers, &key);
	struct dirtier new = { .pid_tgid = bpf_get_current_pid_tgid() };

	bpf_get_current_comm(new.task.comm, sizeof(new.task.comm));
	if (last && last->pid_tgid == new.pid_tgid && last->task.comm[0] == new.task.comm[0] &&
	    last->task.comm[1] == new.task.comm[1])
		return 0;
	if (in_kernel_thread())
		return 0;
	new.task.pid_tgid = config.pid_namespace ? visible_pid_tgid() : new.pid_tgid;
	new.task.cgroup = task_io_cgroup((struct task_struct *)bpf_get_current_task());
	bpf_map_update_elem(&dirtiers, &key, &new, BPF_ANY);
	return 0;
}

SEC("tp_btf/writeback_dirty_folio")
int on_dirty_folio(__u64 *ctx)
{
	return note_dirtier(ctx);
}

/* The same tracepoint before 5.16. */
SEC("tp_btf/writeback_dirty_page")
int on_dirty_page(__u64 *ctx)
{
	return note_dirtier(ctx);
}

/* Leaves `task` alone if the page was dirtied before the trace, or by the kernel. */
static __always_inline void find_dirtier(struct inode *inode, __u64 index, struct wire_task *task)
{
	if (!config.files.dirtiers)
		return;

	struct file_part key = { (__u64)inode, BPF_CORE_READ(inode, i_generation),
				 index >> PART_PAGES_SHIFT };
	struct dirtier *dirtier = bpf_map_lookup_elem(&dirtiers, &key);

	if (dirtier)
		*task = dirtier->task;
}
