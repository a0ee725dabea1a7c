/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "report/replay.h"

static json_t *json_latency(const struct replay_latency *latency)
{
	if (!latency->count)
		return json_null();

	json_t *object = json_object();

	json_put_count(object, "count", latency->count);
	json_put_count(object, "mean_ns", latency->mean_ns);
	json_put_count(object, "p50_ns", latency->p50_ns);
	json_put_count(object, "p99_ns", latency->p99_ns);
	return object;
}

static json_t *json_depth(uint32_t depth)
{
	return depth ? json_integer(depth) : json_null();
}

static void put_side(json_t *object, const struct replay_side *side)
{
	json_put_count(object, "ios", side->all_ios);
	for (int op_class = 0; op_class < NR_REPLAY_CLASSES; op_class++) {
		json_t *op = json_put_object(object, class_names[op_class]);

		json_put_count(op, "ios", side->ios[op_class]);
		json_put_count(op, "bytes", side->bytes[op_class]);
	}
	json_put_count(object, "length_ns", side->length_ns);
	json_put(object, "mean_depth", side->max_depth ? json_real(side->mean_depth) : json_null());
	json_put(object, "max_depth", json_depth(side->max_depth));
	json_put(object, "synchronous", json_latency(&side->synchronous));
}

static void put_stream_side(json_t *object, uint64_t ios, uint64_t bytes, uint32_t max_depth,
			    const struct replay_latency *synchronous)
{
	json_put_count(object, "ios", ios);
	json_put_count(object, "bytes", bytes);
	json_put(object, "max_depth", json_depth(max_depth));
	json_put(object, "synchronous", json_latency(synchronous));
}

static void put_stream(json_t *object, const struct stream_summary *stream)
{
	const struct replay_stream *original = &stream->original;

	json_put(object, "comm", json_name_or_null(original->comm));
	json_put(object, "title", json_name_or_null(original->title));
	json_put_count(object, "pid", original->pid);
	json_put_count(object, "tid", original->tid);
	json_put(object, "lane", json_string(lane_names[original->lane]));
	json_put(object, "shared", json_boolean(original->shared));
	put_stream_side(json_put_object(object, "original"), original->ios, original->bytes,
			original->max_depth, &original->synchronous);
	put_stream_side(json_put_object(object, "replayed"), stream->ios, stream->bytes,
			stream->max_depth, &stream->synchronous);
}

json_t *json_replay(const struct replay_summary *replay)
{
	static const char *const delays[NR_REPLAY_DELAYS] = { "", "target", "cpu" };
	const struct replay_info *info = &replay->info;
	json_t *object = json_object();

	json_put(object, "trace", json_name(info->trace));
	json_put(object, "device", json_name_or_null(info->device));
	json_put(object, "selection", json_name_or_null(info->selection));
	json_put(object, "speed",
		 info->timed ? json_real((double)info->speed / SPEED_SCALE) : json_null());
	json_put(object, "fit", json_string(fit_names[info->fit]));
	json_put(object, "of_requests", json_boolean(info->of_requests));
	json_put(object, "complete", json_boolean(replay_is_complete(replay)));
	json_put(object, "delayed_by", json_name_or_null(delays[replay->delay]));
	json_put(object, "lateness", info->timed ? json_stat(&replay->lateness) : json_null());
	json_put_count(object, "late_ios", replay->late_ios);
	put_side(json_put_object(object, "original"), &replay->original);
	put_side(json_put_object(object, "replayed"), &replay->replayed);

	json_t *omitted = json_put_object(object, "omitted");

	for (int why = 0; why < NR_OMISSIONS; why++)
		json_put_count(omitted, omission_defs[why].name, info->omitted[why]);
	json_put_count(object, "realigned_ios", replay->realigned_ios);
	json_put_count(object, "background_ios", info->background_ios);
	json_put_count(object, "shared_ios", info->shared_ios);
	json_put_count(object, "idle_cut_ns", info->idle_cut_ns);
	json_put_count(object, "lost_events", info->lost_events);
	json_put_count(object, "damaged_places", info->damaged_places);

	json_t *streams = json_put_array(object, "streams");

	for (size_t i = 0; i < replay->nr_streams; i++)
		put_stream(json_append_object(streams), &replay->streams[i]);
	return object;
}

json_t *json_replay_sweep(const struct replay_point *points, size_t count, size_t nr_planned)
{
	json_t *root = json_pack("{si ss sb}", "schema", 1, "varies", "scheduler", "complete",
				 count == nr_planned);
	json_t *replays = json_put_array(root, "replays");

	for (const struct replay_point *point = points; point < points + count; point++)
		json_array_append_new(replays,
				      json_pack("{ss sb so so}", "scheduler", point->scheduler,
						"exact", point->exact, "finding",
						json_name_or_null(point->finding), "replay",
						json_replay(point->replay)));
	return root;
}
