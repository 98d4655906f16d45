#include "core/manage.h"

#include "base/text.h"
#include "core/broker_private.h"
#include "core/catalog/admission.h"
#include "core/catalog/apply.h"
#include "core/catalog/compiled_filter.h"
#include "core/handler/receipts.h"
#include "core/records.h"

#include <stdlib.h>
#include <string.h>

/* One change to one resource, until the store has answered. */
struct change {
    struct store_op op;
    struct store_record records[2]; /* its own; and, to make or end a declared one, its RECORD_DECLARED */
    struct broker *broker;
    enum resource_kind kind;
    char id[RANDOM_ID_SIZE];
    struct completion *completion;
    struct resource **result;
    struct admission admission;
    json_t *patch;          /* of an update: applied again if another change came between */
    struct resource *ended; /* of a removal that is to be announced */
    enum end_reason reason;
    bool insists;    /* on the removal, even if another change came between */
    json_t *joining; /* the record of a creation with StartFrom, while its start is looked for */
};

static void attempt_update(struct change *change);

static struct change *change_new(struct broker *broker, enum resource_kind kind,
                                 struct resource_result *result)
{
    struct change *change = memory_new(sizeof *change);

    change->broker = broker;
    change->kind = kind;
    change->admission = (struct admission){.broker = broker, .kind = kind, .id = change->id};
    if (result) {
        result->resource = NULL;
        change->completion = &result->completion;
        change->result = &result->resource;
    }
    return change;
}

static void announce_end(struct broker *broker, struct resource *resource, enum end_reason reason)
{
    static const char *const reasons[] = {
        [END_REQUESTED] = "requested",
        [END_EXPIRED] = "expired",
        [END_UNREACHABLE] = "unreachable",
        [END_TOPIC_DELETED] = "topic_deleted",
        [END_PULL_POINT_GONE] = "pull_point_gone",
        [END_BY_OPERATOR] = "operator",
    };

    observers_note_end(broker, resource, reason);
    if (resource->handler.exists)
        broker_change_records(broker, &(struct record_change){.kind = RECORD_RECEIPTS, .key = resource->id},
                              1, NULL);
    if (resource->kind == RESOURCE_SUBSCRIPTION && !resource->ends_quietly)
        broker_announce(broker, "SubscriptionEnded",
                        (const char *const[]){"subscription", resource->id, "reason", reasons[reason], NULL});
}

static void finish(struct store_op *op)
{
    struct change *change = CONTAINER_OF(op, struct change, op);
    struct catalog *catalog = &change->broker->catalog;
    bool was_submitted = change->records[0].value != NULL; /* else a check refused it, which is final */

    free((char *)change->records[0].value);
    change->records[0].value = NULL;
    if (op->error.code == ERROR_CONFLICT && change->patch && was_submitted) {
        attempt_update(change);
        return;
    }
    admission_fini(&change->admission);
    if (op->error.code == ERROR_CONFLICT && change->insists) {
        broker_destroy(change->broker, change->kind, change->id, change->reason, change->completion);
        change->completion = NULL;
    }
    if (op->error.code == ERROR_NONE && change->ended)
        announce_end(change->broker, change->ended, change->reason);
    if (op->error.code == ERROR_NONE && change->result) {
        catalog_read(catalog);
        struct resource *resource = catalog_get(catalog, change->kind, change->id);
        *change->result = resource ? resource_ref(resource) : NULL;
        catalog_unlock(catalog);
        if (!resource)
            error_set(&op->error, ERROR_NOT_FOUND, "the %s has ended", resource_noun(change->kind));
    }
    completion_post(change->completion, &op->error);
    resource_unref(change->ended);
    json_decref(change->patch);
    free((char *)change->records[1].key);
    free(change);
}

/* Takes `record`; NULL removes the resource. */
static void commit(struct change *change, json_t *record, uint64_t version, bool local)
{
    change->records[0] = (struct store_record){
        .kind = resource_record_kind(change->kind),
        .key = change->id,
        .value = record ? json_dumps(record, JSON_COMPACT) : NULL,
        .version = version,
    };
    json_decref(record);
    change->op = (struct store_op){.kind = STORE_WRITE,
                                   .done = finish,
                                   .write = {.records = change->records,
                                             .record_count = change->records[1].kind ? 2 : 1,
                                             .is_join = change->joining != NULL}};
    if (local) {
        apply_local(change->broker, change->kind, change->id, change->records[0].value, version,
                    &change->op.error);
        finish(&change->op);
    } else {
        store_submit(change->broker->wiring.store, &change->op);
    }
}

