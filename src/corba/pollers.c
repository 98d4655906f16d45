/* A pull supplier is asked with try_pull: a blocking pull that timed out would lose the event that it then
 * returns. What it has given is held, and published again, for as long as the broker's refusal may pass. */
#include "corba/pollers.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "corba/chain.h"
#include "corba/dead_letters.h"
#include "corba/intake.h"
#include "corba/model/change.h"
#include "corba/model/qos.h"
#include "corba/model/subscription.h"
#include "corba/sink.h"

#include <stdlib.h>

enum {
    LAST_WAIT = 1000 /* at a stop, for an answer that may hold an event */
};

struct poller {
    struct corba_pollers *pollers;
    char *key;
    struct timer timer; /* runs unless it has a call or a publication in hand */
    struct completion completion;
    struct corba_intake intake;
    unsigned failures;
    unsigned strikes;
};

static bool is_polled(const struct corba_object *object, const void *context)
{
    const struct corba_service *service = context;

    return object->kind == CORBA_PROXY_CONSUMER && object->connected && corba_text(object, "peer") &&
           (object->pull ? !corba_flag(object, "suspended")
                         : corba_text(object, "chain") && service->address.host);
}

static void set_status(const struct poller *poller, const char *cause)
{
    const struct corba_service *service = poller->pollers->service;

    broker_set_status_take(service->broker, CORBA_POLLER_STATUS,
                           corba_resource_id(poller->key, RESOURCE_SUBSCRIPTION).text,
                           cause ? json_pack("{ss sI}", "last_error", cause, "last_error_time",
                                             (json_int_t)clock_wall(service->wiring->clock))
                                 : NULL);
}

static void keep_events(const struct poller *poller, const char *cause)
{
    const struct corba_service *service = poller->pollers->service;

    for (size_t i = 0; i < poller->intake.count; i++)
        corba_keep_unpublished(service, service->loop, poller->key, poller->intake.messages[i], cause);
}

static void poller_free(void *pointer)
{
    struct poller *poller = pointer;

    timer_stop(poller->pollers->service->loop, &poller->timer);
    corba_intake_fini(&poller->intake);
    free(poller->key);
    free(poller);
}

static void poller_end(struct poller *poller)
{
    keep_events(poller, "it was still refused when the broker stopped, or its proxy was destroyed");
    set_status(poller, NULL);
    poller_free(map_remove_text(&poller->pollers->running, poller->key));
}

/* Ends a turn. After a failure, which has a `cause`, the wait grows. */
static void rest(struct poller *poller, int64_t wait, const char *cause)
{
    const struct corba_service *service = poller->pollers->service;

    if (cause || poller->failures)
        set_status(poller, cause);
    poller->failures = cause ? poller->failures + 1 : 0;
    if (cause)
        wait = random_backoff(poller->failures, service->settings->delivery_first_retry,
                              service->settings->delivery_longest_retry);
    if (poller->pollers->stopped)
        poller_end(poller);
    else
        timer_start(service->loop, &poller->timer, wait);
    atomic_fetch_sub(service->busy, 1);
}

static void on_checked(struct completion *completion)
{
    struct poller *poller = CONTAINER_OF(completion, struct poller, completion);

    rest(poller, poller->pollers->service->settings->federation_check_interval,
         completion_failed(completion) ? completion->error.text : NULL);
}

static void on_published(struct completion *completion)
{
    struct poller *poller = CONTAINER_OF(completion, struct poller, completion);
    enum error_code code = completion->error.code;
    bool may_pass = code == ERROR_UNAVAILABLE || code == ERROR_QUOTA || code == ERROR_QUEUE_FULL ||
                    code == ERROR_FORBIDDEN || code == ERROR_UNAUTHENTICATED;

    if (code != ERROR_NONE && !may_pass)
        keep_events(poller, completion->error.text);
    if (!may_pass)
        corba_intake_fini(&poller->intake);
    rest(poller, 0, code == ERROR_NONE ? NULL : completion->error.text);
}

static void publish(struct poller *poller)
{
    poller->completion.done = on_published;
    corba_intake_publish(&poller->intake, &poller->completion);
}

/* has_event ends the results. With none, the event before it may be anything. */
static bool has_event(const struct cdr_reader *results)
{
    return cdr_remaining(results) && results->source.data[results->source.size - 1];
}

