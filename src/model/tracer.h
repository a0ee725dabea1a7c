/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the reports say about each tracer whose captures iolat reads. */
#pragma once

#include "model/event.h"

extern const struct tracer_def {
	const char *name;    /* in JSON */
	const char *title;   /* starts a sentence */
	const char *on_loss; /* what a capture that shows no loss is worth */
	const char
		*all_events; /* the command that captures every stage, unless that is the default */
	const char *finer_times; /* ends a sentence, if the tool can print nanoseconds */
} tracer_defs[NR_TRACERS];
