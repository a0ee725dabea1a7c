/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Gives an inode its id, and sends its path to the loader unless that was done a moment ago. Paths
 * travel in a ring buffer of their own, so a burst of them can never cost a block event.
 */
#pragma once

#include "join.bpf.h"

#define BTRFS_MAGIC 0x9123683e
#define MAX_NAME_BYTES 255
#define SHORT_PATH_BYTES 160

/* The loader advances this each second, so that the renaming of a folder is noticed. */
volatile __u32 file_epoch;

/* For each set of ids, a hash of what was last sent. One word, so that no lock is needed. */
__u64 files_named[1 << WIRE_FILE_SET_BITS];

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096); /* set by the loader */
} file_names SEC(".maps");

static __always_inline __u64 mix(__u64 hash, __u64 value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 32;
}

static __always_inline bool is_btrfs(struct super_block *sb)
{
	return (__u32)BPF_CORE_READ(sb, s_magic) == BTRFS_MAGIC;
}

/* Inode numbers and generations repeat between the subvolumes of a btrfs. */
static __always_inline __u64 subvolume_of(struct inode *inode)
{
	if (config.files.btrfs.inode_vfs < 0)
		return (__u64)inode;
	return peek((__u64)inode - config.files.btrfs.inode_vfs + config.files.btrfs.inode_root);
}

static __always_inline struct dentry *first_dentry(struct inode *inode)
{
	__u64 alias = (__u64)BPF_CORE_READ(inode, i_dentry.first);

	return alias ? (struct dentry *)(alias - config.files.dentry_alias) : NULL;
}

/*
 * The length of the path within its file system. It is 0 if the path is too deep, or does not reach
 * the root, as that of a file opened by handle may not.
 */
__noinline int path_bytes(__u64 address)
{
	struct dentry *dentry = (struct dentry *)address;
	struct dentry *root = BPF_CORE_READ(dentry, d_sb, s_root);
	__u32 bytes = dentry == root ? sizeof("/") : 0;

#pragma nounroll
	for (int depth = 0; depth < WIRE_MAX_PATH_DEPTH; depth++) {
		struct dentry *parent = BPF_CORE_READ(dentry, d_parent);

		if (parent == dentry)
			break;
		bytes += BPF_CORE_READ(dentry, d_name.len) + 1;
		dentry = parent;
	}
	return dentry == root ? bytes : 0;
}

/* Returns false if a rename has changed the path's length since path_bytes(). */
static __always_inline bool copy_path(struct wire_file *record, struct dentry *dentry, __u32 bytes,
				      const __u32 room)
{
	/* Reloading this from the record makes every turn of the loop alike to the verifier. */
	ONCE(record->path_bytes) = 0;
#pragma nounroll
	for (int depth = 0; depth < WIRE_MAX_PATH_DEPTH; depth++) {
		__u64 at = ONCE(record->path_bytes);

		if (at >= room || at >= bytes)
			break;
		ONCE(record->path_bytes) =
			at + bpf_probe_read_kernel_str(record->path + at, MAX_NAME_BYTES + 1,
						       BPF_CORE_READ(dentry, d_name.name));
		dentry = BPF_CORE_READ(dentry, d_parent);
	}
	return record->path_bytes == bytes && BPF_CORE_READ(dentry, d_parent) == dentry;
}

static __always_inline bool send_name_in(struct inode *inode, struct dentry *dentry, __u64 id,
					 __u32 bytes, const __u32 room)
{
	/* The clock comes first, so that no record has a time later than the use of one behind it.
	 */
	__u64 now_ns = bpf_ktime_get_ns();
	struct wire_file *record =
		bpf_ringbuf_reserve(&file_names, sizeof(*record) + room + MAX_NAME_BYTES + 1, 0);

	if (!record)
		return false;
	record->time_ns = now_ns;
	record->id = id;
	record->inode = BPF_CORE_READ(inode, i_ino);
	record->file_system = BPF_CORE_READ(inode, i_sb, s_dev);
	record->deleted = !BPF_CORE_READ(inode, i_nlink);
	if (!copy_path(record, dentry, bytes, room))
		record->path_bytes = 0;
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	return true;
}

/* Returns 0 if there was no room. */
__noinline int send_name(__u64 inode_address, __u64 dentry_address, __u64 id)
{
	struct inode *inode = (struct inode *)inode_address;
	struct dentry *dentry = (struct dentry *)dentry_address;
	__u32 bytes = config.files.paths && dentry ? path_bytes(dentry_address) : 0;

	/* This name has been removed, and may be another file's by now. The inode has more links.
	 */
	if (bytes && !BPF_CORE_READ(dentry, d_hash.pprev) &&
	    BPF_CORE_READ(dentry, d_parent) != dentry && BPF_CORE_READ(inode, i_nlink))
		bytes = 0;
	if (bytes <= SHORT_PATH_BYTES)
		return send_name_in(inode, dentry, id, bytes, SHORT_PATH_BYTES);
	return send_name_in(inode, dentry, id, bytes, WIRE_MAX_PATH_BYTES);
}

/*
 * Returns the tag of a regular file, or of data without a name if there was no room to send that.
 * Call it before ring_begin().
 */
__noinline __u32 file_tag_of_inode(__u64 address)
{
	struct inode *inode = (struct inode *)address;
	struct super_block *sb = BPF_CORE_READ(inode, i_sb);
	__u64 file_system = BPF_CORE_READ(sb, s_dev);
	__u64 id = mix(mix(config.files.salt, BPF_CORE_READ(inode, i_ino)),
		       file_system << 32 | BPF_CORE_READ(inode, i_generation));

	/* btrfs is among those whose device number has the major 0. */
	if (!(file_system >> 20) && is_btrfs(sb))
		id = mix(id, subvolume_of(inode));
	id = (id & ~0xfULL) | WIRE_FILE_HAS_INODE | WIRE_FILE_DATA;

	/* The hash of a name depends on its folder too. */
	struct dentry *dentry = first_dentry(inode);
	__u64 name = dentry ? BPF_CORE_READ(dentry, d_name.hash_len) : 0;
	__u64 state = mix(mix(id, name), file_epoch * 2ULL + !BPF_CORE_READ(inode, i_nlink));
	__u32 tag = wire_file_tag(id);
	__u64 *named = &files_named[wire_file_set(tag)];

	if (ONCE(*named) == state)
		return tag;
	if (!send_name(address, (__u64)dentry, id))
		return WIRE_FILE_DATA;
	ONCE(*named) = state;
	return tag;
}
