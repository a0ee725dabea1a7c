/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The options of a job, with fio's names and fio's meanings. */
#pragma once

#include <sched.h>

#include "gen/config/job_config.h"
#include "model/job.h"

#define MAX_OPTION_NAME 48
#define MAX_DEPTH 32768
#define MAX_BLOCK_BYTES (1U << 30)
#define MAX_SIZE_SPLITS 64
#define MAX_ZONES 64
#define MAX_STEADY_SECONDS 86400
#define MAX_PATTERN_BYTES 512
#define MAX_FILES 65536 /* of all clones of all jobs */

#define UNSET UINT64_MAX
#define USE_FIO "trace fio itself: iolat DEV -- fio ..."

enum direction {
	DIR_READ,
	DIR_WRITE,
	DIR_TRIM,
	NR_DIRECTIONS
};

struct pattern_def {
	const char *name;
	unsigned int directions; /* BIT(direction) for each */
	bool random;
};

/* A job uses one size, or any multiple of min up to max, or a weighted choice among splits. */
struct block_sizes {
	uint32_t min, max, nr_splits;
	struct size_split {
		uint32_t bytes;
		double percent;
	} splits[MAX_SIZE_SPLITS];
};

/* A number of bytes, or a percentage of the target. */
struct amount {
	uint64_t bytes;
	unsigned int percent;
};

static inline bool amount_given(struct amount amount)
{
	return amount.bytes || amount.percent;
}

/* How often each block of a random job is chosen. */
struct distribution {
	enum distribution_kind {
		DISTRIBUTION_EVEN,
		DISTRIBUTION_ZIPF,
		DISTRIBUTION_PARETO,
		DISTRIBUTION_NORMAL,
		DISTRIBUTION_ZONED,
		DISTRIBUTION_ZONED_ABS,
	} kind;
	const char *text; /* as it was written */
	double parameter;
	double centre; /* of the most popular block, from 0 to 1; negative for anywhere */
	size_t nr_zones;
	struct zone {
		uint64_t percent; /* of the I/Os */
		uint64_t end;	  /* in percent of the region, or for zoned_abs in bytes */
	} zones[MAX_ZONES];
};

struct steady_options {
	bool given, of_bytes, of_slope, in_percent;
	double limit;
	uint64_t duration_ns, ramp_ns;
};

/* The jobs that exitall ends when one has finished. */
enum exit_scope {
	EXIT_GROUP,
	EXIT_STONEWALL,
	EXIT_ALL,
};

/* The kernel's numbers. */
enum io_class {
	IO_CLASS_NONE,
	IO_CLASS_REAL_TIME,
	IO_CLASS_BEST_EFFORT,
	IO_CLASS_IDLE,
};

enum idle_profile_kind {
	IDLE_PROFILE_NONE,
	IDLE_PROFILE_SYSTEM,
	IDLE_PROFILE_EACH_CPU,
};

enum allocation {
	ALLOCATE_NONE,
	ALLOCATE_NATIVE,
	ALLOCATE_POSIX,
	ALLOCATE_KEEP,
	ALLOCATE_TRUNCATE,
};

enum access_hint {
	HINT_NONE,
	HINT_AS_PATTERN,
	HINT_RANDOM,
	HINT_SEQUENTIAL,
};

enum file_service {
	SERVICE_ROUND_ROBIN,
	SERVICE_SEQUENTIAL,
};

/* Strings belong to the job_config. Every number is a uint64_t, so that the table can set it. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the order is for the reader */
struct job_options {
	const char *file_stem; /* $jobname: as in fio, the section's name even if name= is given */
	const char *name, *filename, *directory, *filename_format;
	const struct pattern_def *pattern;
	uint64_t read_percent;
	/* From rw=NAME:N. A sequential job skips bytes; a random one does N I/Os after each seek.
	 */
	uint64_t skip_bytes, ios_per_seek;
	uint64_t repeats_offset;
	uint64_t random_percent[NR_DIRECTIONS];
	uint64_t lfsr;

	struct block_sizes bs[NR_DIRECTIONS];
	uint64_t plain_bs[NR_DIRECTIONS]; /* from bs=, which bsrange and bssplit override */
	uint64_t align[NR_DIRECTIONS];
	/* The smallest and the largest I/O, over the directions that the job does. */
	uint32_t min_bs, max_bs;

	struct amount size, io_size, offset, offset_increment;
	uint64_t min_file_bytes, max_file_bytes;
	uint64_t number_ios, loops, numjobs;
	/* It repeats its region until the runtime, or a SPEC's number_ios, is used up. */
	bool wraps;
	bool norandommap, randrepeat;
	uint64_t randseed;

	uint64_t runtime_ns, ramp_ns, min_delay_ns, max_delay_ns;
	bool time_based, stonewall, new_group, exitall;
	uint64_t exit_scope, poisson;
	uint64_t rate[NR_DIRECTIONS], rate_iops[NR_DIRECTIONS];
	uint64_t think_ns, think_spin_ns, think_blocks, think_on_issue;

