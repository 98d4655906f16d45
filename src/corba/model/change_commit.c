/* Carries out a change, in steps: the records, the subscriptions, the topics of made channels, the callbacks.
 * If the core refuses a subscription or a new topic, the records are put back and the subscriptions aligned
 * again. What has been removed stays removed. */
#include "corba/model/change.h"

#include "base/memory.h"
#include "base/text.h"
#include "corba/callbacks.h"
#include "corba/model/event_types.h"
#include "corba/model/subscription.h"
#include "core/records.h"
#include "core/topics.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static struct corba_change *change_of(struct completion *step)
{
    return CONTAINER_OF(step, struct corba_change, step);
}

static struct completion *then(struct corba_change *change, void (*done)(struct completion *step))
{
    change->step = (struct completion){.loop = change->completion->loop, .done = done};
    return &change->step;
}

static bool differs(const struct corba_edit *edit, const char *member)
{
    const json_t *before = edit->before ? corba_member(edit->before, member) : NULL;
    const json_t *after = json_object_get(edit->after, member);

    return before != after && !json_equal(before, after);
}

/* What does not grow passes, so that a user who is over a limit can still tidy up. */
static bool check_room(const struct corba_service *service, const struct corba_edit *edit, int64_t size,
                       struct error *error)
{
    const struct settings *settings = service->settings;
    int64_t growth = size - (edit->before ? (int64_t)edit->before->size : 0);
    struct corba_usage usage =
        corba_directory_usage(service->directory, json_member_text(edit->after, "owner"));

    if (growth <= 0 || (edit->before && edit->before->kind <= CORBA_CHANNEL))
        return true;
    if (size > settings->limits_max_record_size)
        return error_set(error, ERROR_TOO_LARGE,
                         "the object would have %" PRId64
                         " bytes, and limits.max_record_size allows %" PRId64,
                         size, settings->limits_max_record_size);
    if (!edit->before && usage.count >= settings->corba_max_objects)
        return error_set(error, ERROR_QUOTA,
                         "you have %" PRId64 " channels, admins, proxies and filters, and corba.max_objects "
                         "allows no more; destroy some first",
                         usage.count);
    return usage.bytes + growth <= settings->corba_max_object_bytes ||
           error_set(error, ERROR_QUOTA,
                     "your objects have %" PRId64 " bytes, and corba.max_object_bytes allows %" PRId64
                     "; destroy some first",
                     usage.bytes, settings->corba_max_object_bytes);
}

static void free_records(struct record_change *records, size_t count)
{
    for (size_t i = 0; i < count; i++)
        free((char *)records[i].value);
    free(records);
}

static bool uses_any(const struct corba_object *holder, const struct map *edits)
{
    static const char *const mappings[] = {"priority_filter", "lifetime_filter"};
    json_t *filters = corba_member(holder, "filters");

    for (void *each = json_object_iter(filters); each; each = json_object_iter_next(filters, each))
        if (map_get_text(edits, json_string_value(json_object_iter_value(each))))
            return true;
    for (size_t i = 0; i < COUNT_OF(mappings); i++)
        if (corba_text(holder, mappings[i]) && map_get_text(edits, corba_text(holder, mappings[i])))
            return true;
    return map_get_text(edits, holder->key) || map_get_text(edits, holder->channel);
}

static void add_dependent_proxies(struct corba_change *change)
{
    struct corba_directory *directory = change->service->directory;
    struct corba_objects proxies = corba_directory_list(directory, CORBA_PROXY_SUPPLIER, NULL);

    for (size_t i = 0; i < proxies.count; i++) {
        struct corba_object *admin = corba_directory_find(directory, proxies.items[i]->parent);

        if (uses_any(proxies.items[i], &change->edits) || (admin && uses_any(admin, &change->edits)))
            json_object_set_new(change->proxies, proxies.items[i]->key, json_null());
        corba_object_unref(admin);
    }
    corba_objects_fini(&proxies);
}

/* After the commit, so that a proxy that connects meanwhile is either found here or sees the change itself.
 */
static void find_proxies(struct corba_change *change)
{
    bool reaches_others = false;

    change->proxies = json_object();
    MAP_EACH (entry, &change->edits) {
        const struct corba_edit *edit = entry->value;

        if (corba_record_kind(edit->before ? edit->before->record : edit->after) == CORBA_PROXY_SUPPLIER)
            json_object_set_new(change->proxies, entry->key, json_null());
        else if (edit->before && edit->before->kind == CORBA_CHANNEL)
            reaches_others |= differs(edit, "admin") || differs(edit, "topic") || differs(edit, "qos");
        else if (edit->before)
            reaches_others |= edit->before->kind == CORBA_CONSUMER_ADMIN || differs(edit, "constraints");
    }
    if (reaches_others)
        add_dependent_proxies(change);
}

static void on_realigned(struct completion *step)
{
    completion_post(change_of(step)->completion, &change_of(step)->failure);
}

