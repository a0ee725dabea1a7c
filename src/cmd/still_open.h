/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The I/O that is open in a live trace, checked against the kernel's count of I/O in flight. */
#pragma once

#include "session/analysis.h"

/*
 * Calls `take` for each open I/O. A request that was issued long ago is left out if its device has
 * nothing in flight: the kernel ran no program for its completion, and it does not hang.
 */
void still_open_list(const struct analysis *analysis, uint64_t now_ns,
		     void (*take)(void *ctx, const struct io_open *io), void *ctx);
