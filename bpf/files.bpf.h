/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Finds what a bio is for, and for whom. A bio does not say which structures lie around it, so each
 * guess is read safely and believed only if it leads to an inode that points back at itself.
 */
#pragma once

#include "dirtiers.bpf.h"
#include "file_names.bpf.h"

#define RECENT_FILES 64
#define BTRFS_TREE_INODE 1
/* Offsets in the struct btrfs_bio of 5.10, whose modules have no BTF. */
#define OLD_BTRFS_FIRST_BIO 32
#define OLD_BTRFS_PRIVATE 40

struct origin {
	__u32 file; /* a tag */
	/* The dirtier, or the owner of the bio above. Its comm is empty for the current task. */
	struct wire_task task;
};

/* A clone shares its original's array of pages. The first page tells reuses of an array apart. */
struct page_list {
	__u64 array, first_page;
};

/* The origins of the latest bios on dm and md devices. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1); /* set by the loader */
	__type(key, struct page_list);
	__type(value, struct origin);
} upper_bios SEC(".maps");

static __always_inline bool is_buffered_write(__u32 opf)
{
	return (opf & (OPF_WRITE | OPF_IDLE)) == OPF_WRITE;
}

static __always_inline bool is_kernel_address(__u64 address)
{
	return (__s64)address < 0 && !(address & 7);
}

/* A global function takes only plain numbers, and a helper's read makes one of a pointer. */
static __always_inline __u64 peek_address(struct bio *bio)
{
	return peek((__u64)&bio);
}

/*
 * Whether a file system is mounted on the bio's device. Before 5.12 only the inode of the device's
 * page cache can tell, which may be NULL. 6.5 replaced bd_super with operations for the holder.
 */
static __always_inline bool holds_file_system(struct bio *bio, struct inode *cache)
{
	struct block_device *bdev = NULL;

	if (bpf_core_field_exists(bio->bi_bdev))
		bdev = BPF_CORE_READ(bio, bi_bdev);
	else if (bpf_core_field_exists(cache->i_bdev))
		bdev = BPF_CORE_READ(cache, i_bdev);
	if (bpf_core_field_exists(bdev->bd_holder_ops))
		return BPF_CORE_READ(bdev, bd_holder_ops);
	return BPF_CORE_READ(bdev, bd_super);
}

/* File systems, swap, dm and md all claim their devices. So does O_EXCL, with the open file. */
static __always_inline bool is_used_raw(struct bio *bio)
{
	struct block_device *bdev = bpf_core_field_exists(bio->bi_bdev) ? bio->bi_bdev : NULL;

	if (!bdev)
		return false;
	if (!bdev->bd_holder)
		return true;
	if (!bpf_core_field_exists(bdev->bd_mapping) || bdev->bd_holder_ops)
		return false;
	return peek((__u64)bdev->bd_holder + bpf_core_field_offset(struct file, f_mapping)) ==
	       (__u64)bdev->bd_mapping;
}

static __always_inline struct inode *inode_of_mapping(__u64 mapping)
{
	__u64 inode = mapping - bpf_core_field_offset(struct inode, i_data);

	return is_kernel_address(mapping) && (__u64)BPF_CORE_READ((struct address_space *)mapping,
								  host) == inode ?
		       (struct inode *)inode :
		       NULL;
}

static __always_inline bool is_block_device(struct inode *inode)
{
	return (BPF_CORE_READ(inode, i_mode) & MODE_TYPE) == MODE_BLOCK_DEVICE;
}

struct recent_file {
	__u64 key;
	/* The lower half repeats the key's, in case a program is interrupted between the words. */
	__u64 tag_and_check;
};

/*
 * The files of this clock tick's direct I/O, which spares most of the reads of their inodes. An
 * inode's memory is reused only after a grace period of RCU, and its number is in the key as well.
 */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, RECENT_FILES);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct recent_file));
} recent_files SEC(".maps");