static void on_pulled(struct giop_response *response, void *context)
{
    struct poller *poller = context;
    const struct corba_service *service = poller->pollers->service;
    bool is_persistent =
        corba_property_value(&poller->intake.lineage, CORBA_CONNECTION_RELIABILITY, service->settings);
    const char *cause = response->outcome == GIOP_RETURNED ? NULL : response->problem;

    if (corba_peer_has_gone(response, is_persistent, &poller->strikes))
        corba_change_object_take(service, service->loop, poller->key, corba_build_silent_removal, NULL, NULL);
    if (!cause && has_event(&response->results) &&
        !corba_intake_read(&poller->intake, &response->results, NULL, false)) {
        cause = response->results.problem;
        keep_events(poller, "a later event of its sequence could not be read");
        metrics_add(service->wiring->metrics, METRIC_CORBA_EVENTS_LOST, 1);
        if (!poller->failures)
            log_warning("CORBA: what a pull supplier gave cannot be read, and is lost: %s", cause);
    }
    if (!cause && poller->intake.count) {
        publish(poller);
        return;
    }
    corba_intake_fini(&poller->intake);
    rest(poller, service->settings->corba_poll_interval, cause);
}

static void pull(struct poller *poller, const struct corba_object *proxy)
{
    static const char *const operations[] = {"try_pull", "try_pull_structured_event",
                                             "try_pull_structured_events", "try_pull"};
    const struct corba_service *service = poller->pollers->service;
    struct identity *owner = identity_new(service->wiring->auth, proxy->owner, NULL);
    struct ior *target = corba_object_reference(proxy, "peer");

    if (corba_intake_init(&poller->intake, service, proxy, owner) && target) {
        struct cdr_writer arguments = {.format = ior_format(target)};

        if (proxy->form == CORBA_SEQUENCE)
            cdr_write_ulong(&arguments,
                            (uint32_t)corba_property_value(&poller->intake.lineage, CORBA_MAXIMUM_BATCH_SIZE,
                                                           service->settings));
        giop_client_call(service->client, service->loop,
                         &(struct giop_call){.target = target,
                                             .operation = operations[proxy->form],
                                             .arguments = cdr_written(&arguments),
                                             .timeout = service->settings->delivery_timeout,
                                             .is_poll = true,
                                             .done = on_pulled,
                                             .context = poller});
        buffer_fini(&arguments.bytes);
    } else {
        corba_intake_fini(&poller->intake);
        rest(poller, 0, "its channel has been destroyed");
    }
    identity_unref(owner);
    ior_free(target);
}

static void take_turn(struct timer *timer)
{
    struct poller *poller = CONTAINER_OF(timer, struct poller, timer);
    const struct corba_service *service = poller->pollers->service;
    struct corba_object *proxy = corba_directory_find(service->directory, poller->key);

    if (!proxy || (!poller->intake.count &&
                   !(is_polled(proxy, service) && broker_drives(service->broker, proxy->key)))) {
        poller_end(poller);
    } else {
        atomic_fetch_add(service->busy, 1);
        poller->completion.done = on_checked;
        if (poller->intake.count)
            publish(poller);
        else if (proxy->pull)
            pull(poller, proxy);
        else
            corba_chain_join(service, proxy, &poller->completion);
    }
    corba_object_unref(proxy);
}

void corba_pollers_review(struct corba_pollers *pollers)
{
    const struct corba_service *service = pollers->service;

    if (pollers->stopped)
        return;
    struct corba_objects proxies = corba_directory_select(service->directory, is_polled, service);
    for (size_t i = 0; i < proxies.count; i++) {
        const char *key = proxies.items[i]->key;

        if (map_get_text(&pollers->running, key) || !broker_drives(service->broker, key))
            continue;
        struct poller *poller = memory_new(sizeof *poller);
        *poller = (struct poller){.pollers = pollers,
                                  .key = text_duplicate(key),
                                  .timer.fire = take_turn,
                                  .completion.loop = service->loop};
        map_put_text(&pollers->running, key, poller);
        timer_start(service->loop, &poller->timer, 0);
    }
    corba_objects_fini(&proxies);
}

void corba_pollers_stop(struct corba_pollers *pollers)
{
    const struct corba_service *service = pollers->service;
    int64_t half = service->settings->server_shutdown_timeout / 2;

    pollers->stopped = true;
    giop_client_end_polls(service->client, service->loop, half < LAST_WAIT ? half : LAST_WAIT);
    MAP_EACH (entry, &pollers->running)
        if (timer_running(&((struct poller *)entry->value)->timer))
            poller_end(entry->value);
}

void corba_pollers_fini(struct corba_pollers *pollers)
{
    map_fini(&pollers->running, poller_free);
}
