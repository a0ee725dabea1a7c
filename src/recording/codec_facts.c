/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Saves and loads the body of a fact, by the list of fields in its row of event_defs. */

#include "recording/codec.h"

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

/* Returns false if the value is too large for the field. */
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
	case FIELD_EARLIER:
		return zigzag(ev->time_ns - value);
	case FIELD_CHANGE:
		return zigzag(value - load(&codec->job_io, def, 0));
	case FIELD_STRIDE:
		value -= load(&codec->job_io, def, 0);
		return zigzag((int64_t)value >> SECTOR_BITS) | value << (64 - SECTOR_BITS);
	case FIELD_ELAPSED:
		return zigzag(value - ev->job_io->start_ns);
	default:
		return value;
	}
}

static uint64_t unpack(const struct codec *codec, const struct event *ev,
		       const struct field_def *def, uint64_t value)
{
	switch (def->kind) {
	case FIELD_EARLIER:
		return ev->time_ns - unzigzag(value);
	case FIELD_CHANGE:
		return load(&codec->job_io, def, 0) + unzigzag(value);
	case FIELD_STRIDE:
		return load(&codec->job_io, def, 0) + (value >> (64 - SECTOR_BITS)) +
		       (unzigzag(value << SECTOR_BITS >> SECTOR_BITS) << SECTOR_BITS);
	case FIELD_ELAPSED:
		return ev->job_io->start_ns + unzigzag(value);
	default:
		return value;
	}
}

static uint8_t *put_many(const void *fact, const struct field_def *def, uint8_t *out)
{
	const char *text = (const char *)fact + def->offset;
	uint64_t bias = def->kind == FIELD_SETTINGS;
	size_t count = def->kind == FIELD_TEXT ? strnlen(text, def->count - 1) : def->count;

	while (count && !(load(fact, def, count - 1) + bias))
		count--;
	out = put_varint(out, count);
	if (def->kind == FIELD_TEXT || def->kind == FIELD_TEXTS)
		return mempcpy(out, text, count);
	for (size_t i = 0; i < count; i++)
		out = put_varint(out, load(fact, def, i) + bias);
	return out;
}

/* Drops the elements that a later release has added at the end. */
static void get_many(struct cursor *in, const struct field_def *def, void *fact)
{
	bool absent = in->at == in->end;

	if (def->kind == FIELD_TEXT || def->kind == FIELD_TEXTS) {
		struct cursor text = absent ? *in : get_bytes(in, RECORD_MAX_BYTES);
		size_t room = def->count - (def->kind == FIELD_TEXT ? 1 : 2);

		memcpy((char *)fact + def->offset, text.at,
		       MIN((size_t)(text.end - text.at), room));
		return;
	}

	size_t count = absent ? 0 : get_varint(in, in->end - in->at);

	for (size_t i = 0; i < MAX(count, def->count); i++) {
		uint64_t value = (i < count ? get_varint(in, UINT64_MAX) : 0) -
				 (def->kind == FIELD_SETTINGS);

		if (i < def->count)
			in->bad |= !store(fact, def, i, value);
	}
}

static uint8_t *put_variable(const void *fact, const struct field_def *def, uint8_t *out)
{
	const void *member = (const char *)fact + def->offset;

	if (def->kind == FIELD_STRING) {
		const char *text = *(const char *const *)member;
		size_t length = strnlen(text, PATH_MAX - 1);

		return mempcpy(put_varint(out, length), text, length);
	}

	const struct number_list *list = member;
	size_t count = MIN(list->count, (size_t)MAX_LIST_ITEMS);

	out = put_varint(out, count);
	for (size_t i = 0; i < count; i++)
		out = put_varint(out, list->items[i]);
	return out;
}

/* Reads the value into `room`, and points the fact's member at it. */
static void get_variable(struct cursor *in, const struct field_def *def, void *fact,
			 union variable_field *room)
{
	void *member = (char *)fact + def->offset;
	bool absent = in->at == in->end;

	if (def->kind == FIELD_STRING) {
		struct cursor text = absent ? *in : get_bytes(in, RECORD_MAX_BYTES);
		size_t length = MIN((size_t)(text.end - text.at), sizeof(room->text) - 1);

		*(char *)mempcpy(room->text, text.at, length) = '\0';
		*(const char **)member = room->text;
		return;
	}

	size_t count = absent ? 0 : get_varint(in, in->end - in->at);

	for (size_t i = 0; i < count; i++) {
		uint64_t value = get_varint(in, UINT64_MAX);

		if (i < MAX_LIST_ITEMS)
			room->items[i] = value;
	}
	*(struct number_list *)member =
		(struct number_list){ room->items, MIN(count, (size_t)MAX_LIST_ITEMS) };
}

uint8_t *codec_encode_fact(struct codec *codec, const struct event_def *type,
			   const struct event *ev, uint8_t *out)
{
	out = put_varint(out, ev->dev);
	for (size_t i = 0; i < type->nr_fields; i++) {
		const struct field_def *def = &type->fields[i];

		if (def->kind < FIELD_TEXT)
			out = put_varint(out, pack(codec, ev, def, load(ev->fact, def, 0)));
		else if (def->kind < FIELD_STRING)
			out = put_many(ev->fact, def, out);
		else
			out = put_variable(ev->fact, def, out);
	}
	if (ev->type == EV_JOB_IO)
		codec->job_io = *ev->job_io;
	return out;
}

void codec_decode_fact(struct codec *codec, const struct event_def *type, struct cursor *in,
		       struct decoded *out)
{
	struct event *ev = &out->ev;
	void *fact = memset(out->fact, 0, type->size);
	union variable_field *room = out->variable;

	ev->dev = get_varint(in, UINT16_MAX);
	ev->fact = fact;
	for (size_t i = 0; i < type->nr_fields; i++) {
		const struct field_def *def = &type->fields[i];

		if (def->kind >= FIELD_STRING) {
			get_variable(in, def, fact, room++);
		} else if (def->kind >= FIELD_TEXT) {
			get_many(in, def, fact);
		} else if (in->at < in->end) {
			uint64_t value = get_varint(in, def->kind == FIELD_BOOL ? 1 : UINT64_MAX);

			in->bad |= !store(fact, def, 0, unpack(codec, ev, def, value));
		}
	}
	if (ev->type == EV_JOB_IO)
		memcpy(&codec->job_io, fact, sizeof(codec->job_io));
}
