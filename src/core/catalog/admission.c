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

static bool reserve_filter(struct admission *admission, const char *owner, int64_t growth,
                           struct error *error)
{
    int64_t most = admission->broker->wiring.settings->limits_max_filter_bytes_per_user;

    if (growth <= 0)
        return true;
    admission->filter_usage = catalog_usage(&admission->broker->catalog, owner);
    admission->filter_growth = growth;
    int64_t held = atomic_fetch_add(&admission->filter_usage->filter_bytes, growth);
    return held + growth <= most || error_set(error, ERROR_QUOTA,
                                              "your large filters have %" PRId64
                                              " bytes, and limits.max_filter_bytes_per_user allows %" PRId64
                                              "; end some subscriptions first",
                                              held, most);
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
    good = good && full_evaluation_check_queries(&broker->catalog, compiled, owner, error) &&
           reserve_filter(admission, owner,
                          compiled_filter_charge(compiled) -
                              (previous ? compiled_filter_charge(previous->filter) : 0),
                          error);
    compiled_filter_unref(compiled);
    return good;
}

static bool reserve_quota(struct admission *admission, const json_t *record, struct error *error)
{
    struct catalog *catalog = &admission->broker->catalog;
    int64_t most = admission->broker->wiring.settings->limits_max_subscriptions_per_user;

    admission->reserved = catalog_usage(catalog, json_string_value(json_object_get(record, "owner")));
    catalog_read(catalog);
    size_t count = admission->reserved->resources + atomic_fetch_add(&admission->reserved->coming, 1);
    catalog_unlock(catalog);
    return (int64_t)count < most || error_set(error, ERROR_QUOTA,
                                              "you have %zu subscriptions, pull points and registrations, "
                                              "and limits.max_subscriptions_per_user "
                                              "allows %" PRId64 "; end some first",
                                              count, most);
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
    return check_policy(admission->broker, record, error) &&
           check_filter(admission, json_object_get(record, "filter"), record, NULL, error) &&
           check_size(admission->broker, record, NULL, error) && reserve_quota(admission, record, error);
}

bool admission_check_patch(struct admission *admission, json_t *patch, const struct resource *resource,
                           struct error *error)
{
    const json_t *filter = json_object_get(patch, "filter");

    return check_policy(admission->broker, patch, error) &&
           check_size(admission->broker, patch, resource, error) &&
           (!filter || check_filter(admission, filter, NULL, resource, error));
}

void admission_fini(struct admission *admission)
{
    if (admission->reserved)
        atomic_fetch_sub(&admission->reserved->coming, 1);
    if (admission->filter_usage)
        atomic_fetch_sub(&admission->filter_usage->filter_bytes, admission->filter_growth);
}
