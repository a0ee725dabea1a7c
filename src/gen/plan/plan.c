/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "gen/plan/plan.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/random.h>

#include "gen/data.h"
#include "gen/engines/engine.h"
#include "gen/replay/replay.h"
#include "util/clock.h"
#include "util/random.h"
#include "util/text.h"

/*
 * Counts the names in a list such as "a:b\:c". Unless out is NULL, it also stores a copy of the
 * name with index `wanted` there.
 */
static size_t list_names(const char *list, size_t wanted, char **out)
{
	char *end = out ? *out = xcalloc(strlen(list) + 1, 1) : NULL;
	size_t count = 0;

	for (bool in_name = false; *list; list++) {
		if (*list == ':') {
			in_name = false;
			continue;
		}
		count += !in_name;
		in_name = true;
		list += list[0] == '\\' && list[1] == ':';
		if (end && count == wanted + 1)
			*end++ = *list;
	}
	return count;
}

/*
 * Expands filename_format. A slash in the job's name becomes an underscore, so that the name cannot
 * lead out of the folder.
 */
static char *generated_name(const struct clone *clone, size_t file, bool keep_slashes)
{
	const struct job_options *job = &clone->job->options;
	const char *format = job->filename_format ?: "$jobname.$jobnum.$filenum";
	char name[PATH_MAX + 1];
	size_t used = 0;

	while (*format && used < PATH_MAX) {
		size_t room = sizeof(name) - used, from = used;
		bool literal = false;

		if (!strncasecmp(format, "$jobname", 8)) {
			used += snprintf(name + used, room, "%s", job->file_stem);
			format += 8;
		} else if (!strncasecmp(format, "$jobnum", 7)) {
			used += snprintf(name + used, room, "%u", clone->index);
			format += 7;
		} else if (!strncasecmp(format, "$filenum", 8)) {
			used += snprintf(name + used, room, "%zu", file);
			format += 8;
		} else {
			name[used++] = *format++;
			literal = true;
		}
		used = MIN(used, PATH_MAX); /* too long for the kernel, which will say so */
		for (; from < used && !(literal && keep_slashes); from++)
			if (name[from] == '/')
				name[from] = '_';
	}
	name[used] = '\0';
	return xstrdup(name);
}

static char *path_of(const struct clone *clone, size_t file, const char *target_folder)
{
	const struct job_options *job = &clone->job->options;
	AUTO_FREE char *name = NULL, *listed = NULL;
	size_t nr_folders = job->directory ? list_names(job->directory, 0, NULL) : 0;

	if (job->filename && !target_folder)
		list_names(job->filename, file, &name);
	else
		name = generated_name(clone, file, !target_folder);
	if (nr_folders)
		list_names(job->directory, clone->index % nr_folders, &listed);

	const char *folder = target_folder ?: listed;

	if (!folder)
		return xstrdup(name);
	return xasprintf("%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/", name);
}

/* Finds the clone's targets, and leaves the bounds of its extents at 0. */
static int name_files(struct plan *plan, struct clone *clone, const char *target, struct error *err)
{
	const struct job_options *job = &clone->job->options;
	struct stat st;
	bool in_folder = target && !stat(target, &st) && S_ISDIR(st.st_mode);
	bool named = target ? !in_folder : job->filename != NULL;
	size_t count = !named ? job->nrfiles : target ? 1 : list_names(job->filename, 0, NULL);

	if (!count)
		return fail(err, EINVAL, "job %s: filename names no file", job->name);
	if ((plan->nr_extents += count) > MAX_FILES)
		return fail(err, E2BIG,
			    "job %s: more than %d files, counted over all jobs and clones",
			    job->name, MAX_FILES);

	clone->extents = xcalloc(count, sizeof(struct extent));
	for (; clone->nr_extents < count; clone->nr_extents++) {
		struct target **found = &clone->extents[clone->nr_extents].target;
		AUTO_FREE char *path = target && named ? xstrdup(target) :
							 path_of(clone, clone->nr_extents, target);
		int ret = targets_add(&plan->targets, path, found, err);

		if (ret)
			return ret;
		(*found)->named |= named;
	}
	return 0;
}

