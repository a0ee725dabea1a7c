/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "diagnose/samples.h"

#include <math.h>

#define SMALL_IO_BYTES (16U << 10)

void samples_free(struct samples *set)
{
	free(set->at);
	*set = (struct samples){ 0 };
}

void samples_add(struct samples *set, const struct sample *sample)
{
	/* The room is the next power of two. */
	if (!(set->count & (set->count - 1)))
		set->at = xreallocarray(set->at, MAX(2 * set->count, 1U), sizeof(void *));
	set->at[set->count++] = sample;
}

static void swap(struct weighted *a, struct weighted *b)
{
	struct weighted first = *a;

	*a = *b;
	*b = first;
}

/* Hoare's quickselect, by weight: each round keeps only the side that holds the quantile. */
double weighted_quantile(struct weighted *values, size_t count, double fraction)
{
	double wanted = 0;

	for (size_t i = 0; i < count; i++)
		wanted += values[i].weight * fraction;
	while (count) {
		double pivot = values[count / 2].value, below = 0, equal = 0;
		size_t nr_below = 0, first_above = count;

		for (size_t i = 0; i < first_above;) {
			if (values[i].value < pivot) {
				below += values[i].weight;
				swap(&values[i++], &values[nr_below++]);
			} else if (values[i].value > pivot) {
				swap(&values[i], &values[--first_above]);
			} else {
				equal += values[i++].weight;
			}
		}
		if (nr_below && wanted <= below) {
			count = nr_below;
		} else if (wanted <= below + equal || first_above == count) {
			return pivot;
		} else {
			wanted -= below + equal;
			values += first_above;
			count -= first_above;
		}
	}
	return 0;
}

uint64_t samples_from_ns(const struct samples *set)
{
	uint64_t from_ns = UINT64_MAX;

	FOR_EACH_SAMPLE(io, set)
		from_ns = MIN(from_ns, io->queue_ns);
	return from_ns;
}

uint64_t samples_until_ns(const struct samples *set)
{
	return set->count ? set->at[set->count - 1]->end_ns : 0;
}

unsigned int size_class(uint64_t bytes)
{
	unsigned int size = 0;

	while (size < NR_SIZE_CLASSES - 1 && bytes > (uint64_t)SMALL_IO_BYTES << 2 * size)
		size++;
	return size;
}

/* Sizes within a factor of two, so that size alone cannot make an I/O three times as slow. */
static unsigned int size_step(uint64_t bytes)
{
	return top_bit(bytes | 4096);
}

unsigned int sample_shape(const struct sample *io)
{
	return (size_step(io->bytes) * NR_CLASSES + io->op_class) * 2 +
	       (io->sequential && io->bytes);
}

unsigned int sample_load(const struct sample *io)
{
	/* A flush has as much to do as was written before it. */
	uint64_t each_ahead = io->op_class == CLASS_FLUSH ? io->bytes_ahead / 16 :
							    io->bytes_ahead / MAX(io->nr_ahead, 1U);
	unsigned int others = io->classes_ahead & ~BIT(io->op_class);

	return (sample_shape(io) * 64 + size_step(MAX(each_ahead, io->bytes))) << NR_CLASSES |
	       others;
}

/*
 * A device that serves one I/O at a time cannot answer twice within much less than its service
 * time. One that serves several does so often: a quarter of random arrivals are this close.
 */
#define SHORT_GAP 0.3	    /* of the mean gap between answers */
#define MAX_SHORT_GAPS 0.08 /* of all gaps */
#define MIN_GAPS 30
#define MIN_ALONE 5

static bool is_serial(const struct samples *kind, double mean_gap_ns)
{
	/* Its latency must also have room for a like gap before each answer that came meanwhile. */
	double room_ns =
		SAMPLES_MEDIAN(kind, (double)io->device_ns / (io->depth + io->nr_overtaking));

	return kind->count >= MIN_GAPS && room_ns >= SHORT_GAP * mean_gap_ns &&
	       SAMPLES_QUANTILE(kind, io->silent_ns, MAX_SHORT_GAPS) >= SHORT_GAP * mean_gap_ns;
}

/*
 * If I/Os were served one at a time, each latency would be the sum of the gaps before it, and vary
 * as such a sum does. Latencies that are far steadier show that at least two are served at once.
 */
static bool is_parallel(const struct samples *kind, const struct service *service,
			double mean_gap_ns)
{
	double gap_spread_ns = SAMPLES_MEDIAN(kind, fabs(io->silent_ns - mean_gap_ns));
	double spread_ns = SAMPLES_MEDIAN(kind, fabs(io->device_ns - service->usual_ns));

	return kind->count >= MIN_GAPS && service->usual_depth >= 2 &&
	       spread_ns * 3 < gap_spread_ns * sqrt(service->usual_depth);
}

static struct service learn(const struct samples *kind)
{
	SAMPLES alone = SAMPLES_WHERE(kind, io->depth == 1);
	SAMPLES seeks = SAMPLES_WHERE(kind, !io->sequential);
	struct service service = {
		.usual_ns = SAMPLES_MEDIAN(kind, io->device_ns),
		.usual_depth = SAMPLES_MEDIAN(kind, io->depth),
		.usual_bytes = SAMPLES_MEDIAN(kind, io->bytes),
		.count = SAMPLES_SUM(kind, 1),
		.usual_seek_ns =
			seeks.count >= MIN_ALONE ? SAMPLES_MEDIAN(&seeks, io->device_ns) : 0,
	};
	double mean_gap_ns = SAMPLES_SUM(kind, io->silent_ns) / service.count;
	/* A device that wakes from idle may take longer for a lone I/O than for the usual one. */
	double alone_ns = MIN(SAMPLES_MEDIAN(&alone, io->device_ns), service.usual_ns);
	double lowest_ns = SAMPLES_MEDIAN(kind, (double)io->device_ns / io->depth);

	if (alone.count >= MIN_ALONE) {
		service.min_ns = service.max_ns = alone_ns;
	} else if (alone_ns >= service.usual_ns * MAX(1 / sqrt(service.usual_depth), 0.4)) {
		/* The few that were alone took about as long as the others: depth adds nothing. */
		service.min_ns = service.max_ns = MIN(service.usual_ns, 1.2 * alone_ns);
	} else if (is_serial(kind, mean_gap_ns)) {
		service.min_ns = service.max_ns = SAMPLES_MEDIAN(kind, io->silent_ns);
	} else if (alone.count) {
		service.min_ns = service.max_ns = MAX(alone_ns, MIN(lowest_ns, mean_gap_ns));
	} else {
		service.max_ns = SAMPLES_QUANTILE(kind, io->device_ns, 0.05);
		service.min_ns = MIN(lowest_ns, mean_gap_ns);
		if (is_parallel(kind, &service, mean_gap_ns))
			service.min_ns *= 2;
		service.min_ns = MIN(service.min_ns, service.max_ns);
	}
	return service;
}

struct service_times service_times_learn(const struct samples *all)
{
	struct samples kinds[NR_KINDS] = { 0 };
	struct service_times times = { 0 };

	FOR_EACH_SAMPLE(io, all)
		if (io->issue_ns)
			samples_add(&kinds[sample_kind(io)], io);
	for (int kind = 0; kind < NR_KINDS; kind++) {
		if (kinds[kind].count)
			times.of_kind[kind] = learn(&kinds[kind]);
		samples_free(&kinds[kind]);
	}
	return times;
}
