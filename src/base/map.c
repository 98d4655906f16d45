#include "base/map.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

static uint64_t mix(uint64_t left, uint64_t right)
{
    __uint128_t product = (__uint128_t)left * right;

    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Written once, before main() and so before any thread. */
static uint64_t process_key[2];

__attribute__((constructor)) static void choose_process_key(void)
{
    uint64_t seed[2];

    /* The kernel's bytes also seed the stack protector, so only a digest of them is kept. */
    memcpy(seed, (const void *)getauxval(AT_RANDOM), sizeof seed); // NOLINT(performance-no-int-to-ptr)
    process_key[0] = mix(seed[0] ^ 0x9E3779B97F4A7C15U, seed[1] | 1U);
    process_key[1] = mix(process_key[0], 0xD6E8FEB86659FD93U) | 1U;
}

static uint32_t keyed_hash(const void *key, size_t size)
{
    const char *bytes = key;
    uint64_t state = process_key[0] ^ size;
    uint64_t word = 0;

    for (; size >= sizeof word; size -= sizeof word, bytes += sizeof word) {
        memcpy(&word, bytes, sizeof word);
        state = mix(state ^ word, process_key[1]);
    }
    for (word = 0; size; size--)
        word = word << 8 | (unsigned char)*bytes++;
    return (uint32_t)mix(mix(state ^ word, process_key[1]), 0x9E3779B97F4A7C15U);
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
