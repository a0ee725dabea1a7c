/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "session/live.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>

#include "os/protected.h"
#include "util/clock.h"

/* How long a load that has been told to stop may take. I/O that hangs must not hang the report. */
#define GRACE_NS (5 * NS_PER_S)

#define GEN_DRAIN_EVERY_NS (10 * NS_PER_MS)

/* /proc/stat counts in ticks of 10 ms, so it says little about a shorter period. */
#define CPU_PERIOD_NS NS_PER_S
#define MIN_CPU_PERIOD_NS (100 * NS_PER_MS)

static const int stop_signals[] = { SIGINT, SIGTERM, SIGHUP };

const char *const *live_paths(const struct live *live, size_t *count)
{
	if (live->gen)
		return gen_trace_paths(live->gen, count);
	*count = live->options.nr_targets;
	return live->options.targets;
}

static int open_loader(struct live *live, struct error *err)
{
	size_t nr_paths;
	const char *const *paths = live_paths(live, &nr_paths);
	int ret = topology_build(&live->topo, paths, nr_paths, err);

	live->options.loader.cookies = live->gen;
	if (ret == -ENOTBLK && live->gen) {
		struct error cause = *err;

		return fail(err, ENOTBLK, "%s; --no-trace generates the load alone", cause.text);
	}
	return ret ?: loader_open(&live->topo, &live->options.loader, &live->loader, err);
}

/* The generator protects its own job files and targets. */
static void protect_operands(const struct live_options *options)
{
	for (size_t i = 0; i < options->nr_targets; i++)
		protected_add_traced(options->targets[i]);
	if (!options->command)
		return;
	protected_add_fd(STDIN_FILENO, "standard input");
	if (strchr(options->command[0], '/'))
		protected_add_path(options->command[0]);
}

int live_open(struct live_options options, struct live **out, struct error *err)
{
	struct live *live = *out = xcalloc(1, sizeof(*live));
	sigset_t report;

	/* A SIGUSR1 that comes before the run must stay pending, and not end the process. */
	sigemptyset(&report);
	sigaddset(&report, SIGUSR1);
	sigprocmask(SIG_BLOCK, &report, NULL);
	live->options = options;
	live->signal_fd = -1;
	protect_operands(&options);

	bool generates = options.gen.nr_specs || options.gen.nr_job_files || options.replays;
	int ret = generates ? gen_open(&live->options.gen, &live->gen, err) : 0;

	return ret || options.gen.dry_run || options.no_trace ? ret : open_loader(live, err);
}

void live_free(struct live **live)
{
	if (!*live)
		return;
	loader_free((*live)->loader);
	topology_free(&(*live)->topo);
	gen_free((*live)->gen);
	close_fd(&(*live)->signal_fd);
	free(*live);
	*live = NULL;
}

static uint64_t live_now_ns(const struct live *live)
{
	return live->loader ? loader_sent_ns(live->loader) : clock_now_ns();
}

uint64_t live_checkpoint(struct live *live)
{
	if (live->loader)
		loader_checkpoint(live->loader);
	return live_now_ns(live);
}

void live_warn_if_traced(const struct live *live, const char *path)
{
	CLEANUP(topology_free) struct topology below = { 0 };
	struct error ignored;

	/* It fails for a file that is on no block device, and there is then nothing to warn of. */
	topology_build(&below, &path, 1, &ignored);
	for (size_t i = 0; i < live->topo.count; i++) {
		const char *traced = live->topo.devices[i].info.name;

		for (size_t j = 0; j < below.count; j++) {
			if (strcmp(below.devices[j].info.name, traced) != 0)
				continue;
			notice("%s is on the traced disk %s, so writing it will disturb the figures",
			       path, traced);
			return;
		}
	}
}

static bool stop_is_pending(void)
{
	sigset_t pending;
	bool stop = false;

	sigpending(&pending);
	for (size_t i = 0; i < ARRAY_SIZE(stop_signals); i++)
		stop |= sigismember(&pending, stop_signals[i]);
	return stop;
}

