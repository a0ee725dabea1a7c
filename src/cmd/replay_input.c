/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cmd/replay_input.h"

#include <math.h>

#include "cmd/window.h"
#include "gen/replay/iolog.h"

#define MIN_SPEED 0.001
#define MAX_SPEED 1e6
#define MAX_LISTED_DEVICES 6

struct import_options {
	const struct words *files;
	struct filter_spec *selection;
	const char *device;	 /* or NULL, if the trace has I/O on only one */
	const char *text_format; /* from --input-format, or NULL */
	bool merges_files;	 /* of an iolog, as fio's replay_redirect does */
	uint64_t max_idle_ns;
};

/* A device of the trace, or a file of an iolog. */
struct origin {
	char *name;
	uint64_t ios;  /* that the filters chose */
	bool competes; /* it may be chosen without being named */
	bool chosen;
	/* Only for a device. */
	uint16_t disk;
	uint64_t start_sector;
};

struct import {
	const struct import_options *options;
	struct replay_trace *trace;
	struct origin origins[MAX_DEVICES];
	size_t nr_origins;
	struct origin *source; /* whose I/O is taken, once it has had any */
	struct filter *filter;
	struct timeline *timeline;
	bool has_queue_events, too_many_files;
};

/* Without --device, the first origin that has I/O is taken, in the hope that it is the only one. */
static bool is_source(struct import *import, struct origin *origin)
{
	origin->ios++;
	if (!import->source && (import->options->device ? origin->chosen : origin->competes))
		import->source = origin;
	return origin == import->source;
}

static bool device_is_named(const struct device_info *device, const char *wanted)
{
	AUTO_FREE char *numbers = xasprintf("%u:%u", device->major, device->minor);
	AUTO_FREE char *as_blkparse = xasprintf("%u,%u", device->major, device->minor);
	const char *name = strncmp(wanted, "/dev/", strlen("/dev/")) ? wanted : basename(wanted);

	return !strcmp(name, device->name) || (*name && !strcmp(name, device->alias)) ||
	       !strcmp(name, numbers) || !strcmp(name, as_blkparse);
}

/* The I/O of a partition is also that of its disk, if the trace has the whole disk. */
static void add_device(struct import *import, const struct device_info *device)
{
	size_t index = import->nr_origins++;
	const char *wanted = import->options->device;

	import->origins[index] = (struct origin){
		.name = xstrdup(device->name),
		.competes = device->role == ROLE_TARGET,
		.chosen = wanted && device->role != ROLE_CARRIER && device_is_named(device, wanted),
		.disk = device->disk,
		.start_sector = device->start_sector,
	};
}

static void take_io(struct import *import, uint16_t dev, uint64_t sector, struct traced_io io)
{
	struct origin *origin = &import->origins[dev], *disk = &import->origins[origin->disk];

	if (import->options->device ? disk->chosen : disk->competes)
		origin = disk;
	if (!is_source(import, origin))
		return;
	sector -= MIN(sector, origin->start_sector);
	io.offset = MIN(sector, UINT64_MAX / SECTOR_BYTES) * SECTOR_BYTES;
	replay_trace_add(import->trace, &io);
}

static void take_bio(void *ctx, const struct io_bio *bio, const struct io_request *last)
{
	struct import *import = ctx;

	if (!bio->queue_ns || !filter_takes_bio(import->filter, bio))
		return;
	take_io(import, bio->dev, bio->sector,
		(struct traced_io){ .start_ns = bio->queue_ns,
				    .end_ns = bio->completeness == IO_WHOLE ? bio->end_ns : 0,
				    .bytes = bio->bytes,
				    .op = bio->op,
				    .flags = bio->flags,
				    .owner = bio->owner });
}

