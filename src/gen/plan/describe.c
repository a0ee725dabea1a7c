/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Resolved jobs in words: one line for the report, and everything for --dry-run. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "gen/data.h"
#include "gen/engines/engine.h"
#include "gen/plan/plan.h"
#include "gen/replay/replay.h"
#include "util/text.h"

#define LISTED_EXTENTS 4

static const char *const direction_names[NR_DIRECTIONS] = { "read", "write", "trim" };

/* A list of phrases that are separated by commas. */
struct phrases {
	char s[2048];
};

static PRINTF(3, 4) void add(struct phrases *list, bool wanted, const char *fmt, ...)
{
	size_t used = strlen(list->s);
	va_list args;

	if (!wanted || used + 3 > sizeof(list->s))
		return;
	if (used)
		used = stpcpy(list->s + used, ", ") - list->s;
	va_start(args, fmt);
	vsnprintf(list->s + used, sizeof(list->s) - used, fmt, args);
	va_end(args);
}

/* Sizes are never rounded, so that 4000 is not shown as 4 KiB. */
static struct short_text exact_bytes(uint64_t bytes)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	struct short_text text;
	size_t unit = 0;

	for (; bytes && bytes % 1024 == 0; bytes /= 1024)
		unit++;
	snprintf(text.s, sizeof(text.s), "%" PRIu64 " %s", bytes, units[unit]);
	return text;
}

static void add_sizes(struct phrases *list, const char *whose, const struct block_sizes *bs)
{
	const char *gap = *whose ? " " : "";

	if (bs->min == bs->max)
		add(list, true, "%s%sbs %s", whose, gap, exact_bytes(bs->min).s);
	else if (!bs->nr_splits)
		add(list, true, "%s%sbs %s to %s", whose, gap, exact_bytes(bs->min).s,
		    exact_bytes(bs->max).s);
	for (uint32_t i = 0; bs->min != bs->max && i < bs->nr_splits; i++)
		add(list, true, "%s%s%s%s (%.3g%%)", i ? "" : whose, i ? "" : gap, i ? "" : "bs ",
		    exact_bytes(bs->splits[i].bytes).s, bs->splits[i].percent);
}

static void add_shape(struct phrases *list, const struct job_options *job)
{
	add(list, job->skip_bytes, "skips %s", exact_bytes(job->skip_bytes).s);
	add(list, job->ios_per_seek > 1, "seeks every %" PRIu64, job->ios_per_seek);
	for (enum direction dir = 0; job->pattern->random && dir < NR_DIRECTIONS; dir++)
		add(list, job_does(job, dir) && job->random_percent[dir] < 100,
		    "%ss %" PRIu64 "%% random", direction_names[dir], job->random_percent[dir]);
	add(list, job->distribution.kind, "%.40s", job->distribution.text);
}

static void add_load(struct phrases *list, const struct job_options *job)
{
	bool mixed = job_does(job, DIR_READ) && job_does(job, DIR_WRITE);
	const struct block_sizes *read = &job->bs[DIR_READ], *write = &job->bs[DIR_WRITE];
	bool apart = mixed && (read->min != write->min || read->max != write->max);

	add(list, true, "%s", job->pattern->name);
	add(list, job_modifies(job) && job->pattern->directions & BIT(DIR_READ),
	    "%" PRIu64 "%% reads", job->read_percent);
	for (enum direction dir = 0; dir < NR_DIRECTIONS; dir++)
		if (job_does(job, dir) && (apart || !mixed || dir == DIR_READ))
			add_sizes(list, apart ? direction_names[dir] : "", &job->bs[dir]);
	add_shape(list, job);
	add(list, true, "%s, depth %" PRIu64, job->engine->name, job->depth);
	add(list, job->numjobs > 1, "%" PRIu64 " threads", job->numjobs);
	add(list, true, job->direct ? "direct" : "buffered");
}

