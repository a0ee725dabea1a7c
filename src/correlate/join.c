/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "correlate/join.h"

#include <sys/sysmacros.h>

#include "util/table.h"

#define KEY_RANGE (1ULL << 63 | 1ULL << 62)	    /* marks a key that is a sector, not a cookie */
#define KEY_SLEEPS (JOB_COOKIE_THREAD | 1ULL << 32) /* with a thread's id: its sleeps */
#define MAX_SCAN 4096

/* A bio that has ended and waits to be claimed. For a sleep, `op` is its segment. */
struct waiting {
	struct waiting *next;
	uint64_t queue_ns, end_ns;
	struct breakdown breakdown; /* set only if it is trusted */
	uint32_t bytes;
	dev_t device;
	uint8_t op;
	bool metadata;
	bool trusted;
	bool refused; /* io_uring tries without waiting first, and then again from a worker */
};

/* The bios under one key, in the order in which they ended. */
struct bio_list {
	struct table_entry entry;
	struct waiting *first, **end;
};

/* A block device that jobs name. */
struct named_device {
	struct table_entry entry; /* its key is the target's number, plus 1 */
	dev_t device;
};

struct join {
	struct table bio_lists, named_devices;
	struct waiting *spare;
	size_t nr_waiting;
	uint64_t now_ns;
	bool has_sleeps;
	/* The time of waits for the journal that were too brief to be sent singly. */
	uint64_t brief_journal_ns;
};

/* What an operation has collected so far. */
struct collected {
	struct claimed claimed;
	struct waiting last; /* of those that it waited for; end_ns is 0 if there was none */
	uint64_t own_bytes;
	bool untrusted;
};

struct join *join_new(void)
{
	struct join *join = xcalloc(1, sizeof(*join));

	table_init(&join->bio_lists, sizeof(struct bio_list));
	table_init(&join->named_devices, sizeof(struct named_device));
	return join;
}

static void unlink_bio(struct join *join, struct bio_list *bio_list, struct waiting **link)
{
	struct waiting *bio = *link;

	*link = bio->next;
	if (!*link)
		bio_list->end = link;
	bio->next = join->spare;
	join->spare = bio;
	join->nr_waiting--;
}

static void forget_until(struct join *join, uint64_t limit_ns)
{
	size_t count;
	AUTO_FREE uint64_t *keys = table_keys(&join->bio_lists, &count);

	for (size_t i = 0; i < count; i++) {
		struct bio_list *bio_list = table_find(&join->bio_lists, keys[i]);

		while (bio_list->first && bio_list->first->end_ns <= limit_ns)
			unlink_bio(join, bio_list, &bio_list->first);
		if (!bio_list->first)
			table_delete(&join->bio_lists, &bio_list->entry);
	}
}

void join_free(struct join *join)
{
	forget_until(join, UINT64_MAX);
	for (struct waiting *bio = join->spare, *next; bio; bio = next) {
		next = bio->next;
		free(bio);
	}
	table_destroy(&join->bio_lists);
	table_destroy(&join->named_devices);
	free(join);
}

void join_add_target(struct join *join, const struct job_target *target)
{
	uint64_t key = target->target + 1ULL;
	struct named_device *named = table_find(&join->named_devices, key) ?:
					     table_add(&join->named_devices, key, sizeof(*named));

	named->device = makedev(target->major, target->minor);
}

/* Early recordings do not say which device a target is, and then any may be the one. */
static bool is_on_target(struct join *join, const struct waiting *bio, const struct job_io *io)
{
	const struct named_device *named = table_find(&join->named_devices, io->target + 1ULL);

	return !named || named->device == bio->device;
}

static void make_room(struct join *join)
{
	for (uint64_t age_ns = 16 * NS_PER_S; join->nr_waiting > JOIN_MAX_BIOS / 2; age_ns /= 2)
		if (age_ns < join->now_ns)
			forget_until(join, age_ns ? join->now_ns - age_ns : UINT64_MAX);
}

