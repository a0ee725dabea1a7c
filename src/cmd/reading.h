/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What report, events, ios and export share: events from files or from a live trace. */
#pragma once

#include "cmd/commands.h"
#include "session/input.h"

struct reading {
	struct session session;
	struct input *input; /* NULL if the session is live */
	FILE *lines;	     /* NULL unless it is */
	bool no_paths;
	bool delivered; /* a stream was sent, even if the load then failed */
};

/* Makes every check that can refuse the command. Call reading_free() whatever the result. */
int reading_open(struct reading *reading, const struct options *options, struct error *err);
void reading_free(struct reading *reading);

/* Where the command prints. An existing file is replaced only if this has been called. */
FILE *reading_output(struct reading *reading);

int reading_send_events(struct reading *reading, struct event_sink next, struct error *err);

/* Sends the records that the selection takes, and ends the command. */
enum exit_status reading_send_records(struct reading *reading,
				      void (*take)(void *ctx, const struct blk_record *record,
						   const char *comm),
				      void *ctx);
