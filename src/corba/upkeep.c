#include "corba/upkeep.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "corba/model/change.h"
#include "corba/model/qos.h"
#include "corba/model/subscription.h"
#include "corba/pollers.h"
#include "topic/expression.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    RETRY_INTERVAL = 1000,
    LONGEST_WAIT = 10 /* seconds, of the main thread */
};

struct corba_upkeep {
    const struct corba_service *service;
    struct observer observer;

    pthread_mutex_t lock;
    pthread_cond_t attempted;
    json_t *fresh; /* channels that the loop has yet to take */
    bool awaited;

    /* The service's loop. */
    struct corba_pollers pollers;
    json_t *channels;
    bool restarted; /* the best-effort objects are the last run's */
    bool must_configure;
    bool must_align;
    bool running;
    struct timer turn;
    struct corba_change change;
    struct completion step;
};

static bool read_channel(json_t *channels, const struct section *section, const struct namespaces *prefixes,
                         struct error *error)
{
    const char *name = section_name(section);
    const char *text = section_text(section, "topic");

    if (strchr(name, '/') || text_equal(name, CORBA_FACTORY_KEY) ||
        text_equal(name, CORBA_TYPED_FACTORY_KEY)) {
        error_set(error, ERROR_INVALID,
                  "a channel's name cannot have a \"/\" in it, or be that of a factory");
        return section_blame(section, NULL, error);
    }
    struct topic_expression *expression =
        text ? topic_expression_parse_configured(text, prefixes, error) : NULL;
    const char *topic = expression ? topic_expression_key(expression) : NULL;

    if (topic)
        json_object_set_new(channels, name, json_string(topic));
    else if (expression || !text)
        error_set(error, ERROR_INVALID,
                  "a channel needs one topic, such as m:Quotes; those below it are included");
    topic_expression_unref(expression);
    return topic || section_blame(section, "topic", error);
}

json_t *corba_channels_read(const struct config *config, struct error *error)
{
    struct namespaces *prefixes = prefixes_configured(config);
    json_t *channels = json_object();

    for (const struct section *section = NULL;
         channels && (section = config_next(config, "channel", section));) {
        if (read_channel(channels, section, prefixes, error))
            continue;
        json_decref(channels);
        channels = NULL;
    }
    namespaces_unref(prefixes);
    return channels;
}

static bool has_own_reliability(const struct corba_object *object, const void *unused)
{
    (void)unused;
    return corba_is_proxy(object) || (corba_is_admin(object) && !corba_is_default_admin(object)) ||
           (object->kind == CORBA_CHANNEL && !corba_flag(object, "configured"));
}

static void remove_best_effort(struct corba_change *change)
{
    const struct corba_service *service = change->service;
    struct corba_objects objects = corba_directory_select(service->directory, has_own_reliability, NULL);

    for (size_t i = 0; i < objects.count; i++) {
        struct corba_lineage lineage;

        if (!corba_lineage_init(&lineage, service->directory, objects.items[i]) ||
            !corba_property_value(&lineage, CORBA_CONNECTION_RELIABILITY, service->settings))
            corba_change_remove(change, objects.items[i]);
        corba_lineage_fini(&lineage);
    }
    corba_objects_fini(&objects);
}

/* A node of a cluster that does not listen may know nothing of the channels. */
static void configure(struct corba_change *change, const struct corba_object *factory, json_t *wanted)
{
    const struct corba_service *service = change->service;
    struct corba_objects channels = corba_directory_list(service->directory, CORBA_CHANNEL, NULL);
    json_t *missing = json_copy(wanted);

    for (size_t i = 0; i < channels.count; i++) {
        const struct corba_object *channel = channels.items[i];
        const char *topic = json_member_text(wanted, channel->key);

        json_object_del(missing, channel->key);
        if (!corba_flag(channel, "configured"))
            continue;
        if (topic && !text_equal(topic, corba_text(channel, "topic")))
            json_object_set_new(corba_change_edit(change, channel), "topic", json_string(topic));
        else if (!topic && (service->address.host || !broker_is_shared(service->broker)))
            corba_change_remove(change, channel);
    }
    for (void *each = json_object_iter(missing); each && factory; each = json_object_iter_next(missing, each))
        corba_change_add_channel(change, factory, json_object_iter_key(each),
                                 json_string_value(json_object_iter_value(each)), NULL, false);
    json_decref(missing);
    corba_objects_fini(&channels);
}

