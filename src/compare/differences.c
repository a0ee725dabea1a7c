/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The settings that changed between two runs, and the ways in which their loads differ. */
#include <math.h>
#include <string.h>

#include "compare/diff.h"
#include "model/op.h"
#include "util/text.h"

#define MIN_IOS 30
#define SHARE_STEP 0.1	    /* of the mix of operations */
#define SEQUENTIAL_STEP 0.3 /* of the share of sequential requests */
#define SIZE_FACTOR 1.25
#define PRESSURE_FACTOR 1.5

static void add(struct differences *list, const char *where, const char *name, const char *before,
		const char *after)
{
	list->item = xreallocarray(list->item, list->count + 1, sizeof(*list->item));
	list->item[list->count++] = (struct difference){
		xstrdup(where),
		xstrdup(name),
		{ xstrdup(before), xstrdup(after) },
	};
}

/* NULL if it is unknown, or no single value. */
static char *value_text(const json_t *value)
{
	if (json_is_string(value))
		return *json_string_value(value) ? xstrdup(json_string_value(value)) : NULL;
	if (json_is_boolean(value))
		return xstrdup(json_is_true(value) ? "1" : "0");
	return json_is_number(value) ? xasprintf("%.15g", json_number_value(value)) : NULL;
}

static void compare_member(struct differences *list, const char *where, const json_t *before,
			   const json_t *after, const char *key)
{
	AUTO_FREE char *old = value_text(json_object_get(before, key));
	AUTO_FREE char *new = value_text(json_object_get(after, key));

	if (old && new &&strcmp(old, new) != 0)
		add(list, where, key, old, new);
}

static void compare_settings(struct diff *diff, const struct pair *pair)
{
	json_t *before = run_get(pair->side[BEFORE], "settings"), *value;
	const char *key;

	json_object_foreach(before, key, value) {
		compare_member(&diff->settings, run_text(pair->side[AFTER], "name"), before,
			       run_get(pair->side[AFTER], "settings"), key);
	}
}

static bool apart(double a, double b, double factor)
{
	return a > 0 && b > 0 && (a > b * factor || b > a * factor);
}

/* As they arrived: merges and splits are the kernel's doing, and no part of the load. */
static double ios_of(const json_t *of_op)
{
	return run_number(of_op, "phases.q2c.count") ?: run_number(of_op, "requests");
}

struct load {
	double ios, of_class[NR_CLASSES], per_s, outstanding;
};

static struct load load_of(const json_t *report, const json_t *device)
{
	double duration_ns = run_number(report, "duration_ns");
	struct load load = { 0 };

	for (int op_class = 0; op_class < NR_CLASSES; op_class++) {
		load.of_class[op_class] =
			ios_of(json_object_get(run_get(device, "ops"), class_names[op_class]));
		load.ios += load.of_class[op_class];
	}
	if (duration_ns) {
		load.per_s = load.ios * NS_PER_S / duration_ns;
		load.outstanding = run_number(device, "phases.q2c.count") *
				   run_number(device, "phases.q2c.mean_ns") / duration_ns;
	}
	return load;
}

static void compare_shares(struct diff *diff, const char *where, const char *name,
			   const double part[NR_SIDES], const double whole[NR_SIDES], double step)
{
	if (whole[BEFORE] && whole[AFTER] &&
	    fabs(part[BEFORE] / whole[BEFORE] - part[AFTER] / whole[AFTER]) > step)
		add(&diff->load, where, name, text_percent(part[BEFORE], whole[BEFORE]).s,
		    text_percent(part[AFTER], whole[AFTER]).s);
}

/*
 * A slower device lowers the rate of a load that waits for it, and raises the concurrency of one
 * that does not. Only a different load moves both the same way.
 */
static void compare_pressure(struct diff *diff, const char *where, const struct load *before,
			     const struct load *after)
{
	if (!apart(before->outstanding, after->outstanding, PRESSURE_FACTOR) ||
	    !apart(before->per_s, after->per_s, SIZE_FACTOR) ||
	    (before->per_s < after->per_s) != (before->outstanding < after->outstanding))
		return;

	AUTO_FREE char *old = xasprintf("%.2f", before->outstanding);
	AUTO_FREE char *new = xasprintf("%.2f", after->outstanding);

	add(&diff->load, where, "I/Os a second", text_rate(before->per_s).s,
	    text_rate(after->per_s).s);
	add(&diff->load, where, "I/Os outstanding", old, new);
}

