/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The BPF object: loading it, attaching it, and its shared memory. */
#pragma once

#include "loader/kernel.h"
#include "loader/topology.h"
#include "model/event.h"

struct programs;

/* A BPF map that the loader sizes. If it is an array, it is mapped into this process. */
struct shared_array {
	const char *name;
	uint32_t nr_entries;
	bool writable;
	void *address; /* set by programs_open(), and valid until programs_free() */
};

/*
 * Attaches the block programs and, as far as the kernel allows, those for the wanted features. They
 * stay idle until programs_set_tracing(). Call programs_free() whatever the result.
 */
int programs_open(const struct kernel *kernel, const struct topology *topo, uint32_t features,
		  struct shared_array *arrays, size_t nr_arrays, struct programs **out,
		  struct error *err);
void programs_free(struct programs *programs); /* accepts NULL */

uint32_t programs_features(const struct programs *programs); /* those that were attached */
struct light_globals *programs_light_globals(const struct programs *programs);
int programs_map_fd(const struct programs *programs, const char *name);

/*
 * Interrupts a CPU to run a program there, and returns its result, or 0 if that CPU is offline.
 * What either CPU has stored before is then visible to the other.
 */
uint32_t programs_run_on(const struct programs *programs, const char *name, uint32_t cpu);

void programs_set_tracing(struct programs *programs, bool on);

/* Starts following a device, such as a disk that has appeared. */
int programs_follow(struct programs *programs, const struct topology *topo, uint16_t index);

/* Stops following a device, so that a new one with its number is not taken for it. */
void programs_forget(struct programs *programs, uint16_t dev);

/* For loader/files.c. A device number that leads to the traced device `dev` is an upper one. */
int programs_file_names_fd(const struct programs *programs);
void programs_add_upper(struct programs *programs, uint32_t devt, uint16_t dev);
void programs_set_file_epoch(struct programs *programs, uint32_t epoch);

/* For loader/sleeps.c, if FEATURE_WAITS was attached. */
struct sleep_globals *programs_sleep_globals(const struct programs *programs);
const struct wire_sleeper *programs_sleepers(const struct programs *programs);
bool programs_is_attached(const struct programs *programs, const char *name);

/* Runs an iterator to its end, or until what it prints has filled the string. */
void programs_iterate(struct programs *programs, const char *name, char *text, size_t size);

/* Adds the runs that the kernel has skipped since the last call. */
void programs_add_misses(struct programs *programs, struct loss *loss);
