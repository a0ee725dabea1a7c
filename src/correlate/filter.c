/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "correlate/filter.h"

#include "model/event_types.h"
#include "model/files.h"
#include "util/table.h"

/* A cgroup that the stream has named. */
struct known_cgroup {
	struct table_entry entry;
	bool chosen;
};

struct filter {
	const struct filter_spec *spec;
	struct io_observer next;
	uint64_t zero_ns; /* the stream's time when the trace's own clock showed 0 */
	uint64_t now_ns;
	uint64_t since_ns, until_ns; /* in the stream's time */
	bool opened, met_cgroup, met_file;
	struct file_names files;
	struct table cgroups;
	bool takes_every_cgroup; /* the root was chosen, so even those without a name are */
	left_out_fn *take_left_out;
	void *left_out_ctx;
	struct {
		int queued, in_flight;
	} before_window[MAX_DEVICES];
};

bool filter_spec_takes_time(const struct filter_spec *spec, uint64_t clock_ns)
{
	return clock_ns >= spec->since_ns && (!spec->until_ns || clock_ns <= spec->until_ns);
}

bool filter_spec_takes_class(const struct filter_spec *spec, enum op_class op_class)
{
	return !spec->classes || spec->classes & BIT(op_class);
}

bool filter_spec_takes_owner(const struct filter_spec *spec, const struct owner *owner)
{
	bool by_pid = !spec->nr_pids, by_comm = !spec->nr_comms;

	for (size_t i = 0; owner && i < spec->nr_pids; i++)
		by_pid |= spec->pids[i] == owner->pid || spec->pids[i] == owner->tid;
	/* The kernel keeps only the start of a name. */
	for (size_t i = 0; owner && i < spec->nr_comms; i++)
		by_comm |= !strncmp(spec->comms[i], owner->comm, sizeof(owner->comm) - 1);
	return by_pid && by_comm;
}

struct filter *filter_new(const struct filter_spec *spec)
{
	struct filter *filter = xcalloc(1, sizeof(*filter));

	filter->spec = spec;
	table_init(&filter->cgroups, sizeof(struct known_cgroup));
	for (size_t i = 0; i < spec->nr_cgroups; i++)
		filter->takes_every_cgroup |= !spec->cgroups[i].len;
	return filter;
}

void filter_free(struct filter *filter)
{
	if (!filter)
		return;
	table_destroy(&filter->cgroups);
	file_names_free(&filter->files);
	free(filter);
}

static void match_cgroup(struct filter *filter, const struct cgroup_name *name)
{
	const char *path = name->path + (*name->path == '/');
	struct known_cgroup *known = table_find(&filter->cgroups, name->id);
	bool chosen = false;

	if (!*name->path) {
		/* Keep a chosen cgroup, since some of its I/O may still be open. */
		if (known && !known->chosen)
			table_delete(&filter->cgroups, &known->entry);
		return;
	}
	for (size_t i = 0; i < filter->spec->nr_cgroups; i++) {
		struct filter_path top = filter->spec->cgroups[i];

		chosen |= !strncmp(path, top.bytes, top.len) &&
			  (!top.len || !path[top.len] || path[top.len] == '/');
	}
	known = known ?: table_add(&filter->cgroups, name->id, sizeof(*known));
	known->chosen = chosen;
	filter->met_cgroup |= chosen;
}

bool filter_lacks_cgroups(const struct filter *filter)
{
	return filter->spec->nr_cgroups && !filter->met_cgroup;
}

static bool takes_file(const struct filter *filter, uint64_t id)
{
	const struct file *file = file_names_find(&filter->files, id);

	for (size_t i = 0; file && *file->path && i < filter->spec->nr_files; i++) {
		size_t length = strlen(filter->spec->files[i]);

		if (!strncmp(file->path, filter->spec->files[i], length) &&
		    (!file->path[length] || file->path[length] == '/'))
			return true;
	}
	return false;
}

bool filter_lacks_files(const struct filter *filter)
{
	return filter->spec->nr_files && !filter->met_file;
}

