/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Takes over the terminal, and gives it back however the process ends, short of SIGKILL. */
#pragma once

#include "util/error.h"

/* Touches nothing. */
int terminal_check(struct error *err);

/* Until terminal_leave(), what goes to standard error is held back. */
void terminal_enter(void);
void terminal_leave(void); /* may be called without terminal_enter() */
