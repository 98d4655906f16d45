#include "base/map.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

_Static_assert(offsetof(struct map, count) == offsetof(struct map, table.count), "one count");

uint64_t stable_hash(const void *data, size_t size)
{
    const unsigned char *bytes = data;
    uint64_t hash = 0xCBF29CE484222325U;

    for (size_t i = 0; i < size; i++)
        hash = (hash ^ bytes[i]) * 0x100000001B3U;
    return hash;
}

static struct map_entry *entry_of(struct hash_link *link)
{
    return link ? CONTAINER_OF(link, struct map_entry, link) : NULL;
}

static struct map_entry *find(const struct map *map, const void *key, size_t size, uint32_t hash)
{
    HASH_EACH_WITH (link, &map->table, hash) {
        struct map_entry *entry = entry_of(link);

        if (entry->key_size == size && (!size || memcmp(entry->key, key, size) == 0))
            return entry;
    }
    return NULL;
}

void map_fini(struct map *map, void (*free_value)(void *))
{
    MAP_EACH (entry, map) {
        if (free_value)
            free_value(entry->value);
        free(entry);
    }
    hash_table_fini(&map->table);
}

void *map_get(const struct map *map, const void *key, size_t size)
{
    struct map_entry *entry = map->count ? find(map, key, size, hash_bytes(key, size)) : NULL;

    return entry ? entry->value : NULL;
}

void *map_put(struct map *map, const void *key, size_t size, void *value)
{
    uint32_t hash = hash_bytes(key, size);
    struct map_entry *entry = find(map, key, size, hash);

    if (!entry) {
        entry = memory_new(FLEXIBLE_SIZE(struct map_entry, key, size + 1));
        entry->key_size = (uint32_t)size;
        if (size)
            memcpy(entry->key, key, size);
        hash_table_add(&map->table, &entry->link, hash);
    }
    void *replaced = entry->value;
    entry->value = value;
    return replaced;
}

void *map_remove(struct map *map, const void *key, size_t size)
{
    struct map_entry *entry = map->count ? find(map, key, size, hash_bytes(key, size)) : NULL;

    if (!entry)
        return NULL;
    void *value = entry->value;
    hash_table_remove(&map->table, &entry->link);
    free(entry);
    return value;
}

void *map_get_text(const struct map *map, const char *key)
{
    return map_get(map, key, strlen(key));
}

void *map_put_text(struct map *map, const char *key, void *value)
{
    return map_put(map, key, strlen(key), value);
}

void *map_remove_text(struct map *map, const char *key)
{
    return map_remove(map, key, strlen(key));
}

struct map_entry *map_next(const struct map *map, const struct map_entry *entry)
{
    return entry_of(hash_table_next(&map->table, entry ? &entry->link : NULL));
}

static int compare_keys(const void *left, const void *right)
{
    return strcmp((*(struct map_entry *const *)left)->key, (*(struct map_entry *const *)right)->key);
}

struct map_entry **map_sorted(const struct map *map)
{
    struct map_entry **entries = memory_array(map->count, sizeof(struct map_entry *));
    size_t count = 0;

    MAP_EACH (entry, map)
        entries[count++] = entry;
    qsort(entries, count, sizeof(struct map_entry *), compare_keys);
    return entries;
}

struct scan {
    void (*visit)(struct map_entry *entry, void *context);
    void *context;
};

static void visit_link(struct hash_link *link, void *context)
{
    const struct scan *scan = context;

    scan->visit(entry_of(link), scan->context);
}

bool map_scan(const struct map *map, size_t *cursor, size_t step,
              void (*visit)(struct map_entry *entry, void *context), void *context)
{
    return hash_table_scan(&map->table, cursor, step, visit_link, &(struct scan){visit, context});
}
