/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What bpf/files.bpf.h and the loader share. docs/files.md explains how files are found. */
#pragma once

/* As in model/files.h. */
#define WIRE_FILE_UNKNOWN 0
#define WIRE_FILE_DATA 1
#define WIRE_FILE_JOURNAL 2
#define WIRE_FILE_METADATA 3
#define WIRE_FILE_SWAP 4
#define WIRE_FILE_RAW 5
#define WIRE_FILE_HAS_INODE 8
#define WIRE_FILE_NO_DATA 16
#define WIRE_FILE_SET_BITS 13

/* A record has room for only half of a file's id. That half, with the id's kind, is its tag. */
static inline __u32 wire_file_tag(__u64 id)
{
	return (id >> 32 & ~0xfU) | (id & 0xf);
}

static inline __u32 wire_file_set(__u32 tag)
{
	return tag >> (32 - WIRE_FILE_SET_BITS);
}

#define WIRE_MAX_PATH_BYTES 4095
#define WIRE_MAX_PATH_DEPTH 64

/* A record in the ring buffer of names. */
struct wire_file {
	__u64 time_ns;
	__u64 id;
	__u64 inode;
	__u32 file_system; /* its device number, as in mountinfo */
	__u16 path_bytes;  /* 0 if the path is not known */
	__u16 deleted;
	/* The names from the file up to its file system's root, each followed by a NUL. */
	char path[];
};

/* An offset is -1 if this kernel has no such member, or has no BTF for it. */
struct wire_files {
	__u64 salt; /* random, so that an id does not reveal the address that went into it */
	__u32 enabled, paths, dirtiers;
	__u32 has_stacks;	   /* a traced device may lie below another */
	__u32 has_untraced_uppers; /* and that other device is not traced */
	__u32 cloned_flag;	   /* BIO_CLONED, as a mask */
	__u32 page_locked, page_writeback, page_uptodate, page_swapbacked; /* masks */
	__u32 page_shift;
	__s32 page_compound, page_mapping, page_index, page_private;
	__s32 dentry_alias;
	__s32 blkdev_dio_bio, simple_dio_bio;
	__s32 io_controller; /* its index among a task's cgroups */
	struct wire_btrfs {
		__s32 inode_vfs, inode_root;
		__s32 bio_bio, bio_inode, bio_offset, bio_private;
		__s32 stripe_context, context_bio;
		__s32 buffer_log_index;
	} btrfs;
};