static void inherit_from_pull_point(json_t *record, const struct resource *pull_point)
{
    json_t *theirs = resource_record(pull_point);
    json_t *policy = json_object_get(theirs, "policy");

    if (json_object_size(policy) && !json_object_get(record, "defaults"))
        json_object_set_new(record, "defaults", json_object());
    if (json_object_size(policy))
        json_object_update(json_object_get(record, "defaults"), policy);
    if (pull_point->local)
        json_object_set_new(record, "local", json_true());
    if (pull_point->ends_quietly)
        json_object_set_new(record, "ends_quietly", json_true());
    json_decref(theirs);
}

/* Chooses its queue's id, and so its slot and its loop. */
static bool place(struct broker *broker, json_t *record, struct error *error)
{
    const char *pull_point_id = json_string_value(json_object_get(record, "pull_point"));
    const char *consumer = json_string_value(json_object_get(record, "consumer"));
    const char *driver = json_string_value(json_object_get(record, "driver"));
    uint64_t queue = (random_number() & (QUEUE_LOCAL - 1)) | (QUEUE_PLACE_BITS + 1);

    if (pull_point_id) {
        struct resource *pull_point = broker_find(broker, RESOURCE_PULL_POINT, pull_point_id, error);

        if (!pull_point)
            return false;
        queue = (queue & ~QUEUE_PLACE_BITS) | (pull_point->queue & QUEUE_PLACE_BITS);
        json_object_del(record, "sink");
        json_object_del(record, "local");
        inherit_from_pull_point(record, pull_point);
        resource_unref(pull_point);
    } else if (driver) {
        queue = (queue & ~QUEUE_PLACE_BITS) | broker_place_of(driver);
    } else if (consumer) {
        char *key = destination_key(consumer);
        uint64_t hash = stable_hash(key, strlen(key));

        queue = (queue & ~UINT64_C(0xFF00)) | ((hash ^ hash >> 32) & 0xFF00);
        free(key);
    } else if (json_object_get(record, "sink")) {
        return error_set(error, ERROR_INVALID, "a subscription with a sink needs a consumer's address");
    }
    if (json_is_true(json_object_get(record, "local")))
        queue |= QUEUE_LOCAL;
    json_object_set_new(record, "queue", json_integer((json_int_t)queue));
    return true;
}

static void on_start_found(void *context, json_t *replay, const struct error *error)
{
    struct change *change = context;
    json_t *record = change->joining;
    bool local = json_is_true(json_object_get(record, "local"));
    uint64_t head = change->broker->shards.dispatched;

    if (!replay) {
        change->op.error = *error;
        error_prefix(&change->op.error, "StartFrom: ");
        json_decref(record);
        finish(&change->op);
        return;
    }
    /* A local record takes no position, but no commit can come between this and its place in the catalog. */
    if (local)
        json_object_set_new(replay, "until", json_integer((json_int_t)head));
    if (change->kind == RESOURCE_SUBSCRIPTION && (head || !local))
        json_object_set(record, "replay", replay);
    json_decref(replay);
    commit(change, record, 0, local);
}

/* Its own, or that of its pull point; NULL for none. */
static const char *start_of(const json_t *record)
{
    const json_t *own = json_object_get(json_object_get(record, "policy"), "StartFrom");

    return json_string_value(own ? own : json_object_get(json_object_get(record, "defaults"), "StartFrom"));
}

static void find_start_take(struct change *change, json_t *record)
{
    const json_t *parts = json_object_get(record, "filter");
    struct compiled_filter *filter = compiled_filter_new(json_is_null(parts) ? NULL : parts, NULL, NULL);

    change->joining = record;
    history_find_replay(change->broker, filter, start_of(record), on_start_found, change);
    compiled_filter_unref(filter);
}

