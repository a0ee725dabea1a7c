/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the rules share. Each looks at one device, and fills in the finding if it has one. */
#pragma once

#include <inttypes.h>

#include "diagnose/diagnose.h"
#include "diagnose/samples.h"
#include "model/device.h"
#include "util/text.h"

/* No rule about latency speaks on fewer I/Os than this. */
#define MIN_SAMPLES 20

/* Large transfers are slow by nature, so rules allow them this long for each byte: 100 MB/s. */
#define TRANSFER_NS_PER_BYTE 10

/* The CPU's wake-ups and power states move a latency by less than this, whatever the device. */
#define MIN_RISE_NS (50 * NS_PER_US)
#define OWN_NS_PER_BYTE 100 /* whoever moved its own data at 10 MB/s was not kept waiting */

/* Findings are listed in this order, since a cause looks like the symptoms that follow from it. */
enum rank {
	RANK_FAULT,   /* I/O fails or hangs */
	RANK_SOURCE,  /* makes the load what it is, so that any wait may follow from it */
	RANK_LIMIT,   /* a setting holds I/O back from a device that could take it */
	RANK_CULPRIT, /* one program, one member or one stretch of time stands out */
	RANK_CALLS,   /* programs wait above the block layer */
	RANK_CAUSE,   /* looks like queueing, or like a slow device */
	RANK_SYMPTOM, /* says where the time goes */
};

#define MAX_STRETCHES 64
/* An I/O that takes this many times a slow stretch's median is slow for another reason. */
#define BEYOND_SLOWDOWN 4

/* Stretches of time, or a member of an array, in which one operation is slower than usual. */
struct slowdown {
	double lost_ns; /* over all its I/Os; 0 if there is no slowdown */
	enum op_class op_class;
	double slow_ns, usual_ns; /* medians */

	const struct device_summary *array; /* of a member */

	/*
	 * Of stretches only. The times are those from the first one's start to the last one's end.
	 */
	struct stretch {
		uint64_t from_ns, until_ns;
	} stretches[MAX_STRETCHES];
	size_t nr_stretches;
	uint64_t from_ns, until_ns, total_ns;
	bool from_the_start, recovered;
	bool more_load; /* the device moved far more bytes a second, or new processes filled it */
	double share;	/* the lost time's, of the time of all I/O in the stretches */
	double depth, usual_depth;
	double iops_before, iops_during;
};

/* Whether an I/O ended in one of the stretches. */
bool slowdown_covers(const struct slowdown *slowdown, const struct sample *io);

/* The stretches in which the device itself was slower under like load. */
struct slowdown find_degradation(const struct samples *all);

/* The stretches in which synchronous I/O waited longer than its depth explains, for any reason. */
struct slowdown find_slowdown(const struct samples *all);

/* What a rule is given: one device, and what has been worked out for all the rules. */
struct subject {
	const struct summary *summary;
	const struct device_summary *dev;

	const struct device_summary *disk; /* that of a partition; otherwise the same */
	const struct detectors *detectors;

	char *sysfs, *node; /* the disk's folder and device file, as words for the shell */

	/* Of its synchronous bios, or of all if there are too few of those. */
	const struct share_means *shares;
	bool is_waited_for; /* there are enough synchronous ones */

	/* A degraded stretch is judged by itself, so `samples` and all below it leave that out. */
	struct samples all_samples;
	struct slowdown degradation;
	struct samples samples;
	struct service_times service;
	double service_ns; /* at most, for its smallest common read or write; 0 if unknown */
};

typedef bool rule_fn(const struct subject *s, struct finding *f);

rule_fn rule_stuck_io, rule_errors, rule_requeues;			    /* faults.c */
rule_fn rule_throttled, rule_late_reap;					    /* outside.c */
rule_fn rule_write_amplification, rule_read_amplification, rule_misaligned; /* amplification.c */
rule_fn rule_missed_merges, rule_splits;				    /* shape.c */
rule_fn rule_scheduler_serializes, rule_starvation, rule_queue_wait;	    /* queueing.c */
rule_fn rule_slow_device, rule_flush, rule_stacked;			    /* device.c */
rule_fn rule_noisy_neighbour;						    /* neighbour.c */
rule_fn rule_degraded, rule_slow_member;				    /* slowdown.c */
rule_fn rule_periodic_stall, rule_device_tail;				    /* stalls.c */

rule_fn rule_fs_frozen, rule_dirty_throttled, rule_journal_wait; /* calls.c */

