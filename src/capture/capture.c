/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "capture/capture.h"

#include "util/heap.h"

#define BATCH_RECORDS 128
#define LANE_BITS 12

/*
 * A filtered capture has gaps all through its sequence numbers. One with a missing part has only a
 * few.
 */
#define MIN_FILTER_HOLES 3
#define MAX_EVENTS_PER_FILTER_HOLE 100

/* A lane is the records of one device on one CPU. The kernel writes each lane in order. */
struct lane {
	uint64_t key;
	uint64_t time_ns, earlier_ns; /* of its last two records */
};

struct stream {
	struct blk_file file;
	struct lane own;    /* of a member of a per-CPU set */
	struct lane *lanes; /* instead, of one that may mix CPUs */
	uint64_t last_ns;
	bool unsorted;

	/* Those before `ready` can be given out; later ones may yet be moved or corrected. */
	struct blk_record *records;
	size_t next, ready, count, capacity, most;
};

/* If two lanes collide in the table, the newer one replaces the other and has no history. */
static struct lane *find_lane(struct lane *lanes, const struct blk_record *record)
{
	uint64_t key = (uint64_t)record->device << 17 | record->cpu << 1 | 1;
	struct lane *lane = &lanes[key * 0x9e3779b97f4a7c15ULL >> (64 - LANE_BITS)];

	if (unlikely(lane->key != key))
		*lane = (struct lane){ .key = key };
	return lane;
}

static void mistime(struct stream *stream, struct blk_record *record, uint64_t time_ns)
{
	damage_note(stream->file.input, "%s: the time of %s %" PRIu32 " on CPU %u is out of order",
		    stream->file.src->name, stream->file.unnumbered ? "line" : "event",
		    record->sequence, record->cpu);
	/* In text, a name has the time of the event that it came with. */
	if (stream->file.text && record > stream->records && record[-1].action == BLK_NAME)
		record[-1].time_ns = time_ns;
	record->time_ns = time_ns;
	record->mistimed = true;
}

/* When two records are out of order, the wrong one is the one whose removal restores the order. */
static void mend_order(struct stream *stream, struct lane *lane, struct blk_record *record)
{
	size_t index = record - stream->records;

	for (size_t back = 1;
	     record->time_ns >= lane->earlier_ns && back <= MIN(index, BATCH_RECORDS); back++) {
		struct blk_record *before = record - back;

		if (before->time_ns != lane->time_ns)
			continue;
		if (!blk_is_event(before)) {
			before->time_ns = record->time_ns;
			continue;
		}
		mistime(stream, before, lane->earlier_ns);
		lane->time_ns = lane->earlier_ns;
		stream->unsorted = true;
		return;
	}
	mistime(stream, record, lane->time_ns);
}

static void check_time(struct stream *stream, struct blk_record *record)
{
	struct lane *lane = stream->lanes ? find_lane(stream->lanes, record) : &stream->own;

	if (likely(blk_is_event(record))) {
		if (unlikely(record->time_ns < lane->time_ns))
			mend_order(stream, lane, record);
		lane->earlier_ns = lane->time_ns;
		lane->time_ns = record->time_ns;
	} else if (record->action == BLK_GAP) {
		record->time_ns = record->time_ns ?: stream->last_ns;
	} else if (record->action == BLK_NAME) {
		/* This precedes its event, and needs no sorting. */
		record->time_ns = stream->file.text ? record->time_ns : lane->time_ns;
		return;
	}
	stream->unsorted |= record->time_ns < stream->last_ns;
	stream->last_ns = record->time_ns;
}

/* Text with coarse times has many ties, and the order of its lines settles them. */
static int compare_records(const void *left, const void *right, void *ctx)
{
	const struct blk_record *a = left, *b = right;
	const struct blk_file *file = ctx;

	if (a->time_ns != b->time_ns)
		return a->time_ns < b->time_ns ? -1 : 1;
	if (a->cpu != b->cpu && !file->unnumbered)
		return a->cpu - b->cpu;
	if (a->sequence != b->sequence)
		return a->sequence < b->sequence ? -1 : 1;
	return (b->action == BLK_NAME) - (a->action == BLK_NAME);
}

