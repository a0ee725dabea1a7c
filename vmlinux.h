/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The kernel types that the BPF programs read, kept by hand so that the build needs no BTF. Only
 * names matter: libbpf moves each access to the running kernel's offset. A field that only some
 * kernels have is read through bpf/compat.bpf.h.
 */
#pragma once
#define __VMLINUX_H__ /* libbpf's headers test for it */

typedef unsigned char __u8;
typedef signed char __s8;
typedef short __s16;
typedef unsigned short __u16;
typedef int __s32;
typedef unsigned int __u32;
typedef long long __s64;
typedef unsigned long long __u64;
typedef __u16 __be16;
typedef __u32 __be32;
typedef __u32 __wsum;
typedef _Bool bool;

enum {
	false,
	true
};

enum bpf_map_type {
	BPF_MAP_TYPE_HASH = 1,
	BPF_MAP_TYPE_ARRAY = 2,
	BPF_MAP_TYPE_PERCPU_ARRAY = 6,
	BPF_MAP_TYPE_LRU_HASH = 9,
	BPF_MAP_TYPE_STACK = 23,
	BPF_MAP_TYPE_RINGBUF = 27,
};

enum bpf_func_id {
	BPF_FUNC_get_current_task_btf = 158,
};

#define BPF_ANY 0
#define BPF_RB_NO_WAKEUP 1
#define BPF_F_MMAPABLE (1U << 10)

enum mq_rq_state {
	MQ_RQ_IDLE,
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct kobject {
	struct kobject *parent;
};

typedef struct {
	int counter;
} atomic_t;

struct mutex {
	int unused;
};

struct gendisk {
	int major;
	int first_minor;
	char disk_name[32];
	struct request_queue *queue;
};

struct block_device {
	__u32 bd_dev;
	struct gendisk *bd_disk;
	struct mutex bd_mutex;
	struct address_space *bd_mapping;
	struct super_block *bd_super;
	void *bd_holder;
	const struct blk_holder_ops *bd_holder_ops;
};

struct kernfs_node {
	__u64 id;
};

struct cgroup {
	struct kernfs_node *kn;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
};

struct blkcg {
	struct cgroup_subsys_state css;
};

struct blkcg_gq {
	struct blkcg *blkcg;
};

struct bvec_iter {
	__u64 bi_sector;
	unsigned int bi_size;
	unsigned int bi_idx;
};

struct bio_vec {
	struct page *bv_page;
};

struct bio_set {
	unsigned int front_pad;
};

struct bio {
	struct bio *bi_next;
	struct block_device *bi_bdev;
	struct gendisk *bi_disk;
	unsigned int bi_opf;
	unsigned short bi_flags;
	__u8 bi_status;
	struct bvec_iter bi_iter;
	atomic_t __bi_remaining;
	atomic_t __bi_cnt;
	void *bi_private;
	struct blkcg_gq *bi_blkg;
	struct blkcg *bi_blkcg;
	struct bio_vec *bi_io_vec;
	struct bio_set *bi_pool;
};

struct request_queue {
	struct gendisk *disk;
	const void *mq_ops;
	struct kobject kobj;
};

struct request {
	struct request_queue *q;
	unsigned int cmd_flags;
	unsigned int rq_flags;
	unsigned int __data_len;
	__u64 __sector;
	struct bio *bio;
	struct bio *biotail;
	struct gendisk *rq_disk;
	enum mq_rq_state state;
	unsigned long deadline;
};

struct hlist_head {
	struct hlist_node *first;
};

struct hlist_bl_node {
	struct hlist_bl_node **pprev;
};

struct qstr {
	__u32 len;
	__u64 hash_len;
	const unsigned char *name;
};

struct dentry {
	struct hlist_bl_node d_hash;
	struct dentry *d_parent;
	struct qstr d_name;
	struct super_block *d_sb;
};

struct super_block {
	__u32 s_dev;
	unsigned long s_magic;
	struct dentry *s_root;
};

struct address_space {
	struct inode *host;
};

struct inode {
	unsigned short i_mode;
	struct super_block *i_sb;
	unsigned long i_ino;
	unsigned int i_nlink;
	__u32 i_rdev;
	__u32 i_generation;
	struct hlist_head i_dentry;
	struct address_space i_data;
	struct block_device *i_bdev;
};

struct file {
	struct inode *f_inode;
	void *private_data;
	struct address_space *f_mapping;
};

struct kiocb {
	struct file *ki_filp;
};

struct css_set {
	struct cgroup_subsys_state *subsys[1];
};

struct ns_common {
	unsigned int inum;
};

struct pid_namespace {
	struct ns_common ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};

struct files_struct {
	atomic_t count;
	struct fdtable *fdt;
};

struct task_io_accounting {
	__u64 syscr, syscw;
};

struct task_struct {
	long state;
	unsigned int __state;
	unsigned int on_cpu;
	unsigned int in_iowait : 1;
	int pid, tgid;
	char comm[16];
	unsigned long nvcsw, nivcsw, min_flt, maj_flt;
	struct files_struct *files;
	struct bio_list *bio_list;
	struct task_io_accounting ioac;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	unsigned int flags;
	void *stack;
	struct css_set *cgroups;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

#pragma clang attribute pop
