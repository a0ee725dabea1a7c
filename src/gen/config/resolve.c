/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns a section into a job: defaults, inheritance, and options that depend on each other. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "gen/config/options.h"
#include "gen/engines/engine.h"
#include "util/text.h"

static void set_fio_defaults(struct job_options *job)
{
	*job = (struct job_options){
		.pattern = pattern_named("read"),
		.read_percent = 50,
		.plain_bs = { 4096, 4096, 4096 },
		.random_percent = { 100, 100, 100 },
		.sqthread_cpu = UNSET,
		.loops = 1,
		.numjobs = 1,
		.randrepeat = true,
		.randseed = UNSET,
		.think_blocks = 1,
		.depth = 1,
		.submit_batch = 1,
		.min_reap = 1,
		.nrfiles = 1,
		.allocation = ALLOCATE_NATIVE,
		.allow_file_create = true,
		.invalidate = true,
		.fadvise_hint = HINT_AS_PATTERN,
		.scramble_buffers = true,
		.compress_chunk = 512,
		.do_verify = true,
		.percentiles = { 1000000, 5000000, 10000000, 20000000, 30000000, 40000000, 50000000,
				 60000000, 70000000, 80000000, 90000000, 95000000, 99000000,
				 99500000, 99900000, 99950000, 99990000 },
		.kb_base = 1024,
	};
}

/* kb_base covers the whole section, so it goes first. */
static int apply_section(const struct job_config *config, const struct section *section,
			 struct job_options *job, struct notes *notes, struct error *err)
{
	for (int round = 0; round < 2; round++) {
		for (size_t i = 0; i < section->nr_settings; i++) {
			const struct job_setting *setting =
				&config->settings[section->first_setting + i];
			bool early = !strcmp(setting->key, "kb_base");
			int ret = early == !round ? options_apply(job, setting, notes, err) : 0;

			if (ret)
				return ret;
		}
	}
	return 0;
}

static bool needs_io_uring(const struct job_options *job)
{
	return job->fixedbufs || job->sqthread_poll || job->hipri;
}

static void apply_spec_defaults(struct job_options *job, uint64_t default_ns)
{
	bool sized = amount_given(job->size) || amount_given(job->io_size) || job->max_file_bytes;

	if (!job->engine && needs_io_uring(job))
		job->engine = &io_uring_engine;
	if (!job->engine && job->depth > 1)
		job->engine = &libaio_engine;
	if (!sized && !job->number_ios && job->loops == 1)
		job->time_based = true;
	if (job->time_based && !job->runtime_ns)
		job->runtime_ns = default_ns;
	job->wraps = job->number_ios && !sized;
}

static void adjust_depth(struct job_options *job, struct notes *notes)
{
	if (job->depth > 1 && !job->engine->submit) {
		notes_add(notes,
			  "%s does one I/O at a time, so the depth is 1, not %" PRIu64
			  "; use ioengine=libaio or io_uring, or numjobs",
			  job->engine->name, job->depth);
		job->depth = 1;
	} else if (job->depth > 1 && job_does(job, DIR_TRIM)) {
		notes_add(notes,
			  "a trim is a blocking call, so the depth is 1, not %" PRIu64
			  "; use numjobs",
			  job->depth);
		job->depth = 1;
	} else if (job->depth > 1 && job->engine == &libaio_engine && !job->direct) {
		notes_add(notes,
			  "without direct=1, libaio finishes each I/O inside the submit call");
	} else if (job->depth > 1 && job->engine == &posixaio_engine) {
		notes_add(
			notes,
			"posixaio does a file's I/Os one at a time, so a greater depth only makes them wait; use ioengine=libaio or io_uring");
	}
	job->depth_low = MIN(job->depth_low ?: job->depth, job->depth);
	job->submit_batch = MIN(job->submit_batch ?: job->depth, job->depth);
	job->polls = !job->min_reap && !job->max_reap;
	job->min_reap = MIN(job->min_reap, job->depth);
	job->max_reap = MIN(MAX(job->max_reap, MAX(job->min_reap, 1)), job->depth);
}

static void adjust_randomness(struct job_options *job)
{
	if (!job->pattern->random)
		job->distribution.kind = DISTRIBUTION_EVEN;
	/* A shift register gives every block once, with or without a map. */
	job->norandommap &= !job->lfsr;
	job->norandommap |= job->distribution.kind != DISTRIBUTION_EVEN;
}

static void adjust_placement(struct job_options *job, struct notes *notes)
{
	if (!CPU_COUNT(&job->node_cpus))
		return;
	if (CPU_COUNT(&job->cpus))
		notes_add(notes, "numa_cpu_nodes overrides cpus_allowed and cpumask, as in fio");
	job->cpus = job->node_cpus;
	job->split_cpus = false;
}

static void adjust_steady_state(struct job_options *job, struct notes *notes)
{
	struct steady_options *steady = &job->steady;

	if (steady->given != !!steady->duration_ns)
		notes_add(notes,
			  "steadystate and steadystate_duration have no effect without each other");
	steady->given &= !!steady->duration_ns;
	if (steady->given && job->runtime_ns &&
	    job->runtime_ns < steady->ramp_ns + steady->duration_ns)
		notes_add(notes, "job %s ends after %s, before its steady state can be judged",
			  job->name, text_ns(job->runtime_ns).s);
}

