/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Statistics over a device's sampled I/Os: subsets, weighted quantiles, and like-for-like ratios.
 */
#pragma once

#include "model/sample.h"

/* Some of a device's samples, in the order of completion. Zeroed is empty. */
struct samples {
	const struct sample **at;
	size_t count;
};

void samples_free(struct samples *set);
void samples_add(struct samples *set, const struct sample *sample);

#define SAMPLES CLEANUP(samples_free) struct samples

#define FOR_EACH_SAMPLE(io, set)                                                                   \
	for (const struct sample **io##_at = (set)->at, *(io);                                     \
	     io##_at && io##_at < (set)->at + (set)->count && ((io) = *io##_at); io##_at++)

/* A new set of those for which a condition on `io` holds. */
#define SAMPLES_WHERE(set, condition)                                                              \
	({                                                                                         \
		struct samples chosen_ = { 0 };                                                    \
                                                                                                   \
		FOR_EACH_SAMPLE(io, set)                                                           \
			if (condition)                                                             \
				samples_add(&chosen_, io);                                         \
		chosen_;                                                                           \
	})

/* An estimate of the sum of an expression of `io`, over all the I/Os that the set stands for. */
#define SAMPLES_SUM(set, value)                                                                    \
	({                                                                                         \
		double sum_ = 0;                                                                   \
                                                                                                   \
		FOR_EACH_SAMPLE(io, set)                                                           \
			sum_ += io->weight * (double)(value);                                      \
		sum_;                                                                              \
	})

/* The value of an expression of `io` that this fraction of the I/Os do not exceed; 0 if empty. */
#define SAMPLES_QUANTILE(set, value, fraction)                                                     \
	({                                                                                         \
		AUTO_FREE struct weighted *values_ = xcalloc((set)->count, sizeof(*values_));      \
		size_t count_ = 0;                                                                 \
                                                                                                   \
		FOR_EACH_SAMPLE(io, set)                                                           \
			values_[count_++] = (struct weighted){ (value), io->weight };              \
		weighted_quantile(values_, count_, fraction);                                      \
	})

#define SAMPLES_MEDIAN(set, value) SAMPLES_QUANTILE(set, value, 0.5)

struct weighted {
	double value, weight;
};

double weighted_quantile(struct weighted *values, size_t count,
			 double fraction); /* reorders them */

/* From the first one's start to the last one's end. The set must not be empty. */
uint64_t samples_from_ns(const struct samples *set);
uint64_t samples_until_ns(const struct samples *set);

static inline uint64_t sample_wait_ns(const struct sample *io)
{
	return io->end_ns - io->queue_ns;
}

/* Up to 16 KiB is small; each further class holds sizes up to four times as large. */
#define NR_SIZE_CLASSES 6

unsigned int size_class(uint64_t bytes);

/*
 * The I/Os of a device fall into groups whose latencies can be compared. A kind is an operation and
 * a size class. A shape is finer: an operation, a size within a factor of two, and whether the I/O
 * is sequential. A load is a shape, together with the operations and sizes that were ahead of it.
 */
#define NR_KINDS (NR_CLASSES * NR_SIZE_CLASSES)

static inline unsigned int kind_of(enum op_class op_class, uint64_t bytes)
{
	return op_class * NR_SIZE_CLASSES + size_class(bytes);
}

static inline unsigned int sample_kind(const struct sample *io)
{
	return kind_of(io->op_class, io->bytes);
}

unsigned int sample_shape(const struct sample *io);
unsigned int sample_load(const struct sample *io);

/* What the trace shows of the device's time for one kind of I/O. All zero if it has none. */
struct service {
	/* The service time, which is the time when nothing is ahead, lies between these. */
	double min_ns, max_ns;
	/* Medians over all I/Os of the kind, whatever was ahead of them. */
	double usual_ns, usual_depth, usual_bytes;
	double usual_seek_ns; /* of those that were not sequential */
	double count;	      /* of the I/Os */
};

struct service_times {
	struct service of_kind[NR_KINDS];
};

struct service_times service_times_learn(const struct samples *all);

static inline bool service_is_known(const struct service *service)
{
	return service->count && service->min_ns == service->max_ns;
}
