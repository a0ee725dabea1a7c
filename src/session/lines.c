/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The lines of a live `events` or `ios`, on their way to an output that may be slow. */

#include "session/outputs.h"

struct lines {
	struct session *session;
	FILE *file;
	bool dropping;
	uint64_t dropped_lines, dropped_bytes;
};

static ssize_t pass_or_drop(void *ctx, const char *bytes, size_t size)
{
	struct lines *lines = ctx;

	if (!lines->dropping)
		return (ssize_t)fwrite(bytes, 1, size,
				       output_begin(&lines->session->results.output));
	for (size_t i = 0; i < size; i++)
		lines->dropped_lines += bytes[i] == '\n';
	lines->dropped_bytes += size;
	return (ssize_t)size;
}

static void flush(void *ctx)
{
	struct lines *lines = ctx;

	fflush(lines->file);
	fflush(lines->session->results.output.file);
}

/* Dropping begins and ends only here, between two events, so that no line is cut. */
static bool tick(void *ctx, const struct live_tick *now)
{
	struct lines *lines = ctx;
	const struct output *output = &lines->session->results.output;

	flush(lines);
	lines->dropping = output_is_full(output);
	if (lines->dropping && !lines->session->lossy)
		notice("the output is too slow, so lines are being dropped");
	lines->session->lossy |= lines->dropping;
	return !output->error;
}

static int close_lines(void *ctx, struct error *err)
{
	struct lines *lines = ctx;

	fclose(lines->file);
	lines->session->lossy = lines->dropped_bytes;
	if (lines->dropped_bytes)
		notice("%" PRIu64 " lines (%" PRIu64
		       " bytes) were dropped, because the output was too slow; -w records every event",
		       lines->dropped_lines, lines->dropped_bytes);
	return 0;
}

FILE *lines_open(struct session *session)
{
	struct lines *lines = xcalloc(1, sizeof(*lines));

	lines->session = session;
	lines->file = xcookiestream(lines, pass_or_drop);
	session_add(session,
		    &(struct session_output){
			    .ctx = lines, .tick = tick, .finish = flush, .close = close_lines });
	return lines->file;
}
