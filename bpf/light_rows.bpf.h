/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Adds a finished request to the rows of a bank, which the caller has to itself. */
#pragma once

#include "compat.bpf.h"
#include "light_wire.h"

SHARED_ARRAY(light_cpus, struct light_cpu);
SHARED_ARRAY(light_rows, struct light_row);

struct light_globals light;

#define HASH_FACTOR 0x9e3779b97f4a7c15ULL
#define OP_WRITE 1

static __always_inline struct light_cpu *this_cpu(void)
{
	__u32 cpu = bpf_get_smp_processor_id();

	return bpf_map_lookup_elem(&light_cpus, &cpu);
}

/* Takes a free row for the key. Returns the row's index plus 1, or 0 if there is no room. */
__noinline int find_row(__u64 key, __u32 bank, __u32 start)
{
	struct light_cpu *cpu = this_cpu();

	if (!cpu)
		return 0;
#pragma nounroll
	for (__u32 probe = 0; probe < LIGHT_ROW_PROBES; probe++) {
		__u32 n = (start + probe) & config.light.row_mask;
		__u32 index = bank * (config.light.row_mask + 1) + n;
		struct light_row *row = bpf_map_lookup_elem(&light_rows, &index);

		if (row && !row->key) {
			cpu->used[bank % 2][n / 64 % (LIGHT_MAX_ROWS / 64)] |= 1ULL << n % 64;
			row->min_ns = -1;
			row->key = key;
			return index + 1;
		}
		if (row && row->key == key)
			return index + 1;
	}
	__sync_fetch_and_add(&cpu->no_row, 1);
	return 0;
}

static __always_inline __u32 first_row(__u64 key)
{
	return (key * HASH_FACTOR >> 52) & config.light.row_mask;
}

/* Counts one request in the key's row. */
static __always_inline struct light_row *count_in_row(__u64 key, __u32 bank)
{
	__u32 start = first_row(key);
	__u32 index = bank * (config.light.row_mask + 1) + start;
	struct light_row *row = bpf_map_lookup_elem(&light_rows, &index);

	if (row && row->key != key) {
		index = find_row(key, bank, start) - 1;
		row = bpf_map_lookup_elem(&light_rows, &index);
	}
	if (row)
		row->count++;
	return row;
}

__noinline int add_count(__u64 key, __u32 bank, __u64 bytes, __u64 sum)
{
	struct light_row *row = count_in_row(key, bank);

	if (row) {
		row->bytes += bytes;
		row->sum_ns += sum;
	}
	return 0;
}

/* BPF cannot count leading zeroes. A value of up to 16 bits meets no branch to mispredict. */
static __always_inline __u32 bit_length(__u64 value)
{
	__u32 length = 0;

	if (unlikely(value >> 16)) {
		length = value >> 48 ? 48 : value >> 32 ? 32 : 16;
		value >>= length;
	}
#pragma unroll
	for (__u32 log = 3; log < 4; log--) {
		__u64 negated = -(value >> (1 << log));

		barrier_var(negated);

		__u32 shift = negated >> 63 << log;

		value >>= shift;
		length += shift;
	}
	return length + value;
}

static __always_inline void add_to_squares(struct light_row *row, __u64 low, __u64 high)
{
	row->squares_low += low;
	row->squares_high += high + (row->squares_low < low);
}

__noinline int add_latency(__u64 key, __u32 bank, __u64 bytes, __u64 ns)
{
	/* This must match hist_place() in util/hist.h. */
	__u64 shift = bit_length(ns >> (LIGHT_ROW_BITS + 1));
	__u64 number = shift + (ns >= LIGHT_ROW_BUCKETS);
	struct light_row *row = count_in_row(key | number << LIGHT_NUMBER_SHIFT, bank);

	if (!row)
		return 0;
	row->buckets[(ns >> shift) % LIGHT_ROW_BUCKETS]++;
	row->bytes += bytes;
	row->sum_ns += ns;
	if (ns < row->min_ns)
		row->min_ns = ns;
	if (ns > row->max_ns)
		row->max_ns = ns;

	__u64 low = (__u32)ns, high = ns >> 32;

	add_to_squares(row, low * low, 0);
	if (high)
		add_to_squares(row, high * low << 33, (high * low >> 31) + high * high);
	return 0;
}

