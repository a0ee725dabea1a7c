/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A replay in the text and JSON reports, and the table of `iolat sweep --replay`. */
#pragma once

#include "report/json/json.h"
#include "report/text/text_writer.h"
#include "summary/replay.h"

/* Each job that is a replay, beside its original. */
void text_replays(struct text_writer *writer);

/* The lines that say in what the replay differs from its original, whatever the target did. */
void text_replay_changes(struct text_writer *writer, const struct replay_summary *replay);

/* A label such as "postgres: checkpointer (812)", escaped and cut. The caller frees it. */
char *text_stream_name(const struct replay_stream *stream, size_t columns);

json_t *json_replay(const struct replay_summary *replay);

/* One replay of a sweep. */
struct replay_point {
	const char *scheduler;
	struct replay_summary *replay;
	char finding[32]; /* the id of the run's first finding, or "" */
	bool exact;
};

/* A sweep that stopped early has fewer points than it planned. */
void report_replay_sweep_text(const struct replay_point *points, size_t count, size_t nr_planned,
			      FILE *out, bool colour);
json_t *json_replay_sweep(const struct replay_point *points, size_t count, size_t nr_planned);
