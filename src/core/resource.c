#include "core/resource.h"

#include "base/authority.h"
#include "base/memory.h"
#include "base/text.h"
#include "core/catalog/compiled_filter.h"
#include "core/catalog/intern.h"
#include "core/catalog/resource_state.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static const char *const record_kinds[] = {"subscription", "pull_point", "registration"};

const char *resource_record_kind(enum resource_kind kind)
{
    return record_kinds[kind];
}

enum resource_kind resource_kind_of(const char *record_kind)
{
    enum resource_kind kind = RESOURCE_SUBSCRIPTION;

    while (kind < RESOURCE_KINDS && strcmp(record_kinds[kind], record_kind) != 0)
        kind++;
    return kind;
}

atomic_uchar *resource_sink_memo(const struct resource *resource)
{
    return &resource->state->sink_memo;
}

const char *resource_declared_name(const struct resource *resource)
{
    const char *owner = resource->owner;

    return owner && text_starts(owner, DECLARED_OWNER) ? owner + strlen(DECLARED_OWNER) : NULL;
}

const char *resource_noun(enum resource_kind kind)
{
    return kind == RESOURCE_PULL_POINT ? "pull point" : record_kinds[kind];
}

struct resource *resource_ref(struct resource *resource)
{
    atomic_fetch_add_explicit(&resource->references, 1, memory_order_relaxed);
    return resource;
}

void resource_unref(struct resource *resource)
{
    if (!resource || atomic_fetch_sub_explicit(&resource->references, 1, memory_order_acq_rel) != 1)
        return;
    compiled_filter_unref(resource->filter);
    resource_state_unref(resource->state);
    intern_release(resource->policy);
    intern_release(resource->outline);
    free(resource);
}

json_t *resource_unknown_prefixes(const struct resource *resource)
{
    json_t *set = json_object();

    compiled_filter_find_literal_topics(resource->filter, set);
    json_t *prefixes = json_object_size(set) ? json_array() : NULL;
    for (void *each = json_object_iter(set); each; each = json_object_iter_next(set, each))
        json_array_append_new(prefixes, json_string(json_object_iter_key(each)));
    json_decref(set);
    return prefixes;
}

char *destination_key(const char *url)
{
    struct authority found;

    if (!authority_find(&found, url))
        return text_duplicate(url);

    char *key =
        text_format("%.*s%.*s", (int)(found.login - url), url, (int)(found.end - found.host), found.host);
    for (char *letter = key; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return key;
}
