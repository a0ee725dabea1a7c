/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds the system call that a sleeping task is in, and that call's file and device. */
#pragma once

#include "files.bpf.h"
#include "join.bpf.h"
#include "watch.bpf.h"

#define OVERLAY_MAGIC 0x794c7630
#define HASHED_REGISTERS 21 /* all of x86-64's, and arm64's arguments */
#define WORDS_PER_CHUNK 16

struct sleep_draft {
	union {
		struct wire_sleep sleep;
		union wire_slot slots[WIRE_SLEEP_SLOTS];
	};
	__u64 registers[HASHED_REGISTERS];
};

static __always_inline __u64 address_of(const void *pointer)
{
	__u64 number;

	/* Through memory, so that the verifier forgets that it was a pointer. */
	bpf_probe_read_kernel(&number, sizeof(number), &pointer);
	return number;
}

__noinline int device_of_number(__u32 devt)
{
	__u16 dev = find_devt(devt).index;

	return dev == WIRE_NO_DEVICE ? device_below(devt) : dev;
}

__noinline int chunk_holds(__u64 address, __u64 pointer)
{
	__u64 words[WORDS_PER_CHUNK];

	bpf_probe_read_kernel(words, sizeof(words), (void *)address);
	for (int i = 0; i < WORDS_PER_CHUNK; i++)
		if ((words[i] & ~7ULL) == pointer)
			return true;
	return false;
}

/* Searches from `top` down, since the outermost functions are the ones that hold a call's file. */
__noinline int stack_holds(__u64 bottom, __u64 top, __u64 pointer)
{
#pragma nounroll
	for (int i = 0; i < 16 && top > bottom; i++) {
		top -= WORDS_PER_CHUNK * sizeof(__u64);
		if (chunk_holds(top, pointer))
			return true;
	}
	return false;
}

/* 5.15, "bpf: Add bpf_task_pt_regs() helper". Until then they were always at the stack's top. */
static __always_inline __u64 user_registers(struct task_struct *task)
{
	if (config.sleeps.has_registers_helper)
		return address_of((void *)bpf_task_pt_regs(task));
	return (__u64)BPF_CORE_READ(task, stack) + config.sleeps.stack_bytes -
	       config.sleeps.registers_bytes;
}

static __always_inline __u64 saved_stack_pointer(__u64 task)
{
	return peek(task + config.sleeps.saved_sp);
}

/* The file of the call's first argument, or NULL. */
static __always_inline struct file *call_file(struct task_struct *task, __u64 registers)
{
	struct files_struct *files = BPF_CORE_READ(task, files);
	struct fdtable *table = BPF_CORE_READ(files, fdt);
	__u32 fd = peek(registers + config.sleeps.first_argument);

	if (fd >= BPF_CORE_READ(table, max_fds))
		return NULL;

	__u64 file = peek((__u64)BPF_CORE_READ(table, fd) + (__u64)fd * sizeof(void *));

	/* Another thread may have given the descriptor to another file since the call began. */
	if (BPF_CORE_READ(files, count.counter) != 1 &&
	    !stack_holds(saved_stack_pointer(address_of(task)), registers, file))
		return NULL;
	return (struct file *)file;
}

/* Describes the task's system call, and returns its entry of config.sleeps.calls. */
static __always_inline __u8 read_call(struct sleep_draft *draft, struct task_struct *task,
				      __u64 registers)
{
	struct wire_sleep *sleep = &draft->sleep;
	__u64 hash = 0;

	/* A 32-bit program has other numbers for its calls. */
	if ((peek(registers + config.sleeps.mode) & config.sleeps.mode_mask) !=
	    config.sleeps.native_mode)
		return 0;
	bpf_probe_read_kernel(draft->registers, sizeof(draft->registers), (void *)registers);
#pragma unroll
	for (int i = 0; i < HASHED_REGISTERS; i++)
		hash = (hash ^ draft->registers[i]) * 0x100000001b3;
	sleep->registers = hash;
	if (bpf_core_field_exists(task->ioac.syscr))
		sleep->transfers = task->ioac.syscr + task->ioac.syscw;
	else
		sleep->transfers = task->nvcsw; /* so that no two sleeps pass for one call */
	sleep->faults = task->min_flt + task->maj_flt;

	__u64 number = (__u32)peek(registers + config.sleeps.call_number);

	sleep->call_number = number;
	barrier_var(number);
	return number < WIRE_NR_SYSCALLS ? config.sleeps.calls[number] : 0;
}

/*
 * A regular file of overlayfs holds the file below it open: directly, or since 6.13 as the first
 * member of a struct. NULL if that is not found.
 */
static __always_inline struct inode *real_inode(struct file *file)
{
	struct inode *inode = BPF_CORE_READ(file, f_inode);

	if (BPF_CORE_READ(inode, i_sb, s_magic) != OVERLAY_MAGIC)
		return inode;
	if ((BPF_CORE_READ(inode, i_mode) & MODE_TYPE) != MODE_FILE)
		return NULL;

	struct file *real = BPF_CORE_READ(file, private_data);

	inode = inode_of_mapping((__u64)BPF_CORE_READ(real, f_mapping));
	if (inode)
		return inode;
	real = (struct file *)peek((__u64)real);
	return inode_of_mapping((__u64)BPF_CORE_READ(real, f_mapping));
}

/*
 * Returns the traced device of the call's file, WIRE_NO_DEVICE if that is on another device, or -1
 * if the file does not tell.
 */
static __always_inline int call_device(struct wire_sleep *sleep, struct file *file)
{
	struct inode *inode = real_inode(file);
	struct super_block *sb = BPF_CORE_READ(inode, i_sb);

	if (!sb)
		return -1;
	if (is_block_device(inode))
		return device_of_number(BPF_CORE_READ(inode, i_rdev));
	sleep->fs_magic = BPF_CORE_READ(sb, s_magic);

	__u16 dev = device_of_number(BPF_CORE_READ(sb, s_dev));

	if (dev != WIRE_NO_DEVICE && config.files.enabled)
		sleep->file = file_tag_of_inode((__u64)inode);
	return dev;
}
