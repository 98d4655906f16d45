/* A hash table from byte strings to pointers. Zero-initialise it. Keys are copied, values are borrowed and
 * never NULL. The hash is keyed per process, so outside input cannot choose collisions.
 * Any number of threads may read while none writes. */
#pragma once

#include "base/hash_table.h"

struct map_entry {
    struct hash_link link;
    void *value;
    uint32_t key_size;
    char key[]; /* followed by a NUL */
};

struct map {
    union {
        struct hash_table table;
        size_t count; /* the table's */
    };
};

/* Calls `free_value`, unless NULL, on each value. The map can be used again. */
void map_fini(struct map *map, void (*free_value)(void *));

void *map_get(const struct map *map, const void *key, size_t size);
void *map_put(struct map *map, const void *key, size_t size, void *value); /* returns what it replaced */
void *map_remove(struct map *map, const void *key, size_t size);           /* returns what it removed */

void *map_get_text(const struct map *map, const char *key);
void *map_put_text(struct map *map, const char *key, void *value);
void *map_remove_text(struct map *map, const char *key);

/* The entry after `entry`, or the first for NULL, in no useful order. */
struct map_entry *map_next(const struct map *map, const struct map_entry *entry);

/* As hash_table_scan(). */
bool map_scan(const struct map *map, size_t *cursor, size_t step,
              void (*visit)(struct map_entry *entry, void *context), void *context);

/* The `count` entries of a map with text keys, in the order of those; for free(). */
struct map_entry **map_sorted(const struct map *map);

/* The body may remove the current entry, and must add none. */
#define MAP_EACH(entry, map)                                                                                 \
    for (struct map_entry *entry = map_next(map, NULL), *entry##_next = NULL;                                \
         entry && (entry##_next = map_next(map, entry), 1); entry = entry##_next)

/* FNV-1a: the same in every process and release, so it may be stored. Not for tables of outside input. */
uint64_t stable_hash(const void *data, size_t size);
