/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Where a worker gets its I/O. A source decides what comes next and when it is due. It makes no
 * system call and reads no clock: the worker does the waiting, the I/O and the timing.
 *
 * A run is either the ramp or the measured part of a job, and consists of passes. A pass is one of
 * the job's loops. It consists of laps, each of which covers all of the clone's extents once.
 */
#pragma once

#include "gen/plan/plan.h"

enum step {
	/* Issue the I/O that has been filled in. */
	STEP_IO,
	/* Nothing is due before due_ns. Ask again then. */
	STEP_WAIT,
	/* The file in `file` gets no more I/O in this lap. */
	STEP_FILE_DONE,
	/* A lap has ended, and another follows. */
	STEP_LAP_DONE,
	STEP_PASS_DONE,
};

enum sync_kind {
	SYNC_NONE,
	SYNC_DATA, /* fdatasync */
	SYNC_FULL, /* fsync */
};

/* A file is identified by its index among the clone's extents. */
struct source_io {
	enum direction dir;
	uint32_t bytes;
	uint64_t offset;
	size_t file;
	/* Unless this is SYNC_NONE, sync_file is synced before the I/O is issued. */
	enum sync_kind sync_first;
	size_t sync_file;
	/* Only for STEP_WAIT. It is an absolute time, so that lateness does not add up. */
	uint64_t due_ns;
};

enum pass_kind {
	/* It ends when the clone has done its amount of I/O. */
	PASS_COUNTED,
	/* It never ends: the worker stops at a deadline or after a number of I/Os. */
	PASS_ENDLESS,
	/* It repeats a counted pass for verify, without waits or syncs. */
	PASS_READ_BACK,
};

/* Each worker opens its own state, and only its thread uses it. */
struct source {
	void *(*open)(const struct clone *clone);
	void (*close)(void *state);

	/* Goes back to the beginning. The same seed always gives the same I/Os. */
	void (*rewind)(void *state, uint64_t seed);

	/* Due times count from now_ns. */
	void (*begin_run)(void *state, uint64_t now_ns);

	/* The pass continues from where the last one stopped, unless rewind() was called. */
	void (*begin_pass)(void *state, enum pass_kind kind);

	enum step (*next)(void *state, uint64_t now_ns, struct source_io *out);
};

/* Generates I/O from a job's options: rw, bs, rate, fsync and the like. */
extern const struct source pattern_source;
