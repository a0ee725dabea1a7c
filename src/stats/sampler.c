/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "stats/sampler.h"

#define NR_RECENT 256	  /* completions that are remembered; a power of two */
#define NR_GROUPS 32	  /* of processes, by a hash; a power of two */
#define NR_KEPT_WHOLE 256 /* so that a short trace is not thinned at all */
#define FIRST_THRESHOLD_NS (500 * NS_PER_US)
#define OUTLIER_RATIO 8 /* to the usual time, from which an I/O gains importance */
#define MAX_OUTLIER_GAIN 64
#define USUAL_EVERY 7 /* I/Os; a prime, so that it meets every place in a batch */

/* An I/O that the device has finished. */
struct completion {
	uint64_t issue_ns; /* 0 if that was before the trace */
	uint64_t end_ns;
	uint32_t bytes;
	uint8_t op_class;
	struct owner owner;
};

struct kept {
	struct sample sample;
	float importance_ns;
	float priority_ns; /* it stays for as long as the threshold is below this */
};

/* Boyer and Moore's vote: if one owner has most of the weight, it ends as the leader. */
struct vote {
	struct owner leader;
	uint64_t lead;
};

struct sampler {
	struct kept *kept;
	size_t count, capacity;
	struct sampler_pool *pool;
	float threshold_ns;
	uint64_t random;

	uint64_t usual_wait_ns, usual_silent_ns;
	unsigned int until_usual; /* I/Os until those are next updated */
	uint64_t last_end_ns, last_alone_ns;
	uint64_t group_last_ns[NR_GROUPS];
	uint64_t next_sector;

	/* Since the last cache flush. */
	uint64_t unflushed_bytes;
	struct vote writers;

	uint64_t nr_completions;
	/* A ring. It doubles up to NR_RECENT, and until then its last entry stays zeroed. */
	struct completion *recent;
	uint64_t recent_mask, grow_at;
};

/* What the sampler needs of a request or a bio. */
struct finished {
	uint64_t queue_ns, issue_ns, answer_ns, end_ns;
	uint64_t sector;
	uint32_t bytes, depth;
	uint8_t op, flags;
	bool whole;
	const struct owner *owner;
};

static const struct owner nobody;

struct sampler *sampler_new(struct sampler_pool *pool)
{
	struct sampler *sampler = xcalloc(1, sizeof(*sampler));

	sampler->pool = pool;
	sampler->recent = xcalloc(1, sizeof(*sampler->recent));
	return sampler;
}

void sampler_free(struct sampler *sampler)
{
	if (!sampler)
		return;
	free(sampler->kept);
	free(sampler->recent);
	free(sampler);
}

static void vote_for(struct vote *vote, const struct owner *owner, bool is_leader, uint64_t weight)
{
	if (is_leader) {
		vote->lead += weight;
	} else if (weight > vote->lead) {
		vote->leader = *owner;
		vote->lead = weight - vote->lead;
	} else {
		vote->lead -= weight;
	}
}

/* The completion before the last `age` ones. */
static const struct completion *recent_at(const struct sampler *sampler, size_t age)
{
	return &sampler->recent[(sampler->nr_completions - 1 - age) & sampler->recent_mask];
}

