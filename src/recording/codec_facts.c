/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The fields of each fact, in the file's order. To save a new field, append it to its list and to
 * docs/recordings.md: older files then give 0 for it, and older readers pass over it.
 */
#include <stdio.h>
#include <string.h>

#include "recording/codec.h"

enum field_kind {
	NUMBER,
	TRUTH,
	EARLIER, /* a time, as its difference from the record's */
	CHANGE,	 /* as its difference from the same field of the previous job_io */
	STRIDE,	 /* the same, with the nine lowest bits moved to the top, where zeroes take no room
		  */
	ELAPSED, /* a time, as its difference from the start of this job_io */
	TEXT,
	TEXTS, /* strings, each with its NUL */
	NUMBERS,
	SETTINGS, /* numbers, each plus 1, so that 0 is SETTING_UNKNOWN */
};

struct field_def {
	uint16_t offset;
	uint16_t count; /* of elements, each of `size` bytes */
	uint8_t size;
	uint8_t kind;
};

#define MEMBER(type, name) (((struct type *)0)->name)
#define ONE(type, name, kind)                                                                      \
	{                                                                                          \
		offsetof(struct type, name), 1, sizeof(MEMBER(type, name)), kind                   \
	}
#define MANY(type, name, kind)                                                                     \
	{                                                                                          \
		offsetof(struct type, name), ARRAY_SIZE(MEMBER(type, name)),                       \
			sizeof(MEMBER(type, name)[0]), kind                                        \
	}

static const struct field_def device_fields[] = {
	MANY(device_info, name, TEXT),		MANY(device_info, alias, TEXT),
	ONE(device_info, major, NUMBER),	ONE(device_info, minor, NUMBER),
	ONE(device_info, start_sector, NUMBER), ONE(device_info, nr_sectors, NUMBER),
	ONE(device_info, disk, NUMBER),		ONE(device_info, role, NUMBER),
	ONE(device_info, driver, NUMBER),	ONE(device_info, bio_based, TRUTH),
	MANY(device_info, scheduler, TEXT),	MANY(device_info, write_cache, TEXT),
	MANY(device_info, settings, SETTINGS),	ONE(device_info, nr_lower, NUMBER),
	MANY(device_info, lower, NUMBERS),
};

static const struct field_def trace_fields[] = {
	MANY(trace_info, kernel, TEXT),
	ONE(trace_info, features, NUMBER),
};

static const struct field_def diskstat_fields[] = {
	MANY(diskstat, field, NUMBERS),
};

static const struct field_def loss_fields[] = {
	ONE(loss, until_ns, EARLIER), ONE(loss, types, NUMBER),	   ONE(loss, cpu, NUMBER),
	MANY(loss, dropped, NUMBERS), MANY(loss, missed, NUMBERS),
};

static const struct field_def cgroup_fields[] = {
	ONE(saved_cgroup, name.id, NUMBER),
	MANY(saved_cgroup, path, TEXT),
};

static const struct field_def limit_fields[] = {
	MANY(io_limit, cgroup, TEXT),
	MANY(io_limit, ios, NUMBERS),
	MANY(io_limit, bytes, NUMBERS),
	ONE(io_limit, version_1, TRUTH),
};

static const struct field_def job_fields[] = {
	ONE(job_info, id, NUMBER),
	ONE(job_info, group, NUMBER),
	ONE(job_info, nr_clones, NUMBER),
	ONE(job_info, depth, NUMBER),
	MANY(job_info, name, TEXT),
	MANY(job_info, summary, TEXT),
	MANY(job_info, engine, TEXT),
	ONE(job_info, async, TRUTH),
	ONE(job_info, direct, TRUTH),
	ONE(job_info, on_devices, TRUTH),
	ONE(job_info, group_reporting, TRUTH),
	MANY(job_info, percentiles, NUMBERS),
	MANY(job_info, global_options, TEXTS),
	MANY(job_info, own_options, TEXTS),
};

static const struct field_def job_io_fields[] = {
	ONE(job_io, job, NUMBER),      ONE(job_io, op, NUMBER),
	ONE(job_io, ramp, TRUTH),      ONE(job_io, error, NUMBER),
	ONE(job_io, tid, CHANGE),      ONE(job_io, bytes, CHANGE),
	ONE(job_io, target, NUMBER),   ONE(job_io, clone, NUMBER),
	ONE(job_io, depth, NUMBER),    ONE(job_io, reaped_ns, EARLIER),
	ONE(job_io, cookie, CHANGE),   ONE(job_io, offset, STRIDE),
	ONE(job_io, start_ns, CHANGE), ONE(job_io, submitted_ns, ELAPSED),
};

