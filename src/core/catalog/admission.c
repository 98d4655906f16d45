#include "core/catalog/admission.h"

#include "core/broker_private.h"
#include "core/catalog/full_evaluation.h"

#include <inttypes.h>
#include <string.h>

static bool check_policy(const struct broker *broker, const json_t *record, struct error *error)
{
    struct qos_policy policy = {0};
    json_t *asked = json_object_get(record, "policy");

    if (asked && !json_is_object(asked) && !json_is_null(asked))
        return error_set(error, ERROR_POLICY_UNSUPPORTED, "a policy is an object of names and values");
    return qos_policy_from_json(&policy, asked, error) &&
           qos_policy_check(&policy, broker->wiring.settings, error);
}

/* For the new resource that `record` describes, where it also notes the defaults of its topic; or else for a
 * change to `previous`. */
static bool check_filter(struct admission *admission, const json_t *filter, json_t *record,
                         const struct resource *previous, struct error *error)
{
    struct broker *broker = admission->broker;
    const char *owner = previous ? previous->owner : json_string_value(json_object_get(record, "owner"));
    struct compiled_filter *compiled =
        compiled_filter_new(json_is_null(filter) ? NULL : filter, broker->wiring.settings, error);

    if (!compiled)
        return false;
    catalog_read(&broker->catalog);
    const struct topic_definitions *definitions = broker->catalog.definitions;
    bool good = compiled_filter_check(compiled, definitions->tree, definitions->types, error);
    const struct qos_policy *defaults =
        record && compiled->topic_count ? topic_definitions_policy(definitions, compiled->topics[0]) : NULL;
    if (defaults)
        json_object_set_new(record, "defaults", qos_policy_to_json(defaults));
    catalog_unlock(&broker->catalog);
    if (good && previous && previous->replay_until && compiled->precondition)
        good = error_set(error, ERROR_PRECONDITION,
                         "a precondition cannot be judged for the past; add it once the replay is over");
    good = good && full_evaluation_check_queries(&broker->catalog, compiled, owner, error);
    admission->outcome.filter_bytes = compiled_filter_charge(compiled);
    compiled_filter_unref(compiled);
    return good;
}

static const struct resource *current_of(const struct admission *admission)
{
    return catalog_get(&admission->broker->catalog, admission->kind, admission->id);
}

/* What it would still add to its owner's usage: nothing, once the change is in the catalog. */
static struct quota_use growth_of(const struct admission *admission)
{
    const struct resource *current = admission->id_was_taken ? NULL : current_of(admission);
    int64_t bytes = admission->outcome.filter_bytes - (current ? compiled_filter_charge(current->filter) : 0);

    return (struct quota_use){current ? 0 : admission->outcome.resources, bytes > 0 ? bytes : 0};
}

static struct quota_use sum(struct quota_use left, struct quota_use right)
{
    return (struct quota_use){left.resources + right.resources, left.filter_bytes + right.filter_bytes};
}

static bool check_quotas(const struct admission *admission, struct quota_use held, struct error *error)
{
    const struct settings *settings = admission->broker->wiring.settings;
    struct quota_use growth = growth_of(admission);
    struct quota_use after = sum(held, growth);

    if (growth.filter_bytes && after.filter_bytes > settings->limits_max_filter_bytes_per_user)
        return error_set(error, ERROR_QUOTA,
                         "your large filters have %" PRId64
                         " bytes, and limits.max_filter_bytes_per_user allows %" PRId64
                         "; end some subscriptions first",
                         held.filter_bytes, settings->limits_max_filter_bytes_per_user);
    if (growth.resources && after.resources > settings->limits_max_subscriptions_per_user)
        return error_set(error, ERROR_QUOTA,
                         "you have %" PRId64 " subscriptions, pull points and registrations, "
                         "and limits.max_subscriptions_per_user allows %" PRId64 "; end some first",
                         held.resources, settings->limits_max_subscriptions_per_user);
    return true;
}

/* The running total counts each reservation in full, even once its change is in the catalog. That is enough
 * to grant, but a refusal needs the exact total. */
