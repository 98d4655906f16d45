/* The cache holds no reference: a message is in it until the last queue lets go, and is charged once, to the
 * share of the queue that read it first. Four rules keep consumers that hang from starving the others:
 *
 *   - a message that is in memory costs nothing more;
 *   - each read may take FREE_BYTES outside the budget, so small messages always flow;
 *   - a consumer that has failed reads from the other half of the budget than those that answer;
 *   - those who lack room get it in the order in which they asked.
 *
 * A share has room while it is not used up, so it can be exceeded by one message, and any message fits. Only
 * the first half of a share is for reading ahead. */
#include "core/delivery/message_cache.h"

#include "base/map.h"

#include <assert.h>
#include <pthread.h>
#include <stdlib.h>

enum {
    FREE_BYTES = 8192,
    BYTES_BESIDE_PAYLOAD = 512, /* an estimate, until the message has been read */
};

struct cached {
    struct message_watcher watcher;
    struct message_cache *cache;
    struct message *message;
    uint64_t position;
    struct cache_grant charge;
};

struct message_cache {
    const struct settings *settings;
    struct metrics *metrics;
    atomic_size_t waiting;

    pthread_mutex_t lock;
    struct map messages; /* position -> struct cached */
    size_t count;        /* also of those that are being freed, and have been replaced in the map */
    size_t used[CACHE_SHARES];
    struct list lines[CACHE_SHARES];
    bool released;
};

struct message_cache *message_cache_new(const struct settings *settings, struct metrics *metrics)
{
    struct message_cache *cache = memory_new(sizeof *cache);

    cache->settings = settings;
    cache->metrics = metrics;
    pthread_mutex_init(&cache->lock, NULL);
    for (size_t share = 0; share < CACHE_SHARES; share++)
        list_init(&cache->lines[share]);
    return cache;
}

static void unlock_or_free(struct message_cache *cache)
{
    bool unused = cache->released && cache->count == 0;

    pthread_mutex_unlock(&cache->lock);
    if (!unused)
        return;
    map_fini(&cache->messages, NULL);
    pthread_mutex_destroy(&cache->lock);
    free(cache);
}

void message_cache_release(struct message_cache *cache)
{
    pthread_mutex_lock(&cache->lock);
    assert(cache->waiting == 0);
    cache->released = true;
    unlock_or_free(cache);
}

static size_t share_size(const struct message_cache *cache)
{
    return (size_t)cache->settings->delivery_backlog_memory / CACHE_SHARES;
}

static size_t cost_of(const struct store_row *row)
{
    return (size_t)row->size + BYTES_BESIDE_PAYLOAD;
}

static void count_waiting(struct message_cache *cache, int change)
{
    cache->waiting += (size_t)change;
    metrics_add(cache->metrics, METRIC_READ_BACK_WAITING, change);
}

static bool has_message(const struct message_cache *cache, uint64_t position)
{
    return map_get(&cache->messages, &position, sizeof position) != NULL;
}

static void serve_line(struct message_cache *cache, enum cache_share share)
{
    LIST_EACH (link, &cache->lines[share]) {
        struct cache_request *request = CONTAINER_OF(link, struct cache_request, link);

        if (has_message(cache, request->position))
            request->grant.bytes = 0;
        else if (cache->used[share] >= share_size(cache))
            return;
        cache->used[share] += request->grant.bytes;
        request->granted = true;
        list_remove(link);
        count_waiting(cache, -1);
    }
}

bool message_cache_request(struct message_cache *cache, struct cache_request *request,
                           const struct store_row *row, enum cache_share share)
{
    *request = (struct cache_request){.position = row->position, .grant.share = share, .granted = true};
    if (cost_of(row) <= FREE_BYTES)
        return true;
    pthread_mutex_lock(&cache->lock);
    if (!has_message(cache, row->position)) {
        request->granted = false;
        request->grant.bytes = cost_of(row);
        list_append(&cache->lines[share], &request->link);
        count_waiting(cache, 1);
        serve_line(cache, share);
    }
    bool granted = request->granted;
    pthread_mutex_unlock(&cache->lock);
    return granted;
}

