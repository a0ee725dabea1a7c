/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A child process, such as the COMMAND that is traced. */
#pragma once

#include <sys/types.h>

#include "util/error.h"

struct child {
	const char *name;
	pid_t pid;  /* 0 once it has ended */
	int status; /* from waitpid() */
};

/* Starts it with no signal blocked. */
int child_start(struct child *child, char *const *argv, bool stdout_to_stderr, struct error *err);

/* The same, with its standard output and error on these descriptors; -1 leaves it ours. */
int child_start_into(struct child *child, char *const *argv, int output_fd, int errors_fd,
		     struct error *err);

bool child_is_running(struct child *child);
void child_signal(const struct child *child, int signal);

/* Fails unless it exited with status 0. */
int child_result(const struct child *child, struct error *err);