/* Of every proxy supplier, and of every resource that names one. */
static json_t *all_proxy_keys(const struct corba_service *service)
{
    struct corba_objects proxies = corba_directory_list(service->directory, CORBA_PROXY_SUPPLIER, NULL);
    json_t *keys = json_object();

    for (size_t i = 0; i < proxies.count; i++)
        json_object_set_new(keys, proxies.items[i]->key, json_null());
    corba_objects_fini(&proxies);
    for (enum resource_kind kind = RESOURCE_SUBSCRIPTION; kind <= RESOURCE_PULL_POINT; kind++) {
        struct resource_list resources = broker_list(service->broker, kind);

        for (size_t i = 0; i < resources.count; i++) {
            char *key = corba_proxy_of(resources.items[i]);

            if (key)
                json_object_set_new(keys, key, json_null());
            free(key);
        }
        resource_list_fini(&resources);
    }
    return keys;
}

static void release_main_thread(struct corba_upkeep *upkeep)
{
    pthread_mutex_lock(&upkeep->lock);
    upkeep->awaited = upkeep->fresh != NULL;
    pthread_cond_signal(&upkeep->attempted);
    pthread_mutex_unlock(&upkeep->lock);
}

static void schedule(struct corba_upkeep *upkeep, int64_t delay)
{
    if (!upkeep->running && !upkeep->pollers.stopped)
        timer_start(upkeep->service->loop, &upkeep->turn, delay);
}

static void on_step(struct completion *step)
{
    struct corba_upkeep *upkeep = CONTAINER_OF(step, struct corba_upkeep, step);
    bool was_change = upkeep->change.edits.count > 0;
    bool waits = completion_failed(step) && step->error.code != ERROR_CONFLICT;

    corba_change_clear(&upkeep->change);
    upkeep->running = false;
    if (waits) {
        log_warning("CORBA: the channels or their subscriptions could not be brought up to date: %s",
                    step->error.text);
        release_main_thread(upkeep);
    }
    if (step->error.code == ERROR_UNAVAILABLE && !was_change)
        upkeep->must_align = true;
    if (was_change && waits && step->error.code != ERROR_UNAVAILABLE)
        upkeep->must_configure = false;
    schedule(upkeep, waits ? RETRY_INTERVAL : 0);
    atomic_fetch_sub(upkeep->service->busy, 1);
}

/* Each turn takes one step, until none is left. A broker that has never listened has no objects at all. */
static void take_turn(struct timer *timer)
{
    struct corba_upkeep *upkeep = CONTAINER_OF(timer, struct corba_upkeep, turn);
    const struct corba_service *service = upkeep->service;
    struct corba_object *factory = corba_directory_find(service->directory, CORBA_FACTORY_KEY);

    if (upkeep->must_configure && !factory && service->address.host)
        corba_change_add_factory(&upkeep->change);
    if (upkeep->restarted) /* once only: by a second attempt the port may be open */
        remove_best_effort(&upkeep->change);
    upkeep->restarted = false;
    if (upkeep->must_configure && !upkeep->change.edits.count)
        configure(&upkeep->change, factory, upkeep->channels);
    upkeep->must_configure = upkeep->change.edits.count > 0;
    upkeep->running = upkeep->must_configure || (upkeep->must_align && factory);
    atomic_fetch_add(service->busy, upkeep->running);
    if (upkeep->must_configure) {
        corba_change_commit(&upkeep->change, &upkeep->step);
    } else if (upkeep->running) {
        json_t *keys = all_proxy_keys(service);

        upkeep->must_align = false;
        corba_subscriptions_align(service, keys, &upkeep->step);
        json_decref(keys);
    } else {
        corba_pollers_review(&upkeep->pollers);
        release_main_thread(upkeep);
    }
    corba_object_unref(factory);
}