	const struct engine *engine;
	uint64_t depth, depth_low, submit_batch, min_reap, max_reap;
	bool polls; /* reaps after every submission, without waiting */
	bool direct, fixedbufs, sqthread_poll, hipri;
	uint64_t sqthread_cpu;
	uint64_t sync_flags; /* for open() */
	uint64_t fsync, fdatasync;
	bool end_fsync, fsync_on_close;

	uint64_t nrfiles, openfiles, file_service, allocation;
	bool overwrite, unlink, create_on_open, allow_file_create, invalidate;
	uint64_t fadvise_hint;

	bool zero_buffers, refill_buffers, scramble_buffers;
	bool refill_given;
	uint64_t compress_percent, compress_chunk;
	size_t pattern_len;
	uint8_t pattern_bytes[MAX_PATTERN_BYTES];
	const struct checksum *verify;
	bool do_verify;

	cpu_set_t cpus; /* empty: any */
	uint64_t split_cpus, lockmem;
	cpu_set_t node_cpus; /* from numa_cpu_nodes, which overrides the list of CPUs */
	uint64_t memory_policy;
	cpu_set_t memory_nodes; /* a bit for each NUMA node */
	uint64_t io_class, io_level;
	int nice;

	struct distribution distribution;
	struct steady_options steady;
	uint64_t idle_profile;

	const char *read_iolog, *replay_redirect;
	uint64_t replay_time_scale; /* in percent of the original's speed; 0 if it is not given */
	bool replay_no_stall;

	bool group_reporting, readonly;
	uint32_t percentiles[MAX_JOB_PERCENTILES];
	uint64_t kb_base;
};

/* Messages for standard error, without duplicates. Starts zeroed. */
struct notes {
	char *lines[32];
	size_t count;
	char ignored[1024]; /* the names of the options that only shape fio's own output */
};

void notes_add(struct notes *notes, const char *fmt, ...) PRINTF(2, 3);
void notes_print(const struct notes *notes);
void notes_free(struct notes *notes);

/*
 * Resolves one section into a complete and consistent job. default_ns is the runtime of a SPEC that
 * gives no limit of its own.
 */
int options_resolve(const struct job_config *config, const struct section *section,
		    uint64_t default_ns, struct job_options *job, struct notes *notes,
		    struct error *err);

/* Adds a note for each way in which the job's load or figures will differ from fio's. */
void options_note_differences(const struct job_options *job, bool spec, struct notes *notes);

/* Applies one setting to a job. */
int options_apply(struct job_options *job, const struct job_setting *setting, struct notes *notes,
		  struct error *err);

/* These return NULL for a name that they do not know. Aliases give the same pointer. */
const struct pattern_def *pattern_named(const char *name);
const struct option_def *option_named(const char *name);

/* Prints the names of all supported options, each followed by a space. */
void option_print_names(FILE *out);

/* Whether the option stands alone, so that the next word of a command line is not its value. */
bool option_is_flag(const char *name);
bool option_is_foreign_flag(const char *name);

/* Completes a unique prefix, as fio's command line does. Leaves an unknown name as it is. */
int option_complete(const char *typed, char name[MAX_OPTION_NAME], const char *origin,
		    struct error *err);

/* Accepts one of fio's reporting options with a note. Refuses any other name, saying why. */
int option_foreign(const struct job_setting *setting, struct notes *notes, struct error *err);

/* Whether word is one of names, each of which is followed by a space. */
bool names_contain(const char *names, const char *word);

/* The one of names that is spelt most like word, if any is near. */
bool names_nearest(const char *names, const char *word, char nearest[MAX_OPTION_NAME]);

static inline bool job_does(const struct job_options *job, enum direction dir)
{
	if (!(job->pattern->directions & BIT(dir)))
		return false;
	if (job->pattern->directions == BIT(dir))
		return true;
	return job->read_percent != (dir == DIR_READ ? 0 : 100);
}

/* Whether some I/Os of a random job follow on from the one before, and do not seek. */
static inline bool job_follows_on(const struct job_options *job)
{
	bool follows = job->ios_per_seek > 1;

	for (enum direction dir = 0; dir < NR_DIRECTIONS; dir++)
		follows |= job_does(job, dir) && job->random_percent[dir] < 100;
	return job->pattern->random && follows;
}

static inline bool job_hints_random(const struct job_options *job)
{
	return job->fadvise_hint == HINT_AS_PATTERN ? job->pattern->random :
						      job->fadvise_hint == HINT_RANDOM;
}

/* Whether the job changes its target. A mix counts, however few writes it has. */
static inline bool job_modifies(const struct job_options *job)
{
	return job->pattern->directions != BIT(DIR_READ);
}

static inline bool job_reads_back(const struct job_options *job)
{
	return job->verify && job->do_verify && job_does(job, DIR_WRITE);
}
