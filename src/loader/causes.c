/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The innermost function that has a rule decides. Functions are renamed and inlined from one kernel
 * to the next, so a cause has rules at several depths, and those of every supported kernel.
 */
#include "loader/causes.h"

#include <fnmatch.h>

enum trait {
	/* When the function names its cause: always, in iowait, or if it is itself the sleeper. */
	DECIDES = BIT(0),
	DECIDES_IOWAIT = BIT(1),
	DECIDES_INNERMOST = BIT(2),

	/* What a process waits for within this function, it waits for on the journal's behalf. */
	COMMITS = BIT(3),
	JOURNAL_THREAD = BIT(4),
	RELEASES_LOCK = BIT(5),
	/* It belongs to storage, or to a file system that has no block device. */
	STORAGE = BIT(6),
	NOT_BLOCK = BIT(7),
	/* It is a step of every sleep of its kind, and says nothing to a reader. */
	PLUMBING = BIT(8),
	/* A sleep for this kind of lock, straight from the start of a write, is for a freeze. */
	PERCPU_LOCK = BIT(9),
	STARTS_WRITE = BIT(10),
	/* A wake-up from this function ends a wait for writeback, whatever the means. */
	ENDS_WRITEBACK = BIT(11),
};

/* Each has shell patterns, separated by spaces. The first row that gives a cause counts. */
static const struct rule {
	enum trait traits;
	enum wait_cause cause;
	const char *patterns;
} rules[] = {
	{ DECIDES, CAUSE_WBT, "wbt_wait __wbt_wait" },
	{ DECIDES, CAUSE_IOCOST, "ioc_rqos_throttle" },
	{ DECIDES, CAUSE_IOLATENCY, "*blkcg_iolatency_throttle" },
	{ DECIDES, CAUSE_TAGS, "blk_mq_get_tag" },
	{ DECIDES, CAUSE_DIRTY_THROTTLE, "balance_dirty_pages*" },

	{ DECIDES, CAUSE_JOURNAL,
	  "jbd2_log_wait_commit jbd2_complete_transaction wait_transaction_locked "
	  "wait_transaction_switching add_transaction_credits start_this_handle "
	  "jbd2_journal_lock_updates jbd2_fc_begin_commit *do_get_write_access "
	  "jbd2_journal_get_write_access jbd2_journal_stop" },
	{ DECIDES, CAUSE_JOURNAL,
	  "xlog_wait* xlog_cil_force* xlog_cil_push_now xlog_cil_push_background xlog_cil_commit "
	  "xfs_log_commit_cil xlog_grant_head_* xlog_state_get_iclog_space xlog_force_lsn "
	  "*xfs_log_force* xfs_iunpin_wait __xfs_iunpin_wait xfs_buf_wait_unpin "
	  "xfs_ail_push_all_sync xlog_cil_order_write xlog_cil_push_work" },
	{ DECIDES, CAUSE_JOURNAL,
	  "wait_log_commit wait_for_writer wait_current_trans wait_for_commit "
	  "btrfs_wait_for_commit start_log_trans" },

	{ DECIDES, CAUSE_FLUSH, "blkdev_issue_flush barrier_all_devices wait_dev_flush" },
	{ DECIDES_INNERMOST, CAUSE_FLUSH, "write_all_supers" },

	{ DECIDES, CAUSE_WRITEBACK,
	  "folio_wait_writeback* wait_on_page_writeback* folio_wait_stable wait_for_stable_page "
	  "*filemap_fdatawait* wb_wait_for_completion *inode_wait_for_writeback "
	  "inode_sleep_on_writeback btrfs_start_ordered_extent* btrfs_wait_ordered_* "
	  "wait_on_extent_buffer_writeback btrfs_btree_wait_writeback_range xfs_bwrite "
	  "xfs_buf_delwri_submit shrink_delalloc start_delalloc_inodes xfs_flush_inodes" },
	{ DECIDES_IOWAIT, CAUSE_WRITEBACK,
	  "*sync_dirty_buffer sync_mapping_buffers fsync_buffers_list mmb_sync "
	  "*write_cache_pages writeback_iter mpage_prepare_extent_to_map" },
	{ DECIDES_IOWAIT, CAUSE_WRITE,
	  "blkdev_issue_discard blkdev_issue_zeroout* blk_ioctl_discard *_dio_write* "
	  "*_dio_aio_write blkdev_direct_write generic_file_direct_write btrfs_direct_write "
	  "jbd2_journal_commit_transaction journal_wait_on_commit_record jbd2_write_superblock "
	  "ext4_commit_super" },
	{ DECIDES_INNERMOST, CAUSE_WRITE, "xlog_write_iclog" },

	{ DECIDES, CAUSE_READ,
	  "xfs_buf_read_map _xfs_buf_read ext4_wait_block_bitmap ext4_read_block_bitmap* ext4_read_bh* "
	  "read_extent_buffer_pages*" },
	{ DECIDES_IOWAIT, CAUSE_READ,
	  "filemap_read filemap_get_pages filemap_update_page filemap_read_folio filemap_fault "
	  "filemap_splice_read generic_file_buffered_read *_read_iter *_dio_read *_dio_aio_read "
	  "do_read_cache_* do_swap_page swap_read* shmem_swapin_* __bread_gfp __bh_read "
	  "ext4_bread* *ext4_sb_bread* __ext4_find_entry __ext4_get_inode_loc "
	  "ext4_read_inode_bitmap __read_extent_tree_block *_block_write_begin* "
	  "prepare_uptodate_*" },

	{ DECIDES, CAUSE_LOCK,
	  "xfs_buf_lock xfs_ilock* btrfs_inode_lock *btrfs_tree_lock* *btrfs_tree_read_lock* "
	  "*lock_extent* wait_extent_bit *inode_dio_wait *lock_buffer __folio_lock __lock_page "
	  "jbd2_journal_wait_updates rwsem_down_* *fdget_pos lock_rename" },
	/* These sleep in nothing but a lock, which does not show on the stack. */
	{ DECIDES_INNERMOST, CAUSE_LOCK,
	  "ext4_buffered_write_iter ext4_file_write_iter "
	  "ext4_map_blocks ext4_llseek path_openat open_last_lookups filename_create do_unlinkat "
	  "lookup_slow iterate_dir do_truncate" },

	{ DECIDES | PERCPU_LOCK, CAUSE_LOCK, "percpu_rwsem_wait __percpu_down_read" },
	{ STARTS_WRITE,
	  .patterns = "mnt_want_write* *sb_start_* *file_start_write vfs_write* do_writev "
		      "do_pwritev vfs_iter_write vfs_fallocate *ftruncate aio_write io_write "
		      "do_splice* do_sendfile vfs_copy_file_range *_page_mkwrite "
		      "*xfs_filemap_fault *xfs_write_fault *xfs_trans_alloc start_transaction "
		      "ext4_evict_inode" },

	{ COMMITS, .patterns = "btrfs_sync_log btrfs_commit_transaction jbd2_log_do_checkpoint "
			       "__jbd2_log_wait_for_space ext4_fc_commit jbd2_journal_flush" },
	{ JOURNAL_THREAD, .patterns = "kjournald2 transaction_kthread xlog_cil_push_work xfsaild "
				      "xfs_log_worker xlog_ioend_work" },
	{ RELEASES_LOCK, .patterns = "rwsem_wake rwsem_downgrade_wake __mutex_unlock_slowpath "
				     "up_write up_read mutex_unlock __up up" },
	{ ENDS_WRITEBACK, .patterns = "ext4_release_io_end *_end_writeback end_page_writeback" },
	{ STORAGE,
	  .patterns = "ext[24]_* __ext4_* jbd2_* xfs* xlog_* *btrfs_* f2fs_* blk* __blk* *bio_* "
		      "iomap_* __iomap_* *filemap_* *writeback* *writepage* *_fsync* dm_* md_* "
		      "raid* *swap*" },
	{ NOT_BLOCK, .patterns = "v9fs_* p9_* *fuse_* nfs* rpc_* __rpc_* cifs_* smb2_* ceph_* "
				 "netfs_* virtio_fs_*" },
	{ PLUMBING, .patterns = "*schedule* *wait_on_bit* bit_wait* *wait_for_completion* "
				"folio_wait_bit* wait_on_page_bit* __wait_on_buffer "
				"submit_bio_wait bio_await* rq_qos_wait down __down* "
				"*percpu_rwsem_wait __percpu_down_read" },
};