static uint64_t amount_of(struct amount amount, uint64_t whole)
{
	return amount.percent ? (unsigned __int128)whole * amount.percent / 100 : amount.bytes;
}

/* An offset that is given as a percentage is rounded up to a whole block. */
static uint64_t offset_of(struct amount amount, uint64_t whole, uint32_t block)
{
	return amount.percent ? roundup(amount_of(amount, whole), block) : amount.bytes;
}

static uint64_t size_share(const struct clone *clone, uint64_t whole)
{
	struct amount size = clone->job->options.size;

	return size.percent ? amount_of(size, whole) : size.bytes / clone->nr_extents;
}

static uint64_t file_size(const struct clone *clone, size_t file, uint64_t present)
{
	const struct job_options *job = &clone->job->options;
	uint64_t low = job->min_file_bytes, high = job->max_file_bytes;
	uint64_t random = random_derive(clone->number, file);

	if (present >= low && present <= high)
		return present;

	uint64_t bytes = low + random_below(&random, high - low + 1);

	return MAX(low, bytes - bytes % job->min_bs);
}

static int place_extent(const struct clone *clone, size_t file, struct notes *notes,
			struct error *err)
{
	const struct job_options *job = &clone->job->options;
	struct extent *extent = &clone->extents[file];
	const struct target *t = extent->target;
	uint64_t present = MAX(t->bytes, t->end); /* an earlier job may be about to make it */
	uint64_t whole = job->max_file_bytes ? file_size(clone, file, present) :
					       (present ?: size_share(clone, 0));

	if (!whole && !job->size.bytes)
		return fail(err, EINVAL, "%s %s; give size= to have job %s make a file of it",
			    t->path, t->kind == TARGET_NEW ? "does not exist" : "is empty",
			    job->name);
	if (!present && (job->offset.percent || job->size.percent))
		notes_add(
			notes,
			"for a new file, a percentage is of the size that the job gives it; fio starts such a file at offset 0, and makes only its share");

	unsigned __int128 start = offset_of(job->offset, whole, job->min_bs) +
				  (unsigned __int128)clone->index *
					  offset_of(job->offset_increment, whole, job->min_bs);
	bool sized = !job->max_file_bytes && amount_given(job->size);
	unsigned __int128 end = sized ? start + size_share(clone, whole) : whole;

	/* As in fio, a size in bytes extends a file, and a percentage does not. */
	bool stops = t->kind == TARGET_DEVICE || job->size.percent;

	if (job->size.percent && t->kind != TARGET_DEVICE)
		end = MIN(end, whole);
	if (t->kind == TARGET_DEVICE && end > t->bytes) {
		if (start < t->bytes)
			notes_add(notes, "%s has only %s, so a larger size stops there", t->path,
				  text_bytes(t->bytes).s);
		end = t->bytes;
	}
	if (end > INT64_MAX)
		return fail(err, EINVAL, "job %s: offset and size reach beyond 2^63", job->name);
	if (start && start >= end && (!sized || stops))
		return fail(err, EINVAL, "job %s would start at %s, and %s ends at %s", job->name,
			    text_bytes(start).s, t->path, text_bytes(end).s);
	extent->start = start;
	extent->end = end;
	return 0;
}

static int check_multiple(const struct job_options *job, const struct target *t, const char *what,
			  uint64_t value, struct error *err)
{
	uint64_t page = sysconf(_SC_PAGESIZE);
	bool trims = job_does(job, DIR_TRIM);

	if (job->direct && job->engine->maps && !trims && value % page)
		return fail(err, EINVAL,
			    "job %s: %s %" PRIu64 " is not a multiple of the %" PRIu64
			    "-byte page, as mmap with direct=1 needs",
			    job->name, what, value, page);
	if ((trims || (job->direct && !job->engine->maps)) && value % t->block_bytes)
		return fail(err, EINVAL,
			    "job %s: %s %" PRIu64
			    " is not a multiple of the %u-byte block size of %s, as %s needs",
			    job->name, what, value, t->block_bytes, t->path,
			    trims ? "a trim" : "direct I/O");
	if (job->verify && value % VERIFY_UNIT_BYTES)
		return fail(err, EINVAL,
			    "job %s: %s %" PRIu64 " is not a multiple of %u, as verify needs",
			    job->name, what, value, VERIFY_UNIT_BYTES);
	return 0;
}

