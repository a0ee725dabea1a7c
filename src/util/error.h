/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Functions return zero or a negative errno. The one that knows the context records a message with
 * fail(); the command prints it once and chooses the exit status.
 */
#pragma once

#include "util/base.h"

struct error {
	char text[1024];
};

void error_set(struct error *err, const char *fmt, ...) PRINTF(2, 3);

/* Records the message and yields -code. A macro, so that analysers see that it is never zero. */
#define fail(err, code, ...)                                                                       \
	({                                                                                         \
		int code_ = (code);                                                                \
		error_set(err, __VA_ARGS__);                                                       \
		code_ > 0 ? -code_ : -1;                                                           \
	})

/* One line on standard error, after "iolat: ". Names in it are escaped for the terminal. */
void notice(const char *fmt, ...) PRINTF(1, 2);

/* With -v, a notice() of what was probed, loaded or attached. Otherwise nothing. */
void verbose(const char *fmt, ...) PRINTF(1, 2);
extern bool is_verbose; /* set before any thread starts */

/* Writes text to standard error as it is. Like notice(), it may be called from any thread. */
void stderr_put(const char *text);

/* Sends the text of notice() and stderr_put() to `writer`, or to standard error if that is NULL. */
void stderr_redirect(void (*writer)(const char *text));
