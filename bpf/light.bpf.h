/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The programs of a light trace. They send no events: I and D note the time in the request's entry,
 * and the last C adds the request to its CPU's sums. With direct issue only D and C ever run.
 *
 * Memory ordering
 *
 * BPF has no barrier instruction before 6.15, and on arm64 its atomic add orders nothing. Data
 * changes hands in four ways.
 *
 * 1. An entry goes from one stage of its request to the next, perhaps on another CPU. The kernel
 *    hands over the request itself in order, and the entry with it.
 *
 * 2. A way, with its entry, goes from one request to another. The old owner's accesses must precede
 *    its release of the way: see order_accesses(). The new owner only stores to the entry at first,
 *    and only after a branch on its load of the way. No CPU lets a store pass such a load.
 *
 * 3. A bank goes from the programs to the loader, which switches `bank` and must then find the CPU
 *    without users. On x86-64 both sides make an atomic change before their load, and the store
 *    that ends a use follows the sums. Elsewhere the loader runs light_users() on that CPU. The
 *    cross call is ordered in both directions, and falls between two instructions of that CPU. If
 *    it counts no user, the sums before it are complete and visible, and later programs see the
 *    new `bank`.
 *
 * 4. The bank goes back. The loader clears it before it stores `bank` with a release, and the
 *    address of all that a program reads in a bank depends on its load of `bank`.
 *
 * The loader also scans the open entries while they change. It may see one half written, so it
 * checks every value, and uses them only for the depth and the unfinished requests.
 */
#pragma once

#include "filter.bpf.h"
#include "light_rows.bpf.h"

SHARED_ARRAY(light_sets, struct light_set);
SHARED_ARRAY(light_entries, struct light_entry);

/* It stays empty: only its locks are used. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1024);
	__type(key, __u32);
	__type(value, __u32);
} light_locks SEC(".maps");

#define ENOENT 2

#define OP_LAST_PLAIN 1 /* reads and writes, which end at the sector where they were issued */
#define OP_FLUSH 2
#define OP_FIRST_PASSTHROUGH 32

struct place {
	struct light_set *set;
	__u64 *way;
	__u64 key;
	__u32 first_entry;
	bool is_resident;
};

__noinline int partition_at(__u32 disk, __u64 sector)
{
	for (__u32 i = 0; i < WIRE_LIGHT_PARTITIONS && i < config.light.nr_partitions; i++) {
		const volatile struct wire_partition *part = &config.light.partitions[i];

		if (part->disk == disk && sector - part->start_sector < part->nr_sectors)
			return part->index;
	}
	return disk;
}

/*
 * Before 5.12 only the sector shows the partition. A light trace sends no events, so the program
 * must look it up itself.
 */
static __always_inline __u16 light_device(struct request *rq)
{
	__u16 dev = request_device(rq);

	if (!config.light.nr_partitions || dev == WIRE_NO_DEVICE || !rq->bio ||
	    (__u8)rq->cmd_flags >= OP_FIRST_PASSTHROUGH)
		return dev;
	return partition_at(dev, rq->__sector);
}

/* The verifier allows no arithmetic on a pointer, but the difference of two is a number. */
static __always_inline __u64 as_number(struct request *rq)
{
	__u64 number = (__u64)rq;

	asm("%0 -= %1" : "+r"(number) : "r"(&light));
	return number;
}

static __always_inline struct light_entry *entry_at(struct place *at, __u32 way)
{
	__u32 index = at->first_entry + way;

	at->way = &at->set->key[way];
	at->is_resident = way < LIGHT_RESIDENT_WAYS;
	return bpf_map_lookup_elem(&light_entries, &index);
}

static __always_inline struct light_entry *find_entry(struct place *at, struct request *rq)
{
	at->key = light_key(as_number(rq));

	__u32 index = (at->key * HASH_FACTOR >> 40) & config.light.set_mask;

	at->first_entry = index * LIGHT_WAYS;
	at->set = bpf_map_lookup_elem(&light_sets, &index);
	if (!at->set)
		return NULL;

	__u32 way = LIGHT_WAYS;

	for (__u32 i = 0; i < LIGHT_WAYS; i++) {
		if (at->set->key[i] == at->key) {
			way = i;
			break;
		}
	}
	return way < LIGHT_WAYS ? entry_at(at, way) : NULL;
}