int live_prepare(struct live *live, struct error *err)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGCHLD);
	sigaddset(&set, SIGUSR1);
	for (size_t i = 0; i < ARRAY_SIZE(stop_signals); i++) {
		struct sigaction inherited;

		/*
		 * SIGHUP stays ignored under nohup. An ignored SIGINT is caught all the same,
		 * because every background job of a script inherits that.
		 */
		sigaction(stop_signals[i], NULL, &inherited);
		if (stop_signals[i] != SIGHUP || inherited.sa_handler != SIG_IGN)
			sigaddset(&set, stop_signals[i]);
	}
	sigprocmask(SIG_BLOCK, &set, NULL);
	live->signal_fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
	if (live->signal_fd < 0)
		return fail(err, errno, "cannot catch signals: %m");
	return live->gen ? gen_prepare(live->gen, stop_is_pending, err) : 0;
}

/* Sends `signal` to the COMMAND, unless it is 0. */
static void stop_load(struct live *live, int signal)
{
	if (live->give_up_ns)
		return;
	live->give_up_ns = clock_now_ns() + GRACE_NS;
	if (live->gen)
		gen_stop(live->gen);
	if (signal)
		child_signal(&live->child, signal);
}

static void read_signals(struct live *live)
{
	struct signalfd_siginfo info;

	while (read(live->signal_fd, &info, sizeof(info)) == sizeof(info)) {
		bool from_terminal = info.ssi_code == SI_KERNEL;

		live->report_wanted |= info.ssi_signo == SIGUSR1;
		if (info.ssi_signo == SIGCHLD || info.ssi_signo == SIGUSR1)
			continue;
		live->interrupted = true;
		/*
		 * A second Ctrl-C ends the wait for the load. A second signal from a program does
		 * not, because timeout(1) and others always send two.
		 */
		if (live->give_up_ns && from_terminal)
			live->give_up_ns = 1;
		/* The terminal has sent its Ctrl-C to the COMMAND as well. */
		stop_load(live, from_terminal ? 0 : (int)info.ssi_signo);
	}
}

/* The next whole number of intervals after the start, at which an output is due. */
static uint64_t until_interval_ns(const struct live *live, uint64_t start_ns)
{
	uint64_t interval_ns = live->options.interval_ns;

	return interval_ns ? interval_ns - (clock_now_ns() - start_ns) % interval_ns : UINT64_MAX;
}

static void wait_for_next_drain(struct live *live, uint64_t start_ns, uint64_t deadline_ns)
{
	struct pollfd fds[] = {
		{ .fd = live->signal_fd, .events = POLLIN },
		{ .fd = live->gen ? gen_wake_fd(live->gen) : -1, .events = POLLIN },
		{ .fd = live->loader ? loader_wake_fd(live->loader) : -1, .events = POLLIN },
	};
	uint64_t left_ns = deadline_ns - MIN(deadline_ns, clock_now_ns());
	uint64_t pause_ns =
		live->gen || !live->loader ? GEN_DRAIN_EVERY_NS : loader_pause_ns(live->loader);
	struct timespec timeout = { .tv_nsec = MIN(pause_ns, until_interval_ns(live, start_ns)) };

	if (!live->give_up_ns)
		timeout.tv_nsec = MIN((uint64_t)timeout.tv_nsec, left_ns);
	if (ppoll(fds, ARRAY_SIZE(fds), &timeout, NULL) > 0 && fds[0].revents)
		read_signals(live);
}

/* With no load of its own, a run lasts until it is stopped or its targets are gone. */
static bool drain(struct live *live)
{
	bool target_left = !live->loader || loader_drain(live->loader);

	/* An operation of the generator is sent after its bios, so that the two can be joined. */
	if (live->gen)
		return gen_drain(live->gen, &live->sink,
				 live->loader ? loader_sent_ns(live->loader) : UINT64_MAX);
	if (live->options.command)
		return child_is_running(&live->child);
	return target_left && !live->give_up_ns;
}

