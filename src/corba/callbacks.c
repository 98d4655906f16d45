#include "corba/callbacks.h"

#include "base/list.h"
#include "base/log.h"
#include "base/map.h"
#include "base/text.h"
#include "corba/model/event_types.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_IN_FLIGHT = 256,
    MOST_BYTES = 32 * 1024 * 1024,
    TIMEOUT = 5000
};

struct corba_callbacks {
    const struct corba_service *service;
    atomic_size_t bytes;

    /* The service's loop. */
    struct map recipients; /* by IOR */
    struct list waiting;   /* those of them with no call in flight */
    size_t in_flight;
};

struct recipient {
    struct corba_callbacks *callbacks;
    struct list link;
    struct list calls;
};

struct callback {
    struct task task;
    struct corba_callbacks *callbacks;
    struct list link;
    char *reference;
    struct ior *target;
    char operation[48];
    struct cdr_writer arguments;
    bool trusted;
};

static size_t size_of(const struct callback *callback)
{
    return sizeof *callback + sizeof(struct ior) + 2 * strlen(callback->reference) +
           callback->arguments.bytes.size;
}

static void callback_free(struct callback *callback)
{
    atomic_fetch_sub(&callback->callbacks->bytes, size_of(callback));
    buffer_fini(&callback->arguments.bytes);
    ior_free(callback->target);
    free(callback->reference);
    free(callback);
}

static struct callback *first_call(const struct recipient *recipient)
{
    return CONTAINER_OF(recipient->calls.next, struct callback, link);
}

static void count_failure(const struct corba_callbacks *callbacks, const char *operation, const char *cause)
{
    metrics_add(callbacks->service->wiring->metrics, METRIC_CORBA_CALLBACKS_FAILED, 1);
    log_debug("CORBA: the callback %s failed: %s", operation, cause);
}

static void serve(struct corba_callbacks *callbacks);

static void on_answered(struct giop_response *response, void *context)
{
    struct recipient *recipient = context;
    struct corba_callbacks *callbacks = recipient->callbacks;
    struct callback *callback = first_call(recipient);

    if (response->outcome != GIOP_RETURNED)
        count_failure(callbacks, callback->operation, response->problem);
    list_remove(&callback->link);
    if (list_empty(&recipient->calls))
        free(map_remove_text(&callbacks->recipients, callback->reference));
    else
        list_append(&callbacks->waiting, &recipient->link);
    callback_free(callback);
    callbacks->in_flight--;
    serve(callbacks);
}

static void serve(struct corba_callbacks *callbacks)
{
    for (; callbacks->in_flight < MOST_IN_FLIGHT && !list_empty(&callbacks->waiting);
         callbacks->in_flight++) {
        struct recipient *recipient = CONTAINER_OF(callbacks->waiting.next, struct recipient, link);
        const struct callback *callback = first_call(recipient);

        list_remove(&recipient->link);
        giop_client_call(callbacks->service->client, callbacks->service->loop,
                         &(struct giop_call){.target = callback->target,
                                             .operation = callback->operation,
                                             .arguments = cdr_written(&callback->arguments),
                                             .trusted = callback->trusted,
                                             .timeout = TIMEOUT,
                                             .done = on_answered,
                                             .context = recipient});
    }
}

static void enqueue(struct task *task)
{
    struct callback *callback = CONTAINER_OF(task, struct callback, task);
    struct corba_callbacks *callbacks = callback->callbacks;
    struct recipient *recipient = map_get_text(&callbacks->recipients, callback->reference);

    if (!recipient) {
        recipient = memory_new(sizeof *recipient);
        recipient->callbacks = callbacks;
        list_init(&recipient->calls);
        list_append(&callbacks->waiting, &recipient->link);
        map_put_text(&callbacks->recipients, callback->reference, recipient);
    }
    list_append(&recipient->calls, &callback->link);
    serve(callbacks);
    atomic_fetch_sub(callbacks->service->busy, 1);
}

struct difference {
    json_t *added;
    json_t *removed;
};

