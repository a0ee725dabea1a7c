/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * --light --flight: after a slow request, records a full trace for some seconds.
 *
 * That trace is another iolat process. Its rings and tables thus exist only while it runs, and the
 * light trace goes on whatever becomes of it.
 */
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "os/thread.h"
#include "session/flight_folder.h"
#include "session/outputs.h"
#include "util/clock.h"
#include "util/text.h"

#define DEFAULT_AFTER_NS (10 * NS_PER_S)
#define POLL_EVERY_NS (50 * NS_PER_MS)
#define PREFIX "iolat: " /* of its messages */
#define MAX_OPTIONS 10	 /* of the full trace, with the words around them */

struct light_flight {
	struct flight_options options;
	const struct session *session;
	struct work_queue *queue; /* of one trace at most */
	bool is_ending;

	/* The slowest request beyond the trigger since the last tick; 0 if there is none. */
	uint64_t slowest_ns;
	uint16_t dev;
	enum op_class op_class;

	/* These belong to the queue's thread. */
	struct flight_folder folder;
	bool has_failed;
};

static void on_event(void *ctx, const struct event *ev)
{
	struct light_flight *flight = ctx;

	if (ev->type != EV_TOTALS || !totals_are_latencies(ev->totals) ||
	    ev->totals->max_ns <= MAX(flight->options.trigger_ns, flight->slowest_ns))
		return;
	flight->slowest_ns = ev->totals->max_ns;
	flight->dev = ev->dev;
	/* A write with a time had data: an empty flush is neither inserted nor issued. */
	flight->op_class = op_classify(ev->totals->op, ev->totals->flags, SECTOR_BYTES);
}

static int start_trace(const struct light_flight *flight, struct child *child, const char *path,
		       int errors_fd, struct error *err)
{
	const struct flight_options *options = &flight->options;
	size_t nr_targets, count = 0;
	const char *const *targets = live_paths(flight->session->live, &nr_targets);
	AUTO_FREE const char **argv = xcalloc(MAX_OPTIONS + nr_targets, sizeof(*argv));
	AUTO_FREE char *duration = xasprintf("--duration=%" PRIu64 "ns", options->after_ns);
	AUTO_CLOSE int null_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);

	argv[count++] = "/proc/self/exe";
	argv[count++] = duration;
	argv[count++] = "-w";
	argv[count++] = path;
	if (options->block_only)
		argv[count++] = "--block-only";
	if (options->no_paths)
		argv[count++] = "--no-paths";
	for (size_t i = 0; i < nr_targets; i++)
		argv[count++] = targets[i];
	return child_start_into(child, (char *const *)argv, null_fd, errors_fd, err);
}

static bool is_ending(const struct light_flight *flight)
{
	return __atomic_load_n(&flight->is_ending, __ATOMIC_RELAXED);
}

/* It stops by itself after its duration. Until its file has a byte, a signal would kill it. */
static void wait_for_trace(const struct light_flight *flight, struct child *child, const char *path)
{
	for (struct stat st; child_is_running(child); clock_sleep_ns(POLL_EVERY_NS))
		if (!stat(path, &st) && st.st_size &&
		    (is_ending(flight) || (uint64_t)st.st_size >= flight->options.max_bytes))
			child_signal(child, SIGTERM);
}

/* A trace that lost events has a recording all the same, and its report will say so. */
static int trace_result(const struct child *child, int errors_fd, struct error *err)
{
	char text[sizeof(err->text)] = "";

	if (WIFEXITED(child->status) && WEXITSTATUS(child->status) == EXIT_LOSSY)
		return 0;

	int ret = child_result(child, err);

	if (!ret || pread(errors_fd, text, sizeof(text) - 1, 0) <= 0)
		return ret;

	/* Its last message has the cause. */
	const char *message = text;

	for (const char *next; (next = strstr(message, "\n" PREFIX));)
		message = next + 1;
	if (!strncmp(message, PREFIX, strlen(PREFIX)))
		message += strlen(PREFIX);
	return fail(err, ECHILD, "%.*s", (int)strcspn(message, "\n"), message);
}

/* Runs on the queue's thread. */
static void trace_in_full(void *ctx, void *item)
{
	struct light_flight *flight = ctx;
	AUTO_FREE char *cause = item;

	if (!flight_folder_has_room(&flight->folder, cause))
		return;

	uint64_t start_ns = clock_now_ns();
	AUTO_FREE char *path = flight_folder_path(&flight->folder, start_ns);
	AUTO_CLOSE int errors_fd = memfd_create("errors", MFD_CLOEXEC);
	struct child child;
	struct error err;

	notice("%s; tracing in full for %s", cause, text_ns(flight->options.after_ns).s);
	if (!start_trace(flight, &child, path, errors_fd, &err)) {
		wait_for_trace(flight, &child, path);
		if (!trace_result(&child, errors_fd, &err)) {
			notice("saved %s", path);
			return;
		}
	}
	notice("the full trace failed: %s", err.text);
	flight->has_failed = true;
	/* Otherwise each slow request would try again at once. */
	while (!is_ending(flight) && clock_now_ns() < start_ns + flight->options.after_ns)
		clock_sleep_ns(POLL_EVERY_NS);
}

/* A request that is slow while a full trace runs starts no other. */
static bool tick(void *ctx, const struct live_tick *now)
{
	struct light_flight *flight = ctx;
	const struct stats *stats = flight->session->analysis.stats;

	if (flight->slowest_ns && !work_queue_is_full(flight->queue))
		work_queue_add(
			flight->queue,
			xasprintf("%s: %s request took %s", stats->devices[flight->dev]->info.name,
				  class_names[flight->op_class], text_ns(flight->slowest_ns).s),
			1);
	flight->slowest_ns = 0;
	return true;
}

static void finish(void *ctx)
{
	struct light_flight *flight = ctx;

	__atomic_store_n(&flight->is_ending, true, __ATOMIC_RELAXED);
}

static int close_flight(void *ctx, struct error *err)
{
	struct light_flight *flight = ctx;

	finish(flight);
	work_queue_drain(flight->queue, flight->options.dir);
	work_queue_free(flight->queue);
	if (flight->has_failed)
		return fail(err, EIO, "not every recording could be saved in %s",
			    flight->options.dir);
	return 0;
}

void light_flight_open(struct session *session, const struct flight_options *options)
{
	struct light_flight *flight = xcalloc(1, sizeof(*flight));

	flight->options = *options;
	flight->options.after_ns = options->after_ns ?: DEFAULT_AFTER_NS;
	flight->session = session;
	flight->folder =
		(struct flight_folder){ .dir = options->dir, .max_files = options->max_files };
	flight->queue = work_queue_new(1, trace_in_full, flight);
	session_add(session, &(struct session_output){
				     .ctx = flight,
				     .events = { on_event, flight },
				     .path = options->dir,
				     .tick = tick,
				     .finish = finish,
				     .close = close_flight,
			     });
}
