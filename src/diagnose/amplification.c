/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The device reads or writes far more than programs ask of it. */
#include "diagnose/rules.h"

#define MIN_APPENDS 12
#define MIN_ADVANCES 4
#define APPEND_SHARE 0.5    /* of the bytes of synchronous data writes */
#define ONLY_APPENDS 0.8    /* of the same */
#define AMPLIFIED_SHARE 0.1 /* of all bytes written */
#define MIN_REWRITES 3	    /* of each block, if the size of the writes does not grow */
#define LARGE_BLOCK_BYTES (32U << 10)
#define GROWING_SHARE 16 /* one write in so many is the third of rising size at one sector */
#define MIN_LAYER_FACTOR 4

#define MIN_READ_FACTOR 4
#define LARGE_READ_AHEAD_KB 512
#define MIN_FULL_RUNS 10
#define FULL_RUN_SHARE 0.25 /* of the runs of read-ahead, and of the bytes read */
#define REWRITTEN_SHARE 0.5 /* of the pages that were read singly */

#define MISALIGNED_SHARE 0.25 /* of the writes */

/* The bytes that the generator asked for; 0 if it did not run, or drove other devices too. */
static uint64_t bytes_asked(const struct subject *s, enum op_class op_class)
{
	const struct jobs_summary *jobs = &s->summary->jobs;
	uint64_t asked = 0;

	for (size_t i = 0; i < jobs->count && s->dev == s->summary->busiest; i++)
		asked += jobs->jobs[i].directions[op_class].bytes;
	return asked;
}

/* Appends move on. A program that overwrites a few places comes back to the same ground. */
static bool are_appends(const struct subject *s, const struct rewrites *rewrites)
{
	return rewrites->writes >= MIN_APPENDS && rewrites->advances >= MIN_ADVANCES &&
	       rewrites->covered_bytes &&
	       rewrites->covered_bytes <= 2 * (rewrites->end - rewrites->start) * SECTOR_BYTES &&
	       rewrites->written_bytes >= APPEND_SHARE * s->detectors->sync_write_bytes &&
	       rewrites->written_bytes >= AMPLIFIED_SHARE * s->dev->ops[CLASS_WRITE].bytes;
}

/*
 * A database writes the last page of its log again for every commit, into a file that it made
 * beforehand. That is by design, and a write of a page or two costs the device no more than a
 * smaller one would. So one of three signs must show that the file system is the cause.
 */
static bool file_system_amplifies(const struct subject *s, const struct rewrites *rewrites)
{
	bool growing =
		rewrites->growths >= 2 && rewrites->growths * GROWING_SHARE >= rewrites->writes;
	bool large_blocks = rewrites->written_bytes / rewrites->writes >= LARGE_BLOCK_BYTES;
	/*
	 * A program that reuses a few freed blocks among others has a journal write for each too.
	 */
	bool file_grows = s->detectors->metadata_writes * 2 >= rewrites->writes &&
			  rewrites->written_bytes >= ONLY_APPENDS * s->detectors->sync_write_bytes;

	return growing || ((large_blocks || file_grows) &&
			   rewrites->written_bytes >= MIN_REWRITES * rewrites->covered_bytes);
}

/* Whether programs write to the device's own node, so that no file system of this machine does. */
static bool is_written_raw(const struct subject *s)
{
	const struct owners_rows *files = &s->dev->owners[OWNERS_BY_FILE];
	const struct jobs_summary *jobs = &s->summary->jobs;
	uint64_t by_kind = 0, by_jobs = 0;

	for (size_t i = 0; i < files->count; i++)
		if (file_kind_of(files->row[i].owner.file) == FILE_RAW)
			by_kind += files->row[i].totals.bytes[CLASS_WRITE];
	for (size_t i = 0; i < jobs->count && s->dev == s->summary->busiest; i++)
		if (jobs->jobs[i].info.on_devices)
			by_jobs += jobs->jobs[i].directions[CLASS_WRITE].bytes;
	return 2 * MAX(by_kind, by_jobs) > s->dev->ops[CLASS_WRITE].bytes;
}