static int check_sizes(const struct job_options *job, const struct extent *extent,
		       enum direction dir, struct error *err)
{
	const struct block_sizes *bs = &job->bs[dir];
	const struct target *t = extent->target;
	int ret = check_multiple(job, t, "bs", bs->min, err) ?:
			  check_multiple(job, t, "ba", job->align[dir], err);

	for (uint32_t i = 0; !ret && i < bs->nr_splits; i++)
		ret = check_multiple(job, t, "bs", bs->splits[i].bytes, err);
	if (!ret && extent->end - extent->start < bs->min)
		return fail(err, EINVAL, "job %s has %s of %s, less than one block of %s",
			    job->name, text_bytes(extent->end - extent->start).s, t->path,
			    text_bytes(bs->min).s);
	return ret;
}

static int check_zones(const struct job_options *job, const struct extent *extent,
		       struct error *err)
{
	const struct distribution *spread = &job->distribution;
	uint64_t end = spread->kind == DISTRIBUTION_ZONED_ABS ?
			       spread->zones[spread->nr_zones - 1].end :
			       0;

	if (end > extent->end - extent->start)
		return fail(err, EINVAL, "job %s has zones of %s in all, and only %s of %s",
			    job->name, text_bytes(end).s, text_bytes(extent->end - extent->start).s,
			    extent->target->path);
	return 0;
}

static int check_extent(const struct job_options *job, const struct extent *extent,
			struct error *err)
{
	const struct target *t = extent->target;

	if (t->kind == TARGET_NEW && (!job->allow_file_create || job->readonly))
		return fail(err, ENOENT, "%s does not exist, and job %s may not create it", t->path,
			    job->name);
	if (job->readonly && extent->end > t->bytes)
		return fail(err, EINVAL,
			    "%s is too short for job %s, and readonly forbids extending it",
			    t->path, job->name);
	if (job_does(job, DIR_TRIM) && t->kind != TARGET_DEVICE)
		return fail(err, EINVAL, "job %s trims, and %s is not a block device", job->name,
			    t->path);
	if (job->direct && !job->engine->maps && !t->block_bytes)
		return fail(err, EINVAL, "%s: its file system has no direct I/O; use direct=0",
			    t->path);

	int ret = check_multiple(job, t, "offset", extent->start, err)		   ?:
			  check_multiple(job, t, "the skip", job->skip_bytes, err) ?:
			  check_zones(job, extent, err);

	for (enum direction dir = 0; !ret && dir < NR_DIRECTIONS; dir++)
		if (job_does(job, dir) && !job->read_iolog)
			ret = check_sizes(job, extent, dir, err);
	return ret;
}

static void record_needs(const struct job_options *job, const struct extent *extent,
			 struct notes *notes)
{
	struct target *t = extent->target;

	if (t->kind == TARGET_FILE && job_does(job, DIR_READ) && !t->nr_writers &&
	    target_first_hole(t) < MIN(extent->end, t->bytes))
		notes_add(notes,
			  "%s has parts that were never written; reading them reaches no device",
			  t->path);

	t->lazy = job->create_on_open && (t->lazy || !t->layout);
	t->layout = t->layout ?: job;
	t->nr_writers += job_modifies(job);
	t->unlink |= job->unlink && t->kind != TARGET_DEVICE;
	t->end = MAX(t->end, extent->end);
	if (job_does(job, DIR_READ) || job->overwrite)
		t->fill_end = MAX(t->fill_end, extent->end);
	if (job->engine->maps)
		t->size_end = MAX(t->size_end, extent->end);
}

static int plan_clone(struct plan *plan, struct clone *clone, const char *target,
		      struct notes *notes, struct error *err)
{
	const struct job_options *job = &clone->job->options;
	int ret = name_files(plan, clone, target, err);
	uint64_t total = 0;

