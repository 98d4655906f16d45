#include "core/resource.h"

#include "base/authority.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "core/catalog/compiled_filter.h"
#include "core/catalog/record_packing.h"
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

const char *drop_reason_name(enum drop_reason reason)
{
    static const char *const names[DROP_REASONS] = {
        "expired",     "queue_full",       "best_effort",        "paused",
        "dead_letter", "filter_suspended", "subscription_ended", "damaged",
    };

    return names[reason];
}

const char *health_name(enum health health)
{
    static const char *const names[] = {"ok", "retrying", "unreachable", "refusing"};

    return names[health];
}

struct resource_state *resource_state_ref(struct resource_state *state)
{
    atomic_fetch_add(&state->references, 1);
    return state;
}

void resource_state_unref(struct resource_state *state)
{
    if (!state || atomic_fetch_sub(&state->references, 1) != 1)
        return;
    free(state->last_error);
    free(state);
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
    free(resource->owner);
    free(resource->consumer);
    free(resource->sink);
    free(resource->pull_point);
    free(resource->record);
    free(resource);
}

json_t *resource_record(const struct resource *resource)
{
    char *text = record_unpack(resource->record);
    json_t *record = json_loads(text, 0, NULL);

    free(text);
    /* The change that set the filter, or began the replay, could not know its own position. */
    if (resource->filter_since)
        json_object_set_new(record, "filter_since", json_integer((json_int_t)resource->filter_since));
    if (resource->replay_until)
        json_object_set_new(json_object_get(record, "replay"), "until",
                            json_integer((json_int_t)resource->replay_until));
    return record ? record : json_object();
}

json_t *resource_form(const struct resource *resource)
{
    /* In a string these quotation marks would be escaped, and no other object has such a member. */
    static const char start[] = "\"form\":{";
    char *text = record_unpack(resource->record);
    const char *member = strstr(text, start);
    json_t *record = member ? NULL : json_loads(text, 0, NULL); /* perhaps laid out by hand */
    json_t *form = member ? json_loads(member + sizeof start - 2, JSON_DISABLE_EOF_CHECK, NULL)
                          : json_incref(json_object_get(record, "form"));

    json_decref(record);
    free(text);
    return form;
}

static bool find_literal_topics(const struct resource *resource, json_t *prefixes)
{
    bool found = false;

    for (size_t i = 0; i < resource->filter->topic_count; i++)
        found |= topic_expression_is_literal(resource->filter->topics[i], prefixes);
    return found;
}

bool resource_has_literal_topics(const struct resource *resource)
{
    return find_literal_topics(resource, NULL);
}

json_t *resource_unknown_prefixes(const struct resource *resource)
{
    json_t *set = json_object();

    find_literal_topics(resource, set);
    json_t *prefixes = json_object_size(set) ? json_array() : NULL;
    for (void *each = json_object_iter(set); each; each = json_object_iter_next(set, each))
        json_array_append_new(prefixes, json_string(json_object_iter_key(each)));
    json_decref(set);
    return prefixes;
}

static char *copy_text(const json_t *record, const char *member)
{
    return text_duplicate(json_string_value(json_object_get(record, member)));
}

static int64_t number(const json_t *record, const char *member)
{
    return json_integer_value(json_object_get(record, member));
}

static bool has_same_filter(const struct resource *previous, const json_t *filter)
{
    json_t *record = resource_record(previous);
    const json_t *old = json_object_get(record, "filter");
    bool same = old == filter || json_equal(old, filter);

    json_decref(record);
    return same;
}

static struct compiled_filter *read_filter(const struct resource *resource, const json_t *filter,
                                           const struct resource *previous)
{
    struct error error;

    if (previous && has_same_filter(previous, filter))
        return compiled_filter_ref(previous->filter);
    struct compiled_filter *compiled = compiled_filter_new(filter, NULL, &error);
    if (compiled)
        return compiled;
    log_error("%s %.8s matches nothing, since its stored filter cannot be read: %s",
              resource_noun(resource->kind), resource->id, error.text);
    return compiled_filter_broken();
}

static void read_policy(struct resource *resource, const json_t *record, const struct settings *settings)
{
    struct qos_policy defaults = {0};

    qos_policy_from_json(&resource->policy, json_object_get(record, "policy"), NULL);
    qos_policy_from_json(&defaults, json_object_get(record, "defaults"), NULL);
    qos_policy_inherit(&resource->policy, &defaults);
    resource->batch_asked = resource->policy.max_batch != 0;
    qos_policy_complete(&resource->policy, settings);
}

struct resource *resource_decode(enum resource_kind kind, const char *id, const char *text, uint64_t version,
                                 const struct resource *previous, const struct settings *settings)
{
    struct resource *resource = memory_new(sizeof *resource);

    resource->kind = kind;
    text_copy(resource->id, sizeof resource->id, id);
    resource->record = record_pack(text);
    resource->version = version;
    atomic_init(&resource->references, 1);

    json_t *record = resource_record(resource);
    resource->owner = copy_text(record, "owner");
    resource->consumer = copy_text(record, "consumer");
    resource->sink = copy_text(record, "sink");
    resource->pull_point = copy_text(record, "pull_point");
    resource->created = number(record, "created");
    resource->expires =
        json_is_integer(json_object_get(record, "expires")) ? number(record, "expires") : TIME_NEVER;
    resource->queue = (uint64_t)number(record, "queue");
    resource->paused_at = (uint64_t)number(record, "paused_at");
    resource->filter_since = (uint64_t)number(record, "filter_since");
    if (!resource->filter_since && json_object_get(record, "former_filters"))
        resource->filter_since = version;
    const json_t *replay = json_object_get(record, "replay");
    if (replay)
        resource->replay_until =
            json_object_get(replay, "until") ? (uint64_t)number(replay, "until") : version;
    resource->paused = json_is_true(json_object_get(record, "paused"));
    resource->suspended = json_is_true(json_object_get(record, "suspended"));
    resource->ended = json_is_true(json_object_get(record, "ended"));
    resource->single = json_is_true(json_object_get(record, "single"));
    resource->local = json_is_true(json_object_get(record, "local"));
    resource->one_copy = json_is_true(json_object_get(record, "one_copy"));
    resource->ends_quietly = json_is_true(json_object_get(record, "ends_quietly"));
    resource->idle_timeout = (int32_t)number(record, "idle_timeout");
    resource->sampling = json_is_true(json_object_get(record, "sampling"));
    resource->on_demand = json_is_true(json_object_get(json_object_get(record, "form"), "demand"));
    const json_t *handler = json_object_get(record, "handler");
    resource->handler = (struct handler_role){(int32_t)number(handler, "rank"), json_is_object(handler),
                                              json_is_true(json_object_get(handler, "in_front")),
                                              json_is_true(json_object_get(handler, "retired"))};
    read_policy(resource, record, settings);
    resource->filter = read_filter(resource, json_object_get(record, "filter"), previous);
    resource->state = resource_state_ref(previous ? previous->state : memory_new(sizeof *resource->state));
    json_decref(record);
    return resource;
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
