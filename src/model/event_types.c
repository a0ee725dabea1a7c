/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * To save a new field of a fact, append it to the fact's list here and to docs/recordings.md.
 * Older files then give 0 for it, and older readers skip it.
 */
#include "model/event_types.h"

#include "model/replay.h"
#include "model/wait.h"
#include "util/hist.h"

#define MEMBER(type, name) (((struct type *)0)->name)
/* clang-format off */
#define ONE(type, name, kind) \
	{ offsetof(struct type, name), 1, sizeof(MEMBER(type, name)), FIELD_##kind }
#define MANY(type, name, kind) \
	{ offsetof(struct type, name), ARRAY_SIZE(MEMBER(type, name)), \
	  sizeof(MEMBER(type, name)[0]), FIELD_##kind }
/* clang-format on */

static const struct field_def device_info_fields[] = {
	MANY(device_info, name, TEXT),		MANY(device_info, alias, TEXT),
	ONE(device_info, major, NUMBER),	ONE(device_info, minor, NUMBER),
	ONE(device_info, start_sector, NUMBER), ONE(device_info, nr_sectors, NUMBER),
	ONE(device_info, disk, NUMBER),		ONE(device_info, role, NUMBER),
	ONE(device_info, driver, NUMBER),	ONE(device_info, bio_based, BOOL),
	MANY(device_info, scheduler, TEXT),	MANY(device_info, write_cache, TEXT),
	MANY(device_info, settings, SETTINGS),	ONE(device_info, nr_lower, NUMBER),
	MANY(device_info, lower, NUMBERS),	MANY(device_info, mounts, TEXT),
};

static const struct field_def trace_info_fields[] = {
	MANY(trace_info, kernel, TEXT),
	ONE(trace_info, features, NUMBER),
	ONE(trace_info, unix_offset_ns, NUMBER),
};

static const struct field_def diskstat_fields[] = {
	MANY(diskstat, field, NUMBERS),
};

static const struct field_def loss_fields[] = {
	ONE(loss, until_ns, EARLIER), ONE(loss, types, NUMBER),	   ONE(loss, cpu, NUMBER),
	MANY(loss, dropped, NUMBERS), MANY(loss, missed, NUMBERS),
};

static const struct field_def cgroup_name_fields[] = {
	ONE(cgroup_name, id, NUMBER),
	ONE(cgroup_name, path, STRING),
};

static const struct field_def io_limit_fields[] = {
	MANY(io_limit, cgroup, TEXT),
	MANY(io_limit, ios, NUMBERS),
	MANY(io_limit, bytes, NUMBERS),
	ONE(io_limit, version_1, BOOL),
};

static const struct field_def device_change_fields[] = {
	ONE(device_change, since_ns, EARLIER),
	MANY(device_change, name, TEXT),
	MANY(device_change, from, TEXT),
	MANY(device_change, to, TEXT),
};

static const struct field_def job_info_fields[] = {
	ONE(job_info, id, NUMBER),
	ONE(job_info, group, NUMBER),
	ONE(job_info, nr_clones, NUMBER),
	ONE(job_info, depth, NUMBER),
	MANY(job_info, name, TEXT),
	MANY(job_info, summary, TEXT),
	MANY(job_info, engine, TEXT),
	ONE(job_info, async, BOOL),
	ONE(job_info, direct, BOOL),
	ONE(job_info, on_devices, BOOL),
	ONE(job_info, group_reporting, BOOL),
	MANY(job_info, percentiles, NUMBERS),
	MANY(job_info, global_options, TEXTS),
	MANY(job_info, own_options, TEXTS),
};

static const struct field_def job_io_fields[] = {
	ONE(job_io, job, NUMBER),      ONE(job_io, op, NUMBER),
	ONE(job_io, ramp, BOOL),       ONE(job_io, error, NUMBER),
	ONE(job_io, tid, CHANGE),      ONE(job_io, bytes, CHANGE),
	ONE(job_io, target, NUMBER),   ONE(job_io, clone, NUMBER),
	ONE(job_io, depth, NUMBER),    ONE(job_io, reaped_ns, EARLIER),
	ONE(job_io, cookie, CHANGE),   ONE(job_io, offset, STRIDE),
	ONE(job_io, start_ns, CHANGE), ONE(job_io, submitted_ns, ELAPSED),
};

static const struct field_def job_end_fields[] = {
	ONE(job_end, job, NUMBER),	    ONE(job_end, clone, NUMBER),
	ONE(job_end, error, NUMBER),	    ONE(job_end, start_ns, NUMBER),
	ONE(job_end, end_ns, NUMBER),	    ONE(job_end, user_ns, NUMBER),
	ONE(job_end, system_ns, NUMBER),    ONE(job_end, context_switches, NUMBER),
	ONE(job_end, major_faults, NUMBER), ONE(job_end, minor_faults, NUMBER),
	ONE(job_end, read_ns, NUMBER),	    ONE(job_end, write_ns, NUMBER),
	MANY(job_end, short_ios, NUMBERS),  ONE(job_end, cpu_wait_ns, NUMBER),
	MANY(job_end, submits, NUMBERS),    MANY(job_end, reaps, NUMBERS),
};

static const struct field_def job_pause_fields[] = {
	ONE(job_pause, job, NUMBER),
	ONE(job_pause, clone, NUMBER),
	ONE(job_pause, paused_ns, NUMBER),
};

static const struct field_def job_target_fields[] = {
	ONE(job_target, target, NUMBER),
	ONE(job_target, major, NUMBER),
	ONE(job_target, minor, NUMBER),
};

static const struct field_def job_period_fields[] = {
	ONE(job_period, period_ns, NUMBER),
	ONE(job_period, reader_ns, NUMBER),
	ONE(job_period, busy_ns, NUMBER),
	ONE(job_period, idle_ns, NUMBER),
};

static const struct field_def job_steady_fields[] = {
	ONE(job_steady, job, NUMBER),
	ONE(job_steady, of_bytes, BOOL),
	ONE(job_steady, of_slope, BOOL),
	ONE(job_steady, in_percent, BOOL),
	ONE(job_steady, attained, BOOL),
	ONE(job_steady, falling, BOOL),
	ONE(job_steady, duration_s, NUMBER),
	ONE(job_steady, nr_seconds, NUMBER),
	ONE(job_steady, limit, NUMBER),
	ONE(job_steady, measure, NUMBER),
	ONE(job_steady, criterion, NUMBER),
	ONE(job_steady, mean_iops, NUMBER),
	ONE(job_steady, mean_bytes_per_s, NUMBER),
	MANY(job_steady, iops, NUMBERS),
	MANY(job_steady, bytes_per_s, NUMBERS),
};

static const struct field_def cpu_idle_fields[] = {
	ONE(cpu_idle, cpu, NUMBER),
	ONE(cpu_idle, listed, BOOL),
	ONE(cpu_idle, idle_ns, NUMBER),
	ONE(cpu_idle, period_ns, NUMBER),
};

static const struct field_def totals_fields[] = {
	ONE(totals, kind, NUMBER),	  ONE(totals, op, NUMBER),
	ONE(totals, flags, NUMBER),	  ONE(totals, is_clone, BOOL),
	ONE(totals, row, NUMBER),	  ONE(totals, count, NUMBER),
	ONE(totals, bytes, NUMBER),	  ONE(totals, min_ns, NUMBER),
	ONE(totals, max_ns, NUMBER),	  ONE(totals, sum_ns, NUMBER),
	ONE(totals, squares_low, NUMBER), ONE(totals, squares_high, NUMBER),
	MANY(totals, buckets, NUMBERS),
};

static const struct field_def levels_fields[] = {
	ONE(levels, queued, NUMBER),	ONE(levels, in_flight, NUMBER),
	ONE(levels, queued_ns, NUMBER), ONE(levels, in_flight_ns, NUMBER),
	ONE(levels, period_ns, NUMBER),
};

static const struct field_def open_request_fields[] = {
	ONE(open_request, since_ns, EARLIER),  ONE(open_request, stage_ns, EARLIER),
	ONE(open_request, sector, NUMBER),     ONE(open_request, bytes, NUMBER),
	ONE(open_request, op, NUMBER),	       ONE(open_request, flags, NUMBER),
	ONE(open_request, last_event, NUMBER), ONE(open_request, uncertain, BOOL),
};

static const struct field_def slow_request_fields[] = {
	ONE(slow_request, end_ns, EARLIER), ONE(slow_request, i2c_ns, NUMBER),
	ONE(slow_request, d2c_ns, NUMBER),  ONE(slow_request, sector, NUMBER),
	ONE(slow_request, cgroup, NUMBER),  ONE(slow_request, bytes, NUMBER),
	ONE(slow_request, error, NUMBER),   ONE(slow_request, op, NUMBER),
	ONE(slow_request, flags, NUMBER),
};

static const struct field_def process_title_fields[] = {
	ONE(process_title, pid, NUMBER),
	MANY(process_title, comm, TEXT),
	MANY(process_title, text, TEXT),
};

static const struct field_def trigger_fields[] = {
	ONE(trigger, since_ns, EARLIER),    ONE(trigger, until_ns, EARLIER),
	ONE(trigger, threshold_ns, NUMBER), ONE(trigger, sector, NUMBER),
	ONE(trigger, bytes, NUMBER),	    ONE(trigger, op, NUMBER),
	ONE(trigger, flags, NUMBER),	    ONE(trigger, unfinished, BOOL),
	ONE(trigger, last_event, NUMBER),   ONE(trigger, owner.pid, NUMBER),
	ONE(trigger, owner.tid, NUMBER),    ONE(trigger, owner.cgroup, NUMBER),
	MANY(trigger, owner.comm, TEXT),    ONE(trigger, owner.file, NUMBER),
	ONE(trigger, is_wait, BOOL),	    ONE(trigger, call, NUMBER),
	ONE(trigger, cause, NUMBER),
};

static const struct field_def file_name_fields[] = {
	ONE(file_name, id, NUMBER),    ONE(file_name, inode, NUMBER),
	ONE(file_name, path, STRING),  ONE(file_name, seen_by, NUMBER),
	ONE(file_name, deleted, BOOL),
};

static const struct field_def sleep_fields[] = {
	ONE(sleep, since_ns, EARLIER),
	ONE(sleep, until_ns, EARLIER),
	ONE(sleep, began_ns, EARLIER),
	ONE(sleep, brief_ns, NUMBER),
	ONE(sleep, nr_brief, NUMBER),
	ONE(sleep, call, NUMBER),
	ONE(sleep, cause, NUMBER),
	ONE(sleep, role, NUMBER),
	ONE(sleep, unfinished, BOOL),
	ONE(sleep, began_earlier, BOOL),
	ONE(sleep, call_id, NUMBER),
	ONE(sleep, call_since_ns, EARLIER),
	ONE(sleep, task.pid, NUMBER),
	ONE(sleep, task.tid, NUMBER),
	ONE(sleep, task.cgroup, NUMBER),
	MANY(sleep, task.comm, TEXT),
	ONE(sleep, task.file, NUMBER),
	ONE(sleep, waker.pid, NUMBER),
	ONE(sleep, waker.tid, NUMBER),
	MANY(sleep, waker.comm, TEXT),
	ONE(sleep, request.done_ns, EARLIER),
	ONE(sleep, request.sector, NUMBER),
	ONE(sleep, request.dev, NUMBER),
	MANY(sleep, frame, TEXT),
};

static const struct field_def lost_sleeps_fields[] = {
	ONE(lost_sleeps, count, NUMBER),
};

static const struct field_def tunable_fields[] = {
	ONE(tunable, dev, NUMBER),
	MANY(tunable, name, TEXT),
	MANY(tunable, value, TEXT),
	MANY(tunable, cgroup, TEXT),
};

static const struct field_def replay_info_fields[] = {
	ONE(replay_info, job, NUMBER),
	MANY(replay_info, trace, TEXT),
	MANY(replay_info, device, TEXT),
	MANY(replay_info, selection, TEXT),
	ONE(replay_info, speed, NUMBER),
	ONE(replay_info, timed, BOOL),
	ONE(replay_info, of_requests, BOOL),
	ONE(replay_info, fit, NUMBER),
	ONE(replay_info, block_bytes, NUMBER),
	MANY(replay_info, ios, NUMBERS),
	MANY(replay_info, bytes, NUMBERS),
	MANY(replay_info, omitted, NUMBERS),
	ONE(replay_info, background_ios, NUMBER),
	ONE(replay_info, lost_events, NUMBER),
	ONE(replay_info, damaged_places, NUMBER),
	ONE(replay_info, length_ns, NUMBER),
	ONE(replay_info, idle_cut_ns, NUMBER),
	ONE(replay_info, end_ns, NUMBER),
	ONE(replay_info, in_flight_ns, NUMBER),
	ONE(replay_info, max_depth, NUMBER),
	ONE(replay_info, shared_ios, NUMBER),
	ONE(replay_info, synchronous.count, NUMBER),
	ONE(replay_info, synchronous.mean_ns, NUMBER),
	ONE(replay_info, synchronous.p50_ns, NUMBER),
	ONE(replay_info, synchronous.p99_ns, NUMBER),
};

static const struct field_def replay_stream_fields[] = {
	ONE(replay_stream, job, NUMBER),
	ONE(replay_stream, lane, NUMBER),
	ONE(replay_stream, shared, BOOL),
	ONE(replay_stream, pid, NUMBER),
	ONE(replay_stream, tid, NUMBER),
	MANY(replay_stream, comm, TEXT),
	MANY(replay_stream, title, TEXT),
	ONE(replay_stream, ios, NUMBER),
	ONE(replay_stream, bytes, NUMBER),
	ONE(replay_stream, max_depth, NUMBER),
	ONE(replay_stream, synchronous.count, NUMBER),
	ONE(replay_stream, synchronous.mean_ns, NUMBER),
	ONE(replay_stream, synchronous.p50_ns, NUMBER),
	ONE(replay_stream, synchronous.p99_ns, NUMBER),
};

static const struct field_def replay_io_fields[] = {
	ONE(replay_io, job, NUMBER),	    ONE(replay_io, stream, NUMBER),
	ONE(replay_io, op_class, NUMBER),   ONE(replay_io, synchronous, BOOL),
	ONE(replay_io, realigned, BOOL),    ONE(replay_io, depth, NUMBER),
	ONE(replay_io, bytes, NUMBER),	    ONE(replay_io, start_ns, EARLIER),
	ONE(replay_io, latency_ns, NUMBER), ONE(replay_io, late_ns, NUMBER),
	ONE(replay_io, held_ns, NUMBER),
};

#define SAVED_WHOLE(type, bytes)                                                                   \
	_Static_assert(sizeof(struct type) == (bytes), "list the new field of " #type " above")

SAVED_WHOLE(device_info, 1992);
SAVED_WHOLE(trace_info, 88);
SAVED_WHOLE(job_info, 2668);
SAVED_WHOLE(job_io, 64);
SAVED_WHOLE(job_end, 216);

static bool job_is_valid(const struct event *ev, size_t nr_jobs)
{
	const struct job_info *job = ev->job;

	for (size_t i = 0; i < MAX_JOB_PERCENTILES; i++)
		if (job->percentiles[i] > 100 * PERCENTILE_SCALE)
			return false;
	return job->id == nr_jobs && job->id < MAX_JOBS && job->nr_clones <= MAX_CLONES;
}

static bool job_io_is_valid(const struct event *ev, size_t nr_jobs)
{
	const struct job_io *io = ev->job_io;

	return io->job < nr_jobs && io->op < NR_OPS && io->error >= 0 &&
	       io->start_ns <= io->submitted_ns && io->submitted_ns <= io->reaped_ns &&
	       io->reaped_ns < MAX_FILE_TIME_NS;
}

static bool job_end_is_valid(const struct event *ev, size_t nr_jobs)
{
	return ev->job_end->job < nr_jobs && ev->job_end->error >= 0 &&
	       ev->job_end->end_ns < MAX_FILE_TIME_NS;
}

static bool latencies_are_valid(const struct totals *totals)
{
	struct hist_place least = hist_place(totals->min_ns), most = hist_place(totals->max_ns);
	uint64_t within = 0, in_all = 0;

	if (totals->min_ns > totals->max_ns || least.row != totals->row || most.row != totals->row)
		return false;
	for (unsigned int i = 0; i < TOTALS_BUCKETS; i++) {
		in_all += totals->buckets[i];
		within += i >= least.column && i <= most.column ? totals->buckets[i] : 0;
	}
	return in_all == totals->count && within == in_all && totals->buckets[least.column] &&
	       totals->buckets[most.column] && totals->sum_ns / totals->count >= totals->min_ns &&
	       totals->sum_ns / totals->count <= totals->max_ns;
}

static bool totals_are_valid(const struct event *ev, size_t nr_jobs)
{
	const struct totals *totals = ev->totals;

	if (totals->kind >= NR_TOTALS_KINDS || totals->op >= NR_OPS || totals->row >= NR_ERRNOS ||
	    !totals->count || totals->count > UINT32_MAX)
		return false;
	return !totals_are_latencies(totals) || latencies_are_valid(totals);
}

static bool levels_are_valid(const struct event *ev, size_t nr_jobs)
{
	return ev->levels->queued <= MAX_LEVEL && ev->levels->in_flight <= MAX_LEVEL;
}

static bool open_is_valid(const struct event *ev, size_t nr_jobs)
{
	const struct open_request *open = ev->open;

	return open->op < NR_OPS && open->last_event < NR_BLOCK_EVENTS &&
	       open->since_ns <= open->stage_ns && open->stage_ns <= ev->time_ns;
}

static bool slow_request_is_valid(const struct event *ev, size_t nr_jobs)
{
	const struct slow_request *slow = ev->slow;
	uint64_t ns = MAX(slow->i2c_ns, slow->d2c_ns);

	return slow->op < NR_OPS && slow->error < NR_ERRNOS && ns && ns < slow->end_ns &&
	       slow->end_ns < MAX_FILE_TIME_NS;
}

static bool trigger_is_valid(const struct event *ev, size_t nr_jobs)
{
	const struct trigger *io = ev->trigger;

	return io->op < NR_OPS && io->last_event < NR_BLOCK_EVENTS && io->since_ns &&
	       io->since_ns <= io->until_ns && io->until_ns < MAX_FILE_TIME_NS &&
	       io->call < NR_CALLS && io->cause < NR_CAUSES;
}

static bool sleep_is_valid(const struct event *ev, size_t nr_jobs)
{
	const struct sleep *sleep = ev->sleep;

	return sleep->call < NR_CALLS && sleep->cause < NR_CAUSES && sleep->role < NR_TASK_ROLES &&
	       sleep->call_id && sleep->call_since_ns && sleep->call_since_ns <= sleep->began_ns &&
	       sleep->began_ns <= sleep->since_ns && sleep->since_ns <= sleep->until_ns &&
	       sleep->until_ns <= ev->time_ns && sleep->brief_ns <= OWN_IO_QUANTUM_NS &&
	       sleep->request.done_ns <= sleep->until_ns;
}

static bool replay_is_valid(const struct event *ev, size_t nr_jobs)
{
	const struct replay_info *replay = ev->replay;

	return replay->job < nr_jobs && replay->fit < NR_FITS && (replay->speed || !replay->timed);
}

static bool replay_stream_is_valid(const struct event *ev, size_t nr_jobs)
{
	return ev->replay_stream->job < nr_jobs && ev->replay_stream->lane < NR_LANES;
}

static bool replay_io_is_valid(const struct event *ev, size_t nr_jobs)
{
	const struct replay_io *io = ev->replay_io;

	return io->job < nr_jobs && io->op_class < NR_REPLAY_CLASSES &&
	       io->held_ns <= io->late_ns && io->start_ns < MAX_FILE_TIME_NS &&
	       io->latency_ns < MAX_FILE_TIME_NS;
}

#define SAVED_AS(type)                                                                             \
	.size = sizeof(struct type), .fields = type##_fields, .nr_fields = ARRAY_SIZE(type##_fields)

/* A fact without SAVED_AS() has only a time and a device. */
const struct event_def event_defs[UINT8_MAX + 1] = {
	[EV_QUEUE] = { "bio_queue", EVENT_BLOCK, .loss = LOSS_DETECTABLE },
	[EV_GETRQ] = { "getrq", EVENT_BLOCK, .loss = LOSS_DETECTABLE },
	[EV_INSERT] = { "rq_insert", EVENT_BLOCK, .loss = LOSS_HIDDEN },
	[EV_ISSUE] = { "rq_issue", EVENT_BLOCK, .loss = LOSS_DETECTABLE },
	[EV_COMPLETE] = { "rq_complete", EVENT_BLOCK, .loss = LOSS_DETECTABLE },
	[EV_REQUEUE] = { "rq_requeue", EVENT_BLOCK, .loss = LOSS_HIDDEN },
	[EV_SPLIT] = { "split", EVENT_BLOCK, .loss = LOSS_HIDDEN },
	[EV_BACK_MERGE] = { "bio_backmerge", EVENT_BLOCK, .loss = LOSS_HIDDEN },
	[EV_FRONT_MERGE] = { "bio_frontmerge", EVENT_BLOCK, .loss = LOSS_HIDDEN },
	[EV_RQ_MERGE] = { "rq_merge", EVENT_BLOCK, .loss = LOSS_HIDDEN },
	[EV_BIO_DONE] = { "bio_complete", EVENT_BLOCK, .loss = LOSS_DETECTABLE },
	[EV_REMAP] = { "bio_remap", EVENT_BLOCK, .loss = LOSS_HIDDEN },
	[EV_RQ_REMAP] = { "rq_remap", EVENT_BLOCK, .loss = LOSS_HIDDEN },
	[EV_PLUG] = { "plug", EVENT_BLOCK, .loss = LOSS_HARMLESS },
	[EV_UNPLUG] = { "unplug", EVENT_BLOCK, .loss = LOSS_HARMLESS },
	[EV_DRIVER_START] = { "driver_start", EVENT_BLOCK, .loss = LOSS_HARMLESS },
	[EV_DRIVER_DONE] = { "driver_done", EVENT_BLOCK, .loss = LOSS_HARMLESS },
	[EV_DRIVER_FAULT] = { "driver_fault", EVENT_BLOCK, .loss = LOSS_HARMLESS },
	[EV_THROTTLE] = { "throttle", EVENT_BLOCK, .loss = LOSS_HARMLESS },

	[EV_DEVICE] = { "device", EVENT_FACT, SAVED_AS(device_info), .kept_by_filter = true },
	[EV_START] = { "start", EVENT_FACT, SAVED_AS(trace_info), .kept_by_filter = true },
	[EV_CLOSING] = { "closing", EVENT_FACT, .kept_by_filter = true },
	[EV_END] = { "end", EVENT_FACT, .kept_by_filter = true },
	[EV_DISKSTAT] = { "diskstat", EVENT_FACT, SAVED_AS(diskstat), .of_device = true },
	[EV_REMOVED] = { "removed", EVENT_FACT, .of_device = true, .kept_by_filter = true,
			 .kept_in_flight = true },
	[EV_LOSS] = { "loss", EVENT_FACT, SAVED_AS(loss), .kept_by_filter = true,
		      .kept_in_flight = true },
	[EV_CGROUP] = { "cgroup", EVENT_FACT, SAVED_AS(cgroup_name), .kept_by_filter = true,
			.kept_in_flight = true },
	[EV_JOB] = { "job", EVENT_FACT, SAVED_AS(job_info), .is_valid = job_is_valid },
	[EV_JOB_IO] = { "job_io", EVENT_FACT, SAVED_AS(job_io), .is_valid = job_io_is_valid },
	[EV_JOB_END] = { "job_end", EVENT_FACT, SAVED_AS(job_end), .is_valid = job_end_is_valid },
	[EV_INPUT] = { "input", EVENT_FACT, .kept_by_filter = true },
	[EV_LIMIT] = { "limit", EVENT_FACT, SAVED_AS(io_limit), .of_device = true,
		       .kept_by_filter = true },
	[EV_TOTALS] = { "totals", EVENT_LIGHT_FACT, SAVED_AS(totals), .of_device = true,
			.is_valid = totals_are_valid },
	[EV_LEVELS] = { "levels", EVENT_LIGHT_FACT, SAVED_AS(levels), .of_device = true,
			.is_valid = levels_are_valid },
	[EV_OPEN] = { "open", EVENT_LIGHT_FACT, SAVED_AS(open_request), .of_device = true,
		      .is_valid = open_is_valid },
	[EV_SLOW_REQUEST] = { "slow_request", EVENT_LIGHT_FACT, SAVED_AS(slow_request),
			      .of_device = true, .is_valid = slow_request_is_valid },
	[EV_JOB_PAUSE] = { "job_pause", EVENT_FACT, SAVED_AS(job_pause) },
	[EV_JOB_TARGET] = { "job_target", EVENT_FACT, SAVED_AS(job_target) },
	[EV_JOB_PERIOD] = { "job_period", EVENT_FACT, SAVED_AS(job_period) },
	[EV_REPLAY] = { "replay", EVENT_FACT, SAVED_AS(replay_info), .is_valid = replay_is_valid },
	[EV_REPLAY_STREAM] = { "replay_stream", EVENT_FACT, SAVED_AS(replay_stream),
			       .is_valid = replay_stream_is_valid },
	[EV_REPLAY_IO] = { "replay_io", EVENT_FACT, SAVED_AS(replay_io),
			   .is_valid = replay_io_is_valid },
	[EV_CHANGE] = { "change", EVENT_FACT, SAVED_AS(device_change), .of_device = true,
			.kept_by_filter = true, .kept_in_flight = true },
	[EV_TITLE] = { "title", EVENT_FACT, SAVED_AS(process_title), .kept_by_filter = true },
	[EV_TRIGGER] = { "trigger", EVENT_FACT, SAVED_AS(trigger), .of_device = true,
			 .kept_by_filter = true, .is_valid = trigger_is_valid },
	[EV_FILE] = { "file", EVENT_FACT, SAVED_AS(file_name), .kept_by_filter = true,
		      .kept_in_flight = true },
	[EV_SLEEP] = { "sleep", EVENT_FACT, SAVED_AS(sleep), .of_device = true,
		       .kept_by_filter = true, .kept_in_flight = true, .is_valid = sleep_is_valid },
	[EV_SLEEPS_LOST] = { "sleeps_lost", EVENT_FACT, SAVED_AS(lost_sleeps),
			     .kept_by_filter = true, .kept_in_flight = true },
	[EV_TUNABLE] = { "tunable", EVENT_FACT, SAVED_AS(tunable), .kept_by_filter = true },
	[EV_JOB_STEADY] = { "job_steady", EVENT_FACT, SAVED_AS(job_steady) },
	[EV_CPU_IDLE] = { "cpu_idle", EVENT_FACT, SAVED_AS(cpu_idle) },
};