/* A request with a Q has been taken as its bios. */
static void take_request(void *ctx, const struct io_request *rq)
{
	struct import *import = ctx;
	uint64_t start_ns = 0;

	for (int stage = 0; !start_ns && stage < NR_STAGES; stage++)
		start_ns = rq->at[stage];
	/* The kernel answers an empty write with a flush request, which stands for it. */
	if (rq->at[STAGE_QUEUE] || (rq->op == OP_WRITE && !rq->bytes) ||
	    !filter_takes_request(import->filter, rq))
		return;

	bool ended = rq->completeness != IO_INCOMPLETE && rq->at[STAGE_COMPLETE] > start_ns;

	take_io(import, rq->dev, rq->sector,
		(struct traced_io){ .start_ns = start_ns,
				    .end_ns = ended ? rq->at[STAGE_COMPLETE] : 0,
				    .bytes = rq->bytes,
				    .op = rq->op,
				    .flags = rq->flags & ~IO_PREFLUSH,
				    .is_request = true,
				    .owner = rq->owner ? *rq->owner : (struct owner){ 0 } });
}

/* In a capture of Q events alone, no I/O ever ends. */
static void take_unfinished(void *ctx, const struct io_open *io)
{
	struct import *import = ctx;

	if (!filter_takes_open(import->filter, io) ||
	    !filter_spec_takes_time(import->options->selection,
				    filter_clock(import->filter, io->stage_ns)))
		return;
	take_io(import, io->dev, io->sector,
		(struct traced_io){ .start_ns = io->since_ns,
				    .bytes = io->bytes,
				    .op = io->op,
				    .flags = io->flags,
				    .is_request = !import->has_queue_events || io->op == OP_FLUSH,
				    .owner = io->owner });
}

static void ignore_request(void *ctx, const struct io_request *rq)
{
}

static void ignore_depth(void *ctx, uint16_t dev, uint64_t time_ns, int queued, int in_flight)
{
}

static void ignore_counter(void *ctx, uint16_t dev, enum counter what, enum io_op op,
			   unsigned int flags)
{
}

static void take_event(void *ctx, const struct event *ev)
{
	struct import *import = ctx;

	import->has_queue_events |= ev->type == EV_QUEUE;
	if (ev->type == EV_DEVICE)
		add_device(import, ev->device);
	else if (ev->type == EV_TITLE)
		replay_trace_set_title(import->trace, ev->title);
	for (int type = 0; ev->type == EV_LOSS && type < NR_BLOCK_EVENTS; type++)
		import->trace->info.lost_events += ev->loss->dropped[type];
	filter_feed(import->filter, ev);
	timeline_feed(import->timeline, ev);
}

static int read_events(struct import *import, struct input *input, struct error *err)
{
	struct replay_info *info = &import->trace->info;

	input->needs_ios = true;
	import->filter = filter_new(import->options->selection);
	import->timeline = timeline_new(&(struct io_observer){
		.ctx = import,
		.issue = ignore_request,
		.request = take_request,
		.bio = take_bio,
		.depth = ignore_depth,
		.counter = ignore_counter,
		.unfinished = take_unfinished,
	});

	int ret = window_read_events(import->options->selection, input,
				     &(struct event_sink){ take_event, import }, err);

	timeline_free(import->timeline);
	filter_free(import->filter);
	if (ret)
		return ret;
	info->timed = true;
	info->damaged_places = input->info.damaged + input->info.lacks_cpu_0;
	/* A tracer may say that it lost events, and not how many. */
	info->lost_events =
		MAX(info->lost_events, MAX(input->info.lost_events, input->info.losses));
	if (*input->info.hole)
		info->lost_events = MAX(info->lost_events, input->info.skipped);
	input_warn_of_gaps(&input->info);
	if (input->info.damaged)
		notice("the trace is damaged: %s", input->info.first_fault);
	return 0;
}

/* Returns NULL if there is no room for another name. */
static struct origin *file_named(struct import *import, const char *name)
{
	const char *wanted = import->options->device;

	if (import->source && !strcmp(import->source->name, name))
		return import->source;
	for (size_t i = 0; i < import->nr_origins; i++)
		if (!strcmp(import->origins[i].name, name))
			return &import->origins[i];

	if (import->nr_origins == MAX_DEVICES)
		return NULL;
	import->origins[import->nr_origins] = (struct origin){
		.name = xstrdup(name),
		.competes = true,
		.chosen = wanted && (!strcmp(wanted, name) || !strcmp(wanted, basename(name))),
	};
	return &import->origins[import->nr_origins++];
}