static void add_pace(struct phrases *list, const struct job_options *job)
{
	static const char *const classes[] = { "", "real-time", "best-effort", "idle" };
	size_t before = strlen(list->s);

	for (enum direction dir = 0; dir < NR_DIRECTIONS; dir++) {
		add(list, job_does(job, dir) && job->rate[dir], "%ss at most %s/s",
		    direction_names[dir], exact_bytes(job->rate[dir]).s);
		add(list, job_does(job, dir) && job->rate_iops[dir], "%ss at most %" PRIu64 " IOPS",
		    direction_names[dir], job->rate_iops[dir]);
	}
	add(list, job->poisson && list->s[before], "at random times");
	add(list, job->think_ns, "thinktime %s every %" PRIu64, text_ns(job->think_ns).s,
	    job->think_blocks);
	add(list, job->fsync && job_modifies(job), "fsync every %" PRIu64, job->fsync);
	add(list, job->fdatasync && job_modifies(job), "fdatasync every %" PRIu64, job->fdatasync);
	add(list, job->sync_flags, job->sync_flags == O_DSYNC ? "O_DSYNC" : "O_SYNC");
	add(list, job->io_class, "I/O priority %s %" PRIu64, classes[job->io_class], job->io_level);
	add(list, job->hipri, "polled");
	add(list, job->verify, "verify %s", job->verify ? job->verify->name : "");
}

static void list_settings(char *list, size_t size, const struct job_config *config,
			  const struct section *section)
{
	size_t used = 0;

	while (list[used])
		used += strlen(list + used) + 1;
	for (size_t i = 0; i < section->nr_settings; i++) {
		const struct job_setting *s = &config->settings[section->first_setting + i];

		if (s->value && used + strlen(s->key) + strlen(s->value) + 3 <= size)
			used += sprintf(list + used, "%s=%s", s->key, s->value) + 1;
	}
}

void plan_summarize(struct job *job, const struct job_config *config, const struct section *section)
{
	const struct job_options *options = &job->options;
	struct job_info *info = &job->info;
	struct phrases summary = { "" };

	add_load(&summary, options);
	add_pace(&summary, options);
	snprintf(info->summary, sizeof(info->summary), "%.255s", summary.s);
	snprintf(info->name, sizeof(info->name), "%s", options->name);
	snprintf(info->engine, sizeof(info->engine), "%s", options->engine->name);
	info->depth = options->depth;
	info->async = options->engine->async;
	info->direct = options->direct && !options->engine->maps;
	info->group_reporting = options->group_reporting;
	memcpy(info->percentiles, options->percentiles, sizeof(info->percentiles));

	info->on_devices = true;
	for (size_t i = 0; i < info->nr_clones; i++)
		for (size_t j = 0; j < job->clones[i].nr_extents; j++)
			info->on_devices &= job->clones[i].extents[j].target->kind == TARGET_DEVICE;

	for (const struct section *s = config->sections; s < section; s++)
		if (s->global && s->source == section->source)
			list_settings(info->global_options, sizeof(info->global_options), config,
				      s);
	list_settings(info->own_options, sizeof(info->own_options), config, section);
}

static void add_length(struct phrases *list, const struct job *job)
{
	const struct job_options *o = &job->options;
	uint64_t amount = job->clones[0].amount_bytes;

	add(list, job->waits_for, "after the jobs before its stonewall");
	add(list, o->max_delay_ns && o->min_delay_ns == o->max_delay_ns, "after a delay of %s",
	    text_ns(o->max_delay_ns).s);
	add(list, o->min_delay_ns != o->max_delay_ns, "after a delay of %s to %s",
	    text_ns(o->min_delay_ns).s, text_ns(o->max_delay_ns).s);
	add(list, o->ramp_ns, "%s of ramp", text_ns(o->ramp_ns).s);
	add(list, !o->wraps && !amount, "once over the region");
	add(list, !o->wraps && amount, "%s", exact_bytes(amount).s);
	add(list, o->number_ios, "%s%" PRIu64 " I/Os", o->wraps && !o->time_based ? "" : "at most ",
	    o->number_ios);
	add(list, !o->time_based && o->loops > 1, "%" PRIu64 " times", o->loops);
	add(list, o->runtime_ns, "for %s%s", o->time_based ? "" : "at most ",
	    text_ns(o->runtime_ns).s);
	add(list, o->steady.given, "or until steady for %s", text_ns(o->steady.duration_ns).s);
	add(list, o->exitall, "exitall");
}

