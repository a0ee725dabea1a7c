/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Waiting without a lock. Threads that a condition variable wakes pass through its mutex one by
 * one, and each may first wait for a CPU behind hundreds of busy ones.
 */
#pragma once

#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Sleeps if the word has this value. It may return early, so the caller checks again. */
static inline void futex_wait(_Atomic uint32_t *word, uint32_t value)
{
	syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, NULL);
}

static inline void futex_wake_all(_Atomic uint32_t *word)
{
	syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX);
}