/* For tasks whose registers do not tell: io_uring's workers, and 32-bit programs. */
static const struct {
	enum wait_call call;
	const char *patterns;
} call_rules[] = {
	{ CALL_FDATASYNC, "*_sys_fdatasync" },
	{ CALL_FSYNC, "*_sys_fsync io_fsync" },
	{ CALL_WRITE, "vfs_write vfs_writev io_write" },
	{ CALL_READ, "vfs_read vfs_readv io_read" },
	{ CALL_IO_URING, "io_wq*_worker io_sq_thread" },
};

static bool matches(const char *patterns, const char *name)
{
	while (*patterns) {
		size_t length = strcspn(patterns, " ");
		char pattern[64];

		/* Most patterns fail at their first letter, and fnmatch() is slow. */
		if (*patterns == '*' || *patterns == *name) {
			snprintf(pattern, sizeof(pattern), "%.*s", (int)length, patterns);
			if (!fnmatch(pattern, name, 0))
				return true;
		}
		patterns += length + (patterns[length] == ' ');
	}
	return false;
}

struct frame frame_from_symbol(const char *symbol)
{
	struct frame frame = { .name = "unknown" };

	/* The kernel prints the address itself if it has no name. That must go no further. */
	if (*symbol && (*symbol < '0' || *symbol > '9'))
		snprintf(frame.name, sizeof(frame.name), "%.*s", (int)strcspn(symbol, ".+ "),
			 symbol);
	for (size_t i = 0; i < ARRAY_SIZE(rules); i++) {
		if ((rules[i].cause && frame.cause) || !matches(rules[i].patterns, frame.name))
			continue;
		frame.traits |= rules[i].traits;
		frame.cause = frame.cause ?: rules[i].cause;
	}
	for (size_t i = 0; i < ARRAY_SIZE(call_rules); i++)
		if (matches(call_rules[i].patterns, frame.name))
			frame.call = call_rules[i].call;
	return frame;
}