static bool is_from_aio_helper(const struct io_bio *bio)
{
	return bio->cookie & JOB_COOKIE_THREAD &&
	       !memcmp(bio->owner.comm, JOB_AIO_THREAD_NAME, sizeof(JOB_AIO_THREAD_NAME)) &&
	       bio->bytes && bio->op <= OP_WRITE;
}

/*
 * The kernel queues a throttled bio from a worker, and posixaio any bio from a thread of the C
 * library. Those can be matched only by their sectors.
 */
static uint64_t key_of(const struct io_bio *bio, const struct device_info *device)
{
	if (bio->cookie && likely(!is_from_aio_helper(bio)))
		return bio->cookie;
	if (bio->cookie || bio->held_ns ||
	    !strncmp(bio->owner.comm, "kworker/", strlen("kworker/")))
		return KEY_RANGE | (bio->sector - device->start_sector);
	return 0;
}

/* Returns a new last entry under the key, of which only the times are set. */
static inline struct waiting *append(struct join *join, uint64_t key, uint64_t queue_ns,
				     uint64_t end_ns)
{
	join->now_ns = MAX(join->now_ns, MAX(end_ns, queue_ns));
	if (unlikely(join->nr_waiting >= JOIN_MAX_BIOS))
		make_room(join);

	struct bio_list *bio_list = table_find(&join->bio_lists, key);
	struct waiting *waiting = join->spare ?: xcalloc(1, sizeof(*waiting));

	join->spare = waiting->next;
	join->nr_waiting++;
	waiting->next = NULL;
	waiting->queue_ns = queue_ns;
	waiting->end_ns = end_ns ?: join->now_ns;
	if (!bio_list) {
		bio_list = table_add(&join->bio_lists, key, sizeof(*bio_list));
		bio_list->end = &bio_list->first;
	}
	*bio_list->end = waiting;
	bio_list->end = &waiting->next;
	return waiting;
}

__attribute_noinline__ void join_add_bio(struct join *join, const struct io_bio *bio,
					 const struct io_request *last,
					 const struct device_info *device)
{
	uint64_t key = bio->queue_ns ? key_of(bio, device) : 0;

	if (!key)
		return;

	struct waiting *waiting = append(join, key, bio->queue_ns, bio->end_ns);

	waiting->bytes = bio->bytes;
	waiting->device = makedev(device->major, device->minor);
	waiting->op = bio->op;
	waiting->metadata = bio->flags & IO_META;
	waiting->refused = bio->error == EAGAIN;
	waiting->trusted = bio->completeness == IO_WHOLE && bio->end_ns;
	if (waiting->trusted)
		breakdown_of_bio(&waiting->breakdown, bio, last, device);
}

/* The causes that are missing here are waits for the operation's own bios. */
static const uint8_t cause_segments[NR_CAUSES] = {
	[CAUSE_JOURNAL] = SEGMENT_JOURNAL,	[CAUSE_WRITEBACK] = SEGMENT_WRITEBACK,
	[CAUSE_FLUSH] = SEGMENT_FLUSH,		[CAUSE_DIRTY_THROTTLE] = SEGMENT_DIRTY_THROTTLE,
	[CAUSE_FROZEN] = SEGMENT_FROZEN,	[CAUSE_LOCK] = SEGMENT_LOCK,
	[CAUSE_WBT] = SEGMENT_CONTROLLER,	[CAUSE_IOCOST] = SEGMENT_CONTROLLER,
	[CAUSE_IOLATENCY] = SEGMENT_CONTROLLER,
};

void join_add_sleep(struct join *join, const struct sleep *sleep)
{
	if (!cause_segments[sleep->cause] || sleep->role != TASK_PROCESS)
		return;

	struct waiting *waiting =
		append(join, KEY_SLEEPS | sleep->task.tid, sleep->since_ns, sleep->until_ns);

	waiting->op = cause_segments[sleep->cause];
	waiting->breakdown.ns[SEGMENT_JOURNAL] =
		sleep->cause == CAUSE_JOURNAL ? sleep->brief_ns : 0;
	join->has_sleeps = true;
}

