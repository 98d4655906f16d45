#include "base/recent_ids.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_KEYS = 200000,
    FORGOTTEN_IN_STEP = 64
};

struct digest {
    unsigned char bytes[crypto_generichash_BYTES_MIN];
};

struct recent_id {
    struct list link;
    struct digest digest;
    int64_t expires;
};

void recent_ids_init(struct recent_ids *recent)
{
    *recent = (struct recent_ids){0};
    pthread_mutex_init(&recent->lock, NULL);
    list_init(&recent->by_age);
}

void recent_ids_fini(struct recent_ids *recent)
{
    map_fini(&recent->by_digest, free);
    pthread_mutex_destroy(&recent->lock);
}

static struct digest digest_of(const char *key)
{
    struct digest digest;

    crypto_generichash(digest.bytes, sizeof digest.bytes, (const unsigned char *)key, strlen(key), NULL, 0);
    return digest;
}

static void forget(struct recent_ids *recent, struct recent_id *id)
{
    list_remove(&id->link);
    free(map_remove(&recent->by_digest, &id->digest, sizeof id->digest));
}

static void forget_oldest(struct recent_ids *recent, int64_t now)
{
    int left = FORGOTTEN_IN_STEP;

    LIST_EACH (link, &recent->by_age) {
        struct recent_id *id = CONTAINER_OF(link, struct recent_id, link);

        if (!left-- || (id->expires > now && recent->by_digest.count <= MOST_KEYS))
            return;
        forget(recent, id);
    }
}

bool recent_ids_claim(struct recent_ids *recent, const char *key, int64_t now, int64_t expires)
{
    struct digest digest = digest_of(key);

    pthread_mutex_lock(&recent->lock);
    struct recent_id *id = map_get(&recent->by_digest, &digest, sizeof digest);
    bool fresh = !id || id->expires <= now;
    if (fresh) {
        if (id)
            forget(recent, id);
        id = memory_new(sizeof *id);
        *id = (struct recent_id){.digest = digest, .expires = expires};
        map_put(&recent->by_digest, &digest, sizeof digest, id);
        list_append(&recent->by_age, &id->link);
        forget_oldest(recent, now);
    }
    pthread_mutex_unlock(&recent->lock);
    return fresh;
}

bool recent_ids_has(struct recent_ids *recent, const char *key, int64_t now)
{
    struct digest digest = digest_of(key);

    pthread_mutex_lock(&recent->lock);
    const struct recent_id *id = map_get(&recent->by_digest, &digest, sizeof digest);
    bool known = id && id->expires > now;
    pthread_mutex_unlock(&recent->lock);
    return known;
}