static bool appends_are_amplified(const struct subject *s, struct finding *f)
{
	struct rewrites rewrites = s->dev->rewrites;
	const struct repeat *repeat = &rewrites.longest_repeat;
	const struct op_summary *write = &s->dev->ops[CLASS_WRITE];

	/* The layers below a target only see the same again. */
	if (s->dev->info.role != ROLE_TARGET || !are_appends(s, &rewrites) ||
	    !file_system_amplifies(s, &rewrites))
		return false;

	double factor = (double)rewrites.written_bytes / rewrites.covered_bytes;
	AUTO_FREE char *sizes =
		repeat->least_bytes == repeat->most_bytes ?
			xasprintf("%s each time", text_bytes(repeat->most_bytes).s) :
			xasprintf("growing from %s to %s", text_bytes(repeat->least_bytes).s,
				  text_bytes(repeat->most_bytes).s);

	f->cost_ns = write->phases[PHASE_Q2C].mean * rewrites.writes * (1 - 1 / factor);
	add_evidence(f,
		     "The disk sees the same sectors again and again: %" PRIu64
		     " writes put %s onto %s. Sector %" PRIu64
		     " was written %u times, %s. With logs and metadata, %s were written.",
		     rewrites.writes, text_bytes(rewrites.written_bytes).s,
		     text_bytes(rewrites.covered_bytes).s, repeat->sector, repeat->times, sizes,
		     text_bytes(write->bytes).s);
	if (is_written_raw(s)) {
		f->summary =
			xasprintf("Small synchronous appends are written %.1f times over.", factor);
		add_evidence(
			f,
			"They are written to the device itself, so the cause is in the program, or in "
			"the file system of a virtual machine or of a trace that it replays.");
		f->next = xasprintf("iolat ios --op write %s", s->node);
		return true;
	}
	f->summary = xasprintf("The file system amplifies small synchronous appends %.1f times.",
			       factor);
	if (bytes_asked(s, CLASS_WRITE))
		add_evidence(f, "The generator asked for %s.",
			     text_bytes(bytes_asked(s, CLASS_WRITE)).s);
	add_evidence(f, "Appends are smaller than the file system's block or page.");
	f->next = xasprintf("stat -f -c 'block size %%S' \"$(findmnt -fno TARGET -S %u:%u)\"",
			    s->dev->info.major, s->dev->info.minor);
	return true;
}

/*
 * A thin volume zeroes each new chunk, and a snapshot copies it, before the write may go on. The
 * devices below may have other users, so their bytes count only if this layer holds its writes.
 */
static bool layer_amplifies(const struct subject *s, struct finding *f)
{
	const struct summary *summary = s->summary;
	const struct op_summary *write = &s->dev->ops[CLASS_WRITE];
	const struct device_summary *most = NULL;
	uint64_t most_bytes = 0;

	if (!layer_holds_io(s) || write->requests < MIN_SAMPLES ||
	    write->requests < s->dev->ops[CLASS_READ].requests / 10)
		return false;
	for (const struct device_summary *dev = summary->devices;
	     dev < summary->devices + summary->nr_devices; dev++) {
		uint64_t bytes = dev->ops[CLASS_WRITE].bytes + dev->zeroed_bytes;

		/* What programs write to another volume on the same disk is theirs. */
		for (size_t i = 0; i < dev->owners[OWNERS_BY_PROCESS].count; i++) {
			const struct owners_row *row = &dev->owners[OWNERS_BY_PROCESS].row[i];

			if (!owner_is_kworker(&row->owner))
				bytes -= MIN(bytes, row->totals.bytes[CLASS_WRITE]);
		}
		if (bytes > most_bytes && lies_below(summary, dev, s->dev)) {
			most = dev;
			most_bytes = bytes;
		}
	}
	if (!most || most_bytes < MIN_LAYER_FACTOR * write->bytes)
		return false;
	f->cost_ns = s->dev->layer_ns * s->dev->phases[PHASE_Q2C].count;
	f->summary = xasprintf("This layer amplifies writes %.0f times, and holds each I/O for %s.",
			       (double)most_bytes / write->bytes, text_ns(s->dev->layer_ns).s);
	add_evidence(f,
		     "It was given %s in writes of %s, and the kernel wrote %s to %s below it. A "
		     "thin volume zeroes each chunk that is written for the first time, and a "
		     "snapshot copies it.",
		     text_bytes(write->bytes).s,
		     text_bytes((double)write->bytes / write->requests).s, text_bytes(most_bytes).s,
		     most->info.name);
	f->next = xstrdup("dmsetup table; lvs -o name,segtype,chunk_size,zero");
	return true;
}

bool rule_write_amplification(const struct subject *s, struct finding *f)
{
	f->op_class = CLASS_WRITE;
	return appends_are_amplified(s, f) || layer_amplifies(s, f);
}

static double reading_ns(const struct subject *s)
{
	const struct dist *q2c = &s->dev->ops[CLASS_READ].phases[PHASE_Q2C];

	return q2c->mean * q2c->count;
}

/* The bytes that the device read for the generator's jobs of one direction. */
static uint64_t bytes_claimed(const struct subject *s, enum op_class op_class)
{
	uint64_t bytes = 0;

	for (size_t i = 0; i < s->summary->budgets.count; i++)
		bytes += s->summary->jobs.jobs[i].directions[op_class].budget.claimed.data_bytes;
	return bytes;
}