static void on_put_back(struct completion *step)
{
    struct corba_change *change = change_of(step);

    corba_subscriptions_align(change->service, change->proxies, then(change, on_realigned));
}

/* Only the objects that are still as the change left them. Numbers that were given stay used. */
static void put_back(struct corba_change *change, const struct error *cause)
{
    struct record_change *records = memory_array(change->edits.count, sizeof *records);
    size_t count = 0;

    change->failure = *cause;
    MAP_EACH (entry, &change->edits) {
        const struct corba_edit *edit = entry->value;
        struct corba_object *now = corba_directory_find(change->service->directory, entry->key);
        bool gave_number = edit->before && edit->before->kind <= CORBA_CHANNEL && differs(edit, "next");

        if (now && !gave_number && json_equal(now->record, edit->after))
            records[count++] = (struct record_change){
                CORBA_RECORD, entry->key,
                edit->before ? json_dumps(edit->before->record, JSON_COMPACT) : NULL, true, now->version};
        corba_object_unref(now);
    }
    if (count)
        broker_change_records(change->service->broker, records, count, then(change, on_put_back));
    else
        completion_post(then(change, on_put_back), NULL);
    free_records(records, count);
}

static void call_back(const struct corba_change *change)
{
    const struct corba_service *service = change->service;

    MAP_EACH (entry, &change->edits) {
        const struct corba_edit *edit = entry->value;

        if (edit->before && !edit->after && edit->before->connected &&
            !text_equal(entry->key, change->leaving))
            corba_callback_disconnect(service, edit->before);
        if (edit->before && edit->before->kind == CORBA_FILTER && differs(edit, "constraints"))
            corba_callback_filter(service, edit->before, edit->after);
    }
    for (size_t subscribed = 0; change->channel && subscribed < 2; subscribed++)
        corba_callback_types(service, change->channel, subscribed, change->types_before[subscribed]);
}

static void change_next_topic(struct corba_change *change);

static void on_topic_changed(struct completion *step)
{
    struct corba_change *change = change_of(step);
    const struct corba_edit *edit = change->next_topic->value;

    if (edit->after && completion_failed(step) && step->error.code != ERROR_CONFLICT)
        put_back(change, &step->error);
    else
        change_next_topic(change);
}

static void change_next_topic(struct corba_change *change)
{
    while ((change->next_topic = map_next(&change->edits, change->next_topic))) {
        const struct corba_edit *edit = change->next_topic->value;
        const json_t *record = edit->before ? edit->before->record : edit->after;
        const char *topic = json_member_text(record, "topic");

        if (!topic || (edit->before && edit->after) || json_is_true(json_object_get(record, "configured")))
            continue;
        if (edit->after)
            broker_create_topic(change->service->broker, topic, json_member_text(record, "owner"),
                                then(change, on_topic_changed));
        else
            broker_delete_topic(change->service->broker, topic, then(change, on_topic_changed));
        return;
    }
    call_back(change);
    completion_post(change->completion, NULL);
}

static void on_aligned(struct completion *step)
{
    if (completion_failed(step))
        put_back(change_of(step), &step->error);
    else
        change_next_topic(change_of(step));
}

static void on_stored(struct completion *step)
{
    struct corba_change *change = change_of(step);

    if (completion_failed(step)) {
        completion_post(change->completion, &step->error);
        return;
    }
    find_proxies(change);
    corba_subscriptions_align(change->service, change->proxies, then(change, on_aligned));
}

static void note_types(struct corba_change *change)
{
    MAP_EACH (entry, &change->edits) {
        const struct corba_edit *edit = entry->value;

        if (edit->before &&
            (differs(edit, "types") || differs(edit, "filters") || differs(edit, "constraints")))
            change->channel = edit->before->channel;
    }
    for (size_t subscribed = 0; change->channel && subscribed < 2; subscribed++)
        change->types_before[subscribed] =
            corba_types_of_channel(change->service->directory, change->channel, subscribed);
}

void corba_change_commit(struct corba_change *change, struct completion *completion)
{
    struct record_change *records = memory_array(change->edits.count + 1, sizeof *records);
    struct error error = {0};
    size_t count = 0;

    change->completion = completion;
    MAP_EACH (entry, &change->edits) {
        const struct corba_edit *edit = entry->value;
        char *value = edit->after ? json_dumps(edit->after, JSON_COMPACT) : NULL;

        records[count++] = (struct record_change){CORBA_RECORD, entry->key, value, true,
                                                  edit->before ? edit->before->version : 0};
        if (value && !check_room(change->service, edit, (int64_t)strlen(value), &error))
            break;
    }
    if (count && error.code == ERROR_NONE) {
        note_types(change);
        broker_change_records(change->service->broker, records, count, then(change, on_stored));
    } else {
        completion_post(completion, &error);
    }
    free_records(records, count);
}
