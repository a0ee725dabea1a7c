/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Takes over the terminal, and gives it back however the process ends, short of SIGKILL. */
#pragma once

#include "util/error.h"

/* Leaves the terminal as it is. It changes the environment, so call it before any thread starts. */
int terminal_check(struct error *err);

/*
 * ncurses handles a resize and Ctrl-Z in signal handlers, which must run in the thread that draws.
 * Every other thread that takes signals calls this.
 */
void terminal_give_up_signals(void);

/* For the thread that draws. Until terminal_leave(), what goes to standard error is held back. */
void terminal_enter(void);
void terminal_leave(void); /* may be called without terminal_enter() */