/* Returns whether a record is ready. */
static bool refill(struct stream *stream)
{
	size_t held_back = stream->lanes ? CAPTURE_SORT_RECORDS : 2;

	stream->count -= stream->next;
	memmove(stream->records, stream->records + stream->next,
		stream->count * sizeof(*stream->records));
	stream->next = 0;
	stream->unsorted = false;
	while (!stream->file.ended && stream->count + BATCH_RECORDS <= stream->most) {
		if (stream->count + BATCH_RECORDS > stream->capacity) {
			stream->capacity *= 2;
			stream->records = xreallocarray(stream->records, stream->capacity,
							sizeof(*stream->records));
		}

		struct blk_record *batch = stream->records + stream->count;
		size_t got = (stream->file.text ? blk_text_read : blk_binary_read)(
			&stream->file, batch, BATCH_RECORDS);

		for (size_t i = 0; i < got; i++)
			check_time(stream, &batch[i]);
		stream->count += got;
	}
	if (stream->lanes && stream->unsorted && stream->count) {
		qsort_r(stream->records, stream->count, sizeof(*stream->records), compare_records,
			&stream->file);
		stream->last_ns = stream->records[stream->count - 1].time_ns;
	}
	stream->ready = stream->count - (stream->file.ended ? 0 : held_back);
	return stream->ready;
}

static void stream_init(struct stream *stream, struct capture_file *from)
{
	struct blk_file *file = &stream->file;

	file->src = from->src;
	file->unread = &from->unread;
	stream->most = stream->capacity = 2 * BATCH_RECORDS;
	if (from->text)
		blk_text_open(file);
	else
		blk_binary_open(file);
	if (!from->one_cpu) {
		stream->lanes = xcalloc(BIT(LANE_BITS), sizeof(*stream->lanes));
		stream->most = 2 * (size_t)CAPTURE_SORT_RECORDS;
	}
	stream->records = xreallocarray(NULL, stream->capacity, sizeof(*stream->records));
}

static void stream_free(struct stream *stream)
{
	blk_text_close(&stream->file);
	free(stream->lanes);
	free(stream->records);
}

struct merger {
	const struct blk_sink *sink;
	const struct stream *streams;
	size_t nr_files;
	struct table sequences;
	bool rebase;
	uint64_t origin_ns, now_ns;
	uint64_t nr_events, nr_remaps, nr_skipped, nr_holes;
	uint32_t widest_hole;
	struct blk_record after_hole; /* the widest */
};

static void count_skipped(struct merger *merger, const struct blk_record *record)
{
	uint64_t key = (uint64_t)record->device << 16 | record->cpu;
	struct blk_sequence *lane = table_find(&merger->sequences, key);

	if (unlikely(!lane) && merger->sequences.nr_allocated == BLK_MAX_SEQUENCES)
		return;
	lane = lane ?: table_add(&merger->sequences, key, sizeof(*lane));

	uint32_t step = record->sequence - lane->last;

	if (unlikely(step != 1) && lane->last && (int32_t)step > 1) {
		merger->nr_skipped += step - 1;
		merger->nr_holes++;
		if (step - 1 > merger->widest_hole) {
			merger->widest_hole = step - 1;
			merger->after_hole = *record;
		}
	}
	lane->last = record->sequence;
}

/* An A is not counted on any lane, so each leaves a gap in the sequence numbers. */
static void note_holes(const struct merger *merger, struct input_info *input)
{
	const struct blk_record *after = &merger->after_hole;
	uint64_t holes = merger->nr_holes - MIN(merger->nr_remaps, merger->nr_holes);

	input->skipped = merger->nr_skipped - MIN(merger->nr_remaps, merger->nr_skipped);
	if (!input->skipped ||
	    (holes >= MIN_FILTER_HOLES && holes * MAX_EVENTS_PER_FILTER_HOLE >= merger->nr_events))
		return;
	snprintf(input->hole, sizeof(input->hole),
		 "numbers %" PRIu32 " to %" PRIu32 " of CPU %u on %u,%u",
		 after->sequence - merger->widest_hole, after->sequence - 1, after->cpu,
		 blk_major(after->device), blk_minor(after->device));
}

/*
 * The wall clock at the first event, from a note that came before it. blkparse -d restarts the
 * events' times at 0 and leaves the note's alone, so the note in its dump is later and of no use.
 */
