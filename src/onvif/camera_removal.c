#include "onvif/camera_removal.h"

#include "base/json.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "core/records.h"

#include <stdlib.h>

static const char *const single_kinds[] = {RECORD_CAMERA_PROFILE, RECORD_CAMERA_SUBSCRIPTION,
                                           RECORD_CAMERA_LOSS,    RECORD_CAMERA_OUTAGE,
                                           RECORD_CAMERA_STATE,   RECORD_CAMERA_EVENTS};
static const char *const kind_prefixes[] = {RECORD_CAMERA_PROPERTIES, RECORD_CAMERA_ANSWERS};

/* A camera's state is the first thing that is written of it. */
json_t *camera_removal_candidates(struct broker *broker)
{
    return broker_records(broker, RECORD_CAMERA_STATE);
}

static const char *next_name(const struct camera_removal *removal)
{
    return json_object_iter_key(json_object_iter(removal->names));
}

/* One commit for each camera, so it is gone whole or found again at the next start. */
static void remove_records(struct camera_removal *removal)
{
    const char *name = next_name(removal);
    char *kinds[COUNT_OF(kind_prefixes)];
    json_t *records[COUNT_OF(kind_prefixes)];
    size_t count = COUNT_OF(single_kinds);
    for (size_t i = 0; i < COUNT_OF(kind_prefixes); i++) {
        kinds[i] = text_format("%s%s", kind_prefixes[i], name);
        records[i] = broker_records(removal->wiring->broker, kinds[i]);
        count += json_object_size(records[i]);
    }

    struct record_change *changes = memory_array(count, sizeof *changes);
    struct record_change *next = changes;
    const char *key;
    json_t *value;
    for (size_t i = 0; i < COUNT_OF(single_kinds); i++)
        *next++ = (struct record_change){.kind = single_kinds[i], .key = name};
    for (size_t i = 0; i < COUNT_OF(kind_prefixes); i++)
        json_object_foreach (records[i], key, value)
            *next++ = (struct record_change){.kind = kinds[i], .key = key};
    broker_change_records(removal->wiring->broker, changes, count, &removal->commit);

    free(changes);
    for (size_t i = 0; i < COUNT_OF(kind_prefixes); i++) {
        free(kinds[i]);
        json_decref(records[i]);
    }
}

static void on_committed(struct completion *completion)
{
    struct camera_removal *removal = CONTAINER_OF(completion, struct camera_removal, commit);
    if (removal->cancelled)
        return;
    if (completion_failed(completion)) {
        completion_post(&removal->completion, &completion->error);
        return;
    }
    log_info("camera %s is removed, with all that was stored of it", next_name(removal));
    json_object_del(removal->names, next_name(removal));
    if (json_object_size(removal->names))
        remove_records(removal);
    else
        completion_post(&removal->completion, NULL);
}

/* On the pool, since it looks at every subscription. */
static void find_subscriptions(struct job *job)
{
    struct camera_removal *removal = CONTAINER_OF(job, struct camera_removal, job);
    struct resource_list *list = &removal->subscriptions;
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        json_t *form = resource_form(list->items[i]);
        const char *camera = json_member_text(form, "camera");
        if (camera && json_object_get(removal->names, camera))
            list->items[kept++] = list->items[i];
        else
            resource_unref(list->items[i]);
        json_decref(form);
    }
    list->count = kept;
}

static void end_subscriptions(struct job *job)
{
    struct camera_removal *removal = CONTAINER_OF(job, struct camera_removal, job);
    for (size_t i = 0; !removal->cancelled && i < removal->subscriptions.count; i++)
        broker_destroy(removal->wiring->broker, RESOURCE_SUBSCRIPTION, removal->subscriptions.items[i]->id,
                       END_BY_OPERATOR, NULL);
    resource_list_fini(&removal->subscriptions);
    if (!removal->cancelled)
        remove_records(removal);
}

void camera_removal_start(struct camera_removal *removal)
{
    removal->job = (struct job){.work = find_subscriptions, .done = end_subscriptions};
    removal->commit = (struct completion){.loop = removal->completion.loop, .done = on_committed};
    removal->subscriptions = broker_list(removal->wiring->broker, RESOURCE_SUBSCRIPTION);
    pool_submit(removal->wiring->pool, removal->completion.loop, &removal->job);
}
