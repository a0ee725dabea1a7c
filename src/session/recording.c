/* SPDX-License-Identifier: GPL-2.0-or-later */
/* -w: saves the stream of a live trace. */
#include "recording/recording.h"

#include "session/outputs.h"

struct recording {
	struct output output;
	struct recorder *recorder;
	struct session *session;
	bool has_command, failed;
};

int recording_check(const struct output_options *options, struct error *err)
{
	if (!options->recording)
		return 0;
	if (output_is_standard(options->recording))
		return fail(err, EINVAL, "-w needs a file or a named pipe, not standard output");

	int ret = output_check(options->recording, err);

	return ret ?: output_check_empty(options->recording, options->overwrite, err);
}

static void start(void *ctx)
{
	struct recording *recording = ctx;

	output_begin(&recording->output);
	output_empty(&recording->output);
}

static bool tick(void *ctx, const struct live_tick *now)
{
	struct recording *recording = ctx;
	int ret = recorder_tick(recording->recorder, now->elapsed_ns);

	if (ret && recording->has_command && !recording->failed)
		notice("cannot write %s: %s; the trace goes on without it", recording->output.path,
		       strerror(-ret));
	recording->failed = ret;
	return !ret;
}

static int close_recording(void *ctx, struct error *err)
{
	struct recording *recording = ctx;
	const char *path = recording->output.path;
	uint64_t dropped = recorder_drain(recording->recorder, path);
	int written = recorder_close(recording->recorder);
	int closed = output_close(&recording->output, err);

	if (dropped)
		notice("%s lacks %" PRIu64
		       " chunks of events, because it could not be written fast enough",
		       path, dropped);
	recording->session->lossy |= dropped != 0;
	if (written)
		return fail(err, -written, "cannot write %s: %s; what fitted can be read", path,
			    strerror(-written));
	return closed;
}

int recording_open(struct session *session, const struct output_options *options, struct error *err)
{
	int ret = recording_check(options, err);

	if (ret || !options->recording)
		return ret;

	struct recording *recording = xcalloc(1, sizeof(*recording));

	ret = output_open(&recording->output, options->recording, err);
	if (ret) {
		free(recording);
		return ret;
	}
	recording->recorder = recorder_new(recording->output.fd);
	recording->session = session;
	recording->has_command = options->has_command;
	session_add(session, &(struct session_output){
				     .ctx = recording,
				     .events = recorder_sink(recording->recorder),
				     .path = options->recording,
				     .start = start,
				     .tick = tick,
				     .close = close_recording,
			     });
	return 0;
}