/* Returns how much was moved, which is at most all of `from`. */
static uint64_t move_time(struct breakdown *breakdown, enum segment from, enum segment to,
			  uint64_t ns)
{
	ns = MIN(ns, breakdown->ns[from]);
	breakdown->ns[from] -= ns;
	breakdown->ns[to] += ns;
	return ns;
}

static uint64_t overlap_ns(const struct waiting *sleep, uint64_t from_ns, uint64_t until_ns)
{
	from_ns = MAX(from_ns, sleep->queue_ns);
	return MAX(MIN(until_ns, sleep->end_ns), from_ns) - from_ns;
}

/*
 * Gives the thread's sleeps their part of the time before and after the operation's last bio, which
 * lasted from queue_ns to end_ns. Returns whether there were any.
 */
static bool claim_sleeps(struct join *join, const struct job_io *io, struct breakdown *breakdown,
			 uint64_t queue_ns, uint64_t end_ns)
{
	struct bio_list *list = table_find(&join->bio_lists, KEY_SLEEPS | io->tid);
	uint64_t moved_ns = 0;

	while (list && list->first && list->first->end_ns <= io->reaped_ns) {
		const struct waiting *sleep = list->first;

		moved_ns += move_time(breakdown, SEGMENT_SUBMIT, sleep->op,
				      overlap_ns(sleep, io->start_ns, queue_ns));
		move_time(breakdown, SEGMENT_REAP, sleep->op,
			  overlap_ns(sleep, end_ns, io->reaped_ns));
		if (sleep->op == SEGMENT_CONTROLLER)
			move_time(breakdown, SEGMENT_GET_REQUEST, sleep->op,
				  overlap_ns(sleep, queue_ns, end_ns));
		join->brief_journal_ns =
			MIN(join->brief_journal_ns + sleep->breakdown.ns[SEGMENT_JOURNAL],
			    (uint64_t)OWN_IO_QUANTUM_NS);
		unlink_bio(join, list, &list->first);
	}
	if (list && !list->first)
		table_delete(&join->bio_lists, &list->entry);
	/* Which operations had the brief waits is not known, but their sum is. */
	if (io->op != OP_READ && !breakdown->ns[SEGMENT_JOURNAL])
		join->brief_journal_ns -=
			move_time(breakdown, SEGMENT_REAP, SEGMENT_JOURNAL, join->brief_journal_ns);
	return moved_ns;
}

/* An operation with no bio of its own was not served by the page cache if it slept. */
static void add_sleeps(struct join *join, const struct job_io *io, const struct waiting *last,
		       struct joined *joined)
{
	if (joined->outcome == JOIN_FOUND) {
		claim_sleeps(join, io, &joined->breakdown, last->queue_ns, last->end_ns);
		return;
	}
	joined->breakdown.ns[SEGMENT_SUBMIT] = io->reaped_ns - io->start_ns;
	if (claim_sleeps(join, io, &joined->breakdown, io->reaped_ns, io->reaped_ns) &&
	    joined->outcome == JOIN_CACHED)
		joined->outcome = JOIN_FOUND;
}

static void count_bio(struct claimed *claimed, const struct waiting *bio)
{
	claimed->bios++;
	if (bio->refused)
		claimed->refused_bytes += bio->bytes;
	else
		*(bio->metadata ? &claimed->metadata_bytes : &claimed->data_bytes) += bio->bytes;
}

static void take(struct collected *collected, const struct waiting *bio, const struct job_io *io)
{
	count_bio(&collected->claimed, bio);
	if (bio->refused)
		return;
	if (bio->queue_ns < io->start_ns || bio->end_ns > io->reaped_ns)
		return; /* read-ahead: it did not wait for this one */
	collected->untrusted |= !bio->trusted;
	collected->own_bytes += bio->metadata ? 0 : bio->bytes;
	if (bio->end_ns >= collected->last.end_ns)
		collected->last = *bio;
}

