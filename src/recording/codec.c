/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Encodes and decodes records. A block event has only the fields that differ from a prediction. */
#include "recording/codec.h"

/* The fields follow in this order. The commonest come first, to fit a mask of one byte. */
enum field {
	HAS_BIO = BIT(0),
	HAS_RQ = BIT(1),
	NEW_SECTOR = BIT(2),
	NEW_CPU = BIT(3),
	NEW_BYTES = BIT(4),
	LISTS_BIO = BIT(5),
	HAS_OWNER = BIT(6),
	NEW_KIND = BIT(7),
	NEW_DEV = BIT(8),
	HAS_COOKIE = BIT(9),
	NEW_OWNER = BIT(10),
	HAS_LIST = BIT(11),
	HAS_DONE = BIT(12),
	HAS_ERROR = BIT(13),
	HAS_SOURCE = BIT(14),
	HAS_MORE = BIT(15), /* a length, the owner's new file, and fields of a later release */
	ALL_FIELDS = BIT(16) - 1,
};

static bool same_owner(const struct owner *a, const struct owner *b)
{
	return a->pid == b->pid && a->tid == b->tid && a->cgroup == b->cgroup &&
	       !memcmp(a->comm, b->comm, sizeof(a->comm));
}

_Static_assert(offsetof(struct event, marks) == offsetof(struct event, type) + 3, "see kind_of()");

/* The event's type, op, flags and marks, as one number. */
static inline uint32_t kind_of(const struct event *ev)
{
	uint32_t kind;

	memcpy(&kind, (const char *)ev + offsetof(struct event, type), sizeof(kind));
	return kind;
}

/* A quick test that is true for every event with a field from NEW_KIND up, and for few others. */
static inline bool may_have_rare_fields(const struct codec *codec, const struct event *ev)
{
	return kind_of(ev) != codec->last[ev->type].usual_kind || ev->dev != codec->dev ||
	       ev->cookie || ev->error ||
	       ev->done_bytes != (ev->type == EV_COMPLETE ? ev->bytes : 0) ||
	       (ev->nr_bios && (ev->nr_bios > 1 || ev->bios[0] != ev->bio)) ||
	       (ev->owner &&
		(!same_owner(ev->owner, &codec->owner) || ev->owner->file != codec->owner.file));
}

static uint32_t choose_rare_fields(const struct codec *codec, const struct event *ev)
{
	const typeof(*codec->last) *last = &codec->last[ev->type];
	bool lists_bio = ev->nr_bios == 1 && ev->bios[0] == ev->bio;
	bool same_kind = ev->op == last->op && ev->flags == last->flags && ev->marks == last->marks;

	return (ev->nr_bios && !lists_bio ? HAS_LIST : 0) | (same_kind ? 0 : NEW_KIND) |
	       (ev->owner && !same_owner(ev->owner, &codec->owner) ? NEW_OWNER : 0) |
	       (ev->owner && ev->owner->file != codec->owner.file ? HAS_MORE : 0) |
	       (ev->dev != codec->dev ? NEW_DEV : 0) |
	       (ev->type == EV_QUEUE && ev->cookie ? HAS_COOKIE : 0) |
	       (ev->done_bytes != (ev->type == EV_COMPLETE ? ev->bytes : 0) ? HAS_DONE : 0) |
	       (ev->error ? HAS_ERROR : 0) | (event_has_source(ev->type) ? HAS_SOURCE : 0);
}

/* Predicts the bio: G repeats that of its Q, and C that of its D. A hit is saved as 0. */
static uint64_t likely_bio(const struct codec *codec, uint64_t rq)
{
	return codec->bios[rq % SECTOR_SLOTS];
}

static inline void remember_common(struct codec *codec, const struct event *ev)
{
	codec->sectors[ev->bio % SECTOR_SLOTS] = ev->sector;
	codec->bios[ev->rq % SECTOR_SLOTS] = ev->bio;
	codec->cpu = ev->cpu;
	codec->last[ev->type].bytes = ev->bytes;
}

static void remember_rare(struct codec *codec, const struct event *ev)
{
	codec->dev = ev->dev;
	codec->last[ev->type].op = ev->op;
	codec->last[ev->type].flags = ev->flags;
	codec->last[ev->type].marks = ev->marks;
}

static uint8_t *put_owner(uint8_t *out, const struct owner *owner)
{
	size_t len = strnlen(owner->comm, sizeof(owner->comm) - 1);

	out = put_varint(put_varint(put_varint(out, owner->pid), owner->tid), owner->cgroup);
	return mempcpy(put_varint(out, len), owner->comm, len);
}

