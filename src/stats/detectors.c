/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "stats/detectors.h"

#include <errno.h>

#include "model/sample.h"

#define SMALL_PAIR_BYTES (64U << 10) /* any queue takes a request of this size */

#define PAGE_BYTES 4096U
#define PAGE_SECTORS (PAGE_BYTES / SECTOR_BYTES)
#define NR_PAGE_SLOTS 2048
#define SLOTS_PER_BLOCK 64
#define NR_PAGE_BLOCKS (NR_PAGE_SLOTS / SLOTS_PER_BLOCK)

void detectors_free(struct detectors *detectors)
{
	for (size_t i = 0; detectors->pages_read && i < NR_PAGE_BLOCKS; i++)
		free(detectors->pages_read[i]);
	free(detectors->pages_read);
}

/* A fault in a mapped file reads a window around the page. A sequential reader's windows join. */
static void add_read_ahead(struct detectors *detectors, const struct io_request *rq)
{
	if (rq->sector != detectors->run_end) {
		detectors->read_ahead_runs++;
		detectors->full_read_ahead_runs +=
			(detectors->run_end - detectors->run_start) * SECTOR_BYTES ==
			detectors->read_ahead_bytes;
		detectors->run_start = rq->sector;
	}
	detectors->run_end = rq->sector + rq->bytes / SECTOR_BYTES;
}

HOT void detectors_add_issue(struct detectors *detectors, const struct io_request *rq)
{
	if (unlikely(rq->flags & IO_READAHEAD))
		add_read_ahead(detectors, rq);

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
	rewrites->growths += stream->growths;
	rewrites->advances += stream->advances;
	if (stream->longest_repeat.times > rewrites->longest_repeat.times)
		rewrites->longest_repeat = stream->longest_repeat;
}

static void write_again(struct stream *stream, uint64_t sector, uint32_t bytes)
{
	struct repeat *repeat = &stream->repeat;

	if (sector != stream->last_sector && sector == stream->previous_sector) {
		stream->last_sector = sector;
		stream->last_bytes = stream->previous_bytes;
		stream->rising = 0;
	}

	uint32_t first_bytes = sector == stream->last_sector ? stream->last_bytes : bytes;

	stream->rising = bytes > first_bytes ? stream->rising + 1 : 0;
	stream->growths += stream->rising > 1;
	stream->last_sector = sector;
	stream->last_bytes = bytes;
	if (!repeat->times || repeat->sector != sector)
		*repeat = (struct repeat){ sector, 1, first_bytes, first_bytes };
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
	stream->previous_sector = sector;
	stream->previous_bytes = bytes;
	stream->advances += end > stream->end;
	stream->start = MIN(stream->start, sector);
	stream->end = MAX(stream->end, end);
	stream->writes++;
	stream->written_bytes += bytes;
	detectors->sync_write_bytes += bytes;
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

/* NULL if the slot's block is not in use. */
static inline uint64_t *page_slot(const struct detectors *detectors, uint64_t page)
{
	uint64_t *block = detectors->pages_read[page % NR_PAGE_SLOTS / SLOTS_PER_BLOCK];

	return block ? &block[page % SLOTS_PER_BLOCK] : NULL;
}

static __attribute_noinline__ void sample_page(struct detectors *detectors, uint64_t sector)
{
	uint64_t page = sector / PAGE_SECTORS;

	if (!detectors->pages_read)
		detectors->pages_read = xcalloc(NR_PAGE_BLOCKS, sizeof(*detectors->pages_read));

	uint64_t **block = &detectors->pages_read[page % NR_PAGE_SLOTS / SLOTS_PER_BLOCK];

	*block = *block ?: xcalloc(SLOTS_PER_BLOCK, sizeof(**block));
	(*block)[page % SLOTS_PER_BLOCK] = sector + 1;
	detectors->nr_pages_read++;
}

/* A slot keeps the first page that it is given, since writeback may come half a minute later. */
static inline void add_page_read(struct detectors *detectors, uint64_t sector)
{
	const uint64_t *slot =
		detectors->pages_read ? page_slot(detectors, sector / PAGE_SECTORS) : NULL;

	if (unlikely(!slot || !*slot))
		sample_page(detectors, sector);
}

static void add_writeback(struct detectors *detectors, uint64_t sector, uint32_t bytes)
{
	uint64_t end = sector + MIN(bytes / SECTOR_BYTES, NR_PAGE_SLOTS * PAGE_SECTORS);

	for (uint64_t page = sector / PAGE_SECTORS; page * PAGE_SECTORS < end; page++) {
		uint64_t *slot = page_slot(detectors, page);

		if (slot && *slot > sector && *slot <= end) {
			*slot = 0;
			detectors->nr_pages_rewritten++;
		}
	}
}

/* Older kernels do not mark the writes of ext4's journal as metadata. */
static bool is_metadata(unsigned int flags, const struct owner *owner)
{
	return flags & IO_META || (owner && !memcmp(owner->comm, "jbd2/", strlen("jbd2/")));
}

static __attribute_noinline__ void add_write(struct detectors *detectors, uint64_t sector,
					     uint32_t bytes, unsigned int flags,
					     const struct owner *owner)
{
	uint32_t block = detectors->physical_block_bytes;

	if (unlikely(block && ((sector * SECTOR_BYTES | bytes) & (block - 1))) &&
	    !detectors->misaligned_writes++) {
		detectors->first_misaligned_sector = sector;
		detectors->first_misaligned_bytes = bytes;
	}
	if (is_metadata(flags, owner)) {
		detectors->metadata_writes++;
		return;
	}
	if (flags & IO_SYNC)
		add_sync_write(detectors, sector, bytes);
	/* A program's own synchronous write may be direct I/O, and so no writeback. */
	if (detectors->pages_read && (!(flags & IO_SYNC) || (owner && owner_is_kworker(owner))))
		add_writeback(detectors, sector, bytes);
}

HOT void detectors_add_request(struct detectors *detectors, const struct io_request *rq)
{
	if (unlikely(rq->error))
		detectors_add_failures(detectors, 1, rq->op, rq->sector, rq->error);
	/* A capture may have no Q, and then its requests stand in for the bios. */
	if (unlikely(!rq->at[STAGE_QUEUE]) && rq->op == OP_WRITE && rq->bytes)
		add_write(detectors, rq->sector, rq->bytes, rq->flags, rq->owner);
}

HOT void detectors_add_data(struct detectors *detectors, const struct io_bio *bio)
{
	if (bio->op == OP_WRITE)
		add_write(detectors, bio->sector, bio->bytes, bio->flags, &bio->owner);
	else if (bio->bytes <= PAGE_BYTES && !(bio->flags & (IO_READAHEAD | IO_META)))
		add_page_read(detectors, bio->sector);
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
	detectors_add_data(detectors, bio);
}

struct rewrites detectors_rewrites(const struct detectors *detectors)
{
	struct rewrites rewrites = detectors->retired;

	for (int i = 0; i < NR_STREAMS; i++)
		retire(&rewrites, &detectors->streams[i]);
	return rewrites;
}
