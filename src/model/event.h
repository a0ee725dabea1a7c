/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The event stream: everything that a report is made from. A source calls a sink once per event.
 * The event, and all that it points to, is valid only during the call.
 *
 * A stream is: EV_DEVICE for each device, EV_START, anything else, EV_END. Block events come in
 * the order of their times, which are above zero and never decrease. A device may come later,
 * before its first event: a disk that appeared, or one that a blktrace capture reveals.
 */
#pragma once

#include <limits.h>
#include <string.h>

#include "model/device.h"
#include "model/job.h"
#include "model/op.h"
#include "util/depth_hist.h"

/* Types below this are block events, and the others are facts. */
#define FIRST_FACT 32

/* Recordings hold these numbers, so never change one. Each type has a row in event_types.c. */
enum event_type {
	/* Block events, with blkparse's letters. */
	EV_QUEUE,	 /* Q: bio */
	EV_GETRQ,	 /* G: bio */
	EV_INSERT,	 /* I: rq and its bios */
	EV_ISSUE,	 /* D: rq and its bios */
	EV_COMPLETE,	 /* C: rq and its first bio; all its bios if it was never issued */
	EV_REQUEUE,	 /* R: rq and its bios */
	EV_SPLIT,	 /* X: bio is the new front piece, parent keeps the rest */
	EV_BACK_MERGE,	 /* M: bio */
	EV_FRONT_MERGE,	 /* F: bio */
	EV_RQ_MERGE,	 /* rq, with its bios, was absorbed by another request */
	EV_BIO_DONE,	 /* bio ended outside any request */
	EV_REMAP,	 /* A: bio came to dev from from_dev */
	EV_RQ_REMAP,	 /* A: rq is a clone of a request on from_dev */
	EV_PLUG,	 /* P */
	EV_UNPLUG,	 /* U: bytes holds the number of requests */
	EV_DRIVER_START, /* rq: SCSI hands the command to the host adapter */
	EV_DRIVER_DONE,	 /* rq: SCSI or NVMe has the device's answer */
	EV_DRIVER_FAULT, /* rq: error is an enum driver_fault */
	EV_THROTTLE,	 /* a cgroup's limit holds bio back; its Q comes later */
	NR_BLOCK_EVENTS,

	/* Facts. */
	EV_DEVICE = FIRST_FACT, /* device describes index dev; indexes count up from 0 */
	EV_START,		/* the window opens: trace */
	EV_CLOSING, /* EV_DISKSTATs are about to be read, for the end or for a report so far */
	EV_END,
	/*
	 * dev's counters, read just before this time: at the start, after each EV_CLOSING, and
	 * often enough in between to follow their wrapping.
	 */
	EV_DISKSTAT,
	EV_REMOVED, /* dev has gone */
	EV_LOSS,
	EV_CGROUP, /* names a cgroup: before its first owner, unless the look-up failed then */
	EV_JOB,
	EV_JOB_IO,
	EV_JOB_END,
	EV_INPUT, /* just before EV_END, from a file that is not a whole recording */
	EV_LIMIT, /* on the whole disk dev; follows the EV_CGROUP of a cgroup that it binds */

	/* A light trace has these, each for dev, in place of block events. */
	EV_TOTALS,
	EV_LEVELS,
	EV_OPEN, /* after EV_CLOSING */

	/* More of the generator's. */
	EV_JOB_PAUSE,
	EV_JOB_TARGET, /* before the first EV_JOB_IO */
	EV_JOB_PERIOD,

	EV_CHANGE,  /* a setting of dev, or its size, has changed */
	EV_TITLE,   /* at any time after a process's first I/O, and again while it does I/O */
	EV_TRIGGER, /* in a flight recording: the I/O on dev for which it was saved */
	EV_FILE, /* names a file before its id is used, and again from time to time: model/files.h
		  */

	/* model/wait.h has these three. */
	EV_SLEEP, /* for dev; it comes when the sleep ends, in order with the block events */
	EV_SLEEPS_LOST,
	EV_TUNABLE,

	EV_JOB_STEADY, /* when the steady state is reached, or its jobs have ended without it */
	EV_CPU_IDLE,   /* for each CPU, when the last job has ended */

