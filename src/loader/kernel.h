/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the running kernel's BTF says about the things that differ between kernels. */
#pragma once

#include "util/error.h"
#include "wire.h"

/*
 * Whether other CPUs see a program's stores in their order. If not, the loader must see to that:
 * bpf/ring_writer.h and bpf/light.bpf.h say how.
 */
#if defined(__x86_64__)
#define STORES_KEEP_ORDER true
#else
#define STORES_KEEP_ORDER false
#endif

struct kernel {
	struct wire_config config;
	uint8_t op[256];	    /* from the kernel's number to enum io_op */
	uint8_t error[256];	    /* from blk_status_t to errno */
	uint16_t polled_flag;	    /* in wire_event.flags */
	uint32_t throttle_function; /* the BTF id of the one that on_throttle follows, or 0 */
	/* FEATURE_FILES and FEATURE_DIRTIERS, as far as they were asked for and can be had. */
	uint32_t file_features;
	bool has_folios;
	bool has_waits;
	bool bios_know_partition; /* otherwise only the sector tells */
	bool bios_know_cgroup;
	bool queues_know_disk; /* plugs and the drivers' phases need that */
};

/* Lookups that take time are made only for what will be traced. */
struct kernel_needs {
	bool scsi, nvme, cookies;
	bool files, paths;
};

int kernel_probe(struct kernel *kernel, const struct kernel_needs *needs, struct error *err);

/*
 * The byte offset of a struct's member, or -1. This is for types that a kernel may lack. CO-RE
 * would look for those in the BTF of every module, which is slow and needs CAP_SYS_ADMIN.
 */
struct btf;
int kernel_member_offset(const struct btf *btf, const char *type_name, const char *member);

/* Returns whether sleeps can be traced. */
bool kernel_probe_sleeps(const struct btf *btf, struct wire_sleep_config *config);
