/* A bounded memory of keys, for recognising a repeat without the disk. It holds their digests, so a key's
 * length costs nothing. Any thread. */
#pragma once

#include "base/list.h"
#include "base/map.h"

#include <pthread.h>
#include <stdbool.h>

struct recent_ids {
    pthread_mutex_t lock;
    struct map by_digest;
    struct list by_age; /* the oldest first, which is the order of expiry while all get the same time */
};

void recent_ids_init(struct recent_ids *recent);
void recent_ids_fini(struct recent_ids *recent);

/* Remembers `key` until `expires`, or until newer ones push it out. False if it was remembered already. */
bool recent_ids_claim(struct recent_ids *recent, const char *key, int64_t now, int64_t expires);
bool recent_ids_has(struct recent_ids *recent, const char *key, int64_t now);