/* The form of throttled that rests on sleeps. */
rule_fn find_controller;

/*
 * The form of noisy-neighbour that rests on sleeps. It gives way if the block layer shows another
 * victim, which may be NULL, that lost far more.
 */
bool find_neighbour_of_calls(const struct subject *s, struct finding *f, const struct owner *victim,
			     double lost_ns);

/* Whether that form finds a neighbour at some time between the two. */
bool neighbour_delays_calls(const struct subject *s, uint64_t from_ns, uint64_t until_ns);

/* Each program's calls of one kind on one device, the longest first. */
#define FOR_EACH_PROGRAM(each, summary)                                                            \
	for (const struct wait_row *(each) = (summary)->waits.programs.row;                        \
	     (each) && (each) < (summary)->waits.programs.row + (summary)->waits.programs.count;   \
	     (each)++)

bool row_is_on(const struct subject *s, const struct wait_row *row);
struct party party_of_row(const struct subject *s, const struct wait_row *row);

/* A verdict on a call that stalled for no reason that a rule knows; or NULL. */
char *describe_stalled_call(const struct subject *s);

/* A sentence on the calls that waited most; NULL if the block layer's figures say it all. */
char *describe_main_calls(const struct summary *summary);

/* How a member of an array is slower than its peers, even if its depth might explain that. */
struct slowdown find_lag(const struct subject *s);

/* The longest time in which the device answered none of its I/O; 0 unless that is a stall. */
uint64_t longest_silence_ns(const struct subject *s);

/*
 * A verdict that says why this device cannot be called healthy; NULL if nothing speaks against it.
 */
char *reservation_about(const struct subject *s);

/* The first line. Either or both of the first finding and a reservation may be NULL. */
char *verdict_of(const struct summary *summary, const struct finding *first,
		 const char *reservation);

/* Whether `lower` lies below `upper`, through any number of layers. */
bool lies_below(const struct summary *summary, const struct device_summary *lower,
		const struct device_summary *upper);

/* Whether the writes to a RAID 5 or 6 mostly make it read from its members first. */
bool reads_before_writing(const struct summary *summary, const struct device_summary *array);

/* Whether a dm or md device itself holds its I/O for most of the time. */
bool layer_holds_io(const struct subject *s);

/* Of the smallest I/Os of one operation that are common enough to judge; zeroed if none are. */
struct service smallest_common(const struct subject *s, enum op_class op_class);

/* Whether a service time of `ns`, for I/Os of that size, is too long for this kind of device. */
bool exceeds_limit(const struct subject *s, const struct service *service, double ns);

/*
 * The least wait that counts: ten service times, within the bounds of what a busy CPU can cause.
 * Below the lower bound even an idle machine adds as much, and above the upper one none does.
 */
static inline double noticeable_ns(const struct subject *s)
{
	return s->service_ns ? MIN(MAX(10 * s->service_ns, 500 * NS_PER_US), 2 * NS_PER_MS) :
			       2 * NS_PER_MS;
}

static inline int64_t setting_of(const struct subject *s, enum setting which)
{
	return s->dev->info.settings[which];
}

static inline bool has_scheduler(const struct subject *s, const char *name)
{
	return !strcmp(s->dev->info.scheduler, name);
}

/* All the time that the device's bios spent in one share. */
static inline double share_cost_ns(const struct subject *s, enum share share)
{
	return s->shares->ns[share] * s->shares->count;
}

static inline struct short_text percent(double fraction)
{
	return text_percent(fraction, 1);
}

/* Adds a sentence to the evidence. */
void add_evidence(struct finding *f, const char *fmt, ...) PRINTF(2, 3);

/* These name the setting, if its value is known. */
void blame(struct finding *f, const struct subject *s, enum setting which);
void blame_scheduler(struct finding *f, const struct subject *s);

/* The command that writes a value to a setting of the disk. */
char *command_to_set(const struct subject *s, enum setting which, int64_t value);
char *command_to_schedule(const struct subject *s, const char *scheduler);

/* The command that shows a culprit's I/O. */
char *command_to_watch(const struct subject *s, const struct owner *culprit);

struct party party_of(const struct subject *s, struct owner owner);

/* "backup (PID 812)", or without the PID. The caller frees it. */
char *party_name(const struct party *party, bool with_pid);

/* A name as one word for the shell. The caller frees it. */
char *shell_word(const char *name);