/* Every kind of struct *_dio starts with the pointer to its kiocb. */
__noinline __u32 file_of_dio(__u64 dio)
{
	__u64 kiocb = peek(dio);

	if (!is_kernel_address(kiocb))
		return 0;

	__u64 mapping = (__u64)BPF_CORE_READ((struct kiocb *)kiocb, ki_filp, f_mapping);
	struct inode *inode = (void *)(mapping - bpf_core_field_offset(struct inode, i_data));
	__u64 place = mix(mix(config.files.salt, mapping), BPF_CORE_READ(inode, i_ino));
	__u64 key = mix(place, bpf_jiffies64());
	__u32 index = (place >> 32) % RECENT_FILES;
	struct recent_file *recent = bpf_map_lookup_elem(&recent_files, &index);

	if (!recent)
		return 0;

	__u64 tag_and_check = ONCE(recent->tag_and_check);

	if (recent->key == key && (__u32)tag_and_check == (__u32)key)
		return tag_and_check >> 32;
	if (!inode_of_mapping(mapping))
		return 0;

	__u32 tag = is_block_device(inode) ? WIRE_FILE_RAW : file_tag_of_inode((__u64)inode);

	*recent = (struct recent_file){ key, (__u64)tag << 32 | (__u32)key };
	return tag;
}

/* A bio's pool says how much lies before it, which tells which struct it may be the end of. */
static __always_inline __u32 direct_file(struct bio *bio, __s32 front_pad)
{
	__u64 private = (__u64)BPF_CORE_READ(bio, bi_private);
	__u32 tag = 0;

	if (front_pad &&
	    (front_pad == config.files.simple_dio_bio || front_pad == config.files.blkdev_dio_bio))
		tag = file_of_dio(peek_address(bio) - front_pad);
	return tag || !is_kernel_address(private) ? tag : file_of_dio(private);
}

__noinline int is_btrfs_inode(__u64 address)
{
	struct inode *inode =
		inode_of_mapping(address + bpf_core_field_offset(struct inode, i_data));

	return inode && is_btrfs(BPF_CORE_READ(inode, i_sb));
}

/* A guess, until is_btrfs_inode() confirms it. The offset is only that of compressed I/O. */
struct file_place {
	__u64 inode, offset;
};

/* Before 6.3: a struct btrfs_dio_private or a struct compressed_bio. */
static __always_inline struct file_place place_in_btrfs_private(__u64 private)
{
	if (!is_kernel_address(private))
		return (struct file_place){};
	if (is_btrfs_inode(peek(private)))
		return (struct file_place){ peek(private) };
	return (struct file_place){ peek(private + 16), peek(private + 24) };
}

static __always_inline struct file_place place_of_btrfs_bio(struct bio *bio)
{
	const volatile struct wire_btrfs *at = &config.files.btrfs;
	__u64 private = (__u64)BPF_CORE_READ(bio, bi_private), address = peek_address(bio);

	if (at->bio_bio < 0) {
		address = peek(private + OLD_BTRFS_FIRST_BIO);
		private = peek(private + OLD_BTRFS_PRIVATE);
		/* A bio that is to end in a worker has another struct in between. */
		return place_in_btrfs_private(peek(private) == address ? peek(private + 16) :
									 private);
	}
	/* Every mirror but the last gets a plain clone. */
	if (BPF_CORE_READ(bio, bi_pool, front_pad) < at->bio_bio) {
		address = peek(peek(private + at->stripe_context) + at->context_bio);
		if (BPF_CORE_READ((struct bio *)address, bi_io_vec) !=
		    BPF_CORE_READ(bio, bi_io_vec))
			return (struct file_place){};
	}
	address -= at->bio_bio;
	if (at->bio_inode < 0)
		return place_in_btrfs_private(peek(address + at->bio_private));
	return (struct file_place){ peek(address + at->bio_inode) + at->inode_vfs,
				    peek(address + at->bio_offset) };
}

/* For btrfs's direct and compressed I/O, whose pages are not the file's. */
static __always_inline void find_in_btrfs(struct bio *bio, struct origin *origin)
{
	struct file_place place = place_of_btrfs_bio(bio);
	struct inode *inode = (struct inode *)place.inode;

	if (!is_btrfs_inode(place.inode))
		return;
	if (BPF_CORE_READ(inode, i_ino) == BTRFS_TREE_INODE) {
		origin->file = WIRE_FILE_METADATA;
		return;
	}
	origin->file = file_tag_of_inode(place.inode);
	if (is_buffered_write(bio->bi_opf))
		find_dirtier(inode, place.offset >> config.files.page_shift, &origin->task);
}

