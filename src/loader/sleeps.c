/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "loader/sleeps.h"

#include <linux/magic.h>

#include "loader/calls.h"
#include "loader/causes.h"
#include "loader/decode.h"
#include "loader/tunables.h"

SAME(WIRE_SLEEP_QUANTUM_NS, SLEEP_QUANTUM_NS);
SAME(WIRE_OWN_IO_QUANTUM_NS, OWN_IO_QUANTUM_NS);
_Static_assert(NR_CALLS <= WIRE_CALL_MASK + 1, "a call must fit beside its bits");

/* A scan visits every task of the machine, so it is made only while some sleep is this old. */
#define SCAN_EVERY_NS (500 * NS_PER_MS)
#define SCAN_AFTER_NS (500 * NS_PER_MS)

/* Names are asked for again after this time, since a module may have taken another's place. */
#define FRAMES_KEPT_NS (600 * NS_PER_S)
#define MAX_FRAMES 16384

#define DIRTY_LIMITS_EVERY_NS (2 * NS_PER_S)

struct known_frame {
	struct table_entry entry; /* its key is the address */
	struct frame frame;
};

struct sleep_reader {
	struct loader *loader;
	struct sleep_globals *globals;
	const struct wire_sleeper *sleepers;
	struct call_tracker calls;
	struct table frames;
	uint64_t frames_since_ns, scanned_ns, dirty_limits_ns;
	uint64_t lost;
};

struct sleep_reader *sleep_reader_new(struct loader *loader)
{
	if (!(loader_features(loader) & FEATURE_WAITS))
		return NULL;

	struct sleep_reader *reader = xcalloc(1, sizeof(*reader));

	reader->loader = loader;
	reader->globals = programs_sleep_globals(loader->programs);
	reader->sleepers = programs_sleepers(loader->programs);
	call_tracker_init(&reader->calls);
	table_init(&reader->frames, sizeof(struct known_frame));
	return reader;
}

void sleep_reader_free(struct sleep_reader *reader)
{
	if (!reader)
		return;
	call_tracker_destroy(&reader->calls);
	table_destroy(&reader->frames);
	free(reader);
}

static void scan(struct sleep_reader *reader, bool at_start)
{
	char nothing[8];

	reader->globals->at_start = at_start;
	programs_iterate(reader->loader->programs, "scan_sleepers", nothing, sizeof(nothing));
}

void sleep_reader_start(struct sleep_reader *reader)
{
	if (reader)
		scan(reader, true);
}

static bool has_old_sleep(const struct sleep_reader *reader, uint64_t before_ns)
{
	for (size_t i = 0; i < WIRE_SLEEPERS; i++) {
		const volatile struct wire_sleeper *sleeper = &reader->sleepers[i];
		uint64_t since_ns = sleeper->since_ns;

		if (since_ns && since_ns < before_ns && !(sleeper->flags & WIRE_SLEEP_IGNORED))
			return true;
	}
	return false;
}

void sleep_reader_poll(struct sleep_reader *reader, bool for_report)
{
	if (!reader)
		return;

	uint64_t now_ns = reader->loader->read_ns;
	uint64_t lost = __atomic_load_n(&reader->globals->lost, __ATOMIC_RELAXED);

	if (lost != reader->lost) {
		struct lost_sleeps new = { lost - reader->lost };

		loader_send_fact(reader->loader,
				 (struct event){ .type = EV_SLEEPS_LOST, .lost_sleeps = &new });
		reader->lost = lost;
	}
	if (!for_report && now_ns - reader->scanned_ns < SCAN_EVERY_NS)
		return;
	reader->scanned_ns = now_ns;
	if (has_old_sleep(reader, for_report ? UINT64_MAX : now_ns - SCAN_AFTER_NS)) {
		scan(reader, false);
		/* The next reading of the rings must include its records. */
		if (for_report)
			clock_sleep_ns(CLOCK_SKEW_NS);
	}
}

static const struct frame *frame_at(struct sleep_reader *reader, uint64_t address)
{
	struct known_frame *known = table_find(&reader->frames, address);
	char symbol[sizeof(known->frame.name)];

	if (known)
		return &known->frame;
	reader->globals->address = address;
	programs_iterate(reader->loader->programs, "name_address", symbol, sizeof(symbol));
	known = table_add(&reader->frames, address, sizeof(*known));
	known->frame = frame_from_symbol(symbol);
	return &known->frame;
}

static bool classify(struct sleep_reader *reader, const struct wire_sleep *wire,
		     struct sleep *sleep)
{
	const struct frame *frames[WIRE_SLEEP_FRAMES], *waker_frames[WIRE_WAKER_FRAMES];
	struct sleep_evidence evidence = {
		.frames = frames,
		.waker_frames = waker_frames,
		.nr_frames = MIN(wire->nr_frames, WIRE_SLEEP_FRAMES),
		.nr_waker_frames = MIN(wire->nr_waker_frames, WIRE_WAKER_FRAMES),
		.iowait = wire->flags & WIRE_SLEEP_IOWAIT,
		.submitting = wire->flags & WIRE_SLEEP_SUBMITTING,
		.kernel_thread = wire->flags & WIRE_SLEEP_KERNEL_THREAD,
		.queued_read = wire->awaited == WIRE_QUEUED_READ,
		.queued_direct_write = wire->awaited == WIRE_QUEUED_DIRECT_WRITE,
		.device_guessed = wire->flags & WIRE_SLEEP_DEVICE_GUESSED,
	};

