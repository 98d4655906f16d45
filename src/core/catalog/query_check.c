/* Checking an XPath topic expression can take a copy of the topic set and a run over all of it. So a creation
 * or an update that brings one starts on the pool, in its owner's turn; any other starts at once. */
#include "core/manage.h"

#include "base/text.h"
#include "core/broker_private.h"
#include "topic/dialect.h"

#include <stdlib.h>

struct request {
    struct job job;
    struct broker *broker;
    enum resource_kind kind;
    struct resource *previous; /* NULL for a creation */
    json_t *members;
    struct resource_result *result;
};

static bool has_xpath_topic(const json_t *members)
{
    const json_t *filter = json_object_get(members, "filter");

    for (size_t i = 0; i < json_array_size(filter); i++) {
        const json_t *part = json_array_get(filter, i);
        const struct topic_source source = {.dialect = json_string_value(json_object_get(part, "dialect")),
                                            .text = json_string_value(json_object_get(part, "text"))};
        enum topic_dialect dialect = TOPIC_SIMPLE;

        if (text_equal(json_string_value(json_object_get(part, "kind")), "topic") && source.text &&
            topic_dialect_of(&source, &dialect, NULL, NULL) && dialect == TOPIC_XPATH)
            return true;
    }
    return false;
}

static void start(struct job *job)
{
    struct request *request = CONTAINER_OF(job, struct request, job);

    if (request->previous)
        manage_update_take(request->broker, request->kind, request->previous->id, request->members,
                           request->result);
    else
        manage_create_take(request->broker, request->kind, request->members, request->result);
}

static void on_started(struct job *job)
{
    struct request *request = CONTAINER_OF(job, struct request, job);

    resource_unref(request->previous);
    atomic_fetch_sub(&request->broker->shards.background_tasks, 1);
    free(request);
}

/* Takes `previous` and `members`. */
static void submit(struct broker *broker, enum resource_kind kind, struct resource *previous, json_t *members,
                   struct resource_result *result)
{
    struct request *request = memory_new(sizeof *request);

    /* Another thread will use the members, so they must share no values with the caller's. */
    *request = (struct request){
        {.work = start, .done = on_started}, broker, kind, previous, json_deep_copy(members), result};
    result->resource = NULL;
    atomic_fetch_add(&broker->shards.background_tasks, 1);
    pool_submit_costly(broker->wiring.pool,
                       previous ? previous->owner : json_string_value(json_object_get(members, "owner")),
                       result->completion.loop, &request->job);
    json_decref(members);
}

void broker_create_take(struct broker *broker, enum resource_kind kind, json_t *record,
                        struct resource_result *result)
{
    if (result && has_xpath_topic(record))
        submit(broker, kind, NULL, record, result);
    else
        manage_create_take(broker, kind, record, result);
}

void broker_update_take(struct broker *broker, enum resource_kind kind, const char *id, json_t *patch,
                        struct resource_result *result)
{
    struct resource *previous = result && has_xpath_topic(patch) ? broker_find(broker, kind, id, NULL) : NULL;

    if (previous)
        submit(broker, kind, previous, patch, result);
    else
        manage_update_take(broker, kind, id, patch, result);
}
