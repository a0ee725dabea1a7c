/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "os/child.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

int child_start_into(struct child *child, char *const *argv, int output_fd, int errors_fd,
		     struct error *err)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none;

	sigemptyset(&none);
	/* If our parent ignored it, the child would be reaped before we could ask how it ended. */
	signal(SIGCHLD, SIG_DFL);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	posix_spawn_file_actions_init(&actions);
	if (output_fd >= 0)
		posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO);
	if (errors_fd >= 0)
		posix_spawn_file_actions_adddup2(&actions, errors_fd, STDERR_FILENO);
	*child = (struct child){ .name = argv[0] };

	int code = posix_spawnp(&child->pid, argv[0], &actions, &attributes, argv, environ);

	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	if (!code)
		return 0;
	child->pid = 0;
	return fail(err, code, "cannot run %s: %s", argv[0], strerror(code));
}

int child_start(struct child *child, char *const *argv, bool stdout_to_stderr, struct error *err)
{
	return child_start_into(child, argv, stdout_to_stderr ? STDERR_FILENO : -1, -1, err);
}

bool child_is_running(struct child *child)
{
	if (child->pid && waitpid(child->pid, &child->status, WNOHANG))
		child->pid = 0;
	return child->pid;
}

void child_signal(const struct child *child, int signal)
{
	if (child->pid)
		kill(child->pid, signal);
}

int child_result(const struct child *child, struct error *err)
{
	if (WIFSIGNALED(child->status))
		return fail(err, ECHILD, "%s was ended by a signal: %s", child->name,
			    strsignal(WTERMSIG(child->status)));
	if (WEXITSTATUS(child->status))
		return fail(err, ECHILD, "%s failed with exit status %d", child->name,
			    WEXITSTATUS(child->status));
	return 0;
}
