/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Fits a trace to a job's target: what may be issued, where, when and how deep. */
#include "gen/engines/engine.h"
#include "gen/replay/replay.h"
#include "util/text.h"

/* A timed stream may go this deep, or twice as deep as its original, before it waits. */
#define MIN_TIMED_DEPTH 32
#define LONG_IDLE_NS (60 * NS_PER_S)
/* A scaled run keeps its place within this many bytes, and so its alignment. */
#define KEPT_ALIGNMENT 4096
#define MAX_LAYERS 64

int replay_add_job(struct job_config *config, const struct replay_inputs *inputs, struct error *err)
{
	const char *origin = "replay";
	int ret = job_config_add_section(config, "replay", false, origin, err);

	ret = ret   ?:
		      job_config_add_setting(config, "read_iolog", inputs->trace->info.trace,
					     origin, err);
	ret = ret ?: job_config_add_setting(config, "direct", "1", origin, err);
	config->nr_sources++;
	return ret;
}

/* The first option that would shape a generated load, and that a replay cannot follow; or NULL. */
static const char *conflicting_option(const struct job_options *job)
{
	bool limited = false;

	for (enum direction dir = 0; dir < NR_DIRECTIONS; dir++)
		limited |= job->rate[dir] || job->rate_iops[dir];

	const struct {
		const char *name;
		bool given;
	} options[] = {
		{ "numjobs", job->numjobs > 1 },
		{ "loops", job->loops > 1 },
		{ "time_based", job->time_based },
		{ "number_ios", job->number_ios },
		{ "io_size", amount_given(job->io_size) },
		{ "ramp_time", job->ramp_ns },
		{ "a rate", limited },
		{ "thinktime", job->think_ns },
		{ "verify", job->verify },
		{ "fsync", job->fsync || job->fdatasync || job->end_fsync || job->fsync_on_close },
		{ "filesize", job->max_file_bytes },
		{ "offset_increment", amount_given(job->offset_increment) },
		{ "create_on_open", job->create_on_open },
		{ "lockmem", job->lockmem },
		{ "hipri", job->hipri },
	};

	for (size_t i = 0; i < ARRAY_SIZE(options); i++)
		if (options[i].given)
			return options[i].name;
	return NULL;
}

/* Whether the trace is the target, or the file behind a loop device that holds the target. */
static bool holds_trace(const struct replay_trace *trace, const struct layers *layers,
			struct store store, int depth)
{
	for (size_t i = 0; i < trace->nr_files; i++)
		if (store_equal(trace->files[i], store))
			return true;
	for (size_t i = 0; i < layers->count && depth < MAX_LAYERS; i++)
		if (store_equal(layers->all[i].upper, store) &&
		    holds_trace(trace, layers, layers->all[i].lower, depth + 1))
			return true;
	return false;
}

static int check_target(const struct job *job, const char *target, struct error *err)
{
	CLEANUP(layers_free) struct layers layers = { 0 };
	const struct replay_trace *trace = job->replay->trace;
	struct stat st;

	if (stat(target, &st)) {
		if (job->options.size.bytes)
			return 0;
		return fail(err, errno, "%s: %m; a replay needs a device, or a file that exists",
			    target);
	}
	if (S_ISDIR(st.st_mode))
		return fail(err, EISDIR, "%s is a folder; a replay needs a device or a file",
			    target);
	if (S_ISREG(st.st_mode) && !st.st_size && !job->options.size.bytes)
		return fail(err, EINVAL, "%s is empty; the trace needs %s", target,
			    text_bytes(trace->high).s);
	layers_read(&layers);
	if (holds_trace(trace, &layers, store_of(&st), 0))
		return fail(err, EINVAL, "%s holds the trace itself, so it cannot be the target",
			    target);
	return 0;
}