bool message_cache_is_granted(struct message_cache *cache, const struct cache_request *request)
{
    pthread_mutex_lock(&cache->lock);
    serve_line(cache, request->grant.share);
    bool granted = request->granted;
    pthread_mutex_unlock(&cache->lock);
    return granted;
}

struct cache_grant message_cache_withdraw(struct message_cache *cache, struct cache_request *request)
{
    pthread_mutex_lock(&cache->lock);
    struct cache_grant grant = request->grant;
    if (!request->granted) {
        list_remove(&request->link);
        count_waiting(cache, -1);
        grant.bytes = 0;
    }
    pthread_mutex_unlock(&cache->lock);
    return grant;
}

void message_cache_return(struct message_cache *cache, struct cache_grant grant)
{
    if (!grant.bytes)
        return;
    pthread_mutex_lock(&cache->lock);
    assert(cache->used[grant.share] >= grant.bytes);
    cache->used[grant.share] -= grant.bytes;
    pthread_mutex_unlock(&cache->lock);
}

bool message_cache_is_short(const struct message_cache *cache)
{
    return cache->waiting > 0;
}

size_t message_cache_choose(struct message_cache *cache, struct cache_grant grant,
                            const struct store_row *rows, size_t count, struct message **found, bool *charged)
{
    size_t free_bytes = FREE_BYTES;
    size_t chosen = 0;

    pthread_mutex_lock(&cache->lock);
    size_t used = cache->used[grant.share] - grant.bytes;
    size_t room = list_empty(&cache->lines[grant.share]) ? share_size(cache) : 0;
    for (bool is_first = true; chosen < count; chosen++) {
        const struct store_row *row = &rows[chosen];
        const struct cached *cached = map_get(&cache->messages, &row->position, sizeof row->position);

        found[chosen] = cached ? message_ref_unless_freed(cached->message) : NULL;
        if (found[chosen])
            continue;
        charged[chosen] = cost_of(row) > free_bytes;
        if (!charged[chosen])
            free_bytes -= cost_of(row);
        else if (is_first ? grant.bytes || used < room : used + cost_of(row) <= room / 2)
            used += cost_of(row);
        else
            break;
        is_first = false;
    }
    pthread_mutex_unlock(&cache->lock);
    return chosen;
}

static void on_freed(struct message_watcher *watcher)
{
    struct cached *cached = CONTAINER_OF(watcher, struct cached, watcher);
    struct message_cache *cache = cached->cache;

    pthread_mutex_lock(&cache->lock);
    if (map_get(&cache->messages, &cached->position, sizeof cached->position) == cached)
        map_remove(&cache->messages, &cached->position, sizeof cached->position);
    cache->used[cached->charge.share] -= cached->charge.bytes;
    cache->count--;
    if (!cache->released)
        metrics_add(cache->metrics, METRIC_READ_BACK_BYTES, -(int64_t)cached->message->stored_size);
    unlock_or_free(cache);
    free(cached);
}

void message_cache_add(struct message_cache *cache, struct message *message, uint64_t position,
                       enum cache_share share, bool charged)
{
    struct cached *cached = memory_new(sizeof *cached);

    *cached = (struct cached){
        {on_freed}, cache, message, position, {share, charged ? sizeof *message + message->stored_size : 0}};
    message->watcher = &cached->watcher;
    pthread_mutex_lock(&cache->lock);
    map_put(&cache->messages, &position, sizeof position, cached);
    cache->used[share] += cached->charge.bytes;
    cache->count++;
    metrics_add(cache->metrics, METRIC_READ_BACK_BYTES, (int64_t)message->stored_size);
    pthread_mutex_unlock(&cache->lock);
}
