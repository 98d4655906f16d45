/* Looks up host names for one loop, off its thread. All who ask for a name meanwhile share one look-up. */
#pragma once

#include "base/list.h"
#include "base/loop.h"
#include "base/map.h"
#include "net/address.h"

/* Zero-initialise it and set `loop`. */
struct resolver {
    struct loop *loop;
    struct map lookups;
};

/* Embed it in your own struct. To withdraw it, list_remove() its link. */
struct resolver_query {
    struct list link;

    /* Never inside resolver_ask(). With no addresses, `problem` says why. Both are borrowed. */
    void (*answer)(struct resolver_query *query, const struct address *addresses, size_t count,
                   const char *problem);
};

/* With no query waiting. */
void resolver_fini(struct resolver *resolver);

/* False when the look-up cannot start. */
bool resolver_ask(struct resolver *resolver, const char *host, struct resolver_query *query);