static uint64_t origin_unix_ns(const struct merger *merger)
{
	for (size_t i = 0; i < merger->nr_files; i++) {
		const struct blk_file *file = &merger->streams[i].file;

		if (file->note_unix_ns && file->note_ns <= merger->origin_ns)
			return file->note_unix_ns + merger->origin_ns - file->note_ns;
	}
	return 0;
}

static void count_event(struct merger *merger, struct stream *stream, struct blk_record *record)
{
	if (unlikely(!merger->nr_events++) &&
	    (merger->rebase || record->time_ns < merger->origin_ns)) {
		merger->origin_ns = record->time_ns;
		stream->file.input->zero_unix_ns = origin_unix_ns(merger);
	}
	if (unlikely(record->time_ns < merger->now_ns) && !record->mistimed)
		mistime(stream, record, merger->now_ns);
	if (unlikely(stream->file.unnumbered))
		record->sequence = ++blk_sequence_of(&merger->sequences, record)->last;
	/* Text shows an A under the device that it leads to, with the traced device's number. */
	else if (record->action == BLK_REMAP)
		merger->nr_remaps++;
	else
		count_skipped(merger, record);
	merger->now_ns = MAX(merger->now_ns, record->time_ns);
}

static void send_record(struct merger *merger, struct stream *stream, struct blk_record *record)
{
	if (likely(blk_is_event(record)))
		count_event(merger, stream, record);
	if (unlikely(record->action == BLK_MESSAGE) && (merger->nr_events || !merger->rebase))
		record->time_ns = MAX(record->time_ns, merger->now_ns);
	else
		record->time_ns = merger->now_ns;
	record->time_ns -= MIN(record->time_ns, merger->origin_ns);
	merger->sink->fn(merger->sink->ctx, record);
	if (unlikely(blk_has_payload(record)))
		free(record->payload);
}

static bool goes_first(const void *left, const void *right)
{
	const struct stream *a = left, *b = right;
	uint64_t a_ns = a->records[a->next].time_ns, b_ns = b->records[b->next].time_ns;

	return a_ns < b_ns || (a_ns == b_ns && a < b);
}

/* The time up to which the first stream's records precede those of all the others. */
static uint64_t lead_until_ns(void *const *heap, size_t count)
{
	uint64_t until_ns = UINT64_MAX;

	for (size_t i = 1; i < 3 && i < count; i++) {
		const struct stream *other = heap[i];

		until_ns = MIN(until_ns, other->records[other->next].time_ns);
	}
	return until_ns;
}

uint64_t capture_read(struct capture_file *files, size_t nr_files,
		      const struct capture_options *options, const struct blk_sink *sink,
		      struct input_info *input)
{
	AUTO_FREE struct stream *streams = xcalloc(nr_files, sizeof(*streams));
	AUTO_FREE void **heap = xcalloc(nr_files, sizeof(*heap));
	struct merger merger = { .sink = sink, .streams = streams, .nr_files = nr_files };
	size_t nr_streams = 0;

	table_init(&merger.sequences, sizeof(struct blk_sequence));
	for (size_t i = 0; i < nr_files; i++)
		merger.rebase |= !files[i].text;
	merger.origin_ns = merger.rebase ? 0 : BLK_MAX_BEFORE_ZERO_NS;
	for (size_t i = 0; i < nr_files; i++) {
		streams[i].file = (struct blk_file){ .input = input,
						     .options = options,
						     .zero_ns = merger.origin_ns };
		stream_init(&streams[i], &files[i]);
		if (refill(&streams[i]))
			heap[nr_streams++] = &streams[i];
	}
	heap_build(heap, nr_streams, goes_first);
	while (nr_streams) {
		struct stream *first = heap[0];
		struct blk_record *record = &first->records[first->next];
		const struct blk_record *end = &first->records[first->ready];
		uint64_t until_ns = lead_until_ns(heap, nr_streams);

		do
			send_record(&merger, first, record++);
		while (record != end && record->time_ns < until_ns);
		first->next = record - first->records;
		if (unlikely(first->next == first->ready) && !refill(first))
			heap[0] = heap[--nr_streams];
		heap_sift_down(heap, nr_streams, 0, goes_first);
	}
	for (size_t i = 0; i < nr_files; i++)
		stream_free(&streams[i]);
	table_destroy(&merger.sequences);
	note_holes(&merger, input);
	return merger.nr_events;
}