static __always_inline __u64 with_kind(__u64 key, enum light_kind kind)
{
	return key | (__u64)kind << LIGHT_KIND_SHIFT;
}

static __always_inline void add_request(const struct light_entry *entry, __u32 bank, __u64 end_ns,
					bool is_clone)
{
	__u64 key = (__u64)entry->dev << LIGHT_DEV_SHIFT |
		    (__u64)(entry->flags & config.light.named_flags) << LIGHT_FLAGS_SHIFT |
		    (__u64)entry->op << LIGHT_OP_SHIFT | LIGHT_ROW_USED;
	__u32 bytes = entry->done_bytes;

	if (is_clone)
		key |= LIGHT_CLONE << LIGHT_KIND_SHIFT;
	if (entry->issue_ns)
		add_latency(with_kind(key, LIGHT_D2C), bank, bytes,
			    (entry->answer_ns ?: end_ns) - entry->issue_ns);
	else if (entry->op == OP_WRITE && !bytes && !entry->untimed)
		add_count(with_kind(key, LIGHT_EMPTY), bank, 0, 0);
	else
		add_count(with_kind(key, entry->untimed ? LIGHT_UNTIMED : LIGHT_NOT_ISSUED), bank,
			  bytes, 0);
	if (entry->insert_ns)
		add_latency(with_kind(key, LIGHT_I2C), bank,
			    (entry->issue_ns ?: end_ns) - entry->insert_ns,
			    end_ns - entry->insert_ns);
	if (entry->status)
		add_count(with_kind(key, LIGHT_FAILED) | entry->status << LIGHT_NUMBER_SHIFT, bank,
			  0, 0);
	if (entry->nr_requeues)
		add_count(with_kind(key, LIGHT_REQUEUES), bank, 0, entry->nr_requeues);
}

/*
 * Finds a free place among the device's slowest requests, or else that of the fastest, if it took
 * less than ns. Returns LIGHT_SLOW_PER_ROW times the row's index plus the place in it, or -1.
 */
__noinline int find_slow_place(__u64 key, __u32 bank, __u64 ns)
{
	int place = -1;

	for (__u64 number = 0; number < LIGHT_SLOW_ROWS && ns; number++) {
		__u64 row_key = key | number << LIGHT_NUMBER_SHIFT;
		__u32 index = find_row(row_key, bank, first_row(row_key)) - 1;
		struct light_row *row = bpf_map_lookup_elem(&light_rows, &index);

		for (int i = 0; row && i < LIGHT_SLOW_PER_ROW; i++) {
			if (row->slow[i].ns < ns) {
				ns = row->slow[i].ns;
				place = index * LIGHT_SLOW_PER_ROW + i;
			}
		}
	}
	return place;
}

/* The loader raises slow_ns as it goes, so that few requests get past the first test. */
static __always_inline void keep_if_slow(const struct light_entry *entry, struct request *rq,
					 __u32 bank, __u64 end_ns)
{
	__u64 start_ns = entry->insert_ns ?: entry->issue_ns, ns = end_ns - start_ns;

	if (likely(ns <= light.slow_ns[entry->dev % WIRE_MAX_DEVICES]) || !start_ns)
		return;

	__u64 key = (__u64)entry->dev << LIGHT_DEV_SHIFT | LIGHT_ROW_USED;
	__u32 place = find_slow_place(with_kind(key, LIGHT_SLOWEST), bank, ns);
	__u32 index = place / LIGHT_SLOW_PER_ROW;
	__u64 n = place % LIGHT_SLOW_PER_ROW;
	struct light_row *row = bpf_map_lookup_elem(&light_rows, &index);

	barrier_var(n); /* the verifier does not know the range of a remainder */
	if (!row || n >= LIGHT_SLOW_PER_ROW)
		return;

	struct light_slow *slow = &row->slow[n];
	struct bio *bio = rq->bio;

	*slow = (struct light_slow){ .ns = ns,
				     .issue_ns = entry->issue_ns,
				     .end_ns = end_ns,
				     .sector = entry->sector,
				     .cgroup = bio ? bio_cgroup(bio) : 0,
				     .bytes = entry->done_bytes,
				     .flags = entry->flags,
				     .op = entry->op,
				     .status = entry->status };
}
