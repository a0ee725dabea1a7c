/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Turns the event stream into the records that blktrace would have given. Times count from
 * EV_START.
 */
#pragma once

#include "capture/record.h"
#include "model/event.h"

#define TO_BLK_OWNER_SLOTS 16384

struct to_blk {
	uint64_t lost_events; /* that the stream said were dropped or missed */
	struct blk_sink sink;
	struct table names, sequences;
	uint64_t start_ns;
	struct {
		uint32_t number;
		uint16_t disk;
	} devices[MAX_DEVICES];

	/* Who queued each recent bio, for a stream that names the task only then. */
	struct bio_owner {
		uint64_t bio;
		uint32_t tid;
	} owners[TO_BLK_OWNER_SLOTS];
};

struct to_blk *to_blk_new(const struct blk_sink *sink);
void to_blk_free(struct to_blk *converter);
struct event_sink to_blk_sink(struct to_blk *converter);
