#include "net/http/pool.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    SWEEP_INTERVAL = 250 /* so that borrowed descriptors go back while nothing is sent */
};

struct http_pool_group {
    struct http_pool *pool;
    size_t references; /* callers, and idle connections */
    struct list idle;
    size_t key_size;
    char key[];
};

struct idle {
    struct list in_pool;
    struct list on_group;
    struct http_pool_group *group;
    struct stream *stream;
    int64_t expires;
};

struct http_pool_group *http_pool_group_ref(struct http_pool *pool, const void *key, size_t size)
{
    struct http_pool_group *group = map_get(&pool->groups, key, size);

    if (!group) {
        group = memory_new(sizeof *group + size);
        group->pool = pool;
        list_init(&group->idle);
        group->key_size = size;
        memcpy(group->key, key, size);
        map_put(&pool->groups, key, size, group);
    }
    group->references++;
    return group;
}

void http_pool_group_unref(struct http_pool_group *group)
{
    if (--group->references)
        return;
    map_remove(&group->pool->groups, group->key, group->key_size);
    free(group);
}

static struct stream *withdraw(struct idle *idle)
{
    struct stream *stream = idle->stream;

    list_remove(&idle->in_pool);
    list_remove(&idle->on_group);
    idle->group->pool->idle_count--;
    http_pool_group_unref(idle->group);
    free(idle);
    return stream;
}

static void on_received(void *owner, const char *data, size_t size)
{
    (void)data;
    (void)size;
    stream_close(withdraw(owner));
}

static void on_ended(void *owner, const char *problem)
{
    (void)problem;
    stream_close(withdraw(owner));
}

static bool is_overfull(const struct http_pool *pool)
{
    return (pool->idle_count - 1) * pool->limits.pool_count >= descriptor_idle_room(&pool->limits.shares);
}

static void close_until(struct http_pool *pool, int64_t time)
{
    LIST_EACH (link, &pool->idle) {
        struct idle *idle = CONTAINER_OF(link, struct idle, in_pool);

        if (idle->expires > time && !is_overfull(pool)) {
            timer_start(pool->loop, &pool->sweep, MIN(idle->expires - time, SWEEP_INTERVAL));
            return;
        }
        stream_close(withdraw(idle));
    }
}

static void on_sweep(struct timer *timer)
{
    struct http_pool *pool = CONTAINER_OF(timer, struct http_pool, sweep);

    close_until(pool, clock_steady(loop_clock(pool->loop)));
}

void http_pool_init(struct http_pool *pool, struct loop *loop, const struct http_pool_limits *limits)
{
    *pool = (struct http_pool){.loop = loop, .limits = *limits, .sweep.fire = on_sweep};
    list_init(&pool->idle);
}

void http_pool_fini(struct http_pool *pool)
{
    close_until(pool, TIME_NEVER);
    timer_stop(pool->loop, &pool->sweep);
    map_fini(&pool->groups, NULL);
}

struct stream *http_pool_group_get(struct http_pool_group *group)
{
    return list_empty(&group->idle) ? NULL
                                    : withdraw(CONTAINER_OF(group->idle.previous, struct idle, on_group));
}

void http_pool_group_put_take(struct http_pool_group *group, struct stream *stream)
{
    static const struct stream_handler handler = {.received = on_received, .ended = on_ended};
    struct http_pool *pool = group->pool;
    struct idle *idle = memory_resize(NULL, 1, sizeof *idle);

    idle->group = group;
    idle->stream = stream;
    idle->expires = clock_steady(loop_clock(pool->loop)) + pool->limits.lifetime;
    group->references++;
    list_append(&group->idle, &idle->on_group);
    list_append(&pool->idle, &idle->in_pool);
    stream_set_handler(stream, &handler, idle);
    pool->idle_count++;
    if (is_overfull(pool))
        stream_close(withdraw(CONTAINER_OF(pool->idle.next, struct idle, in_pool)));
    if (!timer_running(&pool->sweep))
        timer_start(pool->loop, &pool->sweep, MIN(pool->limits.lifetime, SWEEP_INTERVAL));
}
