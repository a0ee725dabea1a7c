/* SPDX-License-Identifier: GPL-2.0-or-later */
/* --flight: saves a recording of the time around each I/O or wait that is slow or hangs. */
#include <fcntl.h>

#include "model/wait.h"
#include "os/thread.h"
#include "recording/flight_buffer.h"
#include "session/flight_folder.h"
#include "session/outputs.h"
#include "util/clock.h"
#include "util/text.h"

#define DEFAULT_TRIGGER_NS (100 * NS_PER_MS)
#define DEFAULT_BEFORE_NS (5 * NS_PER_S)
#define DEFAULT_FILES 10
#define DEFAULT_BYTES (64ULL << 20)
#define MIN_BYTES (1ULL << 20)
#define AFTER_NS NS_PER_S
#define MAX_WAIT_NS (10 * NS_PER_S) /* for a stall to end */
#define SCAN_EVERY_NS (100 * NS_PER_MS)
#define SLEEP_KNOWN_NS (1100 * NS_PER_MS) /* a sleep that goes on is first sent within this */

/* A stall that is not saved yet. The message and the recording name its slowest I/O, or if no I/O
 * was slow, its longest wait. */
struct stall {
	uint64_t from_ns, until_ns; /* 0 if there is none */
	struct trigger slowest;
	uint16_t dev; /* of that I/O */
};

/* The save in progress. It belongs to the queue's thread while the queue is full. */
struct saving {
	struct dump *dump;
	char *path, *cause;
	int result;
};

struct flight {
	struct flight_folder folder;
	uint64_t trigger_ns, before_ns;
	const struct analysis *analysis;
	struct flight_buffer *buffer;
	struct stall stall;
	uint64_t now_ns, scanned_ns, saved_until_ns;
	struct work_queue *queue; /* of one save at most */
	struct saving saving;
};

static void clear_saving(struct saving *saving)
{
	dump_free(saving->dump);
	free(saving->path);
	free(saving->cause);
	saving->dump = NULL;
	saving->path = saving->cause = NULL;
}

static uint64_t duration_ns(const struct trigger *io)
{
	return io->until_ns - io->since_ns;
}

/* An I/O that was overdue already in the last recording does not start another. */
static void note_overdue(struct flight *flight, uint16_t dev, const struct trigger *io)
{
	struct stall *stall = &flight->stall;

	if (io->since_ns + flight->trigger_ns <= flight->saved_until_ns)
		return;
	stall->from_ns = MIN(stall->from_ns ?: io->since_ns, io->since_ns);
	stall->until_ns = MAX(stall->until_ns, io->until_ns);
	if (!stall->slowest.since_ns || io->is_wait < stall->slowest.is_wait ||
	    (io->is_wait == stall->slowest.is_wait &&
	     duration_ns(io) >= duration_ns(&stall->slowest))) {
		stall->slowest = *io;
		stall->slowest.threshold_ns = flight->trigger_ns;
		stall->dev = dev;
	}
}

static void on_bio(void *ctx, const struct io_bio *bio, const struct io_request *last)
{
	struct flight *flight = ctx;

	if (unlikely(bio->end_ns > bio->queue_ns + flight->trigger_ns) && bio->queue_ns &&
	    bio->completeness == IO_WHOLE)
		note_overdue(flight, bio->dev,
			     &(struct trigger){ .since_ns = bio->queue_ns,
						.until_ns = bio->end_ns,
						.sector = bio->sector,
						.bytes = bio->bytes,
						.op = bio->op,
						.flags = bio->flags,
						.owner = bio->owner });
}

static void on_open(void *ctx, const struct io_open *io)
{
	struct flight *flight = ctx;

	if (flight->now_ns > io->since_ns + flight->trigger_ns && !io->uncertain &&
	    flight->analysis->stats->devices[io->dev]->info.role != ROLE_CARRIER)
		note_overdue(flight, io->dev,
			     &(struct trigger){ .since_ns = io->since_ns,
						.until_ns = flight->now_ns,
						.sector = io->sector,
						.bytes = io->bytes,
						.op = io->op,
						.flags = io->flags,
						.unfinished = true,
						.last_event = io->last_event,
						.owner = io->owner });
}

/* An fsync counts as a whole. Another call may take long only because it moves much data. */
static void on_fact(void *ctx, const struct event *ev)
{
	struct flight *flight = ctx;
	const struct sleep *sleep = ev->sleep;

	if (ev->type != EV_SLEEP || sleep->role != TASK_PROCESS)
		return;

	bool is_sync = sleep->call == CALL_FSYNC || sleep->call == CALL_FDATASYNC;
	uint64_t since_ns = is_sync ? sleep->call_since_ns : sleep->began_ns;
	struct trigger wait = { .since_ns = since_ns,
				.until_ns = sleep->until_ns,
				.unfinished = sleep->unfinished,
				.owner = sleep->task,
				.is_wait = true,
				.call = sleep->call,
				.cause = sleep->cause };
	const struct trigger *known = &flight->stall.slowest;

	/* A call's last sleep may be a short one after the wait that mattered. */
	if (known->is_wait && known->since_ns == since_ns && known->owner.tid == sleep->task.tid &&
	    sleep->until_ns - sleep->began_ns < duration_ns(known))
		wait.cause = known->cause;
	if (duration_ns(&wait) > flight->trigger_ns)
		note_overdue(flight, ev->dev, &wait);
}

static void keep_event(void *ctx, const struct event *ev)
{
	flight_buffer_add(ctx, ev);
}

