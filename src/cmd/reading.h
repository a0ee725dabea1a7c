/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What report, events, ios and export share: files or a live trace, a selection and an output. */
#pragma once

#include "cmd/commands.h"
#include "correlate/filter.h"
#include "session/input.h"
#include "session/live.h"
#include "session/results.h"

struct reading {
	struct options options; /* as the live trace needs them */
	struct filter_spec selection;
	struct input *input; /* one of these two */
	struct live *live;
	struct results results;
	bool delivered; /* a stream was sent, even if the load then failed */
};

/* Makes every check that can refuse the command. Call reading_free() whatever the result. */
int reading_open(struct reading *reading, const struct options *options, struct error *err);
void reading_free(struct reading *reading);

int reading_send_events(struct reading *reading, const struct event_sink *sink, struct error *err);

/* Sends the records that the selection takes, and ends the command. */
enum exit_status reading_send_records(struct reading *reading,
				      void (*take)(void *ctx, const struct blk_record *record,
						   const char *comm),
				      void *ctx);

/* Closes the output. `ret` and `err` are the result of sending. */
enum exit_status reading_finish(struct reading *reading, enum exit_status status, int ret,
				const struct error *err);
