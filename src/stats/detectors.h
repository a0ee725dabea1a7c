/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Patterns in a device's I/O that no histogram shows, for the findings. Zeroed is empty. */
#pragma once

#include "model/detectors.h"

void detectors_free(struct detectors *detectors);

/* `sector` is that of the first failure, or UINT64_MAX if it is not known. */
void detectors_add_failures(struct detectors *detectors, uint64_t count, enum io_op op,
			    uint64_t sector, int error);
/* Only for a read or a write of some bytes. */
void detectors_add_issue(struct detectors *detectors, const struct io_request *rq);
void detectors_add_request(struct detectors *detectors, const struct io_request *rq);
void detectors_add_bio(struct detectors *detectors, const struct io_bio *bio,
		       const struct io_request *last);

/* Does all that the last two would do for a plain I/O. */
void detectors_add_data(struct detectors *detectors, const struct io_bio *bio);

/* Call it before each change of depth, with the depths that held until then. */
static inline void detectors_add_depth(struct detectors *detectors, uint64_t time_ns,
				       uint32_t queued, uint32_t in_flight)
{
	if (queued && time_ns > detectors->depth_changed_ns)
		detectors->waited_at[wait_level(in_flight)] +=
			(double)queued * (int64_t)(time_ns - detectors->depth_changed_ns);
	detectors->depth_changed_ns = time_ns;
}

struct rewrites detectors_rewrites(const struct detectors *detectors);