static void adjust_options(struct job_options *job, struct notes *notes)
{
	job->engine = job->engine ?: &psync_engine;
	adjust_depth(job, notes);
	adjust_randomness(job);
	adjust_placement(job, notes);
	adjust_steady_state(job, notes);

	for (enum direction dir = 0; dir < NR_DIRECTIONS; dir++) {
		struct block_sizes *bs = &job->bs[dir];

		if (!bs->max)
			bs->min = bs->max = job->plain_bs[dir];
		/* The random map cannot track I/Os that start between block boundaries. */
		if (job->align[dir] && job->align[dir] != bs->min && job_does(job, dir) &&
		    job->pattern->random && !job->norandommap) {
			notes_add(notes, "ba differs from the block size, so norandommap is on");
			job->norandommap = true;
		}
		job->align[dir] = job->align[dir] ?: bs->min;
		if (job_does(job, dir)) {
			job->min_bs = MIN(job->min_bs ?: bs->min, bs->min);
			job->max_bs = MAX(job->max_bs, bs->max);
		}
	}
	if (job->time_based && !job->runtime_ns) {
		notes_add(notes, "time_based needs a runtime; %s runs once", job->name);
		job->time_based = false;
	}
	if (job->time_based && job->number_ios) {
		notes_add(notes, "number_ios has no effect on a time_based job, as in fio");
		job->number_ios = 0;
	}
	job->wraps |= job->time_based;
	job->think_spin_ns = MIN(job->think_spin_ns, job->think_ns);
	if (job->compress_percent) {
		job->refill_buffers |= !job->refill_given;
		job->scramble_buffers = false;
	}
	if (job->create_on_open && !job_does(job, DIR_READ))
		job->allocation = ALLOCATE_NONE;
	if (job->file_service == SERVICE_SEQUENTIAL)
		job->openfiles = 1;
}

static int check_machine(const struct job_options *job, struct error *err)
{
	double memory = (double)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
	double buffers = job_does(job, DIR_TRIM) ? 0 : (double)job->depth * job->max_bs;
	double wanted = (buffers + job->lockmem) * job->numjobs;
	long nr_cpus = sysconf(_SC_NPROCESSORS_CONF);

	if (wanted > memory * 0.9)
		return fail(
			err, ENOMEM,
			"job %s needs %s of memory for numjobs x (bs x iodepth + lockmem), and the machine has %s",
			job->name, text_bytes(wanted).s, text_bytes(memory).s);
	for (long cpu = nr_cpus; CPU_COUNT(&job->cpus) && cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &job->cpus))
			return fail(err, EINVAL, "job %s asks for CPU %ld, and the last one is %ld",
				    job->name, cpu, nr_cpus - 1);
	return 0;
}

static int check(const struct job_options *job, struct error *err)
{
	if (job->readonly && (job_modifies(job) || job->unlink))
		return fail(err, EINVAL, "job %s would change its target, and readonly forbids it",
			    job->name);
	if ((job->fixedbufs || job->sqthread_poll) && job->engine != &io_uring_engine)
		return fail(err, EINVAL, "job %s: %s needs ioengine=io_uring", job->name,
			    job->fixedbufs ? "fixedbufs" : "sqthread_poll");
	if (job->hipri && job->engine != &io_uring_engine && job->engine != &pvsync2_engine)
		return fail(err, EINVAL, "job %s: hipri needs ioengine=io_uring or pvsync2",
			    job->name);
	if (job->hipri && job->engine == &io_uring_engine && !job->direct)
		return fail(err, EINVAL, "job %s: hipri with io_uring needs direct=1", job->name);
	if (job->verify && job_does(job, DIR_TRIM))
		return fail(err, EINVAL, "job %s: a trim leaves nothing to verify", job->name);
	return check_machine(job, err);
}

static bool overrides(const struct job_config *config, const char *key)
{
	const struct section *section = &config->overrides;

	for (size_t i = 0; i < section->nr_settings; i++)
		if (!strcmp(config->settings[section->first_setting + i].key, key))
			return true;
	return false;
}

static int apply_overrides(const struct job_config *config, bool spec, struct job_options *job,
			   struct notes *notes, struct error *err)
{
	int ret = apply_section(config, &config->overrides, job, notes, err);

	/* bsrange and bssplit would win over bs. */
	if (overrides(config, "bs"))
		memset(job->bs, 0, sizeof(job->bs));
	if (!ret && overrides(config, "rwmixread") && powerof2(job->pattern->directions))
		return fail(err, EINVAL,
			    "job %s has rw=%s, so its rwmixread cannot vary; use randrw or rw",
			    job->name, job->pattern->name);
	if (ret || !overrides(config, "qd"))
		return ret;
	/* Every depth is measured with one engine, depth 1 too. */
	if (spec && !job->engine && !needs_io_uring(job))
		job->engine = &libaio_engine;
	if (job_does(job, DIR_TRIM) || (job->engine ? !job->engine->submit : !spec))
		return fail(err, EINVAL,
			    "job %s does one I/O at a time, so its depth cannot vary; vary numjobs",
			    job->name);
	return 0;
}

int options_resolve(const struct job_config *config, const struct section *section,
		    uint64_t default_ns, struct job_options *job, struct notes *notes,
		    struct error *err)
{
	int ret = 0;

	set_fio_defaults(job);
	job->direct = section->spec;
	for (const struct section *s = config->sections; !ret && s <= section; s++) {
		if (s != section && !(s->global && s->source == section->source))
			continue;
		job->name = s->name; /* a name is not inherited */
		ret = apply_section(config, s, job, notes, err);
	}
	ret = ret ?: apply_overrides(config, section->spec, job, notes, err);
	if (ret)
		return ret;
	job->file_stem = section->spec ? job->name : section->name;
	job->stonewall |= section->waits;
	job->loops = job->loops ?: 1;
	if (section->spec && !job->read_iolog)
		apply_spec_defaults(job, default_ns);
	adjust_options(job, notes);
	options_note_differences(job, section->spec, notes);
	return check(job, err);
}
