/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "gen/config/setting.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "util/text.h"

int setting_expected(const struct setting_input *in, const char *what)
{
	return fail(in->err, EINVAL, "%s: %s=%.100s: expected %s", in->setting->origin,
		    in->setting->key, in->setting->value ?: "", what);
}

/* Refuses a value that fio may accept but iolat does not support. */
int setting_not_among(const struct setting_input *in, const char *names)
{
	const struct job_setting *s = in->setting;
	char nearest[MAX_OPTION_NAME];

	if (names_nearest(names, s->value, nearest))
		return fail(in->err, EINVAL,
			    "%s: the generator has no %s=%s; did you mean %s? If not, " USE_FIO,
			    s->origin, s->key, s->value, nearest);
	return fail(in->err, EINVAL,
		    "%s: the generator has no %s=%.100s; it has: %.*s. Or " USE_FIO, s->origin,
		    s->key, s->value, (int)strlen(names) - 1, names);
}

static int check_bounds(const struct setting_input *in, uint64_t value)
{
	uint64_t max = in->def->max ?: INT64_MAX;

	if (value >= in->def->min && value <= max)
		return 0;

	AUTO_FREE char *range = in->def->max ?
					xasprintf("%" PRIu64 " to %" PRIu64, in->def->min, max) :
					xasprintf("at least %" PRIu64, in->def->min);

	return setting_expected(in, range);
}

int setting_read_number(struct setting_input *in, const char *text, uint64_t *out)
{
	if (!value_number(text, &in->units, out))
		return setting_expected(in, "a whole number below 2^63, such as 16, 4k or 1.5m");
	return check_bounds(in, *out);
}

int setting_number(struct setting_input *in)
{
	return setting_read_number(in, in->text, (uint64_t *)in->field + in->dir);
}

int setting_boolean(struct setting_input *in)
{
	if (in->setting->value && !names_contain("0 1 ", in->text))
		return setting_expected(in, "0 or 1");
	*(bool *)in->field = *in->text != '0';
	return 0;
}

int setting_string(struct setting_input *in)
{
	*(const char **)in->field = in->setting->value;
	return 0;
}

int setting_choice(struct setting_input *in)
{
	char all[128] = "", *end = all;

	for (const struct choice *c = in->def->choices; c->names; c++) {
		if (names_contain(c->names, in->text)) {
			*(uint64_t *)in->field = c->value;
			return 0;
		}
		end = stpcpy(end, c->names);
	}
	return setting_not_among(in, all);
}

int setting_read_time(struct setting_input *in, const char *text, uint64_t *ns)
{
	uint64_t micros;

	/* Old versions of fio read a thinktime as they read a size, and guides still rely on it. */
	if (in->def->unit_ns == NS_PER_US && *text && strchr("kK", text[strlen(text) - 1]) &&
	    value_number(text, &in->units, &micros) && micros < INT64_MAX / NS_PER_US) {
		*ns = micros * NS_PER_US;
		notes_add(
			in->notes,
			"%s=%s is %.10g ms, as old guides mean it; today's fio drops the k and reads %.*s us",
			in->setting->key, text, micros / 1000.0, (int)strlen(text) - 1, text);
		return 0;
	}
	if (!parse_duration(text, in->def->unit_ns, ns))
		return setting_expected(in, "a time, such as 250us, 10ms, 30s or 5m");
	if (in->def->unit_ns == NS_PER_US && *ns && strchr("mM", text[strlen(text) - 1]))
		notes_add(in->notes, "%s=%s is %" PRIu64 " s: m means minutes, and ms milliseconds",
			  in->setting->key, text, (uint64_t)(*ns / NS_PER_S));
	return 0;
}

bool setting_read_decimal(const char *text, double *out)
{
	char *end;

	*out = strtod(text, &end);
	return end > text && !*end && end - text < 20 && !text[strspn(text, "0123456789.")];
}

int setting_time(struct setting_input *in)
{
	return setting_read_time(in, in->text, in->field);
}

int setting_amount(struct setting_input *in)
{
	struct amount *amount = in->field;

	*amount = (struct amount){ 0 };
	if (!strchr(in->text, '%'))
		return setting_read_number(in, in->text, &amount->bytes);
	if (!value_percent(in->text, &amount->percent))
		return setting_expected(in, "a whole 0% to 100%");
	return check_bounds(in, amount->percent);
}

int setting_read_range(struct setting_input *in, const char *text, uint64_t *low, uint64_t *high)
{
	if (!value_range(text, &in->units, low, high))
		return setting_expected(in, "a size or a range, such as 4k-64k");
	return check_bounds(in, *low) ?: check_bounds(in, *high);
}

/*
 * Parses values for read, write and trim. The last value also applies to the directions after it,
 * and an empty one changes nothing.
 */
int setting_each_direction(struct setting_input *in, int (*parse)(struct setting_input *in))
{
	char *rest = in->text;
	const char *piece = "";

	if (strchr(rest, ',') == rest + strlen(rest) - 1)
		notes_add(in->notes,
			  "%s=%s ends with a comma, which leaves writes at their default",
			  in->setting->key, rest);

	for (in->dir = 0; in->dir < NR_DIRECTIONS; in->dir++) {
		if (rest)
			piece = job_config_trim(strsep(&rest, ","));

		AUTO_FREE char *copy = in->text = xstrdup(piece);
		int ret = *copy ? parse(in) : 0;

		if (ret)
			return ret;
	}
	return rest ? setting_expected(in, "at most three values: for reads, writes and trims") : 0;
}