int replay_check_traces(const struct plan *plan, struct error *err)
{
	CLEANUP(layers_free) struct layers layers = { 0 };
	bool have_layers = false;

	for (const struct job *job = plan->jobs; job < plan->jobs + plan->nr_jobs; job++) {
		for (size_t i = 0; job->replay && i < plan->targets.count; i++) {
			const struct target *target = plan->targets.all[i];

			if (target->kind == TARGET_NEW || !target_changes(target))
				continue;
			if (!have_layers)
				layers_read(&layers);
			have_layers = true;
			if (holds_trace(job->replay->trace, &layers, target_store(target), 0))
				return fail(err, EINVAL,
					    "%s holds the trace of job %s, so no job may change it",
					    target->path, job->options.name);
		}
	}
	return 0;
}

static int load_for_job(struct job *job, const struct replay_inputs *inputs, struct notes *notes,
			struct error *err)
{
	const struct job_options *options = &job->options;
	struct replay *replay = job->replay;
	int ret = inputs ? inputs->load(options->read_iolog, &replay->own_trace, err) :
			   fail(err, ENOTSUP, "job %s: no trace can be read here", options->name);

	if (ret)
		return ret;
	replay->trace = replay->own_trace;
	replay->settings.speed = options->replay_no_stall ?
					 0 :
					 (options->replay_time_scale ?: 100) * (SPEED_SCALE / 100);
	/* As in fio, a block trace sets its own depth unless iodepth is above 1. */
	if (options->depth > 1 || replay->trace->is_iolog)
		replay->settings.depth = MIN(options->depth, MAX_STREAM_DEPTH);
	if (options->engine != &libaio_engine)
		notes_add(notes, "a replay always goes through libaio, and not %s",
			  options->engine->name);
	if (amount_given(options->offset) || amount_given(options->size))
		notes_add(notes, "a replay stays within offset and size; fio ignores them");
	return 0;
}

int replay_open(struct job *job, const struct replay_inputs *inputs, const char **target,
		struct notes *notes, struct error *err)
{
	struct job_options *options = &job->options;
	struct replay *replay = job->replay = xcalloc(1, sizeof(*replay));
	const char *conflict = conflicting_option(options);
	int ret = 0;

	if (conflict)
		return fail(err, EINVAL, "job %s: read_iolog does not go with %s", options->name,
			    conflict);
	*target = *target ?: options->replay_redirect;
	if (!*target)
		return fail(
			err, EINVAL,
			"job %s needs a TARGET or replay_redirect: iolat never opens the files that a log names",
			options->name);
	if (inputs && inputs->trace) {
		replay->trace = inputs->trace;
		replay->settings = inputs->settings;
	} else if ((ret = load_for_job(job, inputs, notes, err))) {
		return ret;
	}

	uint64_t nr_ios = 0;

	for (enum io_op op = 0; op < NR_OPS; op++)
		nr_ios += replay->trace->ops[op].ios;

	bool only_reads = nr_ios == replay->trace->ops[OP_READ].ios;

	if (options->readonly && !only_reads)
		return fail(err, EINVAL, "job %s would change its target, and readonly forbids it",
			    options->name);
	/* The guard goes by the pattern, and so does the mode in which the target is opened. */
	options->pattern = pattern_named(only_reads ? "read" : "rw");
	options->read_percent = 50;
	options->numjobs = replay->trace->nr_streams;
	/* The player has a queue of its own, so the worker's is as small as can be. */
	options->engine = &psync_engine;
	options->depth = 1;
	options->min_bs = options->max_bs = SECTOR_BYTES;
	options->fadvise_hint = HINT_NONE;
	return check_target(job, *target, err);
}

void replay_free(struct replay *replay)
{
	if (replay)
		replay_trace_free(&replay->own_trace);
	free(replay);
}

uint32_t replay_depth_limit(const struct replay *replay, const struct trace_stream *stream)
{
	uint32_t original = stream->info.max_depth;
	uint32_t own = replay->info.timed ? MAX(2 * original, MIN_TIMED_DEPTH) : MAX(original, 1);

	return MIN(MIN(replay->settings.depth ?: own, MAX_STREAM_DEPTH), stream->info.ios);
}

uint64_t replay_due_ns(const struct replay *replay, uint64_t time_ns)
{
	return replay->settings.speed ? replay_at_speed(time_ns, replay->settings.speed) : 0;
}