void filter_feed(struct filter *filter, const struct event *ev)
{
	const struct filter_spec *spec = filter->spec;

	if (likely(ev->type < NR_BLOCK_EVENTS) || ev->type == EV_CLOSING || ev->type == EV_END) {
		filter->now_ns = MAX(filter->now_ns, ev->time_ns);
	} else if (ev->type == EV_START) {
		filter->now_ns = ev->time_ns;
		filter->zero_ns = ev->time_ns - ev->trace->clock_ns;
		filter->since_ns = MAX(filter->zero_ns + spec->since_ns, ev->time_ns);
		filter->until_ns = spec->until_ns ? filter->zero_ns + spec->until_ns : UINT64_MAX;
	} else if (ev->type == EV_CGROUP && spec->nr_cgroups) {
		match_cgroup(filter, ev->cgroup);
	} else if (ev->type == EV_FILE && spec->nr_files) {
		file_names_set(&filter->files, ev->file, ev->time_ns);
		filter->met_file |= takes_file(filter, ev->file->id);
	}
}

uint64_t filter_clock(const struct filter *filter, uint64_t time_ns)
{
	return time_ns - filter->zero_ns;
}

bool filter_in_window(const struct filter *filter)
{
	return filter->now_ns >= filter->since_ns && filter->now_ns <= filter->until_ns;
}

static bool takes_cgroup(const struct filter *filter, uint64_t id)
{
	const struct known_cgroup *known = table_find(&filter->cgroups, id);

	return id && (known ? known->chosen : filter->takes_every_cgroup);
}

static bool takes_owner(const struct filter *filter, const struct owner *owner)
{
	if (filter->spec->nr_cgroups && !takes_cgroup(filter, owner ? owner->cgroup : 0))
		return false;
	if (filter->spec->nr_files && !takes_file(filter, owner ? owner->file : 0))
		return false;
	return filter_spec_takes_owner(filter->spec, owner);
}

bool filter_lacks_only_a_path(const struct filter *filter, const struct io_bio *bio)
{
	const struct filter_spec *spec = filter->spec;

	return spec->nr_cgroups && bio->owner.cgroup &&
	       !table_find(&filter->cgroups, bio->owner.cgroup) &&
	       filter_spec_takes_owner(spec, &bio->owner) &&
	       filter_spec_takes_class(spec, op_classify(bio->op, bio->flags, bio->bytes));
}

static bool takes_kind(const struct filter *filter, enum op_class op_class,
		       const struct owner *owner)
{
	return filter_spec_takes_class(filter->spec, op_class) && takes_owner(filter, owner);
}

static bool is_slow(const struct filter *filter, uint64_t from_ns, uint64_t to_ns)
{
	uint64_t limit_ns = filter->spec->slower_than_ns;

	return !limit_ns || (from_ns && to_ns > from_ns && to_ns - from_ns > limit_ns);
}

bool filter_takes_queued(const struct filter *filter, const struct event *ev)
{
	return filter_in_window(filter) &&
	       takes_kind(filter, op_classify(ev->op, ev->flags, ev->bytes), ev->owner);
}

bool filter_takes_request(const struct filter *filter, const struct io_request *rq)
{
	uint64_t first_ns = 0;

	for (int stage = 0; !first_ns && stage < NR_STAGES; stage++)
		first_ns = rq->at[stage];
	return filter_in_window(filter) &&
	       takes_kind(filter, op_classify(rq->op, rq->flags, rq->bytes), rq->owner) &&
	       is_slow(filter, rq->completeness == IO_INCOMPLETE ? 0 : first_ns,
		       rq->at[STAGE_COMPLETE]);
}

/*
 * The owner and the latency of an incomplete bio are unknown. It is kept, so that the loss is
 * counted.
 */
