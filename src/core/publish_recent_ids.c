#include "core/publish_recent_ids.h"

#include "base/memory.h"

#include <stdlib.h>

enum {
    KEYS_IN_GENERATION = 100000
};

void recent_ids_init(struct recent_ids *recent)
{
    *recent = (struct recent_ids){0};
    pthread_mutex_init(&recent->lock, NULL);
}

void recent_ids_fini(struct recent_ids *recent)
{
    for (size_t i = 0; i < COUNT_OF(recent->generations); i++)
        map_fini(&recent->generations[i], free);
    pthread_mutex_destroy(&recent->lock);
}

bool recent_ids_claim(struct recent_ids *recent, const char *key, int64_t now, int64_t expires)
{
    bool fresh = true;

    pthread_mutex_lock(&recent->lock);
    for (size_t i = 0; i < COUNT_OF(recent->generations); i++) {
        const int64_t *until = map_get_text(&recent->generations[i], key);

        fresh = fresh && (!until || *until <= now);
    }
    if (fresh && recent->generations[0].count >= KEYS_IN_GENERATION) {
        map_fini(&recent->generations[1], free);
        recent->generations[1] = recent->generations[0];
        recent->generations[0] = (struct map){0};
    }
    if (fresh)
        free(map_put_text(&recent->generations[0], key, memory_copy(&expires, sizeof expires)));
    pthread_mutex_unlock(&recent->lock);
    return fresh;
}
