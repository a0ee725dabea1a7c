/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads anything that `iolat report` reads, or a fio iolog, into a trace that can be replayed. */
#pragma once

#include "cmd/options.h"
#include "gen/replay/replay.h"

/* What `iolat replay` and `iolat sweep --replay` start from. It starts zeroed. */
struct replay_command {
	struct replay_trace *trace;
	struct replay_inputs inputs;
	/* The command line, with the trace's filters taken out and with TARGET as its one operand.
	 */
	struct options options;
};

/* Checks the options and reads the trace. Call replay_command_free() whatever the result. */
int replay_command_open(struct replay_command *command, const struct options *options,
			const struct words *files, struct error *err);
void replay_command_free(struct replay_command *command);

/* A replay of a damaged trace ends as a report of it does. */
enum exit_status replay_command_status(const struct replay_command *command,
				       enum exit_status status);

/* For the jobs that have read_iolog. */
extern const struct replay_inputs replay_inputs_of_jobs;
