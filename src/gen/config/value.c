/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "gen/config/value.h"

#include <ctype.h>
#include <string.h>

#include "util/text.h"

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"

struct scanner {
	const char *at;
	struct value_units *units;
	int depth;
};

static bool take(struct scanner *s, const char *word)
{
	s->at += strspn(s->at, " \t");
	if (strncasecmp(s->at, word, strlen(word)) != 0)
		return false;
	s->at += strlen(word);
	return true;
}

static uint64_t scan_scale(struct scanner *s)
{
	static const char prefixes[] = "kmgtp";

	if (take(s, "b"))
		return 1;

	const char *prefix = *s->at ? strchr(prefixes, tolower((unsigned char)*s->at)) : NULL;
	uint64_t base = s->units->kb_base, scale = 1;

	if (!prefix)
		return 1;
	s->at++;
	if (take(s, "ib")) {
		base = base == 1024 ? 1000 : 1024;
		s->units->met_decimal_iec |= base == 1000;
	} else if (!take(s, "b")) {
		take(s, "i");
	}
	for (const char *p = prefixes; p <= prefix; p++)
		scale *= base;
	return scale;
}

static bool scan_literal(struct scanner *s, int64_t *out)
{
	bool hex = take(s, "0x");
	size_t len = strspn(s->at, hex ? HEX_DIGITS : DIGITS ".");
	char digits[24] = "";
	uint64_t value;

	if (!len || len >= sizeof(digits))
		return false;
	memcpy(digits, s->at, len);
	s->at += len;
	if (hex)
		return !__builtin_mul_overflow(strtoull(digits, NULL, 16), scan_scale(s), out);
	/* parse_duration() multiplies a decimal by a unit exactly, which is what a size needs. */
	if (!parse_duration(digits, scan_scale(s), &value))
		return false;
	*out = value;
	return true;
}

static bool scan_sum(struct scanner *s, int64_t *out);

static bool scan_factor(struct scanner *s, int64_t *out)
{
	if (take(s, "(")) {
		bool ok = ++s->depth <= MAX_VALUE_NESTING && scan_sum(s, out) && take(s, ")");

		s->depth--;
		return ok;
	}
	if (take(s, "$pagesize"))
		*out = sysconf(_SC_PAGESIZE);
	else if (take(s, "$mb_memory"))
		*out = sysconf(_SC_PHYS_PAGES) * (int64_t)sysconf(_SC_PAGESIZE) >> 20;
	else if (take(s, "$ncpus"))
		*out = sysconf(_SC_NPROCESSORS_ONLN);
	else
		return scan_literal(s, out);
	return true;
}

static bool scan_product(struct scanner *s, int64_t *out)
{
	bool ok = scan_factor(s, out);

	for (int64_t next; ok;) {
		if (take(s, "*"))
			ok = scan_factor(s, &next) && !__builtin_mul_overflow(*out, next, out);
		else if (!take(s, "/"))
			break;
		else if ((ok = scan_factor(s, &next) && next))
			*out /= next;
	}
	return ok;
}

/* A minus needs parentheses around it; elsewhere it makes a range. Nothing is ever negative. */
static bool scan_sum(struct scanner *s, int64_t *out)
{
	bool ok = scan_product(s, out);

	for (int64_t next; ok;) {
		if (take(s, "+"))
			ok = scan_product(s, &next) && !__builtin_add_overflow(*out, next, out);
		else if (s->depth && take(s, "-"))
			ok = scan_product(s, &next) && (*out -= next) >= 0;
		else
			break;
	}
	return ok;
}

bool value_number(const char *text, struct value_units *units, uint64_t *out)
{
	struct scanner s = { text, units, 0 };
	int64_t value;

	if (!scan_sum(&s, &value) || *s.at)
		return false;
	*out = value;
	return true;
}

bool value_range(const char *text, struct value_units *units, uint64_t *low, uint64_t *high)
{
	struct scanner s = { text, units, 0 };
	int64_t first, second;

	if (!scan_sum(&s, &first))
		return false;
	second = first;
	if (((take(&s, "-") || take(&s, ":")) && !scan_sum(&s, &second)) || *s.at)
		return false;
	*low = MIN(first, second);
	*high = MAX(first, second);
	return true;
}

bool value_percent(const char *text, unsigned int *percent)
{
	size_t len = strspn(text, DIGITS);
	const char *sign = text + len + strspn(text + len, " ");

	if (!len || len > 3 || (strcmp(sign, "%") != 0 && strcmp(sign, "%%") != 0))
		return false;
	*percent = strtoul(text, NULL, 10);
	return *percent <= 100;
}

static size_t quoted_bytes(const char **text, uint8_t *out, size_t room)
{
	const char *start = *text + 1, *end = strchr(start, '"');

	if (!end || (size_t)(end - start) > room)
		return 0;
	memcpy(out, start, end - start);
	*text = end + 1;
	return end - start;
}

/* In the order written. An odd first digit is a byte of its own. */
static size_t hex_bytes(const char **text, uint8_t *out, size_t room)
{
	const char *digits = *text + 2;
	size_t len = strspn(digits, HEX_DIGITS), count = 0;

	if (len && tolower((unsigned char)digits[len]) == 'x' && digits[len - 1] == '0')
		len--; /* that 0 starts the next number */
	if ((len + 1) / 2 > room)
		return 0;
	*text = digits + len;
	for (size_t step = 2 - len % 2; digits < *text; digits += step, step = 2) {
		char pair[3] = { digits[0], step == 2 ? digits[1] : '\0' };

		out[count++] = strtoul(pair, NULL, 16);
	}
	return count;
}

/* Lowest byte first, and only as many as the number needs. */
static size_t decimal_bytes(const char **text, uint8_t *out, size_t room)
{
	char *end;
	long long number = strtoll(*text, &end, 10);
	uint32_t bits = number;
	size_t count = 0;

	if (end == *text || number < INT32_MIN || number > INT32_MAX || room < sizeof(bits))
		return 0;
	*text = end;
	do
		out[count++] = bits;
	while (bits >>= 8);
	return count;
}

size_t value_bytes(const char *text, uint8_t *out, size_t room)
{
	size_t used = 0;

	while (*text) {
		size_t len = *text == '"' ? quoted_bytes(&text, out + used, room - used) :
			     !strncasecmp(text, "0x", 2) ?
					    hex_bytes(&text, out + used, room - used) :
					    decimal_bytes(&text, out + used, room - used);

		if (!len)
			return 0;
		used += len;
	}
	return used;
}
