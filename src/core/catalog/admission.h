/* Whether a resource may be made or changed: its policy, its filter, its size, and its owner's quotas.
 *
 * Requests that wait for the same commit count against each other, so a check reserves what it allows. */
#pragma once

#include "core/catalog/resource_state.h"

struct broker;

/* Set the first three, and zero the rest. */
struct admission {
    struct broker *broker;
    enum resource_kind kind;
    const char *id;

    struct quota_use outcome; /* what the change makes the resource count; a patch counts no resource */
    bool id_was_taken;        /* of a creation: by another resource, which may end first */
    struct usage *usage;      /* NULL while nothing is reserved */
    struct list link;         /* in its reservations */
};

/* Also notes the defaults of the resource's topic in `record`. */
bool admission_check_record(struct admission *admission, json_t *record, struct error *error);
bool admission_check_patch(struct admission *admission, json_t *patch, const struct resource *resource,
                           struct error *error);

/* Gives back what was reserved, once the change is in the catalog or has failed. */
void admission_fini(struct admission *admission);
