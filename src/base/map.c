#include "base/map.h"

#include "base/memory.h"

#include <sodium/crypto_shorthash_siphash24.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Written once, before main() and so before any thread. */
static unsigned char process_key[crypto_shorthash_siphash24_KEYBYTES];

__attribute__((constructor)) static void choose_process_key(void)
{
    if (getentropy(process_key, sizeof process_key) != 0)
        abort();
}

/* Callers choose many of the keys, and must not be able to choose ones that collide. */
static uint32_t keyed_hash(const void *key, size_t size)
{
    uint64_t hash = 0;

    crypto_shorthash_siphash24((unsigned char *)&hash, size ? key : "", size, process_key);
    return (uint32_t)hash;
}

uint64_t stable_hash(const void *data, size_t size)
{
    const unsigned char *bytes = data;
    uint64_t hash = 0xCBF29CE484222325U;

    for (size_t i = 0; i < size; i++)
        hash = (hash ^ bytes[i]) * 0x100000001B3U;
    return hash;
}

static struct map_entry **find(const struct map *map, const void *key, size_t size, uint32_t hash)
{
    struct map_entry **place = &map->buckets[hash & (map->bucket_count - 1)];

    while (*place && ((*place)->hash != hash || (*place)->key_size != size ||
                      (size && memcmp((*place)->key, key, size) != 0)))
        place = &(*place)->next;
    return place;
}

static void grow(struct map *map)
{
    size_t count = map->bucket_count ? 2 * map->bucket_count : 2;
    struct map_entry **buckets = memory_array(count, sizeof(struct map_entry *));

    for (size_t i = 0; i < map->bucket_count; i++) {
        for (struct map_entry *entry = map->buckets[i], *next = NULL; entry; entry = next) {
            next = entry->next;
            entry->next = buckets[entry->hash & (count - 1)];
            buckets[entry->hash & (count - 1)] = entry;
        }
    }
    free(map->buckets);
    map->buckets = buckets;
    map->bucket_count = count;
}

void map_fini(struct map *map, void (*free_value)(void *))
{
    MAP_EACH (entry, map) {
        if (free_value)
            free_value(entry->value);
        free(entry);
    }
    free(map->buckets);
    *map = (struct map){0};
}

void *map_get(const struct map *map, const void *key, size_t size)
{
    struct map_entry *entry = map->count ? *find(map, key, size, keyed_hash(key, size)) : NULL;

    return entry ? entry->value : NULL;
}

void *map_put(struct map *map, const void *key, size_t size, void *value)
{
    uint32_t hash = keyed_hash(key, size);

    if (map->count >= map->bucket_count)
        grow(map);
    struct map_entry **place = find(map, key, size, hash);
    if (!*place) {
        *place = memory_new(sizeof **place + size + 1);
        (*place)->hash = hash;
        (*place)->key_size = (uint32_t)size;
        if (size)
            memcpy((*place)->key, key, size);
        map->count++;
    }
    void *replaced = (*place)->value;
    (*place)->value = value;
    return replaced;
}

void *map_remove(struct map *map, const void *key, size_t size)
{
    struct map_entry **place = map->count ? find(map, key, size, keyed_hash(key, size)) : NULL;

    if (!place || !*place)
        return NULL;
    struct map_entry *entry = *place;
    void *value = entry->value;
    *place = entry->next;
    free(entry);
    map->count--;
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
    if (entry && entry->next)
        return entry->next;
    for (size_t i = entry ? (entry->hash & (map->bucket_count - 1)) + 1 : 0; i < map->bucket_count; i++)
        if (map->buckets[i])
            return map->buckets[i];
    return NULL;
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

/* The cursor counts with its bits reversed. When the table doubles, each bucket splits into two that are next
 * to each other in that order, so what has been visited stays behind the cursor. */
bool map_scan(const struct map *map, size_t *cursor, size_t step,
              void (*visit)(struct map_entry *entry, void *context), void *context)
{
    for (size_t visited = 0, buckets = 0; map->bucket_count && visited < step && buckets < 4 * step;
         buckets++) {
        size_t bit = map->bucket_count / 2;

        for (struct map_entry *entry = map->buckets[*cursor]; entry; entry = entry->next, visited++)
            visit(entry, context);
        for (; *cursor & bit; bit /= 2)
            *cursor &= ~bit;
        *cursor |= bit;
        if (!*cursor)
            break;
    }
    return *cursor != 0;
}
