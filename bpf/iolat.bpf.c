/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One program for each tracepoint. They keep no state about I/O: each filters by device and writes
 * one record, and src/correlate/ joins the records. Kernel addresses serve only as identities.
 */
#include "files.bpf.h"
#include "filter.bpf.h"
#include "join.bpf.h"
#include "light.bpf.h"
#include "ring.bpf.h"
#include "sleeps.bpf.h"

char LICENSE[] SEC("license") = "GPL";

static __always_inline void put_opf(struct wire_event *ev, __u32 opf)
{
	ev->op = opf;
	ev->flags = opf >> WIRE_FLAGS_SHIFT;
}

static __always_inline struct wire_event *put_bio(struct wire_event *ev, struct bio *bio)
{
	if (ev) {
		put_opf(ev, bio->bi_opf);
		ev->sector = bio->bi_iter.bi_sector;
		ev->bytes = bio->bi_iter.bi_size;
		ev->bio = (__u64)bio;
	}
	return ev;
}

/* For a bio that arrives from above, with the file and the owner that find_origin() gave. */
static __always_inline struct wire_event *begin_new_bio(struct writer *w, enum wire_type type,
							__u16 dev, struct bio *bio,
							const struct origin *origin)
{
	const struct wire_task *owner = origin->task.comm[0] ? &origin->task : NULL;
	struct wire_event *ev = put_bio(ring_begin_as(w, type, dev, bio, owner), bio);

	if (ev)
		ev->file = origin->file;
	return ev;
}

static __always_inline struct wire_event *begin_bio(struct writer *w, enum wire_type type,
						    __u16 dev, struct bio *bio)
{
	return put_bio(ring_begin(w, type, dev, type == WIRE_REMAP ? bio : NULL), bio);
}

/* A passthrough command has no Q, so its I and D name the task. It has no cgroup. */
static __always_inline const struct wire_task *
command_sender(enum wire_type type, struct request *rq, struct wire_task *task)
{
	if ((type != WIRE_INSERT && type != WIRE_ISSUE) ||
	    likely((__u8)rq->cmd_flags < OP_FIRST_PASSTHROUGH))
		return NULL;
	task->pid_tgid = config.pid_namespace ? visible_pid_tgid() : bpf_get_current_pid_tgid();
	task->cgroup = 0;
	read_current_comm(task->comm);
	return task;
}

static __always_inline struct wire_event *begin_request(struct writer *w, enum wire_type type,
							struct request *rq)
{
	__u16 dev = request_device(rq);
	struct wire_task task;

	if (dev == WIRE_NO_DEVICE)
		return NULL;

	struct wire_event *ev = ring_begin_as(w, type, dev, NULL, command_sender(type, rq, &task));

	if (ev) {
		put_opf(ev, rq->cmd_flags);
		ev->sector = rq->__sector;
		ev->bytes = rq->__data_len;
		ev->bio = (__u64)rq->bio;
		ev->rq = (__u64)rq;
	}
	return ev;
}

static __always_inline int emit_bio(enum wire_type type, struct bio *bio)
{
	struct writer w;

	if (begin_bio(&w, type, bio_device(bio), bio))
		ring_commit(&w);
	return 0;
}

/* Discards merge without a tracepoint, so only the request itself can tell which bios it holds. */
static __always_inline int emit_request_and_bios(enum wire_type type, struct request *rq)
{
	struct writer w;
	struct wire_event *ev = begin_request(&w, type, rq);

	if (ev)
		ring_commit_with_bios(&w, ev, type, rq);
	return 0;
}

SEC("tp_btf/block_bio_queue")
int on_queue(__u64 *ctx)
{
	struct bio *bio = (struct bio *)ARG(ctx, WIRE_QUEUE, 0);
	__u16 dev = bio_device(bio);
	__u16 below = dev == WIRE_NO_DEVICE ? bio_device_below(bio) : dev;
	struct origin origin = {};

	watch_queue(bio, below);
	if (below == WIRE_NO_DEVICE)
		return 0;
	/* The searches come before the clock is read, so that they do not count towards Q2G. */
	find_origin(bio, below, &origin);
	if (dev == WIRE_NO_DEVICE)
		return 0;

	__u64 cookie = bio_cookie(bio);
	struct writer w;
	struct wire_event *ev = begin_new_bio(&w, WIRE_QUEUE, dev, bio, &origin);

	if (ev) {
		ev->cookie = cookie;
		if (bio_ends_silently(bio))
			ev->marks = WIRE_SILENT_END;
		ring_commit(&w);
	}
	return 0;
}

SEC("tp_btf/block_getrq")
int on_getrq(__u64 *ctx)
{
	return emit_bio(WIRE_GETRQ, (struct bio *)ARG(ctx, WIRE_GETRQ, 0));
}

SEC("tp_btf/block_bio_backmerge")
int on_back_merge(__u64 *ctx)
{
	return emit_bio(WIRE_BACK_MERGE, MERGED_BIO(ctx));
}

