/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The latency budget: an I/O's whole wait, cut by what it waited for. docs/findings.md has more. */
#pragma once

#include "model/io.h"
#include "stats/breakdown_hist.h"

enum share {
	SHARE_THROTTLED,
	SHARE_GET_REQUEST,
	SHARE_QUEUED,
	SHARE_REQUEUED,
	SHARE_FLUSH,
	SHARE_DEVICE,
	SHARE_STACKED,
	SHARE_REAP,
	SHARE_UNEXPLAINED,
	NR_SHARES,
	SHARE_BELOW = NR_SHARES, /* on lower devices: shares_of() divides it among the others */
	NR_CUTS
};

_Static_assert(NR_CUTS <= BAND_MAX_PARTS, "a band holds every cut");

extern const struct share_def {
	const char *name;   /* in JSON */
	const char *label;  /* in a table */
	const char *phrase; /* after "the time goes" */
} share_defs[NR_SHARES];

/* Adds the cuts of a whole bio that has an end. They come to its held_ns and its Q2C. */
void shares_cut(const struct io_bio *bio, const struct io_request *last,
		const struct device_info *device, uint64_t ns[NR_CUTS]);

/* Means over some I/Os. The parts add up to total_ns. */
struct share_means {
	uint64_t count;
	double total_ns;
	double ns[NR_SHARES];
};

struct shares {
	struct share_means all, tail; /* the slowest 1% */
};

/* Time on lower devices is divided as it is in `below`, which may be empty. */
struct shares shares_of(const struct bands *bands, const struct shares *below);

/* Takes in more I/Os. Its tail is then the mean of the tails. */
void shares_merge(struct shares *into, const struct shares *from);

/* From 0 to 1. */
static inline double share_fraction(const struct share_means *means, enum share share)
{
	return means->total_ns > 0 ? means->ns[share] / means->total_ns : 0;
}

enum share share_largest(const struct share_means *means);

/* Rounded so that they add up to 1000. */
void share_thousandths(const struct share_means *means, unsigned int thousandths[NR_SHARES]);
