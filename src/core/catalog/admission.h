/* Whether a resource may be made or changed: its policy, its filter, its size, and its owner's quotas.
 *
 * Requests that wait for the same commit count against each other, so a check reserves what it allows. */
#pragma once

#include "core/resource.h"

struct broker;
struct usage;

/* Set `broker`, and zero the rest. */
struct admission {
    struct broker *broker;
    struct usage *reserved; /* of a creation */
    struct usage *filter_usage;
    int64_t filter_growth;
};

/* Also notes the defaults of the resource's topic in `record`. */
bool admission_check_record(struct admission *admission, json_t *record, struct error *error);
bool admission_check_patch(struct admission *admission, json_t *patch, const struct resource *resource,
                           struct error *error);

/* Gives back what was reserved, once the change is in the catalog or has failed. */
void admission_fini(struct admission *admission);
