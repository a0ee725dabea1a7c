/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "stats/budget.h"

/* A clone's thread, and where its last read or write was counted. */
struct thread {
	uint32_t tid;
	struct direction_stats *direction;
};

struct budget_stats {
	struct join *join;
	struct job_totals *const *jobs; /* those of the struct job_stats */
	uint16_t first_thread[MAX_JOBS];
	struct thread threads[MAX_CLONES];
	size_t nr_jobs, nr_threads;
	struct breakdown_hist shares;
	uint64_t other_bios, other_bytes;
};

struct budget_stats *budget_stats_new(struct job_stats *jobs)
{
	struct budget_stats *stats = xcalloc(1, sizeof(*stats));

	stats->jobs = jobs->jobs;
	stats->join = join_new();
	return stats;
}

void budget_stats_free(struct budget_stats *stats)
{
	breakdown_hist_free(&stats->shares);
	join_free(stats->join);
	free(stats);
}

void budget_stats_add_bio(struct budget_stats *stats, const struct io_bio *bio,
			  const struct io_request *last, const struct device_info *device)
{
	if (!bio->queue_ns)
		return;
	stats->other_bios++;
	stats->other_bytes += bio->bytes;
	if (stats->nr_jobs)
		join_add_bio(stats->join, bio, last, device);
}

/* direction is NULL for what is the generator's but counts for no job, as during ramp_time. */
static void add_claimed(struct budget_stats *stats, struct direction_stats *direction,
			const struct claimed *claimed)
{
	stats->other_bios -= claimed->bios;
	stats->other_bytes -=
		claimed->data_bytes + claimed->metadata_bytes + claimed->refused_bytes;
	if (!direction)
		return;
	direction->sums.claimed.bios += claimed->bios;
	direction->sums.claimed.data_bytes += claimed->data_bytes;
	direction->sums.claimed.metadata_bytes += claimed->metadata_bytes;
}

static void add_parts(struct direction_stats *direction, const struct job_io *io,
		      const struct breakdown *breakdown)
{
	uint64_t part_ns[NR_BUDGET_PARTS] = { 0 };
	struct breakdown_bucket *bucket =
		breakdown_hist_add(&direction->by_latency, io->reaped_ns - io->start_ns);
	uint64_t slat_left = io->submitted_ns - io->start_ns;

	breakdown_to_budget(breakdown, part_ns);
	for (int part = 0; part < NR_BUDGET_PARTS; part++) {
		uint64_t overlap = MIN(slat_left, part_ns[part]);

		hist_add(&direction->parts[part], part_ns[part]);
		bucket->part_ns[part] += part_ns[part];
		direction->sums.in_slat_ns[part] += overlap;
		direction->sums.slat_ends_in[part] += slat_left && overlap == slat_left;
		slat_left -= overlap;
	}
}

static void add_io(struct budget_stats *stats, const struct job_io *io)
{
	struct job_totals *job = stats->jobs[io->job];
	struct joined joined = join_claim(stats->join, io, &job->info);
	enum op_class op_class = io->op < NR_OPS ? op_defs[io->op].op_class : CLASS_OTHER;
	bool counts = !io->ramp && !io->error && op_class != CLASS_OTHER;
	struct direction_stats *direction = counts ? &job->directions[op_class] : NULL;
	size_t thread = stats->first_thread[io->job] + io->clone;

	add_claimed(stats, direction, &joined.claimed);
	if (!direction)
		return;
	if (thread < stats->nr_threads && op_class <= CLASS_WRITE)
		stats->threads[thread] = (struct thread){ io->tid, direction };
	direction->sums.outcomes[joined.outcome]++;
	if (joined.outcome != JOIN_FOUND)
		return;
	add_parts(direction, io, &joined.breakdown);

	struct breakdown_bucket *bucket =
		breakdown_hist_add(&stats->shares, io->reaped_ns - io->start_ns);

	breakdown_to_shares(&joined.breakdown, bucket->part_ns);
}

const struct breakdown_hist *budget_stats_shares(const struct budget_stats *stats)
{
	return &stats->shares;
}

void budget_stats_feed(struct budget_stats *stats, const struct event *ev)
{
	if (ev->type == EV_JOB_IO && ev->job_io->job < stats->nr_jobs) {
		add_io(stats, ev->job_io);
	} else if (ev->type == EV_JOB && stats->nr_jobs < MAX_JOBS) {
		stats->first_thread[stats->nr_jobs++] = stats->nr_threads;
		stats->nr_threads = MIN(stats->nr_threads + ev->job->nr_clones, (size_t)MAX_CLONES);
	} else if (ev->type == EV_SLEEP && stats->nr_jobs) {
		join_add_sleep(stats->join, ev->sleep);
	} else if (ev->type == EV_JOB_TARGET) {
		join_add_target(stats->join, ev->job_target);
	} else if (ev->type == EV_END) {
		for (const struct thread *t = stats->threads;
		     t < stats->threads + stats->nr_threads; t++) {
			struct claimed rest = join_claim_rest(stats->join, t->tid);

			add_claimed(stats, t->direction, &rest);
		}
	}
}

struct budget_summary budget_stats_summarize(const struct budget_stats *stats)
{
	struct budget_summary summary = {
		.count = stats->nr_jobs,
		.other_bios = stats->other_bios,
		.other_bytes = stats->other_bytes,
	};

	for (size_t i = 0; i < stats->nr_jobs; i++)
		for (int dir = CLASS_READ; dir <= CLASS_WRITE; dir++)
			summary.cached +=
				stats->jobs[i]->directions[dir].sums.outcomes[JOIN_CACHED];
	return summary;
}