static void take_logged_io(void *ctx, const char *file, const struct traced_io *io)
{
	struct import *import = ctx;
	const struct filter_spec *selection = import->options->selection;
	struct origin *origin = file_named(import, import->options->merges_files ? "" : file);

	import->too_many_files |= !origin;
	if (origin && filter_spec_takes_time(selection, io->start_ns) &&
	    filter_spec_takes_class(selection, op_defs[io->op].op_class) &&
	    is_source(import, origin))
		replay_trace_add(import->trace, io);
}

static int read_iolog(struct import *import, struct input *input, struct error *err)
{
	const struct filter_spec *selection = import->options->selection;
	struct source *src = input->files[0].src;
	struct iolog log = { .take = take_logged_io, .ctx = import };

	if (input->nr_files > 1)
		return fail(err, EINVAL, "%s is a fio iolog, which is read alone", src->name);
	if (selection->nr_pids || selection->nr_comms || selection->nr_cgroups ||
	    selection->nr_files || window_needs_clock(selection))
		return fail(err, EINVAL,
			    "%s is a fio iolog, which has no owners and no wall clock to choose by",
			    src->name);

	int ret = iolog_read(src, &log, err);

	if (!ret && import->too_many_files)
		return fail(err, E2BIG, "%s has I/O on more than %d files", src->name, MAX_DEVICES);
	import->trace->is_iolog = true;
	import->trace->info.timed = log.timed;
	import->trace->info.damaged_places = log.cut;
	if (!ret && log.cut)
		notice("the trace is damaged: %s breaks off before its end", src->name);
	return ret;
}

/* "sda (1200 I/Os), sdb (3 I/Os)", of the origins that have I/O. The caller frees it. */
static char *list_origins(const struct import *import)
{
	size_t size, count = 0;
	char *text;
	FILE *out = xmemstream(&text, &size);

	for (const struct origin *o = import->origins; o < import->origins + import->nr_origins;
	     o++)
		if (o->ios && count++ < MAX_LISTED_DEVICES)
			fprintf(out, "%s%.100s (%" PRIu64 " I/Os)", count > 1 ? ", " : "", o->name,
				o->ios);
	if (count > MAX_LISTED_DEVICES)
		fprintf(out, " and %zu more", count - MAX_LISTED_DEVICES);
	fclose(out);
	return text;
}

static int check_source(const struct import *import, struct error *err)
{
	const char *wanted = import->options->device, *name = import->trace->info.trace;
	const char *selection = import->options->selection->text;
	AUTO_FREE char *busy = list_origins(import);
	size_t nr_candidates = 0;

	for (const struct origin *o = import->origins; o < import->origins + import->nr_origins;
	     o++)
		nr_candidates += o->ios && (wanted ? o->chosen : o->competes);
	if (nr_candidates == 1)
		return 0;
	if (!*busy)
		return fail(err, ENODATA, "%s has no I/O%s%s", name,
			    *selection ? " that matches " : "", selection);
	if (wanted && !nr_candidates)
		return fail(err, ENODEV, "%s has no I/O on %s; it has %s", name, wanted, busy);
	return fail(err, EINVAL, "%s has I/O on %s; choose one with %s--device", name, busy,
		    import->options->merges_files ? "iolat replay " : "");
}

/* Notes the files themselves, so that none of them can become the target. */
static void note_files(struct replay_trace *trace, const struct input *input)
{
	trace->files = xcalloc(input->nr_files, sizeof(*trace->files));
	for (size_t i = 0; i < input->nr_files; i++) {
		const struct source *src = input->files[i].src;
		struct stat st;

		while (src->inner)
			src = src->inner;
		if (!fstat(src->fd, &st))
			trace->files[trace->nr_files++] = store_of(&st);
	}
}

