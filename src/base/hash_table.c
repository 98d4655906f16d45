#include "base/hash_table.h"

#include "base/memory.h"

#include <sodium/crypto_shorthash_siphash24.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    LOOK_AHEAD = 16
};

/* Written once, before main() and so before any thread. */
static unsigned char process_key[crypto_shorthash_siphash24_KEYBYTES];

__attribute__((constructor)) static void choose_process_key(void)
{
    if (getentropy(process_key, sizeof process_key) != 0)
        abort();
}

uint32_t hash_bytes(const void *key, size_t size)
{
    uint64_t hash = 0;

    crypto_shorthash_siphash24((unsigned char *)&hash, size ? key : "", size, process_key);
    return (uint32_t)hash;
}

void hash_digest(unsigned char digest[HASH_DIGEST_SIZE], const void *data, size_t size)
{
    crypto_shorthash_siphashx24(digest, size ? data : "", size, process_key);
}

void hash_table_fini(struct hash_table *table)
{
    free(table->buckets);
    *table = (struct hash_table){0};
}

static struct hash_link **bucket_of(const struct hash_table *table, uint32_t hash)
{
    return &table->buckets[hash & (table->bucket_count - 1)];
}

static void put(struct hash_table *table, struct hash_link *link)
{
    struct hash_link **bucket = bucket_of(table, link->hash);

    link->next = *bucket;
    *bucket = link;
}

static void grow(struct hash_table *table)
{
    struct hash_table old = *table;

    table->bucket_count = old.bucket_count ? 2 * old.bucket_count : 2;
    table->buckets = memory_array(table->bucket_count, sizeof(struct hash_link *));
    HASH_EACH (link, &old)
        put(table, link);
    hash_table_fini(&old);
}

void hash_table_add(struct hash_table *table, struct hash_link *link, uint32_t hash)
{
    if (table->count >= table->bucket_count)
        grow(table);
    link->hash = hash;
    put(table, link);
    table->count++;
}

void hash_table_remove(struct hash_table *table, struct hash_link *link)
{
    struct hash_link **place = bucket_of(table, link->hash);

    while (*place != link)
        place = &(*place)->next;
    *place = link->next;
    table->count--;
}

struct hash_link *hash_table_next(const struct hash_table *table, const struct hash_link *link)
{
    if (link && link->next)
        return link->next;
    for (size_t i = link ? (link->hash & (table->bucket_count - 1)) + 1 : 0; i < table->bucket_count; i++) {
        /* In a large table each link misses the cache, and a walk would wait for them one by one. */
        __builtin_prefetch(table->buckets[(i + LOOK_AHEAD) & (table->bucket_count - 1)]);
        if (table->buckets[i])
            return table->buckets[i];
    }
    return NULL;
}

/* The cursor counts with its bits reversed. When the table doubles, each bucket splits into two that are next
 * to each other in that order, so what has been visited stays behind the cursor. */
bool hash_table_scan(const struct hash_table *table, size_t *cursor, size_t step,
                     void (*visit)(struct hash_link *link, void *context), void *context)
{
    for (size_t visited = 0, buckets = 0; table->bucket_count && visited < step && buckets < 4 * step;
         buckets++) {
        size_t bit = table->bucket_count / 2;

        for (struct hash_link *link = table->buckets[*cursor]; link; link = link->next, visited++)
            visit(link, context);
        for (; *cursor & bit; bit /= 2)
            *cursor &= ~bit;
        *cursor |= bit;
        if (!*cursor)
            break;
    }
    return *cursor != 0;
}
