/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "session/live.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>

#include "gen.h"
#include "loader.h"
#include "os/child.h"
#include "os/cpu.h"
#include "os/protected.h"
#include "util/clock.h"

/* How long a load that has been told to stop may take. I/O that hangs must not hang the report. */
#define GRACE_NS (5 * NS_PER_S)

/* /proc/stat counts in ticks of 10 ms, so it says little about a shorter period. */
#define CPU_PERIOD_NS NS_PER_S
#define MIN_CPU_PERIOD_NS (100 * NS_PER_MS)

struct cpu_reading {
	uint64_t time_ns, reader_ns;
	struct cpu_times cpus;
};

static const int stop_signals[] = { SIGINT, SIGTERM, SIGHUP };

struct live {
	const struct options *options;
	struct gen *gen;
	struct topology topo;
	struct loader *loader;
	struct child child;
	struct event_sink sink;
	int signal_fd;
	bool started, interrupted, report_wanted;
	uint64_t give_up_ns;	/* set once the load has been told to stop */
	struct cpu_reading cpu; /* at the end of the last period */
};

static int open_generator(struct live *live, struct error *err)
{
	const struct options *options = live->options;
	struct gen_options gen_options = {
		.specs = options->specs.word,
		.nr_specs = options->specs.count,
		.job_files = options->job_files.word,
		.nr_job_files = options->job_files.count,
		.target = options->operands.count ? options->operands.word[0] : NULL,
		.duration_ns = options->duration_ns,
		.earlier = options->earlier_gen,
		.overrides = options->overrides,
		.nr_overrides = options->nr_overrides,
		.destroy_data = options->destroy_data,
		.dry_run = options->dry_run,
	};

	return gen_open(&gen_options, &live->gen, err);
}

const char *const *live_paths(const struct live *live, size_t *count)
{
	if (live->gen)
		return gen_trace_paths(live->gen, count);
	*count = live->options->operands.count;
	return live->options->operands.word;
}

static int open_loader(struct live *live, struct error *err)
{
	struct loader_options loader_options = {
		.buffer_bytes = live->options->buffer_bytes,
		.plugs = live->options->plugs,
		.light = live->options->light,
		.cookies = live->gen,
		.every_owner = live->options->every_owner,
	};
	size_t nr_paths;
	const char *const *paths = live_paths(live, &nr_paths);
	int ret = topology_build(&live->topo, paths, nr_paths, err);

	if (ret == -ENOTBLK && live->gen) {
		struct error cause = *err;

		return fail(err, ENOTBLK, "%s; --no-trace generates the load alone", cause.text);
	}
	return ret ?: loader_open(&live->topo, &loader_options, &live->loader, err);
}

/* The generator protects its own job files and targets. */
static void protect_operands(const struct options *options)
{
	for (size_t i = 0; i < options->operands.count; i++)
		protected_add_traced(options->operands.word[i]);
	if (!options->child_argv)
		return;
	protected_add_fd(STDIN_FILENO, "standard input");
	if (strchr(options->child_argv[0], '/'))
		protected_add_path(options->child_argv[0]);
}

int live_open(const struct options *options, struct live **out, struct error *err)
{
	struct live *live = *out = xcalloc(1, sizeof(*live));
	sigset_t report;

	/* One that comes early must wait, and not end the process. */
	sigemptyset(&report);
	sigaddset(&report, SIGUSR1);
	sigprocmask(SIG_BLOCK, &report, NULL);
	live->options = options;
	live->signal_fd = -1;
	protect_operands(options);

	int ret = options_generate(options) ? open_generator(live, err) : 0;

	return ret || options->dry_run || options->no_trace ? ret : open_loader(live, err);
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

const struct gen *live_generator(const struct live *live)
{
	return live->gen;
}

uint64_t live_now_ns(const struct live *live)
{
	return live->loader ? loader_sent_ns(live->loader) : clock_now_ns();
}

uint64_t live_checkpoint(struct live *live)
{
	if (live->loader)
		loader_checkpoint(live->loader);
	return live_now_ns(live);
}

bool live_started(const struct live *live)
{
	return live->started;
}

bool live_interrupted(const struct live *live)
{
	return live->interrupted;
}

void live_describe(const struct live *live, FILE *out)
{
	gen_describe(live->gen, out);
}

static int catch_signals(struct live *live, struct error *err)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGCHLD);
	sigaddset(&set, SIGUSR1);
	for (size_t i = 0; i < ARRAY_SIZE(stop_signals); i++) {
		struct sigaction inherited;

		/* nohup is obeyed. But a script's background jobs inherit an ignored SIGINT. */
		sigaction(stop_signals[i], NULL, &inherited);
		if (stop_signals[i] != SIGHUP || inherited.sa_handler != SIG_IGN)
			sigaddset(&set, stop_signals[i]);
	}
	sigprocmask(SIG_BLOCK, &set, NULL);
	live->signal_fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
	return live->signal_fd < 0 ? fail(err, errno, "cannot catch signals: %m") : 0;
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

