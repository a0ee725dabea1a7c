/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "loader/kernel.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "model/event_types.h"
#include "os/sysfs.h"

#define VMLINUX_BTF "/sys/kernel/btf/vmlinux"
#define FIRST_PID_NAMESPACE 0xeffffffcU

static void free_btf(struct btf **btf)
{
	btf__free(*btf);
}

static const struct btf_type *resolved(const struct btf *btf, uint32_t id)
{
	return btf__type_by_id(btf, btf__resolve_type(btf, id));
}

/*
 * The byte offset of the member with this name, or -1. A direct member comes before a nested one:
 * until 5.18, struct scsi_cmnd has both `req.result` and `result`.
 */
static int offset_within(const struct btf *btf, const struct btf_type *type, const char *name)
{
	int nr_members = btf_is_composite(type) ? btf_vlen(type) : 0;

	for (int i = 0; i < nr_members; i++)
		if (!strcmp(btf__name_by_offset(btf, btf_members(type)[i].name_off), name))
			return btf_member_bit_offset(type, i) / 8;
	for (int i = 0; i < nr_members; i++) {
		int inner = offset_within(btf, resolved(btf, btf_members(type)[i].type), name);

		if (inner >= 0)
			return btf_member_bit_offset(type, i) / 8 + inner;
	}
	return -1;
}

int kernel_member_offset(const struct btf *btf, const char *type_name, const char *member)
{
	int id = btf__find_by_name_kind(btf, type_name, BTF_KIND_STRUCT);
	int offset = id < 0 ? -1 : offset_within(btf, btf__type_by_id(btf, id), member);

	if (offset < 0)
		verbose("probed: %s has no member %s", type_name, member);
	else
		verbose("probed: %s has %s at byte %d", type_name, member, offset);
	return offset;
}

static int driver_member_offset(struct btf *vmlinux, const char *module, const char *type_name,
				const char *member)
{
	/* A module's BTF extends the kernel's, so this also finds a driver that is built in. */
	CLEANUP(free_btf) struct btf *btf = btf__load_module_btf(module, vmlinux);

	return kernel_member_offset(btf ?: vmlinux, type_name, member);
}

/* The prototype of a block tracepoint, whose first parameter is not passed to programs. */
static const struct btf_type *tracepoint(const struct btf *btf, enum event_type type)
{
	AUTO_FREE char *name = xasprintf("btf_trace_block_%s", event_defs[type].name);
	int id = btf__find_by_name_kind(btf, name, BTF_KIND_TYPEDEF);

	return id < 0 ? NULL : resolved(btf, resolved(btf, id)->type);
}

static const struct btf_type *argument(const struct btf *btf, const struct btf_type *proto, int n)
{
	return resolved(btf, btf_params(proto)[n + 1].type);
}

static int probe_tracepoints(const struct btf *btf, struct wire_config *config, struct error *err)
{
	for (int type = EV_QUEUE; type <= EV_RQ_REMAP; type++) {
		const struct btf_type *proto = tracepoint(btf, type);

		if (!proto)
			return fail(
				err, ENOSYS,
				"this kernel has no block_%s tracepoint; iolat needs Linux 5.10 or later with CONFIG_BPF_EVENTS",
				event_defs[type].name);

		const struct btf_type *first = resolved(btf, argument(btf, proto, 0)->type);

		const char *first_name = btf__name_by_offset(btf, first->name_off);

		verbose("probed: block_%s has %d arguments, and the first is a %s",
			event_defs[type].name, btf_vlen(proto) - 1, first_name);
		if (!strcmp(first_name, "request_queue"))
			config->queue_first |= BIT(type);
		if (type == EV_BACK_MERGE)
			config->merge_bio_third = btf_vlen(proto) == 4;
		if (type == EV_COMPLETE)
			config->complete_has_errno = argument(btf, proto, 1)->size == sizeof(int);
	}
	return 0;
}

