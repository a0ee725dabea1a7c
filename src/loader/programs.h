/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The BPF object: loading it, attaching it, and its shared memory. */
#pragma once

#include "loader/kernel.h"
#include "loader/light.h"
#include "loader/rings.h"
#include "loader/topology.h"

struct programs;

/*
 * Attaches the block programs and, as far as the kernel allows, those for the wanted features. They
 * stay idle until programs_set_tracing(). Fills in the memory of one layout: the light one with
 * FEATURE_LIGHT, and otherwise that of the rings.
 */
int programs_open(const struct kernel *kernel, const struct topology *topo, uint32_t features,
		  struct ring_layout *rings, struct light_layout *light, struct programs **out,
		  struct error *err);
void programs_free(struct programs *programs); /* accepts NULL */

uint32_t programs_features(const struct programs *programs); /* those that were attached */
void programs_set_tracing(struct programs *programs, bool on);

/* Starts following a disk that has appeared. */
int programs_follow(struct programs *programs, const struct topology *topo, uint16_t dev);

/* Stops following a device, so that a new one with its number is not taken for it. */
void programs_forget(struct programs *programs, uint16_t dev);

/* Adds the runs that the kernel has skipped since the last call. */
void programs_add_misses(struct programs *programs, struct loss *loss);