/* Takes the bios under the key that were queued between the two times. */
static void collect(struct join *join, struct collected *collected, const struct job_io *io,
		    uint64_t key, uint64_t from_ns, uint64_t until_ns)
{
	struct bio_list *bio_list = table_find(&join->bio_lists, key);
	bool by_range = (key & KEY_RANGE) == KEY_RANGE;
	size_t passed = 0;

	if (!bio_list)
		return;
	for (struct waiting **link = &bio_list->first; *link && (*link)->end_ns <= io->reaped_ns;) {
		const struct waiting *bio = *link;

		if (bio->queue_ns >= from_ns && bio->queue_ns <= until_ns &&
		    (!by_range ||
		     (bio->op == io->op && !collected->own_bytes && is_on_target(join, bio, io)))) {
			take(collected, bio, io);
			unlink_bio(join, bio_list, link);
		} else if (++passed < MAX_SCAN) {
			link = &(*link)->next;
		} else {
			break;
		}
	}
	if (!bio_list->first)
		table_delete(&join->bio_lists, &bio_list->entry);
}

/* A large operation has several bios, each of which begins where the one before ends. */
static void collect_range(struct join *join, struct collected *collected, const struct job_io *io)
{
	for (uint64_t found = collected->own_bytes; found < io->bytes;) {
		struct collected piece = { .claimed = collected->claimed };

		collect(join, &piece, io, KEY_RANGE | (io->offset + found) / SECTOR_BYTES,
			io->start_ns, io->reaped_ns);
		collected->claimed = piece.claimed;
		if (!piece.own_bytes)
			break;
		collected->own_bytes = found += piece.own_bytes;
		collected->untrusted |= piece.untrusted;
		if (piece.last.end_ns >= collected->last.end_ns)
			collected->last = piece.last;
	}
}

struct joined join_claim(struct join *join, const struct job_io *io, const struct job_info *job)
{
	uint64_t thread = JOB_COOKIE_THREAD | io->tid;
	bool direct = job->direct && io->op <= OP_WRITE, by_submit_call = false;
	struct collected collected = { 0 };

	if (io->cookie) {
		collect(join, &collected, io, io->cookie, io->start_ns, io->reaped_ns);
		/*
		 * Without a cookie, a bio queued during the submit call may be another operation's.
		 */
		by_submit_call = direct && !collected.own_bytes;
		collect(join, &collected, io, thread, io->start_ns, io->submitted_ns);
	} else {
		collect(join, &collected, io, thread, job->async ? io->start_ns : 0, io->reaped_ns);
	}
	if (direct && job->on_devices)
		collect_range(join, &collected, io);

	/* A file may have holes; a device has none. */
	bool enough = !direct || collected.own_bytes >= (job->on_devices ? io->bytes : 1);
	struct joined joined = { .outcome = JOIN_MISSED, .claimed = collected.claimed };

	if (!collected.last.end_ns) {
		/* Another thread does a queued sync or a posixaio call, and nothing ties its bios
		 * to it. */
		bool handed_over =
			io->cookie && (io->op == OP_FLUSH || !strcmp(job->engine, "posixaio"));

		joined.outcome = direct || handed_over ? JOIN_MISSED : JOIN_CACHED;
	} else if (!collected.untrusted && enough &&
		   !(by_submit_call && collected.own_bytes != io->bytes)) {
		joined.outcome = JOIN_FOUND;
		joined.breakdown = collected.last.breakdown;
		breakdown_add_operation(&joined.breakdown, collected.last.queue_ns - io->start_ns,
					io->reaped_ns - collected.last.end_ns);
	}
	if (unlikely(join->has_sleeps) && !io->cookie)
		add_sleeps(join, io, &collected.last, &joined);
	return joined;
}

struct claimed join_claim_rest(struct join *join, uint32_t tid)
{
	const struct job_io everything = { .start_ns = UINT64_MAX, .reaped_ns = UINT64_MAX };
	struct collected collected = { 0 };

	collect(join, &collected, &everything, JOB_COOKIE_THREAD | tid, 0, UINT64_MAX);
	return collected.claimed;
}