/* signal goes to the COMMAND, unless it is 0. */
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
		/* A second Ctrl-C ends the wait. Programs such as timeout(1) always signal twice.
		 */
		if (live->give_up_ns && from_terminal)
			live->give_up_ns = 1;
		/* The terminal has sent its Ctrl-C to the COMMAND as well. */
		stop_load(live, from_terminal ? 0 : (int)info.ssi_signo);
	}
}

static void wait_a_moment(struct live *live, uint64_t deadline_ns)
{
	struct pollfd fds[] = {
		{ .fd = live->signal_fd, .events = POLLIN },
		{ .fd = live->gen ? gen_wake_fd(live->gen) : -1, .events = POLLIN },
	};
	uint64_t left_ns = deadline_ns - MIN(deadline_ns, clock_now_ns());
	int every_ms =
		live->options->light && !live->gen ? LOADER_LIGHT_EVERY_MS : LOADER_DRAIN_EVERY_MS;
	struct timespec timeout = { .tv_nsec = every_ms * NS_PER_MS };

	if (!live->give_up_ns)
		timeout.tv_nsec = MIN((uint64_t)timeout.tv_nsec, left_ns);
	if (ppoll(fds, ARRAY_SIZE(fds), &timeout, NULL) > 0 && fds[0].revents)
		read_signals(live);
}

/* With no load of its own, a run lasts until it is stopped or its targets are gone. */
static bool drain(struct live *live)
{
	bool target_left = !live->loader || loader_drain(live->loader);

	/* The join needs an operation's bios before the operation. */
	if (live->gen)
		return gen_drain(live->gen, &live->sink,
				 live->loader ? loader_sent_ns(live->loader) : UINT64_MAX);
	if (live->options->child_argv)
		return child_is_running(&live->child);
	return target_left && !live->give_up_ns;
}

/* Sends what tracing and the generator have used since the last time, unless that was too recent.
 */
static void send_cpu_period(struct live *live, uint64_t least_ns)
{
	struct cpu_reading then = live->cpu;
	uint64_t now_ns = clock_now_ns();

	if (!live->gen || !live->loader || now_ns - then.time_ns < least_ns)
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
static bool follow(struct live *live, const struct live_hooks *hooks)
{
	uint64_t start_ns = clock_now_ns(), duration_ns = live->options->duration_ns;
	uint64_t deadline_ns = duration_ns ? start_ns + duration_ns : UINT64_MAX;

	send_cpu_period(live, 0);
	for (;;) {
		wait_a_moment(live, deadline_ns);

		uint64_t now_ns = clock_now_ns();

		if (now_ns >= deadline_ns)
			stop_load(live, SIGTERM);

		bool running = drain(live);

		send_cpu_period(live, running ? CPU_PERIOD_NS : MIN_CPU_PERIOD_NS);
		if (!running)
			return true;
		if (live->give_up_ns && now_ns >= live->give_up_ns)
			return false;
		if (hooks->tick && !hooks->tick(hooks->ctx, now_ns - start_ns))
			stop_load(live, SIGTERM);
		if (hooks->report && live->report_wanted)
			hooks->report(hooks->ctx);
		live->report_wanted = false;
	}
}

static int start_load(struct live *live, struct error *err)
{
	const struct options *options = live->options;

	if (live->gen)
		return gen_start(live->gen, &live->sink, err);
	if (options->child_argv)
		return child_start(&live->child, options->child_argv, options->json, err);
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
	struct trace_info nothing = { 0 };
	struct event ev = { .type = type, .time_ns = clock_now_ns(), .trace = &nothing };

	event_send(&live->sink, &ev);
}

int live_run(struct live *live, const struct event_sink *sink, const struct live_hooks *hooks,
	     struct error *err)
{
	int ret = catch_signals(live, err);

	if (!ret && live->gen)
		ret = gen_prepare(live->gen, stop_is_pending, err);
	if (ret)
		return ret;

	live->sink = *sink;
	if (live->loader)
		loader_start(live->loader, sink);
	else
		send_untraced(live, EV_START);

	ret = start_load(live, err);
	live->started = !ret;
	if (live->started)
		ret = load_result(live, follow(live, hooks), err);

	if (live->loader && (live->gen || live->options->child_argv))
		loader_settle(live->loader);
	if (live->loader)
		loader_stop(live->loader);
	else
		send_untraced(live, EV_END);
	return ret;
}