/* The head of the bio's first page. A tail holds the head's address, or in 7.x a mask. */
static __always_inline __u64 first_page(struct bio *bio)
{
	__u64 vectors = (__u64)BPF_CORE_READ(bio, bi_io_vec);
	struct bio_vec *vector =
		(void *)(vectors + (__u64)bio->bi_iter.bi_idx * bpf_core_type_size(struct bio_vec));
	__u64 page = (__u64)BPF_CORE_READ(vector, bv_page);
	__u64 compound = peek(page + config.files.page_compound);

	if (!(compound & 1))
		return page;
	return ~compound >> 32 ? compound - 1 : page & compound;
}

/* btrfs keeps its log of fsyncs in a tree, among its other metadata. */
static __always_inline __u32 btrfs_tree_kind(struct inode *inode, __u64 page, __u16 dev)
{
	__u32 file_system = BPF_CORE_READ(inode, i_sb, s_dev);
	__s32 log_index = config.files.btrfs.buffer_log_index;

	/* Mounting reads the trees, so this is known before any file has dirty pages. */
	if (device_below(file_system) == WIRE_NO_DEVICE)
		bpf_map_update_elem(&upper_devices, &file_system, &dev, BPF_ANY);

	__u64 buffer = log_index < 0 ? 0 : peek(page + config.files.page_private);
	__s8 index = -1;

	if (is_kernel_address(buffer))
		bpf_probe_read_kernel(&index, sizeof(index), (void *)(buffer + log_index));
	return index >= 0 && (__u32)peek(page) & config.files.page_writeback ? WIRE_FILE_JOURNAL :
									       WIRE_FILE_METADATA;
}

static __always_inline bool in_jbd2(void)
{
	char comm[6];

	bpf_get_current_comm(comm, sizeof(comm));
	return comm[0] == 'j' && comm[1] == 'b' && comm[2] == 'd' && comm[3] == '2' &&
	       comm[4] == '/' && in_kernel_thread();
}

/*
 * The buffer of direct I/O may be a mapping of any file. So a page speaks for its bio only while
 * the page cache itself is writing it back, or is reading it in.
 */
static __always_inline void find_by_page(struct bio *bio, __u16 dev, struct origin *origin)
{
	const volatile struct wire_files *files = &config.files;
	__u64 page = first_page(bio);
	__u32 flags = peek(page), opf = bio->bi_opf;
	bool cached = opf & OPF_WRITE ?
			      flags & files->page_writeback && !(opf & OPF_IDLE) :
			      flags & files->page_locked && !(flags & files->page_uptodate);

	if (cached && flags & files->page_swapbacked) {
		origin->file = WIRE_FILE_SWAP;
		return;
	}

	struct inode *inode = inode_of_mapping(peek(page + files->page_mapping));

	if (!inode)
		return;
	if (is_block_device(inode)) {
		if (opf & OPF_META || holds_file_system(bio, inode))
			return;
		origin->file = WIRE_FILE_RAW;
	} else if (BPF_CORE_READ(inode, i_ino) == BTRFS_TREE_INODE &&
		   is_btrfs(BPF_CORE_READ(inode, i_sb))) {
		origin->file = btrfs_tree_kind(inode, page, dev);
		return;
	} else if (cached) {
		origin->file = file_tag_of_inode((__u64)inode);
	}
	if (cached && opf & OPF_WRITE)
		find_dirtier(inode, page_index(page), &origin->task);
}

static __always_inline struct page_list page_list_of(struct bio *bio)
{
	struct bio_vec *vectors = BPF_CORE_READ(bio, bi_io_vec);

	return (struct page_list){ (__u64)vectors, (__u64)BPF_CORE_READ(vectors, bv_page) };
}

static __always_inline bool inherit(struct bio *upper, struct origin *origin)
{
	struct page_list key = page_list_of(upper);
	struct origin *known = key.array ? bpf_map_lookup_elem(&upper_bios, &key) : NULL;

	if (known)
		*origin = *known;
	return known;
}

