/* SPDX-License-Identifier: GPL-2.0-or-later */
/* blktrace's binary records: a header in the tracing machine's byte order, and big-endian data. */
#include <byteswap.h>
#include <endian.h>

#include "capture/capture.h"

#define MAGIC (BLK_IO_TRACE_MAGIC | BLK_IO_TRACE_VERSION)
#define ACTION_MASK 0xff
#define HAS_CGROUP 0x100
#define HEADER_BYTES sizeof(struct blk_io_trace)

/* Data of any length may come between headers. */
typedef struct blk_io_trace __attribute__((aligned(1))) header_t;

int blk_binary_version(struct source *src, bool *swapped)
{
	uint32_t magic;

	if (source_fill(src, sizeof(magic)) < sizeof(magic))
		return -1;
	memcpy(&magic, src->at, sizeof(magic));
	*swapped = (magic & ~0xffU) != BLK_IO_TRACE_MAGIC;
	magic = *swapped ? bswap_32(magic) : magic;
	/* Text may start with the same three letters, but no control character follows them. */
	return magic - BLK_IO_TRACE_MAGIC <= '\t' ? (int)(magic & 0xff) : -1;
}

static void swap_header(struct blk_io_trace *t)
{
	t->magic = bswap_32(t->magic);
	t->sequence = bswap_32(t->sequence);
	t->time = bswap_64(t->time);
	t->sector = bswap_64(t->sector);
	t->bytes = bswap_32(t->bytes);
	t->action = bswap_32(t->action);
	t->pid = bswap_32(t->pid);
	t->device = bswap_32(t->device);
	t->cpu = bswap_32(t->cpu);
	t->error = bswap_16(t->error);
	t->pdu_len = bswap_16(t->pdu_len);
}

static uint64_t load_64(const uint8_t *data)
{
	uint64_t value;

	memcpy(&value, data, sizeof(value));
	return value;
}

static void decode_data(const struct blk_file *file, struct blk_record *record, bool has_cgroup,
			const uint8_t *data, size_t size)
{
	if (has_cgroup && size >= sizeof(uint64_t)) {
		record->cgroup = file->swapped ? bswap_64(load_64(data)) : load_64(data);
		data += sizeof(uint64_t);
		size -= sizeof(uint64_t);
	}
	if (blk_has_payload(record)) {
		if (size && file->keep_payloads) {
			record->payload = xmemdup(data, size);
			record->payload_bytes = size;
		}
	} else if (record->action == BLK_NAME) {
		memcpy(record->comm, data,
		       strnlen((const char *)data, MIN(size, sizeof(record->comm) - 1)));
	} else if (record->action == BLK_REMAP && size >= sizeof(struct blk_io_trace_remap)) {
		uint64_t devices = be64toh(load_64(data));

		record->from_device = devices >> 32;
		record->to_device = devices;
		record->from_sector = be64toh(load_64(data + sizeof(devices)));
	} else if (size == sizeof(uint64_t)) {
		record->number = be64toh(load_64(data));
	}
}

/* The kernel writes this note when tracing starts. Its data has the byte order of the header. */
static void take_timestamp(struct blk_file *file, uint64_t time_ns, const uint8_t *data,
			   size_t size)
{
	uint32_t words[2];

	if (file->note_unix_ns || size != sizeof(words))
		return;
	memcpy(words, data, sizeof(words));

	uint32_t seconds = file->swapped ? bswap_32(words[0]) : words[0];
	uint32_t ns = file->swapped ? bswap_32(words[1]) : words[1];

	file->note_ns = time_ns;
	file->note_unix_ns = ns < NS_PER_S ? seconds * NS_PER_S + ns : 0;
}

/* Returns 0 for what does not become a record: the wall clock, aborts and drivers' data. */
static enum blk_action decode_action(const struct blk_file *file, uint32_t action)
{
	uint32_t number = action & ACTION_MASK;

	if (likely(!(action & BLK_TC_ACT(BLK_TC_NOTIFY))))
		return number <= BLK_REMAP ? number : 0;
	if (number == __BLK_TN_MESSAGE && file->keep_payloads)
		return BLK_MESSAGE;
	return number == __BLK_TN_PROCESS ? BLK_NAME : 0;
}