/* Completions are remembered in the order of their ends. */
static size_t count_since(const struct sampler *sampler, uint64_t time_ns)
{
	size_t low = 0, high = MIN(sampler->nr_completions, (uint64_t)NR_RECENT - 1);

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (recent_at(sampler, middle)->end_ns > time_ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/*
 * The time between two completions counts for the second, as far as that was in the device. This is
 * its service time if the device serves one I/O at a time, and otherwise its share of the device.
 */
static uint64_t busy_ns_at(const struct sampler *sampler, size_t age, uint64_t since_ns)
{
	const struct completion *done = recent_at(sampler, age);
	uint64_t from_ns = MAX(MAX(done->issue_ns, since_ns), recent_at(sampler, age + 1)->end_ns);

	return done->end_ns - MIN(done->end_ns, from_ns);
}

static void count_others_in_device(const struct sampler *sampler, struct sample *sample)
{
	for (size_t age = count_since(sampler, sample->issue_ns); age-- > 0;) {
		const struct completion *done = recent_at(sampler, age);

		/* A write with FUA may wait for a flush after the device has answered it. */
		if (done->end_ns > sample->issue_ns + sample->device_ns)
			break;
		if (done->issue_ns > sample->issue_ns) {
			uint64_t ns = done->end_ns - MIN(done->end_ns, done->issue_ns);

			if (!sample->nr_overtaking++ || ns < sample->fastest_overtaking_ns)
				sample->fastest_overtaking_ns = ns;
			continue;
		}
		sample->nr_ahead++;
		sample->classes_ahead |= BIT(done->op_class);
		if (done->op_class <= CLASS_WRITE)
			sample->bytes_ahead += done->bytes;
	}
	/* The correlator's depth leaves out what was issued before the trace. */
	sample->depth = MAX(sample->depth, sample->nr_ahead + 1);
}

static bool is_other(const struct sample *sample, const struct owner *owner)
{
	return owner->pid && !owner_same_process(owner, &sample->owner);
}

/* Another program counts with all its processes, and the sample's own program with each apart. */
static bool same_blocker(const struct sample *sample, const struct owner *a, const struct owner *b)
{
	return owner_same_program(a, b) &&
	       (a->pid == b->pid || !owner_same_program(a, &sample->owner));
}

static void find_blocker(const struct sampler *sampler, struct sample *sample)
{
	size_t count = count_since(sampler, sample->queue_ns);
	struct vote vote = { 0 };

	for (size_t age = 0; age < count; age++) {
		const struct owner *owner = &recent_at(sampler, age)->owner;

		if (is_other(sample, owner))
			vote_for(&vote, owner, same_blocker(sample, owner, &vote.leader),
				 busy_ns_at(sampler, age, sample->queue_ns) + 1);
	}
	if (!vote.leader.pid)
		return;

	struct blocker *blocker = &sample->blocker;
	uint64_t longest_ns = 0, flushed_bytes = 0;

	blocker->owner = vote.leader;
	for (size_t age = 0; age < count; age++) {
		const struct completion *done = recent_at(sampler, age);
		uint64_t busy_ns = busy_ns_at(sampler, age, sample->queue_ns);

		if (is_other(sample, &done->owner)) {
			sample->others_ns += busy_ns;
			if (owner_same_program(&done->owner, &sample->owner))
				sample->siblings_ns += busy_ns;
		}
		if (!same_blocker(sample, &done->owner, &vote.leader))
			continue;
		blocker->busy_ns += busy_ns;
		if (busy_ns >= longest_ns) {
			longest_ns = busy_ns;
			blocker->op_class = done->op_class;
		}
		if (done->op_class == CLASS_FLUSH) {
			blocker->count++;
			flushed_bytes += done->bytes;
		} else if (done->issue_ns <= (sample->issue_ns ?: sample->queue_ns)) {
			blocker->count++;
			blocker->bytes += done->bytes;
		}
	}
	if (blocker->op_class == CLASS_FLUSH)
		blocker->bytes = flushed_bytes;
	/* The forgotten part of a long wait is taken to have been like the rest. */
	if (count == NR_RECENT - 1) {
		uint64_t known_from_ns = MAX(recent_at(sampler, count)->end_ns, sample->queue_ns);
		double scale = (double)(sample->end_ns - sample->queue_ns) /
			       MAX(sample->end_ns - MIN(sample->end_ns, known_from_ns), 1U);

		blocker->busy_ns = MIN(blocker->busy_ns * scale, sample->end_ns - sample->queue_ns);
		sample->others_ns =
			MIN(sample->others_ns * scale, sample->end_ns - sample->queue_ns);
		sample->siblings_ns = MIN(sample->siblings_ns * scale, sample->others_ns);
		blocker->bytes *= scale;
		blocker->count = MIN(blocker->count * scale, UINT32_MAX);
	}
}

/* A discard may hold up a device, and yet be answered after the I/O that waited for it. */
static void blame_discard(struct sampler *sampler, struct finished io)
{
	for (size_t i = sampler->count; i-- > 0;) {
		struct sample *sample = &sampler->kept[i].sample;

		if (sample->end_ns <= io.issue_ns)
			break;

		uint64_t overlap_ns = sample->end_ns - MAX(sample->queue_ns, io.issue_ns);

		if (sample->issue_ns < io.issue_ns)
			continue;
		sample->classes_ahead |= BIT(CLASS_DISCARD);
		if (!is_other(sample, io.owner) || overlap_ns <= sample->others_ns)
			continue;
		sample->blocker =
			(struct blocker){ *io.owner, overlap_ns, io.bytes, 1, CLASS_DISCARD };
		sample->others_ns = overlap_ns;
		sample->siblings_ns = owner_same_program(io.owner, &sample->owner) ? overlap_ns : 0;
	}
}

static void thin(struct sampler *sampler)
{
	uint64_t window_ns = sampler->pool->window_ns ?: UINT64_MAX;
	size_t count = 0;
	for (const struct kept *kept = sampler->kept; kept < sampler->kept + sampler->count;
	     kept++) {
		if (kept->priority_ns <= sampler->threshold_ns ||
		    sampler->last_end_ns - MIN(sampler->last_end_ns, kept->sample.end_ns) >
			    window_ns)
			continue;
		sampler->kept[count] = *kept;
		sampler->kept[count++].sample.weight =
			MAX(sampler->threshold_ns / kept->importance_ns, 1);
	}
	sampler->count = count;
}

static void make_room(struct sampler *sampler)
{
	bool may_grow = sampler->capacity == SAMPLER_MIN_SAMPLES ?
				sampler->pool->nr_large < SAMPLER_LARGE_DEVICES :
				sampler->capacity < SAMPLER_MAX_SAMPLES;

	if (may_grow) {
		sampler->pool->nr_large += sampler->capacity == SAMPLER_MIN_SAMPLES;
		sampler->capacity = MAX(2 * sampler->capacity, 1U);
		sampler->kept =
			xreallocarray(sampler->kept, sampler->capacity, sizeof(*sampler->kept));
		return;
	}
	if (sampler->pool->window_ns)
		thin(sampler);
	while (sampler->count > sampler->capacity / 8 * 7) {
		sampler->threshold_ns *= 1.5F;
		thin(sampler);
	}
}

/* The last part of an I/O's time in the device, in which the device answered nothing else. */
static inline uint64_t silent_ns_of(const struct sampler *sampler, const struct finished *io)
{
	uint64_t from_ns = MAX(io->issue_ns, sampler->last_end_ns);

	return likely(io->issue_ns) ? io->answer_ns - MIN(io->answer_ns, from_ns) : 0;
}

static __attribute_noinline__ void keep(struct sampler *sampler, struct finished io,
					float importance_ns, float chance)
{
	float priority_ns = importance_ns / chance;

	if (sampler->count == sampler->capacity)
		make_room(sampler);
	if (priority_ns <= sampler->threshold_ns)
		return;

	struct kept *kept = &sampler->kept[sampler->count++];
	struct sample *sample = &kept->sample;

	kept->importance_ns = importance_ns;
	kept->priority_ns = priority_ns;
	*sample = (struct sample){
		.queue_ns = io.queue_ns,
		.end_ns = io.end_ns,
		.issue_ns = io.issue_ns,
		.device_ns = io.issue_ns ? io.answer_ns - io.issue_ns : 0,
		.silent_ns = silent_ns_of(sampler, &io),
		.bytes = io.bytes,
		.depth = io.depth,
		.op_class = op_classify(io.op, io.flags, io.bytes),
		.synchronous = op_is_synchronous(io.op, io.flags),
		.sequential = io.sector == sampler->next_sector,
		.weight = MAX(sampler->threshold_ns / importance_ns, 1),
		.owner = *io.owner,
	};
	if (sample->issue_ns)
		count_others_in_device(sampler, sample);
	if (io.op == OP_FLUSH)
		sample->bytes_ahead = sampler->unflushed_bytes;
	if (sample->synchronous && sample->owner.pid)
		find_blocker(sampler, sample);
	if (sampler->count == NR_KEPT_WHOLE && !sampler->threshold_ns)
		sampler->threshold_ns = FIRST_THRESHOLD_NS;
}

/* The usual time is a moving mean that no single I/O can raise by more than an eighth. */
static void update_usual(uint64_t *usual_ns, uint64_t ns)
{
	uint64_t usual = *usual_ns ?: ns;

	*usual_ns = usual - usual / 8 + MIN(ns, 2 * usual) / 8 + (usual < 8);
}

/* A time, multiplied if it is far above the usual one, so that even a long run keeps its stalls. */
static inline float with_outlier_gain(uint64_t ns, uint64_t usual_ns)
{
	if (likely(ns <= OUTLIER_RATIO * usual_ns))
		return (int64_t)ns;
	return (float)ns * MIN((float)ns / MAX(OUTLIER_RATIO * usual_ns, 1U), MAX_OUTLIER_GAIN);
}

static __always_inline float weigh(struct sampler *sampler, const struct finished *io)
{
	bool synchronous = op_is_synchronous(io->op, io->flags);
	uint64_t *last_ns = &sampler->group_last_ns[(io->owner->pid * 2 + synchronous) % NR_GROUPS];
	uint64_t silent_ns = silent_ns_of(sampler, io);
	/* Each process gets its share of every moment, however little I/O it does. */
	float importance_ns = (int64_t)(io->end_ns - MIN(io->end_ns, *last_ns)) + 1;

	*last_ns = io->end_ns;
	if (unlikely(!sampler->until_usual--)) {
		sampler->until_usual = USUAL_EVERY - 1;
		update_usual(&sampler->usual_wait_ns, io->end_ns - io->queue_ns);
		update_usual(&sampler->usual_silent_ns,
			     io->issue_ns ? silent_ns : sampler->usual_silent_ns);
	}
	importance_ns += with_outlier_gain(silent_ns, sampler->usual_silent_ns);
	importance_ns += with_outlier_gain(io->end_ns - io->queue_ns, sampler->usual_wait_ns) /
			 MAX(io->depth, 1U);
	/* An I/O that has the device to itself shows the service time, and may be rare. */
	if (io->depth == 1) {
		importance_ns += (int64_t)(io->end_ns - MIN(io->end_ns, sampler->last_alone_ns));
		sampler->last_alone_ns = io->end_ns;
	}
	return importance_ns;
}

/* A number above 0 and up to 1. */
static __always_inline float draw_chance(struct sampler *sampler)
{
	/* Knuth's 64-bit linear congruential generator, whose upper bits are the good ones. */
	sampler->random = sampler->random * 6364136223846793005ULL + 1442695040888963407ULL;
	return ((int32_t)(sampler->random >> 40) + 1) * 0x1p-24F;
}

static __attribute_noinline__ void grow_recent(struct sampler *sampler)
{
	size_t count = sampler->recent_mask + 1;

	sampler->recent = xreallocarray(sampler->recent, 2 * count, sizeof(*sampler->recent));
	memset(sampler->recent + count, 0, count * sizeof(*sampler->recent));
	sampler->recent_mask = 2 * count - 1;
	sampler->grow_at = 2 * count < NR_RECENT ? sampler->recent_mask : UINT64_MAX;
}

static __always_inline void remember(struct sampler *sampler, const struct finished *io,
				     enum op_class op_class)
{
	if (unlikely(sampler->nr_completions == sampler->grow_at))
		grow_recent(sampler);

	struct completion *done =
		&sampler->recent[sampler->nr_completions++ & sampler->recent_mask];

	done->issue_ns = io->issue_ns;
	done->end_ns = io->end_ns;
	done->bytes = io->bytes;
	done->op_class = op_class;
	done->owner = *io->owner;
	sampler->last_end_ns = io->end_ns;
	if (op_class == CLASS_WRITE) {
		sampler->unflushed_bytes += io->bytes;
		vote_for(&sampler->writers, io->owner,
			 io->owner->pid == sampler->writers.leader.pid, io->bytes);
	} else if (unlikely(op_class == CLASS_FLUSH)) {
		/* A flush takes as long as the cached writes need, so it counts for their owner. */
		done->owner = sampler->writers.leader;
		done->bytes = MIN(sampler->unflushed_bytes, UINT32_MAX);
		sampler->unflushed_bytes = 0;
		sampler->writers = (struct vote){ 0 };
	} else if (unlikely(op_class == CLASS_DISCARD) && io->issue_ns) {
		blame_discard(sampler, *io);
	}
}

static __always_inline void add(struct sampler *sampler, const struct finished *io)
{
	enum op_class op_class = op_classify(io->op, io->flags, io->bytes);

	if (likely(io->whole)) {
		float importance_ns = weigh(sampler, io), chance = draw_chance(sampler);

		if (unlikely(importance_ns > chance * sampler->threshold_ns))
			keep(sampler, *io, importance_ns, chance);
		if (likely(io->bytes))
			sampler->next_sector = io->sector + io->bytes / SECTOR_BYTES;
	}
	/* An empty write only waits for a flush command, which is a request of its own. */
	if (likely(!op_is_empty_flush(io->op, io->flags, io->bytes) || io->issue_ns))
		remember(sampler, io, op_class);
}

HOT void sampler_add_request(struct sampler *sampler, const struct io_request *rq)
{
	const uint64_t *at = rq->at;
	uint64_t first_ns = at[STAGE_QUEUE] ?: at[STAGE_INSERT] ?: at[STAGE_ISSUE];
	bool answered = at[STAGE_ISSUE] && at[STAGE_ANSWER] >= at[STAGE_ISSUE];

	add(sampler, &(struct finished){
			     .queue_ns = first_ns,
			     .issue_ns = answered ? at[STAGE_ISSUE] : 0,
			     .answer_ns = at[STAGE_ANSWER],
			     .end_ns = at[STAGE_COMPLETE],
			     .sector = rq->sector,
			     .bytes = rq->bytes,
			     .depth = rq->depth,
			     .op = rq->op,
			     .flags = rq->flags,
			     .whole = first_ns && rq->completeness != IO_INCOMPLETE && !rq->error &&
				      (answered || !rq->bytes),
			     .owner = rq->owner ?: &nobody,
		     });
}

static __always_inline struct finished finished_plain(const struct io_request *rq)
{
	return (struct finished){
		.queue_ns = rq->at[STAGE_QUEUE],
		.issue_ns = rq->at[STAGE_ISSUE],
		.answer_ns = rq->at[STAGE_COMPLETE],
		.end_ns = rq->at[STAGE_COMPLETE],
		.sector = rq->sector,
		.bytes = rq->bytes,
		.depth = rq->depth,
		.op = rq->op,
		.flags = rq->flags,
		.owner = rq->owner,
	};
}

/* Each step reads the request anew, which costs less than keeping all its fields in registers. */
HOT void sampler_add_plain(struct sampler *sampler, const struct io_request *rq)
{
	struct finished io = finished_plain(rq);
	float importance_ns = weigh(sampler, &io), chance = draw_chance(sampler);

	if (unlikely(importance_ns > chance * sampler->threshold_ns))
		keep(sampler, finished_plain(rq), importance_ns, chance);
	sampler->next_sector = rq->sector + rq->bytes / SECTOR_BYTES;
	io = finished_plain(rq);
	remember(sampler, &io, rq->op == OP_READ ? CLASS_READ : CLASS_WRITE);
}

static struct finished finished_bio(const struct io_bio *bio)
{
	return (struct finished){
		.queue_ns = bio->queue_ns,
		.issue_ns = bio->queue_ns,
		.answer_ns = bio->end_ns,
		.end_ns = bio->end_ns,
		.sector = bio->sector,
		.bytes = bio->bytes,
		.op = bio->op,
		.flags = bio->flags,
		.whole = bio->completeness == IO_WHOLE && !bio->error,
		.owner = &bio->owner,
	};
}

void sampler_add_bio(struct sampler *sampler, const struct io_bio *bio)
{
	struct finished io = finished_bio(bio);

	if (io.end_ns)
		add(sampler, &io);
}

void sampler_add_neighbour(struct sampler *sampler, const struct io_bio *bio)
{
	struct finished io = finished_bio(bio);

	if (io.end_ns && io.bytes)
		remember(sampler, &io, op_defs[io.op].op_class);
}

struct sample *sampler_copy(const struct sampler *sampler, size_t *count)
{
	*count = sampler->count;

	struct sample *samples = xcalloc(*count, sizeof(*samples));

	for (size_t i = 0; i < *count; i++)
		samples[i] = sampler->kept[i].sample;
	return samples;
}

struct sample *sampler_finish(struct sampler *sampler, size_t *count)
{
	struct sample *samples = (struct sample *)sampler->kept;

	*count = sampler->count;
	for (size_t i = 0; i < *count; i++)
		memmove(&samples[i], &sampler->kept[i].sample, sizeof(*samples));
	sampler->kept = NULL;
	sampler_free(sampler);
	return samples;
}