static bool fits(const struct admission *admission, const struct usage *usage, struct error *error)
{
    struct quota_use held = usage->held;

    if (check_quotas(admission, sum(held, usage->reserved), NULL))
        return true;
    LIST_EACH (link, &usage->reservations)
        held = sum(held, growth_of(CONTAINER_OF(link, struct admission, link)));
    return check_quotas(admission, held, error);
}

static bool reserve(struct admission *admission, const char *owner, struct error *error)
{
    struct catalog *catalog = &admission->broker->catalog;
    struct usage *usage = catalog_usage(catalog, owner);

    catalog_read(catalog);
    admission->id_was_taken = admission->outcome.resources && current_of(admission);
    pthread_mutex_lock(&catalog->reservations_lock);
    if (fits(admission, usage, error)) {
        admission->usage = usage;
        usage->reserved = sum(usage->reserved, admission->outcome);
        list_append(&usage->reservations, &admission->link);
    }
    pthread_mutex_unlock(&catalog->reservations_lock);
    catalog_unlock(catalog);
    return admission->usage != NULL;
}

static int64_t size_of(const json_t *value)
{
    return value ? (int64_t)json_dumpb(value, NULL, 0, JSON_COMPACT | JSON_ENCODE_ANY) : 0;
}

/* `members` are a whole record, or what a patch puts in place of the same members of `previous`. What does
 * not grow passes, so a resource that is over the limits can still be renewed, paused and changed. */
static bool check_size(struct broker *broker, json_t *members, const struct resource *previous,
                       struct error *error)
{
    const struct settings *settings = broker->wiring.settings;
    const json_t *filter = json_object_get(members, "filter");
    const json_t *form = json_object_get(members, "form");

    if (previous && !filter && !form)
        return true;
    json_t *before = previous ? resource_record(previous) : NULL;
    int64_t filter_growth = filter ? size_of(filter) - size_of(json_object_get(before, "filter")) : 0;
    int64_t size = previous ? size_of(form) : size_of(members) - size_of(filter);
    int64_t growth = form || !previous ? size - size_of(json_object_get(before, "form")) : 0;
    const char *owner = previous ? previous->owner : json_string_value(json_object_get(members, "owner"));
    int64_t held = catalog_usage(&broker->catalog, owner)->record_bytes;

    json_decref(before);
    if (growth > 0 && size > settings->limits_max_record_size)
        return error_set(error, ERROR_TOO_LARGE,
                         "its addresses, reference parameters and the like come to %" PRId64
                         " bytes, and limits.max_record_size allows %" PRId64,
                         size, settings->limits_max_record_size);
    growth += filter_growth;
    if (growth > 0 && held + growth > settings->limits_max_record_bytes_per_user)
        return error_set(error, ERROR_QUOTA,
                         "your subscriptions, pull points and registrations come to %" PRId64
                         " bytes, and limits.max_record_bytes_per_user allows %" PRId64 "; end some first",
                         held, settings->limits_max_record_bytes_per_user);
    return true;
}

bool admission_check_record(struct admission *admission, json_t *record, struct error *error)
{
    admission->outcome.resources = 1;
    return check_policy(admission->broker, record, error) &&
           check_filter(admission, json_object_get(record, "filter"), record, NULL, error) &&
           check_size(admission->broker, record, NULL, error) &&
           reserve(admission, json_string_value(json_object_get(record, "owner")), error);
}

bool admission_check_patch(struct admission *admission, json_t *patch, const struct resource *resource,
                           struct error *error)
{
    const json_t *filter = json_object_get(patch, "filter");

    return check_policy(admission->broker, patch, error) &&
           check_size(admission->broker, patch, resource, error) &&
           (!filter || (check_filter(admission, filter, NULL, resource, error) &&
                        reserve(admission, resource->owner, error)));
}

void admission_fini(struct admission *admission)
{
    struct usage *usage = admission->usage;

    if (!usage)
        return;
    pthread_mutex_lock(&admission->broker->catalog.reservations_lock);
    list_remove(&admission->link);
    usage->reserved.resources -= admission->outcome.resources;
    usage->reserved.filter_bytes -= admission->outcome.filter_bytes;
    pthread_mutex_unlock(&admission->broker->catalog.reservations_lock);
}
