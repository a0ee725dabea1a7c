/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "session/flight.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <time.h>

#include "cmd/still_open.h"
#include "os/output_disk.h"
#include "os/sysfs.h"
#include "os/thread.h"
#include "recording/flight_buffer.h"
#include "util/clock.h"
#include "util/text.h"

#define DEFAULT_TRIGGER_NS (100 * NS_PER_MS)
#define DEFAULT_BEFORE_NS (5 * NS_PER_S)
#define DEFAULT_FILES 10
#define DEFAULT_BYTES (64ULL << 20)
#define MIN_BYTES (1ULL << 20)
#define AFTER_NS NS_PER_S
#define LONGEST_WAIT_NS (10 * NS_PER_S) /* for a stall to end */
#define LOOK_EVERY_NS (100 * NS_PER_MS)
#define FILE_PATTERN "iolat-*.iolat"

/* A stall that is not saved yet. Its worst I/O names it. */
struct stall {
	uint64_t from_ns, until_ns; /* 0 if there is none */
	uint64_t worst_ns;
	uint16_t dev;
	uint8_t op_class;
	bool unfinished;
};

/* What the saving thread works on. */
struct delivery {
	struct dump *dump;
	char *path, *cause;
	int result;
	bool told_full;
};

struct flight {
	const char *dir;
	uint64_t trigger_ns, before_ns, most_files;
	const struct analysis *analysis;
	struct flight_buffer *flight_buffer;
	struct output_disk output_disk;
	struct event_sink next;
	struct stall stall;
	uint64_t now_ns, looked_ns, saved_until_ns;
	struct thread thread;
	struct delivery delivery;
};

static int check_folder(const char *dir, struct error *err)
{
	AUTO_FREE char *path = xasprintf("%s/.iolat-%d", dir, getpid());
	struct output probe;
	struct stat st;

	if (stat(dir, &st))
		return fail(err, errno, "--flight %s: %m", dir);
	if (!S_ISDIR(st.st_mode))
		return fail(err, ENOTDIR, "--flight %s: not a folder", dir);
	return output_check(path, err)		      ?:
		       output_open(&probe, path, err) ?:
							output_close(&probe, err);
}

int flight_open(const struct options *options, struct flight **out, struct error *err)
{
	if (!options->flight)
		return 0;
	if (options->flight_bytes && options->flight_bytes < MIN_BYTES)
		return fail(err, EINVAL, "--flight-size must be 1m or more");

	int ret = check_folder(options->flight, err);

	if (ret)
		return ret;
	*out = xcalloc(1, sizeof(**out));
	**out = (struct flight){
		.dir = options->flight,
		.trigger_ns = options->trigger_ns ?: DEFAULT_TRIGGER_NS,
		.before_ns = options->flight_before_ns ?: DEFAULT_BEFORE_NS,
		.most_files = options->flight_files ?: DEFAULT_FILES,
		.flight_buffer = flight_buffer_new(options->flight_bytes ?: DEFAULT_BYTES),
	};
	output_disk_init(&(*out)->output_disk, options->flight);
	return 0;
}

static void clear_delivery(struct delivery *delivery)
{
	dump_free(delivery->dump);
	free(delivery->path);
	free(delivery->cause);
	delivery->dump = NULL;
	delivery->path = delivery->cause = NULL;
}

void flight_free(struct flight **flight)
{
	if (!*flight)
		return;
	thread_wait(&(*flight)->thread);
	clear_delivery(&(*flight)->delivery);
	flight_buffer_free((*flight)->flight_buffer);
	output_disk_free(&(*flight)->output_disk);
	free(*flight);
}

/* An I/O that was overdue already in the last recording does not start another. */
static void note_overdue(struct flight *flight, struct stall io)
{
	struct stall *stall = &flight->stall;

	io.worst_ns = io.until_ns - io.from_ns;
	if (io.from_ns + flight->trigger_ns <= flight->saved_until_ns)
		return;
	if (stall->from_ns) {
		struct stall both = io.worst_ns >= stall->worst_ns ? io : *stall;

		both.from_ns = MIN(io.from_ns, stall->from_ns);
		both.until_ns = MAX(io.until_ns, stall->until_ns);
		io = both;
	}
	*stall = io;
}

static void on_bio(void *ctx, const struct io_bio *bio, const struct io_request *last)
{
	struct flight *flight = ctx;

	if (unlikely(bio->end_ns > bio->queue_ns + flight->trigger_ns) && bio->queue_ns &&
	    bio->completeness == IO_WHOLE)
		note_overdue(flight, (struct stall){ .from_ns = bio->queue_ns,
						     .until_ns = bio->end_ns,
						     .dev = bio->dev,
						     .op_class = op_classify(bio->op, bio->flags,
									     bio->bytes) });
}

static void on_open(void *ctx, const struct io_open *io)
{
	struct flight *flight = ctx;

	if (flight->now_ns > io->since_ns + flight->trigger_ns && !io->uncertain &&
	    flight->analysis->stats->devices[io->dev]->info.role != ROLE_CARRIER)
		note_overdue(flight,
			     (struct stall){ .from_ns = io->since_ns,
					     .until_ns = flight->now_ns,
					     .dev = io->dev,
					     .op_class = op_classify(io->op, io->flags, io->bytes),
					     .unfinished = true });
}

