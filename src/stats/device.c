/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "stats/device.h"

struct device_stats *device_stats_new(const struct device_info *info)
{
	struct device_stats *dev = xcalloc(1, sizeof(*dev));

	dev->info = *info;
	dev->detectors.physical_block_bytes = MAX(info->settings[SETTING_PHYSICAL_BLOCK], 0);
	dev->detectors.read_ahead_bytes = MAX(info->settings[SETTING_READ_AHEAD_KB], 0) * 1024ULL;
	dev->region_sectors = info->nr_sectors / NR_REGIONS + !!(info->nr_sectors % NR_REGIONS);
	return dev;
}

void kind_stats_free(struct kind_stats *kind)
{
	for (int phase = 0; kind && phase < NR_PHASES; phase++)
		hist_free(&kind->phases[phase]);
}

void device_stats_free(struct device_stats *dev)
{
	FOR_EACH_KIND(slot, flags, dev) {
		kind_stats_free(dev->kinds[slot][flags]);
		free(dev->kinds[slot][flags]);
	}
	for (size_t slot = 0; slot < NR_KIND_OPS; slot++)
		free(dev->kinds[slot]);
	free(dev->errors);
	free(dev->slowest);
	free(dev->oldest);
	depth_hist_free(&dev->queued);
	depth_hist_free(&dev->in_flight);
	breakdown_hist_free(&dev->background_shares);
	free(dev->samples);
	breakdown_hist_free(&dev->synchronous_shares);
	sampler_free(dev->sampler);
	series_free(&dev->series);
	detectors_free(&dev->detectors);
	owners_free(&dev->owners);
	free(dev->limits);
	free(dev->changes);
	free(dev);
}

struct kind_stats *device_kind_at(struct device_stats *dev, size_t slot, unsigned int flags)
{
	if (unlikely(!dev->kinds[slot]))
		dev->kinds[slot] = xcalloc(NR_KIND_FLAGS, sizeof(struct kind_stats *));
	if (unlikely(!dev->kinds[slot][flags]))
		dev->kinds[slot][flags] = xcalloc(1, sizeof(struct kind_stats));
	return dev->kinds[slot][flags];
}

struct kind_stats *device_kind(struct device_stats *dev, enum io_op op, unsigned int flags,
			       uint32_t bytes)
{
	size_t slot = op_is_empty_flush(op, flags, bytes) ? KIND_EMPTY_FLUSH : op;

	return device_kind_at(dev, slot, flags & NAMED_FLAGS);
}

struct kind_stats device_class_totals(const struct device_stats *dev, enum op_class op_class)
{
	struct kind_stats sum = { 0 };

	FOR_EACH_KIND(slot, flags, dev) {
		const struct kind_stats *kind = dev->kinds[slot][flags];

		if (op_class != NR_CLASSES && op_class != kind_class(slot))
			continue;
		sum.requests += kind_requests(kind, slot);
		sum.bytes += kind->bytes;
		for (int phase = 0; phase < NR_PHASES; phase++)
			hist_merge(&sum.phases[phase], &kind->phases[phase]);
	}
	return sum;
}

static void count_errors(struct device_stats *dev, uint32_t code, uint64_t count)
{
	dev->errors = dev->errors ?: xcalloc(NR_ERRNOS, sizeof(*dev->errors));
	dev->errors[code % NR_ERRNOS] += count;
	dev->raw.errors += count;
}

static uint64_t *group_of(struct diskstat *stat, enum io_op op, unsigned int flags)
{
	if (op == OP_DISCARD)
		return &stat->field[DS_DISCARD_IOS];
	return &stat->field[flags & IO_OUT ? DS_WRITE_IOS : DS_READ_IOS];
}

static bool is_time(enum diskstat_field field)
{
	return field == DS_READ_MS || field == DS_WRITE_MS || field == DS_DISCARD_MS ||
	       field == DS_FLUSH_MS || field == DS_BUSY_MS || field == DS_QUEUE_MS;
}

bool diskstats_add_reading(struct diskstats *diskstats, const struct diskstat *stat)
{
	bool at_edge = !diskstats->nr_readings || diskstats->closing;

	if (!diskstats->nr_readings) {
		diskstats->first = diskstats->latest = *stat;
		diskstats->at_opening = diskstats->counted;
	}
	/* The times are 32-bit sums of milliseconds, which wrap in 9.3 hours at depth 128. */
	for (int field = 0; field < NR_DS_FIELDS; field++) {
		uint64_t delta = stat->field[field] - diskstats->latest.field[field];

		diskstats->latest.field[field] += is_time(field) ? (uint32_t)delta : delta;
	}
	if (at_edge)
		diskstats->last = diskstats->latest;
	diskstats->nr_readings += at_edge;
	diskstats->closing = false;
	return at_edge;
}