/* The kind of a bio for which no file was found. */
static __always_inline __u32 kind_by_flags(struct bio *bio, bool cloned)
{
	__u32 opf = bio->bi_opf;

	if (in_jbd2())
		return WIRE_FILE_JOURNAL;
	/* XFS keeps the bio of a log write in its log buffer, and not in a pool. */
	if (opf & OPF_META)
		return opf & OPF_IDLE && (cloned || !bio->bi_pool) ? WIRE_FILE_JOURNAL :
								     WIRE_FILE_METADATA;

	struct inode *inode = inode_of_mapping(peek(first_page(bio) + config.files.page_mapping));

	if (inode && is_block_device(inode))
		return WIRE_FILE_METADATA;

	/* A synchronous direct I/O on a device has no kiocb in reach, but names who waits for it.
	 */
	__u64 private = (__u64)BPF_CORE_READ(bio, bi_private), task = bpf_get_current_task();
	__u64 stack = (__u64)BPF_CORE_READ((struct task_struct *)task, stack);
	bool waits = private == task || private - stack < (16 << 10) || peek(private) == task;

	return !cloned && waits && !holds_file_system(bio, NULL) ? WIRE_FILE_RAW :
								   WIRE_FILE_UNKNOWN;
}

static __always_inline void search_origin(struct bio *bio, __u16 dev, struct origin *origin)
{
	bool cloned = bio->bi_flags & config.files.cloned_flag;
	struct bio_set *pool = bio->bi_pool;

	if (config.files.has_stacks && cloned && inherit(bio, origin))
		return;
	origin->file = direct_file(bio, pool ? pool->front_pad : 0);
	if (origin->file)
		return;
	find_by_page(bio, dev, origin);
	if (origin->file)
		return;
	if (!(bio->bi_opf & OPF_META))
		find_in_btrfs(bio, origin);
	if (origin->file)
		return;
	/* dm-crypt writes new pages. The second word of its private struct is the upper bio. */
	if (config.files.has_stacks && !cloned &&
	    inherit((struct bio *)peek((__u64)BPF_CORE_READ(bio, bi_private) + 8), origin))
		return;
	origin->file = kind_by_flags(bio, cloned);
}

/* The lower bios may be queued by other threads, so the owner is noted in full. */
static __always_inline void remember_upper(struct bio *bio, const struct origin *origin)
{
	struct page_list key = page_list_of(bio);
	struct origin full = *origin;

	if (!full.task.comm[0]) {
		full.task.pid_tgid =
			config.pid_namespace ? visible_pid_tgid() : bpf_get_current_pid_tgid();
		full.task.cgroup = bio_cgroup(bio);
		bpf_get_current_comm(full.task.comm, sizeof(full.task.comm));
	}
	bpf_map_update_elem(&upper_bios, &key, &full, BPF_ANY);
}

static __always_inline bool has_data(struct bio *bio)
{
	return bio->bi_iter.bi_size && bio->bi_io_vec;
}

/* `origin` starts zeroed. `dev` is the bio's traced device, or the one below it. */
static __always_inline void find_origin(struct bio *bio, __u16 dev, struct origin *origin)
{
	if (!config.files.enabled)
		return;
	if (!has_data(bio)) {
		origin->file = in_jbd2() ? WIRE_FILE_JOURNAL : WIRE_FILE_NO_DATA;
		return;
	}
	/* Only a buffered write on a raw device has an owner that must be looked for. */
	if (!is_buffered_write(bio->bi_opf) && is_used_raw(bio)) {
		origin->file = WIRE_FILE_RAW;
	} else {
		search_origin(bio, dev, origin);

		/* The bio's cgroup is the one that is charged, if the kernel can tell it at all. */
		__u64 cgroup = origin->task.comm[0] ? bio_cgroup(bio) : 0;

		if (cgroup > ROOT_CGROUP)
			origin->task.cgroup = cgroup;
	}
	if (config.files.has_stacks && !bio_disk(bio)->queue->mq_ops)
		remember_upper(bio, origin);
}

/* For a bio whose own device is not traced: the traced device that its clones will reach. */
static __always_inline __u16 bio_device_below(struct bio *bio)
{
	if (!config.files.has_untraced_uppers || !tracing)
		return WIRE_NO_DEVICE;

	struct gendisk *disk = bio_disk(bio);

	return disk->queue->mq_ops ? WIRE_NO_DEVICE :
				     device_below(wire_devt(disk->major, disk->first_minor));
}