	if (reader->frames.nr_allocated >= MAX_FRAMES ||
	    sleep->until_ns - reader->frames_since_ns > FRAMES_KEPT_NS) {
		table_destroy(&reader->frames);
		table_init(&reader->frames, sizeof(struct known_frame));
		reader->frames_since_ns = sleep->until_ns;
	}
	for (size_t i = 0; i < evidence.nr_frames; i++)
		frames[i] = frame_at(reader, wire->frames[i]);
	for (size_t i = 0; i < evidence.nr_waker_frames; i++)
		waker_frames[i] = frame_at(reader, wire->waker_frames[i]);
	return classify_sleep(&evidence, sleep);
}

static struct owner owner_of(const struct wire_task *task)
{
	struct owner owner = { .pid = task->pid_tgid >> 32,
			       .tid = task->pid_tgid,
			       .cgroup = task->cgroup };

	memcpy(owner.comm, task->comm, strnlen((const char *)task->comm, sizeof(owner.comm) - 1));
	return owner;
}

static enum wait_call call_of(const struct sleep_reader *reader, const struct wire_sleep *wire)
{
	if (wire->call_number == -1)
		return CALL_FAULT;
	if (wire->call_number < 0 || wire->call_number >= WIRE_NR_SYSCALLS)
		return CALL_OTHER;
	return reader->loader->kernel.config.sleeps.calls[wire->call_number] & WIRE_CALL_MASK;
}

/* When an fsync began, if its file system has a tracepoint for that and it is attached; or 0. */
static uint64_t entry_ns(const struct sleep_reader *reader, const struct wire_sleep *wire,
			 enum wait_call call)
{
	const char *program = wire->fs_magic == EXT4_SUPER_MAGIC  ? "on_ext4_sync" :
			      wire->fs_magic == XFS_SUPER_MAGIC	  ? "on_xfs_sync" :
			      wire->fs_magic == BTRFS_SUPER_MAGIC ? "on_btrfs_sync" :
								    NULL;

	if ((call != CALL_FSYNC && call != CALL_FDATASYNC) || !program ||
	    !programs_is_attached(reader->loader->programs, program))
		return 0;
	return MIN(wire->sync_ns, wire->began_ns);
}

static bool can_end_with_request(enum wait_cause cause)
{
	return cause == CAUSE_READ || cause == CAUSE_WRITE || cause == CAUSE_WRITEBACK ||
	       cause == CAUSE_FLUSH || cause == CAUSE_TAGS || cause == CAUSE_WBT;
}

/* They are read when they hold a task back, since they may have changed since the start. */
static void send_dirty_limits(struct resolver *resolver, uint64_t time_ns)
{
	struct found_tunables found = { 0 };

	tunables_read_dirty_limits(&found);
	for (size_t i = 0; i < found.count; i++)
		resolver_send_fact(resolver, &(struct event){ .type = EV_TUNABLE,
							      .time_ns = time_ns,
							      .tunable = &found.items[i].tunable });
	free(found.items);
}

void sleep_reader_decode(struct sleep_reader *reader, const struct wire_event *head,
			 const struct wire_sleep *wire, uint64_t time_ns)
{
	struct loader *loader = reader->loader;
	struct sleep sleep = {
		.began_ns = MIN(wire->began_ns, time_ns),
		.until_ns = time_ns,
		.brief_ns = wire->brief_ns,
		.nr_brief = wire->nr_brief,
		.call = call_of(reader, wire),
		.unfinished = wire->flags & WIRE_SLEEP_UNFINISHED,
		.began_earlier = wire->flags & WIRE_SLEEP_EARLIER,
		.task = owner_of(&wire->task),
	};

	if (!classify(reader, wire, &sleep) ||
	    !call_tracker_place(&reader->calls, head->cookie, wire,
				entry_ns(reader, wire, sleep.call), &sleep))
		return;
	/* An interrupt of user code passes for the process that it interrupted. */
	if (wire->flags & WIRE_SLEEP_KERNEL_WAKER || sleep.cause == CAUSE_JOURNAL ||
	    sleep.cause == CAUSE_LOCK || sleep.cause == CAUSE_FROZEN)
		sleep.waker = owner_of(&wire->waker);
	if (wire->request_ns && can_end_with_request(sleep.cause)) {
		sleep.request.done_ns = MIN(wire->request_ns, time_ns);
		sleep.request.sector = wire->request_sector;
		sleep.request.dev = wire->request_dev;
	}
	sleep.task.file = file_finder_id(&loader->files, wire->file, sleep.task.pid, time_ns);
	if (sleep.cause == CAUSE_DIRTY_THROTTLE && time_ns >= reader->dirty_limits_ns) {
		reader->dirty_limits_ns = time_ns + DIRTY_LIMITS_EVERY_NS;
		send_dirty_limits(loader->resolver, time_ns);
	}
	title_finder_note(&loader->titles, sleep.task.pid, time_ns);
	resolver_note_owner(loader->resolver, &sleep.task, time_ns);
	resolver_send_fact(loader->resolver, &(struct event){ .type = EV_SLEEP,
							      .time_ns = time_ns,
							      .dev = head->dev,
							      .sleep = &sleep });
}