static const struct field_def job_end_fields[] = {
	ONE(job_end, job, NUMBER),	    ONE(job_end, clone, NUMBER),
	ONE(job_end, error, NUMBER),	    ONE(job_end, start_ns, NUMBER),
	ONE(job_end, end_ns, NUMBER),	    ONE(job_end, user_ns, NUMBER),
	ONE(job_end, system_ns, NUMBER),    ONE(job_end, context_switches, NUMBER),
	ONE(job_end, major_faults, NUMBER), ONE(job_end, minor_faults, NUMBER),
	ONE(job_end, read_ns, NUMBER),	    ONE(job_end, write_ns, NUMBER),
	MANY(job_end, short_ios, NUMBERS),  ONE(job_end, cpu_wait_ns, NUMBER),
};

static const struct field_def job_pause_fields[] = {
	ONE(job_pause, job, NUMBER),
	ONE(job_pause, clone, NUMBER),
	ONE(job_pause, paused_ns, NUMBER),
};

static const struct field_def job_target_fields[] = {
	ONE(job_target, target, NUMBER),
	ONE(job_target, major, NUMBER),
	ONE(job_target, minor, NUMBER),
};

static const struct field_def job_period_fields[] = {
	ONE(job_period, period_ns, NUMBER),
	ONE(job_period, reader_ns, NUMBER),
	ONE(job_period, busy_ns, NUMBER),
	ONE(job_period, idle_ns, NUMBER),
};

static const struct field_def totals_fields[] = {
	ONE(totals, kind, NUMBER),	  ONE(totals, op, NUMBER),
	ONE(totals, flags, NUMBER),	  ONE(totals, is_clone, TRUTH),
	ONE(totals, row, NUMBER),	  ONE(totals, count, NUMBER),
	ONE(totals, bytes, NUMBER),	  ONE(totals, min_ns, NUMBER),
	ONE(totals, max_ns, NUMBER),	  ONE(totals, sum_ns, NUMBER),
	ONE(totals, squares_low, NUMBER), ONE(totals, squares_high, NUMBER),
	MANY(totals, buckets, NUMBERS),
};

static const struct field_def levels_fields[] = {
	ONE(levels, queued, NUMBER),	ONE(levels, in_flight, NUMBER),
	ONE(levels, queued_ns, NUMBER), ONE(levels, in_flight_ns, NUMBER),
	ONE(levels, period_ns, NUMBER),
};

static const struct field_def open_fields[] = {
	ONE(open_request, since_ns, EARLIER),  ONE(open_request, stage_ns, EARLIER),
	ONE(open_request, sector, NUMBER),     ONE(open_request, bytes, NUMBER),
	ONE(open_request, op, NUMBER),	       ONE(open_request, flags, NUMBER),
	ONE(open_request, last_event, NUMBER), ONE(open_request, uncertain, TRUTH),
};

