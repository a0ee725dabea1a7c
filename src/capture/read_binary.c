/* SPDX-License-Identifier: GPL-2.0-or-later */
/* blktrace's binary records: a header in the tracing machine's byte order, and big-endian data. */
#include <byteswap.h>
#include <endian.h>

#include "capture/capture.h"

#define MAGIC (BLK_IO_TRACE_MAGIC | BLK_VERSION_1)
#define SNIFF_BYTES 16384
#define ACTION_MASK 0xff
#define HAS_CGROUP 0x100
#define HEADER_BYTES sizeof(struct blk_io_trace)

/* Data of any length may come between headers. */
typedef struct blk_io_trace __attribute__((aligned(1))) header_t;

/* Version 2 makes room for more categories, and has two more actions. */
struct header_2 {
	uint32_t magic, sequence;
	uint64_t time, sector;
	uint32_t bytes, pid;
	uint64_t action;
	uint32_t device, cpu;
	uint16_t error, pdu_len;
	uint8_t padding[12];
};

#define ACTION_ZONE_PLUG 18
#define ACTION_ZONE_UNPLUG 19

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

int blk_binary_version_within(struct source *src)
{
	size_t size = MIN(source_fill(src, SNIFF_BYTES), SNIFF_BYTES);

	for (int version = BLK_VERSION_1; version <= BLK_VERSION_2; version++) {
		uint32_t magic = BLK_IO_TRACE_MAGIC | version;

		if (memmem(src->at, size, &magic, sizeof(magic)) && memchr(src->at, 0, size))
			return version;
	}
	return -1;
}

void blk_binary_open(struct blk_file *file)
{
	file->version = blk_binary_version(file->src, &file->swapped);
	if (file->version >= 0)
		return;
	file->version = MAX(blk_binary_version_within(file->src), BLK_VERSION_1);
	file->swapped = false;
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
		if (size && file->options->payloads) {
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
		return likely(number <= BLK_REMAP)  ? number :
		       number == ACTION_ZONE_PLUG   ? BLK_ZONE_PLUG :
		       number == ACTION_ZONE_UNPLUG ? BLK_ZONE_UNPLUG :
						      0;
	if (number == __BLK_TN_MESSAGE && file->options->payloads)
		return BLK_MESSAGE;
	return number == __BLK_TN_PROCESS ? BLK_NAME : 0;
}

static inline void decode_header(const header_t *t, enum blk_action action,
				 struct blk_record *record)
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
		.action = action,
	};
}

static void skip_garbage(struct blk_file *file)
{
	struct source *src = file->src;
	uint32_t magic = BLK_IO_TRACE_MAGIC | file->version;
	uint64_t from = source_offset(src);

	magic = file->swapped ? bswap_32(magic) : magic;
	src->at++;
	source_seek_to(src, &magic, sizeof(magic));
	damage_note(file->input, "%s: bytes %" PRIu64 " to %" PRIu64 " are not blktrace records",
		    src->name, from, source_offset(src) - 1);
}

/* Makes a header of version 1 from one of version 2, and returns the operation that it cannot hold.
 */
static enum blk_rare_op convert_header_2(const struct blk_file *file, struct blk_io_trace *t)
{
	struct header_2 wide;

	memcpy(&wide, file->src->at, sizeof(wide));
	*t = (struct blk_io_trace){ wide.magic,	 wide.sequence, wide.time,
				    wide.sector, wide.bytes,	0,
				    wide.pid,	 wide.device,	wide.cpu,
				    wide.error,	 wide.pdu_len };
	if (file->swapped) {
		swap_header(t);
		wide.action = bswap_64(wide.action);
	}
	t->magic = t->magic == (BLK_IO_TRACE_MAGIC | BLK_VERSION_2) ? MAGIC : 0;
	t->action = wide.action;
	return __builtin_ffs((wide.action >> 32) & (BIT(BLK_WRITE_ZEROES) - 1));
}

/* The next header, in place or in `copy`. NULL at the end. */
static const header_t *peek_header(struct blk_file *file, size_t size, struct blk_io_trace *copy,
				   enum blk_rare_op *rare_op)
{
	if (unlikely(source_fill(file->src, size) < size))
		return NULL;
	if (unlikely(size != HEADER_BYTES)) {
		*rare_op = convert_header_2(file, copy);
		return copy;
	}
	if (likely(!file->swapped))
		return (const header_t *)file->src->at;
	memcpy(copy, file->src->at, HEADER_BYTES);
	swap_header(copy);
	return copy;
}

/*
 * Takes the events at the front of the buffer that are in this machine's format and have no data,
 * as nearly all are. Returns their number.
 */
static size_t read_bare_events(const struct blk_file *file, struct blk_record *restrict records,
			       size_t room)
{
	const header_t *t = (const header_t *)file->src->at;
	size_t most = MIN(room, (file->src->end - file->src->at) / HEADER_BYTES), count = 0;

	for (; count < most; count++, t++) {
		uint32_t number = t->action & (BLK_TC_ACT(BLK_TC_NOTIFY) | ACTION_MASK);

		if (t->magic != MAGIC || t->pdu_len || number - BLK_QUEUE > BLK_REMAP - BLK_QUEUE ||
		    t->cpu > UINT16_MAX || t->time >= MAX_FILE_TIME_NS)
			break;
		decode_header(t, number, &records[count]);
	}
	file->src->at += count * HEADER_BYTES;
	return count;
}

size_t blk_binary_read(struct blk_file *file, struct blk_record *records, size_t room)
{
	static const struct blk_record gap = { .action = BLK_GAP };
	struct source *src = file->src;
	size_t header_bytes =
		file->version == BLK_VERSION_2 ? sizeof(struct header_2) : HEADER_BYTES;
	size_t count = 0;

	while (count < room && !file->ended) {
		if (likely(header_bytes == HEADER_BYTES && !file->swapped))
			count += read_bare_events(file, &records[count], room - count);
		if (count == room)
			break;

		struct blk_record *record = &records[count];
		struct blk_io_trace copy;
		enum blk_rare_op rare_op = BLK_COMMON_OP;
		const header_t *t = peek_header(file, header_bytes, &copy, &rare_op);
		size_t size = header_bytes;
		uint32_t action = 0;

		if (unlikely(t && (t->magic != MAGIC || t->cpu > UINT16_MAX ||
				   t->time >= MAX_FILE_TIME_NS))) {
			skip_garbage(file);
			records[count++] = gap;
			continue;
		}
		if (likely(t)) {
			decode_header(t, decode_action(file, t->action), record);
			if (unlikely(rare_op))
				record->rare_op = rare_op;
			size += t->pdu_len;
			action = t->action;
		}
		if (unlikely(!t || source_fill(src, size) < size)) {
			file->ended = true;
			if (damage_note_end(file->input, src, src->at != src->end))
				records[count++] = gap;
			break;
		}
		if (size > header_bytes && record->action)
			decode_data(file, record, action & HAS_CGROUP, src->at + header_bytes,
				    size - header_bytes);
		else if (unlikely(action == BLK_TN_TIMESTAMP))
			take_timestamp(file, record->time_ns, src->at + header_bytes,
				       size - header_bytes);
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
	case BLK_ZONE_PLUG:
	case BLK_ZONE_UNPLUG:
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
