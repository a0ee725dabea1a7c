/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Text for people: names that may hold any bytes, and numbers with their units. */
#pragma once

#include "util/base.h"

/*
 * A copy that is valid UTF-8 and moves no cursor: control characters, direction overrides and
 * stray bytes become \xNN, and a backslash is doubled. The caller frees it.
 */
char *text_escape(const char *bytes);

/* The bytes that text_escape() made the text from. The caller frees them. */
char *text_unescape(const char *text);

/* Whether fd is a terminal that understands escape sequences. */
bool text_is_terminal(int fd);

/* Returned by value, so that a call can stand in printf's arguments: text_ns(ns).s */
struct short_text {
	char s[32];
};

struct short_text text_ns(double ns);			   /* "12.3 us": three significant digits */
struct short_text text_bytes(double bytes);		   /* "4 KiB", "1.25 GiB" */
struct short_text text_rate(double rate);		   /* "312", "85.2k" */
struct short_text text_decimal(double value);		   /* "3.97", "128" */
struct short_text text_percent(double part, double whole); /* never rounds to 0% or 100% */

/* These two parse numbers as people type them. On other text they return false and set nothing. */

/* "30", "30s", "1.5m", "250 ms", "2min". A bare number counts in bare_unit_ns. */
bool parse_duration(const char *text, uint64_t bare_unit_ns, uint64_t *ns);

/* "4096", "4k", "1.5M", "8MiB": every suffix is a power of 1024, and the result a whole number. */
bool parse_bytes(const char *text, uint64_t *bytes);