#define SAVED_WHOLE(type, bytes)                                                                   \
	_Static_assert(sizeof(struct type) == (bytes), "list the new field of " #type " above")

SAVED_WHOLE(device_info, 960);
SAVED_WHOLE(trace_info, 80);
SAVED_WHOLE(job_info, 2668);
SAVED_WHOLE(job_io, 64);
SAVED_WHOLE(job_end, 104);

#define FACT(type, fields)                                                                         \
	{                                                                                          \
		fields, ARRAY_SIZE(fields), sizeof(struct type)                                    \
	}

/* The other facts have only a time and a device. */
static const struct fact_def {
	const struct field_def *fields;
	size_t nr_fields, size;
} fact_defs[UINT8_MAX + 1] = {
	[EV_DEVICE] = FACT(device_info, device_fields),
	[EV_START] = FACT(trace_info, trace_fields),
	[EV_DISKSTAT] = FACT(diskstat, diskstat_fields),
	[EV_LOSS] = FACT(loss, loss_fields),
	[EV_CGROUP] = FACT(saved_cgroup, cgroup_fields),
	[EV_JOB] = FACT(job_info, job_fields),
	[EV_JOB_IO] = FACT(job_io, job_io_fields),
	[EV_JOB_END] = FACT(job_end, job_end_fields),
	[EV_LIMIT] = FACT(io_limit, limit_fields),
	[EV_TOTALS] = FACT(totals, totals_fields),
	[EV_LEVELS] = FACT(levels, levels_fields),
	[EV_OPEN] = FACT(open_request, open_fields),
	[EV_JOB_PAUSE] = FACT(job_pause, job_pause_fields),
	[EV_JOB_TARGET] = FACT(job_target, job_target_fields),
	[EV_JOB_PERIOD] = FACT(job_period, job_period_fields),
};

static uint64_t load(const void *base, const struct field_def *def, size_t index)
{
	const void *at = (const char *)base + def->offset + index * def->size;

	switch (def->size) {
	case 1:
		return *(const uint8_t *)at;
	case 2:
		return *(const uint16_t *)at;
	case 4:
		return *(const uint32_t *)at;
	default:
		return *(const uint64_t *)at;
	}
}

/* Returns whether it fitted. */
static bool store(void *base, const struct field_def *def, size_t index, uint64_t value)
{
	void *at = (char *)base + def->offset + index * def->size;

	switch (def->size) {
	case 1:
		return (*(uint8_t *)at = value) == value;
	case 2:
		return (*(uint16_t *)at = value) == value;
	case 4:
		return (*(uint32_t *)at = value) == value;
	default:
		*(uint64_t *)at = value;
		return true;
	}
}

#define SECTOR_BITS 9

static uint64_t pack(const struct codec *codec, const struct event *ev, const struct field_def *def,
		     uint64_t value)
{
	switch (def->kind) {
	case EARLIER:
		return zigzag(ev->time_ns - value);
	case CHANGE:
		return zigzag(value - load(&codec->job_io, def, 0));
	case STRIDE:
		value -= load(&codec->job_io, def, 0);
		return zigzag((int64_t)value >> SECTOR_BITS) | value << (64 - SECTOR_BITS);
	case ELAPSED:
		return zigzag(value - ev->job_io->start_ns);
	default:
		return value;
	}
}

static uint64_t unpack(const struct codec *codec, const struct event *ev,
		       const struct field_def *def, uint64_t value)
{
	switch (def->kind) {
	case EARLIER:
		return ev->time_ns - unzigzag(value);
	case CHANGE:
		return load(&codec->job_io, def, 0) + unzigzag(value);
	case STRIDE:
		return load(&codec->job_io, def, 0) + (value >> (64 - SECTOR_BITS)) +
		       (unzigzag(value << SECTOR_BITS >> SECTOR_BITS) << SECTOR_BITS);
	case ELAPSED:
		return ev->job_io->start_ns + unzigzag(value);
	default:
		return value;
	}
}

static uint8_t *put_many(const void *fact, const struct field_def *def, uint8_t *out)
{
	const char *text = (const char *)fact + def->offset;
	uint64_t bias = def->kind == SETTINGS;
	size_t count = def->kind == TEXT ? strnlen(text, def->count - 1) : def->count;

	while (count && !(load(fact, def, count - 1) + bias))
		count--;
	out = put_varint(out, count);
	if (def->kind == TEXT || def->kind == TEXTS)
		return mempcpy(out, text, count);
	for (size_t i = 0; i < count; i++)
		out = put_varint(out, load(fact, def, i) + bias);
	return out;
}

/* What a later release has added at the end is dropped. */
static void get_many(struct cursor *in, const struct field_def *def, void *fact)
{
	bool absent = in->at == in->end;

	if (def->kind == TEXT || def->kind == TEXTS) {
		struct cursor text = absent ? *in : get_bytes(in, RECORD_MAX_BYTES);
		size_t room = def->count - (def->kind == TEXT ? 1 : 2);

		memcpy((char *)fact + def->offset, text.at,
		       MIN((size_t)(text.end - text.at), room));
		return;
	}

	size_t count = absent ? 0 : get_varint(in, in->end - in->at);

	for (size_t i = 0; i < MAX(count, def->count); i++) {
		uint64_t value =
			(i < count ? get_varint(in, UINT64_MAX) : 0) - (def->kind == SETTINGS);

		if (i < def->count)
			in->bad |= !store(fact, def, i, value);
	}
}

uint8_t *codec_encode_fact(struct codec *codec, const struct event *ev, uint8_t *out)
{
	const struct fact_def *fact_def = &fact_defs[ev->type];
	const void *fact = ev->device; /* whichever member of the union it is */
	struct saved_cgroup cgroup;

	if (unlikely(ev->type == EV_CGROUP)) {
		cgroup.name = *ev->cgroup;
		snprintf(cgroup.path, sizeof(cgroup.path), "%s", ev->cgroup->path);
		fact = &cgroup;
	}
	out = put_varint(out, ev->dev);
	for (size_t i = 0; i < fact_def->nr_fields; i++) {
		const struct field_def *def = &fact_def->fields[i];

		out = def->kind >= TEXT ? put_many(fact, def, out) :
					  put_varint(out, pack(codec, ev, def, load(fact, def, 0)));
	}
	if (ev->type == EV_JOB_IO)
		codec->job_io = *ev->job_io;
	return out;
}

void codec_decode_fact(struct codec *codec, struct cursor *in, struct decoded *out)
{
	struct event *ev = &out->ev;
	const struct fact_def *fact_def = &fact_defs[ev->type];
	void *fact = memset(&out->fact, 0, fact_def->size);

	ev->dev = get_varint(in, UINT16_MAX);
	ev->device = fact;
	for (size_t i = 0; i < fact_def->nr_fields; i++) {
		const struct field_def *def = &fact_def->fields[i];

		if (def->kind >= TEXT) {
			get_many(in, def, fact);
		} else if (in->at < in->end) {
			uint64_t value = get_varint(in, def->kind == TRUTH ? 1 : UINT64_MAX);

			in->bad |= !store(fact, def, 0, unpack(codec, ev, def, value));
		}
	}
	if (ev->type == EV_JOB_IO)
		codec->job_io = out->fact.job_io;
	else if (ev->type == EV_CGROUP)
		out->fact.cgroup.name.path = out->fact.cgroup.path;
}
