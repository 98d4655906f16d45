/* A bounded memory of keys, for recognising a repeated best-effort message without the disk. Any thread. */
#pragma once

#include "base/map.h"

#include <pthread.h>
#include <stdbool.h>

struct recent_ids {
    pthread_mutex_t lock;
    struct map generations[2]; /* the newer first; the older is forgotten when the newer is full */
};

void recent_ids_init(struct recent_ids *recent);
void recent_ids_fini(struct recent_ids *recent);

/* Remembers `key` until `expires`, or until newer ones push it out. False if it was remembered already. */
bool recent_ids_claim(struct recent_ids *recent, const char *key, int64_t now, int64_t expires);
