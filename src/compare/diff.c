/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Pairs the devices and jobs of two runs, and lists how their settings and loads differ. */
#include <math.h>
#include <string.h>

#include "compare/diff.h"
#include "util/text.h"

/* The loads differ if one of these is passed. The steps are changes of a share, from 0 to 1. */
#define MIN_IOS 30
#define OP_SHARE_STEP 0.1
#define SEQUENTIAL_STEP 0.3
#define SIZE_FACTOR 1.25

/* The evidence that two devices or jobs stand for each other, from the strongest to the weakest. */
enum match {
	MATCH_NAME,
	MATCH_NUMBER,
	/* Both lie on other devices, or neither does. */
	MATCH_LAYER,
	MATCH_ORDER,
	/*
	 * A target of one run is a lower device in the other. No target was left to pair it with.
	 */
	MATCH_NAME_IN_OTHER_ROLE,
	NR_MATCHES
};

static bool matches(const struct run_subject *before, const struct run_subject *after,
		    enum match match)
{
	bool same_name = *before->name && !strcmp(before->name, after->name);

	if (match == MATCH_NAME_IN_OTHER_ROLE)
		return same_name;
	if (before->is_target != after->is_target)
		return false;
	if (match == MATCH_NAME)
		return same_name;
	if (before->is_job)
		return true;
	if (!before->is_active || !after->is_active)
		return false;
	if (match == MATCH_NUMBER)
		return !strcmp(before->dev, after->dev);
	return match == MATCH_ORDER || !before->nr_lower == !after->nr_lower;
}

/* Each kind of match pairs what the stronger ones left. The pairs keep the first run's order. */
static struct pairs pair_up(const struct run_subjects *before, const struct run_subjects *after)
{
	struct pairs pairs = { xcalloc(before->count + 1, sizeof(*pairs.pair)), 0 };
	const struct run_subject *partner[RUN_MAX_SUBJECTS] = { 0 };
	bool taken[RUN_MAX_SUBJECTS] = { 0 };

	for (enum match match = 0; match < NR_MATCHES; match++) {
		for (size_t b = 0; b < before->count; b++) {
			for (size_t a = 0; a < after->count && !partner[b]; a++) {
				if (taken[a] || !matches(&before->item[b], &after->item[a], match))
					continue;
				partner[b] = &after->item[a];
				taken[a] = true;
			}
		}
	}
	for (size_t b = 0; b < before->count; b++)
		if (partner[b])
			pairs.pair[pairs.count++] =
				(struct pair){ { &before->item[b], partner[b] } };
	return pairs;
}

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

/* A setting that only one run knows is not listed. */
static void compare_settings(struct differences *list, const char *where, const struct pair *pair)
{
	const struct run_subject *before = pair->side[BEFORE], *after = pair->side[AFTER];

	for (size_t b = 0; b < before->nr_settings; b++) {
		for (size_t a = 0; a < after->nr_settings; a++) {
			const struct run_setting *old = &before->settings[b],
						 *now = &after->settings[a];

			if (!strcmp(old->name, now->name) && strcmp(old->value, now->value) != 0)
				add(list, where, old->name, old->value, now->value);
		}
	}
}

static bool has_option(const char *options, const char *option)
{
	AUTO_FREE char *list = xasprintf(",%s,", options);
	AUTO_FREE char *item = xasprintf(",%s,", option);

	return strstr(list, item);
}

/* The options that `others` lacks, separated by commas. The caller frees the text. */
static char *options_not_in(const char *options, const char *others)
{
	AUTO_FREE char *copy = xstrdup(options);
	char *rest = copy, *text;
	size_t size;
	FILE *out = xmemstream(&text, &size);

	for (const char *option; (option = strsep(&rest, ","));)
		if (!has_option(others, option))
			fprintf(out, "%s%s", ftell(out) ? "," : "", option);
	fclose(out);
	return text;
}

static void compare_mount(struct differences *list, const struct run_mount *before,
			  const struct run_mount *after)
{
	AUTO_FREE char *removed = options_not_in(before->options, after->options);
	AUTO_FREE char *added = options_not_in(after->options, before->options);

	if (strcmp(before->type, after->type) != 0)
		add(list, after->device, "file system", before->type, after->type);
	else if (*removed || *added)
		add(list, after->device, "mount options", *removed ? removed : "(unset)",
		    *added ? added : "(unset)");
}

/* File systems are paired by the name of their device, or because each run has only one. */
static void compare_mounts(struct differences *list, const struct pair *pair)
{
	const struct run_subject *before = pair->side[BEFORE], *after = pair->side[AFTER];
	bool single = before->nr_mounts == 1 && after->nr_mounts == 1;

	for (size_t b = 0; b < before->nr_mounts; b++)
		for (size_t a = 0; a < after->nr_mounts; a++)
			if (single || !strcmp(before->mounts[b].device, after->mounts[a].device))
				compare_mount(list, &before->mounts[b], &after->mounts[a]);
}

static bool apart(double a, double b, double factor)
{
	return a > 0 && b > 0 && (a > b * factor || b > a * factor);
}

struct load {
	double ios, of_class[NR_CLASSES], per_s, outstanding;
};

