/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "stats/detectors.h"

#include <errno.h>

#define SMALL_PAIR_BYTES (64U << 10) /* any queue takes a request of this size */

HOT void detectors_add_issue(struct detectors *detectors, const struct io_request *rq)
{
	if (rq->op > OP_WRITE || !rq->bytes)
		return;

	typeof(*detectors->last_issued) *last = &detectors->last_issued[rq->op];
	uint64_t queue_ns = rq->at[STAGE_QUEUE];

	/* The pieces of a split share their Q, and flushes and FUA writes never merge. */
	if (rq->sector == last->end_sector && queue_ns && queue_ns < last->issue_ns &&
	    queue_ns != last->queue_ns && rq->bytes + last->bytes <= SMALL_PAIR_BYTES &&
	    !(rq->flags & (IO_FUA | IO_PREFLUSH))) {
		detectors->unmerged++;
		detectors->unmerged_bytes += rq->bytes;
	}
	last->end_sector = rq->sector + rq->bytes / SECTOR_BYTES;
	last->queue_ns = queue_ns;
	last->issue_ns = rq->at[STAGE_ISSUE];
	last->bytes = rq->bytes;
}

static void add_stall(struct detectors *detectors, const struct io_request *rq, uint64_t d2c_ns)
{
	uint64_t allowance_ns = (uint64_t)rq->bytes * TRANSFER_NS_PER_BYTE;
	uint64_t middle_ns = rq->at[STAGE_ISSUE] + d2c_ns / 2;

	for (int step = 0; step < NR_STALL_STEPS && d2c_ns >= stall_step_ns(step) + allowance_ns;
	     step++) {
		struct stalls *stalls = &detectors->stalls[rq->op][step];

		stalls->count++;
		stalls->d2c_ns += d2c_ns;
		stalls->depth += rq->depth;
		if (middle_ns > stalls->last_end_ns) {
			stalls->episodes++;
			stalls->overtaken += detectors->latest_finished_issue_ns > middle_ns;
		}
		stalls->last_end_ns = rq->at[STAGE_ANSWER];
	}
}

void detectors_add_failures(struct detectors *detectors, uint64_t count, enum io_op op,
			    uint64_t sector, int error)
{
	if (op == OP_PASSTHROUGH || error == EAGAIN || error == EOPNOTSUPP)
		return;
	if (!detectors->failures) {
		detectors->first_failed_sector = sector;
		detectors->first_error = error;
	}
	detectors->failures += count;
}

HOT void detectors_add_request(struct detectors *detectors, const struct io_request *rq)
{
	uint64_t issue_ns = rq->at[STAGE_ISSUE], answer_ns = rq->at[STAGE_ANSWER];

	if (unlikely(rq->error))
		detectors_add_failures(detectors, 1, rq->op, rq->sector, rq->error);
	if (rq->op > OP_WRITE || !issue_ns || answer_ns < issue_ns ||
	    rq->completeness == IO_INCOMPLETE)
		return;
	if (unlikely(answer_ns - issue_ns >= stall_step_ns(0)))
		add_stall(detectors, rq, answer_ns - issue_ns);
	detectors->latest_finished_issue_ns = MAX(detectors->latest_finished_issue_ns, issue_ns);
}

static void retire(struct rewrites *rewrites, const struct stream *stream)
{
	uint64_t covered_bytes = (stream->end - stream->start) * SECTOR_BYTES;

	if (likely(stream->writes < 2) || stream->written_bytes < AMPLIFICATION * covered_bytes)
		return;
	rewrites->start = rewrites->writes ? MIN(rewrites->start, stream->start) : stream->start;
	rewrites->end = MAX(rewrites->end, stream->end);
	rewrites->writes += stream->writes;
	rewrites->written_bytes += stream->written_bytes;
	rewrites->covered_bytes += covered_bytes;
	rewrites->advances += stream->advances;
	if (stream->longest_repeat.times > rewrites->longest_repeat.times)
		rewrites->longest_repeat = stream->longest_repeat;
}

static void write_again(struct stream *stream, uint64_t sector, uint32_t bytes)
{
	struct repeat *repeat = &stream->repeat;

	if (!repeat->times || repeat->sector != sector)
		*repeat = (struct repeat){ sector, 1, bytes, bytes };
	repeat->times += repeat->times < UINT32_MAX;
	repeat->least_bytes = MIN(repeat->least_bytes, bytes);
	repeat->most_bytes = MAX(repeat->most_bytes, bytes);
	if (repeat->times > stream->longest_repeat.times)
		stream->longest_repeat = *repeat;
}

static void add_sync_write(struct detectors *detectors, uint64_t sector, uint32_t bytes)
{
	uint64_t length = bytes / SECTOR_BYTES, end = sector + length;
	struct stream *oldest = detectors->streams, *stream = NULL;

	/* Find the latest stream that ends inside this write, or at most its length after it. */
	for (struct stream *s = detectors->streams; s < detectors->streams + NR_STREAMS; s++) {
		if (s->end - sector <= 2 * length && s->used > (stream ? stream->used : 0))
			stream = s;
		oldest = s->used < oldest->used ? s : oldest;
	}
	if (!stream) {
		stream = oldest;
		retire(&detectors->retired, stream);
		*stream = (struct stream){ .start = sector, .end = sector };
	}
	if (unlikely(sector < stream->end))
		write_again(stream, sector, bytes);
	stream->advances += end > stream->end;
	stream->start = MIN(stream->start, sector);
	stream->end = MAX(stream->end, end);
	stream->writes++;
	stream->written_bytes += bytes;
	stream->used = ++detectors->sync_writes;
}

static void add_split(struct detectors *detectors, const struct io_bio *bio,
		      const struct io_request *last)
{
	detectors->split_bios++;
	detectors->split_bytes += bio->bytes;
	detectors->split_pieces += bio->nr_pieces;
	detectors->split_q2c_ns += bio->end_ns - bio->queue_ns;
	detectors->split_wait_ns += MAX(last->at[STAGE_ISSUE], bio->queue_ns) - bio->queue_ns;
}

HOT void detectors_add_bio(struct detectors *detectors, const struct io_bio *bio,
			   const struct io_request *last)
{
	if (unlikely(bio->error && !bio->had_request))
		detectors_add_failures(detectors, 1, bio->op, bio->sector, bio->error);
	if (bio->op > OP_WRITE || !bio->bytes)
		return;
	if (unlikely(bio->nr_pieces > 1) && last && bio->completeness == IO_WHOLE && bio->end_ns)
		add_split(detectors, bio, last);
	if (bio->op == OP_WRITE && (bio->flags & (IO_SYNC | IO_META)) == IO_SYNC)
		add_sync_write(detectors, bio->sector, bio->bytes);
}

struct rewrites detectors_rewrites(const struct detectors *detectors)
{
	struct rewrites rewrites = detectors->retired;

	for (int i = 0; i < NR_STREAMS; i++)
		retire(&rewrites, &detectors->streams[i]);
	return rewrites;
}