bool filter_takes_bio(const struct filter *filter, const struct io_bio *bio)
{
	enum op_class op_class = op_classify(bio->op, bio->flags, bio->bytes);
	bool incomplete = bio->completeness == IO_INCOMPLETE;

	if (!filter_in_window(filter))
		return false;
	if (incomplete && !bio->queue_ns)
		return filter_spec_takes_class(filter->spec, op_class);
	return takes_kind(filter, op_class, bio->queue_ns ? &bio->owner : NULL) &&
	       (incomplete || is_slow(filter, bio->queue_ns, bio->end_ns));
}

bool filter_takes_open(const struct filter *filter, const struct io_open *io)
{
	return io->stage_ns <= filter->until_ns && filter->now_ns >= filter->since_ns &&
	       takes_kind(filter, op_classify(io->op, io->flags, io->bytes), &io->owner) &&
	       is_slow(filter, io->since_ns, filter->now_ns);
}

/* A call counts as the operations that it stands for, or that it waited for. */
static uint32_t classes_of_call(const struct call *call)
{
	if (call_is_sync(call->call))
		return BIT(CLASS_WRITE) | BIT(CLASS_FLUSH);
	if (call->call == CALL_READ ||
	    (call->call != CALL_WRITE && main_cause(call->causes) == CAUSE_READ))
		return BIT(CLASS_READ);
	return BIT(CLASS_WRITE);
}

bool filter_takes_call(const struct filter *filter, const struct call *call)
{
	const struct filter_spec *spec = filter->spec;

	return (!spec->classes || spec->classes & classes_of_call(call)) &&
	       takes_owner(filter, &call->task) && call_took_ns(call) > spec->slower_than_ns;
}

/* Returns false if none of the sleep lies in the window. */
static bool cut_to_window(const struct filter *filter, struct sleep *sleep)
{
	if (sleep->until_ns <= filter->since_ns || sleep->since_ns >= filter->until_ns)
		return false;
	sleep->began_earlier |= sleep->call_since_ns < filter->since_ns;
	sleep->call_since_ns = MAX(sleep->call_since_ns, filter->since_ns);
	sleep->began_ns = MAX(sleep->began_ns, filter->since_ns);
	sleep->since_ns = MAX(sleep->since_ns, filter->since_ns);
	sleep->unfinished |= sleep->until_ns > filter->until_ns;
	sleep->until_ns = MIN(sleep->until_ns, filter->until_ns);
	return true;
}

static bool picks_ios(const struct filter_spec *spec)
{
	return spec->classes || spec->nr_pids || spec->nr_comms || spec->nr_cgroups ||
	       spec->nr_files || spec->slower_than_ns;
}

static void repeat_counter(const struct filter *filter, uint16_t dev, enum counter what, uint8_t op,
			   uint8_t flags, uint32_t count)
{
	while (count--)
		filter->next.counter(filter->next.ctx, dev, what, op, flags);
}

static void on_issue(void *ctx, const struct io_request *rq)
{
	struct filter *filter = ctx;

	if (!picks_ios(filter->spec) && filter_in_window(filter))
		filter->next.issue(filter->next.ctx, rq);
}

static void on_request(void *ctx, const struct io_request *rq)
{
	struct filter *filter = ctx;

	if (!filter_takes_request(filter, rq))
		return;
	if (picks_ios(filter->spec) && rq->at[STAGE_ISSUE])
		filter->next.issue(filter->next.ctx, rq);
	repeat_counter(filter, rq->dev, COUNTER_REQUEUE, rq->op, rq->flags, rq->nr_requeues);
	filter->next.request(filter->next.ctx, rq);
}

static void on_bio(void *ctx, const struct io_bio *bio, const struct io_request *last)
{
	struct filter *filter = ctx;

	if (!filter_takes_bio(filter, bio)) {
		if (filter->take_left_out && bio->queue_ns && filter_in_window(filter))
			filter->take_left_out(filter->left_out_ctx, bio, last,
					      !takes_owner(filter, &bio->owner));
		return;
	}
	for (int kind = 0; kind < NR_MERGE_KINDS; kind++)
		repeat_counter(filter, bio->dev, kind, bio->op, bio->flags, bio->nr_merges[kind]);
	repeat_counter(filter, bio->dev, COUNTER_SPLIT, bio->op, bio->flags, bio->nr_pieces - 1);
	filter->next.bio(filter->next.ctx, bio, last);
}

