/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "util/table.h"

#define CHUNK_OBJECTS 256
#define BUCKETS_PER_OBJECT 4

static void rehash(struct table *table, unsigned int shift)
{
	AUTO_FREE struct table_entry **old = table->buckets;
	size_t nr_old = old ? table_nr_buckets(table) : 0;

	table->shift = shift;
	table->buckets = xcalloc(table_nr_buckets(table), sizeof(*table->buckets));
	for (size_t i = 0; i < nr_old; i++) {
		for (struct table_entry *entry = old[i], *next; entry; entry = next) {
			struct table_entry **bucket = table_bucket(table, entry->key);

			next = entry->next;
			entry->next = *bucket;
			*bucket = entry;
		}
	}
}

void table_init(struct table *table, size_t object_size)
{
	*table = (struct table){ .object_size = object_size };
	rehash(table, 64 - 10);
}

void table_init_small(struct table *table, size_t object_size)
{
	*table = (struct table){ .object_size = object_size, .is_small = true };
	rehash(table, 64 - 2);
}

void table_destroy(struct table *table)
{
	for (struct table_entry *chunk = table->chunks, *next; chunk; chunk = next) {
		next = chunk->next;
		free(chunk);
	}
	free(table->buckets);
}

void table_grow(struct table *table)
{
	size_t count =
		table->is_small ? MIN(MAX(table->capacity, 1U), CHUNK_OBJECTS) : CHUNK_OBJECTS;
	/* A chunk begins with an entry that only links the chunks. */
	struct table_entry *chunk = xcalloc(1, sizeof(*chunk) + count * table->object_size);

	chunk->next = table->chunks;
	table->chunks = chunk;
	for (size_t i = count; i-- > 0;) {
		struct table_entry *entry = (void *)((char *)(chunk + 1) + i * table->object_size);

		entry->next = table->spare;
		table->spare = entry;
	}
	table->capacity += count;
	if (table->capacity * BUCKETS_PER_OBJECT > table_nr_buckets(table))
		rehash(table, table->shift - 1);
}

uint64_t *table_keys(const struct table *table, size_t *count)
{
	uint64_t *keys = xcalloc(table->nr_allocated, sizeof(*keys));

	*count = 0;
	for (size_t i = 0; i < table_nr_buckets(table); i++)
		for (const struct table_entry *entry = table->buckets[i]; entry;
		     entry = entry->next)
			keys[(*count)++] = entry->key;
	return keys;
}
