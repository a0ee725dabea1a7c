/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "stats/btt.h"

#include "util/hist.h"
#include "util/table.h"

/* The most distinct distances in all tables. Beyond it, the median and the mode are estimates. */
#define SEEKS_MAX_DISTANCES (1U << 21)

/* Seek distances in sectors, as btt defines them. A zeroed struct is empty. */
struct seeks {
	uint64_t last_start, last_end;
	struct hist all;
	struct table counts; /* by distance */
	bool overflowed;
};

/* The most process names that get a row. Further ones share one. */
#define BTT_MAX_PROCESSES 4096

struct named_process {
	struct table_entry entry;
	struct btt_process process;
};

struct btt {
	const struct filter *filter;
	uint64_t window_ns; /* the first event in the window */
	struct btt_row all;
	struct btt_periods periods;
	struct btt_device *devices[MAX_DEVICES];
	struct seeks *seeks[MAX_DEVICES]; /* two for each: by Q, and by D */
	size_t nr_devices;
	struct table process_table;
	struct btt_process *processes[BTT_MAX_PROCESSES + 1];
	size_t nr_processes;
	size_t nr_distances;

	/*
	 * btt counts a request's D2C once for each of its bios, under that bio's process. This is
	 * the request that just ended, whose bios are reported next. `left` of them have not been
	 * seen; those that never are count for `lead`, the process of the request itself.
	 */
	struct {
		const struct io_request *rq;
		struct btt_row *lead;
		struct btt_row *device;
		uint64_t ns, q2c_ns;
		uint32_t left;
	} unclaimed;
};

struct distance {
	struct table_entry entry;
	uint64_t count;
};

/* An I/O that touches the previous one has distance 0. A backward seek is from start to start. */
static uint64_t distance_to(const struct seeks *seeks, uint64_t start, uint64_t end)
{
	if (start > seeks->last_end)
		return start - seeks->last_end;
	return end < seeks->last_start ? seeks->last_start - start : 0;
}

/* *nr_distances counts the entries of all tables, for SEEKS_MAX_DISTANCES. */
static void seeks_add(struct seeks *seeks, uint64_t sector, uint32_t bytes, size_t *nr_distances)
{
	if (!seeks->all.count)
		table_init_small(&seeks->counts, sizeof(struct distance));

	uint64_t end = sector + bytes / SECTOR_BYTES, sectors = distance_to(seeks, sector, end);
	struct distance *distance = table_find(&seeks->counts, sectors);

	seeks->last_start = sector;
	seeks->last_end = end;
	hist_add(&seeks->all, sectors);
	if (!distance && *nr_distances < SEEKS_MAX_DISTANCES) {
		distance = table_add(&seeks->counts, sectors, sizeof(*distance));
		++*nr_distances;
	}
	if (distance)
		distance->count++;
	else
		seeks->overflowed = true;
}

/* The table of `into` must have been initialized. */
static void seeks_merge(struct seeks *into, const struct seeks *from)
{
	size_t count = 0;
	AUTO_FREE uint64_t *keys = from->all.count ? table_keys(&from->counts, &count) : NULL;

	hist_merge(&into->all, &from->all);
	into->overflowed |= from->overflowed;
	for (size_t i = 0; i < count; i++) {
		const struct distance *distance = table_find(&from->counts, keys[i]);
		struct distance *sum = table_find(&into->counts, keys[i]) ?:
					       table_add(&into->counts, keys[i], sizeof(*sum));

		sum->count += distance->count;
	}
}

