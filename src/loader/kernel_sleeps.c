/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where this kernel and architecture keep what bpf/sleeps.bpf.h reads of a sleeping task. */
#include <bpf/btf.h>

#include "loader/calls.h"
#include "loader/kernel.h"

#define MIN_STACK_BYTES 16384

#if defined(__aarch64__)
#define CALL_NUMBER "syscallno"
#define FIRST_ARGUMENT "orig_x0"
#define MODE "pstate"
#define MODE_MASK 0x10 /* it is set for AArch32 */
#define NATIVE_MODE 0
#else
#define CALL_NUMBER "orig_ax"
#define FIRST_ARGUMENT "di"
#define MODE "cs"
#define MODE_MASK 0xffff
#define NATIVE_MODE 0x33 /* the segment of 64-bit user code */
#endif

/* 0 if there is no such struct. */
static uint32_t struct_bytes(const struct btf *btf, const char *name)
{
	int id = btf__find_by_name_kind(btf, name, BTF_KIND_STRUCT);

	return id < 0 ? 0 : btf__type_by_id(btf, id)->size;
}

bool kernel_probe_sleeps(const struct btf *btf, struct wire_sleep_config *config)
{
	int thread = kernel_member_offset(btf, "task_struct", "thread");
	int saved_sp = kernel_member_offset(btf, "thread_struct", "sp");

	*config = (struct wire_sleep_config){
		.has_registers_helper =
			btf__find_by_name_kind(btf, "bpf_task_pt_regs", BTF_KIND_FUNC) > 0,
		.stack_bytes = MAX(MIN_STACK_BYTES, getpagesize()),
		.registers_bytes = struct_bytes(btf, "pt_regs"),
		.saved_sp = thread + saved_sp,
		.call_number = kernel_member_offset(btf, "pt_regs", CALL_NUMBER),
		.first_argument = kernel_member_offset(btf, "pt_regs", FIRST_ARGUMENT),
		.mode = kernel_member_offset(btf, "pt_regs", MODE),
		.mode_mask = MODE_MASK,
		.native_mode = NATIVE_MODE,
		.sb_alignment = 1,
		.sb_semaphores = kernel_member_offset(btf, "super_block", "rw_sem"),
		.semaphore_bytes = struct_bytes(btf, "percpu_rw_semaphore"),
	};
	for (uint32_t size = struct_bytes(btf, "super_block"); config->sb_alignment < size;)
		config->sb_alignment *= 2;
	calls_describe(config->calls);
	return thread >= 0 && saved_sp >= 0 && config->call_number >= 0 &&
	       config->first_argument >= 0 && config->mode >= 0;
}