/* A run's start is scaled, and the rest of it follows as it did in the original. */
static uint64_t scaled_offset(const struct replay *replay, const struct stored_io *io)
{
	uint64_t low = replay->trace->low - replay->trace->low % KEPT_ALIGNMENT;
	uint64_t span = MAX(replay->trace->high - low, replay->bytes);
	uint64_t run_start = io->offset - io->run_bytes - low;
	uint64_t scaled = (unsigned __int128)run_start * replay->bytes / span;

	return scaled - scaled % KEPT_ALIGNMENT + run_start % KEPT_ALIGNMENT + io->run_bytes;
}

struct placed_io replay_place(const struct replay *replay, const struct stored_io *io)
{
	uint32_t block = replay->info.block_bytes;
	uint64_t offset = replay->info.fit == FIT_SCALE ? scaled_offset(replay, io) : io->offset;
	uint64_t bytes = roundup((uint64_t)io->bytes, block);

	bytes = MIN(bytes, MIN(replay->bytes, UINT32_MAX - UINT32_MAX % block));
	offset = (offset - offset % block) % replay->bytes;
	return (struct placed_io){
		.offset = replay->start + MIN(offset, replay->bytes - bytes),
		.bytes = bytes,
		.realigned = io->offset % block || bytes != io->bytes,
	};
}

/* On a file, both would leave holes, which later reads would not reach the disk for. */
static uint32_t unsupported_ops(const struct target *target)
{
	if (target->kind != TARGET_DEVICE)
		return BIT(OP_DISCARD) | BIT(OP_WRITE_ZEROES);

	struct device_folder disk = device_folder(device_disk(target->dev));

	return sysfs_number(disk.s, "queue/discard_max_bytes") > 0 ? 0 : BIT(OP_DISCARD);
}

static void count_ios(struct replay *replay)
{
	struct replay_info *info = &replay->info;

	for (enum io_op op = 0; op < NR_OPS; op++) {
		const struct op_totals *totals = &replay->trace->ops[op];

		if (replay->unsupported_ops & BIT(op)) {
			info->omitted[OMITTED_UNSUPPORTED] += totals->ios;
		} else if (totals->ios) {
			info->ios[op_defs[op].op_class] += totals->ios;
			info->bytes[op_defs[op].op_class] += totals->bytes;
		}
	}
}

static void summarize(struct job *job)
{
	const struct replay *replay = job->replay;
	struct job_info *info = &job->info;
	struct short_text speed = { "as fast as its depth allows" };

	if (replay->info.timed)
		snprintf(speed.s, sizeof(speed.s), "speed %g",
			 (double)replay->settings.speed / SPEED_SCALE);
	info->depth = 1;
	for (size_t i = 0; i < info->nr_clones; i++)
		info->depth =
			MAX(info->depth, replay_depth_limit(replay, &replay->trace->streams[i]));
	snprintf(info->summary, sizeof(info->summary), "%.128s, %s, %u stream%s, libaio, %s",
		 replay->info.trace, speed.s, info->nr_clones, info->nr_clones > 1 ? "s" : "",
		 info->direct ? "direct" : "buffered");
	snprintf(info->engine, sizeof(info->engine), "%s", libaio_engine.name);
	info->async = true;
}

int replay_fit_target(struct job *job, struct notes *notes, struct error *err)
{
	struct replay *replay = job->replay;
	const struct replay_trace *trace = replay->trace;
	const struct extent *region = job->clones[0].extents;
	const struct target *target = region->target;
	struct replay_info *info = &replay->info;
	bool aligns = job->options.direct || target->kind == TARGET_DEVICE;

	*info = trace->info;
	info->job = job->info.id;
	info->speed = replay->settings.speed;
	info->timed = trace->info.timed && info->speed;
	info->block_bytes = aligns ? target->block_bytes : 1;
	replay->start = region->start;
	replay->bytes = region->end - region->start;
	replay->bytes -= replay->bytes % info->block_bytes;
	if (!replay->bytes)
		return fail(err, EINVAL, "%s has less than one block", target->path);
	info->fit = trace->high > replay->bytes ? replay->settings.fit : FIT_NONE;
	if (trace->high > replay->bytes && !info->fit)
		return fail(err, ERANGE,
			    "the trace reaches offset %" PRIu64 " (%s), and %s has only %s; %s%s",
			    trace->high, text_bytes(trace->high).s, target->path,
			    text_bytes(replay->bytes).s,
			    replay->own_trace ? "use iolat replay with " : "add ",
			    "--fit scale or --fit wrap");
	replay->unsupported_ops = unsupported_ops(target);
	count_ios(replay);
	summarize(job);
	if (replay_due_ns(replay, trace->longest_idle_ns) > LONG_IDLE_NS)
		notes_add(notes, "the replay will be idle for %s at a stretch; see --max-idle",
			  text_ns(replay_due_ns(replay, trace->longest_idle_ns)).s);
	return 0;
}