static void create_take(struct change *change, json_t *record)
{
    struct broker *broker = change->broker;
    struct error *error = &change->op.error;

    if (!admission_check_record(&change->admission, record, error) || !place(broker, record, error)) {
        json_decref(record);
        finish(&change->op);
        return;
    }
    json_object_set_new(record, "created", json_integer(broker_now(broker)));
    if (start_of(record))
        find_start_take(change, record);
    else
        commit(change, record, 0, json_is_true(json_object_get(record, "local")));
}

void manage_create_take(struct broker *broker, enum resource_kind kind, json_t *record,
                        struct resource_result *result)
{
    struct change *change = change_new(broker, kind, result);

    if (json_is_string(json_object_get(record, "id")))
        text_copy(change->id, sizeof change->id, json_string_value(json_object_get(record, "id")));
    else
        random_id(change->id);
    json_object_del(record, "id");
    create_take(change, record);
}

void manage_create_declared_take(struct broker *broker, const char *name, const char *id, uint64_t version,
                                 json_t *record, struct completion *completion)
{
    struct change *change = change_new(broker, RESOURCE_SUBSCRIPTION, NULL);

    if (id)
        text_copy(change->id, sizeof change->id, id);
    else
        random_id(change->id);
    change->completion = completion;
    change->records[1] = (struct store_record){RECORD_DECLARED, text_duplicate(name), change->id, version};
    create_take(change, record);
}

static json_t *patched(struct broker *broker, const struct resource *resource, json_t *patch)
{
    json_t *record = resource_record(resource);
    const json_t *paused = json_object_get(patch, "paused");
    const char *member = NULL;
    json_t *value = NULL;

    if (json_is_true(paused) && !resource->paused)
        json_object_set_new(record, "paused_at", json_integer((json_int_t)broker->shards.dispatched));
    if ((paused && !json_is_true(paused)) || json_object_get(patch, "filter"))
        json_object_del(record, "suspended");
    if (json_object_get(patch, "filter") && resource->kind == RESOURCE_SUBSCRIPTION && !resource->local)
        history_log_filter(record, resource, broker_now(broker), shard_set_horizon(&broker->shards));
    json_object_foreach (patch, member, value) {
        if (json_is_null(value))
            json_object_del(record, member);
        else
            json_object_set(record, member, value);
    }
    return record;
}

static void attempt_update(struct change *change)
{
    struct resource *resource = broker_find(change->broker, change->kind, change->id, &change->op.error);

    if (!resource) {
        finish(&change->op);
        return;
    }
    commit(change, patched(change->broker, resource, change->patch), resource->version, resource->local);
    resource_unref(resource);
}

/* The name of the added bridge that keeps this subscription; or NULL. A section of any node's file goes
 * first. */
static char *find_added_bridge(struct broker *broker, const char *declared_name)
{
    const char *space = strchr(declared_name, ' ');

    if (!space)
        return NULL;
    char *bridge = memory_copy(space + 1, strcspn(space + 1, " "));
    char *title = text_format("%.*s %s", (int)(space - declared_name), declared_name, bridge);
    char *added = broker_record(broker, RECORD_ADDED_DECLARATIONS, title, NULL);
    json_t *in_files = broker_statuses(broker, RECORD_DECLARED);

    if (!added || json_object_get(in_files, declared_name)) {
        free(bridge);
        bridge = NULL;
    }
    json_decref(in_files);
    free(added);
    free(title);
    return bridge;
}

static bool refuse_declared(struct broker *broker, const struct resource *resource, const char *verb,
                            struct error *error)
{
    char *bridge = find_added_bridge(broker, resource_declared_name(resource));

    if (bridge)
        error_set(error, ERROR_CONFLICT,
                  "this subscription is kept by the added bridge \"%s\"; to %s it, remove that bridge",
                  bridge, verb);
    else
        error_set(error, ERROR_CONFLICT,
                  "this subscription is kept by [%s] in the configuration; %s that section, and reload",
                  resource_declared_name(resource), verb);
    free(bridge);
    return false;
}