void diskstats_close(struct diskstats *diskstats)
{
	diskstats->at_closing = diskstats->counted;
	diskstats->closing = true;
}

static bool moves_data(enum io_op op, uint32_t bytes)
{
	return bytes && (op == OP_READ || op == OP_WRITE || op == OP_ZONE_APPEND);
}

/* On some processors a 64-bit division takes three times as long as a 32-bit one. */
static uint64_t divide(uint64_t dividend, uint64_t divisor)
{
	return (dividend | divisor) >> 32 ? dividend / divisor :
					    (uint32_t)dividend / (uint32_t)divisor;
}

/* For an I/O that moves data. */
static __always_inline void add_position(struct device_stats *dev, enum io_op op, uint64_t sector,
					 uint32_t bytes)
{
	uint64_t previous = dev->next_sector - 1;

	if (dev->next_sector && sector == previous)
		dev->raw.sequential++;
	else if (dev->next_sector)
		log2_hist_add(&dev->seeks,
			      (MAX(sector, previous) - MIN(sector, previous)) * SECTOR_BYTES);
	dev->next_sector = sector + bytes / SECTOR_BYTES + 1;
	if (dev->region_sectors) {
		uint64_t region = divide(sector - dev->info.start_sector, dev->region_sectors);

		dev->raw.regions[op != OP_READ][MIN(region, NR_REGIONS - 1)]++;
	}
}

void device_add_issue(struct device_stats *dev, const struct io_request *rq)
{
	if (moves_data(rq->op, rq->bytes))
		add_position(dev, rq->op, rq->sector, rq->bytes);
	if (rq->op <= OP_WRITE && rq->bytes)
		detectors_add_issue(&dev->detectors, rq);
}

HOT void device_add_plain_issue(struct device_stats *dev, const struct io_request *rq)
{
	add_position(dev, rq->op, rq->sector, rq->bytes);
	detectors_add_issue(&dev->detectors, rq);
}

/* Counts I/Os as the device's stat does: requests, or bios if the device has no requests. */
static inline void count_ios(struct device_stats *dev, struct kind_stats *kind, enum io_op op,
			     unsigned int flags, uint64_t count, uint64_t bytes)
{
	struct diskstats *stat = &dev->diskstats;
	uint64_t *group =
		group_of(op == OP_PASSTHROUGH ? &stat->passthrough : &stat->counted, op, flags);

	kind->requests += count;
	kind->bytes += bytes;
	group[DS_GROUP_IOS] += count;
	group[DS_GROUP_SECTORS] += bytes / SECTOR_BYTES;
}

/* The kernel's own flush commands have a separate field in stat. */
static void count_flushes(struct device_stats *dev, struct kind_stats *kind, uint64_t count)
{
	kind->requests += count;
	dev->diskstats.counted.field[DS_FLUSH_IOS] += count;
}

static void add_sender(struct command_sender *senders, const char *comm)
{
	for (size_t i = 0; *comm && i < NR_COMMAND_SENDERS; i++) {
		if (!*senders[i].comm)
			snprintf(senders[i].comm, sizeof(senders[i].comm), "%s", comm);
		if (!strcmp(senders[i].comm, comm)) {
			senders[i].count++;
			return;
		}
	}
}

void device_add_request(struct device_stats *dev, const struct io_request *rq)
{
	struct kind_stats *kind = device_kind(dev, rq->op, rq->flags, rq->bytes);
	uint64_t ns[NR_REQUEST_PHASES];

	for (uint32_t left = io_request_phases(rq, ns); left; left &= left - 1)
		hist_add(&kind->phases[__builtin_ctz(left)], ns[__builtin_ctz(left)]);
	if (rq->op == OP_FLUSH && !rq->is_clone)
		count_flushes(dev, kind, 1);
	else
		count_ios(dev, kind, rq->op, rq->flags, 1, rq->bytes);
	if (rq->bytes && rq->op != OP_PASSTHROUGH)
		log2_hist_add(&dev->request_sizes, rq->bytes);
	dev->raw.inserted += rq->at[STAGE_INSERT] != 0;
	dev->raw.requeued += rq->nr_requeues != 0;
	if (unlikely(rq->error))
		count_errors(dev, rq->error, 1);
	if (unlikely(rq->op == OP_PASSTHROUGH) && rq->owner)
		add_sender(dev->senders, rq->owner->comm);
	detectors_add_request(&dev->detectors, rq);
	sampler_add_request(dev->sampler, rq);
}

