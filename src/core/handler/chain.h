/* The handlers of the catalog in their order, and which of them a message goes to.
 *
 * A handler is a subscription that is filed here instead of in a router. Needs the catalog's lock. */
#pragma once

#include "core/message.h"
#include "core/resource.h"

struct topic_tree;

/* Zero-initialise it. */
struct handler_chain {
    struct resource **handlers; /* by rank; borrowed from the catalog */
    size_t count;
};

/* Files a handler in place of `previous`. Either may be NULL. A retired one is left out. */
void handler_chain_replace(struct handler_chain *chain, const struct resource *previous,
                           struct resource *handler);
void handler_chain_fini(struct handler_chain *chain);

struct handler_routing {
    const struct topic_tree *tree;
    const struct message *message; /* sealed */
    const char *recipient;         /* the id of the one subscription that it is for, or NULL */
    void (*visit)(struct handler_routing *routing, const struct resource *handler);
};

/* Visits the handlers that the message goes to now. If the last stands in front of the topic, then no reader
 * may have the message, and the result is the copy of it to store and to queue. Otherwise NULL. */
struct message *handler_chain_route(const struct handler_chain *chain, struct handler_routing *routing);

/* The first handler that stands in front of the topic, which may be NULL; or NULL. */
const struct resource *handler_chain_first_in_front(const struct handler_chain *chain,
                                                    const struct topic_tree *tree, const char *topic);

/* Whether the readers of a message in the handler's queue have yet to get it. */
bool handler_holds(const struct resource *handler, const struct message *message);