static uint16_t traits_of(const struct frame *const *frames, size_t count)
{
	uint16_t traits = 0;

	for (size_t i = 0; i < count; i++)
		traits |= frames[i]->traits;
	return traits;
}

static enum wait_cause cause_by_frames(const struct sleep_evidence *evidence, size_t innermost)
{
	for (size_t i = 0; i < evidence->nr_frames; i++) {
		const struct frame *frame = evidence->frames[i];
		uint16_t deciding = DECIDES | (evidence->iowait ? DECIDES_IOWAIT : 0) |
				    (i ? 0 : DECIDES_INNERMOST);

		if (frame->traits & PERCPU_LOCK && innermost < evidence->nr_frames &&
		    evidence->frames[innermost]->traits & STARTS_WRITE)
			return CAUSE_FROZEN;
		/* A page is locked while it is read, so the callers tell more. */
		if (frame->traits & deciding && !(frame->cause == CAUSE_LOCK && evidence->iowait))
			return frame->cause;
	}
	return CAUSE_OTHER;
}

static enum wait_cause find_cause(const struct sleep_evidence *evidence, size_t innermost)
{
	enum wait_cause cause = cause_by_frames(evidence, innermost);

	if (evidence->submitting) {
		/* The callers' rules are about the I/O, which has not even been queued yet. */
		bool holds_back = cause == CAUSE_WBT || cause == CAUSE_IOCOST ||
				  cause == CAUSE_IOLATENCY || cause == CAUSE_TAGS;

		return holds_back ? cause : CAUSE_OTHER;
	}
	if (cause == CAUSE_OTHER && evidence->iowait) {
		if (evidence->queued_read)
			return CAUSE_READ;
		if (evidence->queued_direct_write)
			return CAUSE_WRITE;
		for (size_t i = 0; i < evidence->nr_frames; i++)
			if (evidence->frames[i]->cause == CAUSE_LOCK &&
			    evidence->frames[i]->traits & DECIDES)
				return CAUSE_LOCK;
	}

	uint16_t waker = traits_of(evidence->waker_frames, evidence->nr_waker_frames);

	if (cause == CAUSE_OTHER && waker & (ENDS_WRITEBACK | RELEASES_LOCK))
		return waker & ENDS_WRITEBACK ? CAUSE_WRITEBACK : CAUSE_LOCK;
	return cause;
}

bool classify_sleep(const struct sleep_evidence *evidence, struct sleep *sleep)
{
	uint16_t traits = traits_of(evidence->frames, evidence->nr_frames);
	size_t innermost = 0;

	while (innermost < evidence->nr_frames && evidence->frames[innermost]->traits & PLUMBING)
		innermost++;
	sleep->cause = find_cause(evidence, innermost);
	sleep->role = TASK_PROCESS;
	if (evidence->kernel_thread) {
		sleep->role = traits & JOURNAL_THREAD ? TASK_JOURNAL : TASK_KERNEL;
		sleep->call = CALL_KERNEL;
	}
	for (size_t i = 0; i < evidence->nr_frames && sleep->call == CALL_OTHER; i++)
		sleep->call = evidence->frames[i]->call;

	bool is_vague = sleep->cause == CAUSE_OTHER || sleep->cause == CAUSE_LOCK;

	if (traits & COMMITS && sleep->role != TASK_JOURNAL &&
	    (is_vague || sleep->cause == CAUSE_WRITEBACK || sleep->cause == CAUSE_WRITE)) {
		sleep->cause = CAUSE_JOURNAL;
		return true;
	}
	if (is_vague && innermost < evidence->nr_frames)
		memcpy(sleep->frame, evidence->frames[innermost]->name, sizeof(sleep->frame));
	if (!evidence->device_guessed)
		return true;
	return !(traits & NOT_BLOCK) && (!is_vague || traits & STORAGE);
}