static bool reads_too_far_ahead(const struct subject *s, struct finding *f)
{
	const struct detectors *detectors = s->detectors;
	uint64_t read = s->dev->ops[CLASS_READ].bytes, asked = bytes_asked(s, CLASS_READ);
	uint64_t window = detectors->read_ahead_bytes;

	if (detectors->read_ahead_runs < MIN_FULL_RUNS)
		return false;
	if (asked) {
		read = MIN(read, bytes_claimed(s, CLASS_READ));
		if (read < MIN_READ_FACTOR * asked)
			return false;
		f->summary =
			xasprintf("Read-ahead amplifies reads %.0f times.", (double)read / asked);
		add_evidence(f, "The generator asked for %s, and the device read %s.",
			     text_bytes(asked).s, text_bytes(read).s);
	} else {
		if (window < LARGE_READ_AHEAD_KB * 1024ULL ||
		    detectors->full_read_ahead_runs < MIN_FULL_RUNS ||
		    detectors->full_read_ahead_runs < FULL_RUN_SHARE * detectors->read_ahead_runs ||
		    detectors->full_read_ahead_runs * window < FULL_RUN_SHARE * read)
			return false;
		f->summary = xasprintf("Read-ahead turns each random read into %s.",
				       text_bytes(window).s);
		add_evidence(f,
			     "%" PRIu64 " times, read-ahead began at a new place, read exactly its "
			     "whole window and went no further; %s were read in all. The trace "
			     "does not show how much of that was used.",
			     detectors->full_read_ahead_runs, text_bytes(read).s);
	}
	add_evidence(f,
		     "A fault in a mapped file reads the whole window around its page, unless the "
		     "program has called madvise() with MADV_RANDOM.");
	blame(f, s, SETTING_READ_AHEAD_KB);
	f->next = command_to_set(s, SETTING_READ_AHEAD_KB, 16);
	return true;
}

static bool writes_cause_reads(const struct subject *s, struct finding *f)
{
	const struct detectors *detectors = s->detectors;
	const struct op_summary *read = &s->dev->ops[CLASS_READ];
	uint64_t asked = bytes_asked(s, CLASS_WRITE);
	bool by_jobs = asked && !bytes_asked(s, CLASS_READ) &&
		       detectors->nr_pages_read >= MIN_SAMPLES &&
		       MIN(read->bytes, bytes_claimed(s, CLASS_WRITE)) >= asked &&
		       read->bytes > s->summary->budgets.other_bytes;
	bool by_pages = detectors->nr_pages_rewritten >= MIN_SAMPLES &&
			detectors->nr_pages_rewritten >= REWRITTEN_SHARE * detectors->nr_pages_read;

	if (!by_jobs && !by_pages)
		return false;
	f->summary =
		xstrdup("Writes of less than a page each wait for that page to be read first.");
	if (by_jobs)
		add_evidence(
			f,
			"The generator asked for no reads and for %s of writes, and the device read %s.",
			text_bytes(asked).s, text_bytes(read->bytes).s);
	else
		add_evidence(
			f,
			"%s of the pages that were read singly were then written back from the page cache.",
			text_percent(detectors->nr_pages_rewritten, detectors->nr_pages_read).s);
	add_evidence(f,
		     "There were %" PRIu64
		     " reads, of %s each. A write of whole, aligned pages needs none.",
		     read->requests, text_ns(read->phases[PHASE_Q2C].mean).s);
	f->next = xasprintf("iolat ios --op read %s", s->node);
	return true;
}

bool rule_read_amplification(const struct subject *s, struct finding *f)
{
	f->op_class = CLASS_READ;
	f->cost_ns = reading_ns(s);
	return s->dev->info.role == ROLE_TARGET &&
	       (reads_too_far_ahead(s, f) || writes_cause_reads(s, f));
}

bool rule_misaligned(const struct subject *s, struct finding *f)
{
	const struct detectors *detectors = s->detectors;
	const struct dist *writes = &s->dev->ops[CLASS_WRITE].phases[PHASE_Q2C];
	uint64_t count = MAX(writes->count, detectors->misaligned_writes);
	uint32_t block = detectors->physical_block_bytes;

	f->op_class = CLASS_WRITE;
	/* A zram disk or an array reports a unit that it prefers, and has no media of its own. */
	if (s->dev->info.bio_based || detectors->misaligned_writes < MIN_SAMPLES ||
	    detectors->misaligned_writes < MISALIGNED_SHARE * count)
		return false;
	f->cost_ns = writes->mean * detectors->misaligned_writes;
	f->summary =
		xasprintf("%s of the writes are not aligned to the disk's %s blocks.",
			  text_percent(detectors->misaligned_writes, count).s, text_bytes(block).s);
	add_evidence(
		f,
		"For each, the disk must read a block, change part of it and write it back. "
		"The first was %s at sector %" PRIu64 ", which is %" PRIu64 " bytes into a block.",
		text_bytes(detectors->first_misaligned_bytes).s, detectors->first_misaligned_sector,
		detectors->first_misaligned_sector * SECTOR_BYTES % block);
	if (s->dev->info.start_sector * SECTOR_BYTES % block)
		add_evidence(f, "The partition begins inside a block, at sector %" PRIu64 ".",
			     s->dev->info.start_sector);
	blame(f, s, SETTING_PHYSICAL_BLOCK);
	f->next = xasprintf("lsblk -o NAME,START,ALIGNMENT,PHY-SEC,LOG-SEC %s", s->node);
	return true;
}