static void describe_op(const struct replay *replay, enum io_op op, FILE *out)
{
	const struct op_totals *totals = &replay->trace->ops[op];

	fprintf(out, "  %-8s %" PRIu64, op == OP_WRITE_ZEROES ? "zero" : op_defs[op].name,
		totals->ios);
	if (replay->unsupported_ops & BIT(op))
		fputs(" left out, because the target cannot do them", out);
	else if (totals->bytes && replay->info.fit)
		fprintf(out, " of %s in all, anywhere on the target", text_bytes(totals->bytes).s);
	else if (totals->bytes)
		fprintf(out, " of %s in all, between offsets %" PRIu64 " and %" PRIu64,
			text_bytes(totals->bytes).s,
			replay->start + totals->low - totals->low % replay->info.block_bytes,
			replay->start + roundup(totals->high, replay->info.block_bytes));
	fputc('\n', out);
}

void replay_describe(const struct job *job, FILE *out)
{
	const struct replay *replay = job->replay;
	const struct replay_info *info = &replay->info;
	AUTO_FREE char *name = text_escape(job->info.name);
	AUTO_FREE char *load = text_escape(job->info.summary);
	AUTO_FREE char *path = text_escape(job->clones[0].extents[0].target->path);
	uint64_t misaligned = 0;

	fprintf(out, "job %s, group %u\n  load     %s\n", name, job->info.group, load);
	fprintf(out, "  target   %s: %s from offset %" PRIu64 ", %s\n", path,
		text_bytes(replay->bytes).s, replay->start,
		job_modifies(&job->options) ? "opened for writing" : "opened read-only");
	for (enum io_op op = 0; op < NR_OPS; op++)
		if (replay->trace->ops[op].ios)
			describe_op(replay, op, out);
	if (info->fit)
		fprintf(out, "  offsets  %s, since the trace reaches %s\n",
			info->fit == FIT_SCALE ? "scaled" : "wrapped",
			text_bytes(replay->trace->high).s);
	for (unsigned int order = 0; 1ULL << order < info->block_bytes; order++)
		misaligned += replay->trace->alignments[order];
	if (misaligned)
		fprintf(out,
			"  aligned  %" PRIu64 " I/Os are changed to whole blocks of %u bytes\n",
			misaligned, info->block_bytes);
	for (enum replay_omission why = 0; why < OMITTED_UNSUPPORTED; why++)
		if (info->omitted[why])
			fprintf(out, "  omitted  %" PRIu64 " %s\n", info->omitted[why],
				omission_defs[why].phrase);
	if (info->timed)
		fprintf(out, "  runs     for %s; the longest pause is %s\n",
			text_ns(replay_due_ns(replay, info->length_ns)).s,
			text_ns(replay_due_ns(replay, replay->trace->longest_idle_ns)).s);
}

void replay_announce(const struct replay *replay, const struct event_sink *sink)
{
	struct event ev = { .type = EV_REPLAY, .time_ns = clock_now_ns(), .replay = &replay->info };

	event_send(sink, &ev);
	for (size_t i = 0; i < replay->trace->nr_streams; i++) {
		struct replay_stream stream = replay->trace->streams[i].info;

		stream.job = replay->info.job;
		ev.type = EV_REPLAY_STREAM;
		ev.replay_stream = &stream;
		event_send(sink, &ev);
	}
}