/* Cgroups differ in their last characters, so a path that is too long is cut at its start. */
static void copy_cgroup(char *path, size_t size, const struct cgroup_names *cgroups, uint64_t id)
{
	const char *whole = cgroup_name_of(cgroups, id);
	size_t len = strlen(whole);

	if (len < size)
		snprintf(path, size, "%s", whole);
	else
		snprintf(path, size, "...%s", whole + len - (size - sizeof("...")));
}

static uint64_t q2c_ns(const struct io_bio *bio)
{
	return bio->end_ns - bio->queue_ns;
}

static inline bool is_among_slowest(const struct device_stats *dev, const struct io_bio *bio)
{
	return dev->nr_slowest < NR_SLOWEST ||
	       q2c_ns(bio) > q2c_ns(&dev->slowest[NR_SLOWEST - 1].bio);
}

static __attribute_noinline__ void rank_slow(struct device_stats *dev, const struct io_bio *bio,
					     const struct io_request *last,
					     const struct cgroup_names *cgroups)
{
	size_t at = MIN(dev->nr_slowest, NR_SLOWEST - 1);

	if (dev->nr_slowest < NR_SLOWEST)
		dev->slowest = xreallocarray(dev->slowest, at + 1, sizeof(*dev->slowest));
	dev->nr_slowest = at + 1;
	for (; at && q2c_ns(&dev->slowest[at - 1].bio) < q2c_ns(bio); at--)
		dev->slowest[at] = dev->slowest[at - 1];

	struct slow_io *slow = &dev->slowest[at];

	slow->bio = *bio;
	slow->last = last ? *last : (struct io_request){ 0 };
	slow->last.owner = NULL;
	copy_cgroup(slow->cgroup, sizeof(slow->cgroup), cgroups, bio->owner.cgroup);
	if (dev->slow_files)
		file_names_keep(dev->slow_files, dev->owners.file_names, bio->owner.file);
}

static inline void count_unowned_writeback(struct device_stats *dev, const struct io_bio *bio)
{
	if (bio->op == OP_WRITE && bio->owner.file & FILE_HAS_INODE &&
	    owner_is_kworker(&bio->owner))
		dev->raw.unowned_writeback_bytes += bio->bytes;
}

void device_add_bio(struct device_stats *dev, const struct io_bio *bio,
		    const struct io_request *last, const struct cgroup_names *cgroups)
{
	dev->raw.bios++;
	dev->raw.early_bios += bio->completeness == IO_BEGAN_EARLIER;
	dev->raw.incomplete_bios += bio->completeness == IO_INCOMPLETE;
	if (!bio->queue_ns)
		return;

	struct kind_stats *kind = device_kind(dev, bio->op, bio->flags, bio->bytes);

	if (bio->bytes)
		log2_hist_add(&dev->bio_sizes, bio->bytes);
	dev->raw.split_bios += bio->nr_pieces > 1;
	detectors_add_bio(&dev->detectors, bio, last);
	owners_add_bio(&dev->owners, bio, cgroups);
	count_unowned_writeback(dev, bio);
	if (dev->info.bio_based) {
		count_ios(dev, kind, bio->op, bio->flags, 1, bio->bytes);
		if (moves_data(bio->op, bio->bytes))
			add_position(dev, bio->op, bio->sector, bio->bytes);
		sampler_add_bio(dev->sampler, bio);
	}
	if (unlikely(bio->error && !bio->had_request)) {
		count_errors(dev, bio->error, 1);
		dev->raw.failed_early += !dev->info.bio_based;
	}
	if (bio->completeness != IO_WHOLE)
		return;
	if (unlikely(!bio->end_ns)) {
		dev->raw.unmeasured_bios++;
		return;
	}
	dev->raw.late_pieces += bio->nr_late_pieces;
	hist_add(&kind->phases[PHASE_Q2C], q2c_ns(bio));
	if (bio->link) {
		dev->raw.links[bio->link]++;
		hist_add(&kind->phases[PHASE_LAYER], q2c_ns(bio) - bio->lower_ns);
	}

	bool synchronous = op_is_synchronous(bio->op, bio->flags);
	struct breakdown_hist *shares =
		synchronous ? &dev->synchronous_shares : &dev->background_shares;

	shares_add_bio(bio, last, &dev->info,
		       breakdown_hist_add(shares, bio->held_ns + q2c_ns(bio))->part_ns);
	if (unlikely(is_among_slowest(dev, bio)))
		rank_slow(dev, bio, last, cgroups);
}