/* With no `difference`, the operation has no arguments. */
static void submit(const struct corba_service *service, const char *reference, bool trusted,
                   const char *operation, const struct difference *difference)
{
    struct corba_callbacks *callbacks = service->callbacks;
    struct ior *target = reference ? ior_parse(reference, NULL) : NULL;

    if (!target)
        return;
    if (callbacks->bytes > MOST_BYTES) {
        count_failure(callbacks, operation, "too many are waiting");
        ior_free(target);
        return;
    }
    struct callback *callback = memory_new(sizeof *callback);
    *callback = (struct callback){.task.run = enqueue,
                                  .callbacks = callbacks,
                                  .reference = text_duplicate(reference),
                                  .target = target,
                                  .arguments.format = ior_format(target),
                                  .trusted = trusted};
    text_copy(callback->operation, sizeof callback->operation, operation);
    if (difference) {
        corba_types_write(&callback->arguments, difference->added);
        corba_types_write(&callback->arguments, difference->removed);
    }
    atomic_fetch_add(&callbacks->bytes, size_of(callback));
    if (callback->arguments.failure) {
        count_failure(callbacks, operation, callback->arguments.problem);
        callback_free(callback);
        return;
    }
    atomic_fetch_add(service->busy, 1);
    loop_post(service->loop, &callback->task);
}

void corba_callback_disconnect(const struct corba_service *service, const struct corba_object *proxy)
{
    static const char *const forms[CORBA_FORMS] = {"", "structured_", "sequence_", ""};
    char *operation = text_format("disconnect_%s%s_%s", forms[proxy->form], proxy->pull ? "pull" : "push",
                                  corba_serves_consumers(proxy) ? "consumer" : "supplier");

    submit(service, corba_text(proxy, "peer"), corba_flag(proxy, "trusted"), operation, NULL);
    free(operation);
}

/* Takes `after`, and returns whether there is a difference. */
static bool difference_init_take(struct difference *difference, json_t *before, json_t *after)
{
    *difference = (struct difference){corba_types_without(after, before), corba_types_without(before, after)};
    json_decref(after);
    return json_object_size(difference->added) || json_object_size(difference->removed);
}

static void difference_fini(struct difference *difference)
{
    json_decref(difference->added);
    json_decref(difference->removed);
}

void corba_callback_filter(const struct corba_service *service, const struct corba_object *filter,
                           const json_t *after)
{
    json_t *attached = corba_member(filter, "callbacks");
    json_t *before = corba_types_of_filter(filter->record);
    struct difference difference;

    if (difference_init_take(&difference, before, corba_types_of_filter(after)))
        for (void *each = json_object_iter(attached); each; each = json_object_iter_next(attached, each))
            submit(service, json_string_value(json_object_iter_value(each)), false, "subscription_change",
                   &difference);
    difference_fini(&difference);
    json_decref(before);
}

void corba_callback_types(const struct corba_service *service, const char *channel, bool subscribed,
                          json_t *before)
{
    struct corba_objects proxies = {0};
    struct difference difference;

    if (difference_init_take(&difference, before,
                             corba_types_of_channel(service->directory, channel, subscribed)))
        proxies = corba_directory_list(service->directory,
                                       subscribed ? CORBA_PROXY_CONSUMER : CORBA_PROXY_SUPPLIER, channel);
    for (size_t i = 0; i < proxies.count; i++) {
        const struct corba_object *proxy = proxies.items[i];

        if (!corba_flag(proxy, "quiet") && !corba_flag(proxy, "plain"))
            submit(service, corba_text(proxy, "peer"), corba_flag(proxy, "trusted"),
                   subscribed ? "subscription_change" : "offer_change", &difference);
    }
    corba_objects_fini(&proxies);
    difference_fini(&difference);
}

struct corba_callbacks *corba_callbacks_new(const struct corba_service *service)
{
    struct corba_callbacks *callbacks = memory_new(sizeof *callbacks);

    callbacks->service = service;
    list_init(&callbacks->waiting);
    return callbacks;
}

void corba_callbacks_free(struct corba_callbacks *callbacks)
{
    if (!callbacks)
        return;
    MAP_EACH (entry, &callbacks->recipients)
        LIST_EACH (link, &((struct recipient *)entry->value)->calls)
            callback_free(CONTAINER_OF(link, struct callback, link));
    map_fini(&callbacks->recipients, free);
    free(callbacks);
}
