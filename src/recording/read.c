/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads the intact chunks of a recording, and checks each event before passing it on. */
#include <endian.h>
#include <zlib.h>
#include <zstd.h>

#include "input/damage.h"
#include "recording/codec.h"
#include "recording/recording.h"

struct reader {
	struct source *src;
	const struct event_sink *sink;
	struct input_info *input;
	ZSTD_DCtx *zstd;
	uint32_t next_chunk;
	uint8_t *raw;

	struct device_info *devices; /* held back until EV_START: they refer to each other */
	size_t nr_devices, nr_jobs;
	bool needs_ios, started, ended, is_light;
	bool after_gap;
	uint64_t now_ns;    /* of the last block event, or of what stands for them */
	uint64_t latest_ns; /* the trace lasted at least until then */

	struct codec codec;
	struct decoded decoded;
};

bool recording_recognise(struct source *src)
{
	return source_starts_with(src, RECORDING_MAGIC, RECORDING_MAGIC_BYTES);
}

static bool block_event_is_valid(const struct reader *r, const struct event *ev)
{
	bool is_remap = ev->type == EV_REMAP || ev->type == EV_RQ_REMAP;

	return !r->is_light && ev->time_ns >= r->now_ns && ev->dev < r->nr_devices &&
	       ev->op < NR_OPS && ev->done_bytes <= ev->bytes &&
	       (ev->type != EV_QUEUE || ev->owner) &&
	       (!is_remap || ev->from_dev == NO_DEVICE || ev->from_dev < r->nr_devices);
}

static bool device_is_valid(const struct reader *r, const struct device_info *info)
{
	if (info->disk >= r->nr_devices || r->devices[info->disk].disk != info->disk ||
	    info->role > ROLE_CARRIER || info->driver > DRIVER_NVME || info->nr_lower > MAX_LOWER)
		return false;
	for (size_t i = 0; i < info->nr_lower; i++)
		if (info->lower[i] >= r->nr_devices)
			return false;
	return info->bio_based == r->devices[info->disk].bio_based;
}

static bool take_fact(struct reader *r, const struct event *ev)
{
	const struct event_def *def = &event_defs[ev->type];
	bool is_light = def->class == EVENT_LIGHT_FACT;

	/* EV_INPUT is the reader's own account of the file, so a file cannot supply it. */
	if (def->class == EVENT_UNKNOWN || ev->type == EV_INPUT)
		return true;
	if (ev->type == EV_START || (def->of_device && ev->dev >= r->nr_devices) ||
	    (is_light && (!r->is_light || ev->time_ns < r->now_ns)) ||
	    (def->is_valid && !def->is_valid(ev, r->nr_jobs)))
		return false;
	r->nr_jobs += ev->type == EV_JOB;
	if (is_light)
		r->now_ns = ev->time_ns;
	event_send(r->sink, ev);
	return true;
}

static bool add_device(struct reader *r, const struct event *ev)
{
	if (ev->dev != r->nr_devices || ev->dev >= MAX_DEVICES)
		return false;
	r->devices = xreallocarray(r->devices, r->nr_devices + 1, sizeof(*r->devices));
	r->devices[r->nr_devices++] = *ev->device;
	return true;
}

static bool take_late_device(struct reader *r, const struct event *ev)
{
	if (!add_device(r, ev))
		return false;
	if (!device_is_valid(r, ev->device)) {
		r->nr_devices--;
		return false;
	}
	event_send(r->sink, ev);
	return true;
}

static bool take_opening(struct reader *r, const struct event *ev)
{
	if (ev->type == EV_DEVICE)
		return add_device(r, ev);
	if (ev->type != EV_START || !ev->time_ns)
		return ev->type > EV_JOB_END; /* a fact of a later release */
	for (size_t i = 0; i < r->nr_devices; i++)
		if (!device_is_valid(r, &r->devices[i]))
			return false;
	r->is_light = ev->trace->features & FEATURE_LIGHT;
	r->ended = r->is_light && r->needs_ios;
	if (r->ended)
		return true;
	for (size_t i = 0; i < r->nr_devices; i++)
		event_send(r->sink, &(struct event){ .type = EV_DEVICE,
						     .time_ns = ev->time_ns,
						     .dev = i,
						     .device = &r->devices[i] });
	event_send(r->sink, ev);
	r->started = true;
	r->now_ns = r->latest_ns = ev->time_ns;
	return true;
}

/* Returns false if the event breaks the rules. A type from a later release is skipped. */
static bool take_event(struct reader *r, const struct event *ev)
{
	if (unlikely(ev->time_ns >= MAX_FILE_TIME_NS || r->ended))
		return false;
	if (unlikely(!r->started))
		return take_opening(r, ev);
	if (likely(ev->type < NR_BLOCK_EVENTS)) {
		if (unlikely(!block_event_is_valid(r, ev)))
			return false;
		if (unlikely(r->after_gap))
			damage_send_loss(r->sink, ALL_BLOCK_EVENTS, r->now_ns, ev->time_ns);
		r->after_gap = false;
		r->now_ns = ev->time_ns;
		event_send(r->sink, ev);
	} else if (ev->type == RECORD_CLOCK || ev->type == EV_END) {
		r->latest_ns = ev->type == EV_END ? ev->time_ns : MAX(r->latest_ns, ev->time_ns);
		r->ended = ev->type == EV_END;
	} else if (ev->type == EV_DEVICE) {
		return take_late_device(r, ev);
	} else {
		return take_fact(r, ev);
	}
	return true;
}

