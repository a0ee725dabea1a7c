/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Collects and prints the notes about jobs. Most say where an option's load or figures differ from
 * fio's, and docs/generator.md lists those.
 */
#include <stdarg.h>
#include <string.h>

#include "gen/config/options.h"
#include "gen/engines/engine.h"

void notes_add(struct notes *notes, const char *fmt, ...)
{
	char line[1024];
	va_list args;

	va_start(args, fmt);
	vsnprintf(line, sizeof(line), fmt, args);
	va_end(args);

	for (size_t i = 0; i < notes->count; i++)
		if (!strcmp(notes->lines[i], line))
			return;
	if (notes->count < ARRAY_SIZE(notes->lines))
		notes->lines[notes->count++] = xstrdup(line);
}

void notes_print(const struct notes *notes)
{
	for (size_t i = 0; i < notes->count; i++)
		notice("%s", notes->lines[i]);
	if (notes->count == ARRAY_SIZE(notes->lines))
		notice("any further notes about the jobs are left out");
	if (*notes->ignored)
		notice("ignored, as they only shape fio's own output: %.*s",
		       (int)strlen(notes->ignored) - 1, notes->ignored);
}

void notes_free(struct notes *notes)
{
	while (notes->count)
		free(notes->lines[--notes->count]);
}

static void note_if(struct notes *notes, bool applies, const char *text)
{
	if (applies)
		notes_add(notes, "%s", text);
}

void options_note_differences(const struct job_options *job, bool spec, struct notes *notes)
{
	bool syncs = job_does(job, DIR_WRITE) && (job->fsync || job->fdatasync);
	bool by_bytes = false, by_count = false, varied = false;

	for (enum direction dir = 0; dir < NR_DIRECTIONS; dir++) {
		by_bytes |= job->rate[dir] != 0;
		by_count |= job->rate_iops[dir] != 0;
		varied |= job_does(job, dir) && job->rate_iops[dir] &&
			  job->bs[dir].min != job->bs[dir].max;
	}
	note_if(notes, amount_given(job->io_size) && job->loops > 1 && !job->time_based,
		"the job does io_size x loops in all; fio stops sooner if io_size exceeds size");
	note_if(notes, job->ramp_ns && !job->wraps,
		"the job does its whole amount after ramp_time; fio counts the ramp's I/O towards it");
	note_if(notes,
		job->numjobs > 1 && !job->filename && job->filename_format &&
			!strstr(job->filename_format, "$jobnum"),
		"filename_format lacks $jobnum, so threads share files; fio runs only the first thread of those");

	note_if(notes, job->skip_bytes && !job->wraps && !amount_given(job->io_size),
		"the job goes once over its region; if a gap reaches the end of the target, fio goes round until it has moved size bytes");
	note_if(notes, job_follows_on(job) && !job->wraps,
		"the job does its whole amount; fio may stop when an I/O that follows on reaches the end");

	note_if(notes, by_bytes && by_count,
		"rate and rate_iops both apply; fio refuses them together");
	note_if(notes, varied,
		"rate_iops counts I/Os of any size; fio 3.33 limits the bytes to rate_iops x the smallest size");

	note_if(notes, syncs && job_queues_syncs(job) && job->engine == &libaio_engine,
		"syncs are queued among the writes; fio 3.33 with libaio makes a blocking call for each");
	note_if(notes,
		syncs && (job_does(job, DIR_READ) ||
			  (job_queues_syncs(job) && job->engine != &libaio_engine)),
		"one sync follows every Nth write; fio 3.33 sends more in a mix, and with io_uring or posixaio at depth");
	note_if(notes, syncs && job->fdatasync && job->engine == &posixaio_engine,
		"fdatasync syncs only the data; fio 3.33 with posixaio does a full fsync");
	note_if(notes, syncs && (job->nrfiles > 1 || (job->filename && strchr(job->filename, ':'))),
		"a sync goes to the file that was last written; fio syncs the next file in turn");
	note_if(notes, syncs && (job->end_fsync || job->fsync_on_close),
		"the figures for syncs include those of end_fsync and fsync_on_close; fio's do not");

	note_if(notes, job->verify && (!job->do_verify || !job_modifies(job)),
		"verify has a format of its own: iolat cannot check fio's data, nor fio iolat's");
	note_if(notes, job_reads_back(job) && job->runtime_ns,
		"verify reads back every pass, even after runtime is over; fio leaves the rest unchecked");
	note_if(notes, job_reads_back(job) && !job->direct,
		"verify syncs the file before it reads back, so that the reads reach the device; fio does not");
	note_if(notes, job_reads_back(job) && (job->norandommap || amount_given(job->io_size)),
		"verify reads back once for each write; fio reads each block once, and may stop at size");

	note_if(notes, job->engine->async && job->depth > 1 && job->polls,
		"iodepth_batch_complete=0 polls without waiting; fio waits for each I/O, and runs at depth 1");
	note_if(notes, job->engine == &vsync_engine && job->submit_batch < job->depth,
		"vsync's depth is that of iodepth_batch; fio's depths also count I/Os that have finished");

	note_if(notes,
		job->engine == &posixaio_engine &&
			(CPU_COUNT(&job->cpus) || job->io_class || job->nice),
		"all posixaio jobs share the C library's threads, so one job's CPUs and priorities may apply to another's I/O");
	note_if(notes, job->steady.given && job->numjobs > 1 && !job->group_reporting,
		"steadystate judges a job's threads together; fio judges each, unless group_reporting is set");

	/* The rest would be noise to the author of a SPEC, who has no fio run to compare. */
	if (spec)
		return;
	note_if(notes, job->numjobs > 1 && !job->group_reporting,
		"a job's threads are reported together; fio reports each, unless group_reporting is set");
	note_if(notes, job->max_delay_ns && (job->group_reporting || job->numjobs > 1),
		"joint rates are over the time from the first start to the last end; fio's are over the longest thread's run");
	note_if(notes, job->engine == &io_uring_engine && !powerof2(job->depth),
		"io_uring runs at the iodepth given; fio 3.33 rounds it up to a power of two");
}