static void add_details(struct phrases *list, const struct job_options *job)
{
	bool writes = job_does(job, DIR_WRITE);

	add(list, job->pattern->random,
	    job->norandommap || job_follows_on(job) ? "blocks may repeat" :
						      "each block once a pass");
	add(list, job->submit_batch > 1, "submits %" PRIu64 " at once", job->submit_batch);
	add(list, job->min_reap != 1 || job->max_reap != 1, "reaps %" PRIu64 " to %" PRIu64,
	    job->min_reap, job->max_reap);
	add(list, job->depth_low < job->depth, "drains to %" PRIu64, job->depth_low);
	add(list, job->fixedbufs, "fixedbufs");
	add(list, job->sqthread_poll, "sqthread_poll");
	add(list, job->think_spin_ns, "spins %s of each pause", text_ns(job->think_spin_ns).s);
	add(list, writes && job->compress_percent, "data %" PRIu64 "%% compressible",
	    job->compress_percent);
	add(list, writes && !job->compress_percent, "writes %s",
	    job->pattern_len	? "a pattern" :
	    job->zero_buffers	? "zeros" :
	    job->refill_buffers ? "fresh random data" :
				  "random data");
	add(list, writes && job->end_fsync, "end_fsync");
	add(list, writes && job->fsync_on_close, "fsync_on_close");
	add(list, job->openfiles, "%" PRIu64 " files open at once", job->openfiles);
	add(list, CPU_COUNT(&job->cpus), "%s %d CPUs", job->split_cpus ? "split over" : "on",
	    CPU_COUNT(&job->cpus));
	add(list, CPU_COUNT(&job->memory_nodes), "memory from %d NUMA nodes",
	    CPU_COUNT(&job->memory_nodes));
	add(list, job->nice, "nice %+d", job->nice);
	add(list, job->lockmem, "locks %s", exact_bytes(job->lockmem).s);
}

static void print_extents(const struct job *job, FILE *out)
{
	static const char *const kinds[] = { "device", "file", "new file" };
	size_t count = 0;

	for (const struct clone *c = job->clones; c < job->clones + job->info.nr_clones; c++) {
		if (c > job->clones &&
		    !memcmp(c->extents, c[-1].extents, c->nr_extents * sizeof(*c->extents)))
			continue;
		for (const struct extent *e = c->extents; e < c->extents + c->nr_extents; e++) {
			if (count++ >= LISTED_EXTENTS)
				continue;

			AUTO_FREE char *path = text_escape(e->target->path);

			fprintf(out, "  target   %s (%s%s): %s from offset %s\n", path,
				kinds[e->target->kind],
				e->target->unlink ? ", deleted afterwards" : "",
				exact_bytes(e->end - e->start).s, exact_bytes(e->start).s);
		}
	}
	if (count > LISTED_EXTENTS)
		fprintf(out, "           and %zu more\n", count - LISTED_EXTENTS);
}

void plan_describe(const struct plan *plan, FILE *out)
{
	for (const struct job *job = plan->jobs; job < plan->jobs + plan->nr_jobs; job++) {
		if (job->replay) {
			fputs(job > plan->jobs ? "\n" : "", out);
			replay_describe(job, out);
			continue;
		}

		AUTO_FREE char *name = text_escape(job->options.name);
		struct phrases load = { "" }, pace = { "" }, length = { "" }, details = { "" };

		add_load(&load, &job->options);
		add_pace(&pace, &job->options);
		add_length(&length, job);
		add_details(&details, &job->options);
		fprintf(out, "%sjob %s, group %u\n  load     %s\n", job > plan->jobs ? "\n" : "",
			name, job->info.group, load.s);
		if (*pace.s)
			fprintf(out, "  with     %s\n", pace.s);
		print_extents(job, out);
		fprintf(out, "  runs     %s\n", length.s);
		if (*details.s)
			fprintf(out, "  details  %s\n", details.s);
	}
}
