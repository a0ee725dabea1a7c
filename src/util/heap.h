/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A binary heap of pointers, for merging sorted sources. The caller owns the array, and item 0 goes
 * first. These are always inlined, so that the comparison is inlined too.
 */
#pragma once

#include "util/base.h"

typedef bool (*heap_before_fn)(const void *a, const void *b);

/* Restores the order after the item at this index was replaced or its key grew. */
static inline __attribute__((always_inline)) void heap_sift_down(void **heap, size_t count,
								 size_t at, heap_before_fn before)
{
	void *moving = heap[at];

	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		if (child + 1 < count && before(heap[child + 1], heap[child]))
			child++;
		if (!before(heap[child], moving))
			break;
		heap[at] = heap[child];
	}
	heap[at] = moving;
}

/* Makes a heap of items that are in any order. */
static inline __attribute__((always_inline)) void heap_build(void **heap, size_t count,
							     heap_before_fn before)
{
	for (size_t at = count / 2; at-- > 0;)
		heap_sift_down(heap, count, at, before);
}
