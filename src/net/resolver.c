#include "net/resolver.h"

#include "base/text.h"
#include "net/reactor.h"

#include <stdlib.h>
#include <uv.h>

enum {
    MOST_ADDRESSES = 32
};

struct lookup {
    uv_getaddrinfo_t request;
    struct resolver *resolver; /* NULL once that is gone */
    struct list queries;
    char host[ADDRESS_HOST_SIZE];
};

static void on_resolved(uv_getaddrinfo_t *request, int status, struct addrinfo *found)
{
    struct lookup *lookup = CONTAINER_OF(request, struct lookup, request);
    struct address addresses[MOST_ADDRESSES];
    size_t count = 0;

    for (const struct addrinfo *entry = found; entry && count < MOST_ADDRESSES; entry = entry->ai_next)
        if (entry->ai_family == AF_INET || entry->ai_family == AF_INET6)
            addresses[count++] = address_from_socket(entry->ai_addr);
    uv_freeaddrinfo(found);
    if (lookup->resolver)
        map_remove_text(&lookup->resolver->lookups, lookup->host);
    while (!list_empty(&lookup->queries)) {
        struct resolver_query *query = CONTAINER_OF(lookup->queries.next, struct resolver_query, link);

        list_remove(&query->link);
        query->answer(query, addresses, count, uv_strerror(status ? status : UV_EAI_NODATA));
    }
    free(lookup);
}

bool resolver_ask(struct resolver *resolver, const char *host, struct resolver_query *query)
{
    static const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    struct lookup *lookup = map_get_text(&resolver->lookups, host);

    if (!lookup) {
        lookup = memory_new(sizeof *lookup);
        if (uv_getaddrinfo(reactor_uv_loop(resolver->loop), &lookup->request, on_resolved, host, NULL,
                           &hints)) {
            free(lookup);
            return false;
        }
        lookup->resolver = resolver;
        list_init(&lookup->queries);
        text_copy(lookup->host, sizeof lookup->host, host);
        map_put_text(&resolver->lookups, lookup->host, lookup);
    }
    list_append(&lookup->queries, &query->link);
    return true;
}

/* libuv calls back even when cancelled, and that frees the look-up. */
static void abandon(void *value)
{
    struct lookup *lookup = value;

    lookup->resolver = NULL;
    uv_cancel((uv_req_t *)&lookup->request);
}

void resolver_fini(struct resolver *resolver)
{
    map_fini(&resolver->lookups, abandon);
}
