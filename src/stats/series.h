/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A device's run over time, in a bounded number of slices: when they are used up, neighbours are
 * joined. They are cut from the running totals by the stream's own time. Zeroed is empty.
 */
#pragma once

#include "model/counts.h"

#define SERIES_FINE_SLICES 128
#define SERIES_FINE_DEVICES 32 /* the first to do I/O; the others get fewer slices */
#define SERIES_COARSE_SLICES 16

struct series_stats {
	struct series done; /* the slices that have ended */
	uint64_t next_ns;   /* no slice ends before this time */
	size_t capacity;
	struct series_totals *totals; /* the device's, at the end of the last slice */
	bool by_totals;
};

/* What the series of one stream share. */
struct series_frame {
	uint64_t start_ns;
	size_t nr_begun;
};

struct device_stats;

/* Copies the slices that are complete. Nothing can be added to the copy. */
struct series_stats series_copy(const struct series_stats *series);
void series_free(struct series_stats *series);

/* Ends the slices that are due. Call it from next_ns on, before counting the event at time_ns. */
void series_advance(struct series_stats *series, const struct device_stats *dev,
		    struct series_frame *frame, uint64_t time_ns);

/* Replaces series_advance() in a light trace. Call it after counting the totals of time_ns. */
void series_follow_totals(struct series_stats *series, const struct device_stats *dev,
			  struct series_frame *frame, uint64_t time_ns);

/* Call it at the end of the stream, before the depth histograms are brought up to time_ns. */
void series_finish(struct series_stats *series, const struct device_stats *dev,
		   struct series_frame *frame, uint64_t time_ns);