/* Counts bios where the trace has them: merges and splits are the kernel's work, not the load's. */
static struct load load_of(const struct run *run, const struct run_subject *device)
{
	const struct run_latency *q2c = &device->phases[PHASE_Q2C];
	struct load load = { 0 };

	for (int op = 0; op < NR_CLASSES; op++) {
		load.of_class[op] =
			device->ops[op].phases[PHASE_Q2C].count ?: device->ops[op].divided;
		load.ios += load.of_class[op];
	}
	if (run->duration_ns) {
		load.per_s = load.ios * NS_PER_S / run->duration_ns;
		load.outstanding = (q2c->count * q2c->value_ns[STAT_MEAN] + device->throttled_ns) /
				   run->duration_ns;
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
static void compare_intensity(struct diff *diff, const char *where, const struct load *before,
			      const struct load *after)
{
	if (!apart(before->outstanding, after->outstanding, OUTSTANDING_FACTOR) ||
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
	const struct run_subject *before = pair->side[BEFORE], *after = pair->side[AFTER];
	const char *where = after->name;
	size_t earlier = diff->load.count;
	struct load old = load_of(diff->run[BEFORE], before),
		    new = load_of(diff->run[AFTER], after);

	if (MIN(old.ios, new.ios) < MIN_IOS) {
		if (MAX(old.ios, new.ios) >= 2 * MIN_IOS)
			add(&diff->load, where, "I/Os", text_rate(old.ios).s, text_rate(new.ios).s);
		return;
	}
	for (int op_class = 0; op_class < NR_CLASSES; op_class++) {
		AUTO_FREE char *name = xasprintf("%s share", class_names[op_class]);

		compare_shares(diff, where, name,
			       (double[]){ old.of_class[op_class], new.of_class[op_class] },
			       (double[]){ old.ios, new.ios }, OP_SHARE_STEP);
	}
	diff->nr_op_shares += diff->load.count - earlier;
	if (apart(before->mean_bio_bytes, after->mean_bio_bytes, SIZE_FACTOR))
		add(&diff->load, where, "mean size", text_bytes(before->mean_bio_bytes).s,
		    text_bytes(after->mean_bio_bytes).s);
	compare_shares(diff, where, "sequential share",
		       (double[]){ before->sequential, after->sequential },
		       (double[]){ before->requests, after->requests }, SEQUENTIAL_STEP);
	compare_intensity(diff, where, &old, &new);
}

static void list_unpaired(struct diff *diff, enum side side)
{
	const struct run *run = diff->run[side];

	for (size_t i = 0; i < run->devices.count; i++) {
		const struct run_subject *device = &run->devices.item[i];
		struct short_text ios = text_rate(load_of(run, device).ios);
		bool paired = false;

		for (size_t p = 0; p < diff->devices.count; p++)
			paired |= diff->devices.pair[p].side[side] == device;
		if (!paired && strcmp(ios.s, "0") != 0)
			add(&diff->load, device->name, "I/Os",
			    side == BEFORE ? ios.s : "not traced",
			    side == AFTER ? ios.s : "not traced");
	}
}

static void list_differences(struct diff *diff)
{
	const struct run *before = diff->run[BEFORE], *after = diff->run[AFTER];

	if (*before->kernel && *after->kernel && strcmp(before->kernel, after->kernel) != 0)
		add(&diff->settings, "", "kernel", before->kernel, after->kernel);
	if (before->jobs.count && after->jobs.count && before->jobs.count != after->jobs.count)
		add(&diff->load, "", "jobs", text_rate(before->jobs.count).s,
		    text_rate(after->jobs.count).s);
	for (size_t i = 0; i < diff->jobs.count; i++) {
		AUTO_FREE char *where = xasprintf("job %s", diff->jobs.pair[i].side[AFTER]->name);

		compare_settings(&diff->load, where, &diff->jobs.pair[i]);
	}
	diff->jobs_differ = diff->load.count;
	for (size_t i = 0; i < diff->devices.count; i++) {
		const struct pair *pair = &diff->devices.pair[i];

		compare_mounts(&diff->settings, pair);
		compare_settings(&diff->settings, pair->side[AFTER]->name, pair);
		compare_device_load(diff, pair);
	}
	list_unpaired(diff, BEFORE);
	list_unpaired(diff, AFTER);
}

void diff_compare(struct diff *diff)
{
	diff->devices = pair_up(&diff->run[BEFORE]->devices, &diff->run[AFTER]->devices);
	diff->jobs = pair_up(&diff->run[BEFORE]->jobs, &diff->run[AFTER]->jobs);
	list_differences(diff);
	diff_measure(diff);
	diff_judge(diff);
}

static void free_differences(struct differences *list)
{
	for (size_t i = 0; i < list->count; i++) {
		free(list->item[i].where);
		free(list->item[i].name);
		free(list->item[i].value[BEFORE]);
		free(list->item[i].value[AFTER]);
	}
	free(list->item);
}

void diff_free(struct diff *diff)
{
	free(diff->devices.pair);
	free(diff->jobs.pair);
	free(diff->tables);
	free_differences(&diff->settings);
	free_differences(&diff->load);
	free(diff->verdict.summary);
}
