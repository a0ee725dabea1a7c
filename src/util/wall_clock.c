/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "util/wall_clock.h"

#include <ctype.h>

#define S_PER_DAY 86400
/* In the year 2286. A larger number of nanoseconds would come close to overflowing. */
#define MAX_UNIX_S 9999999999LL

struct wall_parts {
	char date[16], time[16], zone[16];
};

static struct wall_parts split(uint64_t unix_ns)
{
	time_t seconds = unix_ns / NS_PER_S;
	struct wall_parts parts = { .zone = "UTC" };
	struct tm local;

	localtime_r(&seconds, &local);
	strftime(parts.date, sizeof(parts.date), "%F", &local);

	size_t len = strftime(parts.time, sizeof(parts.time), "%T", &local);

	snprintf(parts.time + len, sizeof(parts.time) - len, ".%03llu",
		 unix_ns % NS_PER_S / NS_PER_MS);
	if (local.tm_gmtoff)
		strftime(parts.zone, sizeof(parts.zone), "%z", &local);
	return parts;
}

struct wall_text wall_text(uint64_t unix_ns)
{
	struct wall_parts at = split(unix_ns);
	struct wall_text text;

	snprintf(text.s, sizeof(text.s), "%s %s %s", at.date, at.time, at.zone);
	return text;
}

struct wall_text wall_text_range(uint64_t from_unix_ns, uint64_t until_unix_ns)
{
	struct wall_parts from = split(from_unix_ns), until = split(until_unix_ns);
	struct wall_text text;

	if (!strcmp(from.date, until.date) && !strcmp(from.zone, until.zone))
		snprintf(text.s, sizeof(text.s), "%s %s to %s %s", from.date, from.time, until.time,
			 from.zone);
	else
		snprintf(text.s, sizeof(text.s), "%.32s to %.32s", wall_text(from_unix_ns).s,
			 wall_text(until_unix_ns).s);
	return text;
}

/* Each ends with the minutes. Seconds, their fraction and a zone may follow. */
static const struct form_def {
	const char *format;
	enum wall_repeat repeat;
} form_defs[] = {
	{ "%Y-%m-%d %H:%M", WALL_ONCE }, { "%Y-%m-%dT%H:%M", WALL_ONCE },
	{ "%Y/%m/%d %H:%M", WALL_ONCE }, { "%b %d %H:%M", WALL_YEARLY },
	{ "%H:%M", WALL_DAILY },
};

/* Java's and Python's logs put a comma before the fraction. */
static const char *parse_fraction(const char *at, struct wall_time *time)
{
	if ((*at != '.' && *at != ',') || !isdigit((unsigned char)at[1]))
		return at;
	at++;
	for (uint64_t unit_ns = NS_PER_S / 10; isdigit((unsigned char)*at); unit_ns /= 10)
		time->fraction_ns += (*at++ - '0') * unit_ns;
	return at;
}

static bool parse_unix_time(const char *digits, struct wall_time *time)
{
	char *end;
	time_t seconds = strtoll(digits, &end, 10);

	return isdigit((unsigned char)*digits) && seconds <= MAX_UNIX_S &&
	       !*parse_fraction(end, time) && gmtime_r(&seconds, &time->fields);
}

static bool parse_zone(const char *at, struct wall_time *time)
{
	struct tm zone = { 0 };

	at += strspn(at, " ");

	const char *end = strptime(at, "%z", &zone);

	time->utc_offset_s = zone.tm_gmtoff;
	if ((end && !*end) || !strcasecmp(at, "UTC") || !strcasecmp(at, "GMT"))
		return true;
	time->is_local = true;
	time->zone_name = *at ? at : NULL;
	while (isalpha((unsigned char)*at))
		at++;
	return !*at;
}

static bool parse_form(const char *text, const struct form_def *form, struct wall_time *time)
{
	*time = (struct wall_time){ .text = text,
				    .precision_ns = 60 * NS_PER_S,
				    .repeat = form->repeat };

	const char *at = strptime(text, form->format, &time->fields);

	if (at && *at == ':') {
		time->precision_ns = NS_PER_S;
		at = strptime(at, ":%S", &time->fields);
		at = at ? parse_fraction(at, time) : NULL;
	}
	return at && parse_zone(at, time);
}

/* A name such as CST or IST belongs to several zones, so only those of local time are taken. */
static bool is_local_zone(const char *name)
{
	tzset();
	return !strcasecmp(name, tzname[0]) || !strcasecmp(name, tzname[1]);
}

int wall_time_parse(const char *text, struct wall_time *time, struct error *err)
{
	*time = (struct wall_time){ .text = text, .precision_ns = NS_PER_S };

	bool parsed = *text == '@' && parse_unix_time(text + 1, time);

	for (size_t i = 0; i < ARRAY_SIZE(form_defs) && !parsed; i++)
		parsed = parse_form(text, &form_defs[i], time);
	if (!parsed)
		return fail(
			err, EINVAL,
			"'%s' is not a time, such as 2.5s, 14:03:07, '2026-12-26 14:03:07.123 UTC' "
			"or @1766757787",
			text);
	if (time->zone_name && !is_local_zone(time->zone_name))
		return fail(err, EINVAL,
			    "'%s' is ambiguous: %s is not the local time zone; give a 24-hour time "
			    "with UTC or an offset such as +01:00, or set TZ",
			    text, time->zone_name);

	/* timegm() turns a day that the month lacks into one of the next month. */
	struct tm normal = time->fields;

	timegm(&normal);
	if (time->repeat == WALL_ONCE && normal.tm_mon != time->fields.tm_mon)
		return fail(err, EINVAL, "'%s': there is no such date", text);
	return 0;
}

/* Returns 0 if the clock never shows these fields, as when daylight saving time skips an hour. */
static uint64_t to_unix_ns(const struct wall_time *time, struct tm fields, bool is_dst)
{
	struct tm normal = fields;

	normal.tm_isdst = is_dst;

	time_t seconds = time->is_local ? mktime(&normal) : timegm(&normal) - time->utc_offset_s;

	if (seconds <= 0 || seconds > MAX_UNIX_S || normal.tm_mday != fields.tm_mday ||
	    normal.tm_hour != fields.tm_hour || normal.tm_min != fields.tm_min ||
	    (time->zone_name && strcasecmp(time->zone_name, normal.tm_zone) != 0))
		return 0;
	return seconds * NS_PER_S + time->fraction_ns;
}

uint64_t wall_time_next(const struct wall_time *time, uint64_t from_unix_ns)
{
	uint64_t first_ns = 0;

	/* The date in any zone is within a day of that in UTC. */
	for (int step = -1; step <= 2; step++) {
		time_t near = from_unix_ns / NS_PER_S;
		struct tm fields = time->fields, date;

		near += time->repeat == WALL_DAILY ? step * S_PER_DAY : 0;
		gmtime_r(&near, &date);
		if (time->repeat == WALL_YEARLY)
			fields.tm_year = date.tm_year + step;
		if (time->repeat == WALL_DAILY) {
			fields.tm_year = date.tm_year;
			fields.tm_mon = date.tm_mon;
			fields.tm_mday = date.tm_mday;
		}
		for (int is_dst = 0; is_dst <= 1; is_dst++) {
			uint64_t unix_ns = to_unix_ns(time, fields, is_dst);

			if (unix_ns && unix_ns >= from_unix_ns)
				first_ns = MIN(first_ns ?: unix_ns, unix_ns);
		}
	}
	return first_ns;
}
