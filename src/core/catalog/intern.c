#include "core/catalog/intern.h"

#include "base/hash_table.h"
#include "base/memory.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct interned {
    struct hash_link link;
    size_t references;
    size_t size;
    max_align_t data[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* These and the counts of references are under the lock. */
static struct hash_table table;
static struct interned *last_by_size[61]; /* comparing is much quicker than hashing */

static bool holds(const struct interned *interned, const void *data, size_t size)
{
    return interned && interned->size == size && memcmp(interned->data, data, size) == 0;
}

static struct interned *find_or_add(const void *data, size_t size)
{
    uint32_t hash = hash_bytes(data, size);

    HASH_EACH_WITH (link, &table, hash)
        if (holds(CONTAINER_OF(link, struct interned, link), data, size))
            return CONTAINER_OF(link, struct interned, link);
    struct interned *interned = memory_new(sizeof *interned + size + 1);
    interned->size = size;
    memcpy(interned->data, data, size);
    hash_table_add(&table, &interned->link, hash);
    return interned;
}

const void *intern(const void *data, size_t size)
{
    pthread_mutex_lock(&lock);
    struct interned **last = &last_by_size[size % COUNT_OF(last_by_size)];
    struct interned *interned = *last = holds(*last, data, size) ? *last : find_or_add(data, size);
    interned->references++;
    pthread_mutex_unlock(&lock);
    return interned->data;
}

void intern_release(const void *copy)
{
    if (!copy)
        return;
    struct interned *interned = CONTAINER_OF(copy, struct interned, data);

    pthread_mutex_lock(&lock);
    if (--interned->references == 0) {
        hash_table_remove(&table, &interned->link);
        last_by_size[interned->size % COUNT_OF(last_by_size)] = NULL;
        free(interned);
    }
    pthread_mutex_unlock(&lock);
}
