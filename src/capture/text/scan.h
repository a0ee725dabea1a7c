/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Takes words and numbers from the front of a line. A line holds any bytes, and has no terminator.
 * After a failure the position is unspecified, so a caller that may try something else uses a copy.
 */
#pragma once

#include "capture/record.h"
#include "model/event.h"

#define NS_DIGITS 9

/* What is left of a line. */
struct scan {
	const char *at, *end;
};

static inline size_t scan_size(struct scan s)
{
	return s.end - s.at;
}

static inline bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static inline bool at_digit(const struct scan *s)
{
	return s->at < s->end && is_digit(*s->at);
}

/* This one moves nothing if it fails. */
static inline bool take(struct scan *s, const char *text)
{
	size_t len = strlen(text);

	if (scan_size(*s) < len || memcmp(s->at, text, len) != 0)
		return false;
	s->at += len;
	return true;
}

static inline bool scan_is(struct scan s, const char *text)
{
	return take(&s, text) && s.at == s.end;
}

/* Moves to just after the first place that holds the text. */
static inline bool skip_past(struct scan *s, const char *text)
{
	const char *found = text[1] ? memmem(s->at, scan_size(*s), text, strlen(text)) :
				      memchr(s->at, *text, scan_size(*s));

	if (found)
		s->at = found + strlen(text);
	return found;
}

/* Web pages turn blanks into no-break spaces. */
static inline void skip_blanks(struct scan *s)
{
	while (s->at < s->end) {
		if (*s->at == ' ' || *s->at == '\t' || *s->at == '\xa0')
			s->at++;
		else if (*s->at != '\xc2' || !take(s, "\xc2\xa0"))
			break;
	}
}

static inline void drop_last_blanks(struct scan *s)
{
	while (s->at < s->end && (s->end[-1] == ' ' || s->end[-1] == '\t' || s->end[-1] == '\xa0'))
		s->end -= s->end[-1] == '\xa0' && scan_size(*s) > 1 && s->end[-2] == '\xc2' ? 2 : 1;
}

static inline bool at_end(struct scan s)
{
	skip_blanks(&s);
	return s.at == s.end;
}

/* If this fails, it has skipped only blanks. */
static inline bool take_sign(struct scan *s, char sign)
{
	skip_blanks(s);
	if (s->at == s->end || *s->at != sign)
		return false;
	s->at++;
	return true;
}

static inline bool take_number(struct scan *s, uint64_t most, uint64_t *out)
{
	uint64_t value = 0;

	skip_blanks(s);
	if (!at_digit(s))
		return false;
	for (; at_digit(s); s->at++)
		if (__builtin_mul_overflow(value, 10, &value) ||
		    __builtin_add_overflow(value, *s->at - '0', &value))
			return false;
	*out = value;
	return value <= most;
}

/* 32-bit sequence numbers and errors may be printed with a sign. */
static inline bool take_signed(struct scan *s, uint32_t *out)
{
	bool negative = take_sign(s, '-');
	uint64_t value;

	if (!take_number(s, UINT32_MAX, &value))
		return false;
	*out = negative ? -value : value;
	return true;
}

/* "8,16" */
static inline bool take_device(struct scan *s, uint32_t *device)
{
	uint64_t major, minor;

	if (!take_number(s, BLK_MAX_MAJOR, &major) || !take_sign(s, ',') ||
	    !take_number(s, BLK_MAX_MINOR, &minor))
		return false;
	*device = blk_device(major, minor);
	return true;
}

/* Seconds with up to nine decimals. tick_ns is the value of the last digit. */
static inline bool take_time(struct scan *s, uint64_t *time_ns, uint32_t *tick_ns)
{
	uint64_t seconds, ns = 0;
	uint32_t tick = NS_PER_S;

	if (!take_number(s, MAX_FILE_TIME_NS / NS_PER_S / 2, &seconds) || !take(s, "."))
		return false;
	for (; tick > 1 && at_digit(s); tick /= 10)
		ns = ns * 10 + (*s->at++ - '0');
	*time_ns = seconds * NS_PER_S + ns * tick;
	*tick_ns = tick;
	return !at_digit(s);
}

static inline struct scan take_letters(struct scan *s)
{
	skip_blanks(s);

	struct scan word = { s->at, s->at };

	while (s->at < s->end && (*s->at | 0x20) >= 'a' && (*s->at | 0x20) <= 'z')
		word.end = ++s->at;
	return word;
}

/* All up to the next blank. */
static inline struct scan take_word(struct scan *s)
{
	skip_blanks(s);

	struct scan word = { s->at, s->at };

	while (s->at < s->end && *s->at != ' ' && *s->at != '\t' && *s->at != '\xc2' &&
	       *s->at != '\xa0')
		word.end = ++s->at;
	return word;
}
