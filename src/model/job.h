/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the generator tells the event stream: plain data of fixed size, as recordings save it. */
#pragma once

#include "model/op.h"

#define MAX_JOBS 1024
#define MAX_CLONES 1024 /* of all jobs */
#define MAX_JOB_PERCENTILES 20
#define PERCENTILE_SCALE 1000000 /* 99.9 is kept as 99900000 */

/*
 * A bio's cookie is that of an operation, which has the process's tag in its top bits; or else the
 * id of the generator's thread that queued it or waits for it, with JOB_COOKIE_THREAD.
 */
#define JOB_COOKIE_TAG_SHIFT 48
#define JOB_COOKIE_THREAD (1ULL << 63)

/* The name of threads that hand their I/O to others. Their bios are joined by their sectors. */
#define JOB_AIO_THREAD_NAME "iolat-aio"

/* The tag differs from the top bits of any address and of any small number. */
static inline uint64_t job_cookie_tag(uint32_t pid)
{
	return 0x4000 | (pid & 0x3fff);
}

/* One job. Its numjobs clones share it. */
struct job_info {
	uint16_t id;	/* from 0, in the order announced */
	uint16_t group; /* from 0; stonewall and new_group open the next */
	uint16_t nr_clones;
	uint16_t depth; /* of each clone */
	char name[256];
	/* The resolved options, for people: "randwrite, bs 4 KiB, libaio, ...". */
	char summary[256];
	char engine[16];
	bool async;	 /* the engine submits and reaps apart, so reads and writes have an slat */
	bool direct;	 /* reads and writes bypass the page cache */
	bool on_devices; /* every target is a block device */
	bool group_reporting;
	uint32_t percentiles[MAX_JOB_PERCENTILES]; /* of clat, rising; 0 ends the list */
	/*
	 * Options that were written with a value: "key=value\0" for each that fits, and then "\0".
	 */
	char global_options[1024];
	char own_options[1024];
};

/* One finished operation. The event's time is when it was reaped. */
struct job_io {
	uint16_t job;
	uint8_t op;    /* OP_READ, OP_WRITE, OP_DISCARD for a trim, or OP_FLUSH for an fsync */
	bool ramp;     /* begun during ramp_time, so not part of the job's figures */
	int32_t error; /* a positive errno, or 0 */
	uint32_t tid;  /* of the submitting thread, in this process's PID namespace */
	uint32_t bytes;
	uint32_t target; /* the same number for the same device or file, in all jobs */
	uint16_t clone;
	uint16_t depth; /* the clone's unreaped operations once this one's batch was submitted */
	uint64_t offset;
	/*
	 * iocb.data or user_data, unique in the process; 0 if the operation was one blocking call
	 */
	uint64_t cookie;
	uint64_t start_ns;     /* before the I/O was prepared */
	uint64_t submitted_ns; /* the submit call returned; equal to start_ns if cookie is 0 */
	uint64_t reaped_ns;
};

#define NR_BATCH_LEVELS 7

/* The levels are 0, 1 to 4, up to 8, 16, 32 and 64, and more. */
static inline unsigned int job_batch_level(unsigned int count)
{
	return count <= 4 ? count > 0 : MIN(31 - __builtin_clz(count - 1), NR_BATCH_LEVELS - 1);
}

/* What one clone used from the end of its ramp_time on. It follows the clone's last job_io. */
struct job_end {
	uint16_t job;
	uint16_t clone;
	int32_t error; /* a positive errno, or 0 */
	uint64_t start_ns, end_ns;
	uint64_t user_ns, system_ns;
	uint64_t context_switches, major_faults, minor_faults;
	/* Under verify, the time during which it read and during which it wrote; otherwise 0. */
	uint64_t read_ns, write_ns;
	uint64_t short_ios[2]; /* transfers that left a rest to submit: reads, then writes */
	uint64_t cpu_wait_ns;  /* on a run queue */
	/* The calls of an engine that takes batches, by job_batch_level() of their operations. */
	uint64_t submits[NR_BATCH_LEVELS], reaps[NR_BATCH_LEVELS];
};

/* A clone submitted nothing, because the thread that takes its timings had fallen behind. */
struct job_pause {
	uint16_t job;
	uint16_t clone;
	uint64_t paused_ns; /* up to the event's time */
};

/* The block device that job_io.target stands for. Files have none. */
struct job_target {
	uint32_t target;
	uint32_t major, minor;
};

#define STEADY_SCALE 1000000
#define MAX_STEADY_SAMPLES 300

/* The outcome of steadystate for a job, or for the group that it opens. */
struct job_steady {
	uint16_t job;
	bool of_bytes, of_slope, in_percent; /* what the criterion measures */
	bool attained;
	bool falling; /* the slope is negative */
	uint32_t duration_s;
	uint32_t nr_seconds; /* in the window. Until they equal duration_s, nothing is judged. */
	/*
	 * These three are multiplied by STEADY_SCALE. The measure is the slope or the largest
	 * deviation, and the criterion is the same in the unit of the limit.
	 */
	uint64_t limit, measure, criterion;
	uint64_t mean_iops, mean_bytes_per_s;
	/* The window's last seconds, oldest first. */
	uint64_t iops[MAX_STEADY_SAMPLES], bytes_per_s[MAX_STEADY_SAMPLES];
};

#define MAX_IDLE_CPUS 8192

/* For idle-prof: how long a CPU was idle, or waited for I/O, while the jobs ran. */
struct cpu_idle {
	uint32_t cpu;
	bool listed; /* the report shows each CPU, and not only their mean */
	uint64_t idle_ns, period_ns;
};

/* What a traced run with the generator used in the period that ends at the event's time. */
struct job_period {
	uint64_t period_ns;
	uint64_t reader_ns;	   /* CPU time of the thread that reads the trace */
	uint64_t busy_ns, idle_ns; /* added up over the CPUs that iolat may use */
};
