/* One loop's unused outbound connections, by destination. The newest is reused first, and the oldest closed
 * first. A connection that the peer closes, or speaks on, leaves at once. */
#pragma once

#include "base/descriptors.h"
#include "base/list.h"
#include "base/map.h"
#include "net/stream.h"

struct http_pool_limits {
    struct descriptor_shares shares;
    int64_t pool_count; /* they divide the room evenly */
    int64_t lifetime;
};

struct http_pool {
    struct loop *loop;
    struct http_pool_limits limits;
    struct map groups;
    struct list idle; /* the oldest first */
    int64_t idle_count;
    struct timer sweep;
};

/* The connections to one destination. */
struct http_pool_group;

void http_pool_init(struct http_pool *pool, struct loop *loop, const struct http_pool_limits *limits);
void http_pool_fini(struct http_pool *pool); /* with no group held */

/* Calls with the same `key` may share connections. */
struct http_pool_group *http_pool_group_ref(struct http_pool *pool, const void *key, size_t size);
void http_pool_group_unref(struct http_pool_group *group);

/* NULL when it has none. The caller gives the stream a handler. */
struct stream *http_pool_group_get(struct http_pool_group *group);
void http_pool_group_put_take(struct http_pool_group *group, struct stream *stream);
