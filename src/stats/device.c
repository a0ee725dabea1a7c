/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "stats/device.h"

#include <stdio.h>
#include <string.h>

struct device_stats *device_stats_new(const struct device_info *info)
{
	struct device_stats *dev = xcalloc(1, sizeof(*dev));

	dev->info = *info;
	dev->region_sectors = info->nr_sectors / NR_REGIONS + !!(info->nr_sectors % NR_REGIONS);
	return dev;
}

void device_stats_free(struct device_stats *dev)
{
	for (size_t op = 0; op < NR_KIND_OPS; op++) {
		for (size_t flags = 0; flags <= NAMED_FLAGS; flags++) {
			struct kind_stats *kind = dev->kinds[op][flags];

			for (int phase = 0; kind && phase < NR_PHASES; phase++)
				hist_free(&kind->phases[phase]);
			free(kind);
		}
	}
	depth_hist_free(&dev->queued);
	depth_hist_free(&dev->in_flight);
	bands_free(&dev->shares);
	series_free(&dev->series);
	owners_free(&dev->owners);
	free(dev->limits);
	free(dev);
}

struct kind_stats *device_kind(struct device_stats *dev, enum io_op op, unsigned int flags,
			       uint32_t bytes)
{
	size_t slot = op_is_empty_flush(op, flags, bytes) ? KIND_EMPTY_FLUSH : op;
	struct kind_stats **kind = &dev->kinds[slot][flags & NAMED_FLAGS];

	if (unlikely(!*kind))
		*kind = xcalloc(1, sizeof(**kind));
	return *kind;
}

static bool moves_data(enum io_op op, uint32_t bytes)
{
	return bytes && (op == OP_READ || op == OP_WRITE || op == OP_ZONE_APPEND);
}

/* Some processors take three times as long over 64 bits. */
static uint64_t divide(uint64_t dividend, uint64_t divisor)
{
	return (dividend | divisor) >> 32 ? dividend / divisor :
					    (uint32_t)dividend / (uint32_t)divisor;
}

static void add_position(struct device_stats *dev, enum io_op op, uint64_t sector, uint32_t bytes)
{
	if (!moves_data(op, bytes))
		return;

	uint64_t previous = dev->next_sector - 1;

	if (dev->next_sector && sector == previous)
		dev->sequential++;
	else if (dev->next_sector)
		log2_hist_add(&dev->seeks,
			      (MAX(sector, previous) - MIN(sector, previous)) * SECTOR_BYTES);
	dev->next_sector = sector + bytes / SECTOR_BYTES + 1;
	if (dev->region_sectors) {
		uint64_t region = divide(sector - dev->info.start_sector, dev->region_sectors);

		dev->regions[op != OP_READ][MIN(region, NR_REGIONS - 1)]++;
	}
}

void device_add_issue(struct device_stats *dev, const struct io_request *rq)
{
	add_position(dev, rq->op, rq->sector, rq->bytes);
	detectors_add_issue(&dev->detectors, rq);
}

/* What the device's stat counts as one I/O: a request, or a bio if it has no requests. */
static void count_io(struct device_stats *dev, struct kind_stats *kind, enum io_op op,
		     unsigned int flags, uint32_t bytes)
{
	kind->requests++;
	kind->bytes += bytes;
	diskstats_add_ios(&dev->diskstats, op, flags, 1, bytes);
}

void device_add_request(struct device_stats *dev, const struct io_request *rq)
{
	struct kind_stats *kind = device_kind(dev, rq->op, rq->flags, rq->bytes);
	uint64_t ns[NR_REQUEST_PHASES];

	for (uint32_t left = io_request_phases(rq, ns); left; left &= left - 1)
		hist_add(&kind->phases[__builtin_ctz(left)], ns[__builtin_ctz(left)]);
	if (rq->op == OP_FLUSH && !rq->is_clone) {
		kind->requests++;
		diskstats_add_flushes(&dev->diskstats, 1);
	} else {
		count_io(dev, kind, rq->op, rq->flags, rq->bytes);
	}
	if (rq->bytes && rq->op != OP_PASSTHROUGH)
		log2_hist_add(&dev->request_sizes, rq->bytes);
	dev->inserted += rq->at[STAGE_INSERT] != 0;
	dev->requeued += rq->nr_requeues != 0;
	if (unlikely(rq->error))
		dev->errors[(uint32_t)rq->error % NR_ERRNOS]++;
	detectors_add_request(&dev->detectors, rq);
}