static const struct {
	const char *name;
	enum io_op op;
} op_names[] = {
	{ "READ", OP_READ },
	{ "WRITE", OP_WRITE },
	{ "FLUSH", OP_FLUSH },
	{ "DISCARD", OP_DISCARD },
	{ "SECURE_ERASE", OP_SECURE_ERASE },
	{ "WRITE_ZEROES", OP_WRITE_ZEROES },
	{ "WRITE_SAME", OP_WRITE_SAME },
	{ "ZONE_APPEND", OP_ZONE_APPEND },
	{ "DRV_IN", OP_PASSTHROUGH },
	{ "DRV_OUT", OP_PASSTHROUGH },
	{ "SCSI_IN", OP_PASSTHROUGH },
	{ "SCSI_OUT", OP_PASSTHROUGH },
};

static enum io_op op_by_name(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(op_names); i++)
		if (!strcmp(name, op_names[i].name))
			return op_names[i].op;
	return strncmp(name, "ZONE_", 5) ? OP_UNKNOWN : OP_ZONE_MANAGE;
}

/*
 * blk_status_t values are macros, which BTF does not hold. Zone write plugging removed number 14
 * and moved the later ones down.
 */
static void fill_errors(struct kernel *kernel, bool has_zone_plugging)
{
	static const uint8_t early[] = { 0,	    EOPNOTSUPP, ETIMEDOUT, ENOSPC, ENOLINK,
					 EREMOTEIO, EBADE,	ENODATA,   EILSEQ, ENOMEM,
					 EIO,	    EREMCHG,	EAGAIN,	   EBUSY,  EBUSY };
	static const uint8_t late[] = { ETOOMANYREFS, EOVERFLOW, ENODEV, ETIME, EIO, EINVAL };

	memset(kernel->error, EIO, sizeof(kernel->error));
	memcpy(kernel->error, early, sizeof(early));
	memcpy(kernel->error + sizeof(early) - has_zone_plugging, late, sizeof(late));
}

static void note_file_enumerator(struct wire_files *files, const char *name, uint8_t value)
{
	if (!strcmp(name, "PG_locked"))
		files->page_locked = BIT(value);
	else if (!strcmp(name, "PG_writeback"))
		files->page_writeback = BIT(value);
	else if (!strcmp(name, "PG_uptodate"))
		files->page_uptodate = BIT(value);
	else if (!strcmp(name, "PG_swapbacked"))
		files->page_swapbacked = BIT(value);
	else if (!strcmp(name, "BIO_CLONED"))
		files->cloned_flag = BIT(value);
	else if (!strcmp(name, "io_cgrp_id"))
		files->io_controller = value;
}

/* Several of these enums are anonymous, so CO-RE cannot relocate them. */
static void probe_enumerators(const struct btf *btf, struct kernel *kernel)
{
	bool has_zone_plugging = false;

	kernel->config.files.io_controller = -1;
	memset(kernel->op, OP_UNKNOWN, sizeof(kernel->op));
	kernel->config.rq_flush_seq_flag = BIT(4); /* for as long as it was a macro */
	for (uint32_t id = 1; id < btf__type_cnt(btf); id++) {
		const struct btf_type *type = btf__type_by_id(btf, id);

		for (int i = 0; btf_is_enum(type) && i < btf_vlen(type); i++) {
			const char *name = btf__name_by_offset(btf, btf_enum(type)[i].name_off);
			uint8_t value = btf_enum(type)[i].val;

			if (!strncmp(name, "REQ_OP_", 7))
				kernel->op[value] = op_by_name(name + 7);
			else if (!strcmp(name, "__REQ_POLLED") || !strcmp(name, "__REQ_HIPRI"))
				kernel->polled_flag = BIT(value - WIRE_FLAGS_SHIFT);
			else if (!strcmp(name, "__RQF_FLUSH_SEQ"))
				kernel->config.rq_flush_seq_flag = BIT(value);
			else if (!strcmp(name, "BIO_TRACE_COMPLETION"))
				kernel->config.bio_traced_flag = BIT(value);
			else if (!strcmp(name, "BIO_CHAIN"))
				kernel->config.bio_chain_flag = BIT(value);
			else if (!strcmp(name, "BIO_ZONE_WRITE_PLUGGING"))
				has_zone_plugging = true;
			else
				note_file_enumerator(&kernel->config.files, name, value);
		}
	}
	fill_errors(kernel, has_zone_plugging);
}

