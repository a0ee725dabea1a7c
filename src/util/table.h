/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Objects of one size, found by a 64-bit key. They start with a struct table_entry, and may stay
 * allocated while out of the table. Once it has grown to the load, it never calls malloc.
 */
#pragma once

#include "util/base.h"

struct table_entry {
	uint64_t key;
	struct table_entry *next;
};

struct table {
	struct table_entry **buckets;
	/* 64 minus the base-2 logarithm of the number of buckets. */
	unsigned int shift;
	size_t object_size;
	size_t nr_allocated; /* given out and not released */
	size_t capacity;
	bool is_small;
	struct table_entry *spare;
	struct table_entry *chunks;
};

void table_init(struct table *table, size_t object_size);
/* For a table of which there may be thousands. It starts with room for one object. */
void table_init_small(struct table *table, size_t object_size);
void table_destroy(struct table *table); /* frees every object */
void table_grow(struct table *table);

static inline size_t table_nr_buckets(const struct table *table)
{
	return 1ULL << (64 - table->shift);
}

static inline struct table_entry **table_bucket(const struct table *table, uint64_t key)
{
	return &table->buckets[key * 0x9e3779b97f4a7c15ULL >> table->shift];
}

static inline void *table_find(const struct table *table, uint64_t key)
{
	struct table_entry *entry = *table_bucket(table, key);

	while (entry && entry->key != key)
		entry = entry->next;
	return entry;
}

/*
 * A zeroed object under a key that is not in the table. The size is the one given to table_init();
 * as a constant it lets the compiler inline the zeroing.
 */
static inline void *table_add(struct table *table, uint64_t key, size_t size)
{
	if (unlikely(!table->spare))
		table_grow(table);

	struct table_entry *entry = table->spare, **bucket = table_bucket(table, key);

	table->spare = entry->next;
	table->nr_allocated++;
	/* In short runs, which become plain stores and not a string instruction. */
#pragma GCC unroll 8
	for (size_t at = 0; at < size; at += 64)
		memset((char *)entry + at, 0, MIN(size - at, 64));
	entry->key = key;
	entry->next = *bucket;
	*bucket = entry;
	return entry;
}

/* Takes the object out of the table, so that its key can be used again. It stays allocated. */
static inline void table_remove(struct table *table, struct table_entry *entry)
{
	struct table_entry **link = table_bucket(table, entry->key);

	while (*link != entry)
		link = &(*link)->next;
	*link = entry->next;
}

/* Takes back an object that has been removed. */
static inline void table_release(struct table *table, struct table_entry *entry)
{
	entry->next = table->spare;
	table->spare = entry;
	table->nr_allocated--;
}

static inline void table_delete(struct table *table, struct table_entry *entry)
{
	table_remove(table, entry);
	table_release(table, entry);
}

/* The keys in the table, which the caller frees: safe to go through while the table changes. */
uint64_t *table_keys(const struct table *table, size_t *count);