/* Cgroups differ in their last characters, so a path that is too long loses its first. */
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

static void rank_slow(struct device_stats *dev, const struct io_bio *bio,
		      const struct io_request *last, const struct cgroup_names *cgroups)
{
	size_t at = MIN(dev->nr_slowest, NR_SLOWEST - 1);

	if (likely(dev->nr_slowest == NR_SLOWEST && q2c_ns(bio) <= q2c_ns(&dev->slowest[at].bio)))
		return;
	dev->nr_slowest = at + 1;
	for (; at && q2c_ns(&dev->slowest[at - 1].bio) < q2c_ns(bio); at--)
		dev->slowest[at] = dev->slowest[at - 1];

	struct slow_io *slow = &dev->slowest[at];

	slow->bio = *bio;
	slow->last = last ? *last : (struct io_request){ 0 };
	slow->last.owner = NULL;
	copy_cgroup(slow->cgroup, sizeof(slow->cgroup), cgroups, bio->owner.cgroup);
}

void device_add_bio(struct device_stats *dev, const struct io_bio *bio,
		    const struct io_request *last, const struct cgroup_names *cgroups)
{
	dev->bios++;
	dev->early_bios += bio->completeness == IO_BEGAN_EARLIER;
	dev->incomplete_bios += bio->completeness == IO_INCOMPLETE;
	if (!bio->queue_ns)
		return;

	struct kind_stats *kind = device_kind(dev, bio->op, bio->flags, bio->bytes);

	if (bio->bytes)
		log2_hist_add(&dev->bio_sizes, bio->bytes);
	dev->split_bios += bio->nr_pieces > 1;
	detectors_add_bio(&dev->detectors, bio, last);
	owners_add_bio(&dev->owners, bio, cgroups);
	if (dev->info.bio_based) {
		count_io(dev, kind, bio->op, bio->flags, bio->bytes);
		add_position(dev, bio->op, bio->sector, bio->bytes);
	}
	if (unlikely(bio->error && !bio->had_request)) {
		dev->errors[(uint32_t)bio->error % NR_ERRNOS]++;
		dev->failed_early += !dev->info.bio_based;
	}
	if (bio->completeness != IO_WHOLE)
		return;
	if (unlikely(!bio->end_ns)) {
		dev->unmeasured_bios++;
		return;
	}
	dev->late_pieces += bio->nr_late_pieces;
	hist_add(&kind->phases[PHASE_Q2C], q2c_ns(bio));
	if (bio->link) {
		dev->links[bio->link]++;
		hist_add(&kind->phases[PHASE_LAYER], q2c_ns(bio) - bio->lower_ns);
	}
	shares_cut(bio, last, &dev->info,
		   bands_add(&dev->shares, bio->held_ns + q2c_ns(bio))->part_ns);
	rank_slow(dev, bio, last, cgroups);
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
		diskstats_add_merge(&dev->diskstats, op, flags);
}

void device_add_unfinished(struct device_stats *dev, const struct io_open *io,
			   const struct cgroup_names *cgroups)
{
	size_t at = dev->nr_oldest;

	dev->unfinished++;
	dev->uncertain += io->uncertain;
	/* The certain ones go first, so that leftovers of lost events cannot crowd them out. */
	while (at && (dev->oldest[at - 1].io.uncertain != io->uncertain ?
			      !io->uncertain :
			      dev->oldest[at - 1].io.since_ns > io->since_ns))
		at--;
	if (at == NR_OLDEST)
		return;
	dev->nr_oldest = MIN(dev->nr_oldest + 1, NR_OLDEST);

	struct open_io *open = &dev->oldest[at];

	memmove(open + 1, open, (dev->nr_oldest - 1 - at) * sizeof(*open));
	open->io = *io;
	copy_cgroup(open->cgroup, sizeof(open->cgroup), cgroups, io->owner.cgroup);
}
