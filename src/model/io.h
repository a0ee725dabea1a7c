/* SPDX-License-Identifier: GPL-2.0-or-later */
/* I/Os as the correlator reports them: requests and bios, each with its timeline. */
#pragma once

#include "model/event.h"

/*
 * In the order in which they happen. A stage that did not happen has the time 0. A request without
 * bios has only the stages of its last attempt, since nothing shows where its life began.
 */
enum stage {
	STAGE_QUEUE, /* Q of the bio that the request was allocated for */
	STAGE_GETRQ,
	STAGE_INSERT,	 /* the first I */
	STAGE_FIRST_TRY, /* of a requeued request: its first D, or its first R if that came first */
	STAGE_ISSUE,	 /* the last D */
	STAGE_DRIVER_START,
	STAGE_DRIVER_DONE,
	STAGE_ANSWER,	/* the C that ends the last attempt */
	STAGE_COMPLETE, /* the last C: later than the answer only if a flush had to follow */
	NR_STAGES
};

extern const char *const stage_names[NR_STAGES];

enum completeness {
	IO_WHOLE,
	IO_BEGAN_EARLIER, /* began before the trace: the stages that it has are right */
	IO_INCOMPLETE,	  /* events may be missing: none of its times can be trusted */
};

struct io_request {
	uint64_t at[NR_STAGES];
	uint64_t sector;
	uint32_t bytes;
	uint32_t nr_bios;
	uint32_t nr_requeues;
	uint32_t depth; /* requests in flight on the disk just after its last D */
	int32_t error;	/* the first, as a positive errno */
	uint16_t dev;
	uint8_t op;    /* enum io_op */
	uint8_t flags; /* enum io_flag, as submitted: a flush sequence strips some later */
	uint8_t completeness;
	bool is_clone; /* made by dm-multipath from a request above, so it has no Q or G */
	const struct owner *owner; /* of the bio that it was allocated for, or NULL */
};

enum link {
	LINK_NONE,
	LINK_EXACT,    /* the same bio, or a piece of it, went on to the lower device */
	LINK_INFERRED, /* a clone, matched by its range and time */
};

#define NR_MERGE_KINDS 4 /* the first of enum counter */

/* A bio as it was queued, however it was split and merged later. */
struct io_bio {
	uint64_t queue_ns;
	uint64_t held_ns;  /* for how long a cgroup's limit held it before that, if that was seen */
	uint64_t merge_ns; /* when it joined another bio's request, or 0 */
	uint64_t end_ns;   /* when its last piece ended; 0 if that is not known */
	uint64_t cookie;   /* from its Q */
	uint64_t lower_ns; /* for how long some part of it was on a lower device */
	uint64_t sector;
	uint32_t bytes;
	uint32_t nr_pieces;
	uint32_t nr_late_pieces;	    /* ended after a piece that lies behind them */
	uint16_t nr_merges[NR_MERGE_KINDS]; /* of its pieces, and of requests that they led */
	int32_t error;
	uint16_t dev;
	uint8_t op;
	uint8_t flags;
	uint8_t completeness;
	uint8_t link; /* enum link: how lower_ns is known */
	bool had_request;
	struct owner owner;
};

/* Something that had not finished when the trace ended. */
struct io_open {
	uint64_t since_ns; /* its first event */
	uint64_t stage_ns; /* its last event */
	uint64_t sector;
	uint32_t bytes;
	uint16_t dev;
	uint8_t op;
	uint8_t flags;
	uint8_t last_event; /* enum event_type */
	bool uncertain;	    /* its completion may be among lost events */
	struct owner owner; /* zeroed if unknown */
};

/* Things that are counted when they happen. */
enum counter {
	COUNTER_BACK_MERGE,
	COUNTER_FRONT_MERGE,
	COUNTER_RQ_MERGE,
	COUNTER_DISCARD_MERGE,
	COUNTER_SPLIT,
	COUNTER_REQUEUE,
	COUNTER_PARTIAL,
	COUNTER_PLUG,
	COUNTER_UNPLUG,
	COUNTER_TIMER_UNPLUG,
	COUNTER_DRIVER_ERROR, /* these three in the order of enum driver_fault */
	COUNTER_DRIVER_REJECTED,
	COUNTER_DRIVER_TIMEOUT,
	COUNTER_TRUNCATED,
	COUNTER_CONTRADICTION, /* an event did not fit what was known */
	COUNTER_EVICTION,
	/* A request with no bios was given up: nothing else accounts for it. */
	COUNTER_LOST_COMMAND,
	COUNTER_UNTIMED_HOLD, /* a cgroup's limit held a bio, and there was no room to time that */
	NR_COUNTERS
};

/* Receives I/Os. Everything passed is valid only during the call. */
struct io_observer {
	void *ctx;
	/* At a request's first D. Only its dev, op, flags, sector and bytes are final. */
	void (*issue)(void *ctx, const struct io_request *rq);
	/* At a request's last C, before its remaining bios. */
	void (*request)(void *ctx, const struct io_request *rq);
	/*
	 * `last` is the request that ended the bio, or NULL. After a partial completion, that
	 * request is still open.
	 */
	void (*bio)(void *ctx, const struct io_bio *bio, const struct io_request *last);
	/*
	 * Reports changes in the numbers of requests queued and in flight. On a bio-based device it
	 * counts bios.
	 */
	void (*depth)(void *ctx, uint16_t dev, uint64_t time_ns, int queued, int in_flight);
	void (*counter)(void *ctx, uint16_t dev, enum counter what, enum io_op op,
			unsigned int flags);
	void (*unfinished)(void *ctx, const struct io_open *io);
};

/*
 * Takes a plain I/O in two calls, in place of five calls of a struct io_observer. A plain I/O is a
 * read or a write of some bytes, as one bio in one request, with a Q, a G and one D. It has no
 * preflush, and was not held, split, merged or requeued.
 */
struct plain_observer {
	void *ctx;
	/* Stands for depth() and issue(). The request was queued if it has an I. */
	void (*issue)(void *ctx, const struct io_request *rq);
	/* Stands for depth(), request() and bio(). The I/O is whole, and has succeeded. */
	void (*end)(void *ctx, const struct io_bio *bio, const struct io_request *rq);
};

enum phase {
	PHASE_Q2G,
	PHASE_G2I,
	PHASE_I2D,
	PHASE_G2D,
	PHASE_REQUEUE,
	PHASE_Q2D,
	PHASE_D2C,
	PHASE_D2S,
	PHASE_SCSI,
	PHASE_NVME,
	PHASE_S2C,
	PHASE_POSTFLUSH,
	PHASE_I2C,
	NR_REQUEST_PHASES,
	PHASE_Q2C = NR_REQUEST_PHASES, /* these have one sample for each bio */
	PHASE_LAYER,
	NR_PHASES
};

struct phase_def {
	const char *name;  /* in JSON */
	const char *label; /* in text */
	const char *meaning;
	enum stage from, to;
};

extern const struct phase_def phase_defs[NR_PHASES];

/* Fills in the phases that happened, and returns BIT(phase) for each. */
uint32_t io_request_phases(const struct io_request *rq, uint64_t ns[NR_REQUEST_PHASES]);

/* Words for I/O that failed or did not finish. */
const char *error_name(int code);    /* "ENODATA" */
const char *error_meaning(int code); /* as the block layer means it: "medium error" */
const char *open_stage_name(enum event_type last_event); /* "issued" */