SEC("tp_btf/block_bio_frontmerge")
int on_front_merge(__u64 *ctx)
{
	return emit_bio(WIRE_FRONT_MERGE, MERGED_BIO(ctx));
}

SEC("tp_btf/block_rq_insert")
int on_insert(__u64 *ctx)
{
	return emit_request_and_bios(WIRE_INSERT, (struct request *)ARG(ctx, WIRE_INSERT, 0));
}

SEC("tp_btf/block_rq_issue")
int on_issue(__u64 *ctx)
{
	return emit_request_and_bios(WIRE_ISSUE, (struct request *)ARG(ctx, WIRE_ISSUE, 0));
}

SEC("tp_btf/block_rq_merge")
int on_rq_merge(__u64 *ctx)
{
	return emit_request_and_bios(WIRE_RQ_MERGE, (struct request *)ARG(ctx, WIRE_RQ_MERGE, 0));
}

SEC("tp_btf/block_rq_requeue")
int on_requeue(__u64 *ctx)
{
	struct request *rq = (struct request *)ARG(ctx, WIRE_REQUEUE, 0);
	struct writer w;
	struct wire_event *ev = begin_request(&w, WIRE_REQUEUE, rq);

	if (ev) {
		if (!request_is_issued(rq))
			ev->marks = WIRE_NEVER_ISSUED;
		ring_commit_with_bios(&w, ev, WIRE_REQUEUE, rq);
	}
	return 0;
}

SEC("tp_btf/block_rq_complete")
int on_complete(__u64 *ctx)
{
	struct request *rq = (struct request *)ctx[0];
	__u32 done_bytes = ctx[2];
	struct writer w;
	struct wire_event *ev = begin_request(&w, WIRE_COMPLETE, rq);

	if (!ev)
		return 0;
	watch_completion(ev);
	ev->status = completion_status(ctx[1]);
	if (rq->rq_flags & config.rq_flush_seq_flag)
		ev->marks = WIRE_FLUSH_STEP;
	if (!request_is_issued(rq) && done_bytes >= rq->__data_len) {
		/* There may have been no D to list its bios. */
		ev->marks |= WIRE_NEVER_ISSUED;
		ring_commit_with_bios(&w, ev, WIRE_COMPLETE, rq);
	} else {
		ev->done_bytes = done_bytes;
		ring_commit(&w);
	}
	return 0;
}

SEC("tp_btf/block_split")
int on_split(__u64 *ctx)
{
	struct bio *bio = (struct bio *)ARG(ctx, WIRE_SPLIT, 0);
	struct writer w;
	struct wire_event *ev = begin_bio(&w, WIRE_SPLIT, bio_device(bio), bio);

	if (ev) {
		ev->parent = (__u64)bio->bi_private;
		ring_commit(&w);
	}
	return 0;
}

SEC("tp_btf/block_bio_complete")
int on_bio_done(__u64 *ctx)
{
	struct bio *bio = (struct bio *)ctx[1];
	struct writer w;
	struct wire_event *ev = begin_bio(&w, WIRE_BIO_DONE, bio_device(bio), bio);

	if (ev) {
		ev->status = bio->bi_status;
		ring_commit(&w);
	}
	return 0;
}

SEC("tp_btf/block_bio_remap")
int on_remap(__u64 *ctx)
{
	struct bio *bio = (struct bio *)ARG(ctx, WIRE_REMAP, 0);
	__u32 from_devt = ARG(ctx, WIRE_REMAP, 1);
	__u64 from_sector = ARG(ctx, WIRE_REMAP, 2);
	__u16 dev = bio_device(bio);

	if (dev == WIRE_NO_DEVICE)
		return 0;

	/* A bio that has already had a Q event gets no second one, so this record replaces it. */
	bool forwarded = bio->bi_flags & config.bio_traced_flag;
	__u16 from_dev = from_devt == bio_devt(bio) ? WIRE_NO_DEVICE : find_devt(from_devt).index;

	/*
	 * A remap from a partition to its disk, or from a layer that is not traced, adds nothing to
	 * the Q event that follows.
	 */
	if (!forwarded && from_dev == WIRE_NO_DEVICE)
		return 0;

	struct writer w;
	struct wire_event *ev = begin_bio(&w, WIRE_REMAP, dev, bio);

	if (ev) {
		ev->marks = forwarded ? WIRE_FORWARDED : 0;
		ev->from_sector = forwarded ? (__u64)bio->bi_private : from_sector;
		ev->from_dev = from_dev;
		ring_commit(&w);
	}
	return 0;
}

SEC("tp_btf/block_rq_remap")
int on_rq_remap(__u64 *ctx)
{
	struct writer w;

	if (begin_request(&w, WIRE_RQ_REMAP, (struct request *)ARG(ctx, WIRE_RQ_REMAP, 0)))
		ring_commit(&w);
	return 0;
}

