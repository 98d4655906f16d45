/* An intrusive hash table: each item embeds a link, and the user compares the keys. It allocates nothing for
 * an item, so it suits tables of millions; base/map.h is handier for the others. Zero-initialise it. Any
 * number of threads may read while none writes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct hash_link {
    struct hash_link *next;
    uint32_t hash;
};

struct hash_table {
    size_t count;
    size_t bucket_count;
    struct hash_link **buckets;
};

/* Both are keyed for each process, so outside input cannot choose collisions. Digests are long enough for
 * equal ones to prove equal data. */
uint32_t hash_bytes(const void *key, size_t size);

enum {
    HASH_DIGEST_SIZE = 16
};
void hash_digest(unsigned char digest[HASH_DIGEST_SIZE], const void *data, size_t size);

/* Forgets the items, and does not touch them. The table can be used again. */
void hash_table_fini(struct hash_table *table);

void hash_table_add(struct hash_table *table, struct hash_link *link, uint32_t hash);
void hash_table_remove(struct hash_table *table, struct hash_link *link); /* it must be there */

static inline struct hash_link *hash_link_with(struct hash_link *link, uint32_t hash)
{
    while (link && link->hash != hash)
        link = link->next;
    return link;
}

static inline struct hash_link *hash_table_first(const struct hash_table *table, uint32_t hash)
{
    return table->count ? hash_link_with(table->buckets[hash & (table->bucket_count - 1)], hash) : NULL;
}

/* The links with this hash, which is not computed for an empty table. */
#define HASH_EACH_WITH(link, table, key_hash)                                                                \
    for (struct hash_link *link = (table)->count ? hash_table_first(table, key_hash) : NULL; link;           \
         link = hash_link_with(link->next, link->hash))

/* The link after `link`, or the first for NULL, in no useful order. */
struct hash_link *hash_table_next(const struct hash_table *table, const struct hash_link *link);

/* The body may remove the current link, and must add none. */
#define HASH_EACH(link, table)                                                                               \
    for (struct hash_link *link = hash_table_next(table, NULL), *link##_next = NULL;                         \
         link && (link##_next = hash_table_next(table, link), 1); link = link##_next)

/* Visits about `step` links, and returns whether there are more. `*cursor` starts as 0, and ends so. The
 * table may change between calls: a link that is there throughout is visited exactly once. */
bool hash_table_scan(const struct hash_table *table, size_t *cursor, size_t step,
                     void (*visit)(struct hash_link *link, void *context), void *context);