static void on_changed(struct observer *observer, unsigned changes)
{
    struct corba_upkeep *upkeep = CONTAINER_OF(observer, struct corba_upkeep, observer);

    if (!upkeep->channels)
        return;
    if ((changes & (CHANGED_RECORDS | CHANGED_DRIVING)) && !upkeep->restarted)
        corba_pollers_review(&upkeep->pollers);
    if (changes & CHANGED_DRIVING) { /* a node may have died in the middle of a change */
        upkeep->must_align = true;
        schedule(upkeep, 0);
    }
}

static void build_removal_if_connected(struct corba_change *change, const struct corba_object *proxy,
                                       const json_t *given)
{
    if (proxy->connected)
        corba_build_removal(change, proxy, given);
}

static void on_ended(struct observer *observer, struct resource *resource, enum end_reason reason)
{
    struct corba_upkeep *upkeep = CONTAINER_OF(observer, struct corba_upkeep, observer);
    char *key = upkeep->pollers.stopped ? NULL : corba_proxy_of(resource);

    (void)reason;
    if (key)
        corba_change_object_take(upkeep->service, observer->loop, key, build_removal_if_connected, NULL,
                                 NULL);
    free(key);
}

struct corba_upkeep *corba_upkeep_new(const struct corba_service *service)
{
    struct corba_upkeep *upkeep = memory_new(sizeof *upkeep);

    upkeep->service = upkeep->pollers.service = upkeep->change.service = service;
    upkeep->observer.loop = service->loop;
    upkeep->observer.changed = on_changed;
    upkeep->observer.ended = on_ended;
    upkeep->turn.fire = take_turn;
    upkeep->step = (struct completion){.loop = service->loop, .done = on_step};
    pthread_mutex_init(&upkeep->lock, NULL);
    pthread_cond_init(&upkeep->attempted, NULL);
    broker_observe(service->broker, &upkeep->observer);
    return upkeep;
}

void corba_upkeep_free(struct corba_upkeep *upkeep)
{
    if (!upkeep)
        return;
    corba_change_clear(&upkeep->change);
    corba_pollers_fini(&upkeep->pollers);
    json_decref(upkeep->channels);
    pthread_mutex_destroy(&upkeep->lock);
    pthread_cond_destroy(&upkeep->attempted);
    free(upkeep);
}

static void take_channels(struct loop *loop, void *context)
{
    struct corba_upkeep *upkeep = context;

    if (loop != upkeep->service->loop)
        return;
    if (!upkeep->channels) {
        upkeep->restarted = !broker_is_shared(upkeep->service->broker);
        upkeep->must_align = true;
    }
    json_decref(upkeep->channels);
    pthread_mutex_lock(&upkeep->lock);
    upkeep->channels = upkeep->fresh;
    upkeep->fresh = NULL;
    pthread_mutex_unlock(&upkeep->lock);
    upkeep->must_configure = true;
    schedule(upkeep, 0);
}

void corba_upkeep_apply_take(struct corba_upkeep *upkeep, json_t *channels)
{
    struct timespec deadline;

    pthread_mutex_lock(&upkeep->lock);
    upkeep->fresh = channels;
    upkeep->awaited = true;
    pthread_mutex_unlock(&upkeep->lock);
    reactor_call_each(upkeep->service->wiring->reactor, take_channels, upkeep);
    (void)timespec_get(&deadline, TIME_UTC);
    deadline.tv_sec += LONGEST_WAIT;
    pthread_mutex_lock(&upkeep->lock);
    while (upkeep->awaited && pthread_cond_timedwait(&upkeep->attempted, &upkeep->lock, &deadline) == 0)
        continue;
    pthread_mutex_unlock(&upkeep->lock);
}

static void stop_on_loop(struct loop *loop, void *context)
{
    struct corba_upkeep *upkeep = context;

    if (loop != upkeep->service->loop)
        return;
    timer_stop(loop, &upkeep->turn);
    corba_pollers_stop(&upkeep->pollers);
}

void corba_upkeep_stop(struct corba_upkeep *upkeep)
{
    reactor_call_each(upkeep->service->wiring->reactor, stop_on_loop, upkeep);
}
