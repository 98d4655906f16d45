/* Finds whether a user has registered for a topic, without a walk over the registrations.
 * Any number of threads may search at once, while none adds or removes. */
#pragma once

#include "base/map.h"
#include "core/resource.h"
#include "topic/tree.h"

/* Zero-initialise it. */
struct registration_index {
    struct map owners;
    struct map places; /* by the id of a registration */
};

struct registration_search {
    const struct topic_tree *tree;
    const char *owner;
    const char *topic; /* not an alias; NULL for a message without one */
    int64_t now;

    /* Results. */
    bool found;
    struct resource **queries; /* if not: references to registrations that have a query, for free() */
    size_t query_count;
};

void registration_index_fini(struct registration_index *index); /* once it is empty */

/* It borrows the registration until that is removed. One without an owner is left out. */
void registration_index_add(struct registration_index *index, struct resource *registration);
void registration_index_remove(struct registration_index *index, const struct resource *registration);

void registration_index_search(const struct registration_index *index, struct registration_search *search);