/* 0 if /proc cannot tell. */
static uint32_t own_pid_namespace(void)
{
	struct stat namespace;

	return stat("/proc/self/ns/pid", &namespace) ? 0 : namespace.st_ino;
}

static struct wire_join probe_cookies(const struct btf *btf)
{
	int uring_result = kernel_member_offset(btf, "io_kiocb", "cqe");

	/* The cookie is the first member of both struct io_event and struct io_cqe. */
	return (struct wire_join){
		.cookie_tag = job_cookie_tag(getpid()),
		.pid = getpid(),
		.pid_namespace = own_pid_namespace(),
		.aio_cookie = kernel_member_offset(btf, "aio_kiocb", "ki_res"),
		.uring_cookie = uring_result >= 0 ?
					uring_result :
					kernel_member_offset(btf, "io_kiocb", "user_data"),
		.blkdev_dio_bio = kernel_member_offset(btf, "blkdev_dio", "bio"),
		.simple_dio_bio = kernel_member_offset(btf, "iomap_dio_simple", "bio"),
		.iomap_waiter = kernel_member_offset(btf, "iomap_dio", "waiter"),
	};
}

static int either_offset(const struct btf *btf, const char *type, const char *one,
			 const char *other)
{
	return MAX(kernel_member_offset(btf, type, one), kernel_member_offset(btf, type, other));
}

static struct wire_btrfs probe_btrfs(struct btf *vmlinux)
{
	CLEANUP(free_btf) struct btf *module = btf__load_module_btf("btrfs", vmlinux);
	const struct btf *btf = module ?: vmlinux;
	struct wire_btrfs at = {
		.inode_vfs = kernel_member_offset(btf, "btrfs_inode", "vfs_inode"),
		.inode_root = MAX(kernel_member_offset(btf, "btrfs_inode", "root"), 0),
		.bio_bio = kernel_member_offset(btf, "btrfs_bio", "bio"),
		.bio_inode = kernel_member_offset(btf, "btrfs_bio", "inode"),
		.bio_offset = kernel_member_offset(btf, "btrfs_bio", "file_offset"),
		.bio_private = kernel_member_offset(btf, "btrfs_bio", "private"),
		.stripe_context = kernel_member_offset(btf, "btrfs_io_stripe", "bioc"),
		.context_bio = kernel_member_offset(btf, "btrfs_io_context", "orig_bio"),
		.buffer_log_index = kernel_member_offset(btf, "extent_buffer", "log_index"),
	};
	int64_t size = sysfs_number("/sys/kernel/slab/btrfs_inode", "object_size");
	int inode = btf__find_by_name_kind(vmlinux, "inode", BTF_KIND_STRUCT);

	/* Without BTF for modules: a btrfs inode starts with its root, and ends with the VFS's. */
	if (at.inode_vfs < 0 && size > 0 && inode > 0)
		at.inode_vfs = size - btf__type_by_id(vmlinux, inode)->size;
	return at;
}

