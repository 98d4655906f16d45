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
static struct hash_table table; /* with the counts of references, under the lock */

static struct interned *find(const void *data, size_t size, uint32_t hash)
{
    HASH_EACH_WITH (link, &table, hash) {
        struct interned *interned = CONTAINER_OF(link, struct interned, link);

        if (interned->size == size && memcmp(interned->data, data, size) == 0)
            return interned;
    }
    return NULL;
}

const void *intern(const void *data, size_t size)
{
    uint32_t hash = hash_bytes(data, size);

    pthread_mutex_lock(&lock);
    struct interned *interned = find(data, size, hash);
    if (!interned) {
        interned = memory_new(sizeof *interned + size + 1);
        interned->size = size;
        memcpy(interned->data, data, size);
        hash_table_add(&table, &interned->link, hash);
    }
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
        free(interned);
    }
    pthread_mutex_unlock(&lock);
}