/* Sends the CPU time used since the last call, unless that was under min_period_ns ago. */
static void send_cpu_period(struct live *live, uint64_t min_period_ns)
{
	struct cpu_reading then = live->cpu;
	uint64_t now_ns = clock_now_ns();

	if (!live->gen || !live->loader || now_ns - then.time_ns < min_period_ns)
		return;

	struct cpu_reading now = { now_ns, cpu_thread_time_ns(), cpu_times_read() };
	/* The sums fall when a CPU goes offline. */
	struct job_period period = {
		.period_ns = now.time_ns - then.time_ns,
		.reader_ns = now.reader_ns - then.reader_ns,
		.busy_ns = now.cpus.busy_ns - MIN(then.cpus.busy_ns, now.cpus.busy_ns),
		.idle_ns = now.cpus.idle_ns - MIN(then.cpus.idle_ns, now.cpus.idle_ns),
	};

	live->cpu = now;
	if (then.time_ns)
		event_send(&live->sink, &(struct event){ .type = EV_JOB_PERIOD,
							 .time_ns = live_now_ns(live),
							 .job_period = &period });
}

/* Returns whether the load has ended. */
static bool read_until_done(struct live *live, live_tick_fn *on_tick, void *ctx)
{
	uint64_t start_ns = clock_now_ns(), duration_ns = live->options.duration_ns;
	uint64_t deadline_ns = duration_ns ? start_ns + duration_ns : UINT64_MAX;

	send_cpu_period(live, 0);
	for (;;) {
		wait_for_next_drain(live, start_ns, deadline_ns);

		uint64_t now_ns = clock_now_ns();

		if (now_ns >= deadline_ns)
			stop_load(live, SIGTERM);

		bool running = drain(live);

		send_cpu_period(live, running ? CPU_PERIOD_NS : MIN_CPU_PERIOD_NS);
		if (!running)
			return true;
		if (live->give_up_ns && now_ns >= live->give_up_ns)
			return false;

		struct live_tick tick = { live_now_ns(live), now_ns - start_ns,
					  live->report_wanted };

		live->report_wanted = false;
		if (!on_tick(ctx, &tick) && !live->options.command)
			stop_load(live, SIGTERM);
	}
}

static int start_load(struct live *live, struct error *err)
{
	const struct live_options *options = &live->options;

	if (live->gen)
		return gen_start(live->gen, &live->sink, err);
	if (options->command)
		return child_start(&live->child, options->command, options->command_to_stderr, err);
	return 0;
}

static int load_result(const struct live *live, bool ended, struct error *err)
{
	if (!ended)
		notice("%s did not stop in time; this is the report so far",
		       live->gen ? "the generator" : live->child.name);
	if (live->gen)
		return gen_result(live->gen, err);
	/* A COMMAND that was told to stop has not failed. */
	return live->give_up_ns ? 0 : child_result(&live->child, err);
}

static void send_untraced(const struct live *live, enum event_type type)
{
	struct trace_info nothing = { .unix_offset_ns = clock_to_unix_ns(0) };
	struct event ev = { .type = type, .time_ns = clock_now_ns(), .trace = &nothing };

	event_send(&live->sink, &ev);
}

int live_run(struct live *live, struct event_sink sink, live_tick_fn *on_tick, void *ctx,
	     struct error *err)
{
	live->sink = sink;
	if (live->loader)
		loader_start(live->loader, &live->sink);
	else
		send_untraced(live, EV_START);

	int ret = start_load(live, err);

	live->started = !ret;
	if (live->started)
		ret = load_result(live, read_until_done(live, on_tick, ctx), err);

	if (live->loader && (live->gen || live->options.command))
		loader_settle(live->loader);
	if (live->loader)
		loader_stop(live->loader);
	else
		send_untraced(live, EV_END);
	return ret;
}
