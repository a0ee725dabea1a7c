/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Ties each of the generator's operations to its bios. docs/metrics.md gives the rules. */
#pragma once

#include "model/counts.h"
#include "model/wait.h"

/* Bios that no operation has claimed are forgotten beyond this. */
#define JOIN_MAX_BIOS 65536

struct joined {
	enum join_outcome outcome;
	struct breakdown breakdown; /* if found; it adds up to lat */
	struct claimed claimed;
};

struct join;

struct join *join_new(void);
void join_free(struct join *join);

/* A bio that is known only by its sectors goes to an operation on the same device. */
void join_add_target(struct join *join, const struct job_target *target);

/* Takes each bio of a target as it ends. */
void join_add_bio(struct join *join, const struct io_bio *bio, const struct io_request *last,
		  const struct device_info *device);

/* Takes each sleep as it ends. Those of a blocking operation become segments of its time. */
void join_add_sleep(struct join *join, const struct sleep *sleep);

/* Every bio that ended before the operation was reaped must have been added. */
struct joined join_claim(struct join *join, const struct job_io *io, const struct job_info *job);

/* What a thread queued and never waited for, such as read-ahead at the end of its job. */
struct claimed join_claim_rest(struct join *join, uint32_t tid);