static void decode_header(const struct blk_file *file, const header_t *t, struct blk_record *record)
{
	*record = (struct blk_record){
		.time_ns = t->time,
		.sector = t->sector,
		.bytes = t->bytes,
		.pid = t->pid,
		.device = t->device,
		.sequence = t->sequence,
		.categories = t->action >> BLK_TC_SHIFT,
		.cpu = t->cpu,
		.error = t->error,
		.action = decode_action(file, t->action),
	};
}

static void skip_garbage(struct blk_file *file)
{
	struct source *src = file->src;
	uint32_t magic = file->swapped ? bswap_32(MAGIC) : MAGIC;
	uint64_t from = source_offset(src);

	src->at++;
	source_seek_to(src, &magic, sizeof(magic));
	damage_note(file->input, "%s: bytes %" PRIu64 " to %" PRIu64 " are not blktrace records",
		    src->name, from, source_offset(src) - 1);
}

/* The next header, in place or in `copy`. NULL at the end. */
static const header_t *peek_header(struct blk_file *file, struct blk_io_trace *copy)
{
	if (unlikely(source_fill(file->src, HEADER_BYTES) < HEADER_BYTES))
		return NULL;
	if (likely(!file->swapped))
		return (const header_t *)file->src->at;
	memcpy(copy, file->src->at, HEADER_BYTES);
	swap_header(copy);
	return copy;
}

size_t blk_binary_read(struct blk_file *file, struct blk_record *records, size_t room)
{
	static const struct blk_record gap = { .action = BLK_GAP };
	struct source *src = file->src;
	size_t count = 0;

	while (count < room && !file->ended) {
		struct blk_record *record = &records[count];
		struct blk_io_trace copy;
		const header_t *t = peek_header(file, &copy);
		size_t size = HEADER_BYTES;
		uint32_t action = 0;

		if (unlikely(t && (t->magic != MAGIC || t->cpu > UINT16_MAX ||
				   t->time >= MAX_FILE_TIME_NS))) {
			skip_garbage(file);
			records[count++] = gap;
			continue;
		}
		if (likely(t)) {
			decode_header(file, t, record);
			size += t->pdu_len;
			action = t->action;
		}
		if (unlikely(!t || source_fill(src, size) < size)) {
			file->ended = true;
			if (damage_note_end(file->input, src, src->at != src->end))
				records[count++] = gap;
			break;
		}
		if (size > HEADER_BYTES && record->action)
			decode_data(file, record, action & HAS_CGROUP, src->at + HEADER_BYTES,
				    size - HEADER_BYTES);
		else if (unlikely(action == BLK_TN_TIMESTAMP))
			take_timestamp(file, record->time_ns, src->at + HEADER_BYTES,
				       size - HEADER_BYTES);
		count += record->action != 0;
		src->at += size;
	}
	return count;
}

void blk_binary_write(FILE *out, const struct blk_record *record)
{
	struct blk_io_trace t = {
		.magic = MAGIC,
		.sequence = record->sequence,
		.time = record->time_ns,
		.sector = record->sector,
		.bytes = record->bytes,
		.action = (uint32_t)record->categories << BLK_TC_SHIFT | record->action,
		.pid = record->pid,
		.device = record->device,
		.cpu = record->cpu,
		.error = record->error,
	};
	uint64_t words[2] = { htobe64(record->number), htobe64(record->from_sector) };
	const void *data = words;

	if (blk_has_payload(record)) {
		data = record->payload;
		t.pdu_len = record->payload_bytes;
	}
	switch (record->action) {
	case BLK_GAP:
		return;
	case BLK_MESSAGE:
		t.action = BLK_TN_MESSAGE;
		break;
	case BLK_NAME:
		t.action = BLK_TN_PROCESS;
		data = record->comm;
		t.pdu_len = sizeof(record->comm);
		break;
	case BLK_REMAP:
		words[0] = htobe64((uint64_t)record->from_device << 32 | record->to_device);
		t.pdu_len = sizeof(words);
		break;
	case BLK_UNPLUG:
	case BLK_TIMER_UNPLUG:
	case BLK_SPLIT:
		t.pdu_len = sizeof(words[0]);
		break;
	}
	fwrite_unlocked(&t, sizeof(t), 1, out);
	if (t.pdu_len)
		fwrite_unlocked(data, t.pdu_len, 1, out);
}