static __always_inline void add_phase(struct kind_stats *kind, const struct io_request *rq,
				      enum phase phase)
{
	hist_add(&kind->phases[phase],
		 rq->at[phase_defs[phase].to] - rq->at[phase_defs[phase].from]);
}

/* The phases that io_request_phases() gives for a plain request. */
static __always_inline void add_plain_phases(struct kind_stats *kind, const struct io_request *rq)
{
	const uint64_t *at = rq->at;

	add_phase(kind, rq, PHASE_Q2G);
	add_phase(kind, rq, PHASE_Q2D);
	add_phase(kind, rq, PHASE_D2C);
	if (at[STAGE_INSERT]) {
		add_phase(kind, rq, PHASE_G2I);
		add_phase(kind, rq, PHASE_I2D);
		add_phase(kind, rq, PHASE_I2C);
	} else {
		add_phase(kind, rq, PHASE_G2D);
	}
	if (at[STAGE_DRIVER_START]) {
		add_phase(kind, rq, PHASE_D2S);
		if (at[STAGE_DRIVER_DONE] >= at[STAGE_DRIVER_START])
			add_phase(kind, rq, PHASE_SCSI);
	}
	if (at[STAGE_DRIVER_DONE]) {
		add_phase(kind, rq, PHASE_S2C);
		if (!at[STAGE_DRIVER_START])
			add_phase(kind, rq, PHASE_NVME);
	}
}

HOT void device_add_plain(struct device_stats *dev, const struct io_bio *bio,
			  const struct io_request *rq, const struct cgroup_names *cgroups)
{
	struct kind_stats *kind = device_find_kind(dev, rq->op, rq->flags & NAMED_FLAGS);

	if (unlikely(!kind))
		kind = device_kind(dev, rq->op, rq->flags, rq->bytes);
	add_plain_phases(kind, rq);
	hist_add(&kind->phases[PHASE_Q2C], q2c_ns(bio));
	count_ios(dev, kind, rq->op ? OP_WRITE : OP_READ, rq->flags, 1, rq->bytes);
	log2_hist_add(&dev->plain_sizes, rq->bytes);
	dev->raw.inserted += rq->at[STAGE_INSERT] != 0;
	dev->raw.bios++;

	struct breakdown_hist *shares = op_is_synchronous(rq->op, rq->flags) ?
						&dev->synchronous_shares :
						&dev->background_shares;

	shares_add_plain(rq, breakdown_hist_add(shares, q2c_ns(bio))->part_ns);
	sampler_add_plain(dev->sampler, rq);
	detectors_add_data(&dev->detectors, bio);
	owners_add_plain(&dev->owners, bio, cgroups);
	count_unowned_writeback(dev, bio);
	if (unlikely(is_among_slowest(dev, bio)))
		rank_slow(dev, bio, rq, cgroups);
}

void device_add_neighbour(struct device_stats *dev, const struct io_bio *bio,
			  const struct cgroup_names *cgroups)
{
	owners_add_neighbour(&dev->owners, bio, cgroups);
	sampler_add_neighbour(dev->sampler, bio);
}

void device_add_limit(struct device_stats *dev, const struct io_limit *limit)
{
	size_t at = 0;

	while (at < dev->nr_limits && strcmp(dev->limits[at].cgroup, limit->cgroup) != 0)
		at++;
	if (at == MAX_LIMITS) {
		dev->limits_left_out = true;
		return;
	}
	if (at == dev->nr_limits)
		dev->limits = xreallocarray(dev->limits, ++dev->nr_limits, sizeof(*limit));
	dev->limits[at] = *limit;
}

void device_add_counter(struct device_stats *dev, enum counter what, enum io_op op,
			unsigned int flags)
{
	dev->counters[what]++;
	if (what <= COUNTER_DISCARD_MERGE)
		group_of(&dev->diskstats.counted, op, flags)[DS_GROUP_MERGES]++;
}

void device_add_unfinished(struct device_stats *dev, const struct io_open *io,
			   const struct cgroup_names *cgroups)
{
	size_t at = dev->nr_oldest;

	dev->unfinished++;
	dev->uncertain += io->uncertain;
	/* I/Os that are certainly open go before those whose completion may have been lost. */
	while (at && (dev->oldest[at - 1].io.uncertain != io->uncertain ?
			      !io->uncertain :
			      dev->oldest[at - 1].io.since_ns > io->since_ns))
		at--;
	if (at == NR_OLDEST)
		return;
	dev->oldest = dev->oldest ?: xcalloc(NR_OLDEST, sizeof(*dev->oldest));
	dev->nr_oldest = MIN(dev->nr_oldest + 1, NR_OLDEST);

	struct open_io *open = &dev->oldest[at];

	memmove(open + 1, open, (dev->nr_oldest - 1 - at) * sizeof(*open));
	open->io = *io;
	copy_cgroup(open->cgroup, sizeof(open->cgroup), cgroups, io->owner.cgroup);
}