	/* model/replay.h has these three. */
	EV_REPLAY,
	EV_REPLAY_STREAM,
	EV_REPLAY_IO,
	EV_SLOW_REQUEST, /* of a light trace: one of the slowest on dev so far */
	NR_EVENT_TYPES
};

_Static_assert(NR_BLOCK_EVENTS <= FIRST_FACT, "a further event must be a fact");

#define ALL_BLOCK_EVENTS (BIT(NR_BLOCK_EVENTS) - 1)

/* No time in a file may reach this, 146 years, so that sums of times cannot overflow. */
#define MAX_FILE_TIME_NS (1ULL << 62)

#define NR_ERRNOS 532 /* with the kernel's internal ones, which a capture may hold */

enum event_mark {
	MARK_TRUNCATED = BIT(0),    /* the request has more bios than are listed */
	MARK_NEVER_ISSUED = BIT(1), /* C, R: the driver does not hold this request */
	MARK_FLUSH_STEP = BIT(2), /* C: ends the data step of a flush sequence; another C follows */
	MARK_FORWARDED = BIT(3),  /* A: the same bio moves on, and no Q follows */
	MARK_TIMER = BIT(4),	  /* U: the task went to sleep, rather than unplugging */
	MARK_SILENT_END = BIT(5), /* Q: the kernel will send no EV_BIO_DONE for this bio */
	MARK_INFERRED = BIT(6),	  /* G, M, X, rq_merge: it must have happened, at some time */
};

enum driver_fault {
	FAULT_ERROR,	/* the device answered with a bad status */
	FAULT_REJECTED, /* the host adapter refused the command */
	FAULT_TIMEOUT,
	NR_FAULTS
};

/* On whose behalf an I/O is done. For writeback that is the task that dirtied the pages. */
struct owner {
	uint32_t pid, tid;
	uint64_t cgroup; /* the bio's, not the task's; 0 if it has none */
	char comm[16];	 /* any bytes, NUL-terminated */
	uint64_t file;	 /* an id of model/files.h. It is no part of the task's identity */
};

/* Events of the given types may be missing between this event's time and until_ns. */
struct loss {
	uint64_t until_ns;
	uint32_t types;			   /* BIT(type) for each block event type */
	uint16_t cpu;			   /* of dropped events */
	uint64_t dropped[NR_BLOCK_EVENTS]; /* there was no room for them */
	uint64_t missed[NR_BLOCK_EVENTS]; /* the kernel skipped the program, for whichever device */
};

/* Details that a source may or may not be able to give. */
enum trace_feature {
	FEATURE_SCSI = BIT(0),
	FEATURE_SCSI_STATUS = BIT(1),
	FEATURE_NVME = BIT(2),
	FEATURE_NVME_STATUS = BIT(3),
	FEATURE_PLUGS = BIT(4),
	FEATURE_THROTTLE = BIT(5),
	FEATURE_LIGHT = BIT(6), /* sums, and no block events */
	FEATURE_FILES = BIT(7),
	FEATURE_DIRTIERS = BIT(8),
	FEATURE_WAITS = BIT(9),
};

struct trace_info {
	char kernel[65];
	uint32_t features;
	uint64_t clock_ns; /* the time that a file's own lines give to EV_START */
	/* Add this to a time of the stream to get nanoseconds since 1970. 0 if it is not known. */
	uint64_t unix_offset_ns;
};

/* The tracers whose captures iolat reads. */
enum tracer {
	TRACER_BLKTRACE,
	TRACER_FTRACE,
	TRACER_PERF,
	TRACER_TRACE_CMD,
	NR_TRACERS
};

