/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "util/text.h"

#include <ctype.h>
#include <math.h>
#include <strings.h>

/* The length of the printable UTF-8 character at s, or 0. */
static size_t printable_length(const unsigned char *s)
{
	static const uint32_t least[] = { [2] = 0xa0, [3] = 0x800, [4] = 0x10000 };

	if (s[0] < 0x80)
		return s[0] >= ' ' && s[0] != 0x7f;
	if (s[0] < 0xc0 || s[0] > 0xf4)
		return 0;

	size_t len = s[0] < 0xe0 ? 2 : s[0] < 0xf0 ? 3 : 4;
	uint32_t c = s[0] & (0x7fU >> len);

	for (size_t i = 1; i < len; i++) {
		if ((s[i] & 0xc0) != 0x80)
			return 0;
		c = c << 6 | (s[i] & 0x3f);
	}
	bool surrogate = c >= 0xd800 && c <= 0xdfff;
	bool reorders = (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);

	return c < least[len] || c > 0x10ffff || surrogate || reorders ? 0 : len;
}

char *text_escape(const char *bytes)
{
	char *copy = xcalloc(strlen(bytes) + 1, 4), *out = copy;

	for (const unsigned char *s = (const unsigned char *)bytes; *s;) {
		size_t len = printable_length(s);

		if (!len) {
			out += sprintf(out, "\\x%02x", *s++);
			continue;
		}
		if (*s == '\\')
			*out++ = '\\';
		out = mempcpy(out, s, len);
		s += len;
	}
	return copy;
}

char *text_unescape(const char *text)
{
	char *bytes = xstrdup(text), *out = bytes;

	while (*text) {
		bool is_byte = !strncmp(text, "\\x", 2) && isxdigit((unsigned char)text[2]) &&
			       isxdigit((unsigned char)text[3]);

		if (is_byte) {
			*out++ = (char)strtoul((char[]){ text[2], text[3], '\0' }, NULL, 16);
			text += 4;
		} else {
			text += !strncmp(text, "\\\\", 2);
			*out++ = *text++;
		}
	}
	*out = '\0';
	return bytes;
}

bool text_is_terminal(int fd)
{
	const char *term = getenv("TERM");

	return isatty(fd) && !(term && !strcmp(term, "dumb"));
}

static struct short_text scaled(double value, double step, const char *const *units, bool trim)
{
	struct short_text text;

	for (; units[1] && value >= step - 0.5; units++)
		value /= step;

	int decimals = value >= 99.95 || (trim && value == floor(value)) ? 0 :
		       value >= 9.995					 ? 1 :
									   2;

	snprintf(text.s, sizeof(text.s), "%.*f%s", decimals, value, *units);
	return text;
}

struct short_text text_ns(double ns)
{
	static const char *const units[] = { " ns", " us", " ms", " s", NULL };

	return scaled(round(ns), 1000, units, round(ns) < 1000);
}

struct short_text text_bytes(double bytes)
{
	static const char *const units[] = { " B", " KiB", " MiB", " GiB", " TiB", " PiB", NULL };

	return scaled(bytes, 1024, units, true);
}

struct short_text text_rate(double rate)
{
	static const char *const units[] = { "", "k", "M", "G", NULL };

	return scaled(rate, 1000, units, rate == 0);
}

struct short_text text_percent(double part, double whole)
{
	double percent = whole > 0 ? 100 * part / whole : 0;
	struct short_text text;

	if (percent > 0 && percent < 0.05)
		return (struct short_text){ "<0.1%" };
	if (part < whole && percent >= 99.95)
		return (struct short_text){ ">99.9%" };
	snprintf(text.s, sizeof(text.s), "%.*f%%", part > 0 && part < whole, percent);
	return text;
}

struct short_text text_decimal(double value)
{
	struct short_text text;

	snprintf(text.s, sizeof(text.s), "%.*f", value < 100 ? 2 : 0, value);
	return text;
}

struct unit {
	const char *names; /* each followed by a space */
	uint64_t scale;
};

static uint64_t find_scale(const char *suffix, const struct unit *units)
{
	size_t len = strlen(suffix);

	for (; units->names; units++)
		for (const char *name = units->names; *name; name = strchr(name, ' ') + 1)
			if (!strncasecmp(name, suffix, len) && name[len] == ' ')
				return units->scale;
	return 0;
}

/* In integers, so that 0.1s is exactly 100 ms. */
static bool parse_scaled(const char *text, const struct unit *units, uint64_t bare, uint64_t *out)
{
	unsigned __int128 value = 0;
	uint64_t divisor = 1;
	bool fraction = false;
	int digits = 0;

	for (; isdigit((unsigned char)*text) || (*text == '.' && !fraction); text++) {
		if (*text == '.') {
			fraction = true;
			continue;
		}
		if (++digits > 19)
			return false;
		value = value * 10 + (*text - '0');
		divisor *= fraction ? 10 : 1;
	}
	text += strspn(text, " ");

	uint64_t scale = *text ? find_scale(text, units) : bare;

	value *= scale;
	if (!digits || !scale || value % divisor || value / divisor > INT64_MAX)
		return false;
	*out = value / divisor;
	return true;
}

bool parse_duration(const char *text, uint64_t bare_unit_ns, uint64_t *ns)
{
	static const struct unit units[] = {
		{ "ns nsec ", 1 },
		{ "us usec \u00b5s ", NS_PER_US },
		{ "ms msec ", NS_PER_MS },
		{ "s sec secs second seconds ", NS_PER_S },
		{ "m min mins minute minutes ", 60 * NS_PER_S },
		{ "h hr hour hours ", 3600 * NS_PER_S },
		{ "d day days ", 86400 * NS_PER_S },
		{ 0 },
	};

	return parse_scaled(text, units, bare_unit_ns, ns);
}

bool parse_bytes(const char *text, uint64_t *bytes)
{
	static const struct unit units[] = {
		{ "b ", 1 },
		{ "k kb ki kib ", 1ULL << 10 },
		{ "m mb mi mib ", 1ULL << 20 },
		{ "g gb gi gib ", 1ULL << 30 },
		{ "t tb ti tib ", 1ULL << 40 },
		{ "p pb pi pib ", 1ULL << 50 },
		{ 0 },
	};

	return parse_scaled(text, units, 1, bytes);
}