static void compare_device_load(struct diff *diff, const struct pair *pair)
{
	const json_t *before = pair->side[BEFORE], *after = pair->side[AFTER];
	const char *where = run_text(after, "name");
	struct load old = load_of(diff->report[BEFORE], before);
	struct load new = load_of(diff->report[AFTER], after);
	double sizes[] = { run_number(before, "bio_sizes.mean_bytes"),
			   run_number(after, "bio_sizes.mean_bytes") };

	if (MIN(old.ios, new.ios) < MIN_IOS) {
		if (MAX(old.ios, new.ios) >= 2 * MIN_IOS)
			add(&diff->load, where, "I/Os", text_rate(old.ios).s, text_rate(new.ios).s);
		return;
	}
	for (int op_class = 0; op_class < NR_CLASSES; op_class++) {
		AUTO_FREE char *name = xasprintf("%s share", class_names[op_class]);

		compare_shares(diff, where, name,
			       (double[]){ old.of_class[op_class], new.of_class[op_class] },
			       (double[]){ old.ios, new.ios }, SHARE_STEP);
	}
	if (apart(sizes[BEFORE], sizes[AFTER], SIZE_FACTOR))
		add(&diff->load, where, "mean size", text_bytes(sizes[BEFORE]).s,
		    text_bytes(sizes[AFTER]).s);
	compare_shares(diff, where, "sequential share",
		       (double[]){ run_number(before, "position.sequential"),
				   run_number(after, "position.sequential") },
		       (double[]){ run_number(before, "counts.requests"),
				   run_number(after, "counts.requests") },
		       SEQUENTIAL_STEP);
	compare_pressure(diff, where, &old, &new);
}

static void compare_jobs(struct diff *diff)
{
	static const char *const keys[] = { "engine", "depth", "threads", "direct" };
	size_t before = json_array_size(run_get(diff->report[BEFORE], "jobs"));
	size_t after = json_array_size(run_get(diff->report[AFTER], "jobs"));

	if (before && after && before != after)
		add(&diff->load, "", "jobs", text_rate(before).s, text_rate(after).s);
	for (size_t i = 0; i < diff->jobs.count; i++) {
		const struct pair *pair = &diff->jobs.pair[i];
		AUTO_FREE char *where = xasprintf("job %s", run_text(pair->side[AFTER], "name"));

		for (size_t k = 0; k < ARRAY_SIZE(keys); k++)
			compare_member(&diff->load, where, pair->side[BEFORE], pair->side[AFTER],
				       keys[k]);
	}
}

static bool is_paired(const struct diff *diff, enum side side, const json_t *device)
{
	for (size_t i = 0; i < diff->devices.count; i++)
		if (diff->devices.pair[i].side[side] == device)
			return true;
	return false;
}

static void list_unpaired(struct diff *diff, enum side side)
{
	const json_t *devices = run_get(diff->report[side], "devices");

	for (size_t i = 0; i < json_array_size(devices); i++) {
		const json_t *device = json_array_get(devices, i);
		struct short_text ios = text_rate(load_of(diff->report[side], device).ios);

		if (!is_paired(diff, side, device) && strcmp(ios.s, "0") != 0)
			add(&diff->load, run_text(device, "name"), "I/Os",
			    side == BEFORE ? ios.s : "not traced",
			    side == AFTER ? ios.s : "not traced");
	}
}

void diff_list_differences(struct diff *diff)
{
	compare_member(&diff->settings, "", diff->report[BEFORE], diff->report[AFTER], "kernel");
	compare_jobs(diff);
	for (size_t i = 0; i < diff->devices.count; i++) {
		compare_settings(diff, &diff->devices.pair[i]);
		compare_device_load(diff, &diff->devices.pair[i]);
	}
	list_unpaired(diff, BEFORE);
	list_unpaired(diff, AFTER);
}