static void open_window(struct filter *filter)
{
	filter->opened = true;
	for (int dev = 0; dev < MAX_DEVICES; dev++) {
		int queued = filter->before_window[dev].queued;
		int in_flight = filter->before_window[dev].in_flight;

		if (queued || in_flight)
			filter->next.depth(filter->next.ctx, dev, filter->since_ns, queued,
					   in_flight);
	}
}

bool filter_advance(struct filter *filter, uint64_t time_ns)
{
	if (!filter->opened && time_ns >= filter->since_ns)
		open_window(filter);
	return time_ns < filter->until_ns;
}

static void on_depth(void *ctx, uint16_t dev, uint64_t time_ns, int queued, int in_flight)
{
	struct filter *filter = ctx;

	if (time_ns < filter->since_ns) {
		filter->before_window[dev].queued += queued;
		filter->before_window[dev].in_flight += in_flight;
		return;
	}
	if (!filter->opened)
		open_window(filter);
	if (time_ns <= filter->until_ns)
		filter->next.depth(filter->next.ctx, dev, time_ns, queued, in_flight);
}

/*
 * Merges, splits and requeues are counted with the I/O that they belong to. Counters of loss always
 * pass.
 */
static void on_counter(void *ctx, uint16_t dev, enum counter what, enum io_op op,
		       unsigned int flags)
{
	struct filter *filter = ctx;

	if (what > COUNTER_REQUEUE && filter_in_window(filter) &&
	    (what >= COUNTER_TRUNCATED || !picks_ios(filter->spec)))
		filter->next.counter(filter->next.ctx, dev, what, op, flags);
}

static void on_unfinished(void *ctx, const struct io_open *io)
{
	struct filter *filter = ctx;

	if (filter_takes_open(filter, io))
		filter->next.unfinished(filter->next.ctx, io);
}

struct io_observer filter_observer(struct filter *filter, const struct io_observer *next,
				   left_out_fn *take_left_out, void *ctx)
{
	filter->next = *next;
	filter->take_left_out = take_left_out;
	filter->left_out_ctx = ctx;
	return (struct io_observer){
		filter, on_issue, on_request, on_bio, on_depth, on_counter, on_unfinished,
	};
}

void filter_pass_fact(struct filter *filter, const struct event *ev, const struct event_sink *next)
{
	struct event narrowed = *ev;
	struct trace_info trace;
	struct sleep sleep;

	switch (ev->type) {
	case EV_START:
		trace = *ev->trace;
		if (picks_ios(filter->spec))
			trace.features &= ~FEATURE_PLUGS;
		trace.clock_ns = filter_clock(filter, filter->since_ns);
		narrowed.trace = &trace;
		narrowed.time_ns = filter->since_ns;
		break;
	case EV_END:
		filter_advance(filter, filter->now_ns);
		narrowed.time_ns = MIN(ev->time_ns, filter->until_ns);
		break;
	case EV_CLOSING:
		narrowed.time_ns = MIN(ev->time_ns, filter->until_ns);
		break;
	case EV_REMOVED:
		narrowed.time_ns = MAX(ev->time_ns, filter->since_ns);
		break;
	case EV_CHANGE:
		if (ev->change->since_ns > filter->until_ns)
			return;
		break;
	case EV_SLEEP:
		/* A chosen call may have waited for any thread, so filter_takes_call() chooses. */
		sleep = *ev->sleep;
		if (!cut_to_window(filter, &sleep))
			return;
		narrowed.sleep = &sleep;
		break;
	case EV_LOSS:
		if (ev->loss->until_ns < filter->since_ns || ev->time_ns > filter->until_ns)
			return;
		break;
	default:
		/* The kernel's counters and the generator's jobs cannot be narrowed. */
		if (!event_defs[ev->type].kept_by_filter)
			return;
	}
	event_send(next, &narrowed);
}