static void probe_files(struct btf *btf, struct kernel *kernel)
{
	struct wire_files *files = &kernel->config.files;

	files->page_shift = __builtin_ctz(getpagesize());
	files->page_compound = either_offset(btf, "page", "compound_head", "compound_info");
	files->page_mapping = kernel_member_offset(btf, "page", "mapping");
	files->page_index = either_offset(btf, "page", "index", "__folio_index");
	files->page_private = kernel_member_offset(btf, "page", "private");
	files->dentry_alias = kernel_member_offset(btf, "dentry", "d_alias");
	files->blkdev_dio_bio = kernel_member_offset(btf, "blkdev_dio", "bio");
	files->simple_dio_bio = kernel_member_offset(btf, "iomap_dio_simple", "bio");
	files->btrfs = probe_btrfs(btf);
	verbose("offsets for files, or -1: page head %d, mapping %d, index %d; dentry alias %d; btrfs inode %d, bio %d",
		files->page_compound, files->page_mapping, files->page_index, files->dentry_alias,
		files->btrfs.inode_vfs, files->btrfs.bio_bio);
	if (files->page_compound < 0 || files->page_mapping < 0 || files->dentry_alias < 0 ||
	    !files->page_writeback)
		return;
	kernel->file_features = FEATURE_FILES;
	kernel->has_folios = btf__find_by_name_kind(btf, "btf_trace_writeback_dirty_folio",
						    BTF_KIND_TYPEDEF) > 0;
	if (files->page_index >= 0 &&
	    (kernel->has_folios ||
	     btf__find_by_name_kind(btf, "btf_trace_writeback_dirty_page", BTF_KIND_TYPEDEF) > 0))
		kernel->file_features |= FEATURE_DIRTIERS;
}

/* It must be bool f(struct bio *). */
static uint32_t find_throttle_function(const struct btf *btf)
{
	int id = btf__find_by_name_kind(btf, "__blk_throtl_bio", BTF_KIND_FUNC);
	const struct btf_type *proto =
		id < 0 ? NULL : resolved(btf, btf__type_by_id(btf, id)->type);

	return proto && btf_vlen(proto) == 1 && proto->type ? id : 0;
}

int kernel_probe(struct kernel *kernel, const struct kernel_needs *needs, struct error *err)
{
	if (access(VMLINUX_BTF, R_OK))
		return fail(
			err, errno,
			"no BTF at " VMLINUX_BTF
			"; boot a kernel built with CONFIG_DEBUG_INFO_BTF=y, as most distributions' are");

	CLEANUP(free_btf) struct btf *btf = btf__parse_raw(VMLINUX_BTF);

	if (!btf)
		return fail(err, errno,
			    "cannot read the BTF in " VMLINUX_BTF
			    " (%m); build iolat with a newer libbpf");

	struct wire_config *config = &kernel->config;
	struct utsname uts;

	if (!uname(&uts))
		verbose("Linux %s %s on %s, with %u types in its BTF; libbpf %s", uts.release,
			uts.version, uts.machine, btf__type_cnt(btf), libbpf_version_string());

	*kernel = (struct kernel){ .bios_know_partition =
					   kernel_member_offset(btf, "bio", "bi_bdev") >= 0 };
	probe_enumerators(btf, kernel);
	kernel->throttle_function = find_throttle_function(btf);
	config->disk_device_offset = kernel_member_offset(btf, "gendisk", "__dev");
	config->bdev_device_offset = kernel_member_offset(btf, "block_device", "bd_device");
	kernel->queues_know_disk = kernel_member_offset(btf, "request_queue", "disk") >= 0 ||
				   config->disk_device_offset >= 0 ||
				   config->bdev_device_offset >= 0;
	if (own_pid_namespace() != FIRST_PID_NAMESPACE)
		config->pid_namespace = own_pid_namespace();
	if (needs->files)
		probe_files(btf, kernel);
	kernel->has_waits = needs->files && kernel_probe_sleeps(btf, &config->sleeps);
	config->files.paths = needs->paths;
	if (needs->cookies)
		config->join = probe_cookies(btf);
	config->scsi_result_offset =
		needs->scsi ? driver_member_offset(btf, "scsi_mod", "scsi_cmnd", "result") : -1;
	config->nvme_status_offset =
		needs->nvme ? driver_member_offset(btf, "nvme_core", "nvme_request", "status") : -1;
	kernel->bios_know_cgroup = kernel_member_offset(btf, "bio", "bi_blkg") >= 0 ||
				   kernel_member_offset(btf, "bio", "bi_blkcg") >= 0;
	return probe_tracepoints(btf, config, err);
}