static int compare_distances(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

static struct seek_figures seeks_figures(const struct seeks *seeks)
{
	struct seek_figures figures = { .count = seeks->all.count, .estimated = seeks->overflowed };
	uint64_t below = 0;
	size_t count = 0;
	AUTO_FREE uint64_t *keys = figures.count ? table_keys(&seeks->counts, &count) : NULL;

	if (figures.count)
		figures.mean = (double)seeks->all.sum / figures.count;
	if (count)
		qsort(keys, count, sizeof(*keys), compare_distances);
	for (size_t i = 0; i < count; i++) {
		uint64_t times = ((struct distance *)table_find(&seeks->counts, keys[i]))->count;

		if (below * 2 < figures.count)
			figures.median = keys[i];
		below += times;
		if (times == figures.mode_count && !figures.other_modes++)
			figures.second_mode = keys[i];
		if (times > figures.mode_count) {
			figures.mode = keys[i];
			figures.mode_count = times;
			figures.other_modes = 0;
		}
	}
	if (seeks->overflowed)
		figures.median = hist_quantile(&seeks->all, 1, 2);
	return figures;
}

static void seeks_free(struct seeks *seeks)
{
	hist_free(&seeks->all);
	table_destroy(&seeks->counts);
}

struct btt *btt_new(const struct filter *filter)
{
	struct btt *btt = xcalloc(1, sizeof(*btt));

	btt->filter = filter;
	table_init(&btt->process_table, sizeof(struct named_process));
	return btt;
}

void btt_free(struct btt *btt)
{
	if (!btt)
		return;
	for (size_t i = 0; i < btt->nr_devices; i++) {
		seeks_free(&btt->seeks[i][0]);
		seeks_free(&btt->seeks[i][1]);
		free(btt->seeks[i]);
		free(btt->devices[i]);
	}
	table_destroy(&btt->process_table);
	free(btt);
}

/* As in blktrace, the I/O of a partition counts for its whole disk. */
static struct btt_device *disk_at(const struct btt *btt, uint16_t dev)
{
	return btt->devices[btt->devices[dev]->disk];
}

static void average_add(struct btt_average *average, uint64_t value, uint64_t times)
{
	average->min = average->count ? MIN(average->min, value) : value;
	average->max = MAX(average->max, value);
	average->sum += (unsigned __int128)value * times;
	average->count += times;
}

static struct btt_row *row_named(struct btt *btt, const char name[16], bool may_refuse)
{
	uint64_t words[2];
	struct named_process *named;

	memcpy(words, name, sizeof(words));

	uint64_t key = words[0] * 31 + words[1];

	while ((named = table_find(&btt->process_table, key)) &&
	       strcmp(named->process.name, name) != 0)
		key = key * 0x9e3779b97f4a7c15ULL + words[1] + 1;
	if (!named) {
		if (may_refuse && btt->nr_processes >= BTT_MAX_PROCESSES)
			return NULL;
		named = table_add(&btt->process_table, key, sizeof(*named));
		memcpy(named->process.name, name, sizeof(named->process.name));
		btt->processes[btt->nr_processes++] = &named->process;
	}
	return &named->process.row;
}

/* Rows are by name, up to a slash, so all kworkers share one. NULL if the owner is unknown. */
static struct btt_row *process_row(struct btt *btt, const struct owner *owner)
{
	static const char others[16] = "(others)";
	char name[16] = { 0 };

	if (!owner)
		return NULL;
	if (!owner->tid)
		strcpy(name, "kernel");
	else if (!*owner->comm)
		snprintf(name, sizeof(name), "pid%09u", owner->tid);
	else
		memcpy(name, owner->comm, 1 + strcspn(owner->comm + 1, "/"));
	return row_named(btt, name, true) ?: row_named(btt, others, false);
}

static void add_sample(struct btt *btt, uint16_t dev, struct btt_row *process, enum btt_phase phase,
		       uint64_t ns, uint64_t times)
{
	average_add(&btt->all.phases[phase], ns, times);
	average_add(&disk_at(btt, dev)->row.phases[phase], ns, times);
	if (process)
		average_add(&process->phases[phase], ns, times);
}

static void add_arrival(struct btt_row *row, bool bio_based, uint64_t now_ns)
{
	uint64_t *last_ns = &row->last_queue_ns[bio_based];

	if (*last_ns)
		average_add(&row->phases[bio_based ? BTT_Q2Q_DM : BTT_Q2Q], now_ns - *last_ns, 1);
	*last_ns = now_ns;
}

static void on_queue(struct btt *btt, struct btt_device *dev, const struct event *ev)
{
	struct btt_row *process;

	if (!filter_takes_queued(btt->filter, ev))
		return;
	add_arrival(&btt->all, dev->bio_based, ev->time_ns);
	add_arrival(&dev->row, dev->bio_based, ev->time_ns);
	if ((process = process_row(btt, ev->owner)))
		add_arrival(process, dev->bio_based, ev->time_ns);
	if (ev->bytes)
		seeks_add(&btt->seeks[dev->disk][0], ev->sector, ev->bytes, &btt->nr_distances);
	dev->nr_queued++;
	dev->waiting_sum += dev->waiting;
}

static void on_plug(struct btt_plugs *plugs, const struct event *ev)
{
	bool timer = ev->marks & MARK_TIMER;

	if (ev->type == EV_PLUG) {
		plugs->since_ns = plugs->since_ns ?: ev->time_ns;
		return;
	}
	plugs->unplugs[timer] += ev->bytes != 0;
	plugs->released[timer] += ev->bytes;
	if (!plugs->since_ns)
		return;
	plugs->ended[timer]++;
	plugs->plugged_ns += ev->time_ns - plugs->since_ns;
	plugs->since_ns = 0;
}

static void stop_waiting(struct btt_device *dev)
{
	dev->waiting -= dev->waiting != 0;
}

static void on_block_event(struct btt *btt, const struct event *ev)
{
	struct btt_device *dev = disk_at(btt, ev->dev);

	if (filter_in_window(btt->filter)) {
		btt->window_ns = btt->window_ns ?: ev->time_ns;
		dev->first_ns = dev->first_ns ?: ev->time_ns;
		dev->last_ns = ev->time_ns;
		if (ev->type == EV_PLUG || ev->type == EV_UNPLUG)
			on_plug(&dev->plugs, ev);
	}
	if (ev->type == EV_QUEUE || (ev->type == EV_REMAP && ev->marks & MARK_FORWARDED)) {
		on_queue(btt, dev, ev);
		dev->waiting++;
	} else if (ev->type == EV_ISSUE && ev->bio && ev->op != OP_PASSTHROUGH) {
		stop_waiting(dev);
	} else if (ev->type == EV_REQUEUE && ev->bio && ev->op != OP_PASSTHROUGH) {
		dev->waiting += !(ev->marks & MARK_NEVER_ISSUED);
	}
}

static void settle_unclaimed(struct btt *btt)
{
	double pieces_ns = (double)btt->unclaimed.q2c_ns * btt->unclaimed.left;

	if (!btt->unclaimed.left)
		return;
	btt->all.pieces_ns += pieces_ns;
	btt->unclaimed.device->pieces_ns += pieces_ns;
	if (btt->unclaimed.lead)
		average_add(&btt->unclaimed.lead->phases[BTT_D2C], btt->unclaimed.ns,
			    btt->unclaimed.left);
	btt->unclaimed.left = 0;
}

static void move_periods(struct btt *btt, struct btt_periods *periods, uint64_t now_ns, int change)
{
	if (!periods->in_flight)
		periods->since_ns = now_ns;
	periods->in_flight += change;
	if (periods->in_flight || !filter_in_window(btt->filter))
		return;
	periods->count++;
	periods->live_ns += now_ns - MIN(MAX(periods->since_ns, btt->window_ns), now_ns);
	periods->last_end_ns = now_ns;
}

/* A period that the window's end cuts short lasts until its last event. */
static void close_period(struct btt *btt, struct btt_periods *periods, uint64_t last_ns)
{
	uint64_t since_ns = MAX(periods->since_ns, btt->window_ns);

	if (!periods->in_flight || since_ns >= last_ns)
		return;
	periods->count++;
	periods->live_ns += last_ns - since_ns;
	periods->last_end_ns = last_ns;
}

static int compare_processes(const void *left, const void *right)
{
	const struct btt_process *a = left, *b = right;

	return strcmp(a->name, b->name);
}

static void finish(struct btt *btt)
{
	uint64_t last_ns = 0;

	settle_unclaimed(btt);
	for (size_t i = 0; i < btt->nr_devices; i++) {
		close_period(btt, &btt->devices[i]->periods, btt->devices[i]->last_ns);
		last_ns = MAX(last_ns, btt->devices[i]->last_ns);
	}
	close_period(btt, &btt->periods, last_ns);
}

static void feed(void *ctx, const struct event *ev)
{
	struct btt *btt = ctx;

	if (likely(ev->type < NR_BLOCK_EVENTS)) {
		on_block_event(btt, ev);
	} else if (ev->type == EV_DEVICE) {
		struct btt_device *dev = btt->devices[btt->nr_devices++] = xcalloc(1, sizeof(*dev));

		btt->seeks[btt->nr_devices - 1] = xcalloc(2, sizeof(struct seeks));
		dev->major = ev->device->major;
		dev->minor = ev->device->minor;
		dev->disk = ev->device->disk;
		dev->bio_based = ev->device->bio_based;
	} else if (ev->type == EV_END) {
		finish(btt);
	}
}

struct event_sink btt_sink(struct btt *btt)
{
	return (struct event_sink){ feed, btt };
}

static void on_issue(void *ctx, const struct io_request *rq)
{
	struct btt *btt = ctx;

	if (rq->bytes && rq->op != OP_PASSTHROUGH && filter_in_window(btt->filter))
		seeks_add(&btt->seeks[btt->devices[rq->dev]->disk][1], rq->sector, rq->bytes,
			  &btt->nr_distances);
}

static void on_request(void *ctx, const struct io_request *rq)
{
	static const struct {
		enum phase own;
		enum btt_phase btt;
	} once[] = { { PHASE_Q2G, BTT_Q2G }, { PHASE_G2I, BTT_G2I }, { PHASE_I2D, BTT_I2D } };
	struct btt *btt = ctx;
	uint64_t ns[NR_REQUEST_PHASES];

	settle_unclaimed(btt);
	if (rq->at[STAGE_QUEUE] && !rq->at[STAGE_ISSUE])
		stop_waiting(disk_at(btt, rq->dev));
	if (rq->op == OP_PASSTHROUGH || !filter_takes_request(btt->filter, rq))
		return;

	uint32_t happened = io_request_phases(rq, ns);
	struct btt_row *lead = process_row(btt, rq->owner);

	if (rq->bytes)
		average_add(&disk_at(btt, rq->dev)->sectors, rq->bytes / SECTOR_BYTES, 1);
	for (size_t i = 0; i < ARRAY_SIZE(once); i++)
		if (happened & BIT(once[i].own))
			add_sample(btt, rq->dev, lead, once[i].btt, ns[once[i].own], 1);
	if (!(happened & BIT(PHASE_D2C)))
		return;
	btt->unclaimed = (typeof(btt->unclaimed)){
		.rq = rq,
		.lead = lead,
		.device = &disk_at(btt, rq->dev)->row,
		.ns = ns[PHASE_D2C],
		.q2c_ns = rq->at[STAGE_QUEUE] ? rq->at[STAGE_COMPLETE] - rq->at[STAGE_QUEUE] : 0,
		.left = MAX(rq->nr_bios, 1U),
	};
	add_sample(btt, rq->dev, NULL, BTT_D2C, ns[PHASE_D2C], btt->unclaimed.left);
}

static void on_bio(void *ctx, const struct io_bio *bio, const struct io_request *last)
{
	struct btt *btt = ctx;
	struct btt_device *dev = disk_at(btt, bio->dev);

	if (bio->queue_ns && !bio->had_request)
		stop_waiting(dev);
	if (!filter_takes_bio(btt->filter, bio))
		return;
	dev->data_bios += bio->bytes || (last && last->bytes);
	if (bio->completeness != IO_WHOLE || !bio->end_ns)
		return;

	struct btt_row *process = process_row(btt, &bio->owner);

	add_sample(btt, bio->dev, process, dev->bio_based ? BTT_Q2C_DM : BTT_Q2C,
		   bio->end_ns - bio->queue_ns, 1);
	if (last && last == btt->unclaimed.rq && btt->unclaimed.left) {
		average_add(&process->phases[BTT_D2C], btt->unclaimed.ns, 1);
		btt->unclaimed.left--;
	}
	if (!bio->merge_ns)
		return;
	add_sample(btt, bio->dev, process, BTT_Q2M, bio->merge_ns - bio->queue_ns, 1);
	/* Of a split bio, the piece that merged need not be the one that ended last. */
	if (last && bio->nr_pieces == 1 && last->at[STAGE_ISSUE] >= bio->merge_ns)
		add_sample(btt, bio->dev, process, BTT_M2D, last->at[STAGE_ISSUE] - bio->merge_ns,
			   1);
}

static void on_depth(void *ctx, uint16_t dev, uint64_t time_ns, int queued, int in_flight)
{
	struct btt *btt = ctx;

	/* After the window, the periods stay as they were at its end. */
	if (!in_flight || disk_at(btt, dev)->bio_based ||
	    (btt->window_ns && !filter_in_window(btt->filter)))
		return;
	move_periods(btt, &disk_at(btt, dev)->periods, time_ns, in_flight);
	move_periods(btt, &btt->periods, time_ns, in_flight);
}

static void on_counter(void *ctx, uint16_t dev, enum counter what, enum io_op op,
		       unsigned int flags)
{
	if (what < NR_MERGE_KINDS)
		stop_waiting(disk_at(ctx, dev));
	else if (what == COUNTER_SPLIT)
		disk_at(ctx, dev)->waiting++;
}

struct io_observer btt_observer(struct btt *btt)
{
	return (struct io_observer){
		btt, on_issue, on_request, on_bio, on_depth, on_counter, NULL
	};
}

static void derive_activity(struct btt_periods *periods, uint64_t window_ns)
{
	double span_ns = periods->last_end_ns - MIN(window_ns, periods->last_end_ns);
	double live_ns = periods->live_ns, lull_ns = MAX(span_ns - live_ns, 0);

	periods->mean_live_s = periods->count ? live_ns / NS_PER_S / periods->count : 0;
	periods->mean_lull_s = periods->count > 1 ? lull_ns / NS_PER_S / (periods->count - 1) : 0;
	periods->live_percent = span_ns ? 100 * live_ns / span_ns : 0;
}

struct btt_tables *btt_tables_new(const struct btt *btt)
{
	struct btt_tables tables = {
		.all = btt->all,
		.periods = btt->periods,
		.devices = xcalloc(btt->nr_devices, sizeof(*tables.devices)),
		.nr_devices = btt->nr_devices,
		.processes = xcalloc(btt->nr_processes, sizeof(*tables.processes)),
		.nr_processes = btt->nr_processes,
	};

	derive_activity(&tables.periods, btt->window_ns);
	for (size_t i = 0; i < btt->nr_processes; i++)
		tables.processes[i] = *btt->processes[i];
	qsort(tables.processes, tables.nr_processes, sizeof(*tables.processes), compare_processes);
	for (size_t i = 0; i < btt->nr_devices; i++) {
		tables.devices[i] = *btt->devices[i];
		derive_activity(&tables.devices[i].periods, btt->window_ns);
	}
	for (int at_issue = 0; at_issue < 2; at_issue++) {
		CLEANUP(seeks_free) struct seeks all = { 0 };

		table_init(&all.counts, sizeof(struct distance));
		for (size_t i = 0; i < btt->nr_devices; i++) {
			tables.devices[i].seeks[at_issue] = seeks_figures(&btt->seeks[i][at_issue]);
			seeks_merge(&all, &btt->seeks[i][at_issue]);
		}
		tables.seeks[at_issue] = seeks_figures(&all);
	}
	return xmemdup(&tables, sizeof(tables));
}

void btt_tables_free(struct btt_tables *tables)
{
	if (!tables)
		return;
	free(tables->devices);
	free(tables->processes);
	free(tables);
}