static void write_dump(void *ctx, void *item)
{
	struct flight *flight = ctx;
	struct saving *saving = item;

	if (!flight_folder_has_room(&flight->folder, saving->cause))
		return;

	int fd = open(saving->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	int ret = fd < 0 ? -errno : dump_write(saving->dump, fd);

	if (fd >= 0 && close(fd) && !ret)
		ret = -errno;
	/* A failed save must not count towards --flight-files. */
	if (fd >= 0 && ret)
		unlink(saving->path);
	if (ret)
		notice("%s; cannot write %s: %s", saving->cause, saving->path, strerror(-ret));
	else
		notice("%s; saved %s", saving->cause, saving->path);
	saving->result = saving->result ?: ret;
}

static char *describe(const char *device, const struct trigger *io)
{
	if (io->is_wait)
		return xasprintf("%s: %s's %s %s %s (%s)", device, io->owner.comm,
				 wait_call_names[io->call],
				 io->unfinished ? "has waited for" : "took",
				 text_ns(duration_ns(io)).s, wait_cause_names[io->cause]);
	return xasprintf("%s: %s I/O %s %s", device,
			 class_names[op_classify(io->op, io->flags, io->bytes)],
			 io->unfinished ? "has hung for" : "took", text_ns(duration_ns(io)).s);
}

static void save(struct flight *flight)
{
	const struct stats *stats = flight->analysis->stats;
	const struct stall *stall = &flight->stall;
	const struct trigger *io = &stall->slowest;
	struct event trigger = { .type = EV_TRIGGER, .dev = stall->dev, .trigger = io };
	struct saving *saving = &flight->saving;

	clear_saving(saving);
	saving->dump =
		flight_buffer_dump(flight->buffer, flight->now_ns, clock_to_unix_ns(0), &trigger);
	saving->path = flight_folder_path(&flight->folder, stall->from_ns);
	saving->cause = describe(stats->devices[stall->dev]->info.name, io);
	flight->saved_until_ns = flight->now_ns;
	flight->stall = (struct stall){ 0 };
	work_queue_add(flight->queue, saving, 1);
}

static bool is_due(const struct flight *flight)
{
	const struct stall *stall = &flight->stall;

	return stall->from_ns &&
	       (flight->now_ns >= stall->until_ns + AFTER_NS ||
		flight->now_ns >= stall->from_ns + flight->trigger_ns + MAX_WAIT_NS ||
		flight_buffer_is_losing(flight->buffer, stall->from_ns));
}

/* While a save is under way, later stalls are merged into one, which is saved after it. */
static bool tick(void *ctx, const struct live_tick *now)
{
	struct flight *flight = ctx;
	uint64_t now_ns = now->now_ns;

	flight->now_ns = now_ns;
	if (now_ns - flight->scanned_ns >= SCAN_EVERY_NS) {
		flight->scanned_ns = now_ns;
		analysis_list_open(flight->analysis, flight->now_ns, on_open, flight);
	}
	if (!work_queue_is_full(flight->queue)) {
		clear_saving(&flight->saving);
		if (is_due(flight))
			save(flight);
	}

	/* An I/O or a sleep that began this long ago may yet turn out to be slow. */
	uint64_t oldest_ns = now_ns - MIN(now_ns, flight->trigger_ns + SLEEP_KNOWN_NS);

	oldest_ns = flight->stall.from_ns ?: oldest_ns;
	flight_buffer_tick(flight->buffer, now_ns, oldest_ns - MIN(oldest_ns, flight->before_ns));
	return true;
}

static void finish(void *ctx)
{
	struct flight *flight = ctx;

	flight->now_ns = flight->analysis->stats->end_ns;
	analysis_list_open(flight->analysis, flight->now_ns, on_open, flight);
	if (flight->stall.from_ns && !work_queue_is_full(flight->queue))
		save(flight);
}

static int close_flight(void *ctx, struct error *err)
{
	struct flight *flight = ctx;

	work_queue_drain(flight->queue, flight->saving.path);
	if (flight->stall.from_ns)
		save(flight);
	work_queue_drain(flight->queue, flight->saving.path);
	work_queue_free(flight->queue);
	clear_saving(&flight->saving);
	flight_buffer_free(flight->buffer);
	if (flight->saving.result)
		return fail(err, -flight->saving.result, "not every recording could be saved in %s",
			    flight->folder.dir);
	return 0;
}

static void open_buffered(struct session *session, const struct flight_options *options)
{
	struct flight *flight = xcalloc(1, sizeof(*flight));

	*flight = (struct flight){
		.folder = { .dir = options->dir, .max_files = options->max_files },
		.trigger_ns = options->trigger_ns,
		.before_ns = options->before_ns ?: DEFAULT_BEFORE_NS,
		.analysis = &session->analysis,
		.buffer = flight_buffer_new(options->max_bytes),
		.queue = work_queue_new(1, write_dump, flight),
	};
	analysis_follow(&session->analysis,
			&(struct follower){ .io = { .ctx = flight, .bio = on_bio },
					    .facts = { on_fact, flight } });
	session_add(session, &(struct session_output){
				     .ctx = flight,
				     .events = { keep_event, flight->buffer },
				     .path = options->dir,
				     .tick = tick,
				     .finish = finish,
				     .close = close_flight,
			     });
}

int flight_open(struct session *session, const struct flight_options *options, struct error *err)
{
	struct flight_options settings = *options;

	if (!settings.dir)
		return 0;
	settings.trigger_ns = settings.trigger_ns ?: DEFAULT_TRIGGER_NS;
	settings.max_files = settings.max_files ?: DEFAULT_FILES;
	settings.max_bytes = settings.max_bytes ?: DEFAULT_BYTES;
	if (settings.max_bytes < MIN_BYTES)
		return fail(err, EINVAL, "--flight-size must be 1m or more");

	int ret = flight_folder_check(settings.dir, err);

	if (!ret && session->live->options.loader.light)
		light_flight_open(session, &settings);
	else if (!ret)
		open_buffered(session, &settings);
	return ret;
}