	for (size_t i = 0; !ret && i < clone->nr_extents; i++) {
		const struct extent *extent = &clone->extents[i];

		ret = place_extent(clone, i, notes, err) ?: check_extent(job, extent, err);
		if (!ret)
			record_needs(job, extent, notes);
		total = MIN(total + (extent->end - extent->start), INT64_MAX);
	}

	clone->amount_bytes = amount_of(job->io_size, total);
	if (!clone->amount_bytes && job->max_file_bytes && amount_of(job->size, total) < total)
		clone->amount_bytes = amount_of(job->size, total);

	uint64_t seed = job->randseed != UNSET ? job->randseed : job->randrepeat ? 0 : plan->nonce;

	clone->seed = random_derive(seed, clone->number);
	return ret;
}

static int plan_job(struct plan *plan, struct job *job, const char *target, struct notes *notes,
		    struct error *err)
{
	const struct job_options *options = &job->options;
	const struct job *previous = job == plan->jobs ? NULL : job - 1;

	if (plan->nr_clones + options->numjobs > MAX_CLONES)
		return fail(err, E2BIG, "job %s: numjobs adds up to more than %d", options->name,
			    MAX_CLONES);
	if (previous) {
		job->waits_for = options->stonewall ? plan->nr_clones : previous->waits_for;
		job->info.group = previous->info.group + (options->stonewall || options->new_group);
	}
	job->info.id = job - plan->jobs;
	job->clones = xcalloc(options->numjobs, sizeof(struct clone));

	int ret = 0;

	for (size_t i = 0; !ret && i < options->numjobs; i++) {
		struct clone *clone = &job->clones[job->info.nr_clones++];

		*clone = (struct clone){ .job = job, .index = i, .number = plan->nr_clones++ };
		ret = plan_clone(plan, clone, target, notes, err);
	}
	return ret;
}

static int plan_replay(struct plan *plan, struct job *job, const struct job_config *config,
		       const struct section *section, const char *target, struct notes *notes,
		       struct error *err)
{
	int ret = replay_open(job, plan->replay_inputs, &target, notes, err) ?:
			  plan_job(plan, job, target, notes, err);

	if (ret)
		return ret;
	plan_summarize(job, config, section);
	return replay_fit_target(job, notes, err);
}

int plan_build(struct plan *plan, const struct job_config *config, const char *target,
	       uint64_t default_ns, struct notes *notes, struct error *err)
{
	if (getrandom(&plan->nonce, sizeof(plan->nonce), GRND_NONBLOCK) < 0)
		plan->nonce = random_derive(clock_now_ns(), getpid());
	plan->jobs = xcalloc(config->nr_jobs + 1, sizeof(struct job));

	for (size_t i = 0; i < config->nr_sections; i++) {
		const struct section *section = &config->sections[i];

		if (section->global &&
		    (i + 1 == config->nr_sections || section[1].source != section->source))
			notes_add(notes,
				  "%s: no job follows this global section, so it does nothing",
				  section->origin);
		if (section->global)
			continue;

		struct job *job = &plan->jobs[plan->nr_jobs++];
		int ret = options_resolve(config, section, default_ns, &job->options, notes, err);

		if (!ret && job->options.read_iolog)
			ret = plan_replay(plan, job, config, section, target, notes, err);
		if (ret)
			return ret;
		if (job->replay)
			continue;
		if (section->spec && !target && !job->options.filename && !job->options.directory)
			return fail(err, EINVAL,
				    "--gen needs a TARGET: a device, a file or a folder");
		if ((ret = plan_job(plan, job, target, notes, err)))
			return ret;
		plan_summarize(job, config, section);
	}
	return replay_check_traces(plan, err);
}

void plan_free(struct plan *plan)
{
	for (struct job *job = plan->jobs; job && job < plan->jobs + plan->nr_jobs; job++) {
		for (size_t i = 0; i < job->info.nr_clones; i++)
			free(job->clones[i].extents);
		free(job->clones);
		replay_free(job->replay);
	}
	free(plan->jobs);
	targets_free(&plan->targets);
	*plan = (struct plan){ 0 };
}