/*
 * This function runs only for the bios of a cgroup with limits. It returns true if it holds the bio
 * back.
 */
SEC("fexit/__blk_throtl_bio")
int on_throttle(__u64 *ctx)
{
	struct bio *bio = (struct bio *)ctx[0];
	__u16 dev = (__u8)ctx[1] ? bio_device(bio) : WIRE_NO_DEVICE;
	struct origin origin = {};
	struct writer w;

	if (dev == WIRE_NO_DEVICE)
		return 0;
	find_origin(bio, dev, &origin);
	if (begin_new_bio(&w, WIRE_THROTTLE, dev, bio, &origin))
		ring_commit(&w);
	return 0;
}

static __always_inline int emit_plug(enum wire_type type, __u64 q, __u32 depth, __u8 marks)
{
	struct writer w;
	struct wire_event *ev = ring_begin(&w, type, queue_device((void *)q), NULL);

	if (ev) {
		ev->bytes = depth;
		ev->marks = marks;
		ring_commit(&w);
	}
	return 0;
}

SEC("tp_btf/block_plug")
int on_plug(__u64 *ctx)
{
	return emit_plug(WIRE_PLUG, ctx[0], 0, 0);
}

SEC("tp_btf/block_unplug")
int on_unplug(__u64 *ctx)
{
	return emit_plug(WIRE_UNPLUG, ctx[0], ctx[1], (__u8)ctx[2] ? 0 : WIRE_TIMER);
}

/* The drivers are usually modules. raw_tp attaches to those without their BTF, which 5.10 lacks. */

static __always_inline int emit_driver(enum wire_type type, __u64 address, __u8 fault)
{
	struct request *rq = (struct request *)address;
	struct writer w;
	struct wire_event *ev = ring_begin(&w, type, queue_device(BPF_CORE_READ(rq, q)), NULL);

	if (ev) {
		ev->rq = address;
		ev->status = fault;
		ring_commit(&w);
	}
	return 0;
}

SEC("raw_tp/scsi_dispatch_cmd_start")
int on_scsi_start(__u64 *ctx)
{
	return emit_driver(WIRE_DRIVER_START, ctx[0] - request_size(), 0);
}

SEC("raw_tp/scsi_dispatch_cmd_done")
int on_scsi_done(__u64 *ctx)
{
	__u64 cmd = ctx[0];
	int result = 0;

	if (config.scsi_result_offset >= 0)
		bpf_probe_read_kernel(&result, sizeof(result),
				      (void *)(cmd + config.scsi_result_offset));
	if (result)
		emit_driver(WIRE_DRIVER_FAULT, cmd - request_size(), WIRE_FAULT_ERROR);
	return emit_driver(WIRE_DRIVER_DONE, cmd - request_size(), 0);
}

SEC("raw_tp/scsi_dispatch_cmd_error")
int on_scsi_error(__u64 *ctx)
{
	return emit_driver(WIRE_DRIVER_FAULT, ctx[0] - request_size(), WIRE_FAULT_REJECTED);
}

SEC("raw_tp/scsi_dispatch_cmd_timeout")
int on_scsi_timeout(__u64 *ctx)
{
	return emit_driver(WIRE_DRIVER_FAULT, ctx[0] - request_size(), WIRE_FAULT_TIMEOUT);
}

/* Fires when the driver reads the completion queue entry. nvme_setup_cmd precedes D. */
SEC("raw_tp/nvme_sq")
int on_nvme_sq(__u64 *ctx)
{
	return emit_driver(WIRE_DRIVER_DONE, ctx[0], 0);
}

/*
 * NVMe has no tracepoint for timeouts. The driver asks the device to abort such a command, or
 * cancels it as it resets the controller. It also cancels every command of a path that drops, so a
 * cancelled command has timed out only if its deadline has passed.
 */
#define NVME_ABORT_REQUESTED 0x7
#define NVME_HOST_ABORTED 0x371
#define NVME_STATUS_CODE 0x7ff

SEC("raw_tp/nvme_complete_rq")
int on_nvme_complete(__u64 *ctx)
{
	__u16 status = 0;

	bpf_probe_read_kernel(&status, sizeof(status),
			      (void *)(ctx[0] + request_size() + config.nvme_status_offset));
	status &= NVME_STATUS_CODE;
	if (!status)
		return 0;

	struct request *rq = (struct request *)ctx[0];
	bool is_overdue = (__s64)(bpf_jiffies64() - BPF_CORE_READ(rq, deadline)) >= 0;
	bool timed_out =
		status == NVME_ABORT_REQUESTED || (status == NVME_HOST_ABORTED && is_overdue);

	return emit_driver(WIRE_DRIVER_FAULT, ctx[0],
			   timed_out ? WIRE_FAULT_TIMEOUT : WIRE_FAULT_ERROR);
}