_Static_assert(TOTALS_BUCKETS == HIST_ROW_BUCKETS, "the kernel fills rows of a struct hist");

static void add_latencies(struct hist *hist, const struct totals *totals)
{
	uint64_t buckets[TOTALS_BUCKETS], *rows[HIST_ROWS] = { 0 };
	struct hist row = {
		.rows = rows,
		.count = totals->count,
		.min = totals->min_ns,
		.max = totals->max_ns,
		.sum = totals->sum_ns,
		.sum_of_squares =
			(unsigned __int128)totals->squares_high << 64 | totals->squares_low,
	};

	for (size_t i = 0; i < TOTALS_BUCKETS; i++)
		buckets[i] = totals->buckets[i];
	row.rows[totals->row] = buckets;
	hist_merge(hist, &row);
}

static void add_requests(struct device_stats *dev, const struct totals *totals)
{
	bool is_empty = totals->kind == TOTALS_EMPTY;
	struct kind_stats *kind = device_kind(dev, totals->op, totals->flags, !is_empty);

	if (totals->op == OP_FLUSH && !totals->is_clone)
		count_flushes(dev, kind, totals->count);
	else
		count_ios(dev, kind, totals->op, totals->flags, totals->count, totals->bytes);
	if (totals->kind == TOTALS_D2C)
		add_latencies(&kind->phases[PHASE_D2C], totals);
}

/* It is ranked as a bio that was queued at the request's first stage. */
void device_add_slow_request(struct device_stats *dev, const struct slow_request *slow,
			     const struct cgroup_names *cgroups)
{
	struct io_request rq = { 0 };
	struct io_bio bio = { .queue_ns = slow->end_ns - MAX(slow->i2c_ns, slow->d2c_ns),
			      .end_ns = slow->end_ns,
			      .sector = slow->sector,
			      .bytes = slow->bytes,
			      .error = slow->error,
			      .op = slow->op,
			      .flags = slow->flags,
			      .owner.cgroup = slow->cgroup };

	rq.at[STAGE_INSERT] = slow->i2c_ns ? slow->end_ns - slow->i2c_ns : 0;
	rq.at[STAGE_ISSUE] = slow->d2c_ns ? slow->end_ns - slow->d2c_ns : 0;
	if (is_among_slowest(dev, &bio))
		rank_slow(dev, &bio, &rq, cgroups);
}

void device_add_totals(struct device_stats *dev, const struct totals *totals, bool after_loss)
{
	switch (totals->kind) {
	case TOTALS_UNTIMED:
		*(after_loss ? &dev->counters[COUNTER_LOST_COMMAND] : &dev->raw.early_bios) +=
			totals->count;
		/* fall through */
	case TOTALS_D2C:
	case TOTALS_NOT_ISSUED:
	case TOTALS_EMPTY:
		add_requests(dev, totals);
		break;
	case TOTALS_I2C:
		dev->raw.inserted += totals->count;
		add_latencies(&device_kind(dev, totals->op, totals->flags, 1)->phases[PHASE_I2C],
			      totals);
		break;
	case TOTALS_FAILED:
		count_errors(dev, totals->row, totals->count);
		detectors_add_failures(&dev->detectors, totals->count, totals->op, UINT64_MAX,
				       (int)totals->row);
		break;
	case TOTALS_REQUEUED:
		dev->raw.requeued += totals->count;
		dev->counters[COUNTER_REQUEUE] += totals->sum_ns;
		break;
	case TOTALS_GIVEN_UP:
		dev->counters[COUNTER_CONTRADICTION] += totals->count;
		dev->counters[COUNTER_LOST_COMMAND] += totals->count;
		break;
	}
}

void device_add_levels(struct device_stats *dev, const struct levels *levels, uint64_t time_ns)
{
	uint64_t from_ns = time_ns - MIN(levels->period_ns, time_ns);

	depth_hist_add_period(&dev->queued, from_ns, time_ns, levels->queued_ns, levels->queued);
	depth_hist_add_period(&dev->in_flight, from_ns, time_ns, levels->in_flight_ns,
			      levels->in_flight);
}
