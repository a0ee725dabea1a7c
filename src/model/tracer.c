/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "model/tracer.h"

const struct tracer_def tracer_defs[NR_TRACERS] = {
	[TRACER_BLKTRACE] = { "blktrace", "A blktrace capture",
			      "blktrace does not save its count of drops", NULL, NULL },
	[TRACER_FTRACE] = { "ftrace", "Text from ftrace", "it has no line that tells of a loss",
			    "echo 1 >/sys/kernel/tracing/events/block/enable", NULL },
	[TRACER_PERF] = { "perf", "Text from perf script",
			  "perf script tells of a loss only with --show-lost-events",
			  "perf record -a -e 'block:*'", "; perf script --ns prints them whole" },
	[TRACER_TRACE_CMD] = { "trace-cmd", "Text from trace-cmd report",
			       "it has no line that tells of a loss", "trace-cmd record -e block",
			       "; trace-cmd report -t prints them whole" },
};
