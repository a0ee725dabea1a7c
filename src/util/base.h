/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What every module uses: the common parts of libc, small macros, scope cleanup, and allocation
 * that does not return NULL.
 */
#pragma once

#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define ARRAY_SIZE(a) (sizeof(a) / sizeof((a)[0]))
#define BIT(n) (1U << (n))
#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)
#define PRINTF(fmt, args) __attribute__((format(printf, fmt, args)))
/* Marks a function that runs for every I/O. The linker keeps these on the same pages. */
#define HOT __attribute__((hot))
/* The same for one whose callees are all to be inlined, but for those marked otherwise. */
#define HOT_PATH __attribute__((hot, flatten))
#define CLEANUP(fn) __attribute__((cleanup(fn)))

/* The position of the highest bit that is set. The value must not be 0. */
static inline uint64_t top_bit(uint64_t value)
{
	return 63 ^ (unsigned int)__builtin_clzll(value);
}

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the low half of a sum comes first");

/* gcc takes three times as many instructions for `*sum += value`. */
static inline void wide_add(unsigned __int128 *sum, uint64_t value)
{
	typedef uint64_t __attribute__((may_alias)) half;
	half *halves = (half *)sum;

	if (unlikely(__builtin_add_overflow(halves[0], value, &halves[0])))
		halves[1]++;
}

/*
 * The MIN and MAX of sys/param.h evaluate an argument twice. __COUNTER__ lets these versions nest.
 */
#undef MIN
#undef MAX
#define MIN(a, b) PICK(a, <, b, __COUNTER__)
#define MAX(a, b) PICK(a, >, b, __COUNTER__)
#define PICK(a, op, b, n) PICK_AS(a, op, b, n)
#define PICK_AS(a, op, b, n)                                                                       \
	({                                                                                         \
		typeof((a) + (b)) a_##n = (a), b_##n = (b);                                        \
		a_##n op b_##n ? a_##n : b_##n;                                                    \
	})

#define NS_PER_US 1000ULL
#define NS_PER_MS 1000000ULL
#define NS_PER_S 1000000000ULL
#define SECTOR_BYTES 512U

static inline void free_ptr(void *ptr)
{
	free(*(void **)ptr);
}

static inline void close_fd(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

#define AUTO_FREE CLEANUP(free_ptr)
#define AUTO_CLOSE CLEANUP(close_fd)

/* For allocations of bounded size. If one fails, these say so and exit with status 1. */
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xreallocarray(void *ptr, size_t count, size_t size) __attribute__((returns_nonnull));
void *xmemdup(const void *data, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xasprintf(const char *fmt, ...) PRINTF(1, 2) __attribute__((returns_nonnull));
FILE *xmemstream(char **text, size_t *size) __attribute__((returns_nonnull));
FILE *xcookiestream(void *ctx, cookie_write_function_t *write) __attribute__((returns_nonnull));