/*
 * 5.10 has no compare-and-swap. A program adds its key to a free way, and owns the way if it then
 * reads back exactly that key.
 */
static __always_inline struct light_entry *claim_entry(struct place *at)
{
	if (!at->set)
		return NULL;
#pragma nounroll
	for (__u32 way = 0; way < LIGHT_WAYS; way++) {
		__u64 *key = &at->set->key[way];

		if (ONCE(*key))
			continue;
		__sync_fetch_and_add(key, at->key);
		if (ONCE(*key) == at->key)
			return entry_at(at, way);
		__sync_fetch_and_add(key, -at->key);
	}

	struct light_cpu *cpu = this_cpu();

	if (cpu)
		__sync_fetch_and_add(&cpu->no_entry, 1);
	return NULL;
}

/*
 * Orders the loads and stores before it against the stores after it, or returns false. A deletion
 * takes and releases its bucket's lock even if the key is missing, and in the kernel's memory model
 * an unlock that is followed by a lock on the same CPU gives this order.
 */
static __always_inline bool order_accesses(void)
{
	barrier();
	if (config.light.stores_keep_order)
		return true;

	__u32 cpu = bpf_get_smp_processor_id();

	for (int i = 0; i < 2; i++)
		if ((int)bpf_map_delete_elem(&light_locks, &cpu) != -ENOENT)
			return false;
	return true;
}

/* A way that cannot be released now stays with its request, until that next ends. */
static __always_inline void release_entry(struct place *at, struct light_entry *entry)
{
	entry->state = LIGHT_FREE;
	if (!at->is_resident && order_accesses())
		__sync_fetch_and_add(at->way, -at->key);
}

static __always_inline void begin_entry(struct light_entry *entry, struct request *rq, __u16 dev)
{
	__u32 opf = rq->cmd_flags;

	*entry = (struct light_entry){ .sector = rq->__sector,
				       .bytes = rq->__data_len,
				       .dev = dev,
				       .flags = opf >> WIRE_FLAGS_SHIFT,
				       .op = opf };
}

static __always_inline void give_up(struct light_entry *entry)
{
	__sync_fetch_and_add(&light.given_up[entry->dev % WIRE_MAX_DEVICES], 1);
}

/*
 * Finds the request's entry. If this event cannot follow the entry's state, the entry is left over
 * from an earlier use of the same struct request.
 */
static __always_inline struct light_entry *continue_entry(struct request *rq, __u32 states)
{
	__u16 dev = light_device(rq);
	struct place at;

	if (dev == WIRE_NO_DEVICE)
		return NULL;

	struct light_entry *entry = find_entry(&at, rq);

	if (!entry)
		entry = claim_entry(&at);
	else if (entry->state != LIGHT_FREE && (states >> entry->state & 1))
		return entry;
	else if (entry->state != LIGHT_FREE)
		give_up(entry);
	if (entry)
		begin_entry(entry, rq, dev);
	return entry;
}

SEC("tp_btf/block_rq_insert")
int light_insert(__u64 *ctx)
{
	struct request *rq = (struct request *)ARG(ctx, WIRE_INSERT, 0);
	struct light_entry *entry = continue_entry(rq, 1 << LIGHT_REQUEUED);

	if (!entry)
		return 0;
	if (!entry->insert_ns && !entry->untimed && rq->bio)
		entry->insert_ns = bpf_ktime_get_ns();
	entry->state = LIGHT_INSERTED;
	return 0;
}

SEC("tp_btf/block_rq_issue")
int light_issue(__u64 *ctx)
{
	struct request *rq = (struct request *)ARG(ctx, WIRE_ISSUE, 0);
	struct light_entry *entry = continue_entry(rq, 1 << LIGHT_INSERTED | 1 << LIGHT_REQUEUED);

	if (!entry)
		return 0;
	/* Merges may have grown it since its I. */
	if (!entry->done_bytes) {
		entry->sector = rq->__sector;
		entry->bytes = rq->__data_len;
	}
	entry->issue_ns = bpf_ktime_get_ns();
	barrier();
	entry->state = LIGHT_ISSUED;
	return 0;
}