static bool check_patch(struct change *change, const struct resource *resource, struct error *error)
{
    const json_t *patch = change->patch;
    static const char *const fixed[] = {"owner", "consumer", "sink",    "pull_point",
                                        "local", "queue",    "created", "idle_timeout"};
    static const char *const declared[] = {"filter", "policy", "expires", "form"};

    for (size_t i = 0; resource_declared_name(resource) && i < COUNT_OF(declared); i++)
        if (json_object_get(patch, declared[i]))
            return refuse_declared(change->broker, resource, "change", error);
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        if (json_object_get(patch, fixed[i]))
            return error_set(error, ERROR_INVALID, "\"%s\" cannot be changed", fixed[i]);
    const char *start = json_string_value(json_object_get(json_object_get(patch, "policy"), "StartFrom"));
    if (start && !text_equal(start, resource->policy->start_from))
        return error_set(
            error, ERROR_POLICY_UNSUPPORTED,
            "StartFrom cannot be changed; subscribe again, or have an operator use wsnctl rewind");
    return admission_check_patch(&change->admission, change->patch, resource, error);
}

void manage_update_take(struct broker *broker, enum resource_kind kind, const char *id, json_t *patch,
                        struct resource_result *result)
{
    struct change *change = change_new(broker, kind, result);
    struct resource *resource = broker_find(broker, kind, id, &change->op.error);

    /* The store's thread may use the patch, so it must share no values with the caller's. */
    change->patch = json_deep_copy(patch);
    json_decref(patch);
    text_copy(change->id, sizeof change->id, id);
    if (resource && check_patch(change, resource, &change->op.error))
        attempt_update(change);
    else
        finish(&change->op);
    resource_unref(resource);
}

void manage_update_declared_take(struct broker *broker, const struct resource *subscription, json_t *patch,
                                 struct completion *completion)
{
    struct change *change = change_new(broker, RESOURCE_SUBSCRIPTION, NULL);

    memcpy(change->id, subscription->id, sizeof change->id);
    change->completion = completion;
    change->patch = patch;
    if (admission_check_patch(&change->admission, patch, subscription, &change->op.error))
        attempt_update(change);
    else
        finish(&change->op);
}

/* By the standard, what a subscription has matched is in its pull point already. So its record stays, marked,
 * until that has been read. NULL when nothing is to stay. */
static json_t *remains_of(const struct resource *resource, enum end_reason reason)
{
    if (!resource->pull_point || resource->ends_quietly || resource->ended || reason == END_PULL_POINT_GONE ||
        reason == END_BY_OPERATOR)
        return NULL;
    json_t *record = resource_record(resource);
    json_object_del(record, "expires");
    json_object_set_new(record, "ended", json_true());
    return record;
}

static void end(struct change *change, struct resource *resource, enum end_reason reason,
                struct completion *completion)
{
    memcpy(change->id, resource->id, sizeof change->id);
    change->completion = completion;
    change->ended = resource->ended ? NULL : resource_ref(resource);
    change->reason = reason;
    commit(change, remains_of(resource, reason), resource->version, resource->local);
}

void manage_end_unchanged(struct broker *broker, struct resource *resource, enum end_reason reason)
{
    if (!resource_declared_name(resource))
        end(change_new(broker, resource->kind, NULL), resource, reason, NULL);
}

void manage_end_declared(struct broker *broker, struct resource *subscription, uint64_t version,
                         struct completion *completion)
{
    struct change *change = change_new(broker, RESOURCE_SUBSCRIPTION, NULL);

    change->records[1] = (struct store_record){
        RECORD_DECLARED, text_duplicate(resource_declared_name(subscription)), NULL, version};
    end(change, subscription, END_BY_OPERATOR, completion);
}

void manage_end_replay(struct broker *broker, const struct resource *subscription)
{
    struct change *change = change_new(broker, RESOURCE_SUBSCRIPTION, NULL);
    json_t *record = resource_record(subscription);

    memcpy(change->id, subscription->id, sizeof change->id);
    json_object_del(record, "replay");
    commit(change, record, subscription->version, subscription->local);
}

void broker_destroy(struct broker *broker, enum resource_kind kind, const char *id, enum end_reason reason,
                    struct completion *completion)
{
    struct error error;
    struct resource *resource = broker_find(broker, kind, id, &error);

    if (resource && (!resource_declared_name(resource) || resource->handler.retired ||
                     refuse_declared(broker, resource, "remove", &error))) {
        struct change *change = change_new(broker, kind, NULL);

        change->insists = true;
        end(change, resource, reason, completion);
    } else {
        completion_post(completion, &error);
    }
    resource_unref(resource);
}