/* What a file lacks, and what is wrong with it. */
struct input_info {
	bool by_range;	    /* a capture: events were matched to I/Os by range and order */
	bool cut;	    /* it ends before it should */
	uint32_t absent;    /* BIT(type) for each of Q, G, D and C that it never has */
	uint64_t damaged;   /* places that could not be read, the cut included */
	uint64_t orphans;   /* I/Os with no beginning, too late to have begun before the trace */
	uint64_t ambiguous; /* completions that fitted several requests, and went to the oldest */
	uint64_t skipped;   /* sequence numbers that do not appear */
	char first_fault[512];
	uint64_t missing_files;	 /* gaps in the CPU numbers of per-CPU sets */
	char first_missing[256]; /* the name of such a file, without its folder */
	bool lacks_cpu_0;	 /* which, unlike the others, cannot have been offline */
	char hole[128]; /* the widest in the sequence numbers, unless a filter explains them */
	uint64_t zero_unix_ns; /* the wall clock at time 0 of a capture's records; 0 if unknown */
	uint8_t tracer;	       /* enum tracer, if by_range */
	uint32_t tick_ns;      /* the step of the times in text; 0 in a binary file */
	uint64_t losses;       /* places where the tracer says that it lost events */
	uint64_t lost_events;  /* in those, as far as it counted them */
	uint64_t overwritten;  /* older events that had left ftrace's buffer when it was read */
	uint64_t short_lines;  /* events whose last column, the process or the error, is cut off */
	uint64_t endless_commands; /* without data, from a kernel that gives those no C */
};

/* A member of a fact that has any number of items, such as the frames of a stack. */
struct number_list {
	const uint64_t *items;
	size_t count;
};

struct cgroup_name {
	uint64_t id;
	const char *path; /* any bytes; empty once the source has forgotten an idle cgroup */
};

struct file_name {
	uint64_t id;
	uint64_t inode;
	const char *path; /* absolute, and of any bytes; empty if it is unknown or withheld */
	/* If iolat's own mounts do not lead to the file: the process in whose mounts the path is.
	 */
	uint32_t seen_by;
	bool deleted;
};

#define TITLE_BYTES 80

/* What a process calls itself, such as "postgres: checkpointer". Both texts may hold any bytes. */
struct process_title {
	uint32_t pid;
	char comm[16];		/* of its main thread */
	char text[TITLE_BYTES]; /* empty if it has given up its title */
};

/* A slow or hung I/O. */
struct trigger {
	uint64_t since_ns, until_ns; /* from its Q to its end, or to when it was last seen open */
	uint64_t threshold_ns;	     /* the value of --trigger */
	uint64_t sector;
	uint32_t bytes;
	uint8_t op, flags;
	bool unfinished;
	uint8_t last_event; /* if it is unfinished */
	struct owner owner; /* zeroed if unknown */
	/* If it is a task's call and not an I/O: enum wait_call, and its main enum wait_cause. */
	bool is_wait;
	uint8_t call, cause;
};

#define MAX_LIMITS 1024 /* cgroups whose limits are kept for one disk */

/* A cgroup's limits on one disk, for each second; 0 where there is none. */
struct io_limit {
	char cgroup[PATH_MAX]; /* the path of the one that sets them */
	uint64_t ios[CLASS_WRITE + 1], bytes[CLASS_WRITE + 1];
	bool version_1; /* they do not bind the cgroups below */
};

/* A light trace has the following sums, which the kernel kept, in place of block events. */

/* Never renumber these. Each finished request is in exactly one of the first four. */
enum totals_kind {
	TOTALS_D2C,
	TOTALS_NOT_ISSUED, /* it ended without a D, having failed early */
	TOTALS_EMPTY,	   /* an empty flush, which has no D either */
	TOTALS_UNTIMED,	   /* its D was before the trace, or is lost */
	TOTALS_I2C,
	TOTALS_FAILED,	 /* row is the errno */
	TOTALS_REQUEUED, /* sum_ns is the number of requeues */
	TOTALS_GIVEN_UP, /* its end was missed; these have no op */
	NR_TOTALS_KINDS
};

#define TOTALS_BUCKETS 64

/*
 * Requests of the event's device, with one op and flags, that ended since the last such fact.
 * Latencies come as one row of a struct hist; the other kinds have no buckets.
 */
struct totals {
	uint8_t kind;
	uint8_t op, flags;
	bool is_clone; /* a flush that dm-multipath handed down */
	uint32_t row;
	uint64_t count, bytes;
	uint64_t min_ns, max_ns, sum_ns;
	uint64_t squares_low, squares_high; /* of the sum of squares */
	uint32_t buckets[TOTALS_BUCKETS];
};