static void get_owner(struct cursor *in, struct owner *owner)
{
	*owner = (struct owner){ .file = owner->file };
	owner->pid = get_varint(in, UINT32_MAX);
	owner->tid = get_varint(in, UINT32_MAX);
	owner->cgroup = get_varint(in, UINT64_MAX);

	struct cursor comm = get_bytes(in, sizeof(owner->comm) - 1);

	memcpy(owner->comm, comm.at, comm.end - comm.at);
}

static uint8_t *put_rare_fields(struct codec *codec, const struct event *ev, uint32_t fields,
				uint8_t *out)
{
	if (fields & NEW_KIND) {
		*out++ = ev->op;
		*out++ = ev->flags;
		*out++ = ev->marks;
	}
	if (fields & NEW_DEV)
		out = put_varint(out, ev->dev);
	if (fields & HAS_COOKIE) {
		out = put_varint(out, zigzag(ev->cookie - codec->cookie));
		codec->cookie = ev->cookie;
	}
	if (fields & NEW_OWNER) {
		out = put_owner(out, ev->owner);
		codec->owner = *ev->owner;
	}
	if (fields & HAS_LIST) {
		uint32_t count = MIN(ev->nr_bios, RECORD_MAX_BIOS);

		out = put_varint(out, count);
		for (uint32_t i = 0; i < count; i++)
			out = put_varint(out,
					 zigzag(ev->bios[i] - (i ? ev->bios[i - 1] : ev->bio)));
	}
	if (fields & HAS_DONE)
		out = put_varint(out, ev->done_bytes);
	if (fields & HAS_ERROR)
		out = put_varint(out, (uint32_t)ev->error);
	if (fields & HAS_SOURCE)
		out = put_varint(put_varint(put_varint(out, ev->parent), ev->from_sector),
				 ev->from_dev);
	if (fields & HAS_MORE) {
		uint8_t *length = out;

		codec->owner.file = ev->owner->file;
		out = put_varint(length + 1, ev->owner->file);
		*length = out - (length + 1);
	}
	return out;
}

static void get_rare_fields(struct codec *codec, struct cursor *in, uint32_t fields,
			    struct decoded *out)
{
	struct event *ev = &out->ev;

	if (fields & NEW_KIND) {
		ev->op = get_byte(in);
		ev->flags = get_byte(in);
		ev->marks = get_byte(in);
	}
	if (fields & NEW_DEV)
		ev->dev = get_varint(in, UINT16_MAX);
	if (fields & HAS_COOKIE)
		ev->cookie = codec->cookie += get_difference(in);
	if (fields & NEW_OWNER)
		get_owner(in, &codec->owner);
	if (fields & HAS_LIST) {
		ev->nr_bios = get_varint(in, MIN(RECORD_MAX_BIOS, in->end - in->at));
		for (uint32_t i = 0; i < ev->nr_bios; i++)
			out->bios[i] = (i ? out->bios[i - 1] : ev->bio) + get_difference(in);
	}
	if (fields & HAS_DONE)
		ev->done_bytes = get_varint(in, UINT32_MAX);
	if (fields & HAS_ERROR)
		ev->error = get_varint(in, INT32_MAX);
	if (fields & HAS_SOURCE) {
		ev->parent = get_varint(in, UINT64_MAX);
		ev->from_sector = get_varint(in, UINT64_MAX);
		ev->from_dev = get_varint(in, UINT16_MAX);
	}
	if (fields & HAS_MORE) {
		struct cursor more = get_bytes(in, RECORD_MAX_BYTES);

		codec->owner.file = get_varint(&more, UINT64_MAX);
	}
}

/* Writes the fields below NEW_KIND, and adds them to *fields. */
static __always_inline uint8_t *put_common_fields(struct codec *codec, const struct event *ev,
						  uint32_t *fields, uint8_t *restrict out)
{
	uint64_t seek = ev->sector - codec->sectors[ev->bio % SECTOR_SLOTS];

	if (likely(ev->bio)) {
		*fields |= HAS_BIO;
		out = put_varint(out, ev->bio == likely_bio(codec, ev->rq) ? 0 : ev->bio);
	}
	if (ev->rq) {
		*fields |= HAS_RQ;
		out = put_varint(out, ev->rq);
	}
	if (seek) {
		*fields |= NEW_SECTOR;
		out = put_varint(out, zigzag(seek));
	}
	if (ev->cpu != codec->cpu) {
		*fields |= NEW_CPU;
		out = put_varint(out, ev->cpu);
	}
	if (ev->bytes != codec->last[ev->type].bytes) {
		*fields |= NEW_BYTES;
		out = put_varint(out, ev->bytes);
	}
	if (ev->nr_bios && !(*fields & HAS_LIST))
		*fields |= LISTS_BIO;
	if (ev->owner)
		*fields |= HAS_OWNER;
	remember_common(codec, ev);
	return out;
}