static void take_records(struct reader *r, size_t size, uint64_t offset)
{
	struct cursor in = { r->raw, r->raw + size, false };

	memset(&r->codec, 0, sizeof(r->codec));
	while (in.at < in.end && !in.bad) {
		codec_decode(&r->codec, &in, &r->decoded);
		if (likely(!in.bad && take_event(r, &r->decoded.ev)))
			continue;
		r->after_gap = true;
		damage_note(r->input,
			    "%s: the chunk at byte %" PRIu64 " holds an impossible record",
			    r->src->name, offset);
	}
}

enum chunk_state {
	CHUNK_READ,
	CHUNK_BAD,
	CHUNK_CUT,
};

static enum chunk_state read_chunk(struct reader *r)
{
	struct source *src = r->src;
	uint64_t offset = source_offset(src);
	struct chunk_header header;

	if (source_fill(src, sizeof(header)) < sizeof(header))
		return CHUNK_CUT;
	memcpy(&header, src->at, sizeof(header));

	uint32_t number = le32toh(header.number), packed = le32toh(header.packed_bytes),
		 raw = le32toh(header.raw_bytes);

	if (le32toh(header.crc) != crc32(0, src->at, offsetof(struct chunk_header, crc)) ||
	    memcmp(header.magic, CHUNK_MAGIC, sizeof(header.magic)) != 0 ||
	    packed > CHUNK_MAX_BYTES || raw > CHUNK_MAX_BYTES || number < r->next_chunk)
		return CHUNK_BAD;
	if (source_fill(src, sizeof(header) + packed) < sizeof(header) + packed)
		return CHUNK_CUT;
	r->raw = xreallocarray(r->raw, raw, 1);
	if (ZSTD_decompressDCtx(r->zstd, r->raw, raw, src->at + sizeof(header), packed) != raw)
		return CHUNK_BAD;
	if (number != r->next_chunk && !r->after_gap) {
		r->after_gap = true;
		damage_note(r->input, "%s: chunks are missing before byte %" PRIu64, src->name,
			    offset);
	}
	r->next_chunk = number + 1;
	src->at += sizeof(header) + packed;
	take_records(r, raw, offset);
	return CHUNK_READ;
}

static void read_chunks(struct reader *r)
{
	struct source *src = r->src;

	for (enum chunk_state state; !r->ended && (state = read_chunk(r)) != CHUNK_CUT;) {
		if (state == CHUNK_READ)
			continue;
		r->after_gap = true;
		damage_note(r->input, "%s: the chunk at byte %" PRIu64 " is damaged", src->name,
			    source_offset(src));
		src->at++;
		source_seek_to(src, CHUNK_MAGIC, CHUNK_MAGIC_BYTES);
	}
	if (r->ended && source_fill(src, 1))
		damage_note(r->input, "%s goes on after its end, at byte %" PRIu64, src->name,
			    source_offset(src));
	else
		damage_note_end(r->input, src, !r->ended);
}

static void end_stream(struct reader *r)
{
	uint64_t end_ns = MAX(r->now_ns, r->latest_ns);
	struct event account = { .type = EV_INPUT, .time_ns = end_ns, .input = r->input };

	/* What is open may have ended in the part that is missing. */
	if (r->after_gap)
		damage_send_loss(r->sink, ALL_BLOCK_EVENTS, r->now_ns, end_ns);
	if (r->input->damaged)
		event_send(r->sink, &account);
	event_send(r->sink, &(struct event){ .type = EV_END, .time_ns = end_ns });
}

static int read_header(struct source *src, struct error *err)
{
	struct file_header header;

	if (source_fill(src, sizeof(header)) < sizeof(header))
		return fail(err, ENODATA, "%s is cut off within its header", src->name);
	memcpy(&header, src->at, sizeof(header));
	src->at += sizeof(header);
	if (le32toh(header.version) == RECORDING_VERSION)
		return 0;
	return fail(err, EINVAL,
		    "%s is a recording of format %" PRIu32 ", and this iolat reads up to %d",
		    src->name, le32toh(header.version), RECORDING_VERSION);
}

int recording_read(struct source *src, const struct event_sink *sink, struct input_info *input,
		   bool needs_ios, struct error *err)
{
	int ret = read_header(src, err);

	if (ret)
		return ret;

	AUTO_FREE struct reader *r = xreallocarray(NULL, 1, sizeof(*r));

	memset(r, 0, offsetof(struct reader, codec));
	r->src = src;
	r->sink = sink;
	r->input = input;
	r->needs_ios = needs_ios;
	r->zstd = ZSTD_createDCtx();
	if (!r->zstd)
		return fail(err, ENOMEM, "no memory to unpack %s", src->name);
	read_chunks(r);
	if (r->started)
		end_stream(r);
	ZSTD_freeDCtx(r->zstd);
	free(r->devices);
	free(r->raw);
	if (r->started)
		return 0;
	if (r->is_light)
		return fail(err, ENODATA,
			    "%s was recorded with --light: "
			    "it has sums for a whole report, and no single I/Os",
			    src->name);
	return fail(err, ENODATA, "no events to read: %s",
		    input->damaged ? input->first_fault : "it has no beginning");
}