static inline bool totals_are_latencies(const struct totals *totals)
{
	return totals->kind == TOTALS_D2C || totals->kind == TOTALS_I2C;
}

/* A device's depth: as it is now, and its integral since the last such fact. */
struct levels {
	uint32_t queued, in_flight;
	uint64_t queued_ns, in_flight_ns;
	uint64_t period_ns;
};

/* A request that was open when the trace ended. */
struct open_request {
	uint64_t since_ns, stage_ns; /* its first and last event */
	uint64_t sector;
	uint32_t bytes;
	uint8_t op, flags;
	uint8_t last_event;
	bool uncertain; /* its completion may be among lost events */
};

struct slow_request {
	uint64_t end_ns;	 /* its last C, which may be a moment later than the event's time */
	uint64_t i2c_ns, d2c_ns; /* from its first I and its last D; 0 if it had none */
	uint64_t sector;
	uint64_t cgroup; /* of its first bio; 0 if it has none */
	uint32_t bytes;
	uint16_t error;
	uint8_t op, flags;
};

/* bio, rq and parent are opaque, never 0 for an object, and reused as soon as the object ends. */
struct event {
	uint64_t time_ns;
	uint8_t type;  /* enum event_type */
	uint8_t op;    /* enum io_op */
	uint8_t flags; /* enum io_flag */
	uint8_t marks; /* enum event_mark */
	uint16_t dev;  /* the partition if that is traced, and otherwise the disk */
	uint16_t cpu;
	uint64_t sector;     /* counted from the start of the whole disk */
	uint32_t bytes;	     /* C: what was left of the request before this completion */
	uint32_t done_bytes; /* C */
	int32_t error;	     /* C and EV_BIO_DONE: a positive errno, or 0 */
	uint32_t nr_bios;
	const uint64_t *bios; /* in the request's order */
	uint64_t bio;
	uint64_t rq;
	const struct owner *owner; /* always set for Q; otherwise NULL if the source cannot tell */
	union {
		struct {
			uint64_t parent; /* X; for a forwarding A, the bio it may be cut from */
			uint64_t from_sector; /* A */
			uint16_t from_dev;    /* A: NO_DEVICE if that device is not traced */
		};
		/* Q: which generated I/O the bio belongs to, or 0. It is not an address. */
		uint64_t cookie;
		/* Whichever of the following the type has. */
		const void *fact;
		const struct device_info *device;
		const struct device_change *change;
		const struct trace_info *trace;
		const struct diskstat *diskstat;
		const struct loss *loss;
		const struct cgroup_name *cgroup;
		const struct job_info *job;
		const struct job_io *job_io;
		const struct job_end *job_end;
		const struct job_pause *job_pause;
		const struct job_target *job_target;
		const struct job_period *job_period;
		const struct replay_info *replay;
		const struct replay_stream *replay_stream;
		const struct replay_io *replay_io;
		const struct job_steady *job_steady;
		const struct cpu_idle *cpu_idle;
		const struct input_info *input;
		const struct io_limit *limit;
		const struct totals *totals;
		const struct levels *levels;
		const struct open_request *open;
		const struct slow_request *slow;
		const struct process_title *title;
		const struct trigger *trigger;
		const struct file_name *file;
		const struct sleep *sleep;
		const struct lost_sleeps *lost_sleeps;
		const struct tunable *tunable;
	};
};

/* Whether events of this type have parent, from_sector and from_dev. */
static inline bool event_has_source(enum event_type type)
{
	return type == EV_SPLIT || type == EV_REMAP || type == EV_RQ_REMAP;
}

/* Two short memsets compile to plain stores, where one would be a slow string instruction. */
static inline void event_clear(struct event *ev)
{
	memset(ev, 0, offsetof(struct event, bios));
	memset(&ev->bios, 0, sizeof(*ev) - offsetof(struct event, bios));
}

struct event_sink {
	void (*fn)(void *ctx, const struct event *ev);
	void *ctx;
};

static inline void event_send(const struct event_sink *sink, const struct event *ev)
{
	sink->fn(sink->ctx, ev);
}