static __attribute_noinline__ uint8_t *put_any_block_event(struct codec *codec,
							   const struct event *ev, uint8_t *out)
{
	uint32_t fields = choose_rare_fields(codec, ev);
	/* The common fields do not change the length of the mask. */
	uint8_t *end = put_common_fields(codec, ev, &fields, put_varint(out, fields));

	put_varint(out, fields);
	end = put_rare_fields(codec, ev, fields, end);
	remember_rare(codec, ev);
	/* An event with a source always has a rare field, so its kind must never match. */
	if (!event_has_source(ev->type))
		codec->last[ev->type].usual_kind = kind_of(ev);
	return end;
}

static __always_inline uint8_t *put_block_event(struct codec *codec, const struct event *ev,
						uint8_t *out)
{
	if (unlikely(may_have_rare_fields(codec, ev)))
		return put_any_block_event(codec, ev, out);

	uint32_t fields = 0;
	uint8_t *end = put_common_fields(codec, ev, &fields, out + 1);

	*out = fields;
	return end;
}

static void get_block_event(struct codec *codec, struct cursor *in, struct decoded *out)
{
	struct event *ev = &out->ev;
	const typeof(*codec->last) *last = &codec->last[ev->type];
	uint32_t fields = get_varint(in, ALL_FIELDS);

	ev->bio = fields & HAS_BIO ? get_varint(in, UINT64_MAX) : 0;
	ev->rq = fields & HAS_RQ ? get_varint(in, UINT64_MAX) : 0;
	if (fields & HAS_BIO && !ev->bio)
		ev->bio = likely_bio(codec, ev->rq);
	out->bios[0] = ev->bio;
	ev->sector = codec->sectors[ev->bio % SECTOR_SLOTS] +
		     (fields & NEW_SECTOR ? get_difference(in) : 0);
	ev->cpu = fields & NEW_CPU ? get_varint(in, UINT16_MAX) : codec->cpu;
	ev->bytes = fields & NEW_BYTES ? get_varint(in, UINT32_MAX) : last->bytes;
	ev->done_bytes = ev->type == EV_COMPLETE ? ev->bytes : 0;
	ev->bios = out->bios;
	ev->nr_bios = !!(fields & LISTS_BIO);
	ev->owner = fields & HAS_OWNER ? &codec->owner : NULL;
	ev->op = last->op;
	ev->flags = last->flags;
	ev->marks = last->marks;
	ev->dev = codec->dev;
	if (fields >= NEW_KIND) {
		get_rare_fields(codec, in, fields, out);
		remember_rare(codec, ev);
	}
	remember_common(codec, ev);
}

static __attribute_noinline__ uint8_t *put_fact(struct codec *codec, const struct event *ev,
						uint8_t *out)
{
	/* The length comes first, and most take one byte. */
	size_t size = codec_encode_fact(codec, &event_defs[ev->type], ev, out + 1) - (out + 1);
	uint8_t length[VARINT_MAX_BYTES];
	size_t length_bytes = put_varint(length, size) - length;

	if (length_bytes > 1)
		memmove(out + length_bytes, out + 1, size);
	return (uint8_t *)mempcpy(out, length, length_bytes) + size;
}

HOT uint8_t *codec_encode(struct codec *restrict codec, const struct event *restrict ev,
			  uint8_t *restrict out)
{
	*out++ = ev->type;
	out = put_varint(out, zigzag(ev->time_ns - codec->time_ns));
	codec->time_ns = ev->time_ns;
	return likely(ev->type < FIRST_FACT) ? put_block_event(codec, ev, out) :
					       put_fact(codec, ev, out);
}

void codec_decode(struct codec *codec, struct cursor *in, struct decoded *out)
{
	event_clear(&out->ev);
	out->ev.type = get_byte(in);
	out->ev.time_ns = codec->time_ns += get_difference(in);
	if (likely(out->ev.type < FIRST_FACT)) {
		get_block_event(codec, in, out);
		return;
	}

	struct cursor body = get_bytes(in, RECORD_MAX_BYTES);

	codec_decode_fact(codec, &event_defs[out->ev.type], &body, out);
	in->bad |= body.bad;
}
