/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "session/recording.h"

#include <errno.h>
#include <string.h>

#include "os/output.h"
#include "os/output_disk.h"
#include "recording/recording.h"

struct recording {
	struct output output;
	struct output_disk output_disk;
	struct recorder *recorder;
	struct event_sink file, next;
	bool has_command;
	bool failed;
};

int recording_check(const struct options *options, struct error *err)
{
	if (!options->record)
		return 0;
	if (output_is_standard(options->record))
		return fail(err, EINVAL, "-w needs a file or a named pipe, not standard output");
	return output_check(options->record, err) ?:
		       output_check_empty(options->record, options->overwrite, err);
}

static int open_file(struct recording *recording, const struct options *options, struct error *err)
{
	struct error ignored;
	int ret = recording_check(options, err) ?:
			  output_open(&recording->output, options->record, err);

	if (ret)
		return ret;
	ret = recorder_open(fileno(recording->output.file), &recording->recorder, err);
	if (ret)
		output_close(&recording->output, &ignored);
	return ret;
}

int recording_open(const struct options *options, struct recording **out, struct error *err)
{
	if (!options->record)
		return 0;

	struct recording *recording = xcalloc(1, sizeof(*recording));
	int ret = open_file(recording, options, err);

	if (ret) {
		free(recording);
		return ret;
	}
	output_disk_init(&recording->output_disk, options->record);
	recording->has_command = options->child_argv;
	*out = recording;
	return 0;
}

static void save_and_pass_on(void *ctx, const struct event *ev)
{
	struct recording *recording = ctx;

	if (unlikely(ev->type == EV_DEVICE))
		output_disk_warn_if_on(&recording->output_disk, ev->device);
	if (unlikely(!recording->output.begun))
		output_begin(&recording->output);
	event_send(&recording->file, ev);
	event_send(&recording->next, ev);
}

struct event_sink recording_sink(struct recording *recording, struct event_sink next)
{
	if (!recording)
		return next;
	recording->next = next;
	recording->file = recorder_sink(recording->recorder);
	return (struct event_sink){ save_and_pass_on, recording };
}

/* A COMMAND is the user's own work, and is not stopped for the sake of a recording. */
bool recording_tick(struct recording *recording, uint64_t elapsed_ns)
{
	int ret = recording ? recorder_tick(recording->recorder, elapsed_ns) : 0;

	if (ret && recording->has_command && !recording->failed)
		notice("cannot write %s: %s; the trace goes on without it", recording->output.path,
		       strerror(-ret));
	if (ret)
		recording->failed = true;
	return !ret || recording->has_command;
}

int recording_close(struct recording **recording, struct error *err)
{
	AUTO_FREE struct recording *r = *recording;

	if (!r)
		return 0;
	*recording = NULL;

	int written = recorder_close(r->recorder), closed = output_close(&r->output, err);

	output_disk_free(&r->output_disk);
	if (written)
		return fail(err, -written, "cannot write %s: %s; what fitted can be read",
			    r->output.path, strerror(-written));
	return closed;
}

void recording_free(struct recording **recording)
{
	struct error ignored;

	recording_close(recording, &ignored);
}
