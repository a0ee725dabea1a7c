/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the rules share. Each looks at one device, and fills in the finding if it has one. */
#pragma once

#include <inttypes.h>

#include "diagnose/diagnose.h"
#include "model/device.h"
#include "util/text.h"

/* No rule about latency speaks on fewer I/Os than this. */
#define MIN_SAMPLES 20

enum rank {
	RANK_FAULT,   /* I/O fails or hangs */
	RANK_SOURCE,  /* makes the load what it is, so that any wait may follow from it */
	RANK_CAUSE,   /* looks like queueing, or like a slow device */
	RANK_SYMPTOM, /* says where the time goes */
};

struct subject {
	const struct summary *summary;
	const struct device_summary *dev;
	const struct device_summary *disk; /* that of a partition; otherwise the same */
	const struct detectors *detectors;
	const struct share_means *shares; /* of all its bios */
	const char *sysfs, *node; /* the disk's folder and device file, as words for the shell */
};

typedef bool rule_fn(const struct subject *s, struct finding *f);

rule_fn rule_stuck_io, rule_errors, rule_requeues;		      /* faults.c */
rule_fn rule_throttled, rule_late_reap;				      /* outside.c */
rule_fn rule_write_amplification, rule_missed_merges, rule_splits;    /* shape.c */
rule_fn rule_scheduler_serializes, rule_starvation, rule_queue_wait;  /* queueing.c */
rule_fn rule_slow_device, rule_device_tail, rule_flush, rule_stacked; /* device.c */

static inline int64_t setting_of(const struct subject *s, enum setting which)
{
	return s->dev->info.settings[which];
}

static inline bool has_scheduler(const struct subject *s, const char *name)
{
	return !strcmp(s->dev->info.scheduler, name);
}

/* All the time that the device's bios spent in one share. */
static inline double share_cost_ns(const struct subject *s, enum share share)
{
	return s->shares->ns[share] * s->shares->count;
}

static inline struct short_text percent(double fraction)
{
	return text_percent(fraction, 1);
}

/* Adds a sentence to the evidence. */
void add_evidence(struct finding *f, const char *fmt, ...) PRINTF(2, 3);

/* These name the setting, if its value is known. */
void blame(struct finding *f, const struct subject *s, enum setting which);
void blame_scheduler(struct finding *f, const struct subject *s);

/* The command that writes a value to a setting of the disk. */
char *command_to_set(const struct subject *s, enum setting which, int64_t value);
char *command_to_schedule(const struct subject *s, const char *scheduler);

/* A name as one word for the shell. The caller frees it. */
char *shell_word(const char *name);