void flight_follow(struct flight *flight, struct analysis *analysis)
{
	if (!flight)
		return;
	flight->analysis = analysis;
	analysis_follow(analysis, &(struct io_observer){ .ctx = flight, .bio = on_bio }, NULL);
}

static void keep_and_pass_on(void *ctx, const struct event *ev)
{
	struct flight *flight = ctx;

	if (unlikely(ev->type == EV_DEVICE))
		output_disk_warn_if_on(&flight->output_disk, ev->device);
	flight_buffer_add(flight->flight_buffer, ev);
	event_send(&flight->next, ev);
}

struct event_sink flight_sink(struct flight *flight, struct event_sink next)
{
	if (!flight)
		return next;
	flight->next = next;
	return (struct event_sink){ keep_and_pass_on, flight };
}

/* Files of earlier runs count too, so that restarts cannot fill the disk. None is ever removed. */
static bool folder_is_full(const struct flight *flight)
{
	CLEANUP(paths_free) struct paths files = { 0 };

	paths_add_matches(&files, flight->dir, FILE_PATTERN);
	return files.count >= flight->most_files;
}

static void deliver(void *ctx)
{
	struct flight *flight = ctx;
	struct delivery *delivery = &flight->delivery;
	bool full = folder_is_full(flight);

	if (full && !delivery->told_full)
		notice("%s; %s has its %" PRIu64 " recordings, so no more are saved until one goes",
		       delivery->cause, flight->dir, flight->most_files);
	delivery->told_full = full;
	if (full)
		return;

	int fd = open(delivery->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	int ret = fd < 0 ? -errno : dump_write(delivery->dump, fd);

	if (fd >= 0 && close(fd) && !ret)
		ret = -errno;
	if (ret)
		notice("%s; cannot write %s: %s", delivery->cause, delivery->path, strerror(-ret));
	else
		notice("%s; saved %s", delivery->cause, delivery->path);
	delivery->result = delivery->result ?: ret;
}

static char *file_path(const struct flight *flight)
{
	uint64_t unix_ns = clock_to_unix_ns(flight->stall.from_ns);
	time_t seconds = unix_ns / NS_PER_S;
	struct tm utc;
	char stamp[32];

	strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%S", gmtime_r(&seconds, &utc));
	return xasprintf("%s/iolat-%s.%03lluZ.iolat", flight->dir, stamp,
			 unix_ns % NS_PER_S / NS_PER_MS);
}

static void save(struct flight *flight)
{
	const struct stats *stats = flight->analysis->stats;
	const struct stall *stall = &flight->stall;
	struct delivery *delivery = &flight->delivery;

	clear_delivery(delivery);
	delivery->dump = flight_buffer_dump(flight->flight_buffer, stats, flight->now_ns);
	delivery->path = file_path(flight);
	delivery->cause =
		xasprintf("%s: %s I/O %s %s", stats->devices[stall->dev]->info.name,
			  class_names[stall->op_class], stall->unfinished ? "has hung for" : "took",
			  text_ns(stall->worst_ns).s);
	flight->saved_until_ns = flight->now_ns;
	flight->stall = (struct stall){ 0 };
	if (thread_start(&flight->thread, deliver, flight))
		deliver(flight);
}

static bool is_due(const struct flight *flight)
{
	const struct stall *stall = &flight->stall;

	return stall->from_ns &&
	       (flight->now_ns >= stall->until_ns + AFTER_NS ||
		flight->now_ns >= stall->from_ns + flight->trigger_ns + LONGEST_WAIT_NS ||
		flight_buffer_is_losing(flight->flight_buffer, stall->from_ns));
}

void flight_tick(struct flight *flight, uint64_t now_ns)
{
	if (!flight)
		return;
	flight->now_ns = now_ns;
	if (now_ns - flight->looked_ns >= LOOK_EVERY_NS) {
		flight->looked_ns = now_ns;
		still_open_list(flight->analysis, flight->now_ns, on_open, flight);
	}
	if (!thread_is_running(&flight->thread)) {
		clear_delivery(&flight->delivery);
		if (is_due(flight))
			save(flight);
	}

	/* An I/O that began this long ago may yet turn out to be slow. */
	uint64_t oldest_ns = now_ns - MIN(now_ns, flight->trigger_ns + LOOK_EVERY_NS);

	oldest_ns = flight->stall.from_ns ?: oldest_ns;
	flight_buffer_tick(flight->flight_buffer, now_ns,
			   oldest_ns - MIN(oldest_ns, flight->before_ns));
}

int flight_finish(struct flight *flight, struct error *err)
{
	if (!flight)
		return 0;
	flight->now_ns = flight->analysis->stats->end_ns;
	still_open_list(flight->analysis, flight->now_ns, on_open, flight);
	thread_wait(&flight->thread);
	if (flight->stall.from_ns)
		save(flight);
	thread_wait(&flight->thread);
	if (flight->delivery.result)
		return fail(err, -flight->delivery.result,
			    "not every recording could be saved in %s", flight->dir);
	return 0;
}