static int import_trace(const struct import_options *options, struct replay_trace **out,
			struct error *err)
{
	CLEANUP(input_free) struct input *input = NULL;
	AUTO_FREE struct import *import = xcalloc(1, sizeof(*import));
	const char *first = options->files->word[0];
	int ret = input_open(options->files->word, options->files->count, &input, err) ?:
			  input_set_format(input, options->text_format, err)	       ?:
			  replay_trace_new(options->max_idle_ns, out, err);

	if (ret)
		return ret;

	struct replay_trace *trace = import->trace = *out;
	struct replay_info *info = &trace->info;

	import->options = options;
	snprintf(info->trace, sizeof(info->trace), "%s",
		 strcmp(first, "-") ? first : "standard input");
	snprintf(info->selection, sizeof(info->selection), "%s", options->selection->text);
	note_files(trace, input);
	ret = iolog_recognise(input->files[0].src) ? read_iolog(import, input, err) :
						     read_events(import, input, err);
	ret = ret ?: check_source(import, err);
	if (!ret)
		snprintf(info->device, sizeof(info->device), "%s", import->source->name);
	for (size_t i = 0; i < import->nr_origins; i++)
		free(import->origins[i].name);
	ret = ret ?: replay_trace_finish(trace, err);
	if (!ret && !trace->nr_streams)
		return fail(err, ENODATA, "%s has no read, write, discard or flush to replay",
			    info->trace);
	return ret;
}

static int load_for_job(const char *path, struct replay_trace **out, struct error *err)
{
	struct filter_spec everything = { 0 };

	return import_trace(&(struct import_options){ .files = &(struct words){ &path, 1 },
						      .selection = &everything,
						      .merges_files = true },
			    out, err);
}

const struct replay_inputs replay_inputs_of_jobs = { .load = load_for_job };

static int parse_speed(const char *text, uint64_t *speed, struct error *err)
{
	char *end;
	double factor = strtod(text, &end);

	*speed = 0;
	if (!strcmp(text, "max"))
		return 0;
	if ((*end && strcmp(end, "x") != 0) || !(factor >= MIN_SPEED && factor <= MAX_SPEED))
		return fail(
			err, EINVAL,
			"--speed is max, or a factor from 0.001 to 1000000 such as 2 or 0.5, not '%s'",
			text);
	*speed = llround(factor * SPEED_SCALE);
	return 0;
}

static int parse_settings(const struct replay_options *options, struct replay_settings *settings,
			  struct error *err)
{
	if (options->depth > MAX_STREAM_DEPTH)
		return fail(err, EINVAL, "--iodepth is at most %d", MAX_STREAM_DEPTH);
	settings->depth = options->depth;
	for (enum replay_fit fit = FIT_SCALE; options->fit && fit < NR_FITS; fit++)
		if (!strcmp(options->fit, fit_names[fit]))
			settings->fit = fit;
	if (options->fit && !settings->fit)
		return fail(err, EINVAL, "--fit is scale or wrap, not '%s'", options->fit);
	return parse_speed(options->speed ?: "1", &settings->speed, err);
}

int replay_command_open(struct replay_command *command, const struct options *options,
			const struct words *files, struct error *err)
{
	struct filter_spec selection;
	struct import_options import = { .files = files,
					 .selection = &selection,
					 .device = options->replay.device,
					 .text_format = options->input_format,
					 .max_idle_ns = options->replay.max_idle_ns };
	int ret = parse_settings(&options->replay, &command->inputs.settings, err) ?:
			  selection_parse(options, &selection, err)		   ?:
			  import_trace(&import, &command->trace, err);
	struct options *live = &command->options;

	command->inputs.trace = command->trace;
	*live = *options;
	live->replay.inputs = &command->inputs;
	live->operands = (struct words){ &options->operands.word[options->operands.count - 1], 1 };
	live->since = live->until = NULL;
	live->ops = live->pids = live->comms = live->cgroups = live->files = (struct words){ 0 };
	return ret;
}

void replay_command_free(struct replay_command *command)
{
	replay_trace_free(&command->trace);
}

enum exit_status replay_command_status(const struct replay_command *command,
				       enum exit_status status)
{
	return status == EXIT_DONE && command->trace->info.damaged_places ? EXIT_LOSSY : status;
}