SEC("tp_btf/block_rq_requeue")
int light_requeue(__u64 *ctx)
{
	struct request *rq = (struct request *)ARG(ctx, WIRE_REQUEUE, 0);
	struct light_entry *entry = continue_entry(rq, ~(1U << LIGHT_ANSWERED));

	if (!entry)
		return 0;
	/* If its D was missed, the time of its first I is not known either. */
	if (entry->state == LIGHT_FREE && rq->state != MQ_RQ_IDLE)
		entry->untimed = true;
	entry->nr_requeues++;
	entry->issue_ns = 0;
	entry->other_ns = bpf_ktime_get_ns();
	entry->state = LIGHT_REQUEUED;
	return 0;
}

/* The absorbed request gets no D or C. */
SEC("tp_btf/block_rq_merge")
int light_merge(__u64 *ctx)
{
	struct request *rq = (struct request *)ARG(ctx, WIRE_RQ_MERGE, 0);
	struct place at;
	struct light_entry *entry = light_device(rq) == WIRE_NO_DEVICE ? NULL : find_entry(&at, rq);

	if (entry)
		release_entry(&at, entry);
	return 0;
}

/* Only 5.10 lets this program interrupt itself. The inner run is then lost, as on later kernels. */
static __always_inline void finish(const struct light_entry *entry, struct request *rq,
				   __u64 end_ns, bool is_clone)
{
	__u32 number = bpf_get_smp_processor_id();
	struct light_cpu *cpu = bpf_map_lookup_elem(&light_cpus, &number);

	if (!cpu)
		return;
	/* Atomic, so that the loader sees it before the bank is read. */
	__sync_fetch_and_add(&cpu->users, 1);
	if (ONCE(cpu->users) == 1) {
		__u32 bank = number * 2 + ONCE(light.bank) % 2;

		add_request(entry, bank, end_ns, is_clone);
		keep_if_slow(entry, rq, bank, end_ns);
	} else {
		__sync_fetch_and_add(&cpu->no_row, 1);
	}
	barrier();
	ONCE(cpu->users)--;
}

/* The loader runs this on a CPU of its choice. */
SEC("raw_tp")
int light_users(void *ctx)
{
	struct light_cpu *cpu = this_cpu();

	return cpu ? ONCE(cpu->users) : 0;
}

/* Whether the entry is from the current use of the request, and no D or R was missed. */
static __always_inline bool entry_fits(const struct light_entry *entry, struct request *rq)
{
	if (entry->state == LIGHT_ANSWERED)
		return !rq->__data_len;
	if (rq->state == MQ_RQ_IDLE)
		return entry->state == LIGHT_INSERTED || entry->state == LIGHT_REQUEUED;
	if (entry->state != LIGHT_ISSUED)
		return entry->state == LIGHT_MET_LATE;
	return entry->op > OP_LAST_PLAIN || entry->done_bytes || entry->sector == rq->__sector;
}

SEC("tp_btf/block_rq_complete")
int light_complete(__u64 *ctx)
{
	struct request *rq = (struct request *)ctx[0];
	__u16 dev = light_device(rq);

	if (dev == WIRE_NO_DEVICE)
		return 0;

	__u64 now_ns = bpf_ktime_get_ns();
	__u32 left = rq->__data_len, done = (__u32)ctx[2] < left ? ctx[2] : left;
	bool is_flush = (__u8)rq->cmd_flags == OP_FLUSH;
	bool in_sequence = rq->rq_flags & config.rq_flush_seq_flag;
	struct place at;
	struct light_entry *entry = find_entry(&at, rq);
	bool is_open = entry && entry->state != LIGHT_FREE;

	if (!is_open || !entry_fits(entry, rq)) {
		/* dm-multipath completes a request once more, after its last byte. */
		if (!is_open && !left && !rq->bio && !is_flush &&
		    (__u8)rq->cmd_flags < OP_FIRST_PASSTHROUGH)
			return 0;
		if (is_open)
			give_up(entry);
		else if (!entry && !(entry = claim_entry(&at)))
			return 0;
		begin_entry(entry, rq, dev);
		entry->untimed = rq->state != MQ_RQ_IDLE;
		entry->state = entry->untimed ? LIGHT_MET_LATE : LIGHT_REQUEUED;
	}
	entry->done_bytes += done;
	entry->status = entry->status ?: completion_status(ctx[1]);
	if (done < left) {
		entry->other_ns = now_ns;
		return 0;
	}
	if (in_sequence && !is_flush) {
		entry->answer_ns = now_ns;
		entry->state = LIGHT_ANSWERED;
		return 0;
	}
	finish(entry, rq, now_ns, is_flush && !in_sequence);
	release_entry(&at, entry);
	return 0;
}
