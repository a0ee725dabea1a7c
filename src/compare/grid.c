/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From the words of --vary to the points of a sweep. */
#include <errno.h>
#include <string.h>

#include "compare/sweep.h"
#include "util/parse.h"

const char *const sweep_key_names[NR_SWEEP_KEYS] = { "scheduler", "bs", "numjobs", "qd" };

static enum sweep_key find_key(const char *name)
{
	enum sweep_key key = 0;

	if (!strcmp(name, "iodepth"))
		return VARY_QD;
	while (key < NR_SWEEP_KEYS && strcmp(name, sweep_key_names[key]) != 0)
		key++;
	return key;
}

static int parse_value(enum sweep_key key, const char *text, struct sweep_value *value,
		       struct error *err)
{
	const char *allowed =
		key == VARY_SCHEDULER ? "abcdefghijklmnopqrstuvwxyz0123456789-_" : "0123456789";
	bool valid = *text && strlen(text) < sizeof(value->text) &&
		     (key == VARY_BS || !text[strspn(text, allowed)]);

	if (valid && key != VARY_SCHEDULER)
		valid = parse_bytes(text, &value->number) && value->number;
	if (!valid)
		return fail(err, EINVAL, "--vary %s: '%s' is not %s", sweep_key_names[key], text,
			    key == VARY_SCHEDULER ? "the name of a scheduler" :
			    key == VARY_BS	  ? "a size such as 4k" :
						    "a number above zero");
	snprintf(value->text, sizeof(value->text), "%s", text);
	return 0;
}

static int add_value(struct sweep_axis *axis, enum sweep_key key, const char *text,
		     struct error *err)
{
	struct sweep_value value = { 0 };
	size_t at = axis->count;
	int ret = parse_value(key, text, &value, err);

	if (ret)
		return ret;
	if (axis->count == MAX_SWEEP_POINTS)
		return fail(err, E2BIG, "a sweep has at most %d points", MAX_SWEEP_POINTS);
	for (size_t i = 0; i < axis->count; i++)
		if (value.number ? axis->values[i].number == value.number :
				   !strcmp(axis->values[i].text, text))
			return fail(err, EINVAL, "--vary %s has %s twice", sweep_key_names[key],
				    text);
	for (; at && axis->values[at - 1].number > value.number; at--)
		axis->values[at] = axis->values[at - 1];
	axis->values[at] = value;
	axis->count++;
	return 0;
}

static int add_axis(struct sweep *sweep, const char *word, struct error *err)
{
	AUTO_FREE char *copy = xstrdup(word);
	char *rest = copy;
	enum sweep_key key = find_key(strsep(&rest, "="));
	int ret = 0;

	if (key == NR_SWEEP_KEYS || !rest)
		return fail(
			err, EINVAL,
			"--vary takes qd, bs, numjobs or scheduler with values, as in qd=1,4,16; "
			"not '%s'",
			word);
	if (sweep->axes[key].count)
		return fail(err, EINVAL, "--vary %s is given twice", sweep_key_names[key]);
	while (rest && !ret)
		ret = add_value(&sweep->axes[key], key, strsep(&rest, ","), err);
	sweep->inner = MAX(sweep->inner, key);
	sweep->nr_points *= sweep->axes[key].count;
	return ret;
}

int sweep_plan(struct sweep *sweep, const char *const *words, size_t count, struct error *err)
{
	int ret = count ? 0 : fail(err, EINVAL, "sweep needs --vary, such as --vary qd=1,2,4,8,16");

	sweep->nr_points = 1;
	for (size_t i = 0; i < count && !ret; i++)
		ret = add_axis(sweep, words[i], err);
	if (!ret && sweep->nr_points > MAX_SWEEP_POINTS)
		return fail(err, E2BIG, "a sweep has at most %d points, and this one has %zu",
			    MAX_SWEEP_POINTS, sweep->nr_points);
	return ret;
}

const struct sweep_value *sweep_value_at(const struct sweep *sweep, size_t point,
					 enum sweep_key key)
{
	const struct sweep_axis *axis = &sweep->axes[key];

	for (enum sweep_key inner = key + 1; inner < NR_SWEEP_KEYS; inner++)
		point /= sweep->axes[inner].count ?: 1;
	return axis->count ? &axis->values[point % axis->count] : NULL;
}

char *sweep_describe(const struct sweep *sweep, size_t point, enum sweep_key end)
{
	char *text;
	size_t size;
	FILE *out = xmemstream(&text, &size);

	for (enum sweep_key key = 0; key < end; key++) {
		const struct sweep_value *value = sweep_value_at(sweep, point, key);

		if (value)
			fprintf(out, "%s%s=%s", ftell(out) ? " " : "", sweep_key_names[key],
				value->text);
	}
	fclose(out);
	return text;
}
